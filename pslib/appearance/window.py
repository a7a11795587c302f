"""The part of a picture that the state grid covers, scaled so that the person has the grid's height."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from pslib.body.boxes import Box, box_size
from pslib.body.grid import Grid
from pslib.errors import InputError

MOST_STATES = 8_000_000


@dataclass(eq=False)
class Window:
    """Cell (row, column) of the grid lies at the grid pixel x = column × step, y = row × step.

    The grid covers `region`, or else `box`, and `margin` grid pixels round it.
    """

    image: np.ndarray
    box: Box  # round the person, whose size sets the scale
    background: np.ndarray | None
    grid: Grid
    margin: float
    region: Box | None = None
    planes: np.ndarray | None = None  # if given, the only planes of evidence that anyone will read
    memo: dict[Any, Any] = field(default_factory=dict)  # what a source wants to keep for this window

    def __post_init__(self) -> None:
        left, top, width, height = self.region or self.box
        self.scale = self.grid.person_height / box_size(self.box)
        self.pad = -(-self.grid.person_height // 11)  # grid pixels that `rgb` shows beyond the grid
        rows, columns = (
            round((side * self.scale + 2 * self.margin) / self.grid.step) + 1 for side in (height, width)
        )
        self.shape = rows, columns
        self.states = rows * columns * self.grid.orientations * len(self.grid.scales)
        if self.states > MOST_STATES:
            raise InputError(
                f"the grid would have {self.states:,} states, and the limit is {MOST_STATES:,}; "
                "use a larger grid.step, or fewer orientations or scales"
            )
        reach = (np.array([columns, rows]) - 1) * self.grid.step / self.scale
        self.origin = np.array([left + width / 2, top + height / 2]) - reach / 2

    def to_grid(self, points: np.ndarray) -> np.ndarray:
        return (points - self.origin) * self.scale

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        return points / self.scale + self.origin

    @cached_property
    def rgb(self) -> np.ndarray:
        """The picture in grid pixels. The first cell is at [pad, pad]."""
        return self.crop(self.image)

    @cached_property
    def difference(self) -> np.ndarray:
        """Like `rgb`: each pixel's largest difference from the background in any channel (§3.3)."""
        if self.background is None:
            raise InputError("this appearance model needs a background: an image of the empty scene")
        difference = colour_difference(self.rgb, self.crop(self.background))
        # Nothing is foreground beyond the picture's edge.
        corners = np.array([[-0.5, -0.5], np.array(self.image.shape[1::-1]) - 0.5])
        (left, top), (right, bottom) = np.ceil(self.to_grid(corners) + self.pad).clip(0).astype(int)
        difference[:top] = difference[bottom:] = difference[:, :left] = difference[:, right:] = 0
        return difference

    def crop(self, image: np.ndarray) -> np.ndarray:
        """Any image of the picture's size, cut and scaled like `rgb`."""
        size = [(cells - 1) * self.grid.step + 2 * self.pad + 1 for cells in self.shape[::-1]]
        corner, stride = self.origin - self.pad / self.scale, 1 / self.scale
        if (block := int(stride)) > 1:  # average first, so that fine detail does not alias into false edges
            start = np.maximum(corner - block, 0).astype(int)
            stop = np.minimum(corner + np.array(size) * stride + 2 * block, image.shape[1::-1])
            columns, rows = ((stop - start) // block).astype(int)
            if rows > 0 and columns > 0:
                whole = image[start[1] : start[1] + rows * block, start[0] : start[0] + columns * block]
                image = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
                corner, stride = (corner - start - (block - 1) / 2) / block, stride / block
        matrix = np.column_stack([np.eye(2) * stride, corner])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(image, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)

    def forget_picture(self) -> None:
        """Keep the crops alone, so that thousands of windows fit in memory."""
        _ = self.rgb, self.background is None or self.difference
        del self.image


def colour_difference(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(H, W) uint8: the largest absolute difference over the three channels."""
    red, green, blue = cv2.split(cv2.absdiff(first, second))
    return cv2.max(cv2.max(red, green), blue)
