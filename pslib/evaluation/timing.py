"""CPU time on one thread, and MediaPipe's in the same run, so that speeds can be given as ratios."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pslib.errors import InputError
from pslib.parallel import one_thread


@dataclass(frozen=True)
class MediaPipeTimes:
    """Median CPU seconds of MediaPipe Pose (full) for one person."""

    static: float  # with its search for the person
    tracking: float  # once it has found them: the fair match for a call with a box
    pictures: int  # how many it found someone in; the others stop early, and are not counted
    version: str


def cpu_seconds_each[Item](function: Callable[[Item], object], items: Iterable[Item]) -> np.ndarray:
    """The CPU time of `function` on each item. An untimed call comes first, to compile and load."""
    items = list(items)
    times = []
    with one_thread():
        for item in items[:1] + items:
            start = time.process_time()
            function(item)
            times.append(time.process_time() - start)
    return np.array(times[1:])


def cpu_seconds(call: Callable[[], object], repeats: int = 5) -> float:
    """The median CPU time of a call, after an untimed one."""
    return float(np.median(cpu_seconds_each(lambda _: call(), range(repeats))))


def mediapipe_seconds(images: Iterable[np.ndarray]) -> MediaPipeTimes | None:
    """Time MediaPipe on RGB pictures that each show a person clearly, such as crops round one.

    PSLIB_MEDIAPIPE names the Python of an environment that has it. None if that is unset, or if
    MediaPipe finds nobody in any of the pictures.
    """
    python = os.environ.get("PSLIB_MEDIAPIPE")
    if not python:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        pictures, answer = Path(scratch, "pictures.npz"), Path(scratch, "times.json")
        np.savez(pictures, *images)
        probe = Path(__file__).with_name("mediapipe_probe.py")
        command = [python, "-I", str(probe), str(pictures), str(answer)]
        # MediaPipe imports matplotlib, which would refuse the backend that a notebook's kernel names.
        environment = os.environ | {"MPLBACKEND": "agg"}
        try:
            run = subprocess.run(command, capture_output=True, text=True, env=environment)
        except OSError as error:
            raise InputError(f"PSLIB_MEDIAPIPE: cannot run {python}: {error.strerror}") from None
        if run.returncode:
            cause = run.stderr.strip().rpartition("\n")[2]
            raise InputError(f"PSLIB_MEDIAPIPE: {python} could not run MediaPipe: {cause}")
        found = json.loads(answer.read_text())
    if not found["static"]:
        return None
    static, tracking = (float(np.median(found[mode])) for mode in ("static", "tracking"))
    return MediaPipeTimes(static, tracking, len(found["static"]), found["version"])
