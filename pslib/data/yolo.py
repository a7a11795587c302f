"""YOLO-pose: a YAML file, and for each picture in `images/` a text file in `labels/`."""

import logging
from pathlib import Path

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError

from pslib.data.dataset import Person, Picture
from pslib.data.files import canonical, named_file, read_text, read_yaml
from pslib.data.images import image_size, list_images
from pslib.data.labelfile import LabelFile, from_flags
from pslib.data.names import COCO_NAMES
from pslib.errors import InputError, first_problem

log = logging.getLogger(__name__)


class _Description(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    kpt_shape: tuple[int, int] = (len(COCO_NAMES), 3)
    kpt_names: dict[str, tuple[str, ...]] | tuple[str, ...] | None = None
    path: str | None = None
    train: list[str] | str | None = None
    val: list[str] | str | None = None


def is_yolo(path: Path) -> bool:
    """A YAML file, a set's folder, or a folder under its `images/` or `labels/`."""
    if not path.is_dir():
        return path.suffix.lower() in (".yaml", ".yml")
    pictures = _pictures_folder(path)
    labels = _twin(pictures, "images", "labels")
    return bool(_descriptions(path)) or (labels != pictures and any(labels.glob("**/*.txt")))


def read_yolo(path: Path) -> LabelFile:
    """The YAML file gives `train` and `val` together. A folder such as `images/val` gives its own share."""
    nearby = (one for folder in (path, *path.resolve().parents[:2]) for one in _descriptions(folder))
    file = next(nearby, None) if path.is_dir() else path
    try:
        description = _Description.model_validate((file and read_yaml(file)) or {})
    except ValidationError as error:
        raise InputError(f"{file}: not a YOLO-pose description: {first_problem(error)}") from None
    names = _names(file or path, description)
    if file and (file == path or file.parent == path):
        paths = [one for entry in _entries(file, description) for one in _pictures(entry)]
    else:
        paths = _pictures(_pictures_folder(path))
    pictures = tuple(Picture(canonical(one)) for one in dict.fromkeys(paths))

    people: list[Person] = []
    classes: set[float] = set()
    for picture, found in zip(pictures, dict.fromkeys(paths)):
        text = _twin(found, "images", "labels").with_suffix(".txt")
        rows = _rows(text, *description.kpt_shape) if text.is_file() and found.is_file() else []
        size = np.array(image_size(picture.path) if rows else (0, 0))
        for row in rows:
            values = row[5:].reshape(description.kpt_shape)
            flags = values[:, 2] if values.shape[1] == 3 else np.where((values > 0).any(axis=1), 2, 0)
            left, top, width, height = (np.r_[row[1:3] - row[3:5] / 2, row[3:5]] * np.tile(size, 2)).tolist()
            keypoints, hidden = from_flags(values[:, :2] * size, flags)
            people.append(Person(len(people) + 1, picture, keypoints, hidden, (left, top, width, height)))
            classes.add(row[0])
    if len(classes) > 1:
        log.warning("%s: its %d classes are read as one", path, len(classes))
    return LabelFile(path, names, pictures, tuple(people))


def _descriptions(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.glob("[!.]*.y*ml")) if b"kpt_shape" in path.read_bytes()]


def _names(path: Path, description: _Description) -> tuple[str, ...]:
    (count, depth), names = description.kpt_shape, description.kpt_names
    if not (0 < count < 10_000 and depth in (2, 3)):
        raise InputError(f"{path}: `kpt_shape` must be [keypoints, 2] or [keypoints, 3]")
    names = next(iter(names.values()), ()) if isinstance(names, dict) else names
    if names and len(names) != count:
        raise InputError(f"{path}: `kpt_names` has {len(names)} names for {count} keypoints")
    return names or (COCO_NAMES if count == len(COCO_NAMES) else tuple(map(str, range(1, count + 1))))


def _entries(file: Path, description: _Description) -> list[Path]:
    """`path` is often another machine's, and Roboflow writes `../train`; then the file's folder serves."""
    splits = (description.train or [], description.val or [])
    names = [name for split in splits for name in ([split] if isinstance(split, str) else split)]
    if not names:
        raise InputError(f"{file}: not a YOLO-pose description: it has neither `train` nor `val`")
    entries = []
    for name in (name.replace("\\", "/") for name in names):
        places = file.parent / (description.path or "") / name, file.parent / name.removeprefix("../")
        if not (present := [place for place in places if place.exists()]):
            raise InputError(f"{file}: {places[0]} is missing")
        entries.append(present[0])
    return entries


def _pictures(entry: Path) -> list[Path]:
    """Those in a folder or a list. Labels whose picture is gone give its likely name, to be reported."""
    if entry.is_file():
        return [named_file(line, entry.parent) for line in read_text(entry).splitlines() if line.strip()]
    entry = entry.absolute()
    pictures, labels = list_images(entry), _twin(entry, "images", "labels")
    stems = {picture.with_suffix("") for picture in pictures}
    texts = (text for text in sorted(labels.glob("**/[!.]*.txt")) if text.name != "classes.txt")
    expected = (entry / text.relative_to(labels) for text in texts)
    return pictures + [one.with_suffix(".jpg") for one in expected if one.with_suffix("") not in stems]


def _pictures_folder(folder: Path) -> Path:
    return folder / "images" if (folder / "images").is_dir() else _twin(folder.absolute(), "labels", "images")


def _twin(path: Path, old: str, new: str) -> Path:
    """The path with its last folder called `old` renamed."""
    parts = list(path.parts)
    if old in parts:
        parts[len(parts) - 1 - parts[::-1].index(old)] = new
    return Path(*parts)


def _rows(path: Path, count: int, depth: int) -> list[np.ndarray]:
    rows = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip():
            continue
        try:
            row = np.array(line.split(), float)
        except ValueError as error:
            raise InputError(f"{path}: line {number}: {error}") from None
        if len(row) != 5 + count * depth or not np.isfinite(row[:5]).all():
            expected = f"a class, a box and {count} keypoints make {5 + count * depth}"
            raise InputError(f"{path}: line {number} has {len(row)} numbers, but {expected}")
        if row[1:5].max() > 2:
            raise InputError(f"{path}: line {number}: YOLO's coordinates run from 0 to 1, not in pixels")
        rows.append(row)
    return rows
