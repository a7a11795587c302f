"""Model (a): the oriented chamfer distance (thesis §3.1)."""

from functools import cached_property

import cv2
import numpy as np
from numba import njit, uint8, uint64

from pslib.appearance.scored import ScoredSource, scaled
from pslib.appearance.stencils import Phases, Stencils, line_stencils, split
from pslib.appearance.window import Window

_STRAIGHT, _DIAGONAL = 2, 3  # the thesis's mask


class Chamfer(ScoredSource):
    """Eq. 3.1: the mean distance from a trapezoid's sides to edges that run their way, over its cap."""

    name = "chamfer"

    @property
    def cap(self) -> int:
        return _STRAIGHT * self.settings.chamfer_cap

    @cached_property
    def side_maps(self) -> np.ndarray:
        """(planes, 4): the edge map that each side reads. A limb's short sides read none, -1."""
        body, turns = self.body, self.body.grid.orientations
        maps = (np.arange(turns)[:, None] + [0, turns // 4, 0, turns // 4]) % (turns // 2)
        counted = [[True, body.skeleton.parts[part].closed] * 2 for part in body.part_of]
        return np.broadcast_to(
            np.where(np.array(counted)[:, None, None], maps, -1), (*body.planes, 4)
        ).reshape(-1, 4)

    @cached_property
    def _outline(self) -> Stencils:
        corners = self.body.placed(self.body.corners)
        return line_stencils(self.body.grid.step, corners, np.roll(corners, -1, axis=1), self.side_maps)

    def distances(self, window: Window, reach: int) -> Phases:
        edges, directions = oriented_edges(window.rgb, self.settings.edge_threshold)
        count, tolerance = self.body.grid.orientations // 2, self.settings.edge_tolerance
        maps = distance_maps(edges, directions, count, max(tolerance, 90 / count), self.cap)
        return split(maps, window, reach, beyond=self.cap)

    def scores(self, window: Window, planes: np.ndarray) -> np.ndarray:
        sums = self._outline.sums(self.distances(window, self._outline.reach), planes)
        return scaled(sums, 1 / (self.cap * self._outline.counts[planes]), 0.0)


def oriented_edges(rgb: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Canny's edges, and the way that an edge would run at each pixel, in degrees."""
    smooth = cv2.GaussianBlur(rgb, (3, 3), 0)
    across, down = cv2.Sobel(smooth, cv2.CV_16S, 1, 0), cv2.Sobel(smooth, cv2.CV_16S, 0, 1)
    edges = cv2.Canny(across, down, threshold / 2, threshold, L2gradient=True)
    return edges, _directions(edges, across, down)


@njit(cache=True, nogil=True)
def _directions(edges: np.ndarray, across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """From the channel with the strongest gradient, which is the one that Canny follows."""
    out = np.zeros(edges.shape, np.float32)
    for y in range(edges.shape[0]):
        for x in range(edges.shape[1]):
            if edges[y, x]:
                best, strongest = 0, -1.0
                for channel in range(across.shape[2]):
                    strength = float(across[y, x, channel]) ** 2 + float(down[y, x, channel]) ** 2
                    if strength > strongest:
                        best, strongest = channel, strength
                out[y, x] = (
                    np.degrees(np.arctan2(np.float32(down[y, x, best]), np.float32(across[y, x, best]))) + 90
                )
    return out


@njit(cache=True, nogil=True)
def distance_maps(
    edges: np.ndarray, directions: np.ndarray, count: int, tolerance: float, cap: int
) -> np.ndarray:
    """(count, H, W) uint8 chamfer distances, at most `cap`, to the edges near each of `count` directions.

    A shortest path can take its sideways steps first. So each edge pixel marks its own row, and then
    one sweep down and one up add the other steps, a whole row of all maps at a time.
    """
    height, width = edges.shape
    pitch = width + 1  # a spare column parts one map from the next
    rows = np.full((height, count * pitch + 1), cap, np.uint8)
    reach, spacing = cap // _STRAIGHT, 180 / count
    for y in range(height):
        for x in range(width):
            if edges[y, x]:
                low = int(np.ceil((directions[y, x] - tolerance) / spacing))
                for turn in range(low, int(np.floor((directions[y, x] + tolerance) / spacing)) + 1):
                    line = rows[y, turn % count * pitch + 1 :]
                    for other in range(max(x - reach, 0), min(x + reach + 1, width)):
                        line[uint64(other)] = min(line[uint64(other)], _STRAIGHT * abs(other - x))
    for first, stop, way in ((1, height, 1), (height - 2, -1, -1)):
        for y in range(first, stop, way):
            line, before = rows[y], rows[y - way]
            for i in range(uint64(count * pitch - 1)):
                diagonal = uint8(min(before[i], before[i + uint64(2)]) + _DIAGONAL)
                nearest = min(diagonal, uint8(before[i + uint64(1)] + _STRAIGHT))
                line[i + uint64(1)] = min(line[i + uint64(1)], nearest)
            line[::pitch] = cap
    out = np.empty((count, height, width), np.uint8)
    for turn in range(count):
        for y in range(height):
            for x in range(uint64(width)):
                out[turn, y, x] = rows[y, uint64(turn * pitch + 1) + x]
    return out
