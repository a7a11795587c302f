"""Everybody in a short stretch of frames. A stretch needs nothing from the others, so any worker can do it."""

import pickle
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pslib.body.boxes import Box, box_size, intersection
from pslib.body.pose import Pose
from pslib.data.video import lazy_frames
from pslib.evaluation.measures import match_boxes
from pslib.scene.background import EmptyScene, with_shadows
from pslib.scene.tracks import Sighting, Tracker, sight

if TYPE_CHECKING:
    from pslib.model import Model

STRETCH = 50  # frames
_SAMPLES = 8  # for each pose, to choose from over time
_SEARCH_SECONDS = 0.2
_SAME_BOX = 0.4
_SAME_POSE = 0.12
_LEAST_SCORE = 0.1
_LEAST_IN_VIEW = 0.4
_UNFOUND_SECONDS = 1.0


@dataclass(frozen=True, eq=False)
class Seen:
    """One frame."""

    time: float | None
    size: tuple[int, int]
    fixed: bool  # whether it matches the background
    sightings: list[Sighting]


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
    model: "Model"
    frames: Iterator[tuple[float | None, Callable[[], np.ndarray]]]
    next_frame: int


_worker = _Worker()


def follow_stretch(job: Job, number: int) -> list[Seen]:
    """Workers decode the video for themselves, and only forwards: seeking cannot be trusted to count frames."""
    start = number * STRETCH
    if _worker.job != job.name or start < _worker.next_frame:
        _worker.model, _worker.frames, _worker.next_frame = pickle.loads(job.model), lazy_frames(job.path), 0
    _worker.job = ""  # until the stretch is done, and the place in the video known
    frames = islice(_worker.frames, start - _worker.next_frame, start + STRETCH - _worker.next_frame)
    follower = Follower(_worker.model, job.background, job.rate, job.samples, job.seed)
    stretch = [follower.see(time, pixels()) for time, pixels in frames]
    _worker.job, _worker.next_frame = job.name, start + STRETCH
    return stretch


class _Lead(NamedTuple):
    """Where to look for someone, and when and at what size a search last found them."""

    box: Box
    found_at: int
    found_sides: tuple[float, float]


class Follower:
    """Estimates every person in every frame, in boxes carried over from the frame before.

    The whole frame is searched only a few times a second, for newcomers and to check on the rest.
    """

    def __init__(
        self, model: "Model", background: np.ndarray, rate: float, samples: int | None, seed: int
    ) -> None:
        self._model, self._scene, self._tracker = model, EmptyScene(background), Tracker(rate)
        self._samples, self._seed = max(samples or 0, _SAMPLES), seed
        self._search_every = max(round(_SEARCH_SECONDS * rate), 1)
        self._has_network = model.recipe != "loops" and "learned" in model.settings.appearance
        self._frame = 0
        self._leads: dict[int, _Lead] = {}  # of the tracks in the last frame

    def see(self, time: float | None, rgb: np.ndarray) -> Seen:
        background, (height, width) = self._scene.behind(rgb), rgb.shape[:2]
        leads = self._carried(rgb) if self._has_network else self._foreground(rgb, background)
        kept: dict[Pose, _Lead] = {}
        for lead in leads:
            if intersection(lead.box, (0, 0, width, height)) > _LEAST_IN_VIEW * lead.box[2] * lead.box[3]:
                pose = self._model.estimate(rgb, lead.box, background, samples=self._samples, seed=self._seed)
                if pose and pose.score >= _LEAST_SCORE and not any(_same(pose, other) for other in kept):
                    kept[replace(pose, samples=pose.samples.astype(np.float32))] = (
                        lead  # as the journal keeps them
                    )
        sightings = [sight(rgb, pose) for pose in kept]
        self._leads = dict(zip(self._tracker.update(self._frame, sightings), kept.values()))
        self._frame += 1
        return Seen(time, (width, height), background is not None, sightings)

    def _carried(self, rgb: np.ndarray) -> list[_Lead]:
        leads = []
        for track in self._tracker.tracks:
            lead = self._leads.get(track.number)
            if lead and self._frame - lead.found_at <= _UNFOUND_SECONDS * self._tracker.rate:
                x, y, width, height = self._tracker.expected_box(track, self._frame)
                # A box that came from poses alone would shrink or swell a little with each frame.
                across, down = (width + lead.found_sides[0]) / 2, (height + lead.found_sides[1]) / 2
                leads.append(
                    lead._replace(box=(x + (width - across) / 2, y + (height - down) / 2, across, down))
                )
        leads.sort(key=lambda lead: -lead.found_at)
        if self._frame % self._search_every:
            return leads
        found = self._model.find_boxes(rgb)
        again = {lead for lead, _ in match_boxes([lead.box for lead in leads], found, _SAME_BOX)}
        missed = [lead for at, lead in enumerate(leads) if at not in again]
        return [_Lead(box, self._frame, box[2:]) for box in found] + missed

    def _foreground(self, rgb: np.ndarray, background: np.ndarray | None) -> list[_Lead]:
        """Without a network, boxes come from the foreground, which is cheap enough for every frame."""
        if background is None and self._model.needs_background:
            return []
        boxes = self._model.find_boxes(rgb, None if background is None else with_shadows(background, rgb))
        return [_Lead(box, self._frame, box[2:]) for box in boxes]


def _same(one: Pose, other: Pose) -> bool:
    """Whether two poses lie on one person, whichever sides they name."""
    twins = np.stack([other.keypoints, other.keypoints[other.skeleton.mirror]])
    distances = np.linalg.norm(one.keypoints - twins, axis=-1).min(axis=0)
    return bool(np.median(distances) < _SAME_POSE * box_size(other.box))
