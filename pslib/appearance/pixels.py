"""Cut a picture to a scale, and compare it with the empty scene."""

import cv2
import numpy as np

GREY = 128  # beyond the picture's edge, and the foreground channel when there is no background


def centred(centre: tuple[float, float], scale: float, shape: tuple[int, int]) -> np.ndarray:
    """The 2×3 map that scales a picture and puts `centre` in the middle of a crop, width by height."""
    x, y = ((side - 1) / 2 - scale * at for side, at in zip(shape, centre))
    return np.array([[scale, 0, x], [0, scale, y]])


def moved(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]


def cut(
    image: np.ndarray, matrix: np.ndarray, shape: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    """The crop that a scale and shift make of a picture, without aliasing however much it shrinks."""
    scale, step = matrix[0, 0], int(0.9 / matrix[0, 0] + 0.5)
    if step > 1:
        start = np.maximum(-matrix[:, 2] / scale - step, 0).astype(int)
        stop = np.maximum((shape - matrix[:, 2]) / scale + 2 * step, 0).astype(int)
        region = image[start[1] : stop[1], start[0] : stop[0]]
        rows, columns = region.shape[0] // step, region.shape[1] // step
        if rows and columns:
            whole = region[: rows * step, : columns * step]
            image = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
            matrix = np.column_stack([matrix[:, :2] * step, moved(start + (step - 1) / 2, matrix)])
    return cv2.warpAffine(image, matrix, shape, borderMode=border, borderValue=(GREY,) * 3)


def colour_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(H, W) uint8: the largest absolute difference over the three channels."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)
