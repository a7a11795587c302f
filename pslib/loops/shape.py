"""The Gaussian shape model and its sparse approximation. Neither cares where the person is."""

from typing import NamedTuple, Self

import cv2
import numpy as np

_OFFSET_REACH = 40  # cells


class Shape(NamedTuple):
    mean: np.ndarray  # (K, 2)
    covariance: np.ndarray  # (2K, 2K)
    edges: np.ndarray  # (K - 1, 2): the sparse model's tree as parent and child, parents first

    @classmethod
    def fit(cls, poses: np.ndarray, noise: float) -> Self:
        """From (N, K, 2) poses. Each coordinate gets this much more variance, so that few people suffice."""
        centred = poses - poses.mean(axis=1, keepdims=True)
        covariance = np.cov(centred.reshape(len(poses), -1).T) + noise * np.eye(poses[0].size)
        full = cls(centred.mean(axis=0), covariance, np.empty((0, 2), int))
        return full._replace(edges=full.closest_tree())

    def offset(self, first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the step from one landmark to another."""
        blocks = self.covariance.reshape(len(self.mean), 2, -1, 2)
        covariance = blocks[first, :, first] + blocks[second, :, second]
        return self.mean[second] - self.mean[first], covariance - blocks[first, :, second] - blocks[
            second, :, first
        ]

    def closest_tree(self) -> np.ndarray:
        """The tree of independent offsets with the least KL divergence from the full Gaussian.

        The divergence is the sum of the offsets' entropies less a constant, so this is a minimum
        spanning tree, as in Chow and Liu's method.
        """
        from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

        count = len(self.mean)
        # Only the order of the costs matters, and a determinant's is its entropy's.
        costs = [[np.linalg.det(self.offset(i, j)[1]) * (i < j) for j in range(count)] for i in range(count)]
        order, parents = breadth_first_order(minimum_spanning_tree(costs), 0, directed=False)
        return np.column_stack([parents[order[1:]], order[1:]]).astype(int)

    def precision(self) -> np.ndarray:
        """(2K, 2K) of the full model. Moving all landmarks together costs nothing."""
        steps = np.kron(np.diff(np.eye(len(self.mean)), axis=0), np.eye(2))
        return steps.T @ np.linalg.inv(steps @ self.covariance @ steps.T) @ steps

    def offset_corrections(self, poses: np.ndarray, bones: list[tuple[int, int]], blur: float) -> np.ndarray:
        """(bones, side, side): how much likelier each step along a bone is than the Gaussian says, as a log.

        A limb's far end lies on a ring, where a Gaussian favours the middle. No step is at the centre.
        """
        steps = np.arange(-_OFFSET_REACH, _OFFSET_REACH + 1)
        grid, limits = np.stack(np.meshgrid(steps, steps), axis=-1), np.append(steps, steps[-1] + 1) - 0.5
        tables = np.empty((len(bones), len(steps), len(steps)), np.float32)
        for table, (first, second) in zip(tables, bones):
            mean, covariance = self.offset(first, second)
            distances = ((grid - mean) @ np.linalg.inv(covariance) * (grid - mean)).sum(axis=-1)
            gaussian = np.exp(-distances / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))
            x, y = (poses[:, second] - poses[:, first]).T
            seen = cv2.GaussianBlur(np.histogram2d(y, x, (limits, limits))[0] / len(poses), (0, 0), blur)
            table[:] = np.log(seen / (gaussian + 1e-4) + 0.05)
        return tables
