"""A trained network, run by onnxruntime, and the maps that it makes of one person."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self

import cv2
import numpy as np

from pslib.appearance.learned_crop import DIRECTIONS, LAYOUTS, channels, foreground
from pslib.appearance.pixels import GREY, cut
from pslib.body.boxes import Box
from pslib.body.skeleton import Skeleton
from pslib.settings import Backbone, NetworkSettings

FLOOR = 1e-5  # the least probability of a joint's place
_LEAST_FOREGROUND = 0.04  # of a crop. Whoever shows less has stood still, and is part of the background


class Maps(NamedTuple):
    """Distributions for the person in the middle of a crop of h × w cells, on picture sides."""

    joints: np.ndarray  # (K, 2h, 2w) probabilities
    limbs: np.ndarray  # (P, DIRECTIONS, h, w) logits of each part's direction and midpoint
    swaps: np.ndarray  # (K, h, w) logits that a joint here has its twin's name on the person's own sides
    people: np.ndarray  # (5, h, w), as in `training.networks.Outputs`
    corner: np.ndarray  # x, y in the picture of the joint maps' first value
    spacing: float  # the picture's pixels from one such value to the next
    moved: bool  # the crop differs from a background, and the network was shown where

    @property
    def peaks(self) -> np.ndarray:
        """(K, 2): the likeliest column and row of each joint."""
        rows, columns = np.divmod(
            self.joints.reshape(len(self.joints), -1).argmax(axis=1), self.joints.shape[2]
        )
        return np.column_stack([columns, rows])

    def blended(self, other: Self, share: float) -> Self:
        """These maps, and a share of another network's, as a weighted geometric mean."""

        def aligned(maps: np.ndarray, like: np.ndarray, steps: int) -> np.ndarray:
            tables = []
            for axis in (0, 1):
                ours = self.corner[axis] + self.spacing * (
                    steps * np.arange(like.shape[-1 - axis]) + (steps - 1) / 2
                )
                theirs = ((ours - other.corner[axis]) / other.spacing - (steps - 1) / 2) / steps
                cells = np.arange(maps.shape[-1 - axis])
                tables.append(
                    (1 - np.abs(theirs.clip(0, cells[-1])[:, None] - cells)).clip(0).astype(np.float32)
                )
            return tables[1] @ maps @ tables[0].T

        def mixed(ours: np.ndarray, theirs: np.ndarray, steps: int) -> np.ndarray:
            return (1 - share) * ours + share * aligned(theirs, ours, steps)

        joints = _softmax(mixed(np.log(self.joints + FLOOR), np.log(other.joints + FLOOR), 1))
        return self._replace(
            joints=joints, limbs=mixed(self.limbs, other.limbs, 2), swaps=mixed(self.swaps, other.swaps, 2)
        )


def _softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=(-2, -1), keepdims=True))
    return odds / odds.sum(axis=(-2, -1), keepdims=True)


def _turned_back(*maps: np.ndarray) -> tuple[np.ndarray, ...]:
    """Joints, limbs, swaps and people, a quarter turn clockwise. The directions that they hold turn too."""
    joints, limbs, swaps, people = (np.rot90(one, -1, (-2, -1)).copy() for one in maps)
    somebody, across, down, width, height = people
    people = np.stack([somebody, -down, across, height, width])
    return joints, np.roll(limbs, DIRECTIONS // 4, axis=1), swaps, people


@dataclass(frozen=True, eq=False)
class Network:
    graph: bytes
    skeleton: Skeleton
    settings: NetworkSettings
    backbone: Backbone

    def run(self, pixels: np.ndarray) -> list[np.ndarray]:
        """(N, H, W, 4) uint8 -> the logits of joints, limbs, swaps and people."""
        inputs = {"pixels": pixels}
        if self.backbone != "resnet18":
            from pslib.training.backbones import load_dino

            inputs["features"] = load_dino(self.backbone, self.settings.backbone_folder).features(pixels)
        return self._session.run(None, inputs)

    def look(self, image: np.ndarray, box: Box, background: np.ndarray | None, turns: int = 0) -> Maps:
        """The maps of a box. The network sees its crop after this many quarter turns anticlockwise."""
        layout = LAYOUTS[self.backbone]
        matrix, shape = layout.frame(box)
        rgb = cut(image, matrix, shape)
        changed = None if background is None else foreground(rgb, cut(background, matrix, shape))
        if changed is not None and np.count_nonzero(changed > GREY) < _LEAST_FOREGROUND * changed.size:
            changed = None
        joints, limbs, swaps, people = self._maps(np.rot90(channels(rgb, changed), turns).copy())
        for _ in range(turns):
            joints, limbs, swaps, people = _turned_back(joints, limbs, swaps, people)
        corner, spacing = (
            (layout.cell / 4 - 0.5 - matrix[:, 2]) / matrix[0, 0],
            layout.cell / 2 / matrix[0, 0],
        )
        return Maps(joints, limbs, swaps, people, corner, spacing, changed is not None)

    def turns_to_upright(self, maps: Maps) -> int:
        """For a second look: networks know upright people best."""
        skeleton, peaks = self.skeleton, maps.peaks
        if skeleton.upright is None:
            return 0
        x, y = skeleton.point(peaks, skeleton.upright[1]) - skeleton.point(peaks, skeleton.upright[0])
        return round(math.atan2(x, -y) / (math.pi / 2)) % 4

    def _maps(self, pixels: np.ndarray) -> tuple[np.ndarray, ...]:
        both = np.stack([pixels, cv2.flip(pixels, 1)]) if self.settings.mirror else pixels[None]
        joints, limbs, swaps, people = self.run(both)
        joints, limbs = _softmax(joints), limbs.reshape(len(both), -1, DIRECTIONS, *limbs.shape[2:])
        if self.settings.mirror:
            twins, twin_parts = self.skeleton.mirror, self._twin_parts
            turned = (DIRECTIONS // 2 - np.arange(DIRECTIONS)) % DIRECTIONS
            joints[0] = (joints[0] + joints[1, twins, :, ::-1]) / 2
            limbs[0] = (limbs[0] + limbs[1, twin_parts[:, None], turned, :, ::-1]) / 2
            swaps[0] = (swaps[0] + swaps[1, twins, :, ::-1]) / 2
        return joints[0], limbs[0], swaps[0], people[0]

    @cached_property
    def _twin_parts(self) -> np.ndarray:
        """(P,): the part that each one becomes in a mirror."""
        unit = np.eye(len(self.skeleton.keypoints))
        own, mirrored = (np.hstack(self.skeleton.segments(one)) for one in (unit, unit[self.skeleton.mirror]))
        return np.abs(own[:, None] - mirrored).sum(axis=2).argmin(axis=1)

    @cached_property
    def _session(self) -> Any:
        return _session(self.graph)

    def __reduce__(self) -> tuple[type, tuple]:
        return Network, (self.graph, self.skeleton, self.settings, self.backbone)


@lru_cache(maxsize=4)  # a worker gets a new copy of the model with each job
def _session(graph: bytes) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # work is shared out by picture
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
