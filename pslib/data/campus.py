"""The Campus footage: labels by Belagiannis et al. (CVPR 2014) on video by CVLab, EPFL."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from pslib.body.boxes import grow, joint_box
from pslib.body.skeleton import HUMAN
from pslib.data.dataset import Dataset, Facing, Person, Picture
from pslib.data.files import read_json, require_file
from pslib.errors import InputError

LABELS, VIDEO = "annotation_2d.json", "campus4-c0.mp4"
TRAIN_BEFORE, TEST_FROM = 750, 800
_WIDTH, _HEIGHT, _FRAMES, _RATE = 360, 288, 1999, 25
_REACH = 10  # frames on each side over which motion is measured


def read_campus(folder: Path) -> Dataset:
    """Everyone who is labelled in the first camera. `track_id` is the actor."""
    video = folder / VIDEO
    require_file(video)
    content = read_json(folder / LABELS)
    try:
        poses = {
            (round(entry["timestamp"] * _RATE) + 1, pose["id"]): np.reshape(pose["points_2d"], (14, 2)) * 1.0
            for entry in content["frames"].values()
            if entry["camera"] == "Camera0"
            for pose in entry["poses"]
        }
    except KeyError, TypeError, ValueError, AttributeError:
        raise InputError(f"{folder / LABELS}: these are not the Campus labels") from None
    people = [
        Person(
            id=number,
            picture=Picture(video, frame),
            keypoints=keypoints,
            hidden=np.zeros(len(keypoints), bool),
            box=joint_box(keypoints),
            facing=_facing(poses.get((frame - _REACH, actor)), poses.get((frame + _REACH, actor))),
            track_id=actor,
        )
        for number, ((frame, actor), keypoints) in enumerate(sorted(poses.items()), 1)
        if frame < _FRAMES
    ]
    pictures = tuple(Picture(video, frame) for frame in range(1, _FRAMES))
    return Dataset("campus", HUMAN, "body", pictures, tuple(people), background=video)


def standard_sample(dataset: Dataset) -> list[Person]:
    """In every fourth frame, the people who are wholly in view and clear of each other."""
    together = defaultdict(list)
    for person in dataset.people:
        together[person.picture].append(person)
    return [
        person
        for person in dataset.people
        if (person.picture.frame or 0) % 4 == 0
        and (person.keypoints >= 2).all()
        and (person.keypoints <= (_WIDTH - 3, _HEIGHT - 3)).all()
        and not any(_meet(person, other) for other in together[person.picture] if other is not person)
    ]


def _meet(first: Person, second: Person) -> bool:
    one, other = np.array(grow(first.box, 3)), np.array(grow(second.box, 3))
    return bool(
        (np.minimum(one[:2] + one[2:], other[:2] + other[2:]) >= np.maximum(one[:2], other[:2])).all()
    )


def _facing(before: np.ndarray | None, after: np.ndarray | None) -> Facing | None:
    """People face where they walk. None for someone who stands, or walks at a slant."""
    if before is None or after is None:
        return None
    height = (joint_box(before)[3] + joint_box(after)[3]) / 2
    across = (after - before)[:, 0].mean() / height
    ankles = [HUMAN.index("right_ankle"), HUMAN.index("left_ankle")]
    nearer = (after - before)[ankles, 1].mean() / height  # feet sink in the picture as they come near
    if abs(across) > 0.25 and abs(across) > 5 * abs(nearer):
        return "right" if across > 0 else "left"
    # Motion in depth is faint, so the shoulders must agree at both ends.
    shoulders = [HUMAN.index("right_shoulder"), HUMAN.index("left_shoulder")]
    agree = all(np.diff(pose[shoulders, 0])[0] * nearer > 0 for pose in (before, after))
    if agree and abs(nearer) > 0.03 and abs(across) < 4 * abs(nearer):
        return "front" if nearer > 0 else "back"
    return None
