"""The data set that `data.name` picks, as every stage sees it."""

import hashlib
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from pslib.data import named
from pslib.data.dataset import Dataset
from pslib.data.generated import generate
from pslib.data.images import write_image
from pslib.data.labels import read_labels
from pslib.data.pictures import read_background
from pslib.errors import InputError
from pslib.settings import Section
from pslib.workbench.params import project_root

GENERATED = "generated"
NAMES = (GENERATED, *named.NAMES)
CURRENT = "current"  # the folder of reports that DVC tracks
_TRAINING_SHARE = 0.6


class DataParams(Section):
    name: str = Field(GENERATED, min_length=1, coerce_numbers_to_str=True)
    folder: str | None = None
    background: str | None = None
    skeleton: str | None = None
    most_people: int = Field(400, ge=10)
    frames: int = Field(30, ge=10, le=5000)
    seed: int = Field(0, ge=0, lt=2**32)

    @field_validator("name")
    @classmethod
    def _tidy(cls, name: str) -> str:
        return name.strip().lower() if name.strip().lower() in NAMES else name.strip()

    @property
    def set_name(self) -> str:
        """The folder under reports/. A path's stem never takes the folder of a named set."""
        if self.name in NAMES:
            return self.name
        stem = locate(self.name).stem.strip(".")
        return f"{stem}-own" if stem.lower() in (*NAMES, CURRENT, "") else stem


@dataclass(frozen=True, eq=False)
class Data:
    name: str
    sample: Dataset  # who is cross-validated: in time order, and at most `data.most_people`
    everyone: Dataset  # with people who overlap or pass by, and pictures of nobody
    train: Dataset  # the set's own split, or the first 60% of the pictures
    test: Dataset

    @property
    def generated(self) -> bool:
        return self.name == GENERATED

    @cached_property
    def background(self) -> np.ndarray | None:
        """The empty scene; None for photos."""
        return None if self.sample.background is None else read_background(self.sample.background)


def locate(path: str) -> Path:
    """A path from params.yaml. A queued experiment runs in a copy, and DVC_ROOT names the original."""
    return Path(
        os.path.normpath(Path(os.environ.get("DVC_ROOT") or project_root(), os.path.expanduser(path)))
    )


def prepare(params: DataParams, folder: Path) -> None:
    """Fill `folder` with what stages share. A user's own files are only read."""
    folder.mkdir(parents=True, exist_ok=True)
    if params.name == GENERATED:
        generate(folder, params.frames, params.seed)
        return
    dataset = _read(params)
    files = list(dict.fromkeys(picture.path for picture in dataset.pictures))
    if source := locate(params.background) if params.background else dataset.background:
        write_image(folder / "background.png", read_background(source))
        files.append(source)
    # Later stages read the originals, so this is what tells DVC that they have changed.
    (folder / "fingerprint.txt").write_text(_fingerprint(dataset, files))


def load(params: DataParams, folder: Path) -> Data:
    """The set that `prepare` left in `folder`."""
    background = folder / "background.png"

    def finish(dataset: Dataset) -> Dataset:
        return replace(dataset, name=params.set_name, background=background if background.exists() else None)

    everyone = read_labels(folder / "everyone.json") if params.name == GENERATED else _read(params)
    sample = read_labels(folder / "labels.json") if params.name == GENERATED else everyone
    if params.name == "campus":
        sample = named.split(everyone, "standard")
    sample = sample.with_people(person for person in sample.people if person.confirmed)
    if not sample.people:
        raise InputError(f"{params.name}: there are no confirmed people in these labels")
    if params.name in named.NAMES:
        train, test = named.split(everyone, "train"), named.split(everyone, "test")
    else:
        early = set(sample.pictures[: round(_TRAINING_SHARE * len(sample.pictures))])
        train = sample.with_people(person for person in sample.people if person.picture in early)
        test = sample.with_people(person for person in sample.people if person.picture not in early)
    return Data(params.set_name, *map(finish, (sample.thinned(params.most_people), everyone, train, test)))


def _read(params: DataParams) -> Dataset:
    if params.name in named.NAMES:
        return named.load_named(params.name, locate(params.folder) if params.folder else None)
    if not locate(params.name).exists():
        raise InputError(
            f"data.name: {params.name!r} is no file or folder, and not one of {', '.join(NAMES)}"
        )
    skeleton = params.skeleton
    return read_labels(
        locate(params.name), skeleton if skeleton in (None, "human", "labels") else locate(skeleton)
    )


def _fingerprint(dataset: Dataset, files: list[Path]) -> str:
    """The same wherever the files lie."""
    numbers = {picture: number for number, picture in enumerate(dataset.pictures)}
    facts: list[Any] = [dataset.skeleton.model_dump(), dataset.sides, [one.frame for one in numbers]]
    for one in dataset.people:
        facts += [numbers[one.picture], one.keypoints.tolist(), one.hidden.tolist(), one.box]
        facts += [one.facing, one.confirmed, one.track_id]
    for path in files:
        with path.open("rb") as file:
            facts.append(hashlib.file_digest(file, "sha256").hexdigest())
    return hashlib.sha256(repr(facts).encode()).hexdigest() + "\n"
