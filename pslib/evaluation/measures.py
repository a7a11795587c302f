"""The measures. Keypoints are (N, K, 2), NaN for a missed person or a missing label.

Each brings both poses to picture sides. A result is NaN where there is no label to judge by.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from pslib.body.boxes import Box
from pslib.body.grid import COLUMN, ROW, TURN, Grid
from pslib.body.skeleton import Skeleton
from pslib.body.truth import joint_errors as joint_errors
from pslib.body.truth import strict_pcp as strict_pcp

_TOLERANCE = 2  # steps of the default grid, whatever grid the model has
_RESAMPLES = 2000


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def thesis_measure(
    skeleton: Skeleton, predicted: np.ndarray, truth: np.ndarray, hidden: np.ndarray | None = None
) -> np.ndarray:
    """Eq. 5.1: (N, ..., P), 1 for a right part, from (N, ..., K, 2) poses and (N, K) hidden flags."""
    grid, order = Grid(), skeleton.picture_order(truth)
    corner, sides = _boxes(truth)
    hidden = np.isnan(truth[..., 0]) | (False if hidden is None else hidden)
    spread = (slice(None), *[None] * (predicted.ndim - 3))
    scale = (grid.person_height / sides.max(axis=-1, keepdims=True).clip(1e-9))[spread]
    states, missed = [], np.zeros(1, bool)
    for keypoints in (predicted, truth[spread]):
        starts, ends = skeleton.segments((skeleton.picture_sides(keypoints) - corner[spread]) * scale)
        missed = missed | np.isnan(starts + ends).any(axis=-1)
        states.append(grid.snap(np.nan_to_num(starts), np.nan_to_num(ends), np.ones(1)))
    apart = abs(states[0] - states[1])
    apart[..., TURN] = np.minimum(apart[..., TURN], grid.orientations - apart[..., TURN])
    right = (apart[..., [TURN, ROW, COLUMN]] <= _TOLERANCE).all(axis=-1) & ~missed
    return np.where(skeleton.hidden_parts(np.take_along_axis(hidden, order, axis=-1))[spread], np.nan, right)


def pck(
    skeleton: Skeleton, predicted: np.ndarray, truth: np.ndarray, rule: Literal["box", "torso"] = "box"
) -> np.ndarray:
    """(N, K): within 0.1 of the true box's longer side (PARSE), or 0.2 of the torso's diagonal (LSP)."""
    if rule == "box":
        reach = 0.1 * _boxes(truth)[1].max(axis=-1)
    else:
        diagonal = truth[:, skeleton.index("left_shoulder")] - truth[:, skeleton.index("right_hip")]
        reach = 0.2 * np.linalg.norm(diagonal, axis=-1, keepdims=True)
    truth = skeleton.picture_sides(truth)
    errors = np.linalg.norm(skeleton.picture_sides(predicted) - truth, axis=-1)
    return np.where(np.isnan(truth[..., 0] + reach), np.nan, errors <= reach)


def landmark_errors(skeleton: Skeleton, predicted: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(N, K, 2) signed errors in x and y, over the true box's longer side."""
    sizes = _boxes(truth)[1].max(axis=-1, keepdims=True)
    return (skeleton.picture_sides(predicted) - skeleton.picture_sides(truth)) / sizes


def jitter(track: np.ndarray) -> float:
    """The mean second difference of (F, K, 2) joints in consecutive frames, over the person's height."""
    heights = _boxes(track)[1][1:-1, :, 1].clip(1)
    return float((np.linalg.norm(np.diff(track, 2, axis=0), axis=-1) / heights).mean())


def interval(values: np.ndarray, blocks: np.ndarray | None = None) -> Interval:
    """The mean of (N, ...) values, less NaNs, and a 95% bootstrap interval over people or (N,) blocks."""
    values = np.asarray(values, float)
    if not np.isfinite(values).any():
        return Interval(np.nan, np.nan, np.nan)
    values = values.reshape(len(values), -1)
    groups = np.arange(len(values)) if blocks is None else np.unique(blocks, return_inverse=True)[1]
    sums, counts = (
        np.bincount(groups, one.sum(axis=1)) for one in (np.nan_to_num(values), ~np.isnan(values))
    )
    sums, counts, random = sums[counts > 0], counts[counts > 0], np.random.default_rng(0)
    draws = (random.integers(len(sums), size=(_RESAMPLES // 20, len(sums))) for _ in range(20))
    means = np.concatenate([sums[draw].sum(axis=1) / counts[draw].sum(axis=1) for draw in draws])
    return Interval(float(sums.sum() / counts.sum()), *np.quantile(means, [0.025, 0.975]).tolist())


def mean_pose(skeleton: Skeleton, training: np.ndarray, boxes: Sequence[Box] | np.ndarray) -> np.ndarray:
    """The blind baseline, (len(boxes), K, 2): the mean of the training poses, stretched to fill each box."""
    corner, sides = _boxes(training)
    shares = np.ma.masked_invalid((skeleton.picture_sides(training) - corner) / sides.clip(1e-9))
    placed = np.reshape(boxes, (-1, 1, 4))
    return placed[..., :2] + shares.mean(axis=0).filled(0.5) * placed[..., 2:]


def constant_radii(errors: np.ndarray) -> np.ndarray:
    """(K,): for each joint, the one radius that holds nine in ten of these (N, K) errors."""
    return np.nanquantile(errors, 0.9, axis=0)


def _boxes(keypoints: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(N, 1, 2) corners and sides of the joints' boxes."""
    corner = np.fmin.reduce(keypoints, axis=-2, keepdims=True)
    return corner, np.fmax.reduce(keypoints, axis=-2, keepdims=True) - corner
