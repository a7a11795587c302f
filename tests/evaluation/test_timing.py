import os
import sys

import cv2
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from pslib.errors import InputError
from pslib.evaluation.timing import cpu_seconds, cpu_seconds_each, mediapipe_seconds

BLANK = np.zeros((64, 64, 3), np.uint8)
needs_mediapipe = pytest.mark.skipif(not os.environ.get("PSLIB_MEDIAPIPE"), reason="needs PSLIB_MEDIAPIPE")


def test_each_item_is_timed_after_one_warm_up():
    calls = []
    assert cpu_seconds_each(calls.append, iter("abc")).shape == (3,)
    assert calls == list("aabc")


def test_calls_run_on_one_thread_which_is_then_released():
    before, seen = cv2.getNumThreads(), set()
    cpu_seconds(lambda: seen.update([cv2.getNumThreads(), *(p["num_threads"] for p in threadpool_info())]), 1)
    assert seen == {1}
    assert cv2.getNumThreads() == before


def test_without_mediapipe_there_is_no_time(monkeypatch):
    monkeypatch.delenv("PSLIB_MEDIAPIPE", raising=False)
    assert mediapipe_seconds([BLANK]) is None


@pytest.mark.parametrize(
    ("python", "cause"), [("no-such-python", "cannot run"), (sys.executable, "No module")]
)
def test_a_wrong_environment_is_named(monkeypatch, python, cause):
    monkeypatch.setenv("PSLIB_MEDIAPIPE", python)
    with pytest.raises(InputError, match=f"PSLIB_MEDIAPIPE.*{cause}"):
        mediapipe_seconds([BLANK])


@needs_mediapipe
def test_mediapipe_is_timed_only_where_it_finds_someone(real_data, monkeypatch):
    from pslib.data.images import read_image

    monkeypatch.setenv("MPLBACKEND", "module://matplotlib_inline.backend_inline")  # as in a notebook
    photos = [read_image(real_data / "parse" / f"im{number:04}.jpg") for number in (1, 2, 3)]
    assert 1 <= mediapipe_seconds([*photos, BLANK]).pictures <= 3
