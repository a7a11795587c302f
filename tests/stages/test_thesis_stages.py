"""The data, body, poses and sweep stages."""

from dataclasses import replace

import numpy as np
import pytest

from pslib.data.coco import write_labels
from pslib.evaluation.trials import Scores
from pslib.stages.poses import first_ranks, rank_table


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "1")


def test_data_counts_the_people(run_notebook):
    assert run_notebook("01_data")[1]["people"] == 20


def test_body_is_within_a_step_of_the_labels(run_notebook):
    _, metrics = run_notebook("02_body", {"model.grid.step": 8})
    assert 1 < metrics["snapping_error_px"] < 8
    assert metrics["lengths"]["upper_leg"] > metrics["lengths"]["upper_arm"]


def test_poses_lie_between_the_blind_prior_and_the_ceiling(run_notebook):
    variables, metrics = run_notebook(
        "03_poses", {"poses.folds": 2, "poses.boxes": True, "model.samples": 30}
    )
    rows, study = variables["tables"][8], variables["study"]
    assert metrics["found"] == 100
    assert 100 * rows[study.PRIOR]["best_1"].mean < metrics["parts_8"]["best_1"]
    assert metrics["parts_8"]["pcp"] < 100 * rows[study.CEILING]["pcp"].mean
    assert metrics["parts_10"]["best_0"] <= metrics["parts_8"]["best_0"]


def test_sweep_includes_the_current_value_and_pairs_against_it(run_notebook):
    values = {"samples": [1], "lambda_mixing": ["chi_square", 0.1]}
    variables, _ = run_notebook("08_sweep", {"sweep.folds": 2, "sweep.values": values})
    table = variables["table"]
    assert table["value"].tolist() == ["1", "300", "0.1", "0.25", "chi_square"]
    assert table["current"].tolist() == [False, True, False, True, False]
    assert not table[table["current"]][["top_gain_low", "best_gain_high"]].to_numpy().any()
    assert table["best_gain"][0] == pytest.approx(table["best"][0] - table["best"][1])
    assert table["best_gain"][0] < 0


@pytest.mark.parametrize("name", ["03_poses", "08_sweep"])
def test_a_model_that_needs_a_background_does_not_apply_to_photos(run_notebook, scenes, tmp_path, name):
    write_labels(replace(scenes, background=None), tmp_path / "photos.json")
    _, metrics = run_notebook(name, {"data.name": str(tmp_path / "photos.json")})
    assert "needs a background" in metrics["not_applicable"]


def test_ranks_follow_the_thesis():
    """Ten people are first right at ranks 1 to 9 and 50, and three never are."""
    ranked = np.zeros((13, 50, 1))
    ranked[np.arange(10), [*range(9), 49]] = 1
    rows = np.zeros(13)
    scores = Scores(rows, rows == 0, ranked[:, 0], ranked, ranked[:, 0], rows, rows)
    assert first_ranks(scores, 0)[-4:].tolist() == [50, np.inf, np.inf, np.inf]
    assert rank_table(scores).loc[0].tolist() == pytest.approx([5, np.std(range(1, 10)), 7])
