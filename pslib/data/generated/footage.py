"""Film the actors in the scenery, and write the pictures with their labels."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pslib.body.boxes import joint_box
from pslib.body.skeleton import HUMAN
from pslib.data.coco import write_labels
from pslib.data.dataset import Dataset, Facing, Person, Picture
from pslib.data.generated.actors import Actor
from pslib.data.generated.camera import HEIGHT, WIDTH, Canvas, draw, project
from pslib.data.generated.scenery import cast_shadow, scenery
from pslib.data.images import write_image

_FRAME_RATE = 25
_LEADS = 2  # the people in front; anyone else is a passer-by
_COVER = 0.13  # a surface this many metres before a joint is not that joint's own flesh
_TRUNK = np.isin(HUMAN.keypoints, ["right_hip", "left_hip", "neck", "head_top"])


def generate(folder: str | Path, frames: int, seed: int = 0, *, consecutive: bool = False) -> Dataset:
    """Write `frames` pictures of one scene, with two people in front and often a passer-by behind.

    Each picture has new people, unless `consecutive`, which films the same three at 25 frames a second.
    The folder gets `images/`, `skin/`, `background.png`, `labels.json` (the people in front, who are
    returned) and `everyone.json` (the passers-by too).
    """
    folder = Path(folder).absolute()
    for name in ("images", "skin"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(seed)
    empty = scenery(random)
    write_image(folder / "background.png", _develop(empty.colour))
    pictures = tuple(Picture(folder / "images" / f"{frame:05d}.png") for frame in range(frames))
    leads: list[Person] = []
    everyone: list[Person] = []
    for frame, picture in enumerate(pictures):
        if frame == 0 or not consecutive:
            cast = _cast(random, passer_by=consecutive or random.random() < 0.4)
        canvas, seen = _film(empty, cast, frame / _FRAME_RATE)
        noise = 2.5 * random.standard_normal(canvas.colour.shape, np.float32)
        write_image(picture.path, _develop(canvas.colour * np.float32(random.normal(1, 0.01)) + noise))
        write_image(skin_mask_path(picture), np.dstack([canvas.skin * np.uint8(255)] * 3))
        for role, (keypoints, hidden, facing) in enumerate(seen):
            track = role + 1 if consecutive else len(everyone) + 1
            box = joint_box(keypoints)
            everyone.append(
                Person(len(everyone) + 1, picture, keypoints, hidden, box, facing, track_id=track)
            )
            if role < _LEADS:
                leads.append(everyone[-1])
    dataset = Dataset("generated", HUMAN, "body", pictures, tuple(leads), folder / "background.png")
    write_labels(replace(dataset, people=tuple(everyone)), folder / "everyone.json")
    write_labels(dataset, folder / "labels.json")
    return dataset


def skin_mask_path(picture: Picture) -> Path:
    """The image that is white where a generated picture shows skin."""
    return picture.path.parents[1] / "skin" / picture.path.name


def _cast(random: np.random.Generator, passer_by: bool) -> list[Actor]:
    cast = [Actor(random, (x, random.uniform(7.8, 8.8)), 0.7) for x in (-1.35, 1.35)]
    return [*cast, Actor(random, (0, 11.8), 3.4, walks=True)] if passer_by else cast


def _film(
    empty: Canvas, cast: list[Actor], time: float
) -> tuple[Canvas, list[tuple[np.ndarray, np.ndarray, Facing]]]:
    """One frame, and each actor's keypoints, hidden flags and facing."""
    canvas = Canvas(*(layer.copy() for layer in empty))
    posed = [actor.at(time) for actor in cast]
    cast_shadow(canvas.colour, [one for _, capsules, _ in posed for one in capsules], empty.depth > 100)
    for owner, (_, capsules, _) in enumerate(posed, 1):
        draw(canvas, capsules, owner)
    seen = []
    for owner, (joints, _, ahead) in enumerate(posed, 1):
        points = project(np.array([joints[name] for name in HUMAN.keypoints]))
        columns, rows = np.clip(np.rint(points[:, :2]).astype(int), 0, [WIDTH - 1, HEIGHT - 1]).T
        covered = canvas.depth[rows, columns] < points[:, 2] - _COVER
        # The trunk's joints lie deep inside it, so only something else can hide them.
        hidden = covered & ~(_TRUNK & (canvas.owner[rows, columns] == owner))
        seen.append((points[:, :2].round(2), hidden, _facing(ahead, joints["neck"])))
    return canvas, seen


def _facing(ahead: np.ndarray, place: np.ndarray) -> Facing:
    turn = np.arctan2(ahead[0], ahead[2]) - np.arctan2(place[0], place[2])
    quarters: tuple[Facing, ...] = ("back", "right", "front", "left")
    return quarters[round(turn / (np.pi / 2)) % 4]


def _develop(colour: np.ndarray) -> np.ndarray:
    """What a slightly soft lens would record."""
    return cv2.GaussianBlur(colour, (3, 3), 0.6).clip(0, 255).astype(np.uint8)
