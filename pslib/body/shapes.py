"""A skeleton's trapezoids, and the way between keypoints and states."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pslib.body.grid import COLUMN, ROW, SCALE, TURN, Grid
from pslib.body.skeleton import Skeleton


@dataclass(frozen=True, eq=False)
class Body:
    """T trapezoids ("templates"), shared among the P parts of V views (thesis §4.2.1 and §4.3.2).

    Lengths are in the grid's pixels. Keypoints here are in those too, from the grid's first cell.
    """

    skeleton: Skeleton
    grid: Grid
    views: tuple[str, ...]
    templates: tuple[str, ...]
    template_of: np.ndarray  # (V, P)
    lengths: np.ndarray  # (T,)
    widths: np.ndarray  # (T,) at the anchor
    joints: np.ndarray  # (V, P, 2): each part's anchor in its parent's own frame

    @cached_property
    def part_of(self) -> list[int]:
        """For each template, the first part that uses it."""
        return [int(np.argwhere(self.template_of == t)[0, 1]) for t in range(len(self.templates))]

    @cached_property
    def corners(self) -> np.ndarray:
        """(T, 4, 2) in each template's own frame, in order round it. Sides 0-1 and 2-3 are the long ones."""
        near = self.widths / 2
        far = near * [self.skeleton.parts[part].taper for part in self.part_of]
        zero = np.zeros_like(near)
        corners = [(zero, -near), (self.lengths, -far), (self.lengths, far), (zero, near)]
        return np.array(corners).transpose(2, 0, 1)

    @property
    def planes(self) -> tuple[int, int, int]:
        """How many templates, foreshortenings and orientations there are."""
        return len(self.templates), len(self.grid.scales), self.grid.orientations

    def placed(self, points: np.ndarray) -> np.ndarray:
        """(T, n, 2) in each template's own frame -> (T × S × O, n, 2) x, y from its anchor."""
        return self.grid.place(points).transpose(2, 0, 1, 3, 4).reshape(-1, *points.shape[1:])

    def states(self, keypoints: np.ndarray, views: np.ndarray | int) -> np.ndarray:
        """(..., K, 2) keypoints -> (..., P, 4) nearest states. Unlabelled joints give meaningless states."""
        starts, ends = self.skeleton.segments(np.nan_to_num(keypoints))
        return self.grid.snap(starts, ends, self.lengths[self.template_of[views]])

    def keypoints(self, states: np.ndarray, views: np.ndarray | int) -> np.ndarray:
        """(..., P, 4) states -> (..., K, 2). A joint is where its parts are anchored, or else a tip."""
        starts = (states[..., COLUMN] + 1j * states[..., ROW]) * self.grid.step
        ends = starts + self._tips[self.template_of[views], states[..., SCALE], states[..., TURN]]
        points = np.concatenate([starts, ends], axis=-1).view(float) @ self._keypoint_weights
        return points.reshape(*points.shape[:-1], -1, 2)

    def outlines(self, starts: np.ndarray, ends: np.ndarray, templates: np.ndarray) -> np.ndarray:
        """(..., 2) segments -> (..., 4, 2) corners of these templates' trapezoids, laid along them."""
        start, along = starts @ [1, 1j], (ends - starts) @ [1, 1j]
        across = 1j * along / np.maximum(abs(along), 1e-9)
        shares, sideways = self.corners[..., 0] / self.lengths[:, None], self.corners[..., 1]
        corners = (
            start[..., None] + shares[templates] * along[..., None] + sideways[templates] * across[..., None]
        )
        return corners.view(float).reshape(*corners.shape, 2)

    @cached_property
    def _tips(self) -> np.ndarray:
        """(T, S, O): from each template's anchor to its tip, as x + iy."""
        return (self.placed(self.lengths[:, None, None] * [1, 0]) @ [1, 1j]).reshape(self.planes)

    @cached_property
    def _keypoint_weights(self) -> np.ndarray:
        parts = self.skeleton.parts
        starts = np.array([[part.start == (name,) for part in parts] for name in self.skeleton.keypoints])
        ends = np.array([[part.end == (name,) for part in parts] for name in self.skeleton.keypoints])
        weights = np.hstack([starts, ends & ~starts.any(axis=1, keepdims=True)])
        return np.kron((weights / weights.sum(axis=1, keepdims=True)).T, np.eye(2))
