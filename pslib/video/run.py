"""Estimate a whole video: hand out its stretches, keep them, link them and write them."""

import hashlib
import logging
import pickle
import signal
import threading
import uuid
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import numpy as np
from tqdm import tqdm

from pslib import __version__, parallel
from pslib.data.dataset import Picture
from pslib.data.files import check_outputs, remove_partials
from pslib.data.images import as_image
from pslib.data.overlay import draw_poses
from pslib.data.pictures import read_background
from pslib.data.predictions import Estimates, check_format, write_predictions
from pslib.data.video import VideoInfo, read_frames, video_info, write_video
from pslib.errors import InputError
from pslib.video.following import Seen
from pslib.video.journal import Journal
from pslib.video.linking import Linker, Tracked
from pslib.video.stretches import STRETCH, Job, follow_stretch

if TYPE_CHECKING:
    from pslib.model import Model

_ROUND = 200  # stretches handed out at once, which bounds the results that wait in memory
_KEY_BYTES = 1 << 20

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Summary:
    frames: int
    poses: int
    tracks: int


def estimate_video(
    model: Model,
    path: str | Path,
    output: str | Path,
    *,
    background: np.ndarray | str | Path | None = None,
    samples: int | None = None,
    seed: int = 0,
    draw: str | Path | None = None,
) -> Summary:
    """Write everybody's poses in every frame to `output` (.csv or .json), and drawn on the video to `draw`.

    `background` is the empty scene, by default the video's median. An interrupted run writes the frames
    that it finished, and the same call goes on from there.
    """
    path, output, draw = Path(path), Path(output), Path(draw) if draw else None
    check_format(output)
    if draw and draw.suffix.lower() != ".mp4":
        raise InputError(f"{draw}: a drawn video's name must end in .mp4")
    inputs = [Path(one) for one in (path, background) if isinstance(one, str | Path)]
    check_outputs(filter(None, (output, draw)), inputs)
    model.settings.changed({"seed": seed} | ({} if samples is None else {"samples": samples}))
    info = video_info(path)
    scene = _empty_scene(path, background, info)
    job = Job(uuid.uuid4().hex, path.absolute(), pickle.dumps(model), scene, info.rate, samples, seed)
    journal = Journal(output, _key(job, model), model.skeleton, model.sides)
    linker, poses, moved, interrupted = Linker(info.rate), 0, 0, False

    if journal.folder.exists():  # a run that was killed leaves its unfinished outputs too
        for one in filter(None, (output, draw)):
            remove_partials(one)
    with ExitStack() as stack:
        writers = [stack.enter_context(_table_writer(output, path, model, samples))]
        if draw:
            writers.append(stack.enter_context(_video_writer(draw, path, info.rate)))
        bar = stack.enter_context(
            tqdm(desc=path.name, total=info.frames or None, unit="frame", smoothing=0.1)
        )

        def write(frames: list[Tracked]) -> int:
            for frame in frames:
                for writer in writers:
                    writer(frame)
            return sum(len(frame.poses) for frame in frames)

        try:
            for stretch in stack.enter_context(closing(_stretches(job, journal, info.frames))):
                with _interrupt_deferred():
                    poses += sum(write(linker.add(seen)) for seen in stretch)
                    moved += sum(not seen.fixed for seen in stretch)
                    bar.update(len(stretch))
        except KeyboardInterrupt:
            if not linker.frames:
                raise
            interrupted = True
        if model.needs_background and moved > linker.frames / 2 and not interrupted:
            journal.remove()
            raise InputError(
                f"{path}: this model needs a fixed camera, and the view does not match the background; "
                "use the shipped model"
            )
        poses += write(linker.finish())

    if interrupted:
        log.warning("%s: stopped with %d frames written; run the same again to go on", output, linker.frames)
        raise KeyboardInterrupt
    journal.remove()
    if moved:
        effect = "have no poses" if model.needs_background else "were estimated without it"
        log.warning(
            "%s: %d frames do not match the background, as when a camera moves, and %s", path, moved, effect
        )
    return Summary(linker.frames, poses, linker.tracks)


def _empty_scene(path: Path, background: np.ndarray | str | Path | None, info: VideoInfo) -> np.ndarray:
    given = path if background is None else background
    scene = as_image(given) if isinstance(given, np.ndarray) else read_background(given)
    if scene.shape[:2] != (info.height, info.width):
        sizes = f"{info.width}×{info.height}, and the background {scene.shape[1]}×{scene.shape[0]}"
        raise InputError(f"{path}: the video is {sizes}")
    return scene


def _key(job: Job, model: Model) -> str:
    """Changes with anything that would change a stretch, but not when the video is moved or copied."""
    with job.path.open("rb") as file:
        video = job.path.stat().st_size, hashlib.sha256(file.read(_KEY_BYTES)).hexdigest()
    trained = model.recipe, model.settings.model_dump_json(), model.learned
    return joblib.hash((__version__, video, trained, job.background, job.samples, job.seed))[:16]


def _stretches(job: Job, journal: Journal, stated_frames: int) -> Generator[list[Seen]]:
    """Every stretch in order: first those that the journal has. The last one is short, or empty."""
    number = 0
    while (stretch := journal.read(number)) is not None:
        yield stretch
        if len(stretch) < STRETCH:
            return
        number += 1
    ended = False
    while not ended:  # a file may hold more frames than it states, or fewer
        left = stated_frames // STRETCH + 1 - number
        numbers = list(range(number, number + (min(left, _ROUND) if left > 0 else _ROUND)))
        for stretch in parallel.stream(partial(follow_stretch, job), numbers):
            if not ended:
                journal.write(number, stretch)
                yield stretch
                number, ended = number + 1, len(stretch) < STRETCH


@contextmanager
def _table_writer(
    output: Path, video: Path, model: Model, samples: int | None
) -> Iterator[Callable[[Tracked], None]]:
    with write_predictions(output, model.skeleton, model.sides, samples=bool(samples)) as add:

        def write(frame: Tracked) -> None:
            tracks = sorted(frame.poses)
            poses = [
                replace(pose, samples=pose.samples[:samples]) for pose in map(frame.poses.get, tracks) if pose
            ]
            add(Estimates(Picture(video, frame.number), frame.size, poses, tracks, frame.time))

        yield write


@contextmanager
def _video_writer(draw: Path, video: Path, rate: float) -> Iterator[Callable[[Tracked], None]]:
    """Decodes the video once more, since holding the frames that wait would take far more memory."""
    frames = read_frames(video)
    with write_video(draw, rate) as add:
        yield lambda frame: add(draw_poses(next(frames), frame.poses.values(), list(frame.poses)), frame.time)


@contextmanager
def _interrupt_deferred() -> Iterator[None]:
    """Holds Ctrl-C back until the block ends, so that no frame is half written."""
    if threading.current_thread() is not threading.main_thread():  # only it gets signals
        yield
        return
    caught = []
    handler = signal.signal(signal.SIGINT, lambda *_: caught.append(True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if caught:
        signal.raise_signal(signal.SIGINT)
