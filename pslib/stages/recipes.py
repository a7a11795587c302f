"""The recipes stage: what each recipe, each label and each step of choosing the pose is worth."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from pslib import parallel
from pslib.appearance.examples import Examples
from pslib.appearance.learned import Learned
from pslib.body.pose import Pose
from pslib.data.dataset import Dataset, Person
from pslib.data.pictures import read_people
from pslib.errors import InputError
from pslib.evaluation.measures import mean_pose
from pslib.evaluation.trials import Scores
from pslib.model import FEWEST_PEOPLE, Model, learn, learn_and_calibrate
from pslib.recipes import recipe_settings
from pslib.settings import Rescoring, Section, Settings
from pslib.structure import Structure
from pslib.workbench.comparing import SHIPPED, Outcome, applicable, judge, shipped_model, try_model
from pslib.workbench.sources import Data

MEAN_POSE, THESIS, RESCORED, NO_BOX = "mean pose", "thesis", "thesis, rescored", "shipped, no box"
NO_TREE, TREE = "No tree: each part alone", "The tree's best sample"
TERMS = {
    "unexplained": "+ foreground left unexplained",
    "overlap": "+ limbs on the same pixels",
    "clothing": "+ left and right clothing",
    "whole_body": "+ a whole-body prior",
}
ACTOR_LABELS = 50
_MOST_ACTORS = 6


class Params(Section):
    torch: bool = False
    torch_recipes: tuple[Literal["fast", "accurate"], ...] = ("fast", "accurate")
    steps: int | None = Field(None, ge=1, le=1_000_000)
    labels: tuple[Annotated[int, Field(ge=FEWEST_PEOPLE)], ...] = Field((10, 25, 50, 100), min_length=1)
    seeds: int = Field(3, ge=1, le=100)
    leave_out: tuple[str, ...] = ("lower_arm",)
    people: int = Field(205, ge=10)
    generated_people: int = Field(20, ge=10)


class Comparison:
    """Models that learn from a set's training split, and are tried on its test split in the true boxes."""

    def __init__(self, data: Data, settings: Settings, options: Params) -> None:
        if options.torch and not find_spec("torch"):
            raise InputError("recipes.torch needs the extra `torch`: run pip install -e '.[torch]' here")
        self.data, self.options, self.shipped = data, options, shipped_model(data)
        self.test = data.test.thinned(options.generated_people if data.generated else options.people)
        self.people = list(read_people(self.test))
        plain = applicable(settings, data).changed({"selection": "posterior"})
        self._examples = Examples(data.train, data.background, plain)
        self._recipes = {
            THESIS: ("thesis", plain),
            RESCORED: ("thesis", plain.changed({"selection": "rescored"})),
        }
        for name in options.torch_recipes if options.torch else ():
            self._recipes[name] = (
                name,
                recipe_settings(name, dict.fromkeys(("network.steps", "network.head_steps"), options.steps)),
            )

    def models(self) -> dict[str, Model]:
        """Calibrated, and trained on the whole training split. The shipped one learns nothing."""
        models = {
            name: learn_and_calibrate(recipe, replace(self._examples, settings=settings))
            for name, (recipe, settings) in self._recipes.items()
        }
        return models | ({SHIPPED: self.shipped} if self.shipped else {})

    def outcomes(self, models: Mapping[str, Model]) -> dict[str, Outcome]:
        found = {name: self.try_model(model) for name, model in models.items()}
        # With several people in a picture, the most prominent one need not be the labelled one.
        if self.shipped and self.data.background is None and len(self.test.pictures) == len(self.people):
            found[NO_BOX] = try_model(self.shipped, self.test, self.people, None, boxes=False)
        return {MEAN_POSE: _mean_pose(self.data.train, self.test)} | found

    def try_model(self, model: Model) -> Outcome:
        return try_model(model, self.test, self.people, self.data.background)

    def ladder(self, model: Model, rescoring: Rescoring) -> dict[str, Scores]:
        """From the evidence alone to the rescored pose, with one more step on each rung."""
        alone = [without_tree(model.estimator, *one, self.data.background) for one in self.people]
        rungs = {NO_TREE: _judge_keypoints(self.test, alone).scores}
        steps = list(rescoring_steps(model, rescoring, self.data.background is not None))
        for name, changes in parallel.progress(steps, len(steps), "Choosing the pose"):
            model = model.with_settings(changes)
            rungs[name] = self.try_model(model).scores
        return rungs

    def by_labels(self) -> pd.DataFrame:
        """Strict PCP in percent, for each seed and each number of labels that there are people for."""
        counts = [count for count in self.options.labels if count <= len(self.data.train.people)]
        draws = [(count, seed) for count in counts for seed in range(self.options.seeds)]
        rows = [
            {"model": name, "labels": count, "seed": seed, "pcp": pcp}
            for count, seed in parallel.progress(draws, len(draws), "Few labels")
            for name, pcp in self._few(spread_over_time(self.data.train, count, seed), self.test, seed)
        ]
        return pd.DataFrame(rows, columns=["model", "labels", "seed", "pcp"])

    def by_actor(self) -> pd.DataFrame:
        """Strict PCP on each actor's test people, after learning from the other actors alone."""
        rows = []
        for actor in actors(self.data.train, self.test):
            others = self.data.train.with_people(
                one for one in self.data.train.people if one.track_id != actor
            )
            own = self.test.with_people(one for one in self.test.people if one.track_id == actor)
            found = dict(
                self._few(spread_over_time(others, min(ACTOR_LABELS, len(others.people)), 0), own, 0)
            )
            if self.shipped:
                found[SHIPPED] = self._pcp(self.shipped, own)
            rows += [
                {"model": name, "actor": actor, "people": len(own.people), "pcp": pcp}
                for name, pcp in found.items()
            ]
        return pd.DataFrame(rows, columns=["model", "actor", "people", "pcp"])

    def _few(self, training: Dataset, test: Dataset, seed: int) -> Iterator[tuple[str, float]]:
        yield MEAN_POSE, 100 * np.nanmean(_mean_pose(training, test).scores.pcp)
        for name in (RESCORED, "fast"):
            if name in self._recipes:
                recipe, settings = self._recipes[name]
                examples = replace(
                    self._examples, dataset=training, settings=settings.changed({"seed": seed})
                )
                yield name, self._pcp(learn(recipe, examples), test)

    def _pcp(self, model: Model, test: Dataset) -> float:
        people = [(person, image) for person, image in self.people if person in test.people]
        return 100 * float(np.nanmean(try_model(model, test, people, self.data.background).scores.pcp))


def spread_over_time(dataset: Dataset, count: int, seed: int) -> Dataset:
    """One person, at random, from each of `count` equal stretches of the set."""
    random = np.random.default_rng(seed)
    stretches = np.array_split(np.arange(len(dataset.people)), count)
    return dataset.with_people(dataset.people[random.choice(stretch)] for stretch in stretches)


def actors(training: Dataset, test: Dataset) -> list[int]:
    """The few tracks that are on both sides of the split, and leave enough people to learn from."""
    learned = [one.track_id for one in training.people]
    both = sorted(
        {one.track_id for one in test.people if one.track_id is not None and one.track_id in learned}
    )
    usable = [actor for actor in both if len(learned) - learned.count(actor) >= FEWEST_PEOPLE]
    return usable if len(usable) <= _MOST_ACTORS else []


def rescoring_steps(
    model: Model, weights: Rescoring, foreground: bool
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Changes that build on each other. A term with no weight, or no foreground to use, has no step."""
    bare = dict.fromkeys(TERMS, 0) | {"tree": weights.tree, "recombine": False, "refine": False}
    yield TREE, {"selection": "posterior", "rescoring": bare, "network.polish": False}
    if Learned.name in model.settings.appearance:
        yield "+ each joint to its map's nearest peak", {"network.polish": True}
    yield "+ the sample with the least expected error", {"selection": "rescored"}
    for name, title in TERMS.items():
        if getattr(weights, name) and (foreground or name != "unexplained"):
            yield title, {f"rescoring.{name}": getattr(weights, name)}
    yield "+ limbs from different samples", {"rescoring.recombine": True}
    yield "+ the mean of agreeing samples", {"rescoring.refine": True}


def without_tree(
    structure: Structure, person: Person, image: np.ndarray, background: np.ndarray | None
) -> np.ndarray:
    """(K, 2): the peak of each joint's map, or for other evidence, of each part's."""
    body, window = structure.body, structure.window(image, person.box, background)
    for source in structure.sources:
        if isinstance(source, Learned):
            maps = source.maps(window)
            return maps.corner + maps.spacing * _peaks(maps.joints)[:, ::-1]
    return window.to_picture(body.keypoints(_peaks(structure.evidence(window))[body.template_of[0]], 0))


def _peaks(maps: np.ndarray) -> np.ndarray:
    return np.transpose(np.unravel_index(maps.reshape(len(maps), -1).argmax(axis=1), maps.shape[1:]))


def _mean_pose(training: Dataset, test: Dataset) -> Outcome:
    boxes = [person.box for person in test.people]
    return _judge_keypoints(test, mean_pose(test.skeleton, training.keypoints, boxes))


def _judge_keypoints(test: Dataset, keypoints: Iterable[np.ndarray]) -> Outcome:
    """For poses that come with no time, score or radius."""
    unknown = np.full(len(test.skeleton.keypoints), np.nan)
    poses = [Pose(test.skeleton, "picture", one, np.nan, unknown, one[None]) for one in keypoints]
    return judge(test, poses, np.full(len(poses), np.nan))
