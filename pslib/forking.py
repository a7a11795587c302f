"""A joblib backend whose workers are copies of this process, with its model and kernels already loaded."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Any

from joblib import ParallelBackendBase


class ForkingBackend(ParallelBackendBase):
    """joblib's own forking backend cannot stream results, and waits for ever for a worker that died."""

    supports_retrieve_callback = True

    def effective_n_jobs(self, n_jobs: int) -> int:
        return n_jobs

    def configure(self, n_jobs: int, parallel: Any = None, **options: Any) -> int:
        self.parallel = parallel
        self._pool = ProcessPoolExecutor(n_jobs, multiprocessing.get_context("fork"), _start_worker)
        return n_jobs

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future:
        future = self._pool.submit(func)
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future) -> Any:
        return out.result()

    def terminate(self) -> None:
        self._pool.shutdown(cancel_futures=True)


def _start_worker() -> None:
    """Ctrl-C is for the parent, which stops the workers. If it is killed instead, they follow."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
