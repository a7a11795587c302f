"""COCO keypoints JSON, as COCO, CVAT and pslib itself write it."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pslib.body.skeleton import Sides, Skeleton
from pslib.data.dataset import Dataset, Facing, Person, Picture
from pslib.data.files import atomic, named_file, read_json, relative_name
from pslib.data.labelfile import LabelFile, box_round, from_flags
from pslib.data.pictures import picture_size
from pslib.errors import InputError, first_problem

log = logging.getLogger(__name__)
_Finite = Annotated[float, Field(allow_inf_nan=False)]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, entry: Any) -> Any:
        if not isinstance(entry, dict):
            raise ValueError("expected a JSON object")
        return {key: value for key, value in entry.items() if value is not None}


class _Image(_Entry):
    id: int | str
    file_name: str
    frame: Annotated[int, Field(ge=0)] | None = None
    width: float = 0
    height: float = 0


class _Annotation(_Entry):
    id: int | None = None
    image_id: int | str
    category_id: int | None = None
    keypoints: list[float | None] = []
    bbox: tuple[_Finite, _Finite, _Finite, _Finite] | tuple[()] = ()
    iscrowd: bool = False
    confirmed: bool = True
    facing: Facing | None = None
    track_id: int | None = None
    radius90: list[float] = []


class _Category(_Entry):
    id: int = 1
    name: str = ""
    keypoints: tuple[str, ...] = ()
    skeleton: list[tuple[int, int]] = []
    sides: Sides = "body"
    pslib_skeleton: Skeleton | None = None

    @model_validator(mode="after")
    def _count_from_zero(self) -> Self:
        first = int(0 not in np.ravel(self.skeleton))  # COCO counts from 1, and some tools from 0
        self.skeleton = [(start - first, end - first) for start, end in self.skeleton]
        return self


class _Info(_Entry):
    background: str | None = None


class _File(_Entry):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category] = []
    info: _Info | list[Any] | str = ""


def read_coco(path: Path) -> LabelFile:
    """File names are relative to the file, or to where COCO and CVAT keep pictures beside `annotations/`."""
    content = read_json(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: expected a whole COCO file, with `images`, `annotations` and `categories`")
    try:
        file = _File.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{path}: not COCO keypoints: {first_problem(error)}") from None
    folder, subset = path.parent.resolve(), path.stem.rpartition("_")[2]
    folders = (
        folder,
        folder / "images",
        *(folder.parent / name for name in ("images", f"images/{subset}", subset)),
    )
    pictures = {str(one.id): Picture(named_file(one.file_name, *folders), one.frame) for one in file.images}
    if len(pictures) < len(file.images):
        raise InputError(f"{path}: two images have the same id")

    category = _choose_category(path, file)
    kept = [
        one
        for one in file.annotations
        if not one.iscrowd and (len(file.categories) < 2 or one.category_id in (None, category.id))
    ]
    if left_out := len(file.annotations) - len(kept):
        log.warning("%s: left out %d annotations of crowds or of other categories", path, left_out)
    ids = [one.id for one in kept if one.id is not None]
    if len(set(ids)) < len(kept):
        log.warning("%s: the annotations have no ids of their own, so they are numbered from 1", path)
        ids = list(range(1, len(kept) + 1))

    names = category.keypoints
    background = file.info.background if isinstance(file.info, _Info) else None
    return LabelFile(
        path,
        names,
        tuple(dict.fromkeys(pictures.values())),
        tuple(_person(path, number, one, pictures, len(names)) for number, one in zip(ids, kept)),
        tuple((names[a], names[b]) for a, b in category.skeleton if 0 <= min(a, b) < max(a, b) < len(names)),
        category.pslib_skeleton,
        category.sides,
        named_file(background, folder) if background else None,
        {pictures[str(one.id)]: one.id for one in file.images},
        {pictures[str(one.id)]: (one.width, one.height) for one in file.images if one.width and one.height},
        {number: one.radius90 for number, one in zip(ids, kept) if len(one.radius90) == len(names)},
    )


def _choose_category(path: Path, file: _File) -> _Category:
    """The one in use that has keypoints, or among several the one called person."""
    used = {one.category_id for one in file.annotations}
    choices = [one for one in file.categories if one.id in used] or file.categories or [_Category()]
    choices = [one for one in choices if one.keypoints] or choices
    choices = [one for one in choices if one.name.lower() == "person"] or choices
    if len(choices) > 1:
        names = ", ".join(repr(one.name) for one in choices[:5])
        raise InputError(f"{path}: a model is for one category, and this file uses several: {names}")
    return choices[0]


def _person(path: Path, number: int, entry: _Annotation, pictures: dict[str, Picture], count: int) -> Person:
    if str(entry.image_id) not in pictures:
        raise InputError(f"{path}: annotation {number} is in image {entry.image_id!r}, which is not listed")
    if count and len(entry.keypoints) not in (0, 3 * count):
        raise InputError(
            f"{path}: annotation {number} has {len(entry.keypoints)} numbers in `keypoints`; "
            f"its category's {count} keypoints need {3 * count}"
        )
    values = np.array(entry.keypoints[: 3 * count] or [0] * 3 * count, float).reshape(count, 3)
    keypoints, hidden = from_flags(values[:, :2], values[:, 2])
    picture, box = pictures[str(entry.image_id)], entry.bbox or box_round(keypoints)
    return Person(number, picture, keypoints, hidden, box, entry.facing, entry.confirmed, entry.track_id)


def write_labels(dataset: Dataset, path: str | Path) -> None:
    """Write a COCO keypoints file in one step, so that a failure leaves the old one."""
    folder = Path(path).parent
    pictures = dict.fromkeys((*dataset.pictures, *(person.picture for person in dataset.people)))
    numbers = {picture: number for number, picture in enumerate(pictures, 1)}
    content = {
        **header(dataset.skeleton, dataset.sides, dataset.background, folder),
        "images": [image_entry(number, one, picture_size(one), folder) for one, number in numbers.items()],
        "annotations": [annotation_entry(person, numbers[person.picture]) for person in dataset.people],
    }
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content, allow_nan=False), encoding="utf-8")


def header(skeleton: Skeleton, sides: Sides, background: Path | None, folder: Path) -> dict[str, Any]:
    """Everything in a file but its images and annotations."""
    edges = [(start, end) for part in skeleton.parts for start in part.start for end in part.end]
    category = {
        "id": 1,
        "name": "person",
        "supercategory": "person",
        "keypoints": skeleton.keypoints,
        "skeleton": [[skeleton.index(name) + 1 for name in edge] for edge in edges],
        "sides": sides,
        "pslib_skeleton": skeleton.model_dump(exclude_defaults=True),
    }
    info = {"background": relative_name(background, folder)} if background else {}
    return {"info": info, "licenses": [], "categories": [category]}


def image_entry(number: int | str, picture: Picture, size: Sequence[int], folder: Path) -> dict[str, Any]:
    entry = {
        "id": number,
        "file_name": relative_name(picture.path, folder),
        "width": size[0],
        "height": size[1],
    }
    return entry if picture.frame is None else {**entry, "frame": int(picture.frame)}


def annotation_entry(person: Person, image_id: int | str) -> dict[str, Any]:
    box = person.box
    optional = {
        "facing": person.facing,
        "frame": None if person.picture.frame is None else int(person.picture.frame),
        "track_id": None if person.track_id is None else int(person.track_id),
    }
    return {
        "id": int(person.id),
        "image_id": image_id,
        "category_id": 1,
        "iscrowd": 0,
        "bbox": np.round(np.array(box, float), 2).tolist(),
        "area": round(float(box[2] * box[3]), 2),
        "keypoints": flat_keypoints(person.keypoints, person.hidden),
        "num_keypoints": int(np.isfinite(person.keypoints).all(axis=1).sum()),
        "confirmed": bool(person.confirmed),
        **{key: value for key, value in optional.items() if value is not None},
    }


def flat_keypoints(keypoints: np.ndarray, hidden: np.ndarray | bool = False) -> list[Any]:
    """(..., K, 2) -> lists of x, y, flag, x, y, flag, …"""
    labelled = np.isfinite(keypoints).all(axis=-1)
    values = np.empty((*labelled.shape, 3), object)  # so that the flags stay integers
    values[..., :2] = np.where(labelled[..., None], keypoints, 0).astype(float).round(2)
    values[..., 2] = labelled * (2 - np.asarray(hidden, int))
    return values.reshape(*labelled.shape[:-1], 3 * labelled.shape[-1]).tolist()
