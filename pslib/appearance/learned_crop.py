"""What a network sees: a crop round a box, measured in cells. Training and estimating share it."""

from dataclasses import dataclass

import cv2
import numpy as np

from pslib.appearance.pixels import GREY, centred, colour_difference
from pslib.body.boxes import Box, box_size
from pslib.settings import Backbone

DIRECTIONS = 16  # of each limb's map
NOBODY = 4.0  # is taken from the person map's logits, so that an untrained map sees nobody
_MARGIN = 0.14  # of the person's size, on each side of the box


@dataclass(frozen=True)
class Layout:
    """Limb and person maps have one value for each cell; joint maps have two by two."""

    cell: int  # pixels
    person: float  # cells along a person's size

    @property
    def person_pixels(self) -> float:
        return self.cell * self.person

    def frame(self, box: Box) -> tuple[np.ndarray, tuple[int, int]]:
        """The 2×3 map from the picture to the crop, and the crop's width and height.

        The crop has the box's shape, which saves a third of the work on someone who stands.
        """
        size = max(box_size(box), 1.0)
        width, height = (self.whole(max(side / size + 2 * _MARGIN, 0.6) * self.person) for side in box[2:])
        centre = box[0] + box[2] / 2, box[1] + box[3] / 2
        return centred(centre, self.person_pixels / size, (width, height)), (width, height)

    def whole(self, cells: float) -> int:
        """The pixels in an even number of cells, at least this many."""
        return 2 * self.cell * int(np.ceil(cells / 2 - 1e-6))


LAYOUTS: dict[Backbone, Layout] = {
    "resnet18": Layout(8, 15.5),
    "dinov2-small": Layout(14, 14.0),
    "dinov2-base": Layout(14, 15.5),
}


def foreground(rgb: np.ndarray, background: np.ndarray) -> np.ndarray:
    """How far each pixel is from the empty scene, as uint8: GREY is in doubt."""
    return cv2.convertScaleAbs(colour_difference(rgb, background), alpha=5)


def channels(rgb: np.ndarray, changed: np.ndarray | None) -> np.ndarray:
    """(H, W, 4) uint8, a network's input: the picture and its foreground."""
    pixels = cv2.cvtColor(rgb, cv2.COLOR_RGB2RGBA)
    pixels[..., 3] = GREY if changed is None else changed
    return pixels
