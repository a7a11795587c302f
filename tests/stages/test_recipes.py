from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pslib.data.coco import write_labels
from pslib.errors import InputError
from pslib.settings import Rescoring, Settings
from pslib.stages import recipes
from pslib.stages.recipes_tables import actor_table
from pslib.workbench.sources import Data

QUICK = {"recipes.generated_people": 10, "recipes.labels": [5, 10, 500], "recipes.seeds": 2}
QUICK |= {"model.grid.step": 6, "model.samples": 50}


@pytest.fixture(scope="module")
def cast(scenes):
    """Two actors, who are on both sides of the split."""
    people = [replace(one, track_id=number % 2) for number, one in enumerate(scenes.people[:18])]
    whole, train, test = (scenes.with_people(some) for some in (people, people[:14], people[14:]))
    return Data("cast", whole, whole, train, test)


def test_labels_are_drawn_one_from_each_stretch(scenes):
    first, second = (
        [scenes.people.index(one) for one in recipes.spread_over_time(scenes, 10, seed).people]
        for seed in (0, 1)
    )
    assert first != second
    assert [index // 4 for index in first] == [index // 4 for index in second] == list(range(10))


def test_an_actor_who_is_left_out_is_never_learned_from(cast, monkeypatch):
    learned, learn = [], recipes.learn

    def watched(recipe, examples):
        learned.append({one.track_id for one in examples.dataset.people})
        return learn(recipe, examples)

    monkeypatch.setattr(recipes, "learn", watched)
    runs = recipes.Comparison(cast, Settings(samples=20), recipes.Params()).by_actor()
    assert learned == [{1}, {0}]
    assert runs.groupby("model")["people"].sum().tolist() == [4, 4, 4]


def test_all_actors_are_weighed_by_their_people():
    runs = pd.DataFrame({"model": "fast", "actor": [0, 1], "people": [30, 10], "pcp": [80.0, 40.0]})
    assert actor_table(runs)["fast"].to_dict() == {(0, 30): 80, (1, 10): 40, ("all", 40): 70}


def test_the_steps_end_at_the_full_rescoring(thesis_model):
    weights, settings = Rescoring(overlap=3, clothing=2, recombine=True, refine=True), thesis_model.settings
    for _, changes in recipes.rescoring_steps(thesis_model, weights, foreground=True):
        settings = settings.changed(changes)
    assert (settings.selection, settings.rescoring) == ("rescored", weights)


def test_a_missing_extra_is_named_before_any_work(cast, monkeypatch):
    monkeypatch.setattr(recipes, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install"):
        recipes.Comparison(cast, Settings(), recipes.Params(torch=True))


def test_the_notebook_without_torch(run_notebook, monkeypatch):
    monkeypatch.delenv("PSLIB_MEDIAPIPE", raising=False)
    variables, metrics = run_notebook("09_recipes", QUICK)
    assert list(metrics["strict_pcp"]) == ["thesis", "rescored", "shipped"]
    assert metrics["strict_pcp"]["shipped"] > np.nanmean(variables["outcomes"]["mean pose"].scores.pcp)
    assert variables["few"].groupby("labels").size().to_dict() == {5: 4, 10: 4}
    assert "fast" in set(variables["campus"]["model"])


def test_the_notebook_with_torch(run_notebook, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.delenv("PSLIB_MEDIAPIPE", raising=False)
    changes = {"recipes.torch": True, "recipes.torch_recipes": ["fast"], "recipes.steps": 3}
    variables, metrics = run_notebook(
        "09_recipes", QUICK | changes | {"recipes.labels": [5], "recipes.seeds": 1}
    )
    assert metrics["strict_pcp"]["fast"] > metrics["strict_pcp"]["thesis"]
    assert "fast" in set(variables["few"]["model"]) and "campus" not in variables


def test_photos_are_also_tried_with_no_box(run_notebook, scenes, tmp_path, monkeypatch):
    monkeypatch.delenv("PSLIB_MEDIAPIPE", raising=False)
    write_labels(replace(scenes.with_people(scenes.people[:24:2]), background=None), tmp_path / "photos.json")
    changes = {"data.name": str(tmp_path / "photos.json"), "recipes.labels": [500]}
    variables, _ = run_notebook("09_recipes", QUICK | changes)
    assert variables["models"]["thesis"].settings.appearance == ("chamfer",)
    assert variables["outcomes"]["shipped, no box"].scores.found.any() and variables["few"].empty
