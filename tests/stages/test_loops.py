import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pslib.appearance.examples import Examples
from pslib.appearance.skin_colour import Colours, SkinModel, labelled_colours
from pslib.data.named import load_named, split
from pslib.recipes import recipe_settings
from pslib.stages.loops_skin import SkinResults, pratheepan
from pslib.stages.loops_statistics import bounds, resamples, spell, verdict


def test_the_stage_gives_a_verdict_on_every_claim(run_notebook, monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "1")
    small = {"crops": 40, "patches": 4, "features": 30, "trees": 6, "leaves": 4}
    changes = {"loops.small": small, "loops.small_people": 4, "loops.feature_weights": [5]}
    variables, metrics = run_notebook("10_loops", changes)
    assert len(variables["verdicts"]) == 8
    assert not variables["verdicts"]["Measured"].str.contains("nan").any()
    assert metrics["skin_auc"] > 0.8
    assert metrics["pcp"] > 20


def test_resamples_keep_blocks_together_and_start_with_the_data():
    drawn = resamples(np.array([5, 5, 2, 9]))
    assert drawn[0].tolist() == [1, 1, 1, 1]
    assert (drawn[:, 0] == drawn[:, 1]).all()
    assert (drawn[:, 1:].sum(axis=1) == 3).all()


def test_a_verdict_needs_the_whole_interval_on_one_side():
    figure = np.append(5, np.linspace(0, 10, 1001))
    assert bounds(figure) == pytest.approx((5, 0.25, 9.75))
    assert [verdict(figure, least) for least in (0, 4, 10)] == ["holds", "undecided", "fails"]
    assert spell(figure - 1.05) == "4.0 (−0.8 to 8.7)"


def test_the_auc_from_histograms_equals_scikit_learns():
    random = np.random.default_rng(0)
    pictures = [
        Colours(*(random.normal(mean, 25, (n, 3)).astype(np.uint8) for mean in (150, 125))) for n in (90, 400)
    ]
    model, key = SkinModel.fit(pictures[1], "rgb", 1), ("", "rgb", 1)
    scores = model.log_odds(np.concatenate([one.skin for one in pictures] + [one.other for one in pictures]))
    results = SkinResults.measure({key: model}, pictures, "")
    assert results.auc(key)[0] == pytest.approx(roc_auc_score(np.arange(980) < 490, scores), abs=1e-3)
    assert np.trapezoid(*results.curve(key)[::-1]) == pytest.approx(results.auc(key)[0])


def test_skin_from_parse_labels_finds_the_pratheepan_masks(real_data):
    settings = recipe_settings("loops")
    examples, loops = Examples(split(load_named("parse", real_data), "train"), None, settings), settings.loops
    key = "", loops.skin_space, loops.skin_gaussians
    model = SkinModel.fit(labelled_colours(examples, loops.skin_landmarks), *key[1:])
    assert (
        SkinResults.measure({key: model}, pratheepan(real_data / "skin" / "pratheepan"), "").auc(key)[0] > 0.9
    )
