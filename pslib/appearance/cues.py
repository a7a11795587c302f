"""Colour and foreground cues on pairs of points (Singh, "Pairwise Features").

Points are (..., 2) x, y in the pixels of the map that they are read from. The two sets of a pair
broadcast against each other, and a point outside the map reads its border.
"""

import cv2
import numpy as np

_ALONG = np.linspace(0.1, 0.9, 8, dtype=np.float32)  # short of the joints, which belong to two limbs
_SYMMETRY_BLUR = 3.0
_GREY_TINT = 4  # compression leaves this much colour, out of 255, in a grey picture


def colour_cone(image: np.ndarray) -> np.ndarray:
    """(H, W, 3) RGB uint8 -> (H, W, 3) float32: S cos H, S sin H and V, so that hue has no seam at red."""
    hue, saturation, value = cv2.split(cv2.cvtColor(image * np.float32(1 / 255), cv2.COLOR_RGB2HSV))
    return cv2.merge([*cv2.polarToCart(saturation, hue, angleInDegrees=True), value])


def smooth_colours(image: np.ndarray) -> np.ndarray:
    """The map for `colour_difference`: 3×3 means of the colour cone of the blurred picture."""
    return cv2.blur(colour_cone(cv2.GaussianBlur(image, (0, 0), _SYMMETRY_BLUR)), (3, 3))


def is_grey(image: np.ndarray) -> bool:
    """Whether an RGB picture has no colour for a cue to go by."""
    red, green, blue = cv2.split(image)
    return max(cv2.norm(red, green, cv2.NORM_INF), cv2.norm(green, blue, cv2.NORM_INF)) <= _GREY_TINT


def limb_variance(cone: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(...,) variance of hue and saturation along each segment, from 0 to 1. Low on a limb."""
    colours = _along(cone, starts, ends)
    colours -= colours.mean(axis=0)
    squares = np.square(colours).mean(axis=0)
    return squares[..., 0] + squares[..., 1]


def colour_difference(smooth: np.ndarray, rights: np.ndarray, lefts: np.ndarray) -> np.ndarray:
    """(...,) distance between the colours at two points. Low between a joint and its twin."""
    first, second = (_read(smooth, points[..., 0], points[..., 1]) for points in (rights, lefts))
    return np.linalg.norm(first - second, axis=-1)


def foreground_share(mask: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(...,) mean of an (H, W) mask, boolean or from 0 to 1, along each segment. High on a limb."""
    return _along(mask, starts, ends).mean(axis=0, dtype=np.float32)


def _along(values: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The map's values at points along each segment, which run down the first axis."""
    starts, ends = starts.astype(np.float32), ends.astype(np.float32)
    x, y = (starts[..., n] + np.multiply.outer(_ALONG, ends[..., n] - starts[..., n]) for n in (0, 1))
    return _read(values, x, y)


def _read(values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    height, width = values.shape[:2]
    rows, columns = (np.rint(at).clip(0, size - 1).astype(np.intp) for at, size in ((y, height), (x, width)))
    return values.reshape(height * width, *values.shape[2:]).take(rows * width + columns, axis=0)
