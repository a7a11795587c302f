import cv2
import numpy as np
import pytest
from scipy import stats

from pslib.body.pose import Proposal
from pslib.body.skeleton import HUMAN
from pslib.data.images import read_image
from pslib.selection.calibration import Calibration
from pslib.selection.decision import decide, expected_agreement
from pslib.selection.rescoring import cover, terms
from pslib.selection.whole_body import whole_body_log_density

RIGHT_ARM, LEFT_LEG = [6, 7], [4, 5]


def test_cover_equals_counting_pixels():
    random = np.random.default_rng(0)
    mask = random.random((20, 16)).astype(np.float32)
    boxes = [
        ((*random.uniform(-2, 20, 2),), (*random.uniform(1, 12, 2),), random.uniform(0, 180))
        for _ in range(24)
    ]
    outlines = np.array([cv2.boxPoints(box) for box in boxes]).reshape(8, 3, 4, 2)
    for own, found in zip(outlines, cover(outlines.astype(float), mask)):
        layers = sum(
            np.array([[cv2.pointPolygonTest(one, (x, y), False) >= 0 for x in range(16)] for y in range(20)])
            * 1
            for one in own
        )
        np.testing.assert_allclose(
            found, [(layers > 0).sum(), (layers - 1).clip(0).sum(), mask[layers > 0].sum()], 1e-5
        )


def test_expected_agreement_equals_the_double_sum():
    random = np.random.default_rng(0)
    ends, weights = random.random((3, 4, 37), np.float32), random.random(37, np.float32)
    squares = np.square(ends[..., None] - ends[:, :, None]).sum(axis=1)
    np.testing.assert_allclose(expected_agreement(ends, weights), (1 - squares).clip(0) @ weights, rtol=1e-5)


def test_recombining_finds_a_pose_that_no_sample_has_and_refining_leaves_the_grid():
    random = np.random.default_rng(0)
    truth = random.uniform(0, 130, (14, 2))
    samples = np.rint((truth + random.normal(0, 2, (200, 14, 2))) / 4) * 4
    samples[:100, RIGHT_ARM] += random.uniform(30, 200, (100, 2, 2))
    samples[100:, LEFT_LEG] += random.uniform(30, 200, (100, 2, 2))

    def worst(**steps):
        return abs(decide(HUMAN, samples, np.full(200, 1 / 200), 130, **steps)[0] - truth).max()

    assert worst(recombine=False, refine=False) > 25
    assert 1 < worst(recombine=True, refine=False) < 7
    assert worst(recombine=True, refine=True) < 1


def test_the_whole_body_density_is_the_mixtures():
    random = np.random.default_rng(0)
    means, roots, points = (
        random.random((2, 4)),
        np.tril(random.random((2, 4, 4))) + np.eye(4),
        random.random((5, 2, 2)),
    )
    heights = np.log(np.array([0.3, 0.7]) * np.linalg.det(roots))
    parts = [
        stats.multivariate_normal(m, np.linalg.inv(r @ r.T)).pdf(points.reshape(5, 4))
        for m, r in zip(means, roots)
    ]
    found = whole_body_log_density({"means": means, "roots": roots, "heights": heights}, points)
    np.testing.assert_allclose(found - 2 * np.log(2 * np.pi), np.log(0.3 * parts[0] + 0.7 * parts[1]))


def test_each_rescoring_term_prefers_the_truth_to_the_fault_that_it_is_for(scenes, thesis_model):
    structure, wins = thesis_model.estimator, []
    for person in scenes.people[:12]:
        window = structure.window(read_image(person.picture.path), person.box, read_image(scenes.background))
        poses = np.repeat(window.to_grid(HUMAN.picture_sides(person.keypoints))[None], 3, axis=0)
        poses[1, [3, 4, 5]] = poses[1, [2, 1, 0]]  # both legs on one
        poses[2, LEFT_LEG] += [45, -50]
        learned = {name: structure.learned[f"whole_body/{name}"] for name in ("means", "roots", "heights")}
        found = terms(structure.body, learned, structure.settings, window, poses, np.zeros(3, int))
        faults = {"overlap": 1, "unexplained": 1, "clothing": 2, "whole_body": 2}
        wins.append([found[name][0] > found[name][fault] for name, fault in faults.items()])
    assert (np.mean(wins, axis=0) >= 0.75).all()


@pytest.mark.parametrize("people", [15, 200])
def test_calibration_holds_nine_in_ten_on_new_people_with_a_smaller_radius_than_a_constant(people):
    random = np.random.default_rng(1)

    def draw(count):
        sizes = random.uniform(50, 500, (count, 1))
        spreads = random.lognormal(-3.5, 0.7, (count, 14)) * random.lognormal(0, 0.4, (count, 1))
        errors = 3 * sizes * spreads * random.rayleigh(size=spreads.shape)
        poses = np.linspace(0, 1, 28).reshape(14, 2) * sizes[..., None]
        proposals = [Proposal(pose, pose[None], one, 0.0) for pose, one in zip(poses, spreads * sizes)]
        return proposals, errors, (errors < 0.15 * sizes).mean(axis=1)

    calibration = Calibration.fit(*draw(people))
    proposals, errors, right = draw(1500)
    radii, scores = (np.array([*map(one, proposals)]) for one in (calibration.radius90, calibration.score))
    assert 0.87 < (errors <= radii).mean() < 0.96
    assert radii.mean() < np.quantile(errors, 0.9, axis=0).mean()
    assert scores.mean() == pytest.approx(right.mean(), abs=0.08)
    assert np.corrcoef(scores, right)[0, 1] > 0.7

    wary = calibration._replace(factors=calibration.factors * np.resize([3, 0.1], 14))
    floored = Calibration.fit(*draw(people), least=wary).radius90(proposals[0])
    np.testing.assert_allclose(floored[::2], wary.radius90(proposals[0])[::2])
    assert (floored[1::2] > 5 * wary.radius90(proposals[0])[1::2]).all()
