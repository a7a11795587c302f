"""Read labels in any format as a data set."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from pslib.body.boxes import box_size, joint_box
from pslib.body.skeleton import Skeleton
from pslib.data.coco import read_coco
from pslib.data.dataset import Dataset
from pslib.data.labelfile import LabelFile, box_round
from pslib.data.named import LABEL_FILES, read_named_labels
from pslib.data.names import match_keypoints, unmatched
from pslib.data.pictures import picture_size
from pslib.data.skeletons import choose_skeleton
from pslib.data.tables import read_table_labels
from pslib.data.yolo import is_yolo, read_yolo
from pslib.errors import InputError

Missing = Literal["refuse", "skip", "keep"]
_PART_OF_A_BODY = 0.85  # of its size
log = logging.getLogger(__name__)


def read_labels(
    path: str | Path, skeleton: Skeleton | str | Path | None = None, *, missing: Missing = "refuse"
) -> Dataset:
    """COCO keypoints, YOLO-pose, DeepLabCut or plain CSV labels, or a data set's folder.

    `skeleton` is a `Skeleton`, a skeleton file, "human", or "labels" for the labels' own. By default it is
    the human one if the keypoints' names allow. `missing` says what becomes of pictures that are not there.
    """
    return as_dataset(read_label_file(path), skeleton, missing=missing)


def read_label_file(path: str | Path) -> LabelFile:
    """The labels as they stand in the file, with those who have only a box."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if path.is_dir():
        path = _labels_in(path)
    if named := read_named_labels(path):
        content = named.skeleton.keypoints, named.pictures, named.people
        return LabelFile(path, *content, (), named.skeleton, named.sides, named.background, name=named.name)
    if path.suffix.lower() == ".json":
        return read_coco(path)
    if is_yolo(path):
        return read_yolo(path)
    if path.is_dir() or path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return read_table_labels(path)
    raise InputError(f"{path}: labels must be COCO .json, a .csv table, YOLO's .yaml, or a data set's folder")


def as_dataset(
    labels: LabelFile, skeleton: Skeleton | str | Path | None = None, *, missing: Missing = "refuse"
) -> Dataset:
    if not labels.names:
        raise InputError(f"{labels.path}: the labels name no keypoints")
    skeleton = choose_skeleton(skeleton, labels)
    absent = unmatched(skeleton.keypoints, labels.names)
    if len(skeleton.keypoints) - len(absent) < 2:
        raise InputError(
            f"{labels.path}: its keypoints ({_some(labels.names)}) do not match the skeleton's "
            f"({_some(skeleton.keypoints)})"
        )
    if absent:
        log.warning("%s: has no labels for %s", labels.path, ", ".join(absent))
    labels = with_boxes_for(skeleton, labels)
    people = [
        replace(
            one, keypoints=points, hidden=hidden, box=one.box if box_size(one.box) > 0 else joint_box(points)
        )
        for one, points, hidden in zip(labels.people, *match_keypoints(skeleton.keypoints, labels))
        if np.isfinite(points).any()
    ]
    if blank := len(labels.people) - len(people):
        log.warning("%s: left out %d annotations that have no keypoints", labels.path, blank)
    lost = set() if missing == "keep" else _check_pictures(labels, skip=missing == "skip")
    pictures = tuple(one for one in labels.pictures if one.path not in lost)
    people = [one for one in people if one.picture.path not in lost]
    if pictures and all(one.frame is not None for one in pictures):  # a video is decoded in order
        people.sort(key=lambda one: (one.picture.path, one.picture.frame))
    return Dataset(
        labels.name or labels.path.resolve().stem,
        skeleton,
        labels.sides,
        pictures,
        tuple(people),
        labels.scene,
    )


def with_boxes_for(skeleton: Skeleton, labels: LabelFile) -> LabelFile:
    """Boxes round whole bodies shrink to a skeleton that covers only a part, such as the upper body."""
    if not labels.names or len(labels.names) <= len(skeleton.keypoints) - len(
        unmatched(skeleton.keypoints, labels.names)
    ):
        return labels
    boxes = [box_round(points) for points in match_keypoints(skeleton.keypoints, labels)[0]]
    whole = sum(box_size(box_round(one.keypoints)) for one in labels.people)
    if not 0 < sum(map(box_size, boxes)) < _PART_OF_A_BODY * whole:
        return labels
    people = tuple(
        replace(one, box=box if box_size(box) else one.box) for one, box in zip(labels.people, boxes)
    )
    return replace(labels, people=people)


def _labels_in(folder: Path) -> Path:
    """The label file of a data set's folder; the folder itself for DeepLabCut's and YOLO's layouts."""
    for name in ("labels.json", *LABEL_FILES.values()):
        if (folder / name).is_file():
            return folder / name
    if is_yolo(folder) or (folder / "labeled-data").is_dir():
        return folder
    for pattern in ("*", "annotations/*"):
        found = sorted(path for path in folder.glob(pattern) if path.suffix.lower() in (".json", ".csv"))
        found = [path for path in found if not path.name.startswith(".")]
        if len(found) > 1:
            raise InputError(f"{folder}: name one of its label files: {_some([one.name for one in found])}")
        if found:
            return found[0]
    raise InputError(f"{folder}: this folder holds no label file (COCO .json, a .csv table or YOLO's .yaml)")


def _check_pictures(labels: LabelFile, skip: bool) -> set[Path]:
    """The files that are missing. Also warns of pictures that have been resized or turned since labelling."""
    paths = list(dict.fromkeys(picture.path for picture in labels.pictures))
    if lost := [path for path in paths if not path.is_file()]:
        folder = Path(os.path.commonpath([path.parent for path in lost]))
        problem = f"{labels.path}: {len(lost)} of {len(paths)} pictures are missing from {folder}"
        names = [path.relative_to(folder) for path in lost]
        if not skip:
            raise InputError(f"{problem}: {_some(names)} (`pslib train --skip-missing` goes on without them)")
        log.warning("%s, and are left out: %s", problem, _some(names, len(names)))
    for picture in {picture.path: picture for picture in labels.sizes}.values():
        if picture.path.is_file() and (size := picture_size(picture)) != labels.sizes[picture]:
            message = "%s: is %d×%d as a viewer shows it, but was labelled at %g×%g"
            log.warning(message, picture.path, *size, *labels.sizes[picture])
    return set(lost)


def _some(things: Sequence[object], most: int = 5) -> str:
    rest = f" and {len(things) - most} more" if len(things) > most else ""
    return ", ".join(map(str, things[:most])) + rest
