"""A boosted detector: trained by scikit-learn, kept as arrays, and run over every cell at once."""

from typing import NamedTuple, Self

import numpy as np
from numba import njit, uint64

from pslib.loops.patches import LEVELS, REACH
from pslib.settings import LoopsSettings

_TOTAL_RATE, _MOST_RATE = 14.0, 0.4  # fewer trees take longer steps


class Booster(NamedTuple):
    """Each array is (trees, nodes, ...). A node comes before its children, and a leaf's are 0."""

    features: np.ndarray  # patch, and offset in rows and columns
    thresholds: np.ndarray
    children: np.ndarray  # for a response up to the threshold, and above it
    values: np.ndarray

    @classmethod
    def fit(
        cls, table: np.ndarray, present: np.ndarray, features: np.ndarray, settings: LoopsSettings, seed: int
    ) -> Self:
        """From (N, F) responses to the (F, 3) features, and whether the landmark is at each of the N."""
        from sklearn.ensemble import HistGradientBoostingClassifier

        fitted = HistGradientBoostingClassifier(
            learning_rate=min(_TOTAL_RATE / settings.trees, _MOST_RATE),
            max_iter=settings.trees,
            max_leaf_nodes=settings.leaves,
            min_samples_leaf=30,
            l2_regularization=10,
            max_features=0.15,
            max_bins=LEVELS,
            early_stopping=False,
            random_state=seed,
        ).fit(table, present)
        trees = [predictor.nodes for (predictor,) in fitted._predictors]  # it has no public way to its trees
        nodes = np.zeros((len(trees), 2 * settings.leaves - 1), trees[0].dtype)
        for row, tree in zip(nodes, trees):
            row[: len(tree)] = tree
        return cls(
            features[nodes["feature_idx"]].astype(np.int16),
            nodes["num_threshold"].astype(np.uint8),
            np.stack([nodes["left"], nodes["right"]], axis=-1).astype(np.uint8),
            (nodes["value"] * nodes["is_leaf"]).astype(np.float32),
        )

    def fits(self, patches: int) -> bool:
        """Whether it reads only within the responses of this many patches. The kernel does not check."""
        shape = self.values.shape
        return bool(
            (self.features.shape, self.thresholds.shape, self.children.shape)
            == ((*shape, 3), shape, (*shape, 2))
            and self.children.max() < shape[-1]
            and (self.features >= [0, -REACH, -REACH]).all()
            and (self.features <= [patches - 1, REACH, REACH]).all()
        )

    def log_odds(self, responses: np.ndarray, trees: int | None = None) -> np.ndarray:
        """(rows, columns), over the odds before looking, from `Patches.responses` and the first `trees`."""
        return _run(responses, *(array[:trees] for array in self))


@njit(cache=True, nogil=True)
def _run(
    responses: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    children: np.ndarray,
    values: np.ndarray,
) -> np.ndarray:
    """All cells pass each node together, as one run of bytes, so that the loop has no branches."""
    _, height, width = responses.shape
    rows, columns, flat = height - 2 * REACH, width - 2 * REACH, responses.ravel()
    count = uint64((rows - 1) * width + columns)
    total, at = np.zeros(rows * width, np.float32), np.empty(rows * width, np.uint8)
    for tree in range(len(values)):
        at[:] = 0
        for node in range(values.shape[1]):
            low, high, here = children[tree, node, 0], children[tree, node, 1], np.uint8(node)
            if low == 0:
                continue
            patch, down, across = features[tree, node, 0], features[tree, node, 1], features[tree, node, 2]
            read = flat[(patch * height + down + REACH) * width + across + REACH :]
            threshold = thresholds[tree, node]
            for i in range(count):
                child = low if read[i] <= threshold else high
                at[i] = child if at[i] == here else at[i]
        leaves = values[tree]
        for row in range(rows):
            reached, sums = at[row * width :], total[row * width :]
            for i in range(uint64(columns)):
                sums[i] += leaves[reached[i]]
    return total.reshape(rows, width)[:, :columns].copy()
