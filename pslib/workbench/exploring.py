"""What the explorer computes and draws. It uses OpenCV, as matplotlib would be too slow to feel live."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import cv2
import numpy as np

from pslib.appearance.examples import Examples
from pslib.appearance.source import Arrays
from pslib.appearance.window import Window
from pslib.body.truth import strict_pcp
from pslib.data.dataset import Dataset, Person
from pslib.data.overlay import draw_keypoints
from pslib.data.pictures import read_people
from pslib.settings import Settings
from pslib.structure import Structure
from pslib.workbench.comparing import applicable, shipped_model
from pslib.workbench.figures import spaced
from pslib.workbench.sources import Data

LEARNED = "learned"
EVIDENCE_RANGE = 10.0  # nats below a part's best that the colours span
_SAMPLES_DRAWN = 30
_LARGE, _SMALL = 260, 140  # the longer side of a panel, in pixels


class View(NamedTuple):
    """RGB panels by their captions, and the facts behind them."""

    poses: dict[str, np.ndarray]
    evidence: dict[str, np.ndarray]
    marginals: dict[str, np.ndarray]
    states: int
    right: np.ndarray  # (P,) by strict PCP
    view_probabilities: dict[str, float]


@dataclass(frozen=True, eq=False)
class _InMemory(Examples):
    """A new grid needs new windows, and must not wait for a video to be decoded."""

    images: dict[Person, np.ndarray] = field(default_factory=dict)

    def pictures(self, wanted: Dataset) -> Iterator[tuple[Person, np.ndarray]]:
        return ((person, self.images[person]) for person in wanted.people)


class Exploration:
    """Learns from a few people of the training split, and looks at people of the test split."""

    def __init__(self, data: Data, settings: Settings, labels: int = 30, people: int = 24) -> None:
        training = data.train.thinned(labels)
        self.data, self.settings, self.skeleton = data, applicable(settings, data), training.skeleton
        self._examples = _InMemory(training, data.background, settings, images=dict(read_people(training)))
        self.people = list(read_people(data.test.thinned(people)))
        self.shipped = shipped_model(data)
        self._learned = lru_cache(maxsize=64)(self._learn)

    def structure(self, changes: Mapping[str, Any]) -> Structure:
        settings = self.settings.changed(changes)
        if self.shipped and LEARNED in settings.appearance:  # its network, under a prior from these labels
            own = self.shipped.settings.model_dump(
                include={"views", "share_templates", "sharpness", "network"}
            )
            settings = settings.changed(own | {"network.polish": False})
        learned = self._learned(settings.for_training())
        body, examples = (
            Structure(self.skeleton, settings, learned).body,
            replace(self._examples, settings=settings),
        )
        return Structure(self.skeleton, settings, learned | Structure.learn_priors(body, examples, settings))

    def view(self, number: int, changes: Mapping[str, Any]) -> View:
        """Person `number`, from 0, under the settings with these changes."""
        structure, (person, image) = self.structure(changes), self.people[number]
        settings, body = structure.settings, structure.body
        window = structure.window(image, person.box, self.data.background)
        posterior = structure.posterior(window)
        samples = posterior.sample(settings.samples, settings.seed, settings.view_choice)
        chosen = structure.select(window, samples).keypoints
        drawn = window.to_picture(body.keypoints(samples.states, samples.views)[:_SAMPLES_DRAWN])
        poses = {
            "labels": self.skeleton.picture_sides(person.keypoints)[None],
            f"{len(drawn)} samples": drawn,
            "chosen pose": chosen[None],
        }

        evidence = posterior.evidence.max(axis=(1, 2))[
            body.template_of[posterior.view_probabilities.argmax()]
        ]
        evidence = 1 + (evidence - evidence.max(axis=(1, 2), keepdims=True)) / EVIDENCE_RANGE
        marginals = posterior.marginals().sum(axis=(1, 2))
        marginals = np.sqrt(marginals / marginals.max(axis=(1, 2), keepdims=True))
        names = [spaced(part.name) for part in self.skeleton.parts]
        return View(
            {caption: self._with_poses(window, keypoints) for caption, keypoints in poses.items()},
            dict(zip(names, _heat_maps(window, evidence))),
            dict(zip(names, _heat_maps(window, marginals))),
            window.states,
            strict_pcp(self.skeleton, chosen[None], person.keypoints[None])[0],
            dict(zip(body.views, posterior.view_probabilities.tolist())),
        )

    def _learn(self, for_training: str) -> Arrays:
        settings = Settings.model_validate_json(for_training)
        others = tuple(name for name in settings.appearance if name != LEARNED)
        settings = settings.model_copy(update={"appearance": others})
        learned = Structure.learn(replace(self._examples, settings=settings), settings)
        return self.shipped.estimator.learned | learned if self.shipped else learned

    def _with_poses(self, window: Window, poses: np.ndarray) -> np.ndarray:
        """Many poses are drawn faintly, so that where they agree stands out."""
        picture, zoom = _zoomed(window, _LARGE)
        canvas = picture.copy()
        for keypoints in (window.to_grid(poses) + window.pad + 0.5) * zoom - 0.5:
            layer = canvas.copy()
            draw_keypoints(layer, self.skeleton, keypoints)
            opacity = max(1 / len(poses), 0.25)
            cv2.addWeighted(layer, opacity, canvas, 1 - opacity, 0, dst=canvas)
        return canvas


def _zoomed(window: Window, side: int) -> tuple[np.ndarray, float]:
    zoom = side / max(window.rgb.shape[:2])
    return cv2.resize(window.rgb, None, fx=zoom, fy=zoom), zoom


def _heat_maps(window: Window, values: np.ndarray) -> Iterator[np.ndarray]:
    """Each of the (P, rows, columns) maps, from 0 to 1, in colour over the picture in grey."""
    picture, zoom = _zoomed(window, _SMALL)
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    cell, corner = window.grid.step * zoom, (window.pad + 0.5) * zoom - 0.5
    matrix = np.array([[cell, 0, corner], [0, cell, corner]])
    for levels in (255 * values.clip(0, 1)).astype(np.uint8):
        placed = cv2.warpAffine(levels, matrix, grey.shape[1::-1], flags=cv2.INTER_NEAREST)
        colours = cv2.cvtColor(cv2.applyColorMap(placed, cv2.COLORMAP_CIVIDIS), cv2.COLOR_BGR2RGB)
        yield cv2.addWeighted(colours, 0.75, grey, 0.25, 0)
