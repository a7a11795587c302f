"""Learn LOOPS from labelled people: the patches, a detector for each point, and the shape."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice

import cv2
import numpy as np

from pslib import parallel
from pslib.appearance.examples import Examples
from pslib.body.boxes import box_size, joint_box
from pslib.body.skeleton import Skeleton
from pslib.data.archive import under
from pslib.data.dataset import Dataset
from pslib.errors import InputError
from pslib.loops.boosting import Booster
from pslib.loops.layout import Layout
from pslib.loops.patches import CELL, LIGHTNESS, PLAIN, REACH, Patches, filtered
from pslib.loops.shape import Shape
from pslib.loops.view import PERSON, scaled_window, to_cells
from pslib.settings import Settings

Cutout = tuple[np.ndarray, np.ndarray]  # a square picture of one person, and (K, 2) keypoints on it
Crop = tuple[np.ndarray, np.ndarray]  # a filtered, varied copy of one, and its points in cells

_CROP = 48  # cells on a side
_TURN, _GROWTH = 10.0, 0.07  # deviations of the varied copies, in degrees and in log size
_POSITIVES, _NEGATIVES = 2, 20  # for each crop and detector
_NEAR = 2.2  # cells: a place this close to the point is neither
_CROPS_FOR_PATCHES, _POSES_FOR_SHAPE = 160, 3000


def learn_loops(examples: Examples, settings: Settings) -> dict[str, np.ndarray]:
    examples = examples.at_most(settings.loops.crops)
    skeleton, random = examples.dataset.skeleton, np.random.default_rng(settings.seed)
    layout, sizes = Layout(skeleton), person_sizes(examples.dataset)
    cutouts = list(_cutouts(examples, sizes))
    cutouts = [cutouts[number] for number in random.permutation(len(cutouts))]
    learned = _learn_shape(skeleton, layout, np.array([keypoints for _, keypoints in cutouts]), random)
    some = list(_crops(skeleton, layout, cutouts, min(settings.loops.crops, _CROPS_FOR_PATCHES), random))
    patches = Patches.cut(some, settings.loops.patches, random)
    crops = _crops(skeleton, layout, cutouts, settings.loops.crops, random)
    tables = _tables(crops, layout, patches, settings, random)
    boosters = parallel.run(partial(_boost, settings), tables, "Boosting")
    learned |= under("boosters", dict(zip(Booster._fields, map(np.array, zip(*boosters)))))
    return learned | under("patches", patches._asdict()) | {"usual_size": np.array(np.median(sizes))}


def person_sizes(dataset: Dataset) -> np.ndarray:
    """(N,) pixels. Mostly by the lengths of the parts, so that someone who crouches is not enlarged."""
    boxes = np.array([box_size(one.box) for one in dataset.people])
    starts, ends = dataset.skeleton.segments(dataset.keypoints)
    lengths = np.ma.masked_invalid(np.linalg.norm(ends - starts, axis=-1) / boxes[:, None])
    ratios = lengths.sum(axis=1) / (~np.ma.getmaskarray(lengths) * lengths.mean(axis=0)).sum(axis=1)
    return boxes * ratios.filled(1).clip(0.5, 3) ** 0.7


def _cutouts(examples: Examples, sizes: np.ndarray) -> Iterator[Cutout]:
    for (person, image), size in zip(examples.pictures(examples.dataset), sizes):
        left, top, width, height = joint_box(person.keypoints)
        side = size * _CROP * CELL / PERSON
        window = scaled_window(
            image, None, size, (left + (width - side) / 2, top + (height - side) / 2, side, side)
        )
        yield (
            window.rgb,
            window.to_grid(examples.dataset.skeleton.picture_sides(person.keypoints)) + window.pad,
        )


def _vary(
    skeleton: Skeleton, keypoints: np.ndarray, flip: bool, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A random map from a cutout to a crop, and the keypoints there, in cells."""
    centre = (np.nanmin(keypoints, axis=0) + np.nanmax(keypoints, axis=0)) / 2
    linear = cv2.getRotationMatrix2D((0, 0), random.normal(0, _TURN), random.lognormal(0, _GROWTH))[:, :2]
    if flip:
        linear, keypoints = linear * [[-1], [1]], keypoints[skeleton.mirror]
    shift = (_CROP + random.uniform(-1, 1, 2)) * CELL / 2 - linear @ centre
    return np.column_stack([linear, shift]), to_cells(keypoints @ linear.T + shift)


def _flips(layout: Layout, people: int, count: int) -> np.ndarray:
    """Half of the copies are mirror images, and each round of the people flips the other half."""
    numbers = np.arange(count)
    return layout.symmetric & ((numbers // people + numbers % people) % 2 == 1)


def _learn_shape(
    skeleton: Skeleton, layout: Layout, keypoints: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    from sklearn.impute import KNNImputer

    people = len(keypoints)
    flips = _flips(layout, people, _POSES_FOR_SHAPE)
    poses = np.array([_vary(skeleton, one, flip, random)[1] for one, flip in zip(cycle(keypoints), flips)])
    for name, missing in zip(skeleton.keypoints, np.isnan(poses).all(axis=(0, 2))):
        if missing:
            raise InputError(f"{name!r} is not labelled on anyone, so the recipe loops cannot learn it")
    poses = KNNImputer().fit_transform(poses.reshape(len(poses), -1)).reshape(poses.shape)
    shape = Shape.fit(poses, noise=0.2 + 5 / people)
    offsets = shape.offset_corrections(poses, layout.bones, blur=2.5 * people**-0.2)
    return under("shape", shape._asdict()) | {"offsets": offsets}


def _crops(
    skeleton: Skeleton, layout: Layout, cutouts: list[Cutout], count: int, random: np.random.Generator
) -> Iterator[Crop]:
    """Copies that differ in place, size, tilt, side and colour, since a hundred people are few."""
    for (rgb, keypoints), flip in zip(islice(cycle(cutouts), count), _flips(layout, len(cutouts), count)):
        matrix, cells = _vary(skeleton, keypoints, flip, random)
        crop = cv2.warpAffine(rgb, matrix, (_CROP * CELL,) * 2, borderMode=cv2.BORDER_REPLICATE)
        tones = np.linspace(0, 1, 256)[:, None, None] ** random.lognormal(0, 0.3) * random.lognormal(
            0, 0.06, 3
        )
        crop = cv2.LUT(crop, (255 * tones.clip(0, 1)).astype(np.uint8))
        if random.random() < 0.1:
            crop = cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
        channels = filtered(crop)
        if random.random() < 0.25:  # light clothes on a dark ground are as likely as the reverse
            channels[LIGHTNESS] *= -1
        yield channels, layout.points(cells)


def _tables(
    crops: Iterator[Crop], layout: Layout, patches: Patches, settings: Settings, random: np.random.Generator
) -> list[tuple[np.ndarray, ...]]:
    """For each detector: responses where its point is and is not, which is which, and the features."""
    shape, count = (len(layout.trained), settings.loops.features), len(patches.channels)
    which = random.integers(np.where(random.random(shape) < 0.4, PLAIN, count))
    offsets = np.rint(random.normal(0, random.choice([1.2, 3.6], (*shape, 1)), (*shape, 2))).clip(
        -REACH, REACH
    )
    features, side = np.dstack([which, offsets]).astype(int), _CROP + 2 * REACH
    starts = (features + np.array([0, REACH, REACH])) @ [side * side, side, 1]
    # One row of each class to start from, for a bone whose ends are never labelled together.
    rows = [[np.zeros((2, shape[1]), np.uint8)] for _ in layout.trained]
    present = [[np.array([True, False])] for _ in layout.trained]
    for channels, points in crops:
        responses, known = patches.responses(channels).ravel(), points[~np.isnan(points[:, 0])]
        for number, point in enumerate(points[layout.trained]):
            if ((point >= 0) & (point <= _CROP - 1)).all():
                places = _places(point, known, random)
                rows[number].append(responses[(places @ [1, side])[:, None] + starts[number]])
                present[number].append(np.arange(len(places)) < _POSITIVES)
    return [(np.concatenate(a), np.concatenate(b), c) for a, b, c in zip(rows, present, features)]


def _places(point: np.ndarray, others: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Cells at the point, then cells away from it: anywhere, nearby, and elsewhere on the body."""
    quarter = _NEGATIVES // 4
    away = np.concatenate(
        [
            random.uniform(0, _CROP - 1, (2 * quarter, 2)),
            random.normal(point, 5, (quarter, 2)),
            random.normal(others[random.integers(len(others), size=quarter)], 2),
        ]
    ).clip(0, _CROP - 1)
    at = (point + random.uniform(-0.7, 0.7, (_POSITIVES, 2))).clip(0, _CROP - 1)
    return np.rint(np.concatenate([at, away[np.linalg.norm(away - point, axis=1) > _NEAR]])).astype(int)


def _boost(settings: Settings, table: tuple[np.ndarray, ...]) -> Booster:
    responses, present, features = table
    return Booster.fit(responses, present, features, settings.loops, settings.seed)
