"""The report's Markov random field (eq. 1) on one picture, and the search for its best pose.

Points are x, y in cells of the response maps.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from pslib.loops.discrete import Pair, TreePosterior, best_assignment, elimination_order
from pslib.loops.shape import Shape

Feature = Callable[[np.ndarray, np.ndarray], np.ndarray]  # two sets of points that broadcast -> scores
Features = list[tuple[Pair, Feature]]

_MOST_KEPT, _LARGEST_TABLE = 40, 150_000
_NUDGES = np.array([(x, y) for x in (0, -1, 1) for y in (0, -1, 1)], np.float32)
_STEPS = (1.0, 0.5, 0.25)  # one for each round of refinement


class Prior:
    """A `Shape` in the form that scoring needs."""

    def __init__(self, shape: Shape) -> None:
        self.mean, self.precision = shape.mean, shape.precision()
        self.edges: dict[Pair, tuple[np.ndarray, np.ndarray]] = {}
        for parent, child in shape.edges.tolist():
            mean, covariance = shape.offset(parent, child)
            self.edges[parent, child] = mean, np.linalg.cholesky(np.linalg.inv(2 * covariance))

    def full(self, poses: np.ndarray) -> np.ndarray:
        """(N, K, 2) -> (N,) log density, up to a constant."""
        away = (poses - self.mean).reshape(len(poses), -1)
        return -0.5 * np.einsum("ni,ni->n", away @ self.precision, away)

    def sparse(self, edge: Pair, parents: np.ndarray, children: np.ndarray) -> np.ndarray:
        """(len(parents), len(children)): one edge's share of the sparse model's log density."""
        mean, root = self.edges[edge]
        expected, found = (
            ((parents + mean) @ root).T.astype(np.float32),
            (children @ root).T.astype(np.float32),
        )
        return -np.square(expected[0, :, None] - found[0]) - np.square(expected[1, :, None] - found[1])


@dataclass(frozen=True, eq=False)
class Field:
    prior: Prior
    maps: np.ndarray  # (K, rows, columns): each landmark's weighted response
    allowed: np.ndarray  # (cells, 2) whole numbers: where a landmark may be a candidate
    count: int  # of candidates for each landmark
    features: Features  # weighted, and cheap enough for every pair of candidates
    costly_features: Features  # weighted; left out while candidates are pruned

    @cached_property
    def candidates(self) -> np.ndarray:
        """(K, count, 2): each landmark's strongest cells."""
        responses = self.maps[:, self.allowed[:, 1], self.allowed[:, 0]]
        count = min(self.count, len(self.allowed))
        return self.allowed[np.argpartition(-responses, count - 1, axis=1)[:, :count]].astype(np.float32)

    @cached_property
    def posterior(self) -> TreePosterior:
        """Over the candidates, with the sparse model and the cheap features that lie on its tree."""
        on_tree = [(pair, one) for pair, one in self.features if {pair, pair[::-1]} & self.prior.edges.keys()]
        return TreePosterior(*self._tables(self.candidates, on_tree))

    def sample(self, count: int, seed: int) -> np.ndarray:
        """(count, K, 2) from `posterior`."""
        return self.candidates[np.arange(len(self.maps)), self.posterior.sample(count, seed)]

    def discrete(self) -> np.ndarray:
        """(K, 2): the sparse model's exact best pose, with all features, among the likeliest candidates."""
        features = self.features + self.costly_features
        width = elimination_order(len(self.maps), [*self.prior.edges, *(pair for pair, _ in features)])[1]
        count = min(_MOST_KEPT, int(_LARGEST_TABLE ** (1 / width)))
        likeliest = np.argsort(-np.array(self.posterior.marginals()), axis=1)[:, :count]
        kept = np.take_along_axis(self.candidates, likeliest[..., None], axis=1)
        return kept[np.arange(len(kept)), best_assignment(*self._tables(kept, features))]

    def objective(self, poses: np.ndarray, moved: int | None = None) -> np.ndarray:
        """(N, K, 2) -> (N,) log of eq. 1 under the full Gaussian, or only its terms that hold `moved`."""
        total = self.prior.full(poses)
        for landmark in range(len(self.maps)) if moved is None else [moved]:
            total += read(self.maps[landmark], poses[:, landmark])
        for (first, second), feature in self.features + self.costly_features:
            if moved in (None, first, second):
                total += feature(poses[:, first], poses[:, second])
        return total

    def refine(self, pose: np.ndarray) -> np.ndarray:
        """Move one landmark at a time, to a candidate or between cells, if that raises `objective`."""
        for step in _STEPS:
            for landmark, candidates in enumerate(self.candidates):
                # Staying put comes first, so it wins a tie.
                places = np.concatenate([pose[landmark] + step * _NUDGES, candidates])
                poses = np.repeat(pose[None], len(places), axis=0)
                poses[:, landmark] = places
                pose = poses[self.objective(poses, landmark).argmax()]
        return pose

    def _tables(
        self, points: np.ndarray, features: Features
    ) -> tuple[list[np.ndarray], dict[Pair, np.ndarray]]:
        pairs = {edge: self.prior.sparse(edge, points[edge[0]], points[edge[1]]) for edge in self.prior.edges}
        for pair, feature in features:
            table = feature(points[pair[0], :, None], points[pair[1], None])
            if pair[::-1] in pairs:
                pair, table = pair[::-1], table.T
            pairs[pair] = pairs.get(pair, 0) + table
        return [read(plane, places) for plane, places in zip(self.maps, points)], pairs


def read(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    """A map's values at (..., 2) points, interpolated. Outside, the border repeats."""
    return _bilinear(plane, np.ascontiguousarray(points, np.float32).reshape(-1, 2)).reshape(
        points.shape[:-1]
    )


@njit(cache=True, nogil=True)
def _bilinear(plane: np.ndarray, points: np.ndarray) -> np.ndarray:
    last_row, last_column = plane.shape[0] - 1, plane.shape[1] - 1
    out = np.empty(len(points), np.float32)
    for i in range(len(points)):
        x, y = min(max(points[i, 0], 0), last_column), min(max(points[i, 1], 0), last_row)
        left, top = int(x), int(y)
        right, bottom = min(left + 1, last_column), min(top + 1, last_row)
        above = plane[top, left] + (x - left) * (plane[top, right] - plane[top, left])
        below = plane[bottom, left] + (x - left) * (plane[bottom, right] - plane[bottom, left])
        out[i] = above + (y - top) * (below - above)
    return out
