"""Labelled people, ready to learn from."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from pslib.appearance.window import Window
from pslib.body.boxes import box_size
from pslib.body.fitting import view_of
from pslib.data.dataset import Dataset, Person
from pslib.data.pictures import read_people
from pslib.errors import InputError
from pslib.settings import Settings


class Example(NamedTuple):
    person: Person
    window: Window  # it has `rgb` and `difference`, but not the whole picture
    keypoints: np.ndarray  # (K, 2) grid pixels on picture sides, NaN where hidden
    view: int


@dataclass(frozen=True, eq=False)
class Examples:
    """Copies made with `replace` or `of` share their windows, so folds and sweeps read each picture once."""

    dataset: Dataset
    background: np.ndarray | None
    settings: Settings
    earlier: dict[str, np.ndarray] | None = None  # what the same learner made of most of these people
    shared: dict[object, dict] = field(default_factory=dict)

    def of(self, dataset: Dataset) -> Self:
        return replace(self, dataset=dataset)

    def at_most(self, count: int) -> Self:
        return self.of(self.dataset.thinned(count))

    def keypoints_and_views(self) -> tuple[np.ndarray, np.ndarray]:
        """(N, K, 2) grid pixels from the centre of each box, as in `Example`, and (N,). Reads no picture."""
        people, skeleton = self.dataset.people, self.dataset.skeleton
        boxes = np.array([one.box for one in people])[:, None]
        sizes = np.array([box_size(one.box) for one in people])[:, None, None]
        keypoints = (self.dataset.keypoints - boxes[..., :2] - boxes[..., 2:] / 2) / sizes
        order = skeleton.picture_order(keypoints)[..., None]
        known = np.take_along_axis(keypoints, order, axis=1) * self.settings.grid.person_height
        views = np.zeros(len(people), int)
        if self.settings.views > 1:
            views[:] = [view_of(skeleton, points, one.facing) for points, one in zip(known, people)]
        return np.where(
            np.take_along_axis(self.dataset.hidden[..., None], order, axis=1), np.nan, known
        ), views

    def pictures(self, wanted: Dataset) -> Iterator[tuple[Person, np.ndarray]]:
        """Each person with their whole picture, which is known to match the background."""
        for person, image in read_people(wanted):
            if self.background is not None and self.background.shape != image.shape:
                raise InputError(f"{person.picture.path}: {mismatch(image, self.background)}")
            yield person, image

    def __iter__(self) -> Iterator[Example]:
        grid, margin = self.settings.grid, self.settings.box_margin
        windows = self.shared.setdefault((grid, margin), {})
        missing = self.dataset.with_people(one for one in self.dataset.people if one not in windows)
        for person, image in self.pictures(missing):
            windows[person] = Window(image, person.box, self.background, grid, margin)
            windows[person].forget_picture()
        for person, keypoints, view in zip(self.dataset.people, *self.keypoints_and_views()):
            centre = (np.array(windows[person].shape[::-1]) - 1) * grid.step / 2
            yield Example(person, windows[person], keypoints + centre, int(view))


def mismatch(image: np.ndarray, background: np.ndarray) -> str:
    picture, empty = (f"{one.shape[1]}×{one.shape[0]}" for one in (image, background))
    return f"the picture is {picture}, but the background is {empty}"
