"""The stage that repeats Singh's experiments: variants of one LOOPS, and other recipes beside it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

import pslib
from pslib import parallel
from pslib.body.boxes import Box
from pslib.body.skeleton import HUMAN
from pslib.data.dataset import Dataset, Person
from pslib.data.pictures import read_people
from pslib.evaluation.measures import interval, landmark_errors, mean_pose, strict_pcp
from pslib.evaluation.timing import cpu_seconds_each, mediapipe_seconds
from pslib.loops.view import View
from pslib.model import Model
from pslib.settings import LoopsSettings, Section, Weight
from pslib.stages.loops_statistics import Estimate, resamples, spell
from pslib.workbench.sources import Data

Variant = tuple[tuple[str, Any], ...]  # changes to the settings

FEATURES = ("variance", "symmetry", "foreground")
REPORTED_SKIN_WEIGHT = 0.6
DEFAULT: Variant = ()
_TERMS = ("skin", *FEATURES, "midpoint", "offset")
_TIMED_PICTURES, _BLOCKS = 20, 10


class Params(Section):
    settings: LoopsSettings = LoopsSettings()
    small: dict[str, Any] = Field(default_factory=dict)
    small_people: int = Field(16, ge=2)
    most_people: int = Field(205, ge=2)
    skin_weights: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field((0.2, 0.4, 0.6, 0.8), min_length=1)
    feature_weights: tuple[Weight, ...] = Field((1.0, 5.0, 10.0), min_length=1)

    @model_validator(mode="after")
    def _check_small(self) -> Self:
        LoopsSettings(**self.small)
        return self


def variant(**weights: float) -> Variant:
    """The report's baseline, which has detectors and shape alone, with these terms added."""
    return tuple((f"{term}_weight", weights.get(term, 0.0)) for term in _TERMS)


def with_feature(feature: str, weight: float) -> Variant:
    """As in the report, a pairwise feature is tried on top of skin."""
    return variant(skin=REPORTED_SKIN_WEIGHT, **{feature: weight})


@dataclass(frozen=True, eq=False)
class Experiment:
    data: Data
    options: Params

    @cached_property
    def test(self) -> Dataset:
        return self.data.test.thinned(
            self.options.small_people if self.data.generated else self.options.most_people
        )

    @cached_property
    def model(self) -> Model:
        settings = self.options.settings.model_dump() | (self.options.small if self.data.generated else {})
        return pslib.train(self.data.train, "loops", {"loops": settings}, calibrate=False)

    @cached_property
    def whole_pictures(self) -> bool:
        """Photos of one person each are searched whole. Otherwise the label's box says who is meant."""
        return self.data.background is None and len(self.data.everyone.pictures) >= len(
            self.data.everyone.people
        )

    @cached_property
    def skin_weights(self) -> list[float]:
        return sorted({*self.options.skin_weights, REPORTED_SKIN_WEIGHT})

    @cached_property
    def blocks(self) -> np.ndarray:
        """(N,): frames of a video are resampled in runs, and other people by picture."""
        people, pictures = self.test.people, {one: number for number, one in enumerate(self.test.pictures)}
        if people[0].picture.frame is not None:
            return np.arange(len(people)) * _BLOCKS // len(people)
        return np.array([pictures[one.picture] for one in people])

    @cached_property
    def poses(self) -> dict[Variant, np.ndarray]:
        """(N, K, 2) for every variant. They share each picture's response maps."""
        variants = [
            DEFAULT,
            variant(),
            variant(midpoint=1),
            variant(offset=1),
            (*variant(), ("refine", False)),
        ]
        variants += [variant(skin=weight) for weight in self.skin_weights]
        variants += [
            with_feature(name, weight) for name in FEATURES for weight in self.options.feature_weights
        ]
        estimators, found = [self.estimator(one) for one in variants], []
        with parallel.one_thread():
            for person, image in parallel.progress(read_people(self.test), len(self.test.people), "Variants"):
                view = self.view(person, image)
                found.append([estimator.solve(view, 1, 0).keypoints for estimator in estimators])
        return dict(zip(variants, np.swapaxes(found, 0, 1)))

    def estimator(self, changes: Variant) -> Any:
        return self.model.with_settings({"loops": dict(changes)}).estimator

    def box(self, person: Person) -> Box | None:
        return None if self.whole_pictures else person.box

    def view(self, person: Person, image: np.ndarray) -> View:
        return self.model.estimator.look(image, self.box(person), self.data.background)

    def squares(self, changes: Variant) -> np.ndarray:
        """(N, K, 2) squared errors in x and y over the box's size, NaN where there is no label."""
        return landmark_errors(self.test.skeleton, self.poses[changes], self.test.keypoints) ** 2

    def error(self, changes: Variant, landmarks: list[int] | None = None) -> Estimate:
        """The report's measure: each landmark's RMS distance, averaged over these landmarks or all."""
        squares = self.squares(changes).sum(axis=-1)[:, slice(None) if landmarks is None else landmarks]
        sums, counts = self._resamples @ np.nan_to_num(squares), self._resamples @ ~np.isnan(squares)
        return np.sqrt(sums / np.ma.masked_equal(counts, 0)).mean(axis=1).filled(np.nan)

    def gain(self, changes: Variant, before: Variant, landmarks: list[int] | None = None) -> Estimate:
        """The percentage of `error` that a variant removes."""
        return 100 * (1 - self.error(changes, landmarks) / self.error(before, landmarks))

    def pcp(self, poses: np.ndarray) -> np.ndarray:
        return 100 * strict_pcp(self.test.skeleton, poses, self.test.keypoints)

    def pcp_text(self, poses: np.ndarray, before: np.ndarray | None = None) -> str:
        values = self.pcp(poses) - (0 if before is None else self.pcp(before))
        return spell(interval(values, self.blocks))

    def compare(self, rows: Mapping[str, Variant], before: Variant) -> pd.DataFrame:
        table = {
            name: {
                "RMS error (% of size)": 100 * self.error(changes)[0],
                "Error removed (%)": spell(self.gain(changes, before)),
                "Strict PCP": np.nanmean(self.pcp(self.poses[changes])),
                "Change in PCP": self.pcp_text(self.poses[changes], self.poses[before]),
            }
            for name, changes in rows.items()
        }
        return pd.DataFrame.from_dict(table, orient="index").rename_axis("Variant")

    def beside_recipes(self) -> pd.DataFrame:
        """The thesis's model cannot search a photo, so it and the mean pose always get the true box."""
        train, people, background = self.data.train, self.test.people, self.data.background
        boxed = not self.whole_pictures
        rows = {
            "loops": (boxed, self.poses[DEFAULT]),
            "loops, the report's baseline": (boxed, self.poses[variant()]),
            "mean pose": (True, mean_pose(train.skeleton, train.keypoints, [one.box for one in people])),
        }
        letter = "a" if background is None else "d"
        with_skin = pslib.train(train, "thesis", {"appearance": f"{letter}+skin"}, calibrate=False)
        models = {
            f"thesis ({letter})": (True, with_skin.with_settings({"appearance": letter})),
            f"thesis ({letter}) + skin": (True, with_skin),
        }
        if train.skeleton == HUMAN:
            models["fast, as shipped (other training data)"] = boxed, pslib.load()
        for name, (given, model) in models.items():
            with parallel.one_thread():
                found = [
                    model.estimate(image, person.box if given else None, background)
                    for person, image in read_people(self.test)
                ]
            missed = np.full_like(people[0].keypoints, np.nan)
            rows[name] = given, np.array([missed if pose is None else pose.keypoints for pose in found])
        table = {
            name: {
                "Given": "the true box" if given else "the whole picture",
                "Strict PCP": self.pcp_text(poses),
                "Over loops": self.pcp_text(poses, self.poses[DEFAULT]),
            }
            for name, (given, poses) in rows.items()
        }
        return pd.DataFrame.from_dict(table, orient="index").rename_axis("Recipe")

    def timing(self) -> dict[str, float]:
        """Mean CPU time for a person, and its ratio to MediaPipe's where that can be run on the photos."""
        cases = list(read_people(self.test.thinned(_TIMED_PICTURES)))
        seconds = cpu_seconds_each(
            lambda case: self.model.estimate(case[1], self.box(case[0]), self.data.background), cases
        ).mean()
        peer = mediapipe_seconds(image for _, image in cases) if self.whole_pictures else None
        return {"ms": 1000 * seconds} | ({"over_mediapipe": seconds / peer.static} if peer else {})

    @cached_property
    def _resamples(self) -> np.ndarray:
        return resamples(self.blocks)
