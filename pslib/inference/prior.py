"""The prior over poses: for each view, a tree of joint distributions (thesis §2.3.3 and §4.3.2)."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pslib.body.grid import COLUMN, ROW, SCALE, TURN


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
    root_scale: np.ndarray = field(
        default_factory=lambda: np.ones(1)
    )  # (S,) weights of the root's foreshortening

    @cached_property
    def roots(self) -> np.ndarray:
        """(V, S, O): the weight of the root's foreshortening and orientation together."""
        return self.root[:, None] * np.broadcast_to(self.root_scale, self.joints.shape[2])[:, None]

    @cached_property
    def reach(self) -> int:
        """The most columns that a joint, or its slack, lies from an anchor."""
        return max(int(abs(self.joints[..., 1]).max()), self.across.shape[-1] // 2)

    def log_probability(self, states: np.ndarray, views: np.ndarray) -> np.ndarray:
        """(N, P, 4) states that the prior allows, and (N,) views -> (N,). The root's place is free."""
        steps = differences(self.parents, self.joints, states, views)[:, 1:]
        where = views[:, None], np.arange(1, len(self.parents))
        joints = (
            self.stretch[*where, steps[..., SCALE] + self.stretch.shape[-1] // 2]
            * self.turn[*where, steps[..., TURN]]
            * self.down[*where, steps[..., ROW] + self.down.shape[-1] // 2]
            * self.across[*where, steps[..., COLUMN] + self.across.shape[-1] // 2]
        )
        return np.log(
            self.views[views] * self.roots[views, states[:, 0, SCALE], states[:, 0, TURN]]
        ) + np.log(joints).sum(axis=1)


def differences(parents: np.ndarray, joints: np.ndarray, states: np.ndarray, views: np.ndarray) -> np.ndarray:
    """(N, P, 4): each part's state minus the state of the joint that its parent offers (eq. 2.10)."""
    above = states[:, np.maximum(parents, 0)]
    steps = states - above
    steps[..., ROW:] -= joints[views[:, None], np.arange(len(parents)), above[..., SCALE], above[..., TURN]]
    steps[..., TURN] %= joints.shape[3]
    return steps
