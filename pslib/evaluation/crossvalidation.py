"""Train and test in folds (thesis §5.2.1)."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from time import process_time
from typing import Any, Literal

import numpy as np

from pslib.appearance.examples import Examples
from pslib.body.boxes import Box, iou
from pslib.data.archive import under
from pslib.data.dataset import Dataset, Person
from pslib.data.pictures import read_background
from pslib.evaluation.folds import blocked_folds
from pslib.evaluation.measures import mean_pose, strict_pcp
from pslib.inference.posterior import Posterior
from pslib.model import Model, learn
from pslib.recipes import recipe_settings
from pslib.settings import PRIOR_ONLY
from pslib.structure import Structure

Boxes = Literal["detected", "true", "jittered"]
_LEAST_OVERLAP = 0.5


@dataclass(frozen=True, eq=False)
class Results:
    """One row for each of `dataset.people`. A person with no box has NaN poses."""

    dataset: Dataset
    blocks: np.ndarray  # (N,): the fold
    boxes: np.ndarray  # (N, 4)
    keypoints: np.ndarray  # (N, K, 2): the chosen pose
    samples: np.ndarray  # (N, samples, K, 2), best first
    seconds: np.ndarray  # (N,) of processor time

    @property
    def found(self) -> np.ndarray:
        return ~np.isnan(self.boxes[:, 0])

    def pcp(self) -> np.ndarray:
        """(N, P)"""
        return strict_pcp(self.dataset.skeleton, self.keypoints, self.dataset.keypoints)


class Folds:
    """A data set's folds. Pictures are read once, and models are kept, for any number of runs."""

    def __init__(self, dataset: Dataset, folds: int | list[tuple[Dataset, Dataset]] = 10) -> None:
        self.splits = blocked_folds(dataset, folds) if isinstance(folds, int) else folds
        self.dataset = dataset.with_people(one for _, test in self.splits for one in test.people)
        background = None if dataset.background is None else read_background(dataset.background)
        self.examples = Examples(dataset, background, recipe_settings("thesis"))
        self._models: dict[object, list[Model]] = {}
        self._pictures: dict[Person, np.ndarray] = {}
        self._detected: dict[object, Box | None] = {}

    def models(self, recipe: str = "thesis", settings: Mapping[str, Any] | None = None) -> list[Model]:
        """One for each fold. Settings that differ only in what takes effect after training share the work."""
        checked = recipe_settings(recipe, settings)
        key = recipe, checked.for_training()
        examples = replace(self.examples, settings=checked)
        if key not in self._models:
            self._models[key] = [learn(recipe, examples.of(training)) for training, _ in self.splits]
        models = []
        for model, (training, _) in zip(self._models[key], self.splits):
            priors = {}
            if any(getattr(checked, name) != getattr(model.settings, name) for name in PRIOR_ONLY):
                priors = Structure.learn_priors(model.estimator.body, examples.of(training), checked)
            models.append(
                replace(model, settings=checked, learned=model.learned | under("estimator", priors))
            )
        return models

    def run(
        self,
        recipe: str = "thesis",
        settings: Mapping[str, Any] | None = None,
        boxes: Boxes = "detected",
        blind: Literal["prior", "mean_pose", "ceiling"] | None = None,
    ) -> Results:
        """Estimate every test person. `blind` gives a baseline that sees no image, or the snapped truth."""
        models, background = self.models(recipe, settings), self.examples.background
        people, shape = self.dataset.people, self.dataset.keypoints.shape[1:]
        blocks = np.repeat(np.arange(len(models)), [len(test.people) for _, test in self.splits])
        count = 1 if blind in ("mean_pose", "ceiling") else models[0].settings.samples
        shapes = [(4,), shape, (count, *shape), ()]
        results = Results(self.dataset, blocks, *(np.full((len(people), *one), np.nan) for one in shapes))
        for row, (person, image) in enumerate(self._each()):
            model = models[blocks[row]]
            if (box := self._box(model, person, image, boxes)) is None:
                continue
            start = process_time()
            if blind == "mean_pose":
                samples = mean_pose(model.skeleton, self.splits[blocks[row]][0].keypoints, [box])
            elif blind:
                samples = _without_image(model.estimator, person, image, box, blind)
            if blind:
                keypoints = samples[0]
            else:
                keypoints, samples, _, _ = model.estimator.propose(
                    image, box, background, count, model.settings.seed
                )
            results.seconds[row], results.boxes[row] = process_time() - start, box
            results.keypoints[row], results.samples[row, : len(samples)] = keypoints, samples
        return results

    def _each(self) -> Iterator[tuple[Person, np.ndarray]]:
        """Each person and their picture. Small sets stay in memory."""
        if len(self._pictures) == len(self.dataset.people):
            yield from self._pictures.items()
            return
        for person, image in self.examples.pictures(self.dataset):
            if image.nbytes * len(self.dataset.people) < 400e6:
                self._pictures[person] = image
            yield person, image

    def _box(self, model: Model, person: Person, image: np.ndarray, boxes: Boxes) -> Box | None:
        if boxes == "jittered":
            return jittered(person.box, np.random.default_rng([model.settings.seed, abs(person.id)]))
        if boxes == "true":
            return person.box
        # As in the thesis, false detections are pruned: each person gets the box that fits them best.
        key = person, model.recipe, model.settings.appearance, model.settings.foreground_threshold
        if key not in self._detected:
            found = model.find_boxes(image, self.examples.background)
            best = max(found, key=lambda box: iou(box, person.box), default=None)
            self._detected[key] = best if best and iou(best, person.box) >= _LEAST_OVERLAP else None
        return self._detected[key]


def jittered(box: Box, random: np.random.Generator) -> Box:
    """Moved and resized by up to a tenth of its width and of its height."""
    sides = np.array(box[2:])
    shift, growth = random.uniform(-0.1, 0.1, (2, 2)) * sides
    left, top, width, height = np.append(box[:2] + shift - growth / 2, sides + growth).tolist()
    return left, top, width, height


def _without_image(
    structure: Structure, person: Person, image: np.ndarray, box: Box, blind: str
) -> np.ndarray:
    body, window = structure.body, structure.window(image, box, None)
    if blind == "ceiling":
        truth = window.to_grid(body.skeleton.picture_sides(person.keypoints))
        return window.to_picture(body.keypoints(body.states(truth, 0), 0))[None]
    settings = structure.settings
    flat = np.zeros((*body.planes, *window.shape), np.float32)
    samples = Posterior(structure.prior, flat).sample(settings.samples, settings.seed, "prior")
    return window.to_picture(body.keypoints(samples.states, samples.views))[np.argsort(-samples.scores)]
