from dataclasses import replace

import numpy as np
import pytest
from pydantic import ValidationError

from pslib.appearance.foreground import Foreground
from pslib.appearance.scored import BINS
from pslib.data.coco import write_labels
from pslib.evaluation.measures import Interval
from pslib.settings import Settings
from pslib.stages import appearance
from pslib.stages.appearance_figures import separation, top_placements

QUICK = {"appearance.folds": 2, "appearance.generated_folds": 2, "appearance.generated_people": 10}
QUICK |= {"model.grid.step": 8, "model.samples": 20}
UP, LEVEL, DOWN = Interval(0.02, 0.01, 0.03), Interval(0.02, 0.0, 0.04), Interval(-0.02, -0.03, -0.01)


@pytest.mark.parametrize(
    ("pose", "samples", "verdict"),
    [(UP, LEVEL, "helps"), (LEVEL, DOWN, "hurts"), (DOWN, UP, "mixed"), (LEVEL, LEVEL, "no clear effect")],
)
def test_a_verdict_needs_an_interval_clear_of_zero(pose, samples, verdict):
    assert appearance.Effect(pose, samples, 1.0).verdict == verdict


def test_proposals_that_would_change_nothing_are_left_out():
    names = ("variable_width", "parametric", "occlusion")
    tried = appearance.proposal_settings(names, Settings(appearance="d"))
    assert tried["variable_width"].appearance == ("variable_width", "foreground")
    assert list(appearance.proposal_settings(names, Settings(appearance="e", prior="parametric"))) == [
        "occlusion"
    ]
    with pytest.raises(ValidationError, match="no proposal 'magic'"):
        appearance.Params(proposals=["magic"])


def test_separation_counts_ties_as_half(thesis_model):
    body = thesis_model.estimator.body
    true, random = np.zeros((2, len(body.templates), BINS), int)
    true[:, 0], random[:, 0], random[:, -1] = 5, 1, 3
    source = Foreground(body, Settings(), {"true": true, "random": random})
    np.testing.assert_allclose(separation({"c'": source}), 87.5)


def test_the_best_placements_lie_on_a_planted_shape(scenes, thesis_model):
    model = thesis_model.with_settings({"appearance": "foreground"})
    background = np.zeros((200, 200, 3), np.uint8)
    image, person = background.copy(), replace(scenes.people[0], box=(30, 30, 130, 130))
    image[90:160, 110:160] = 255
    centres = top_placements(model, person, image, background, 0).mean(axis=1)
    assert ((centres > [110, 90]) & (centres < 160)).all()


def test_the_notebook_measures_every_model_and_proposal(run_notebook):
    variables, metrics = run_notebook("04_appearance", QUICK)
    assert tuple(metrics["strict_pcp"]) == appearance.Params().models
    assert metrics["strict_pcp"]["d"] > metrics["strict_pcp"]["a"]
    assert variables["effects"].keys() == variables["proposals"].keys() and len(variables["effects"]) >= 7


def test_photos_mark_the_models_that_need_a_background(run_notebook, scenes, tmp_path):
    write_labels(replace(scenes.with_people(scenes.people[:12]), background=None), tmp_path / "photos.json")
    changes = {"appearance.models": ["a", "c", "d"], "appearance.proposals": ["occlusion"]}
    _, metrics = run_notebook("04_appearance", QUICK | changes | {"data.name": str(tmp_path / "photos.json")})
    assert list(metrics["strict_pcp"]) == ["a"]
    table = (tmp_path / "04_appearance" / "models.csv").read_text()
    assert "(c),not applicable" in table and "(d),not applicable" in table
