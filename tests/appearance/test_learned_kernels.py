import numpy as np
import pytest

from pslib.appearance import learned_kernels as kernels


def nearest(maps, x, y):
    row, column = np.clip(np.floor([y + 0.5, x + 0.5]).astype(int), 0, np.array(maps.shape) - 1)
    return maps[row, column]


@pytest.mark.parametrize("turns", [4, 16, 24])
def test_evidence_is_the_maps_at_anchor_tip_and_midpoint(turns):
    random = np.random.default_rng(turns)
    joints, limbs = random.random((3, 12, 8), np.float32), random.random((2, 16, 6, 4), np.float32)
    ends, shares = np.array([[0, 1], [1, 2]]), random.random((2, 2), np.float32)
    reaches, origin, stride = random.normal(0, 4, (2, 2, turns, 2)), np.array([-1.3, 0.4]), 2.7
    out = np.empty((2, 2, turns, 5, 4), np.float32)
    kernels.part_evidence(joints, limbs, ends, shares, 0.7, reaches, origin, stride, out)
    for p, s, o, row, column in np.ndindex(out.shape):
        anchor = origin + stride * np.array([column, row])
        tip = anchor + reaches[p, s, o]
        limb = nearest(limbs[p, round(o * 16 / turns) % 16], *((anchor + tip) / 2 - 0.5) / 2)
        both = [nearest(joints[ends[p, 0]], *anchor), nearest(joints[ends[p, 1]], *tip)]
        assert out[p, s, o, row, column] == pytest.approx(shares[p] @ both + 0.7 * limb, abs=1e-5)


def bump(x, y):
    rows, columns = np.indices((30, 20))
    values = np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / (2 * 0.7**2))
    return (values / values.sum()).astype(np.float32)


def test_points_settle_on_the_nearest_peak_between_the_cells():
    joints = (0.7 * bump(5.3, 8.6) + 0.3 * bump(14.5, 20.2))[None]
    settled = kernels.settle(joints, np.array([[[7.0, 7.0]], [[13.0, 22.0]], [[7.1, 7.2]], [[-50.0, 99.0]]]))[
        :, 0
    ]
    np.testing.assert_allclose(settled[:3, :2], [[5.3, 8.6], [14.5, 20.2], [5.3, 8.6]], atol=0.1)
    assert settled[0, 2] / settled[1, 2] == pytest.approx(7 / 3, rel=0.05)
    np.testing.assert_allclose(settled[3], [0, 29, 0], atol=1e-6)


def test_expected_distances():
    random = np.random.default_rng(0)
    joints, points = random.random((3, 9, 7), np.float32), random.uniform(0, 7, (3, 2))
    rows, columns = np.indices((9, 7))
    slow = [(one * np.hypot(columns - x, rows - y)).sum() for one, (x, y) in zip(joints, points)]
    np.testing.assert_allclose(kernels.expected_distances(joints, points), slow, rtol=1e-5)
