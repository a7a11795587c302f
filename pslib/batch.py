"""Estimate the poses in many pictures. A bad one is reported, and the rest are done."""

import logging
import os
import sys
import time
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

from pslib import parallel
from pslib.appearance.examples import mismatch
from pslib.body.boxes import Box
from pslib.body.pose import Pose
from pslib.data.dataset import Person, Picture
from pslib.data.files import canonical, file_version, pair_files, parse_assignments
from pslib.data.images import is_image, list_images, read_image, write_image
from pslib.data.labelfile import LabelFile
from pslib.data.overlay import draw_poses
from pslib.data.pictures import PictureReader, read_background
from pslib.data.predictions import Estimates
from pslib.data.video import VIDEO_SUFFIXES
from pslib.errors import InputError
from pslib.model import Model, load

# Seconds of work left. Workers start at once where they can be forked, and elsewhere in about a second.
_WORKERS_PAY_FROM = 0.4 if sys.platform == "linux" else 2.5
_CHUNK_SECONDS, _LARGEST_CHUNK = 0.1, 64
_UNREAD_SUFFIXES = (".heic", ".heif", ".jxl", ".dng", ".cr2", ".cr3", ".nef", ".arw")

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
    people: Sequence[Person] = ()  # whose boxes to use; with none, the picture is searched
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
        if not path.is_dir():
            files.append(canonical(path))
            continue
        if not (images := list_images(path.resolve())):
            raise InputError(f"{path}: holds no images in a known format; a video is given by its own name")
        if unread := list_images(path, (*_UNREAD_SUFFIXES, *VIDEO_SUFFIXES)):
            message = "%s: passed over %d videos or photos in other formats, such as %s"
            log.warning(message, path, len(unread), unread[0].name)
        files += images
    return list(dict.fromkeys(files))


def picture_tasks(files: Sequence[Path]) -> list[Task]:
    return [Task(Picture(path)) for path in files]


def box_tasks(labels: LabelFile, files: Sequence[Path], folders: Sequence[Path]) -> list[Task]:
    """A task for each labelled picture in the input. Missing files get one too, which will report them."""
    labelled = {person.picture.path for person in labels.people}
    places = {
        path: path for folder in map(Path.resolve, folders) for path in labelled if folder in path.parents
    }
    places |= pair_files({picture.path for picture in labels.pictures}, files)
    together = defaultdict(list)
    for person in labels.people:
        if person.picture.path in places:
            together[person.picture].append(person)
    if not together:
        raise InputError(
            f"{labels.path}: none of its {len(labels.people)} boxes is in a picture of the input"
        )
    tasks = [
        Task(replace(picture, path=places[picture.path]), people, labels.picture_ids.get(picture))
        for picture, people in together.items()
    ]
    # Each video's frames come in order, so that it is decoded once.
    tasks.sort(key=lambda task: () if task.picture.frame is None else (task.picture.path, task.picture.frame))

    used = {task.picture.path for task in tasks}
    if elsewhere := sorted(labelled - set(places)):
        message = "%s: left out the boxes of %d files that are not in the input, such as %s"
        log.warning(message, labels.path, len(elsewhere), elsewhere[0])
    if unused := [path for path in files if path not in used and path.exists()]:
        log.warning(
            "%s: has no box in %d of the input's files, such as %s", labels.path, len(unused), unused[0]
        )
    return tasks + picture_tasks([path for path in files if path not in used and not path.exists()])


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


def estimate_all(job: Job, tasks: Sequence[Task]) -> Generator[Outcome]:
    """In order. The first pictures are done here, and show whether the rest are worth starting workers."""
    work, waiting = partial(_estimate_chunk, job), _with_frames(tasks)
    seconds: list[float] = []
    each = 0.0
    while not parallel.on_cluster() and each * (len(tasks) - len(seconds)) < _WORKERS_PAY_FROM:
        if len(seconds) == len(tasks):
            return
        started = time.process_time()
        outcomes = parallel.on_one_thread(work, [next(waiting)])
        seconds.append(time.process_time() - started)
        each = median(seconds[1:][-9:] or [0])  # the first picture also loads the kernels
        yield from outcomes
    size = int(np.clip(_CHUNK_SECONDS / each, 1, _LARGEST_CHUNK)) if each else _LARGEST_CHUNK // 4
    for outcomes in parallel.stream(work, iter(lambda: list(islice(waiting, size)), []), fork=True):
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
    if background is not None and background.shape != image.shape:
        return Outcome(None, [f"{where}: {mismatch(image, background)}"])
    poses: list[Pose] = []
    done: list[Person] = []
    problems = []
    wanted: Sequence[Person | None] = task.people
    for person in wanted or [None]:
        try:
            poses += _poses(job, model, image, person.box if person else None, background)
            done += [person] if person else []
        except InputError as error:
            problems.append(f"{where}: annotation {person.id}: {error}" if person else f"{where}: {error}")
    if problems and not poses:
        return Outcome(None, problems)
    if task.drawing:
        write_image(task.drawing, draw_poses(image, poses))
    ids, tracks = [one.id for one in done], [one.track_id for one in done]
    size = image.shape[1], image.shape[0]
    return Outcome(Estimates(task.picture, size, poses, tracks, None, ids, task.picture_id), problems)


def _poses(
    job: Job, model: Model, image: np.ndarray, box: Box | None, background: np.ndarray | None
) -> list[Pose]:
    if box is None and (job.everyone or background is not None):
        poses = model.find_people(image, background, samples=job.samples, seed=job.seed)
    else:
        pose = model.estimate(image, box, background, samples=job.samples, seed=job.seed)
        poses = [pose] if pose else []
    # Samples that nobody asked for would only slow the way back from a worker.
    return [replace(pose, samples=pose.samples[: job.samples or 0]) for pose in poses]


@lru_cache(maxsize=1)
def _load(path: Path | None, settings: tuple[str, ...], version: object) -> Model:
    model = load(path)
    return model.with_settings(parse_assignments(settings)) if settings else model
