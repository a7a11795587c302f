"""Search a whole picture for people of any size, with no box (thesis §5.2.3). See docs/search.md."""

from __future__ import annotations  # or Jupyter's help fails on the types that are not imported

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import cv2
import numpy as np

from pslib.appearance.pixels import colour_difference
from pslib.appearance.source import Source
from pslib.appearance.window import Window
from pslib.body.boxes import Box, box_size, joint_box
from pslib.errors import InputError
from pslib.inference.posterior import NoPoseFits, Posterior
from pslib.scene.choosing import Candidates, choose, is_within, merits_of, without_others
from pslib.scene.detector import blobs
from pslib.scene.regions import near_foreground, tiles

if TYPE_CHECKING:
    from pslib.model import Model
    from pslib.structure import Structure

LEAST_SCORE = 1.0  # nats
SIZE_STEP = 1.18  # a pose stretches about half of this either way
MOST_STATES = 500_000_000  # in one picture, over all sizes
# The smallest person by default, over the root of the picture's area. Any clutter has edges for a small one.
_SMALLEST_WITH_BACKGROUND, _SMALLEST_WITHOUT = 0.12, 0.3
_MOST_PEAKS_WITH_BACKGROUND, _MOST_PEAKS_WITHOUT = 400, 20  # in one window
_FORBIDDEN = -1000.0  # log evidence
_NARROWEST = 0.4  # of a box's size: room for limbs that the best pose folded in
# Flatter evidence lets some samples put a limb on foreground that the best pose leaves unexplained.
_RESCORING = {"tree": 0, "overlap": 0, "unexplained": 40, "clothing": 0, "whole_body": 0.2}
_BY_RATIO = {"density": "ratio", "sharpness": 0.5, "selection": "rescored", "rescoring": _RESCORING}


class Found(NamedTuple):
    keypoints: np.ndarray  # (K, 2) picture pixels, on picture sides
    score: float  # the pose's merit, in nats; comparable across sizes
    size: float  # the size, of those sought, that fitted best

    @property
    def box(self) -> Box:
        return joint_box(self.keypoints)


def search_picture(
    model: Model,
    image: np.ndarray | str | Path,
    background: np.ndarray | str | Path | None = None,
    *,
    sizes: Sequence[float] | None = None,
    ground_line: float | None = None,
    prune: bool = True,
    least_score: float = LEAST_SCORE,
) -> list[Found]:
    """Everyone whom a model of the recipe `thesis` can find, best first.

    `sizes` are people's heights in pixels. Knees must lie below the row `ground_line`. With `prune`
    and a background, only the surroundings of the foreground are searched.
    """
    if model.recipe != "thesis" or any(
        type(one).locate is not Source.locate for one in model.estimator.sources
    ):
        raise InputError(f"this {model.recipe} model finds people in its own way: use its find_people")
    search, (rgb, empty) = model.estimator.search, model.checked_pictures(image, background)
    return search.people(rgb, empty, sizes, ground_line, prune, least_score)


def sizes_between(smallest: float, largest: float) -> list[float]:
    """Sizes that are at most `SIZE_STEP` apart."""
    count = int(np.ceil(np.log(largest / smallest) / np.log(SIZE_STEP))) + 1
    return np.geomspace(smallest, largest, count).tolist()


class Search:
    """A search by this structure's evidence as it is. `Search.by_ratio` is the one to use."""

    def __init__(self, structure: Structure) -> None:
        self.structure, self.body, self.grid = structure, structure.body, structure.settings.grid
        # The root keeps its full length: a body that shrinks as a whole is the next size down.
        full = np.abs(np.subtract(self.grid.scales, 1)).argmin()
        self.prior = replace(structure.prior, root_scale=np.eye(len(self.grid.scales))[full])

    @classmethod
    def by_ratio(cls, structure: Structure) -> Self:
        """With likelihood ratios, whatever the model's `density`: they alone compare across sizes."""
        return cls(
            type(structure)(structure.body.skeleton, structure.settings.changed(_BY_RATIO), structure.learned)
        )

    def people(
        self,
        image: np.ndarray,
        background: np.ndarray | None,
        sizes: Sequence[float] | None = None,
        ground_line: float | None = None,
        prune: bool = True,
        least_score: float = LEAST_SCORE,
    ) -> list[Found]:
        """As `search_picture`, for RGB arrays of one shape."""
        if not least_score > 0:
            raise InputError(f"least_score must be above 0, and not {least_score}")
        candidates = self.candidates(image, background, sizes, ground_line, prune)
        choices = choose(candidates, self.foreground(image, background), least_score)
        settings, found = self.structure.settings, list[Found]()
        for choice in choices:
            alone = (
                image
                if background is None
                else without_others(image, background, candidates, choices, choice)
            )
            pose = self.structure.propose(
                alone, _widened(choice.box), background, settings.samples, settings.seed
            )
            person = Found(pose.keypoints, choice.merit, float(candidates.sizes[choice.candidate]))
            # Sampling may still draw a pose onto a neighbour who has been found.
            if not any(is_within(person.box, other.box) for other in found):
                found.append(person)
        return sorted(found, key=lambda person: -person.score)

    def most_prominent(self, image: np.ndarray) -> list[Box]:
        """One box, or none. With no background, the runners-up are clutter more often than people."""
        return [_widened(one.box) for one in choose(self.candidates(image, None), None, LEAST_SCORE)[:1]]

    def candidates(
        self,
        image: np.ndarray,
        background: np.ndarray | None,
        sizes: Sequence[float] | None = None,
        ground_line: float | None = None,
        prune: bool = True,
        least_score: float = 0.0,
    ) -> Candidates:
        """The best pose at each peak of the score, for every size."""
        most = _MOST_PEAKS_WITHOUT if background is None else _MOST_PEAKS_WITH_BACKGROUND
        found = [Candidates.none(self.body.skeleton)]
        for window in self.windows(image, background, sizes, prune):
            found.append(self.peaks(window, ground_line, least_score, most))
        return Candidates(*map(np.concatenate, zip(*found)))

    def presence(self, image: np.ndarray, box: Box, background: np.ndarray | None) -> float:
        """The merit of the best pose in a box: high only if it holds one whole person, of the box's size."""
        window = Window(image, box, background, self.grid, self.structure.settings.box_margin)
        peaks = self.peaks(window, None, -np.inf, _MOST_PEAKS_WITHOUT)
        return float(merits_of(peaks, self.foreground(image, background)).max(initial=-np.inf))

    def peaks(self, window: Window, ground_line: float | None, least_score: float, most: int) -> Candidates:
        body, posterior = self.body, Posterior(self.prior, self._evidence(window, ground_line))
        try:  # counted from the likeliest pose, a score of 0 is no evidence either way
            scores = posterior.best_scores() - self.prior.likeliest
        except NoPoseFits:
            return Candidates.none(body.skeleton)
        cells = np.argwhere((scores > least_score) & (scores == cv2.dilate(scores, np.ones((3, 3)))))
        cells = cells[np.argsort(-scores[*cells.T], kind="stable")[:most]]
        if not len(cells):
            return Candidates.none(body.skeleton)
        states, views, _ = posterior.best_at(cells)
        keypoints = body.keypoints(states, views)
        outlines = body.outlines(*body.skeleton.segments(keypoints), body.template_of[views])
        sizes = np.full(len(cells), box_size(window.box))
        return Candidates(scores[*cells.T], sizes, window.to_picture(keypoints), window.to_picture(outlines))

    def windows(
        self, image: np.ndarray, background: np.ndarray | None, sizes: Sequence[float] | None, prune: bool
    ) -> Iterator[Window]:
        sizes = self._checked(sizes, image.shape, background is not None)
        patches = None
        if prune and background is not None:
            patches = blobs(image, background, self.structure.settings.foreground_threshold, whole=True)
        for size in sizes:
            whole = (0, 0, image.shape[1], image.shape[0])
            for region in [whole] if patches is None else near_foreground(patches, size):
                for tile in tiles(region, size, self.grid, image.shape):
                    yield Window(
                        image, (0, 0, 0, size), background, self.grid, 0, tile, planes=self.prior.planes
                    )

    def _evidence(self, window: Window, ground_line: float | None) -> np.ndarray:
        evidence = self.structure.summed_evidence(window)
        if ground_line is not None:
            if not np.isfinite(ground_line) or not self.knees:
                raise InputError("ground_line must be a row of the picture, and needs a skeleton with knees")
            rows = np.ceil((ground_line - window.origin[1]) * window.scale / self.grid.step)
            evidence[self.body.template_of[:, self.knees], :, :, : int(np.clip(rows, 0, window.shape[0]))] = (
                _FORBIDDEN
            )
        return evidence

    def foreground(self, image: np.ndarray, background: np.ndarray | None) -> np.ndarray | None:
        if background is None:
            return None
        return colour_difference(image, background) >= self.structure.settings.foreground_threshold

    @cached_property
    def knees(self) -> list[int]:
        """The parts that are anchored at a knee."""
        parts = self.body.skeleton.parts
        return [number for number, part in enumerate(parts) if "knee" in part.start[0].lower()]

    def _checked(
        self, sizes: Sequence[float] | None, shape: tuple[int, ...], background: bool
    ) -> list[float]:
        (height, width), grid = shape[:2], self.grid
        if sizes is None:
            share = _SMALLEST_WITH_BACKGROUND if background else _SMALLEST_WITHOUT
            return sizes_between(share * np.sqrt(height * width), max(height, width))
        try:
            values = np.unique(np.asarray(sizes, float))
        except TypeError, ValueError:
            values = np.empty(0)
        if not len(values) or not ((values >= 8) & (values <= 20 * max(height, width))).all():
            raise InputError(
                f"sizes are people's heights in pixels, from 8 to about the picture's, and not {sizes!r}"
            )
        cells = height * width * ((grid.person_height / grid.step / values) ** 2).sum()
        if (states := cells * grid.orientations * len(grid.scales)) > MOST_STATES:
            raise InputError(
                f"these sizes give a {width}×{height} picture {states:,.0f} states, and the limit is "
                f"{MOST_STATES:,}; leave out the smallest, or crop the picture"
            )
        return values.tolist()


def _widened(box: Box) -> Box:
    sides = np.maximum(box[2:], _NARROWEST * box_size(box))
    return (*(box[:2] + (box[2:] - sides) / 2).tolist(), *sides.tolist())
