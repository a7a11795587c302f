"""The integer scan against the engine, which is tested against enumeration."""

import numpy as np
import pytest

from pslib.inference.posterior import Posterior
from pslib.inference.prior import Prior
from pslib.scene.scan import UNIT, Scan, Tree


def random_problem(seed):
    random = np.random.default_rng(seed)
    parents = [(-1,), (-1, 0, 1), (-1, 0, 0, 2, 2)][seed % 3]
    views, parts, scales, turns = random.integers(1, 4), len(parents), random.integers(1, 4), 8
    shape, taps = tuple(random.integers(10, 40, 2).tolist()), 2 * random.integers(1, 4) + 1

    def tables(*size):
        values = (0.1 + random.random(size)) * (random.random(size) > 0.6)
        values[..., size[-1] // 2] += 0.1
        return values / values.sum(axis=-1, keepdims=True)

    prior = Prior(
        parents=np.array(parents),
        template_of=np.tile(np.arange(parts), (views, 1)),
        views=random.dirichlet(np.full(views, 5)),
        root=tables(views, turns),
        joints=random.integers(-4, 5, (views, parts, scales, turns, 2)),
        stretch=tables(views, parts, 2 * scales - 1),
        turn=tables(views, parts, turns),
        down=tables(views, parts, taps),
        across=tables(views, parts, taps),
        boxes=np.zeros((views, parts, 0, 3)),
        root_scale=np.eye(scales)[0],
    )
    return prior, random.normal(0, 2, (parts, scales, turns, *shape)).astype(np.float32)


@pytest.mark.parametrize("seed", range(12))
def test_scores_and_poses_are_the_engines(seed):
    prior, evidence = random_problem(seed)
    tree, engine = Tree(prior, 0), Posterior(prior, evidence)
    scan = Scan(tree, evidence.shape[3:])
    scan.add_evidence(0.25 * evidence)
    scan.add_evidence(0.75 * evidence)
    rounding = len(prior.parents) * (3 / UNIT + tree.most_evidence / 1024)

    scores = scan.best_scores() + tree.likeliest
    np.testing.assert_allclose(scores, engine.best_scores(), atol=rounding)
    cells = np.argwhere(np.isfinite(scores))[::7]
    states, views = scan.best_at(cells)
    assert (states[:, 0, 2:] == cells).all()
    np.testing.assert_allclose(engine.score(states, views), scores[*cells.T], atol=rounding)


def test_the_likeliest_pose_scores_zero_with_no_evidence():
    prior, evidence = random_problem(2)
    scan = Scan(Tree(prior, 0), (40, 40))
    scan.add_scores(np.zeros((len(scan.tree.planes), 40, 40)), np.zeros((len(evidence), 4)))
    assert scan.best_scores().max() == 0


@pytest.mark.parametrize("level", [-1e9, 1e9])
def test_wild_evidence_does_not_wrap_round(level):
    prior, evidence = random_problem(2)
    scan = Scan(Tree(prior, 0), (40, 40))
    for _ in range(4):
        scan.add_evidence(np.full((*evidence.shape[:3], 40, 40), level, np.float32))
    assert np.sign(level) * scan.best_scores().max() > 100
