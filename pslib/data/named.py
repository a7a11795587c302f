"""The real data sets that go by a name, and their splits."""

from pathlib import Path

import numpy as np

from pslib.body.boxes import joint_box
from pslib.body.skeleton import HUMAN, Sides
from pslib.data import campus
from pslib.data.dataset import Dataset, Person, Picture
from pslib.data.downloads import fetch
from pslib.data.files import require_file
from pslib.data.images import list_images
from pslib.errors import InputError

LABEL_FILES = {"campus": campus.LABELS, "parse": "labels.mat", "lsp": "joints.mat"}
NAMES = tuple(LABEL_FILES)
_NUMBERED_SPLITS = {  # first and last picture; `fit` is `train` without `tune`
    "parse": {"train": (1, 100), "test": (101, 305), "fit": (1, 80), "tune": (81, 100)},
    "lsp": {"train": (1, 1000), "test": (1001, 2000), "fit": (1, 900), "tune": (901, 1000)},
}
_PERSON_FREE_SPLITS = {"all": slice(None), "tune": slice(101), "train": slice(101), "test": slice(101, None)}


def load_named(name: str, root: str | Path | None = None) -> Dataset:
    """Everyone who is labelled in `campus`, `parse` or `lsp`. A set that is not there is downloaded."""
    _check_choice(name, NAMES, "data set")
    return _read(name, fetch(name, root))


def read_named_labels(path: Path) -> Dataset | None:
    """The named set whose label file this is; None if it is something else."""
    return next(
        (_read(name, path.parent) for name, labels in LABEL_FILES.items() if path.name == labels), None
    )


def split(dataset: Dataset, name: str) -> Dataset:
    """Campus: standard, train, test. PARSE and LSP: train, test, fit, tune."""
    if dataset.name == "campus":
        frames = {
            "standard": range(10**9),
            "train": range(campus.TRAIN_BEFORE),
            "test": range(campus.TEST_FROM, 10**9),
        }
        _check_choice(name, tuple(frames), "split of campus")
        people = campus.standard_sample(dataset)
        return dataset.with_people(one for one in people if (one.picture.frame or 0) in frames[name])
    if dataset.name not in _NUMBERED_SPLITS:
        raise InputError(f"{dataset.name}: only {', '.join(NAMES)} have named splits")
    _check_choice(name, tuple(_NUMBERED_SPLITS[dataset.name]), f"split of {dataset.name}")
    first, last = _NUMBERED_SPLITS[dataset.name][name]
    return dataset.with_people(one for one in dataset.people if first <= one.id <= last)


def person_free(split: str = "all", root: str | Path | None = None) -> list[Path]:
    """Photos without people: `tune` (or `train`) is the first 101 by name, and `test` the other 102."""
    _check_choice(split, tuple(_PERSON_FREE_SPLITS), "split of person_free")
    return list_images(fetch("person_free", root))[_PERSON_FREE_SPLITS[split]]


def _read(name: str, folder: Path) -> Dataset:
    folder = folder.resolve()
    if name == "campus":
        return campus.read_campus(folder)
    if name == "parse":
        points = _read_matrix(folder / LABEL_FILES[name], "ptsAll", (14, 2)).transpose(2, 0, 1)
        return _photos(name, folder, "picture", points, np.zeros(points.shape[:2], bool))
    joints = _read_matrix(folder / LABEL_FILES[name], "joints", (3, 14)).transpose(2, 1, 0)
    # The third row flags hidden joints, although the set's own README says visible.
    return _photos(name, folder / "images", "body", joints[..., :2], joints[..., 2] == 1)


def _read_matrix(path: Path, variable: str, shape: tuple[int, int]) -> np.ndarray:
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    require_file(path)
    try:
        matrix = loadmat(path)[variable].astype(float)
    except MatReadError, KeyError, ValueError, OSError, IndexError, NotImplementedError:
        matrix = np.empty(0)
    if matrix.shape[:-1] != shape:
        raise InputError(f"{path}: expected a MATLAB file with `{variable}`, {shape[0]}×{shape[1]}×pictures")
    return matrix


def _photos(name: str, folder: Path, sides: Sides, points: np.ndarray, hidden: np.ndarray) -> Dataset:
    people = []
    for number, (keypoints, flags) in enumerate(zip(points - 1, hidden), 1):  # MATLAB counts from 1
        picture = Picture(folder / f"im{number:04}.jpg")
        require_file(picture.path)
        people.append(Person(number, picture, keypoints.copy(), flags.copy(), joint_box(keypoints)))
    return Dataset(name, HUMAN, sides, (), ()).with_people(people)


def _check_choice(name: str, choices: tuple[str, ...], what: str) -> None:
    if name not in choices:
        raise InputError(f"{name!r} is no {what}; choose from {', '.join(choices)}")
