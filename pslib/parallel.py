"""Spread work over this machine's cores (PSLIB_JOBS), or over a Dask cluster (PSLIB_SCHEDULER)."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import lru_cache, partial
from operator import length_hint

from threadpoolctl import ThreadpoolController

from pslib.errors import InputError

_CONNECT_SECONDS = 10
_in_worker = ContextVar("in_worker", default=False)


def run[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], description: str
) -> list[Result]:
    """`function` of each item, in order, with a progress bar. Results do not depend on the workers."""
    items = list(items)
    return list(progress(stream(function, items), len(items), description))


def stream[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, fork: bool = False
) -> Generator[Result]:
    """Like `run`, but lazy: items are taken only a few ahead of the workers. Closing it stops them.

    With `fork`, workers on Linux start at once, as copies of this process. That is safe only if no
    other thread here holds anything that they need.
    """
    task, jobs = partial(on_one_thread, function), job_count()
    jobs = min(jobs, length_hint(items, jobs))
    if _in_worker.get() or jobs == 0 or (jobs == 1 and not on_cluster()):
        yield from map(task, items)
        return
    from concurrent.futures.process import BrokenProcessPool

    from joblib import Parallel, delayed

    warnings.filterwarnings("ignore", r"\d+ tasks ", UserWarning)  # joblib's remark on being closed early
    with _cluster(os.environ["PSLIB_SCHEDULER"]) if on_cluster() else _processes(jobs, fork):
        workers = Parallel(return_as="generator", batch_size=1, max_nbytes=None)
        try:
            yield from workers(delayed(task)(item) for item in items)
        except BrokenProcessPool as error:
            raise ChildProcessError("a worker died, perhaps out of memory; try a lower PSLIB_JOBS") from error


def progress[Result](results: Iterable[Result], total: int, description: str) -> Iterable[Result]:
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


def on_one_thread[Item, Result](function: Callable[[Item], Result], item: Item) -> Result:
    """Call `function` as a worker does. Work that it spreads in turn stays in this process."""
    token = _in_worker.set(True)
    try:
        with one_thread():
            return function(item)
    finally:
        _in_worker.reset(token)


@contextmanager
def one_thread() -> Iterator[None]:
    """Hold BLAS, OpenMP and OpenCV to one thread: more would fight for cores, and add up in another order."""
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        cv2.setNumThreads(threads)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding them takes milliseconds, and only an import can add one."""
    return ThreadpoolController()


def _processes(jobs: int, fork: bool) -> AbstractContextManager:
    from joblib import parallel_config

    from pslib.forking import ForkingBackend

    if fork and sys.platform == "linux":
        return parallel_config(ForkingBackend(), n_jobs=jobs)
    # Ctrl-C is for this process alone, which then stops the workers.
    deaf = {"initializer": signal.signal, "initargs": (signal.SIGINT, signal.SIG_IGN)}
    return parallel_config("loky", n_jobs=jobs, inner_max_num_threads=1, **deaf)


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
