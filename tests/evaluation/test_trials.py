import numpy as np

from pslib.evaluation.crossvalidation import Folds
from pslib.evaluation.measures import thesis_measure
from pslib.evaluation.trials import Scores, Trial, run_trials
from pslib.settings import Settings


def test_folds_shared_among_workers_equal_plain_cross_validation(scenes, monkeypatch):
    few, changes = scenes.with_people(scenes.people[:12]), {"grid.step": 8, "samples": 5}
    trial = Trial(Settings().changed(changes), "jittered", keep_samples=True)
    monkeypatch.setenv("PSLIB_JOBS", "2")
    scores = run_trials(few, 3, {"first": trial, "again": trial})
    plain = Folds(few, 3).run("thesis", changes, "jittered")
    right = thesis_measure(few.skeleton, plain.samples, few.keypoints, few.hidden)
    assert scores["first"] is scores["again"]
    np.testing.assert_array_equal(scores["first"].samples, plain.samples)
    np.testing.assert_array_equal(scores["first"].blocks, plain.blocks)
    np.testing.assert_array_equal(scores["first"].mistakes, (right == 0).sum(axis=-1))


def test_hidden_parts_are_not_judged_unless_the_person_is_missed():
    ranked = np.array([[[0, 0, np.nan], [1, 1, np.nan]], [[0, np.nan, np.nan]] * 2])
    found, rows = np.array([True, False]), np.zeros(2)
    scores = Scores(rows, found, ranked[:, 0], ranked, ranked[:, 0], rows, rows)
    assert scores.mistakes.tolist() == [[2, 0], [3, 3]]
    assert scores.top_within(1).tolist() == [False, False]
    assert scores.best_within(0).tolist() == [True, False]
    assert scores.only_found().of_parts([0, 2]).top_within(1).tolist() == [True]
