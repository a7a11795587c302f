"""The part of a picture that the state grid covers, scaled so that the person has the grid's height."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from pslib.appearance.pixels import colour_difference, cut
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
        height, width = ((cells - 1) * self.grid.step + 2 * self.pad + 1 for cells in self.shape)
        matrix = np.column_stack([self.scale * np.eye(2), self.pad - self.scale * self.origin])
        return cut(image, matrix, (width, height), cv2.BORDER_REPLICATE)

    def forget_picture(self) -> None:
        """Keep the crops alone, so that thousands of windows fit in memory."""
        _ = self.rgb, self.background is None or self.difference
        del self.image
