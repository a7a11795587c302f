"""The prior over poses: for each view, a tree of joint distributions (thesis §2.3.3 and §4.3.2)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslib.body.grid import ROW, SCALE, TURN


@dataclass(frozen=True, eq=False)
class Prior:
    """Distributions of child minus parent's joint, independent along the four axes (eq. 2.9).

    For V views, P parts, S foreshortenings and O orientations. The root's rows go unused.
    """

    parents: np.ndarray  # (P,); each part comes after its parent
    template_of: np.ndarray  # (V, P): which evidence each part reads
    views: np.ndarray  # (V,) probabilities
    root: np.ndarray  # (V, O) probabilities of the root's orientation
    joints: np.ndarray  # (V, P, S, O, 2): rows and columns from the parent's anchor to its joint
    stretch: np.ndarray  # (V, P, 2S - 1), centred
    turn: np.ndarray  # (V, P, O), circular
    down: np.ndarray  # (V, P, 2R + 1), centred
    across: np.ndarray  # (V, P, 2R + 1), centred
    boxes: np.ndarray  # (V, P, L, 3): start, length and height of boxes that sum to `turn`; L may be 0
    root_scale: np.ndarray  # (S,) weights of the root's foreshortening

    @cached_property
    def roots(self) -> np.ndarray:
        """(V, S, O): the weight of the root's foreshortening and orientation together."""
        return self.root[:, None] * self.root_scale[:, None]

    @cached_property
    def reach(self) -> int:
        """The most columns that a joint, or its slack, lies from an anchor."""
        return max(int(abs(self.joints[..., 1]).max()), self.across.shape[-1] // 2)

    @cached_property
    def reachable(self) -> np.ndarray:
        """(V, P, S, O): the states that each part can have at a place. An upright torso rules many out."""
        turns = np.arange(self.root.shape[1])
        found = np.repeat(self.roots[:, None] > 0, len(self.parents), axis=1)
        for part, parent in enumerate(self.parents[1:], 1):
            bends = self.turn[:, part, turns - turns[:, None]] > 0
            found[:, part] = (found[:, parent, :, :, None].any(axis=1) & bends).any(axis=1, keepdims=True)
        return found

    @cached_property
    def planes(self) -> np.ndarray:
        """Indices of the (template, foreshortening, orientation) planes that some pose reads."""
        used = np.zeros((self.template_of.max() + 1, *self.joints.shape[2:4]), bool)
        np.logical_or.at(used, self.template_of, self.reachable)
        return np.flatnonzero(used)

    @cached_property
    def likeliest(self) -> float:
        """The log probability of the likeliest pose at one place."""
        joints = self.stretch, self.turn, self.down, self.across
        peaks = np.prod([table[:, 1:].max(axis=2) for table in joints], axis=(0, 2))
        return float(np.log((self.views * self.roots.max(axis=(1, 2)) * peaks).max()))


def differences(parents: np.ndarray, joints: np.ndarray, states: np.ndarray, views: np.ndarray) -> np.ndarray:
    """(N, P, 4): each part's state minus the state of the joint that its parent offers (eq. 2.10)."""
    above = states[:, np.maximum(parents, 0)]
    steps = states - above
    steps[..., ROW:] -= joints[views[:, None], np.arange(len(parents)), above[..., SCALE], above[..., TURN]]
    steps[..., TURN] %= joints.shape[3]
    return steps
