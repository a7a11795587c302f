"""The raw material of training: each labelled person in a patch of their picture, and empty backdrops."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from pslib.appearance.examples import mismatch
from pslib.appearance.learned_crop import Layout
from pslib.appearance.pixels import cut, moved
from pslib.body.boxes import box_size, joint_box
from pslib.body.skeleton import Skeleton
from pslib.data.dataset import Dataset, Person, Picture
from pslib.data.pictures import read_pictures
from pslib.errors import InputError

_REACH = 1.1  # of a patch from its person's centre, in person sizes


@dataclass(eq=False)
class Patch:
    rgb: np.ndarray
    background: np.ndarray | None = None
    taught: np.ndarray | None = None  # (h, w, TAUGHT): the teacher's features, spread over the whole patch


@dataclass(eq=False, kw_only=True)
class Subject(Patch):
    keypoints: np.ndarray  # (K, 2); NaN where there is no label
    own_sides: bool  # the labels name the person's own left and right
    mask: np.ndarray  # uint8, 255 on the person
    neighbours: list[np.ndarray] = field(default_factory=list)  # the keypoints of other labelled people

    @cached_property
    def breadth(self) -> float:
        _, _, width, height = joint_box(self.keypoints)
        return width / max(height, 1.0)


def gather(
    dataset: Dataset, background: np.ndarray | None, layout: Layout
) -> tuple[list[Subject], list[Patch]]:
    """A data set's people, and its pictures of nobody, at little more than the size that a network sees."""
    people: dict[Picture, list[Person]] = {picture: [] for picture in dataset.pictures}
    for person in dataset.people:
        people.setdefault(person.picture, []).append(person)
    subjects, empty = [], [] if background is None else [background]
    for picture, rgb in read_pictures(list(people)):
        if background is not None and background.shape != rgb.shape:
            raise InputError(f"{picture.path}: {mismatch(rgb, background)}")
        if not people[picture]:
            empty.append(_shrunk(rgb, 3.5 * layout.person_pixels))
        for person in people[picture]:
            x, y, width, height = joint_box(person.keypoints)
            centre, size = np.array([x + width / 2, y + height / 2]), max(width, height, 1.0)
            start = np.maximum(centre - _REACH * size, 0).round()
            stop = np.minimum(centre + _REACH * size, rgb.shape[1::-1])
            scale = min(1.0, 1.3 * layout.person_pixels / size)
            matrix = np.column_stack([scale * np.eye(2), -scale * start])
            columns, rows = np.maximum((stop - start) * scale, 2).astype(int).tolist()
            patch, keypoints = cut(rgb, matrix, (columns, rows)), moved(person.keypoints, matrix)
            subject = Subject(
                patch,
                None if background is None else cut(background, matrix, (columns, rows)),
                keypoints=keypoints,
                own_sides=dataset.sides == "body",
                mask=silhouette(patch, keypoints, dataset.skeleton),
                neighbours=[moved(one.keypoints, matrix) for one in people[picture] if one is not person],
            )
            subjects.append(subject)
    return subjects, [Patch(rgb) for rgb in empty]


def _shrunk(rgb: np.ndarray, longest: float) -> np.ndarray:
    scale = min(1.0, longest / max(rgb.shape))
    return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def silhouette(rgb: np.ndarray, keypoints: np.ndarray, skeleton: Skeleton) -> np.ndarray:
    """A rough mask of a person: GrabCut (Rother et al., 2004), seeded with their stick figure."""
    size = box_size(joint_box(keypoints))
    sticks = np.full(rgb.shape[:2], 255, np.uint8)
    for ends in np.stack(skeleton.segments(keypoints), axis=1):
        if np.isfinite(ends).all():
            cv2.polylines(sticks, [ends.round().astype(np.int32)], False, (0,))
    roots = [skeleton.index(name) for limb in skeleton.limbs for name in limb[0]]
    trunk = keypoints[roots][np.isfinite(keypoints[roots, 0])]
    if len(trunk) > 2:
        cv2.fillConvexPoly(sticks, cv2.convexHull(trunk.round().astype(np.int32)), (0,))
    distance: np.ndarray = cv2.distanceTransform(sticks, cv2.DIST_L2, 3) / max(size, 1.0)
    kinds = np.array([cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD, cv2.GC_BGD], np.uint8)
    seeds = kinds[np.digitize(distance, [0.015, 0.05, 0.12])]
    x, y, width, height = cv2.boundingRect((distance < 0.16).astype(np.uint8))
    near = np.s_[y : y + height, x : x + width]
    if min((seeds[near] & 1).sum(), (~seeds[near] & 1).sum()) > 20:  # enough pixels for both colour models
        cv2.setRNGSeed(0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        seeds[near] = cv2.grabCut(
            rgb[near].copy(), seeds[near].copy(), (0, 0, 1, 1), *models, 1, cv2.GC_INIT_WITH_MASK
        )[0]
    return cv2.GaussianBlur(255 * (seeds & 1), (3, 3), 0)
