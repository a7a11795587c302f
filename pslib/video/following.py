"""Everybody in a short stretch of frames. Stretches are independent, so any worker can do one."""

import pickle
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pslib.appearance.window import colour_difference
from pslib.body.boxes import Box, box_size, grow, intersection, match_boxes
from pslib.body.pose import Pose
from pslib.data.video import lazy_frames
from pslib.scene.background import EmptyScene, with_shadows
from pslib.scene.detector import blobs
from pslib.scene.tracks import Sighting, Track, Tracker, sight

if TYPE_CHECKING:
    from pslib.model import Model

STRETCH = 50  # frames
_SAMPLES = 8  # for each pose, to choose from over time
_SEARCH_EVERY = 5  # frames
_KEEP_SCORE, _FOUND_SCORE, _PATCH_SCORE = 0.4, 0.6, 0.75  # to go on, to start from a search, or from a patch
_RESHAPE = 0.3  # how far a carried box takes the shape of the last pose
_LEAST_IN_VIEW = 0.4  # of a box
_FEWEST_PIXELS = 30
_SAME_BOX = 0.4  # IoU
_SAME_POSE = 0.12  # median distance between joints, in sizes
_PIECE = 0.7  # of a person's size
_LEAST_FOREGROUND = 0.1  # of a box
_THINNEST = 0.18  # of a patch's length: less is the rim of someone's box
_MOST_PATCHES = 4
_SMALLEST_PATCH = 0.6  # of the smallest person searched for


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


class _Lead(NamedTuple):
    """Where to look for someone, and the score that the pose there must reach."""

    box: Box
    least_score: float


class Follower:
    """Estimates every person in every frame, in boxes carried over from the frame before.

    The whole frame is searched only now and then, for newcomers and to correct the boxes.
    """

    def __init__(
        self, model: "Model", background: np.ndarray, rate: float, samples: int | None, seed: int
    ) -> None:
        self._model, self._scene, self._tracker = model, EmptyScene(background), Tracker(rate)
        self._samples, self._seed = max(samples or 0, _SAMPLES), seed
        self._has_network = model.recipe != "loops" and "learned" in model.settings.appearance
        self._frame = 0
        self._boxes: dict[int, Box] = {}  # in which each track of the last frame was estimated

    def see(self, time: float | None, rgb: np.ndarray) -> Seen:
        background, (height, width) = self._scene.behind(rgb), rgb.shape[:2]
        kept: dict[Pose, Box] = {}
        for box, least_score in self._leads(rgb, background):
            pose = self._model.estimate(rgb, box, background, samples=self._samples, seed=self._seed)
            if pose and pose.score >= least_score:
                kept[replace(pose, samples=pose.samples.astype(np.float32))] = box  # as in the journal
        poses = _distinct(list(kept))
        sightings = [sight(rgb, pose) for pose in poses]
        self._boxes = dict(zip(self._tracker.update(self._frame, sightings), (kept[pose] for pose in poses)))
        self._frame += 1
        return Seen(time, (width, height), background is not None, sightings)

    def _leads(self, rgb: np.ndarray, background: np.ndarray | None) -> list[_Lead]:
        if not self._has_network:  # its boxes come from the foreground, which is cheap enough for every frame
            if background is None and self._model.needs_background:
                return []
            shaded = None if background is None else with_shadows(background, rgb)
            return [_Lead(box, 0.0) for box in _in_view(self._model.find_boxes(rgb, shaded), rgb)]
        carried = [self._carried(track) for track in self._tracker.tracks if track.number in self._boxes]
        carried = _in_view(carried, rgb)
        if self._frame % _SEARCH_EVERY:
            return [_Lead(box, _KEEP_SCORE) for box in carried]
        found = _in_view(self._model.find_boxes(rgb), rgb)
        again = dict(match_boxes(found, carried, _SAME_BOX))
        leads = [_Lead(box, _KEEP_SCORE if at in again else _FOUND_SCORE) for at, box in enumerate(found)]
        missed = [box for at, box in enumerate(carried) if at not in again.values()]
        if background is None:
            return leads + [_Lead(box, _PATCH_SCORE) for box in missed]
        # The foreground speaks for people whom the search misses, both known and new.
        settings, unexplained = self._model.settings, rgb.copy()
        for box in missed:
            changed = (
                colour_difference(rgb[_pixels(box)], background[_pixels(box)])
                >= settings.foreground_threshold
            )
            leads += [_Lead(box, _KEEP_SCORE)] if changed.mean() > _LEAST_FOREGROUND else []
        for lead in leads:
            unexplained[_pixels(lead.box)] = background[_pixels(lead.box)]
        least = _SMALLEST_PATCH * settings.network.smallest_person
        patches = blobs(unexplained, background, settings.foreground_threshold)
        patches = [
            box for box in patches if box_size(box) >= least and min(box[2:]) >= _THINNEST * box_size(box)
        ]
        return leads + [_Lead(patch, _PATCH_SCORE) for patch in patches[:_MOST_PATCHES]]

    def _carried(self, track: Track) -> Box:
        """The box keeps most of its shape, so that one pose that misses the legs does not lose them."""
        x, y, width, height = self._tracker.expected_box(track, self._frame)
        *_, across, down = self._boxes[track.number]
        across, down = across + _RESHAPE * (width - across), down + _RESHAPE * (height - down)
        return x + (width - across) / 2, y + (height - down) / 2, across, down


def _in_view(boxes: list[Box], rgb: np.ndarray) -> list[Box]:
    view = (0, 0, rgb.shape[1] - 1, rgb.shape[0] - 1)
    return [
        box for box in boxes if intersection(box, view) > max(_LEAST_IN_VIEW * _area(box), _FEWEST_PIXELS)
    ]


def _area(box: Box) -> float:
    return box[2] * box[3]


def _pixels(box: Box) -> tuple[slice, slice]:
    left, top, right, bottom = (max(round(edge), 0) for edge in (*box[:2], box[0] + box[2], box[1] + box[3]))
    return slice(top, bottom + 1), slice(left, right + 1)


def _distinct(poses: list[Pose]) -> list[Pose]:
    """Without those that lie on the same person as a better one, or on a piece of them."""
    kept: list[Pose] = []
    for pose in sorted(poses, key=lambda pose: -pose.score):
        if not any(_repeats(pose, better) for better in kept):
            kept.append(pose)
    return kept


def _repeats(pose: Pose, better: Pose) -> bool:
    box, size = pose.box, box_size(better.box)
    if box_size(box) < _PIECE * size and pose.score < _PATCH_SCORE:
        return intersection(box, grow(better.box, 0.05 * size)) > 0.7 * _area(box)
    either_side = np.stack([better.keypoints, better.keypoints[better.skeleton.mirror]])
    return bool(
        np.median(np.linalg.norm(pose.keypoints - either_side, axis=-1).min(axis=0)) < _SAME_POSE * size
    )
