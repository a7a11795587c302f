"""The skeleton as data: named keypoints, a tree of parts, and left/right pairs."""

from functools import cache
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

Sides = Literal["body", "picture"]
Point = tuple[str, ...]  # the mean of these keypoints


class Part(BaseModel):
    """A trapezoid that is anchored at `start` and points at `end` (thesis §2.3.1)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    start: Point
    end: Point
    parent: str | None = None
    kind: str | None = None  # parts of one kind share a trapezoid (§4.2.1)
    closed: bool = False  # its short sides are edges too (§3.1)
    taper: float = 1.0  # width at the end over width at the start
    bend: tuple[float, float] = (0.0, 180.0)  # allowed turn from the parent: centre and reach, in degrees


class Skeleton(BaseModel):
    """Keypoints and parts. The first part is the root, and each other comes after its parent.

    `limbs` holds groups of (right, left) keypoints that change sides together. The first pair of a
    group decides its side in a picture, seen with the line `upright` (bottom, top) turned upright.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    keypoints: tuple[str, ...]
    parts: tuple[Part, ...]
    limbs: tuple[tuple[tuple[str, str], ...], ...] = ()
    upright: tuple[Point, Point] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.keypoints)) < len(self.keypoints):
            raise ValueError("two keypoints have the same name")
        if not self.parts or self.parts[0].parent is not None:
            raise ValueError("the first part must be the root, with no parent")
        names = [part.name for part in self.parts]
        for number, part in enumerate(self.parts[1:], 1):
            if part.parent not in names[:number] or part.name in names[:number]:
                raise ValueError(f"part {part.name!r} needs a name of its own and a parent listed before it")
        ends = [point for part in self.parts for point in (part.start, part.end)]
        pairs = [pair for limb in self.limbs for pair in limb]
        for point in (*ends, *pairs, *(self.upright or ())):
            if not point or not set(point) <= set(self.keypoints):
                raise ValueError(f"{list(point)} must name keypoints of the skeleton")
        for name in self.keypoints:
            if (name,) not in ends:
                raise ValueError(f"keypoint {name!r} is not the start or end of any part")
        return self

    def index(self, name: str) -> int:
        return self.keypoints.index(name)

    @property
    def parents(self) -> list[int]:
        """Each part's parent, and -1 for the root."""
        names = [part.name for part in self.parts]
        return [-1 if part.parent is None else names.index(part.parent) for part in self.parts]

    @property
    def mirror(self) -> np.ndarray:
        """(K,): the index of each keypoint's twin on the other side, or its own."""
        order = np.arange(len(self.keypoints))
        for limb in self.limbs:
            for right, left in limb:
                order[self.index(right)], order[self.index(left)] = self.index(left), self.index(right)
        return order

    def point(self, keypoints: np.ndarray, point: Point) -> np.ndarray:
        """(..., K, 2) keypoints -> (..., 2) for the mean of the named ones."""
        return keypoints[..., [self.index(name) for name in point], :].mean(axis=-2)

    def segments(self, keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(..., K, 2) keypoints -> each part's start and end, both (..., P, 2)."""
        ends = keypoints[..., _end_indices(self), :].mean(axis=-2)
        return ends[..., 0, :], ends[..., 1, :]

    def hidden_parts(self, hidden: np.ndarray) -> np.ndarray:
        """(..., K) flags -> (..., P): a part is hidden if any keypoint that defines it is (§4.2)."""
        return np.asarray(hidden[..., _end_indices(self)].any(axis=(-1, -2)))

    def picture_order(self, keypoints: np.ndarray) -> np.ndarray:
        """(..., K) indices that put each limb's "right" on the picture's left, the body turned upright."""
        order = np.broadcast_to(np.arange(len(self.keypoints)), keypoints.shape[:-1]).copy()
        bottom, top = self.upright or (self.parts[0].end, self.parts[0].start)
        up = self.point(keypoints, top) - self.point(keypoints, bottom)
        for limb in self.limbs:
            across = self.point(keypoints, limb[0][1:]) - self.point(keypoints, limb[0][:1])
            swapped = up[..., 0] * across[..., 1] - up[..., 1] * across[..., 0] < 0
            members = [self.index(name) for pair in limb for name in pair]
            order[..., members] = np.where(swapped[..., None], self.mirror[members], members)
        return order

    def picture_sides(self, keypoints: np.ndarray) -> np.ndarray:
        """(..., K, 2) keypoints in either convention -> the same, on picture sides."""
        return np.take_along_axis(keypoints, self.picture_order(keypoints)[..., None], axis=-2)


@cache
def _end_indices(skeleton: Skeleton) -> np.ndarray:
    """(P, 2, n) keypoint indices of each part's two ends, repeated to one length so that means hold."""
    points = [(part.start, part.end) for part in skeleton.parts]
    length = np.lcm.reduce([len(point) for ends in points for point in ends])
    return np.array(
        [[np.resize([skeleton.index(name) for name in point], length) for point in ends] for ends in points]
    )


def _limb(side: str, limb: str, joints: tuple[str, str, str], reach: tuple[float, float]) -> list[Part]:
    first, middle, last = ((f"{side}_{joint}",) for joint in joints)
    upper, lower = f"upper_{limb}", f"lower_{limb}"
    return [
        Part(name=f"{side}_{upper}", start=first, end=middle, parent="torso", kind=upper, taper=0.8,
             bend=(0, reach[0])),
        Part(name=f"{side}_{lower}", start=middle, end=last, parent=f"{side}_{upper}", kind=lower,
             bend=(0, reach[1])),
    ]  # fmt: skip


def _pairs(*joints: str) -> tuple[tuple[str, str], ...]:
    return tuple((f"right_{joint}", f"left_{joint}") for joint in joints)


_LEG, _ARM = ("hip", "knee", "ankle"), ("shoulder", "elbow", "wrist")
_HIPS, _SHOULDERS = ("right_hip", "left_hip"), ("right_shoulder", "left_shoulder")

HUMAN = Skeleton(
    keypoints=(
        *("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle"),
        *("right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow", "left_wrist"),
        *("neck", "head_top"),
    ),
    parts=(
        Part(name="torso", start=("neck",), end=_HIPS, closed=True),
        Part(name="head", start=("neck",), end=("head_top",), parent="torso", closed=True, bend=(180, 45)),
        *_limb("right", "leg", _LEG, (90, 120)),
        *_limb("left", "leg", _LEG, (90, 120)),
        *_limb("right", "arm", _ARM, (180, 150)),
        *_limb("left", "arm", _ARM, (180, 150)),
    ),
    limbs=(_pairs(*_LEG), _pairs(*_ARM)),
    upright=(_HIPS, _SHOULDERS),
)
