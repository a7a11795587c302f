"""Kernels that read a network's maps. Places are x, y in steps of the joint maps."""

import numpy as np
from numba import njit

_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"})
REACH, WINDOW = 3, 1.5  # radius and standard deviation of the window in which a joint settles


@njit(inline="always")
def _nearest(first: float, stride: float, limit: int, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = min(max(int(np.floor(first + i * stride + 0.5)), 0), limit - 1)


@_kernel
def part_evidence(
    joints: np.ndarray, limbs: np.ndarray, ends: np.ndarray, shares: np.ndarray, limb_weight: float,
    reaches: np.ndarray, origin: np.ndarray, stride: float, out: np.ndarray,
) -> None:  # fmt: skip
    """out[p, s, o, row, column] = the weighted log maps at that state's anchor, tip and midpoint.

    Part p reads joints[ends[p]] with the weights shares[p]. `reaches` (P, S, O, 2) leads from an anchor to
    its tip. Anchors lie `stride` apart from `origin`. Beyond a map's edge, the edge's value holds.
    """
    parts, scales, turns, rows, columns = out.shape
    directions, (height, width) = limbs.shape[1], joints.shape[1:]
    down, across = np.empty((2, rows), np.uint32), np.empty((2, columns), np.uint32)
    anchors, weight = np.empty((rows, columns), np.float32), np.float32(limb_weight)
    for p in range(parts):
        _nearest(origin[0], stride, width, across[0])
        _nearest(origin[1], stride, height, down[0])
        for row in range(rows):
            for column in range(columns):
                anchors[row, column] = shares[p, 0] * joints[ends[p, 0], down[0, row], across[0, column]]
        tips, share = joints[ends[p, 1]], shares[p, 1]
        for s in range(scales):
            for o in range(turns):
                x, y = reaches[p, s, o, 0], reaches[p, s, o, 1]
                _nearest(origin[0] + x, stride, width, across[0])
                _nearest(origin[1] + y, stride, height, down[0])
                _nearest((origin[0] + x / 2 - 0.5) / 2, stride / 2, width // 2, across[1])
                _nearest((origin[1] + y / 2 - 0.5) / 2, stride / 2, height // 2, down[1])
                middles = limbs[p, int(o * directions / turns + 0.5) % directions]
                for row in range(rows):
                    for column in range(columns):
                        out[p, s, o, row, column] = (
                            anchors[row, column]
                            + share * tips[down[0, row], across[0, column]]
                            + weight * middles[down[1, row], across[1, column]]
                        )


@_kernel
def settle(joints: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Two steps of mean shift from each of (N, K, 2) points -> (N, K, 3): its place and the mass round it."""
    height, width = joints.shape[1:]
    settled = np.empty((*points.shape[:2], 3))
    first = np.empty((height, width), np.int32)  # samples that start in one place share the work
    down, across = np.empty((2, 2 * REACH + 1))
    for k in range(len(joints)):
        first[:] = -1
        for n in range(len(points)):
            column = min(max(int(points[n, k, 0] + 0.5), 0), width - 1)
            row = min(max(int(points[n, k, 1] + 0.5), 0), height - 1)
            if first[row, column] >= 0:
                for i in range(3):
                    settled[n, k, i] = settled[first[row, column], k, i]
                continue
            first[row, column] = n
            x, y, mass = float(column), float(row), 0.0
            for _ in range(2):
                left, top = int(x + 0.5) - REACH, int(y + 0.5) - REACH
                for i in range(2 * REACH + 1):
                    across[i] = np.exp(-0.5 * ((left + i - x) / WINDOW) ** 2)
                    down[i] = np.exp(-0.5 * ((top + i - y) / WINDOW) ** 2)
                mass, x, y = 1e-9, 1e-9 * x, 1e-9 * y
                for row in range(max(top, 0), min(top + 2 * REACH + 1, height)):
                    for column in range(max(left, 0), min(left + 2 * REACH + 1, width)):
                        weight = joints[k, row, column] * down[row - top] * across[column - left]
                        mass, x, y = mass + weight, x + weight * column, y + weight * row
                x, y = x / mass, y / mass
            settled[n, k, 0], settled[n, k, 1], settled[n, k, 2] = x, y, mass
    return settled


@_kernel
def expected_distances(joints: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(K,): how far each of (K, 2) points is from its joint, on average over that joint's map."""
    distances = np.empty(len(joints))
    for k in range(len(joints)):
        x, y, total = np.float32(points[k, 0]), np.float32(points[k, 1]), np.float32(0)
        for row in range(joints.shape[1]):
            for column in range(joints.shape[2]):
                across, down = np.float32(column) - x, np.float32(row) - y
                total += joints[k, row, column] * np.sqrt(across * across + down * down)
        distances[k] = total
    return distances
