"""A video in short stretches. They are independent of each other, so any worker can do one."""

import pickle
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pslib.data.video import lazy_frames
from pslib.video.following import Follower, Seen

if TYPE_CHECKING:
    from pslib.model import Model

STRETCH = 50  # frames


@dataclass(frozen=True, eq=False)
class Job:
    name: str  # of this run alone
    path: Path
    model: bytes  # pickled, so that a worker need only set it up once
    background: np.ndarray
    rate: float
    samples: int | None
    seed: int


class _Worker(threading.local):
    """What a worker keeps between stretches to save time. No result depends on it."""

    job = ""
    model: Model
    frames: Iterator[tuple[float | None, Callable[[], np.ndarray]]]
    next_frame: int


_worker = _Worker()


def follow_stretch(job: Job, number: int) -> list[Seen]:
    """Each worker decodes for itself, and only forwards: seeking cannot be trusted to count frames."""
    start = number * STRETCH
    if _worker.job != job.name or start < _worker.next_frame:
        _worker.model, _worker.frames, _worker.next_frame = pickle.loads(job.model), lazy_frames(job.path), 0
    _worker.job = ""  # until the stretch is done, and the place in the video known
    frames = islice(_worker.frames, start - _worker.next_frame, start + STRETCH - _worker.next_frame)
    follower = Follower(_worker.model, job.background, job.rate, job.samples, job.seed)
    stretch = [follower.see(time, pixels()) for time, pixels in frames]
    _worker.job, _worker.next_frame = job.name, start + STRETCH
    return stretch
