"""What the reader of any label format gives: people with the file's own keypoints, in the file's order."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pslib.body.boxes import Box, joint_box
from pslib.body.skeleton import Sides, Skeleton
from pslib.data.dataset import Person, Picture

DEEPLABCUT_TABLES = "labeled-data/*/CollectedData*.csv"


@dataclass(frozen=True, eq=False)
class LabelFile:
    path: Path
    names: tuple[str, ...]  # empty if the file holds only boxes
    pictures: tuple[Picture, ...]
    people: tuple[Person, ...]
    edges: tuple[tuple[str, str], ...] = ()
    skeleton: Skeleton | None = None  # only files that pslib wrote hold a whole one
    sides: Sides = "body"
    background: Path | None = None
    picture_ids: dict[Picture, int | str] = field(default_factory=dict)
    sizes: dict[Picture, tuple[float, float]] = field(default_factory=dict)  # as the file states them
    radii: dict[int, list[float]] = field(default_factory=dict)  # each estimate's `radius90`, by id
    name: str | None = None  # of a named data set

    @property
    def scene(self) -> Path | None:
        """The background that the file names, or else the one video that all of its labels are in."""
        one_video = len({one.path for one in self.pictures}) == 1 and self.pictures[0].frame is not None
        return self.background or (self.pictures[0].path if one_video else None)

    @property
    def files(self) -> set[Path]:
        """All that an output must not overwrite."""
        tables = self.path.glob(DEEPLABCUT_TABLES) if self.path.is_dir() else [self.path]
        return {*tables, *(one.path for one in self.pictures), *filter(None, [self.background])}

    @property
    def keypoints(self) -> np.ndarray:
        """(N, K, 2)"""
        return np.reshape([one.keypoints for one in self.people], (len(self.people), len(self.names), 2))


def from_flags(points: np.ndarray, flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(K, 2) points with COCO's flags (0 unlabelled, 1 hidden, 2 visible) -> keypoints and hidden."""
    unlabelled = ~(flags > 0) | ~np.isfinite(points).all(axis=-1)
    return np.where(unlabelled[:, None], np.nan, points), unlabelled | (flags == 1)


def box_round(keypoints: np.ndarray) -> Box:
    """The joints' box, which is empty if no joint is labelled."""
    return (0.0, 0.0, 0.0, 0.0) if np.isnan(keypoints).all() else joint_box(keypoints)
