"""Train, save, load and use a model."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import ValidationError

from pslib.appearance.examples import Examples, mismatch
from pslib.body.boxes import Box, box_size, checked_box
from pslib.body.pose import Pose, Proposal
from pslib.body.skeleton import Sides, Skeleton
from pslib.body.truth import joint_errors, strict_pcp
from pslib.data.archive import SHIPPED, inside, read_archive, under, write_archive
from pslib.data.dataset import Dataset
from pslib.data.images import as_image
from pslib.errors import InputError, first_problem
from pslib.recipes import recipe_settings
from pslib.scene.detector import Detector
from pslib.selection.calibration import Calibration
from pslib.settings import AFTER_TRAINING, Settings
from pslib.structure import Structure, no_background

Image = np.ndarray | str | Path
FEWEST_PEOPLE = 5
_MOST_HELD_OUT = 150
_HOPELESS = 0.25  # of the usual score

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What was learned, and the settings that it runs with. Images are RGB arrays or paths."""

    recipe: str
    skeleton: Skeleton
    settings: Settings
    learned: dict[str, np.ndarray]

    @cached_property
    def estimator(self) -> Any:
        """A `Structure`, or `Loops` for that recipe."""
        return _estimator_of(self.recipe)(self.skeleton, self.settings, inside("estimator", self.learned))

    @property
    def sides(self) -> Sides:
        return self.estimator.sides

    @property
    def needs_background(self) -> bool:
        return self.estimator.needs_background

    @property
    def usual_score(self) -> float:
        """The mean `score` of the people that it was calibrated on: a yardstick for thresholds."""
        return float(self._calibration.usual)

    def estimate(
        self,
        image: Image,
        box: Box | None = None,
        background: Image | None = None,
        *,
        samples: int | None = None,
        seed: int | None = None,
    ) -> Pose | None:
        """The person in `box`: x, y, width, height. With no box, the most prominent one, or else None."""
        image, background = self.checked_pictures(image, background)
        if box is not None:
            return self._pose(image, checked_box(box, image.shape), background, samples, seed)
        return next(
            self._poses(image, self._boxes(image, background, False), background, samples, seed), None
        )

    def find_people(
        self,
        image: Image,
        background: Image | None = None,
        *,
        samples: int | None = None,
        seed: int | None = None,
    ) -> list[Pose]:
        """Everyone in the picture, best first."""
        image, background = self.checked_pictures(image, background)
        poses = self._poses(image, self._boxes(image, background), background, samples, seed)
        return sorted(poses, key=lambda pose: -pose.score)

    def find_boxes(self, image: Image, background: Image | None = None) -> list[Box]:
        """A box for everyone in the picture, the most prominent first."""
        image, background = self.checked_pictures(image, background)
        boxes = self._boxes(image, background)
        if boxes == [None]:
            return [pose.box for pose in self._poses(image, boxes, background)]
        return [box for box in boxes if box]

    def with_settings(self, changes: Mapping[str, Any]) -> Self:
        """A copy that runs differently. What takes effect in training cannot change."""
        settings = self.settings.changed(changes)
        if self.recipe != "loops":
            fixed = [
                name
                for name, value in settings
                if name not in AFTER_TRAINING and value != getattr(self.settings, name)
            ]
            if set(settings.appearance) - set(self.settings.appearance):
                fixed.append("appearance")
            if fixed:
                raise InputError(f"{fixed[0]}: this takes effect in training, so train again with it")
        return replace(self, settings=settings)

    def calibrated(
        self, labels: Dataset, background: Image | None = None, least: Calibration | None = None
    ) -> Self:
        """A copy whose `radius90` and `score` are true of these people. It must not have trained on them."""
        examples = Examples(labels, _background(background, labels), self.settings)
        random, proposals = np.random.default_rng(self.settings.seed), []
        for person, image in examples.pictures(labels):
            # Boxes in use are found or drawn, and never exact.
            size = box_size(person.box)
            left, top, right, bottom = random.normal(0, 0.02 * size, 4)
            width, height = np.maximum(
                [person.box[2] + right - left, person.box[3] + bottom - top], 0.05 * size
            )
            box = person.box[0] + left, person.box[1] + top, width, height
            proposals.append(self._propose(image, box, examples.background))
        found = np.array([one.keypoints for one in proposals])
        errors = joint_errors(self.skeleton, found, labels.keypoints, self.sides == labels.sides == "body")
        right = (
            np.ma.masked_invalid(strict_pcp(self.skeleton, found, labels.keypoints)).mean(axis=1).filled(0.5)
        )
        calibration = Calibration.fit(proposals, errors, right, least)
        return replace(self, learned=self.learned | under("calibration", calibration._asdict()))

    def save(self, path: str | Path) -> None:
        header = {"skeleton": self.skeleton.model_dump(), "settings": self.settings.model_dump()}
        write_archive(Path(path), {"recipe": self.recipe, **header}, self.learned)

    def checked_pictures(
        self, image: Image, background: Image | None
    ) -> tuple[np.ndarray, np.ndarray | None]:
        if background is None and self.needs_background:
            raise InputError(no_background(self.settings))
        rgb, empty = as_image(image), _background(background)
        if empty is not None and empty.shape != rgb.shape:
            raise InputError((f"{image}: " if isinstance(image, str | Path) else "") + mismatch(rgb, empty))
        return rgb, empty

    def _boxes(
        self, image: np.ndarray, background: np.ndarray | None, everyone: bool = True
    ) -> list[Box | None]:
        """None stands for the whole picture, which the estimator searches itself."""
        if (boxes := self.estimator.locate(image, background, everyone)) is not None:
            return boxes
        if background is None:
            return [None]
        detector = Detector(**inside("detector", self.learned))
        return [*detector.boxes(image, background, self.settings.foreground_threshold)]

    def _propose(
        self,
        image: np.ndarray,
        box: Box | None,
        background: np.ndarray | None,
        samples: int | None = None,
        seed: int | None = None,
    ) -> Proposal:
        given = {name: value for name, value in (("samples", samples), ("seed", seed)) if value is not None}
        settings = self.settings.changed(given) if given else self.settings
        # Asking to see a few samples must not make the pose worse.
        count = max(settings.samples, self.settings.samples)
        proposal = self.estimator.propose(image, box, background, count, settings.seed)
        return proposal._replace(samples=proposal.samples[: settings.samples])

    def _poses(self, image: np.ndarray, boxes: list[Box | None], *arguments: Any) -> Iterator[Pose]:
        """Some pose fits any whole picture, so there a hopeless one means that nobody is in it."""
        for box in boxes:
            pose = self._pose(image, box, *arguments)
            if box or pose.score > _HOPELESS * self.usual_score:
                yield pose

    def _pose(self, *arguments: Any) -> Pose:
        proposal, calibration = self._propose(*arguments), self._calibration
        score, radius90 = calibration.score(proposal), calibration.radius90(proposal)
        return Pose(self.skeleton, self.sides, proposal.keypoints, score, radius90, proposal.samples)

    @cached_property
    def _calibration(self) -> Calibration:
        return Calibration(**inside("calibration", self.learned))

    def __reduce__(self) -> tuple:
        return type(self), (self.recipe, self.skeleton, self.settings, self.learned)

    def __repr__(self) -> str:
        return f"<pslib model: {self.recipe}, {len(self.skeleton.keypoints)} keypoints, {self.sides} sides>"

    def _repr_html_(self) -> str:
        """The mean pose that it learned, beside its name."""
        means = self.learned.get("estimator/whole_body/means")
        if means is None:
            return f"<p>{escape(repr(self))}</p>"
        mean = 100 * means[self.learned["estimator/whole_body/heights"].argmax()].reshape(-1, 2)
        drawing = Pose(self.skeleton, self.sides, mean, 1.0, np.zeros(len(mean)), mean[None])._repr_svg_()
        evidence = " + ".join(self.settings.appearance)
        return f"{drawing}<p>{escape(repr(self))}<br>evidence: {escape(evidence)}</p>"


def load(path: str | Path | None = None) -> Model:
    """A saved model, or with no path the one that ships in the package."""
    path = SHIPPED if path is None else Path(path)
    header, learned = read_archive(path)
    try:
        skeleton, settings = Skeleton(**header["skeleton"]), Settings(**header["settings"])
        model = Model(header["recipe"], skeleton, settings, learned)
        _ = model.estimator, model._calibration, Detector(**inside("detector", learned))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: a damaged model: {first_problem(error)}") from None
    except KeyError, TypeError, ValueError, IndexError:
        raise InputError(f"{path}: a damaged model: some of what it learned is missing") from None
    return model


def train(
    labels: Dataset | str | Path,
    recipe: str = "thesis",
    settings: Mapping[str, Any] | None = None,
    *,
    background: Image | None = None,
    held_out: Dataset | None = None,
    unconfirmed: bool = False,
    calibrate: bool = True,
) -> Model:
    """Learn a model from labelled people. `settings` changes the recipe's, and keys may be dotted.

    Uncertainty is calibrated on `held_out`. Without it, a first model is calibrated on a fifth of the
    people and learns from others, and the final one learns from all.
    """
    from pslib.data.labels import read_labels

    checked = recipe_settings(recipe, settings)
    dataset = labels if isinstance(labels, Dataset) else read_labels(labels)
    dataset = _usable(dataset, dataset.name if isinstance(labels, Dataset) else str(labels), unconfirmed)
    examples = Examples(dataset, _background(background, dataset), checked)
    if held_out is not None:
        return learn(recipe, examples).calibrated(held_out, examples.background)
    return learn_and_calibrate(recipe, examples) if calibrate else learn(recipe, examples)


def learn(recipe: str, examples: Examples) -> Model:
    """A model whose uncertainty is not calibrated."""
    skeleton, settings = examples.dataset.skeleton, examples.settings
    learned = under("estimator", _estimator_of(recipe).learn(examples, settings))
    learned |= under("detector", Detector.learn(examples)._asdict())
    return Model(
        recipe, skeleton, settings, learned | under("calibration", Calibration.unfitted(skeleton)._asdict())
    )


def learn_and_calibrate(recipe: str, examples: Examples) -> Model:
    dataset, count = examples.dataset, len(examples.dataset.people)
    # Neighbours in time are near copies, so people are held out in two unbroken runs.
    run = min(max(count // 10, 1), _MOST_HELD_OUT // 2)
    held = dataset.with_people([*dataset.people[count // 3 :][:run], *dataset.people[-run:]])
    others = dataset.apart_from(held)
    if 2 * len(others.people) < count:  # a short clip, or a crowd: too few people are far from those
        others = dataset.with_people(one for one in dataset.people if one not in held.people)
    first = learn(recipe, examples.of(others)).calibrated(held, examples.background, _inherited(examples))
    final = learn(recipe, replace(examples, earlier=inside("estimator", first.learned)))
    return replace(final, learned=final.learned | under("calibration", inside("calibration", first.learned)))


def _inherited(examples: Examples) -> Calibration | None:
    """The shipped model's calibration, for a model that starts from it.

    Held-out people from one clip are so like the others that their errors promise too much.
    """
    if "learned" not in examples.settings.appearance or examples.settings.network.start != "shipped":
        return None
    shipped = load()
    factors = dict(zip(shipped.skeleton.keypoints, shipped._calibration.factors))
    usual, names = shipped._calibration.factors.mean(), examples.dataset.skeleton.keypoints
    return shipped._calibration._replace(factors=np.array([factors.get(name, usual) for name in names]))


def _usable(dataset: Dataset, name: str, unconfirmed: bool) -> Dataset:
    confirmed = [one for one in dataset.people if one.confirmed or unconfirmed]
    people = [one for one in confirmed if box_size(one.box) > 0 and np.isfinite(one.keypoints).sum() >= 4]
    left_out = [
        f"{count} {reason}"
        for count, reason in (
            (len(dataset.people) - len(confirmed), "unconfirmed"),
            (len(confirmed) - len(people), "with fewer than two labelled joints"),
        )
        if count
    ]
    note = f"left out {' and '.join(left_out)}"
    if len(people) < FEWEST_PEOPLE:
        shortage = f"training needs at least {FEWEST_PEOPLE} labelled people, and there are {len(people)}"
        raise InputError(f"{name}: {shortage}" + (f" ({note})" if left_out else ""))
    if left_out:
        log.warning("%s: %s", name, note)
    return replace(dataset, people=tuple(people))


def _background(background: Image | None, dataset: Dataset | None = None) -> np.ndarray | None:
    if background is None and dataset is not None:
        background = dataset.background
    if isinstance(background, str | Path):
        from pslib.data.pictures import read_background

        return read_background(background)
    return None if background is None else as_image(background)


def _estimator_of(recipe: str) -> Any:
    if recipe == "loops":
        from pslib.loops.estimator import Loops

        return Loops
    return Structure
