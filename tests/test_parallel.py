import os
import signal
import sys
import time
from itertools import count, islice

import numpy as np
import pytest

from pslib import parallel
from pslib.errors import InputError


@pytest.fixture
def work():
    """Defined inside, so that it reaches the workers by value."""

    def work(seed):
        import cv2
        from threadpoolctl import threadpool_info

        if seed < 0:
            raise InputError("a bad item")
        matrix = np.random.default_rng(seed).random((99, 99), np.float32)
        threads = max(cv2.getNumThreads(), *(pool["num_threads"] for pool in threadpool_info()))
        return (
            (matrix @ matrix).tobytes(),
            threads,
            parallel.run(lambda _: os.getpid(), [0, 1], "") == [os.getpid()] * 2,
        )

    return work


def test_results_do_not_depend_on_the_workers(monkeypatch, work):
    monkeypatch.setenv("PSLIB_JOBS", "1")
    alone = parallel.run(work, range(6), "test")
    assert {result[1:] for result in alone} == {(1, True)}
    monkeypatch.setenv("PSLIB_JOBS", "2")
    assert parallel.run(work, range(6), "test") == alone
    assert os.getpid() not in parallel.run(lambda _: os.getpid(), range(2), "test")
    assert list(islice(parallel.stream(work, count()), 6)) == alone


def test_a_workers_complaint_reaches_the_caller(monkeypatch, work):
    monkeypatch.setenv("PSLIB_JOBS", "2")
    with pytest.raises(InputError, match="a bad item"):
        parallel.run(work, [1, -1], "test")


@pytest.mark.skipif(sys.platform != "linux", reason="forks only on Linux")
def test_forked_workers_keep_the_order_and_a_death_is_reported(monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "2")
    assert list(islice(parallel.stream(str, count(), fork=True), 9)) == list("012345678")
    with pytest.raises(ChildProcessError, match="a worker died"):
        list(parallel.stream(os._exit, [1] * 9, fork=True))


def test_bad_settings(monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "two")
    with pytest.raises(InputError, match="PSLIB_JOBS"):
        parallel.run(abs, [1], "test")
    monkeypatch.delenv("PSLIB_JOBS")
    monkeypatch.setenv("PSLIB_SCHEDULER", "unused")
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="extra `dask`"):
        parallel.run(abs, [1], "test")


@pytest.fixture
def cluster(monkeypatch):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **options) as cluster:
        monkeypatch.setenv("PSLIB_SCHEDULER", cluster.scheduler_address)
        yield cluster


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(monkeypatch, cluster, work, tmp_path):
    with monkeypatch.context() as local:
        local.delenv("PSLIB_SCHEDULER")
        local.setenv("PSLIB_JOBS", "1")
        alone = parallel.run(work, range(12), "test")
    assert parallel.run(work, range(12), "test") == alone
    workers = set(parallel.run(lambda _: time.sleep(0.05) or os.getpid(), range(12), "test"))
    assert len(workers - {os.getpid()}) == 2

    def fatal(seed):
        if seed == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return work(seed)

    assert parallel.run(fatal, range(12), "test") == alone
    assert (tmp_path / "killed").exists()
