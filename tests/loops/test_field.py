from itertools import product

import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pslib.loops.field import Field, Prior, read
from pslib.loops.shape import Shape


def random_field(seed, count):
    random = np.random.default_rng(seed)
    shape = Shape.fit((random.normal(size=(50, 8)) @ random.normal(size=(8, 8))).reshape(-1, 4, 2), 0.1)
    plane = random.normal(size=(12, 12)).astype(np.float32)

    def lopsided(first, second):
        return read(plane, 0.8 * first + 0.2 * second)

    cheap = [(tuple(shape.edges[0, ::-1].tolist()), lopsided), ((0, 3), lopsided)]
    costly = [((1, 2), lopsided), ((3, 1), lopsided)]
    maps = random.normal(size=(4, 12, 12)).astype(np.float32)
    return Field(Prior(shape), maps, np.argwhere(plane < 9), count, cheap, costly)


@pytest.mark.parametrize("seed", range(6))
def test_discrete_inference_equals_brute_force(seed):
    field = random_field(seed, 5)
    poses = np.array(list(product(*field.candidates)))
    scores = field.objective(poses) - field.prior.full(poses)
    for edge in field.prior.edges:
        scores += field.prior.sparse(edge, poses[:, edge[0]], poses[:, edge[1]]).diagonal()
    np.testing.assert_array_equal(field.discrete(), poses[scores.argmax()])


@pytest.mark.parametrize("seed", range(10))
def test_refinement_never_lowers_the_objective(seed):
    field = random_field(seed, 20)
    pose = field.discrete()
    for _ in range(3):
        before, after = field.objective(np.array([pose, pose := field.refine(pose)]))
        assert after >= before


def test_refinement_mends_a_stray_landmark():
    field = random_field(0, 20)
    stray = field.discrete() + np.array([[40, 40], [0, 0], [0, 0], [0, 0]], np.float32)
    assert field.refine(stray).max() < 14


def test_reading_a_map_equals_scipy():
    random = np.random.default_rng(0)
    plane, points = random.normal(size=(7, 9)).astype(np.float32), random.uniform(-3, 12, (5, 20, 2))
    expected = map_coordinates(plane, [points[..., 1], points[..., 0]], order=1, mode="nearest")
    np.testing.assert_allclose(read(plane, points), expected, atol=1e-5)
