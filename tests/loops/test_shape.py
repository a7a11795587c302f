from itertools import combinations

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from pslib.loops.field import Prior, read
from pslib.loops.shape import Shape


def random_shape(seed):
    random = np.random.default_rng(seed)
    return Shape.fit((random.normal(size=(200, 8)) @ random.normal(size=(8, 8))).reshape(-1, 4, 2), 0.1)


def divergence(shape, edges):
    """KL from the full Gaussian to independent offsets along these edges, or infinity if they are no tree."""
    steps = np.kron([np.eye(4)[j] - np.eye(4)[i] for i, j in edges], np.eye(2))
    if np.linalg.matrix_rank(steps) < 6:
        return np.inf
    full = steps @ shape.covariance @ steps.T
    sparse = full * np.kron(np.eye(3), np.ones((2, 2)))
    ratio = np.linalg.solve(sparse, full)
    return (np.trace(ratio) - 6 - np.linalg.slogdet(ratio)[1]) / 2


@pytest.mark.parametrize("seed", range(5))
def test_no_other_tree_is_closer_to_the_full_gaussian(seed):
    shape = random_shape(seed)
    least = min(divergence(shape, edges) for edges in combinations(combinations(range(4), 2), 3))
    assert divergence(shape, shape.edges) == pytest.approx(least)


def test_the_full_model_is_the_gaussian_of_offsets_wherever_the_person_is():
    shape, poses = random_shape(0), np.random.default_rng(1).normal(size=(6, 4, 2))
    steps = np.kron(np.eye(4)[1:] - np.eye(4)[0], np.eye(2))
    gaussian = multivariate_normal(steps @ shape.mean.ravel(), steps @ shape.covariance @ steps.T)
    expected = gaussian.logpdf(poses.reshape(6, -1) @ steps.T) - gaussian.logpdf(gaussian.mean)
    np.testing.assert_allclose(Prior(shape).full(poses + np.array([30, -7])), expected, atol=1e-6)


def test_a_sparse_edge_is_the_gaussian_of_its_offset():
    shape, (parents, children) = random_shape(0), np.random.default_rng(1).normal(size=(2, 3, 2))
    edge = tuple(shape.edges[1].tolist())
    gaussian = multivariate_normal(*shape.offset(*edge))
    expected = gaussian.logpdf(children - parents[:, None]) - gaussian.logpdf(gaussian.mean)
    np.testing.assert_allclose(Prior(shape).sparse(edge, parents, children), expected, atol=1e-4)


def test_offsets_keep_a_swinging_limb_at_its_length():
    turns = np.linspace(0, np.pi, 500)
    poses = np.stack([np.zeros((500, 2)), 8 * np.column_stack([np.cos(turns), np.sin(turns)])], axis=1)
    (table,) = Shape.fit(poses, 0.1).offset_corrections(poses, [(0, 1)], blur=1)
    down, sideways, short, up = read(table, len(table) // 2 + np.array([[0, 8], [8, 0], [0, 4], [0, -8]]))
    assert min(down, sideways) > 0 > max(short, up)
