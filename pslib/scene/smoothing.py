"""One person's poses, chosen over time: sides that stay put, samples that agree, and no jitter."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solveh_banded

from pslib.body.pose import Pose
from pslib.body.skeleton import Skeleton

# Lengths are in the person's sizes.
_SWAP_COST = 0.025  # for each frame in which the model's left and right are overruled
_BEND_WEIGHT = 1.5  # of a change of velocity against a change of place: legs cross, they do not bounce
_SAMPLE_COST = 0.02  # for taking a sample in place of the estimate
_OUTLIER = 0.05  # a point this far from its path counts half
_LIMB_HERTZ, _BODY_HERTZ = 3.5, 3.0  # faster motion than this is taken for noise
_LEAST_STIFFNESS = 0.5
_SLACK = 0.04  # keeps a path from flying off where nobody was seen
_UNSEEN_SCORE, _UNSEEN_RADIUS = 0.5, 2.0  # factors for a pose that bridges a gap


def steady(poses: list[Pose | None], rate: float, settled: int = 0) -> list[Pose]:
    """A pose for each of consecutive frames. None marks a gap, which may not come first or last.

    The first `settled` poses have been written already, so they keep their sides.
    """
    frames = np.array([frame for frame, pose in enumerate(poses) if pose])
    seen = [pose for pose in poses if pose]
    skeleton = seen[0].skeleton
    points, radii = np.array([pose.keypoints for pose in seen]), np.array([pose.radius90 for pose in seen])
    size = max(float(np.median(np.ptp(points, axis=1).max(axis=1))), 1.0)

    orders = choose_sides(skeleton, points / size, frames, settled)
    points, radii = np.take_along_axis(points, orders[..., None], 1), np.take_along_axis(radii, orders, 1)
    weights = np.clip(np.median(radii, axis=0) / np.maximum(radii, 1e-6), 0.3, 2.0) ** 2
    path = _robust_path(points, weights, frames, rate, size)

    count = max(len(pose.samples) for pose in seen)
    samples = np.array(
        [np.resize(np.concatenate([[p.keypoints], p.samples]), (count + 1, *points.shape[1:])) for p in seen]
    )
    points = _choose_samples(skeleton, points, samples, path[frames], size)
    path = _robust_path(points, weights, frames, rate, size, path)

    result = []
    for frame, keypoints in enumerate(path):
        at = int(np.searchsorted(frames, frame))
        pose, radius = seen[at], radii[at]
        if frames[at] == frame:
            result.append(
                replace(pose, keypoints=keypoints, radius90=radius, samples=pose.samples[:, orders[at]])
            )
        else:
            score = _UNSEEN_SCORE * min(pose.score, seen[at - 1].score)
            radius = _UNSEEN_RADIUS * np.maximum(radius, radii[at - 1])
            moved = pose.samples[:, orders[at]] + (keypoints - points[at]).mean(axis=0)
            result.append(replace(pose, keypoints=keypoints, score=score, radius90=radius, samples=moved))
    return result


def choose_sides(skeleton: Skeleton, points: np.ndarray, frames: np.ndarray, settled: int = 0) -> np.ndarray:
    """(T, K) orders of the keypoints, with each group of limbs swapped where that makes it move less."""
    orders = np.tile(np.arange(points.shape[1]), (len(points), 1))
    swap_costs = np.where(frames < settled, 1e6, _SWAP_COST)
    for limb in skeleton.limbs:
        rights, lefts = ([skeleton.index(name) for name in side] for side in zip(*limb))
        swapped = best_signs(sign_costs(points[:, rights] - points[:, lefts], frames, swap_costs))
        members = rights + lefts
        orders[:, members] = np.where(swapped[:, None], skeleton.mirror[members], members)
    return orders


def sign_costs(across: np.ndarray, frames: np.ndarray, swap_costs: np.ndarray) -> np.ndarray:
    """(T, 2, 2, 2): each frame's cost, by whether the two before it and itself are swapped.

    `across` (T, pairs, 2) runs from each left joint to its twin, so a swap negates it.
    """
    now = np.stack([across, -across], axis=1)
    before, earlier = np.roll(now, 1, axis=0), np.roll(now, 2, axis=0)
    step = now[:, None, None, :] - before[:, None, :, None]
    bend = step - (before[:, None, :, None] - earlier[:, :, None, None])
    gaps = np.diff(frames, prepend=-np.inf)  # across a gap, continuity says little
    step_weight, bend_weight = 1 / gaps, _BEND_WEIGHT * ((gaps == 1) & (np.roll(gaps, 1) == 1))
    costs = sum(
        weight[:, None, None, None] * np.linalg.norm(change, axis=-1).mean(axis=-1)
        for weight, change in ((step_weight, step), (bend_weight, bend))
    )
    return costs + swap_costs[:, None, None, None] * np.array([0, 1])


def best_signs(costs: np.ndarray) -> np.ndarray:
    """(T,) flags with the least total of `sign_costs`, by Viterbi's algorithm over pairs of frames."""
    best, choices = np.zeros((2, 2)), []
    for cost in costs:
        totals = best[:, :, None] + cost
        choices.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    before, now = divmod(int(best.argmin()), 2)
    flags = []
    for choice in reversed(choices):
        flags.append(now)
        before, now = choice[before, now], before
    return np.array(flags[::-1], bool)


def _choose_samples(
    skeleton: Skeleton, points: np.ndarray, samples: np.ndarray, path: np.ndarray, size: float
) -> np.ndarray:
    """Each limb from whichever sample, on either side, lies clearly nearer the path than the estimate."""
    options = np.concatenate([points[:, None], samples, samples[:, :, skeleton.mirror]], axis=1)
    misses = np.linalg.norm(options - path[:, None], axis=-1) / size
    misses[:, 1:] += _SAMPLE_COST
    chains = [[skeleton.index(name) for name in side] for limb in skeleton.limbs for side in zip(*limb)]
    chains += [[keypoint] for keypoint, twin in enumerate(skeleton.mirror) if keypoint == twin]
    chosen = np.zeros(points.shape[:2], int)
    for chain in chains:
        chosen[:, chain] = misses[..., chain].mean(axis=-1).argmin(axis=1)[:, None]
    return np.take_along_axis(options, chosen[:, None, :, None], axis=1)[:, 0]


def _robust_path(
    points: np.ndarray,
    weights: np.ndarray,
    frames: np.ndarray,
    rate: float,
    size: float,
    start: np.ndarray | None = None,
) -> np.ndarray:
    """A smooth path through (T, K, 2) points, in which those far from a first path count for little."""

    def path(weights: np.ndarray) -> np.ndarray:
        centres = points.mean(axis=1, keepdims=True)
        body = smooth(centres, weights.mean(axis=1, keepdims=True), frames, *_penalties(_BODY_HERTZ, rate))
        return body + smooth(points - body[frames], weights, frames, *_penalties(_LIMB_HERTZ, rate))

    start = path(weights) if start is None else start
    misses = np.linalg.norm(points - start[frames], axis=-1) / size
    return path(weights / (1 + (misses / _OUTLIER) ** 2))


def _penalties(hertz: float, rate: float) -> tuple[float, float]:
    """The stiffness at which `smooth` halves a motion of this frequency, and the slack to go with it."""
    stiffness = max((rate / (2 * np.pi * hertz)) ** 4, _LEAST_STIFFNESS)
    return stiffness, _SLACK * stiffness**0.5


def smooth(
    points: np.ndarray, weights: np.ndarray, frames: np.ndarray, stiffness: float, slack: float
) -> np.ndarray:
    """Whittaker's smoother: (T, K, 2) points at `frames` -> (frames[-1] + 1, K, 2).

    It minimises the weighted squared misses, plus `stiffness` times the squared second differences,
    plus `slack` times the squared first ones. All K paths go through one banded solve.
    """
    length, count = frames[-1] + 1, points.shape[1]
    bands, targets = np.zeros((3, count, length)), np.zeros((count, length, 2))
    for penalty, stencil in ((stiffness, (1, -2, 1)), (slack, (1, -1))):
        places = max(length - len(stencil) + 1, 0)
        for first, value in enumerate(stencil):
            for band, other in enumerate(stencil[first:]):
                bands[band, :, first : first + places] += penalty * value * other
    bands[0][:, frames] += weights.T
    targets[:, frames] = (weights[..., None] * points).swapaxes(0, 1)
    paths = solveh_banded(bands.reshape(3, -1), targets.reshape(-1, 2), lower=True)
    return paths.reshape(count, length, 2).swapaxes(0, 1)
