"""Paired bootstrap intervals for figures that are not plain means, such as an RMS ratio or an AUC."""

import numpy as np

from pslib.evaluation.measures import Interval

# A figure on the data, then on each resample. Two from the same resamples may be subtracted or divided.
Estimate = np.ndarray
_RESAMPLES = 2000


def resamples(blocks: np.ndarray) -> np.ndarray:
    """(1 + resamples, N): how often each row counts when blocks are drawn. The first is the data itself."""
    names, groups = np.unique(blocks, return_inverse=True)
    drawn = np.random.default_rng(0).multinomial(len(names), np.full(len(names), 1 / len(names)), _RESAMPLES)
    return np.vstack([np.ones(len(names)), drawn])[:, groups]


def bounds(estimate: Estimate) -> Interval:
    return Interval(float(estimate[0]), *np.nanquantile(estimate[1:], [0.025, 0.975]).tolist())


def spell(figure: Estimate | Interval, decimals: int = 1) -> str:
    mean, low, high = (
        f"{value:z.{decimals}f}".replace("-", "−")
        for value in (figure if isinstance(figure, Interval) else bounds(figure))
    )
    return f"{mean} ({low} to {high})"


def verdict(estimate: Estimate, least: float = -np.inf, most: float = np.inf) -> str:
    """On the claim that a figure lies in this range."""
    _, low, high = bounds(estimate)
    if least <= low and high <= most:
        return "holds"
    return "fails" if high < least or low > most else "undecided"
