"""From the peaks of every size to one box for each person (the open problems of thesis §5.2.3)."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from pslib.body.boxes import Box, box_size, grow, intersection
from pslib.body.skeleton import Skeleton
from pslib.selection.rescoring import cover

_MISFIT = 600.0  # a pose that is a tenth off its size loses about 6 nats
_EXPLAINING, _USUALLY_EXPLAINED = 30.0, 0.65  # shadows and loose clothes lie outside any pose
_MASK_SIZE = 40  # pixels along the smallest pose, in the shrunk foreground mask
_SURROUND = 0.15  # of a pose's size, on each side
_LEAST_ON_FOREGROUND = 0.4
_MOST_INSIDE = 0.5  # of a pose's box, within the box of someone found already
_FLESH = 0.05  # of a person's size, round their joints
_ALIKE = 0.3  # IoU of two poses that may be the same person
_VOTE = 4.0  # nats of merit that cost a pose a factor e of its vote


class Candidates(NamedTuple):
    """N poses that each score higher than any whose root is next to theirs. In picture pixels."""

    scores: np.ndarray  # (N,) log likelihood ratios
    sizes: np.ndarray  # (N,): the size that was sought
    keypoints: np.ndarray  # (N, K, 2)
    outlines: np.ndarray  # (N, P, 4, 2)

    @classmethod
    def none(cls, skeleton: Skeleton) -> Self:
        shapes = (), (), (len(skeleton.keypoints), 2), (len(skeleton.parts), 4, 2)
        return cls(*(np.empty((0, *shape)) for shape in shapes))


class Choice(NamedTuple):
    box: Box
    merit: float
    candidate: int


def merits_of(candidates: Candidates, foreground: np.ndarray | None) -> np.ndarray:
    """(N,) nats: each pose's score, less two faults that a tree cannot see.

    Limbs can fold up until a pose fits half a person, so it loses by being shorter or longer than the
    size sought. A small pose fits well inside a large person, so it loses by the foreground left round it.
    """
    if foreground is None or not len(candidates.scores):
        return _merits(candidates, None)
    return _merits(candidates, _Foreground(foreground, candidates))


def _merits(candidates: Candidates, unclaimed: _Foreground | None) -> np.ndarray:
    reach = np.ptp(candidates.keypoints, axis=1).max(axis=1).clip(1e-3)
    merits = candidates.scores - _MISFIT * np.log(reach / candidates.sizes) ** 2
    if unclaimed is None:
        return merits
    return merits + _EXPLAINING * (unclaimed.explained - _USUALLY_EXPLAINED)


def choose(candidates: Candidates, foreground: np.ndarray | None, least: float) -> list[Choice]:
    """Take the pose of most merit, take its place and its foreground away from the others, and repeat."""
    if not len(candidates.scores):
        return []
    unclaimed = None if foreground is None else _Foreground(foreground, candidates)
    starts, stops = candidates.keypoints.min(axis=1), candidates.keypoints.max(axis=1)
    areas = (stops - starts + 1).prod(axis=1)

    def shared(start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        return (np.minimum(stops, stop) - np.maximum(starts, start) + 1).clip(0).prod(axis=1)

    chosen, free = list[Choice](), np.ones(len(areas), bool)
    while True:
        # Merits change with each claim: a neighbour's foreground no longer counts as unexplained.
        merits = _merits(candidates, unclaimed)
        open_ = free & (merits >= least)
        if unclaimed is not None:
            open_ &= unclaimed.on_foreground >= _LEAST_ON_FOREGROUND
        if not open_.any():
            return chosen
        # With no foreground to tell a part of a person from the whole, the larger pose is the more prominent.
        ranks = merits * candidates.sizes if unclaimed is None else merits
        best = int(np.where(open_, ranks, -np.inf).argmax())
        # The best pose may put both legs on one of a person's. Its rivals know of the other.
        both = shared(starts[best], stops[best])
        voters = open_ & (both >= _ALIKE * (areas + areas[best] - both))
        votes = np.exp((ranks[voters] / ranks[best] - 1) * merits[best] / _VOTE)
        start, stop = (votes @ corners[voters] / votes.sum() for corners in (starts, stops))
        chosen.append(Choice((*start.tolist(), *(stop - start).tolist()), float(merits[best]), best))

        flesh = _FLESH * candidates.sizes[best]
        free &= ~voters & (shared(start - flesh, stop + flesh) < _MOST_INSIDE * areas)
        if unclaimed is not None:
            unclaimed.claim(best, flesh)


def is_within(box: Box, other: Box) -> bool:
    """Whether most of a pose's box lies on the person whose joints have the `other` box."""
    own = grow(box, 0.5)
    return intersection(own, grow(other, _FLESH * box_size(other))) > _MOST_INSIDE * own[2] * own[3]


def without_others(
    image: np.ndarray, background: np.ndarray, candidates: Candidates, choices: list[Choice], own: Choice
) -> np.ndarray:
    """The picture with the background painted over one person's neighbours."""
    reach = grow(own.box, 0.4 * box_size(own.box))
    others = [one for one in choices if one is not own and intersection(one.box, reach)]
    if not others:
        return image
    painted = np.zeros(image.shape[:2], np.uint8)
    for one in (*others, own):
        flesh = _FLESH * candidates.sizes[one.candidate]
        _draw(
            painted, candidates.outlines[one.candidate], *((0, flesh / 2) if one is own else (1, 2 * flesh))
        )
    return cv2.copyTo(background, painted, image.copy())


def _draw(mask: np.ndarray, outlines: np.ndarray, value: int, rim: float) -> None:
    corners = np.rint(outlines).astype(np.int32)
    for part in corners:
        cv2.fillConvexPoly(mask, part, (value,))
    cv2.polylines(mask, list(corners), True, (value,), max(round(rim), 1))


class _Foreground:
    """The foreground that nobody has claimed yet, shrunk so that poses are quick to draw on it."""

    def __init__(self, foreground: np.ndarray, candidates: Candidates) -> None:
        self.shrink = min(_MASK_SIZE / candidates.sizes.min(), 1.0)
        shape = np.maximum(np.rint(np.array(foreground.shape[::-1]) * self.shrink), 1).astype(int)
        self.mask = cv2.resize(foreground.astype(np.float32), shape, interpolation=cv2.INTER_AREA)
        self.outlines = (candidates.outlines + 0.5) * self.shrink - 0.5
        self.sizes = candidates.sizes * self.shrink
        self._measure()

    def claim(self, candidate: int, flesh: float) -> None:
        _draw(self.mask, self.outlines[candidate], 0, flesh * self.shrink)
        self._measure()

    def _measure(self) -> None:
        """Each pose's share that is foreground, and the share of the foreground round it that it covers."""
        reach, limits = _SURROUND * self.sizes[:, None], self.mask.shape[::-1]
        left, top = np.clip(self.outlines.min(axis=(1, 2)) - reach, 0, limits).astype(int).T
        right, bottom = np.clip(self.outlines.max(axis=(1, 2)) + reach + 1, 0, limits).astype(int).T
        sums = cv2.integral(self.mask)
        around = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
        covered, _, under = cover(self.outlines, self.mask).T
        self.on_foreground, self.explained = under / covered.clip(1), under / around.clip(1)
