import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pslib.stages.presence import auc


@pytest.fixture(autouse=True)
def one_worker(monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "1")


def test_auc_is_scikit_learns_with_ties():
    random = np.random.default_rng(0)
    scores, true = random.integers(5, size=60), random.random(60) < 0.4
    assert auc(scores, true) == pytest.approx(roc_auc_score(true, scores))


def test_presence_beats_the_blind_baseline_on_harder_boxes(run_notebook):
    _, metrics = run_notebook("05_presence", {"presence.folds": 2, "model.samples": 30})
    harder = metrics["harder"]["auc"]
    assert metrics["shifted_empty"]["auc"]["log_evidence"]["mean"] > 0.9
    assert harder["merit"]["mean"] > max(harder["foreground_share"]["mean"], 0.8)


def test_search_finds_people_with_fewer_false_poses_than_the_thesis(run_notebook):
    _, metrics = run_notebook("06_search", {"search.folds": 2, "model.samples": 50})
    assert metrics["found"]["mean"] >= 0.6
    assert metrics["compared_pruned"]["false_per_frame"] < metrics["compared_thesis"]["false_per_frame"]
