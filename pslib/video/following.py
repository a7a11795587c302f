"""Find and follow everybody through consecutive frames."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from pslib.appearance.pixels import colour_difference
from pslib.body.boxes import Box, box_size, grow, intersection, match_boxes
from pslib.body.pose import Pose
from pslib.scene.background import EmptyScene, with_shadows
from pslib.scene.detector import blobs
from pslib.scene.tracks import Sighting, Track, Tracker, sight

if TYPE_CHECKING:
    from pslib.model import Model

_SAMPLES = 8  # for each pose, to choose from over time
_SEARCH_EVERY = 5  # frames
# The least scores, over the model's usual one, by what else speaks for a box:
_KNOWN = 0.5  # two of a track, the search and the foreground
_NEW = 0.75  # a track or the search, where there is no background to ask
_STILL = 0.85  # the search, though nothing there has moved
_DOUBTED = 0.82  # the foreground alone
_SURE = 0.93  # nothing: it lies inside a larger person
_RESHAPE = 0.3  # how far a carried box takes the shape of the last pose
_LEAST_IN_VIEW, _LEAST_FOREGROUND = 0.4, 0.04  # of a box
_FEWEST_PIXELS = 30
_SAME_BOX = 0.4  # IoU
_SAME_POSE = 0.12  # median distance between joints, in sizes
_PIECE = 0.7  # of a person's size: an unsure pose that is smaller, and inside them, is a piece of them
_MOST_PATCHES = 4
_SMALLEST_PATCH = 0.6  # of the smallest person searched for
_THINNEST = 0.18  # of a patch's length: less is the rim of someone's clothes
_FLESH, _CORE = 0.14, 0.1  # widths, in sizes: of a limb with its clothes, and of what is surely limb
_LEAST_SHOWN, _SLIMMEST = 0.3, 0.22  # of a companion's height


@dataclass(frozen=True, eq=False)
class Seen:
    """One frame."""

    time: float | None
    size: tuple[int, int]
    fixed: bool  # whether it matches the background
    sightings: list[Sighting]


class _Lead(NamedTuple):
    """Where to look for someone, and the least score to accept there, over the model's usual one."""

    box: Box
    least: float


class Follower:
    """Estimates every person in every frame, in boxes carried over from the frame before.

    The whole frame is searched only now and then, for newcomers and to correct the boxes.
    """

    def __init__(
        self, model: Model, background: np.ndarray, rate: float, samples: int | None, seed: int
    ) -> None:
        self._model, self._scene, self._tracker = model, EmptyScene(background), Tracker(rate)
        self._samples, self._seed = max(samples or 0, _SAMPLES), seed
        self._has_network = model.recipe != "loops" and "learned" in model.settings.appearance
        self._frame = 0
        self._boxes: dict[int, Box] = {}  # in which each track of the last frame was estimated

    def see(self, time: float | None, rgb: np.ndarray) -> Seen:
        background = self._scene.behind(rgb)
        leads = self._leads(rgb, background)
        kept = self._estimate(rgb, background, leads, {})
        if self._has_network and background is not None:
            if self._frame % _SEARCH_EVERY == 0:
                patches = self._unexplained(rgb, background, list(kept))
                leads, kept = leads + patches, self._estimate(rgb, background, patches, kept)
            # A network is drawn to the plainer of two people, so the other gets a look without them.
            beside = [grow(pose.box, _FLESH / 2 * box_size(pose.box)) for pose in kept]
            failed = [lead for lead in leads if lead not in kept.values()]
            if failed := [lead for lead in failed if any(intersection(lead.box, box) for box in beside)]:
                kept = self._estimate(_erased(rgb, background, list(kept), _CORE), background, failed, kept)
        sightings = [sight(rgb, pose) for pose in kept]
        tracks = self._tracker.update(self._frame, sightings)
        self._boxes = {track: lead.box for track, lead in zip(tracks, kept.values())}
        self._frame += 1
        return Seen(time, (rgb.shape[1], rgb.shape[0]), background is not None, sightings)

    def _estimate(
        self, rgb: np.ndarray, background: np.ndarray | None, leads: list[_Lead], known: dict[Pose, _Lead]
    ) -> dict[Pose, _Lead]:
        """The known poses and those that the leads give, one for each person."""
        kept, usual = dict(known), self._model.usual_score
        for lead in leads:
            pose = self._model.estimate(rgb, lead.box, background, samples=self._samples, seed=self._seed)
            if pose and pose.score >= lead.least * usual:
                kept[replace(pose, samples=pose.samples.astype(np.float32))] = lead  # as in the journal
        return {pose: kept[pose] for pose in _distinct(list(kept), _SURE * usual)}

    def _leads(self, rgb: np.ndarray, background: np.ndarray | None) -> list[_Lead]:
        if not self._has_network:  # its boxes come from the foreground, which is cheap enough for every frame
            if background is None and self._model.needs_background:
                return []
            shaded = None if background is None else with_shadows(background, rgb)
            return [_Lead(box, 0.0) for box in _in_view(self._model.find_boxes(rgb, shaded), rgb)]
        tracks = [track for track in self._tracker.tracks if track.number in self._boxes]
        carried = _in_view([self._carried(track) for track in tracks], rgb)
        if self._frame % _SEARCH_EVERY:
            return [_Lead(box, _KNOWN) for box in carried]
        return self._searched(rgb, background, carried)

    def _searched(self, rgb: np.ndarray, background: np.ndarray | None, carried: list[Box]) -> list[_Lead]:
        """The search and the foreground each speak for a box. One that has neither is dropped."""

        def in_background(box: Box) -> bool:
            if background is None:
                return False
            difference = colour_difference(rgb[_pixels(box)], background[_pixels(box)])
            return bool((difference >= self._model.settings.foreground_threshold).mean() < _LEAST_FOREGROUND)

        found = _in_view(self._model.find_boxes(rgb, background), rgb)
        again = dict(match_boxes(found, carried, _SAME_BOX))
        leads = [
            _Lead(
                box,
                _STILL if in_background(box) else _NEW if background is None and at not in again else _KNOWN,
            )
            for at, box in enumerate(found)
        ]
        missed = [
            box for at, box in enumerate(carried) if at not in again.values() and not in_background(box)
        ]
        return leads + [_Lead(box, _NEW if background is None else _KNOWN) for box in missed]

    def _unexplained(self, rgb: np.ndarray, background: np.ndarray, poses: list[Pose]) -> list[_Lead]:
        """Patches of foreground that no pose covers: people whom the search missed, or shadows."""
        settings, rest = self._model.settings, _erased(rgb, background, poses, _FLESH)
        boxes = []
        for patch in blobs(rest, background, settings.foreground_threshold):
            if min(patch[2:]) >= _THINNEST * box_size(patch):
                boxes.append(_completed(patch, [pose.box for pose in poses]))
        least = _SMALLEST_PATCH * settings.network.smallest_person
        return [_Lead(box, _DOUBTED) for box in boxes if box_size(box) >= least][:_MOST_PATCHES]

    def _carried(self, track: Track) -> Box:
        """The box keeps most of its shape, so that one pose that misses the legs does not lose them."""
        x, y, width, height = self._tracker.expected_box(track, self._frame)
        *_, across, down = self._boxes[track.number]
        across, down = across + _RESHAPE * (width - across), down + _RESHAPE * (height - down)
        return x + (width - across) / 2, y + (height - down) / 2, across, down


def _erased(rgb: np.ndarray, background: np.ndarray, poses: list[Pose], width: float) -> np.ndarray:
    """The picture with the background painted over these people's limbs, `width` sizes wide."""
    covered = np.zeros(rgb.shape[:2], np.uint8)
    for pose in poses:
        limbs = np.stack(pose.skeleton.segments(pose.keypoints), axis=1).round().astype(np.int32)
        cv2.polylines(covered, list(limbs), False, 1, round(width * box_size(pose.box)) + 1)
    return cv2.copyTo(background, covered, rgb.copy())


def _completed(patch: Box, known: list[Box]) -> Box:
    """A patch that touches someone may be all that shows of a companion, who is about as tall as they are."""
    x, y, width, height = patch
    for box in known:
        if intersection(patch, grow(box, _FLESH * box[3])) and _LEAST_SHOWN * box[3] < height < box[3]:
            nearer_the_feet = y + height / 2 > box[1] + box[3] / 2
            across = max(width, _SLIMMEST * box[3])
            return x + (width - across) / 2, y + height - box[3] if nearer_the_feet else y, across, box[3]
    return patch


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


def _distinct(poses: list[Pose], sure: float) -> list[Pose]:
    """Without those that lie on the same person as a better one, or on a piece of them."""
    kept: list[Pose] = []
    for pose in sorted(poses, key=lambda pose: -pose.score):
        if not any(_repeats(pose, better, sure) for better in kept):
            kept.append(pose)
    return kept


def _repeats(pose: Pose, better: Pose, sure: float) -> bool:
    box, size = pose.box, box_size(better.box)
    if box_size(box) < _PIECE * size and pose.score < sure:
        return intersection(box, grow(better.box, 0.05 * size)) > 0.7 * _area(box)
    either_side = np.stack([better.keypoints, better.keypoints[better.skeleton.mirror]])
    return bool(
        np.median(np.linalg.norm(pose.keypoints - either_side, axis=-1).min(axis=0)) < _SAME_POSE * size
    )
