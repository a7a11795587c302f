from itertools import combinations, product

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import chisquare

from pslib.loops.discrete import TreePosterior, best_assignment, elimination_order


def every_score(singles, pairs):
    scores = np.empty([len(one) for one in singles])
    for choice in product(*map(range, scores.shape)):
        scores[choice] = sum(table[one] for table, one in zip(singles, choice))
        scores[choice] += sum(table[choice[i], choice[j]] for (i, j), table in pairs.items())
    return scores


def problem(random, edges):
    singles = [random.normal(size=random.integers(1, 5)) for _ in range(5)]
    return singles, {(i, j): random.normal(size=(len(singles[i]), len(singles[j]))) for i, j in edges}


@pytest.mark.parametrize("seed", range(20))
def test_the_best_assignment_equals_brute_force_on_any_graph(seed):
    random = np.random.default_rng(seed)
    edges = [
        pair[:: random.choice([1, -1])] for pair in combinations(range(5), 2) if random.random() < seed / 19
    ]
    singles, pairs = problem(random, edges)
    scores = every_score(singles, pairs)
    assert scores[tuple(best_assignment(singles, pairs))] == scores.max()


def test_a_ladder_needs_tables_over_three_landmarks_and_a_chain_over_two():
    rails = [(0, 1), (1, 2), (3, 4), (4, 5)]
    assert elimination_order(6, [*rails, (0, 3)])[1] == 2
    assert elimination_order(6, [*rails, (0, 3), (1, 4), (2, 5)])[1] == 3


@pytest.mark.parametrize("seed", range(5))
def test_the_tree_equals_brute_force(seed):
    singles, pairs = problem(np.random.default_rng(seed), [(0, 3), (3, 1), (3, 4), (0, 2)])
    scores, tree = every_score(singles, pairs), TreePosterior(singles, pairs)
    assert tree.log_evidence == pytest.approx(logsumexp(scores), abs=1e-5)
    joint = np.exp(scores - logsumexp(scores))
    for landmark, marginal in enumerate(tree.marginals()):
        np.testing.assert_allclose(marginal, joint.sum(axis=tuple(set(range(5)) - {landmark})), atol=1e-5)
    seen = np.zeros(joint.shape)
    np.add.at(seen, tuple(tree.sample(50_000, seed).T), 1)
    common = joint > 1e-4
    assert chisquare(seen[common], joint[common] / joint[common].sum() * seen[common].sum()).pvalue > 1e-3
