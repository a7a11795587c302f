"""The frames that are offered for labelling, with the model's guesses, least sure first."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
from tqdm import tqdm

from pslib.body.pose import Pose
from pslib.data.dataset import Person, Picture
from pslib.data.images import list_images, read_image
from pslib.data.video import is_video, lazy_frames, video_info
from pslib.scene.background import EmptyScene

if TYPE_CHECKING:
    from pslib.model import Model


@dataclass(eq=False)
class Frame:
    picture: Picture
    people: tuple[Person, ...]
    score: float | None = None  # the mean score of the model's guesses, if it made any
    jpeg: bytes | None = None  # of a video's frame, which gets its file when it is first changed
    kept: bool = False  # whether the labels' file holds it
    history: list[tuple[Person, ...]] = field(default_factory=list)


def as_jpeg(rgb: np.ndarray) -> bytes:
    stream = BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=97, subsampling=0)
    return stream.getvalue()


def as_guess(pose: Pose, picture: Picture) -> Person:
    hidden = np.zeros(len(pose.keypoints), bool)
    return Person(0, picture, pose.keypoints.astype(float).round(2), hidden, pose.box, confirmed=False)


def offer_frames(
    source: Path, folder: Path, count: int, model: Model | None, scene: EmptyScene | None, known: set[Path]
) -> tuple[list[Frame], bool]:
    """Up to `count` frames from all over `source` that are not `known`, and whether all of them show `scene`.

    A video's frames are named as files in `folder`.
    """
    frames, fixed = [], scene is not None
    pictures = (
        _of_video(source, folder, count, known) if is_video(source) else _of_folder(source, count, known)
    )
    for path, rgb in pictures:
        background = scene.behind(rgb) if scene else None
        fixed &= background is not None
        poses = []
        if model and (background is not None or not model.needs_background):
            poses = model.find_people(rgb, background)
        picture = Picture(path)
        score = float(np.mean([pose.score for pose in poses])) if poses else None
        jpeg = as_jpeg(rgb) if is_video(source) else None
        frames.append(Frame(picture, tuple(as_guess(pose, picture) for pose in poses), score, jpeg))
    return sorted(frames, key=lambda frame: np.inf if frame.score is None else frame.score), fixed


def _of_video(video: Path, folder: Path, count: int, known: set[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    total = video_info(video).frames
    stride = max(1, -(-total // count))
    frames = tqdm(lazy_frames(video), "Choosing frames", total or None, unit="frame")
    for number, (_, pixels) in enumerate(frames):
        if number % stride == stride // 2:
            path = folder / f"{video.stem}-{number:06d}.jpg"
            if path.resolve() not in known:
                yield path, pixels()


def _of_folder(source: Path, count: int, known: set[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    paths = [
        path for path in (list_images(source) if source.is_dir() else [source]) if path.resolve() not in known
    ]
    for path in tqdm(paths[:: max(1, -(-len(paths) // count))], "Choosing pictures", unit="picture"):
        yield path, read_image(path)
