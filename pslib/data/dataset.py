"""Labelled people in pictures, whatever file they came from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np

from pslib.body.boxes import Box
from pslib.body.skeleton import Sides, Skeleton

Facing = Literal["left", "right", "front", "back"]  # left and right are the picture's
GAP = 25  # frames; nearer ones are near copies of each other


@dataclass(frozen=True)
class Picture:
    """An image file, or one 0-based frame of a video file."""

    path: Path
    frame: int | None = None


@dataclass(frozen=True, eq=False)
class Person:
    id: int
    picture: Picture
    keypoints: np.ndarray  # (K, 2), 0-based; NaN where a joint has no label
    hidden: np.ndarray  # (K,): true where a joint is flagged as hidden, or has no label
    box: Box
    facing: Facing | None = None
    confirmed: bool = True
    track_id: int | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """People are in time order where there is one. `pictures` includes those with nobody in them."""

    name: str
    skeleton: Skeleton
    sides: Sides
    pictures: tuple[Picture, ...]
    people: tuple[Person, ...]
    background: Path | None = None  # an image of the empty scene, or a video whose median is one

    def with_people(self, people: Iterable[Person]) -> Self:
        """The same set with only these people, and only their pictures."""
        people = tuple(people)
        return replace(self, people=people, pictures=tuple(dict.fromkeys(one.picture for one in people)))

    def thinned(self, count: int) -> Self:
        """At most `count` people, evenly spread over the set."""
        chosen = np.linspace(0, len(self.people) - 1, min(count, len(self.people))).round().astype(int)
        return self.with_people(self.people[index] for index in chosen)

    def apart_from(self, other: Self) -> Self:
        """Only the people who are in none of the other's pictures, nor in a frame near one."""
        near = {
            (picture.path, None if picture.frame is None else picture.frame + offset)
            for picture in other.pictures
            for offset in range(-GAP, GAP + 1)
        }
        return self.with_people(
            one for one in self.people if (one.picture.path, one.picture.frame) not in near
        )

    @property
    def keypoints(self) -> np.ndarray:
        """(N, K, 2)"""
        return np.array([one.keypoints for one in self.people]).reshape(-1, len(self.skeleton.keypoints), 2)

    @property
    def hidden(self) -> np.ndarray:
        """(N, K)"""
        return np.array([one.hidden for one in self.people], bool).reshape(-1, len(self.skeleton.keypoints))

    def __repr__(self) -> str:
        return (
            f"<pslib data set {self.name}: {len(self.people)} people in {len(self.pictures)} pictures, "
            f"{len(self.skeleton.keypoints)} keypoints, {self.sides} sides>"
        )

    def _repr_html_(self) -> str:
        from pslib.data.preview import dataset_html

        return dataset_html(self)
