"""The engine against enumeration and pgmpy, on trees and grids small enough for both."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.special import logsumexp

from pslib.errors import InputError
from pslib.inference.learning import box_pyramids
from pslib.inference.posterior import FLOOR, Posterior
from pslib.inference.prior import Prior


def random_problem(seed, parents=(-1, 0, 1), shape=(2, 4, 3, 2), views=2, spread=2.0, radius=1):
    random, parts, (scales, turns) = np.random.default_rng(seed), len(parents), shape[:2]

    def tables(*size):
        values = random.random(size) * (random.random(size) > 0.25)
        values[..., size[-1] // 2] += 0.1
        return values / values.sum(axis=-1, keepdims=True)

    prior = Prior(
        parents=np.array(parents),
        template_of=random.integers(parts, size=(views, parts)),
        views=random.dirichlet(np.full(views, 5)),
        root=tables(views, turns),
        joints=random.integers(-1, 2, (views, parts, scales, turns, 2)),
        stretch=tables(views, parts, 2 * scales - 1),
        turn=tables(views, parts, turns),
        down=tables(views, parts, 2 * radius + 1),
        across=tables(views, parts, 2 * radius + 1),
        boxes=np.zeros((views, parts, 0, 3)),
        root_scale=random.random(scales),
    )
    return prior, random.normal(0, spread, (parts, *shape)).astype(np.float32)


def pair_table(prior, view, part, shape):
    """[parent state, child state], straight from the definition."""
    states = np.indices(shape).reshape(4, -1).T
    table, radius = np.zeros((len(states), len(states))), prior.down.shape[-1] // 2
    for number, (scale, turn, row, column) in enumerate(states):
        joint = (row, column) + prior.joints[view, part, scale, turn]
        if (joint >= 0).all() and (joint < shape[2:]).all():
            near = (abs(states[:, 2:] - joint) <= radius).all(axis=1)
            child = states[near]
            table[number, near] = (
                prior.stretch[view, part, child[:, 0] - scale + shape[0] - 1]
                * prior.turn[view, part, (child[:, 1] - turn) % shape[1]]
                * prior.down[view, part, child[:, 2] - joint[0] + radius]
                * prior.across[view, part, child[:, 3] - joint[1] + radius]
            )
    return table


def log_factors(prior, evidence, view):
    """(parts whose states index it, log table) for each factor of one view."""
    shape, evidence = evidence.shape[1:], evidence.reshape(len(evidence), -1).astype(float)
    evidence = np.maximum(evidence, evidence.max(axis=1, keepdims=True) - FLOOR)
    with np.errstate(divide="ignore"):
        leans = np.broadcast_to(
            prior.root[view, :, None, None] * prior.root_scale[:, None, None, None], shape
        ).ravel()
        yield (0,), np.log(prior.views[view] * leans)
        for part, parent in enumerate(prior.parents):
            yield (part,), evidence[prior.template_of[view, part]]
            if part:
                yield (parent, part), np.log(pair_table(prior, view, part, shape))


def log_joint(prior, evidence):
    """[view, state of each part]"""
    count, parts = evidence[0].size, len(prior.parents)
    joint = np.zeros((len(prior.views), *[count] * parts))
    for view in range(len(joint)):
        for members, table in log_factors(prior, evidence, view):
            joint[view] += table.reshape([count if part in members else 1 for part in range(parts)])
    return joint


def places(samples, shape):
    return samples.views, *np.ravel_multi_index(tuple(samples.states.transpose(2, 1, 0)), shape)


TREES = [
    ((-1, 0, 1), (2, 4, 3, 2)),
    ((-1, 0, 0), (1, 4, 2, 5)),
    ((-1, 0, 1, 0), (2, 4, 1, 3)),
    ((-1,), (2, 4, 3, 3)),
]


@pytest.mark.parametrize(("tree", "spread"), list(product(TREES, (2.0, 60.0))))
def test_everything_equals_enumeration(tree, spread):
    for seed in range(3):
        prior, evidence = random_problem(seed, *tree, spread=spread)
        posterior, joint = Posterior(prior, evidence), log_joint(prior, evidence)
        assert posterior.log_evidence == pytest.approx(logsumexp(joint), abs=1e-3)
        best = posterior.best()
        assert joint[places(best, tree[1])][0] == pytest.approx(joint.max(), abs=1e-3)
        assert best.scores[0] == pytest.approx(joint.max(), abs=1e-3)
        probabilities = np.exp(joint - logsumexp(joint))
        for part, marginal in enumerate(posterior.marginals()):
            others = tuple(axis for axis in range(joint.ndim) if axis != part + 1)
            np.testing.assert_allclose(marginal.ravel(), probabilities.sum(axis=others), atol=1e-4)
        samples = posterior.sample(50, seed)
        np.testing.assert_allclose(samples.scores, joint[places(samples, tree[1])], atol=1e-3)


@pytest.mark.parametrize("shape", [(1, 4, 9, 17), (2, 4, 16, 4), (1, 4, 3, 70)])
def test_grids_of_several_blocks_equal_enumeration(shape):
    prior, evidence = random_problem(1, (-1, 0), shape, radius=3)
    prior = replace(prior, joints=prior.joints * 5 * (np.arange(4) % 2)[:, None])
    posterior, joint = Posterior(prior, evidence), log_joint(prior, evidence)
    assert posterior.log_evidence == pytest.approx(logsumexp(joint), abs=1e-3)
    by_cell = joint.max(axis=(0, 2)).reshape(shape).max(axis=(0, 1))
    np.testing.assert_allclose(posterior.best_scores(), by_cell, atol=1e-3)
    expected = np.exp(logsumexp(joint, axis=(0, 1)) - logsumexp(joint))
    np.testing.assert_allclose(posterior.marginals()[1].ravel(), expected, atol=1e-5)


@pytest.mark.parametrize("scale", [0, 1])
def test_a_root_held_at_one_length_equals_enumeration(scale):
    prior, evidence = random_problem(2, (-1, 0, 0))
    prior = replace(prior, root_scale=np.eye(2)[scale])
    posterior, joint = Posterior(prior, evidence), log_joint(prior, evidence)
    assert posterior.log_evidence == pytest.approx(logsumexp(joint), abs=1e-3)
    assert posterior.best().scores[0] == pytest.approx(joint.max(), abs=1e-3)
    assert (posterior.sample(50).states[:, 0, 0] == scale).all()
    expected = np.exp(logsumexp(joint, axis=(0, 1, 2)) - logsumexp(joint))
    np.testing.assert_allclose(posterior.marginals()[2].ravel(), expected, atol=1e-5)


def test_with_no_evidence_the_best_pose_is_the_priors_likeliest():
    prior, evidence = random_problem(3, shape=(3, 4, 11, 11))
    prior = replace(prior, stretch=np.broadcast_to([0, 0.2, 0.5, 0.3, 0], prior.stretch.shape))
    assert Posterior(prior, 0 * evidence).best().scores[0] == pytest.approx(prior.likeliest, abs=1e-4)


def test_marginals_evidence_and_best_pose_equal_pgmpy():
    pytest.importorskip("pgmpy")
    from pgmpy.factors.discrete import DiscreteFactor
    from pgmpy.inference import VariableElimination
    from pgmpy.models import DiscreteMarkovNetwork

    shape = (2, 4, 1, 2)
    prior, evidence = random_problem(4, (-1, 0, 1, 0), shape, views=1)
    network = DiscreteMarkovNetwork(
        [(f"p{parent}", f"p{part}") for part, parent in enumerate(prior.parents) if part]
    )
    for members, table in log_factors(prior, evidence, 0):
        network.add_factors(DiscreteFactor([f"p{part}" for part in members], table.shape, np.exp(table)))
    oracle, posterior = VariableElimination(network), Posterior(prior, evidence)
    assert posterior.log_evidence == pytest.approx(np.log(network.get_partition_function()), abs=1e-4)
    for part, marginal in enumerate(posterior.marginals()):
        values = oracle.query([f"p{part}"], show_progress=False).values
        np.testing.assert_allclose(marginal.ravel(), values / values.sum(), atol=1e-5)
    best = oracle.map_query([f"p{part}" for part in range(4)], show_progress=False)
    assert [best[f"p{part}"] for part in range(4)] == [one[0] for one in places(posterior.best(), shape)[1:]]


@pytest.mark.parametrize("tree", TREES[:2])
def test_sample_frequencies_pass_a_chi_square_test(tree):
    prior, evidence = random_problem(7, *tree, spread=1.5)
    joint, count = log_joint(prior, evidence), 100_000
    expected = count * np.exp(joint - logsumexp(joint)).ravel()
    drawn = np.ravel_multi_index(places(Posterior(prior, evidence).sample(count, 3), tree[1]), joint.shape)
    seen, common = np.bincount(drawn, minlength=joint.size), expected > 5
    assert not seen[expected == 0].any()
    assert common.sum() > 500
    seen, expected = (np.append(one[common], one[~common].sum()) for one in (seen, expected))
    assert stats.chisquare(seen, expected).pvalue > 0.001


def test_the_thesis_picks_views_by_the_prior_and_seeds_repeat():
    prior, evidence = random_problem(2, spread=5.0)
    posterior = Posterior(prior, evidence)
    for how, share in (("prior", prior.views[1]), ("posterior", posterior.view_probabilities[1])):
        assert posterior.sample(20_000, 0, how).views.mean() == pytest.approx(share, abs=0.015)
    np.testing.assert_array_equal(
        posterior.sample(50, 5).states, Posterior(prior, evidence).sample(50, 5).states
    )
    assert (posterior.sample(50, 5).states != posterior.sample(50, 6).states).any()


@pytest.mark.parametrize("levels", [1, 3])
def test_box_pyramids_convolve_like_the_table_that_they_stand_for(levels):
    prior, evidence = random_problem(3, shape=(2, 12, 3, 3), spread=8.0)
    turn, boxes = box_pyramids(prior.turn, levels)
    np.testing.assert_allclose(turn.sum(axis=-1), 1)
    direct, boxed = (
        Posterior(replace(prior, turn=turn, boxes=one), evidence) for one in (prior.boxes, boxes)
    )
    np.testing.assert_allclose(boxed.view_log_evidence, direct.view_log_evidence, atol=1e-4)


def test_a_grid_too_small_for_any_pose_is_refused():
    prior, evidence = random_problem(0)
    with pytest.raises(InputError, match="no pose"):
        Posterior(replace(prior, joints=prior.joints * 0 + 9), evidence).sample(1)
