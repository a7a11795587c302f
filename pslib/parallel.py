"""Spread work over this machine's cores (PSLIB_JOBS), or over a Dask cluster (PSLIB_SCHEDULER)."""

import os
import signal
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from operator import length_hint
from typing import TypeVar

from pslib.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 10
_in_worker = ContextVar("in_worker", default=False)


def run(function: Callable[[Item], Result], items: Iterable[Item], description: str) -> list[Result]:
    """`function` of each item, in order, with a progress bar. Results do not depend on the workers."""
    items = list(items)
    return list(progress(stream(function, items), len(items), description))


def stream(function: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Like `run`, but lazy: items are taken only a few ahead of the workers. Closing it stops them."""
    task = partial(on_one_thread, function)
    scheduler, jobs = os.environ.get("PSLIB_SCHEDULER"), job_count()
    jobs = min(jobs, length_hint(items, jobs))
    if _in_worker.get() or jobs == 0 or (jobs == 1 and not scheduler):
        yield from map(task, items)
        return
    from joblib import Parallel, delayed, parallel_config

    # Ctrl-C is for this process alone, which then stops the workers.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    with (
        _cluster(scheduler)
        if scheduler
        else parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, **deaf)
    ):
        warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning)  # joblib's remark on being closed early
        workers = Parallel(return_as="generator", batch_size=1, max_nbytes=None)
        yield from workers(delayed(task)(item) for item in items)


def progress(results: Iterable[Result], total: int, description: str) -> Iterable[Result]:
    """A bar on stderr, which shows once the work has taken two seconds."""
    from tqdm import tqdm

    return tqdm(results, description, total, leave=False, delay=2, mininterval=0.5, disable=_in_worker.get())


def job_count() -> int:
    """PSLIB_JOBS, or else the cores that this process may use."""
    from joblib import cpu_count

    jobs = os.environ.get("PSLIB_JOBS", "").strip()
    if jobs and not (jobs.isdecimal() and int(jobs) > 0):
        raise InputError(f"PSLIB_JOBS must be a whole number from 1, not {jobs!r}")
    return int(jobs) if jobs else cpu_count()


def on_cluster() -> bool:
    return bool(os.environ.get("PSLIB_SCHEDULER"))


def on_one_thread(function: Callable[[Item], Result], item: Item) -> Result:
    """Threaded libraries would fight the other workers for cores, and add up in another order."""
    import cv2
    from threadpoolctl import threadpool_limits

    with ExitStack() as undo:
        undo.callback(_in_worker.reset, _in_worker.set(True))
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        undo.enter_context(threadpool_limits(1))
        return function(item)


@contextmanager
def _cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError("PSLIB_SCHEDULER needs Dask: install pslib with its extra `dask`") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"PSLIB_SCHEDULER: no Dask scheduler answers at {address}: {error}") from None
    with client, parallel_config("dask", n_jobs=-1):
        yield
