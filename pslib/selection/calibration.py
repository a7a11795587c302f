"""Turn an estimator's own doubt into `radius90` and `score`, on people that it did not learn from."""

from itertools import product
from typing import NamedTuple, Self

import numpy as np

from pslib.body.boxes import box_size, joint_box
from pslib.body.pose import Proposal
from pslib.body.skeleton import Skeleton

_HELD = 0.9
_CURVES = list(product((0.005, 0.015, 0.04), (0.4, 0.6, 0.8, 1.0)))
_PEOPLE_TO_TRUST = 40  # with this many, a joint's own errors count as much as those of all joints


class Calibration(NamedTuple):
    """radius = size × factor × (spread / size + floor) ^ power; score = logistic(weights · features)."""

    factors: np.ndarray  # (K,)
    curve: np.ndarray  # floor, power
    weights: np.ndarray  # for 1, the fit, and the log of the mean spread
    usual: np.ndarray  # the mean score of real people

    @classmethod
    def unfitted(cls, skeleton: Skeleton) -> Self:
        return cls(
            np.full(len(skeleton.keypoints), 2.0),
            np.array([0.02, 1.0]),
            np.array([-2.0, 0.0, -1.0]),
            np.array(0.8),
        )

    @classmethod
    def fit(
        cls, proposals: list[Proposal], errors: np.ndarray, right: np.ndarray, least: Self | None = None
    ) -> Self:
        """From (N, K) errors in pixels, NaN where unknown, and (N,) shares of parts that were right.

        No radius comes out smaller than by `least`.
        """
        sizes = np.array([[_size(one)] for one in proposals])
        spreads, errors = np.array([one.spread for one in proposals]) / sizes, errors / sizes
        known = ~np.isnan(errors)
        trust = known.sum(axis=0) / (known.sum(axis=0) + _PEOPLE_TO_TRUST)
        options = []
        curves = _CURVES if len(proposals) >= _PEOPLE_TO_TRUST / 2 else [(0.015, 0.8)]
        for floor, power in curves if least is None else [least.curve]:
            shapes = (spreads + floor) ** power
            ratios = np.maximum(errors, 1e-4) / shapes
            pooled = np.quantile(ratios[known], _HELD)
            own = np.nanquantile(np.where(known.any(axis=0), ratios, pooled), _HELD, axis=0)
            factors = (own / pooled) ** trust
            # A person's joints go wrong together, so the allowance for a small sample counts people.
            factors *= np.quantile((ratios / factors)[known], _HELD + (1 - _HELD) / (2 + len(proposals) / 10))
            factors = factors if least is None else np.maximum(factors, least.factors)
            options.append(((factors * shapes)[known].mean(), factors, np.array([floor, power])))
        _, factors, curve = min(options, key=lambda option: option[0])
        return cls(
            factors,
            curve,
            _logistic_weights(np.array([_features(one) for one in proposals]), right),
            right.mean(),
        )

    def radius90(self, proposal: Proposal) -> np.ndarray:
        size = _size(proposal)
        return size * self.factors * (proposal.spread / size + self.curve[0]) ** self.curve[1]

    def score(self, proposal: Proposal) -> float:
        return float(_logistic(self.weights @ _features(proposal)))


def _size(proposal: Proposal) -> float:
    return max(box_size(joint_box(proposal.keypoints)), 1.0)


def _features(proposal: Proposal) -> np.ndarray:
    return np.array([1.0, proposal.fit, np.log(proposal.spread.mean() / _size(proposal) + 0.01)])


def _logistic(odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(odds / 2)


def _logistic_weights(features: np.ndarray, right: np.ndarray) -> np.ndarray:
    """A better fit never lowers the score, and more doubt always does, however few people say otherwise."""
    from scipy.optimize import minimize

    centre = features.mean(axis=0) * [0, 1, 1]
    spread = np.array([1.0, features[:, 1].std() + 1e-9, 1.0])
    standard = (features - centre) / spread

    def loss(weights: np.ndarray) -> float:
        odds = standard @ weights
        return float(
            (np.logaddexp(0, odds) - right * odds).sum() + [0.02, 0.5, 0.2] @ (weights - [0, 0, -1]) ** 2
        )

    weights = (
        minimize(loss, np.array([0.0, 0, -1]), bounds=[(None, None), (0, None), (None, -0.2)]).x / spread
    )
    weights[0] -= weights @ centre
    return weights
