"""Labelling (thesis §4.2): the people in each frame, the changes to them, and the file that keeps them."""

import shutil
from dataclasses import replace
from io import BytesIO
from pathlib import Path
from typing import Any, get_args

import numpy as np
from PIL import Image

from pslib.body.boxes import Box, joint_box
from pslib.body.skeleton import HUMAN, Sides, Skeleton
from pslib.data.coco import write_labels
from pslib.data.dataset import Dataset, Facing, Person
from pslib.data.files import atomic, check_outputs
from pslib.data.images import write_image
from pslib.data.labels import read_labels
from pslib.data.pictures import PictureReader, read_background
from pslib.data.video import is_video
from pslib.errors import InputError
from pslib.model import Model
from pslib.scene.background import EmptyScene
from pslib.workbench.labelling_frames import Frame, as_guess, as_jpeg, offer_frames

MOST_FRAMES = 1000
_PIPELINE_FOLDERS = ("data", "reports")  # DVC deletes a stage's outputs before it runs the stage


class Labelling:
    """Frames of `source` (a video, or a folder of pictures) to label, saved in `labels` at every change.

    Up to `frames` new frames come first, ordered by how unsure `model` is, then those that `labels`
    already holds. With no model, every point is placed by hand, on `skeleton`.
    """

    def __init__(
        self,
        source: str | Path,
        labels: str | Path,
        model: Model | None = None,
        *,
        frames: int = 40,
        skeleton: Skeleton | None = None,
    ) -> None:
        source, self.path, self.model = Path(source).absolute(), Path(labels).absolute(), model
        if not 1 <= frames <= MOST_FRAMES:
            raise InputError(f"frames must be from 1 to {MOST_FRAMES} (got {frames})")
        _check_place(self.path, source)
        self._folder = self.path.with_name(f"{self.path.stem}-frames")
        self._version, self._backed_up = _version(self.path), False
        self._read = PictureReader()

        skeleton = skeleton or (model.skeleton if model else None)
        sides: Sides = model.sides if model else "body"
        self._saved = Dataset(self.path.stem, skeleton or HUMAN, sides, (), ())
        if self.path.exists():
            self._saved = read_labels(self.path, skeleton)
        self.skeleton, self.sides = self._saved.skeleton, self._saved.sides
        if model and model.skeleton.keypoints != self.skeleton.keypoints:
            raise InputError(f"{self.path}: the model has other keypoints; label with no model")

        self._background = read_background(source) if is_video(source) else None
        self._scene = None if self._background is None else EmptyScene(self._background)
        known = {picture.path.resolve() for picture in self._saved.pictures}
        offered, fixed = offer_frames(source, self._folder, frames, model, self._scene, known)
        # The file names one background, so it must be behind every frame in the file.
        if not fixed or any(not path.name.startswith(f"{source.stem}-") for path in known):
            self._background = None
        self.frames = offered + _kept_frames(self._saved)
        if not self.frames:
            raise InputError(f"{source}: holds no pictures")
        self.position = 0

    @property
    def frame(self) -> Frame:
        return self.frames[self.position]

    @property
    def confirmed(self) -> int:
        """How many people count as labels."""
        return sum(person.confirmed for frame in self.frames for person in frame.people)

    def jpeg(self) -> bytes:
        return self.frame.jpeg or as_jpeg(self._read(self.frame.picture))

    def go(self, position: int) -> None:
        self.position = min(max(position, 0), len(self.frames) - 1)

    def move(self, person: int, keypoint: int, x: float, y: float) -> None:
        keypoints, hidden = (
            self.frame.people[person].keypoints.copy(),
            self.frame.people[person].hidden.copy(),
        )
        hidden[keypoint] &= np.isfinite(keypoints[keypoint]).all()
        keypoints[keypoint] = round(x, 2), round(y, 2)
        self._change(person, keypoints=keypoints, hidden=hidden, box=joint_box(keypoints))

    def hide(self, person: int, keypoint: int) -> None:
        """Mark a placed point as hidden, or as visible again."""
        keypoints, hidden = self.frame.people[person].keypoints, self.frame.people[person].hidden.copy()
        hidden[keypoint] = not hidden[keypoint] or np.isnan(keypoints[keypoint]).any()
        self._change(person, hidden=hidden)

    def clear(self, person: int, keypoint: int) -> None:
        """Leave a point unlabelled."""
        keypoints, hidden = (
            self.frame.people[person].keypoints.copy(),
            self.frame.people[person].hidden.copy(),
        )
        keypoints[keypoint], hidden[keypoint] = np.nan, True
        if np.isnan(keypoints).all():
            self.remove(person)
        else:
            self._change(person, keypoints=keypoints, hidden=hidden, box=joint_box(keypoints))

    def face(self, person: int, facing: Facing | None) -> None:
        if facing is not None and facing not in get_args(Facing):
            raise InputError(f"facing must be one of {', '.join(get_args(Facing))} (got {facing!r})")
        self._change(person, facing=facing)

    def swap(self, person: int, limb: int) -> None:
        """Exchange left and right in one of the skeleton's `limbs`."""
        order = np.arange(len(self.skeleton.keypoints))
        members = [self.skeleton.index(name) for pair in self.skeleton.limbs[limb] for name in pair]
        order[members] = self.skeleton.mirror[members]
        before = self.frame.people[person]
        self._change(person, keypoints=before.keypoints[order], hidden=before.hidden[order])

    def confirm(self, person: int, confirmed: bool = True) -> None:
        self._change(person, confirmed=confirmed)

    def add(self, x: float, y: float) -> None:
        """A new person, of whom only the first keypoint is placed."""
        keypoints = np.full((len(self.skeleton.keypoints), 2), np.nan)
        keypoints[0] = round(x, 2), round(y, 2)
        hidden = np.isnan(keypoints[:, 0])
        person = Person(0, self.frame.picture, keypoints, hidden, joint_box(keypoints), confirmed=False)
        self._edit((*self.frame.people, person))

    def guess(self, box: Box) -> None:
        """A new person, as the model sees them in `box`."""
        rgb = np.asarray(Image.open(BytesIO(self.jpeg())))
        background = self._scene.behind(rgb) if self._scene else None
        pose = self.model.estimate(rgb, box, background) if self.model else None
        if pose is None:
            raise InputError("there is no guess for that box; add the person with a click instead")
        self._edit((*self.frame.people, as_guess(pose, self.frame.picture)))

    def remove(self, person: int) -> None:
        self._edit(self.frame.people[:person] + self.frame.people[person + 1 :])

    def undo(self) -> None:
        """Take back the last change to this frame."""
        if self.frame.history:
            self._save(self.frame.history[-1])
            self.frame.history.pop()

    def _change(self, person: int, **changes: Any) -> None:
        people = list(self.frame.people)
        people[person] = replace(people[person], **changes)
        self._edit(tuple(people))

    def _edit(self, people: tuple[Person, ...]) -> None:
        before = self.frame.people
        self._save(people)
        self.frame.history.append(before)

    def _save(self, people: tuple[Person, ...]) -> None:
        """Give the frame these people, on disk first: what is shown is always what is saved."""
        if _version(self.path) != self._version:
            raise InputError(f"{self.path}: something else has changed this file; run the cell again")
        if self._version and not self._backed_up:
            with atomic(f"{self.path}.bak") as temporary:
                shutil.copyfile(self.path, temporary)
        self._backed_up = True
        if self.frame.jpeg and not self.frame.kept:
            with atomic(self.frame.picture.path) as temporary:
                temporary.write_bytes(self.frame.jpeg)
        background = self._folder / "background.png"
        if self._background is None and not self.frame.kept:
            self._saved = replace(self._saved, background=None)
        elif self._background is not None and self._saved.background is None:
            write_image(background, self._background)
            self._saved = replace(self._saved, background=background)

        kept = {frame.picture: frame.people for frame in self.frames if frame.kept}
        kept[self.frame.picture] = people
        pictures = tuple(sorted(kept, key=lambda picture: (picture.path, picture.frame or 0)))
        everyone = [person for picture in pictures for person in kept[picture]]
        numbered = tuple(replace(person, id=number) for number, person in enumerate(everyone, 1))
        write_labels(replace(self._saved, pictures=pictures, people=numbered), self.path)
        self.frame.people, self.frame.kept, self._version = people, True, _version(self.path)


def _kept_frames(dataset: Dataset) -> list[Frame]:
    frames = {picture: Frame(picture, (), kept=True) for picture in dataset.pictures}
    for person in dataset.people:
        frames[person.picture].people += (person,)
    return list(frames.values())


def _check_place(labels: Path, source: Path) -> None:
    if labels.suffix.lower() != ".json":
        raise InputError(f"{labels}: labels are saved as COCO keypoints, so the name must end in .json")
    for folder in labels.resolve().parents:
        if folder.name in _PIPELINE_FOLDERS and (folder.parent / "dvc.yaml").exists():
            raise InputError(f"{labels}: `dvc repro` deletes files in {folder.name}/; save labels in labels/")
    check_outputs([labels], [source])


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None
