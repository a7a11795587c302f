"""Estimate the poses in many pictures. A bad one is reported, and the rest are done."""

import logging
import os
import sys
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np

from pslib import parallel
from pslib.appearance.examples import mismatch
from pslib.body.boxes import Box
from pslib.body.pose import Pose
from pslib.data.dataset import Picture
from pslib.data.files import canonical, file_version, pair_files, parse_assignments
from pslib.data.images import is_image, list_images, read_image, write_image
from pslib.data.labelfile import LabelFile
from pslib.data.overlay import draw_poses
from pslib.data.pictures import PictureReader, read_background
from pslib.data.predictions import Estimates
from pslib.errors import InputError
from pslib.model import Model, load

# Seconds of work left. Workers start at once where they can be forked, and elsewhere in about a second.
_WORKERS_PAY_FROM = 0.4 if sys.platform == "linux" else 2.5
_CHUNK_SECONDS = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What is the same for every picture. It is small, as each worker loads the files for itself."""

    model_file: Path | None = None
    settings: tuple[str, ...] = ()  # name=value
    background: Path | None = None
    everyone: bool = False
    samples: int | None = None
    seed: int | None = None

    @property
    def model(self) -> Model:
        return _load(self.model_file, self.settings, self.model_file and file_version(self.model_file))


@dataclass(frozen=True)
class Task:
    picture: Picture
    boxes: dict[int, Box] | None = None  # by id; None to search the picture
    track_ids: dict[int, int | None] = field(default_factory=dict)
    picture_id: int | str | None = None
    drawing: Path | None = None


@dataclass(frozen=True)
class Outcome:
    estimates: Estimates | None  # None if nothing came of the picture
    problems: list[str]


def find_files(inputs: Sequence[Path]) -> list[Path]:
    """Files as they are given, and the images in and under folders; each once."""
    files = []
    for path in inputs:
        if not (found := list_images(path) if path.is_dir() else [path]):
            raise InputError(f"{path}: this folder holds no images; a video is given by its own name")
        files += found
    return list(dict.fromkeys(map(canonical, files)))


def picture_tasks(files: Sequence[Path]) -> list[Task]:
    return [Task(Picture(path)) for path in files]


def box_tasks(labels: LabelFile, inputs: Sequence[Path]) -> list[Task]:
    """A task for each labelled picture that is among the inputs, or that is missing from one of them."""
    files, folders = find_files(inputs), [path.resolve() for path in inputs if path.is_dir()]
    labelled = {person.picture.path for person in labels.people}
    places = {path: path for path in labelled if any(map(path.is_relative_to, folders))}
    places |= pair_files({picture.path for picture in labels.pictures} | labelled, files)
    tasks: dict[Picture, Task] = {}
    for person in labels.people:
        if place := places.get(person.picture.path):
            picture = Picture(place, person.picture.frame)
            task = tasks.setdefault(picture, Task(picture, {}, {}, labels.picture_ids.get(person.picture)))
            assert task.boxes is not None
            task.boxes[person.id], task.track_ids[person.id] = person.box, person.track_id
    if not tasks:
        raise InputError(
            f"{labels.path}: none of its {len(labels.people)} boxes is in a picture of the input"
        )
    if elsewhere := sorted(labelled - set(places)):
        message = "%s: left out the boxes of %d files that are not in the input, such as %s"
        log.warning(message, labels.path, len(elsewhere), elsewhere[0])
    used = {picture.path for picture in tasks}
    unboxed = [Task(Picture(path), {}) for path in inputs if not path.is_dir() and not path.exists()]
    if unused := [path for path in files if path not in used and path.exists()]:
        log.warning(
            "%s: has no box in %d of the input's files, such as %s", labels.path, len(unused), unused[0]
        )
    ordered = sorted(tasks.values(), key=lambda task: task.picture.frame or 0)  # a video is decoded once
    return ordered + [task for task in unboxed if canonical(task.picture.path) not in used]


def with_drawings(tasks: list[Task], draw: Path) -> list[Task]:
    """`draw` is the one picture's drawing, or a folder in which the drawings lie as the pictures do."""
    if is_image(draw) and len(tasks) == 1:
        return [replace(tasks[0], drawing=draw.absolute())]
    if draw.suffix.lower() == ".mp4" or is_image(draw):
        raise InputError(f"{draw}: to draw {len(tasks)} pictures, --draw needs a folder")
    root = os.path.commonpath([task.picture.path.absolute().parent for task in tasks])

    def drawing(picture: Picture) -> Path:
        path = draw.absolute() / picture.path.absolute().relative_to(root)
        if picture.frame is not None:
            return path.with_name(f"{path.stem}-{picture.frame:06d}.jpg")
        return path if is_image(path) else path.with_name(f"{path.name}.jpg")

    return [replace(task, drawing=drawing(task.picture)) for task in tasks]


def estimate_all(job: Job, tasks: Sequence[Task]) -> Generator[Outcome, None, None]:
    """In order. The first pictures are done here, and show whether the rest are worth starting workers."""
    waiting = _with_frames(tasks)
    seconds: list[float] = []
    while len(seconds) < len(tasks):
        # The first picture also loads the kernels, so it is not timed.
        each = float(np.median(seconds[1:][-9:])) if len(seconds) > 1 else 0
        if parallel.on_cluster() or each * (len(tasks) - len(seconds)) > _WORKERS_PAY_FROM:
            size = int(np.clip(_CHUNK_SECONDS / (each or 0.02), 1, 64))
            chunks = iter(lambda: list(islice(waiting, size)), [])  # noqa: B023
            for outcomes in parallel.stream(partial(_estimate_chunk, job), chunks, fork=True):
                yield from outcomes
            return
        started = time.perf_counter()
        outcomes = parallel.on_one_thread(partial(_estimate_chunk, job), [next(waiting)])
        seconds.append(time.perf_counter() - started)
        yield from outcomes


Loaded = tuple[Task, np.ndarray | InputError | None]


def _with_frames(tasks: Sequence[Task]) -> Iterator[Loaded]:
    """Frames can only be decoded in order, so that is done here. Workers read image files themselves."""
    read = PictureReader()
    for task in tasks:
        try:
            yield task, None if task.picture.frame is None else read(task.picture)
        except InputError as error:
            yield task, error


def _estimate_chunk(job: Job, chunk: list[Loaded]) -> list[Outcome]:
    model, background = job.model, read_background(job.background) if job.background else None
    outcomes = []
    for task, frame in chunk:
        try:
            if isinstance(frame, InputError):
                raise frame
            image = read_image(task.picture.path) if frame is None else frame
        except InputError as error:
            outcomes.append(Outcome(None, [str(error)]))
        else:
            outcomes.append(_estimate(job, model, task, image, background))
    return outcomes


def _estimate(
    job: Job, model: Model, task: Task, image: np.ndarray, background: np.ndarray | None
) -> Outcome:
    path, frame = task.picture.path, task.picture.frame
    where = f"{path}" if frame is None else f"{path}, frame {frame}"
    (height, width, _), poses, ids, problems = image.shape, list[Pose](), [], []
    if background is not None and background.shape != image.shape:
        return Outcome(None, [f"{where}: {mismatch(image, background)}"])
    for number, box in [(None, None)] if task.boxes is None else task.boxes.items():
        try:
            if box is None and (job.everyone or background is not None):
                poses += model.find_people(image, background, samples=job.samples, seed=job.seed)
            elif pose := model.estimate(image, box, background, samples=job.samples, seed=job.seed):
                poses.append(pose)
                ids += [] if number is None else [number]
        except InputError as error:
            problems.append(
                f"{where}: {error}" if number is None else f"{where}: annotation {number}: {error}"
            )
    if problems and not poses:
        return Outcome(None, problems)
    if task.drawing:
        write_image(task.drawing, draw_poses(image, poses))
    if job.samples is None:  # they would only slow the way back from a worker
        poses = [replace(pose, samples=pose.samples[:0]) for pose in poses]
    tracks = [task.track_ids[number] for number in ids]
    return Outcome(
        Estimates(task.picture, (width, height), poses, tracks, None, ids, task.picture_id), problems
    )


@lru_cache(maxsize=1)
def _load(path: Path | None, settings: tuple[str, ...], version: object) -> Model:
    model = load(path)
    return model.with_settings(parse_assignments(settings)) if settings else model
