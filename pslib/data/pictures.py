"""The pixels of pictures, be they image files or frames of a video."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path

import numpy as np

from pslib.data.dataset import Dataset, Person, Picture
from pslib.data.files import file_version
from pslib.data.images import image_size, read_image
from pslib.data.video import is_video, lazy_frames, median_background, video_info
from pslib.errors import InputError


class PictureReader:
    """Reads pictures one by one. A video is decoded once, so long as its frames are asked for in order."""

    def __init__(self) -> None:
        self._last: tuple[Picture, np.ndarray] | None = None
        self._video: Path | None = None
        self._frames: Iterator[tuple[float | None, Callable[[], np.ndarray]]] = iter(())
        self._next_frame = 0

    def __call__(self, picture: Picture) -> np.ndarray:
        if self._last is None or self._last[0] != picture:
            path, frame = picture.path, picture.frame
            self._last = picture, read_image(path) if frame is None else self._read_frame(path, frame)
        return self._last[1]

    def _read_frame(self, path: Path, frame: int) -> np.ndarray:
        if path != self._video or frame < self._next_frame:
            self._video, self._frames, self._next_frame = path, lazy_frames(path), 0
        found = next(islice(self._frames, frame - self._next_frame, None), None)
        self._next_frame = frame + 1
        if found is None:
            raise InputError(f"{path}: the video has no frame {frame}")
        return found[1]()


def read_pictures(pictures: Iterable[Picture]) -> Iterator[tuple[Picture, np.ndarray]]:
    read = PictureReader()
    return ((picture, read(picture)) for picture in pictures)


def read_people(dataset: Dataset) -> Iterator[tuple[Person, np.ndarray]]:
    """Each person with their whole picture. People in one picture share one array: do not draw on it."""
    read = PictureReader()
    return ((person, read(person.picture)) for person in dataset.people)


def read_background(path: str | Path) -> np.ndarray:
    """An image of the empty scene, or a video's median. The array is cached: do not change it."""
    return _background(Path(path), file_version(Path(path)))


def picture_size(picture: Picture) -> tuple[int, int]:
    """Width and height as a viewer shows them."""
    if picture.frame is None:
        return image_size(picture.path)
    return _frame_size(picture.path, file_version(picture.path))


@lru_cache(maxsize=4)
def _background(path: Path, version: object) -> np.ndarray:
    return median_background(path) if is_video(path) else read_image(path)


@lru_cache(maxsize=16)
def _frame_size(path: Path, version: object) -> tuple[int, int]:
    info = video_info(path)
    return info.width, info.height
