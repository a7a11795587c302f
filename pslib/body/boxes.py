"""Boxes: `x, y, width, height` round all of a person's joints."""

from collections.abc import Sequence

import numpy as np

from pslib.errors import InputError

Box = tuple[float, float, float, float]


def joint_box(keypoints: np.ndarray) -> Box:
    """The tight box round (K, 2) keypoints. Unlabelled ones (NaN) are left out."""
    (left, top), (right, bottom) = np.nanmin(keypoints, axis=0), np.nanmax(keypoints, axis=0)
    return float(left), float(top), float(right - left), float(bottom - top)


def box_size(box: Box) -> float:
    """A person's size: the longer side, which is the height of someone who stands."""
    return max(box[2], box[3])


def grow(box: Box, margin: float) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


def intersection(first: Box, second: Box) -> float:
    """The area that two boxes share."""
    width = min(first[0] + first[2], second[0] + second[2]) - max(first[0], second[0])
    height = min(first[1] + first[3], second[1] + second[3]) - max(first[1], second[1])
    return max(width, 0.0) * max(height, 0.0)


def iou(first: Box, second: Box) -> float:
    shared = intersection(first, second)
    return shared / max(first[2] * first[3] + second[2] * second[3] - shared, 1e-12)


def match_boxes(found: Sequence[Box], true: Sequence[Box], least: float = 0.5) -> list[tuple[int, int]]:
    """(found, true) index pairs, one to one, that overlap by at least this IoU."""
    from scipy.optimize import linear_sum_assignment

    overlaps = np.array([[iou(one, other) for other in true] for one in found]).reshape(len(found), len(true))
    pairs = zip(*linear_sum_assignment((overlaps >= least) * (1 + overlaps), maximize=True))
    return [(int(one), int(other)) for one, other in pairs if overlaps[one, other] >= least]


def checked_box(box: object, shape: tuple[int, ...]) -> Box:
    """A user's box, once it is known to have an area and to meet a picture of this shape."""
    try:
        left, top, width, height = (float(value) for value in np.ravel(np.asarray(box)))
    except TypeError, ValueError:
        raise InputError(f"a box is four numbers, x, y, width and height, and not {box!r}") from None
    found, name = (left, top, width, height), f"the box ({left:g}, {top:g}, {width:g}, {height:g})"
    if not np.isfinite(found).all() or min(width, height) <= 0:
        raise InputError(f"{name} is empty: its width and height must be positive numbers")
    if not intersection(found, (-0.5, -0.5, shape[1], shape[0])):
        raise InputError(f"{name} lies outside the {shape[1]}×{shape[0]} picture")
    if not 2 <= box_size(found) <= 20 * max(shape[:2]):
        raise InputError(
            f"{name} cannot hold a person in a {shape[1]}×{shape[0]} picture; boxes are in pixels"
        )
    return found
