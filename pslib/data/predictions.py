"""Estimated poses as COCO keypoints JSON, a tidy CSV file, or a pandas table. Writing needs flat memory."""

from __future__ import annotations  # or Jupyter's help fails on the types that are not imported

import csv
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from pslib.body.pose import Pose
from pslib.body.skeleton import Sides, Skeleton
from pslib.data import coco
from pslib.data.dataset import Person, Picture
from pslib.data.files import atomic, read_json, require_file
from pslib.data.tables import as_text, from_text
from pslib.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = (
    "file",
    "frame",
    "time",
    "id",
    "track_id",
    "keypoint",
    "x",
    "y",
    "radius90",
    "score",
    "sides",
    "confirmed",
)
_TYPES = {"frame": "Int64", "id": "Int64", "track_id": "Int64", "confirmed": bool} | dict.fromkeys(
    ("time", "x", "y", "radius90", "score"), float
)
Entry = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Estimates:
    """The poses in one picture. Ids are numbered from 1 through the file, unless they are given."""

    picture: Picture
    size: tuple[int, int]  # width, height
    poses: Sequence[Pose]
    track_ids: Sequence[int | None] | None = None
    time: float | None = None  # seconds into a video
    ids: Sequence[int] | None = None
    picture_id: int | str | None = None


def check_format(path: Path) -> None:
    if path.suffix.lower() not in (".json", ".csv"):
        raise InputError(f"{path}: the output's name must end in .json or .csv")


@contextmanager
def write_predictions(
    path: str | Path,
    skeleton: Skeleton,
    sides: Sides,
    *,
    samples: bool = False,
    background: Path | None = None,
) -> Iterator[Callable[[Estimates], None]]:
    """Gives `add(estimates)`. The file, JSON or CSV by its name, appears when the block succeeds."""
    path = Path(path)
    check_format(path)
    header = coco.header(skeleton, sides, background, path.parent)
    picture_numbers, pose_numbers = count(1), count(1)
    writer = _csv if path.suffix.lower() == ".csv" else _json
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        writer(file, header, samples) as write,
    ):

        def add(found: Estimates) -> None:
            number = next(picture_numbers) if found.picture_id is None else found.picture_id
            image = coco.image_entry(number, found.picture, found.size, path.parent)
            if found.time is not None:
                image["time"] = round(float(found.time), 4)
            people = zip(found.poses, found.ids or pose_numbers, found.track_ids or [None] * len(found.poses))
            write(image, [_annotation(*person, found.picture, number, samples) for person in people])

        yield add


def read_table(path: str | Path) -> pd.DataFrame:
    """A file of estimates, JSON or CSV, with a row for each keypoint."""
    import pandas as pd

    path = Path(path)
    require_file(path)
    try:
        if path.suffix.lower() == ".csv":
            text = dict.fromkeys(("file", "keypoint"), from_text)
            return pd.read_csv(path, converters=text, encoding="utf-8-sig").astype(_TYPES)
        content = read_json(path)
        images, category = {image["id"]: image for image in content["images"]}, content["categories"][0]
        samples = any("samples" in one for one in content["annotations"])
        rows = (_rows(images[one["image_id"]], one, category, samples) for one in content["annotations"])
        return _table(rows, samples)
    except InputError:
        raise
    except KeyError, IndexError, TypeError, ValueError:
        raise InputError(f"{path}: not a file that `pslib estimate` wrote") from None


def pose_table(poses: Iterable[Pose]) -> pd.DataFrame:
    """Poses with a row for each keypoint. `id` counts them from 1."""
    rows = (
        _rows(
            {},
            _annotation(pose, number, None, Picture(Path()), 1, False),
            {"keypoints": pose.skeleton.keypoints, "sides": pose.sides},
            False,
        )
        for number, pose in enumerate(poses, 1)
    )
    return _table(rows, False).drop(columns=["file", "frame", "time", "track_id", "confirmed"])


def _table(groups: Iterable[Iterable[tuple[Any, ...]]], samples: bool) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame([row for rows in groups for row in rows], columns=_columns(samples)).astype(_TYPES)


def _annotation(
    pose: Pose, number: int, track: int | None, picture: Picture, image_id: int | str, samples: bool
) -> Entry:
    shown = np.zeros(len(pose.keypoints), bool)
    entry = coco.annotation_entry(
        Person(number, picture, pose.keypoints, shown, pose.box, None, False, track), image_id
    )
    entry |= {"score": round(float(pose.score), 4), "radius90": pose.radius90.astype(float).round(2).tolist()}
    return entry | {"samples": coco.flat_keypoints(pose.samples)} if samples else entry


def _columns(samples: bool) -> tuple[str, ...]:
    return (*COLUMNS, "sample") if samples else COLUMNS


def _rows(image: Entry, annotation: Entry, category: Entry, samples: bool) -> Iterator[tuple[Any, ...]]:
    """With samples, the last column is 0 for the estimate and then each sample's rank."""
    who = (
        image.get("file_name"),
        image.get("frame"),
        image.get("time"),
        annotation["id"],
        annotation.get("track_id"),
    )
    for rank, values in enumerate([annotation["keypoints"], *annotation.get("samples", ())]):
        for name, x, y, radius in zip(
            category["keypoints"], values[::3], values[1::3], annotation["radius90"]
        ):
            quality = (None, None) if rank else (radius, annotation["score"])
            yield *who, name, x, y, *quality, category["sides"], annotation["confirmed"], *[rank] * samples


@contextmanager
def _csv(file: IO[str], header: Entry, samples: bool) -> Iterator[Callable[[Entry, list[Entry]], None]]:
    category = header["categories"][0]
    category = category | {"keypoints": [as_text(name) for name in category["keypoints"]]}
    table = csv.writer(file)
    table.writerow(_columns(samples))

    def write(image: Entry, annotations: list[Entry]) -> None:
        image = image | {"file_name": as_text(image["file_name"])}
        table.writerows(row for one in annotations for row in _rows(image, one, category, samples))

    yield write


@contextmanager
def _json(file: IO[str], header: Entry, samples: bool) -> Iterator[Callable[[Entry, list[Entry]], None]]:
    """An entry on each line. The images wait in a file of their own until the annotations are done."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", dir=Path(file.name).parent) as images:
        separators = {file: "\n", images: "\n"}

        def write(image: Entry, annotations: list[Entry]) -> None:
            for target, entry in ((images, image), *((file, one) for one in annotations)):
                target.write(separators[target] + json.dumps(entry))
                separators[target] = ",\n"

        file.write(json.dumps(header).removesuffix("}") + ',\n"annotations": [')
        yield write
        file.write('\n],\n"images": [')
        images.seek(0)
        shutil.copyfileobj(images, file)
        file.write("\n]}\n")
