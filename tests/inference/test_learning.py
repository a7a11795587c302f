"""Plant a body and a distribution of bends, and get them back."""

import numpy as np
import pytest

from pslib.body.fitting import fit_body
from pslib.body.grid import Grid
from pslib.body.skeleton import Part, Skeleton
from pslib.inference.learning import fit_prior

CRANE = Skeleton(
    keypoints=("foot", "top", "tip"),
    parts=(
        Part(name="mast", start=("foot",), end=("top",)),
        Part(name="jib", start=("top",), end=("tip",), parent="mast", bend=(90, 90)),
    ),
)


def cranes(bends, jibs=30.0):
    tips = 50j + jibs * np.exp(1j * np.radians(90 + bends))
    points = np.stack([0 * tips, 0 * tips + 50j, tips], axis=1)
    keypoints, views = np.stack([points.real, points.imag], axis=-1), np.zeros(len(bends), int)
    return (
        fit_body(CRANE, Grid(orientations=8), keypoints, views, lambda_length=0.9, share_templates=True),
        keypoints,
        views,
    )


def test_lengths_leave_out_foreshortened_and_hidden_parts():
    body, keypoints, _ = cranes(np.zeros(10), np.array([30.0] * 7 + [15, 15, np.nan]))
    np.testing.assert_allclose(body.lengths, [50, 30])
    states = body.states(keypoints[:1], 0)
    np.testing.assert_allclose(body.keypoints(states, 0), keypoints[:1], atol=2.01)


def test_a_histogram_is_mixed_with_its_constraint():
    prior = fit_prior(*cranes(np.array([45.0, 45, 45, 90])), lambda_mixing=0.25)
    np.testing.assert_allclose(
        prior.turn[0, 1], 0.05 * (np.arange(8) <= 4) + 0.75 * np.array([0, 0.75, 0.25, 0, 0, 0, 0, 0])
    )
    assert np.flatnonzero(prior.root[0]).tolist() == [2]
    assert np.flatnonzero(prior.reachable[0, 1, 0]).tolist() == [2, 3, 4, 5, 6]


def test_the_root_can_be_allowed_any_way_up():
    assert fit_prior(*cranes(np.full(4, 45.0)), lambda_mixing=0.25, lean_slack=180).reachable.all()


def test_the_chi_square_test_trusts_a_histogram_only_when_it_is_clearly_uneven():
    few, many = (fit_prior(*cranes(np.full(count, 45.0)), lambda_mixing="chi_square") for count in (1, 30))
    assert few.turn[0, 1, 1] == pytest.approx(1 - 0.8 * 0.406, abs=0.001)  # chi-square 4 on 4 degrees
    assert many.turn[0, 1, 1] == pytest.approx(1)


def test_a_parametric_prior_is_a_smooth_bump_at_the_mean():
    prior = fit_prior(*cranes(np.array([45.0, 135] * 5)), lambda_mixing=0, family="parametric")
    turn = prior.turn[0, 1]
    assert turn[2] > turn[1] > turn[0] > 0
    np.testing.assert_allclose([turn[1], turn.sum()], [turn[3], 1])
