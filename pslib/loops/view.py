"""A region of a picture, scaled for a person of one size, with the maps that LOOPS makes of it."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from pslib.appearance import cues
from pslib.appearance.window import Window
from pslib.body.boxes import Box
from pslib.body.grid import Grid
from pslib.loops.patches import CELL

PERSON = 140  # pixels: the size at which detectors see everyone
_GRID = Grid(person_height=PERSON, step=CELL, orientations=4, scales=(1.0,))


def scaled_window(image: np.ndarray, background: np.ndarray | None, size: float, region: Box) -> Window:
    return Window(image, (0, 0, size, size), background, _GRID, 0, region)


def to_pixels(cells: np.ndarray) -> np.ndarray:
    """Points on a map -> the same on the crop that it was made from."""
    return cells * CELL + (CELL - 1) / 2


def to_cells(pixels: np.ndarray) -> np.ndarray:
    return (pixels - (CELL - 1) / 2) / CELL


@dataclass(frozen=True, eq=False)
class View:
    window: Window
    log_odds: np.ndarray  # (points, rows, columns), in the order of `Layout`

    def to_picture(self, cells: np.ndarray) -> np.ndarray:
        return self.window.to_picture(to_pixels(cells) - self.window.pad)

    def pooled(self, plane: np.ndarray) -> np.ndarray:
        """A map of the crop's pixels -> its mean over each cell."""
        _, rows, columns = self.log_odds.shape
        return cv2.resize(
            plane[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA
        )

    @cached_property
    def cells(self) -> np.ndarray:
        """(N, 2): those of the region, without the context round it."""
        first, (rows, columns) = self.window.pad // CELL, self.window.shape
        return np.mgrid[first : first + columns, first : first + rows].reshape(2, -1).T

    @cached_property
    def grey(self) -> bool:
        return cues.is_grey(self.window.rgb)

    @cached_property
    def cone(self) -> np.ndarray:
        return cues.colour_cone(self.window.rgb)

    @cached_property
    def smooth(self) -> np.ndarray:
        return cues.smooth_colours(self.window.rgb)
