from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from pslib.body.pose import Pose
from pslib.body.skeleton import HUMAN
from pslib.scene.smoothing import best_signs, smooth, steady

STANDING = np.array(
    [(-3, 100), (-3, 75), (-3, 50), (3, 50), (3, 75), (3, 100),
     (-7, 50), (-7, 35), (-7, 20), (7, 20), (7, 35), (7, 50), (0, 15), (0, 0)], float
)  # fmt: skip
SWING = np.array([20, 10, 0, 0, -10, -20, -12, -6, 0, 0, 6, 12, 0, 0])


def walk(frames=75):
    """Seen from the side, so the legs cross twice a second."""
    time = np.arange(frames) / 25
    points = np.tile(STANDING, (frames, 1, 1))
    points[..., 0] += 70 * time[:, None] + np.sin(2 * np.pi * time)[:, None] * SWING
    return points


def poses_of(points):
    return [Pose(HUMAN, "body", one, 0.8, np.full(14, 5.0), one[None]) for one in points]


def errors(poses, truth):
    return np.linalg.norm([pose.keypoints for pose in poses] - truth, axis=-1)


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_side_flips_are_taken_out_of_a_walk(seed):
    random, truth = np.random.default_rng(seed), walk()
    noisy = truth + random.normal(0, 1.5, truth.shape)
    flipped = np.arange(len(truth)) % 11 >= 8
    noisy[flipped] = noisy[flipped][:, HUMAN.mirror]
    result = errors(steady(poses_of(noisy), 25), truth)
    assert result.mean() < 1.3
    assert result.max() < 8


def test_a_stray_arm_is_replaced_by_the_sample_that_fits():
    truth = walk()
    poses = poses_of(truth)
    for frame in (30, 31):
        stray = truth[frame].copy()
        stray[6:8] += (0, -40)
        poses[frame] = replace(poses[frame], keypoints=stray, samples=np.array([stray, truth[frame]]))
    with_samples = errors(steady(poses, 25), truth)[28:34, 6].max()
    without = errors(steady([replace(pose, samples=pose.samples[:1]) for pose in poses], 25), truth)[
        28:34, 6
    ].max()
    assert with_samples < min(1, without)


def test_a_gap_is_bridged_with_less_confidence():
    truth = walk()
    poses = poses_of(truth)
    poses[30:34] = [None] * 4
    result = steady(poses, 25)
    assert errors(result, truth).max() < 4
    assert result[31].score < result[29].score
    assert (result[31].radius90 > result[29].radius90).all()


def test_poses_that_are_written_keep_their_sides():
    truth = np.tile(STANDING, (30, 1, 1))
    points = truth.copy()
    points[:3] = points[:3][:, HUMAN.mirror]
    assert errors(steady(poses_of(points), 25), truth).max() < 0.1
    assert errors(steady(poses_of(points), 25, settled=3), points)[0].max() < 2


@pytest.mark.parametrize("count", [1, 2, 3])
def test_the_shortest_tracks_stay_where_they_are(count):
    assert errors(steady(poses_of(walk(count)), 25), walk(count)).max() < 3


@pytest.mark.parametrize("seed", range(5))
def test_the_signs_equal_brute_force(seed):
    costs = np.random.default_rng(seed).random((6, 2, 2, 2))
    best = min(product((0, 1), repeat=8), key=lambda flags: sum(costs[t][flags[t : t + 3]] for t in range(6)))
    assert best_signs(costs).tolist() == list(best[2:])


def test_the_smoother_equals_dense_least_squares():
    random, frames = np.random.default_rng(0), np.array([0, 1, 2, 5, 6, 9])
    points, weights = random.random((6, 3, 2)), random.random((6, 3))
    first, second, pick = np.diff(np.eye(10), 1, 0), np.diff(np.eye(10), 2, 0), np.eye(10)[frames]
    for keypoint in range(3):
        data = pick.T * weights[:, keypoint]
        system = data @ pick + 3 * second.T @ second + 0.2 * first.T @ first
        expected = np.linalg.solve(system, data @ points[:, keypoint])
        np.testing.assert_allclose(smooth(points, weights, frames, 3, 0.2)[:, keypoint], expected)
