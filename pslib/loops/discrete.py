"""Exact inference over a few candidates for each landmark. Scores are logs, and add up."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

import numpy as np

Pair = tuple[int, int]


def elimination_order(count: int, pairs: Iterable[Pair]) -> tuple[list[int], int]:
    """Landmarks with the fewest neighbours first, and the most that one table then spans."""
    linked = {landmark: {landmark} for landmark in range(count)}
    for first, second in pairs:
        linked[first].add(second)
        linked[second].add(first)
    order, width = [], 1
    while linked:
        order.append(min(linked, key=lambda landmark: len(linked[landmark])))
        group = linked.pop(order[-1])
        width = max(width, len(group))
        for other in group - {order[-1]}:
            linked[other] = (linked[other] | group) - {order[-1]}
    return order, width


def best_assignment(singles: Sequence[np.ndarray], pairs: Mapping[Pair, np.ndarray]) -> np.ndarray:
    """(K,) the best candidate of each landmark, by variable elimination. The pairs may form loops."""
    factors: list[tuple[tuple[int, ...], np.ndarray]] = [((n,), table) for n, table in enumerate(singles)]
    factors += [
        (pair, table) if pair[0] < pair[1] else (pair[::-1], table.T) for pair, table in pairs.items()
    ]
    steps = []
    for landmark in elimination_order(len(singles), pairs)[0]:
        touching = [factor for factor in factors if landmark in factor[0]]
        factors = [factor for factor in factors if landmark not in factor[0]]
        scope = sorted({one for members, _ in touching for one in members})
        aligned = (
            table.reshape([len(singles[one]) if one in members else 1 for one in scope])
            for members, table in sorted(touching, key=lambda factor: factor[1].size)
        )
        total = np.moveaxis(reduce(np.add, aligned), scope.index(landmark), 0)
        rest = [one for one in scope if one != landmark]
        factors.append((tuple(rest), total.max(axis=0)))
        steps.append((landmark, rest, total))
    chosen = np.zeros(len(singles), int)
    for landmark, rest, total in reversed(steps):
        chosen[landmark] = total[(slice(None), *chosen[rest])].argmax()
    return chosen


class TreePosterior:
    """Sum-product on a tree. `pairs` are keyed by parent and child, parents first, and 0 is the root."""

    def __init__(self, singles: Sequence[np.ndarray], pairs: Mapping[Pair, np.ndarray]) -> None:
        below = [single.astype(float) for single in singles]
        self._given_parent: dict[Pair, np.ndarray] = {}
        for (parent, child), table in reversed(list(pairs.items())):
            self._given_parent[parent, child], message = _normalised(table + below[child].astype(np.float32))
            below[parent] += message
        self._root, evidence = _normalised(below[0])
        self.log_evidence = float(evidence)

    def marginals(self) -> list[np.ndarray]:
        found = {0: self._root}
        for (parent, child), table in reversed(self._given_parent.items()):
            found[child] = found[parent] @ table
        return [found[landmark] for landmark in range(len(found))]

    def sample(self, count: int, seed: int) -> np.ndarray:
        """(count, K) candidates."""
        random = np.random.default_rng(seed)
        chosen = np.empty((count, len(self._given_parent) + 1), int)
        chosen[:, 0] = random.choice(len(self._root), count, p=self._root)
        for (parent, child), table in reversed(self._given_parent.items()):
            # Each row sums to 1, so a running sum over the whole table serves every row's draws.
            running, rows, size = table.cumsum(dtype=float), chosen[:, parent], table.shape[1]
            found = running.searchsorted(rows + random.random(count)) - rows * size
            chosen[:, child] = found.clip(0, size - 1)
        return chosen


def _normalised(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Probabilities along the last axis, and the log of what they summed to."""
    peaks = scores.max(axis=-1, keepdims=True)
    weights = np.exp(np.maximum(scores - peaks, -60))  # subnormal numbers are slow
    totals = weights.sum(axis=-1, keepdims=True)
    return weights / totals, (peaks + np.log(totals))[..., 0]
