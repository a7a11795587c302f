"""From weighted samples to one pose: least expected error, limbs recombined, refined off the grid."""

from functools import cache

import numpy as np
from numba import njit

from pslib.body.skeleton import Skeleton

_REACH = 0.18  # of the person's size: two placements of a part whose ends differ by more do not agree


def decide(
    skeleton: Skeleton,
    keypoints: np.ndarray,
    weights: np.ndarray,
    size: float,
    *,
    recombine: bool,
    refine: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """The pose, (K, 2), and each sample's expected agreement with the truth, (N,).

    The (N,) weights sum to 1. Each limb may come from a different sample (thesis §6.2).
    """
    ends = np.concatenate(skeleton.segments(keypoints / (_REACH * size)), axis=-1)
    ends = np.ascontiguousarray(ends.transpose(1, 2, 0), np.float32)
    expected = expected_agreement(ends, weights.astype(np.float32))
    same_limb, owner = _limbs(skeleton)
    overall = expected.sum(axis=0)
    chosen = (same_limb @ expected).argmax(axis=1) if recombine else np.full(len(ends), overall.argmax())
    if not refine:
        return keypoints[chosen[owner], np.arange(len(owner))], overall
    # The mean of the samples that agree with the choice lies between grid points.
    squares = np.square(ends - ends[np.arange(len(ends)), :, chosen][..., None]).sum(axis=1)
    near = (np.maximum(1 - squares / 2, 0) * (weights + 1e-12))[owner]
    return np.einsum("kn,nkc->kc", near / near.sum(axis=1, keepdims=True), keypoints), overall


@cache
def _limbs(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray]:
    """(P, P): whether two parts are of one limb. (K,): the part that places each joint."""
    limb = list(range(len(skeleton.parts)))
    for part, parent in enumerate(skeleton.parents):
        limb[part] = limb[parent] if parent > 0 else part
    owner = [
        next(number for number, part in enumerate(skeleton.parts) if (name,) in (part.start, part.end))
        for name in skeleton.keypoints
    ]
    return np.equal.outer(limb, limb).astype(np.float32), np.array(owner)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"})
def expected_agreement(ends: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(P, N) from (P, 4, N) part ends: the weighted sum over all samples of max(1 - distance², 0).

    The sum runs over the first thousand, so that time stays linear in the number of samples.
    """
    out = np.empty((len(ends), len(weights)), np.float32)
    for part in range(len(ends)):
        a, b, c, d = ends[part, 0], ends[part, 1], ends[part, 2], ends[part, 3]
        for n in range(len(weights)):
            total = np.float32(0)
            for m in range(min(len(weights), 1000)):
                square = (a[m] - a[n]) ** 2 + (b[m] - b[n]) ** 2 + (c[m] - c[n]) ** 2 + (d[m] - d[n]) ** 2
                total += weights[m] * max(np.float32(1) - square, np.float32(0))
            out[part, n] = total
    return out
