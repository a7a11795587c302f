"""Finished stretches on disk, so that an interrupted run can go on."""

import logging
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from pslib.body.pose import Pose
from pslib.body.skeleton import Sides, Skeleton
from pslib.data.files import atomic
from pslib.errors import InputError
from pslib.scene.tracks import Sighting
from pslib.video.following import Seen

log = logging.getLogger(__name__)


class Journal:
    """A folder beside the output. `key` stands for everything that the stretches depend on."""

    def __init__(self, output: Path, key: str, skeleton: Skeleton, sides: Sides) -> None:
        self.folder = output.with_name(f"{output.name}.progress")
        self._key, self._skeleton, self._sides = key, skeleton, sides
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"{self.folder}: this name is needed for a folder that keeps the run's progress")
        if any(key not in path.name for path in self.folder.glob("stretch-*.npz")):
            log.warning("%s: progress with another video, model or setting is not used", self.folder)

    def write(self, number: int, stretch: list[Seen]) -> None:
        sightings = [one for frame in stretch for one in frame.sightings]
        poses = [one.pose for one in sightings]
        with atomic(self._path(number)) as temporary:
            np.savez(
                temporary,
                times=np.array([frame.time for frame in stretch], float),
                frames=np.array([(*frame.size, frame.fixed, len(frame.sightings)) for frame in stretch], int),
                keypoints=np.array([pose.keypoints for pose in poses]),
                scores=np.array([pose.score for pose in poses]),
                radii=np.array([pose.radius90 for pose in poses]),
                sample_counts=np.array([len(pose.samples) for pose in poses], int),
                samples=np.array([sample for pose in poses for sample in pose.samples], np.float32),
                colours=np.array([one.colours for one in sightings]),
            )

    def read(self, number: int) -> list[Seen] | None:
        """None if the stretch is not there, or was cut short by a loss of power."""
        try:
            with np.load(self._path(number)) as file:
                arrays = dict(file)
        except FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile:
            return None
        shape = (-1, len(self._skeleton.keypoints), 2)
        samples = np.split(arrays["samples"].reshape(shape), np.cumsum(arrays["sample_counts"]))
        poses = zip(arrays["keypoints"], arrays["scores"].tolist(), arrays["radii"], samples)
        sightings = (
            Sighting(Pose(self._skeleton, self._sides, *values), colours)
            for values, colours in zip(poses, arrays["colours"])
        )
        return [
            Seen(
                None if np.isnan(time) else time,
                (width, height),
                bool(fixed),
                [next(sightings) for _ in range(count)],
            )
            for time, (width, height, fixed, count) in zip(
                arrays["times"].tolist(), arrays["frames"].tolist()
            )
        ]

    def remove(self) -> None:
        for path in (*self.folder.glob("stretch-*.npz"), *self.folder.glob(".*.partial.npz")):
            path.unlink()
        with suppress(OSError):  # the user has put something there
            self.folder.rmdir()

    def _path(self, number: int) -> Path:
        return self.folder / f"stretch-{self._key}-{number:06d}.npz"
