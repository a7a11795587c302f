"""Person boxes from the foreground (thesis §5.2.1)."""

from typing import NamedTuple, Self

import cv2
import numpy as np

from pslib.appearance.examples import Examples
from pslib.appearance.pixels import colour_difference
from pslib.body.boxes import Box, box_size, iou

_MOST_EXAMPLES = 100
_MOST_PIXELS = 250_000  # a larger frame is shrunk first
_SMALLEST = 12  # pixels along a blob, in the shrunk frame


class Detector(NamedTuple):
    """A blob is a person if it is large enough. Its box, less the flesh round the joints, is theirs."""

    insets: np.ndarray  # left, top, right, bottom, over the blob's size
    least_size: np.ndarray  # over the picture's height

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        few = examples.dataset.thinned(_MOST_EXAMPLES)
        threshold, background = examples.settings.foreground_threshold, examples.background
        if background is None:
            return cls(np.zeros(4), np.array(0.1))
        found = examples.shared.setdefault(("blobs", threshold), {})
        for person, image in examples.pictures(
            few.with_people(one for one in few.people if one not in found)
        ):
            found[person] = blobs(image, background, threshold)
        insets = [np.zeros(4)]
        for person in few.people:
            blob = max(found[person], key=lambda box: iou(box, person.box), default=None)
            if blob and iou(blob, person.box) > 0.3:
                insets.append((_edges(person.box) - _edges(blob)) / box_size(blob))
        least = 0.5 * np.quantile([box_size(person.box) for person in few.people], 0.05) / len(background)
        return cls(np.median(insets, axis=0), np.array(least))

    def boxes(self, image: np.ndarray, background: np.ndarray, threshold: int) -> list[Box]:
        """Largest first."""
        boxes = []
        for blob in blobs(image, background, threshold):
            left, top, right, bottom = (_edges(blob) + self.insets * box_size(blob)).tolist()
            if box_size(blob) >= self.least_size * len(image) and right > left and bottom > top:
                boxes.append((left, top, right - left, bottom - top))
        return boxes


def _edges(box: Box) -> np.ndarray:
    return np.array([box[0], box[1], box[0] + box[2], box[1] + box[3]])


def blobs(image: np.ndarray, background: np.ndarray, threshold: int, *, whole: bool = False) -> list[Box]:
    """Boxes round the people in the patches of foreground, or round the `whole` patches. Largest first."""
    shrink = int(np.ceil(np.sqrt(image.shape[0] * image.shape[1] / _MOST_PIXELS)))
    if shrink > 1:
        size = max(image.shape[1] // shrink, 1), max(image.shape[0] // shrink, 1)
        image, background = (
            cv2.resize(one[: size[1] * shrink, : size[0] * shrink], size, interpolation=cv2.INTER_AREA)
            for one in (image, background)
        )
    mask = cv2.medianBlur((colour_difference(image, background) >= threshold).view(np.uint8), 3)
    mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((5, 1), np.uint8))  # shadows lie flat
    # Clothes that match the scene cut a person across, so close gaps from top to bottom.
    joined = cv2.morphologyEx(mask, cv2.MORPH_CLOSE, np.ones((25, 1), np.uint8))
    _, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    found = []
    for label, (left, top, width, height, size) in enumerate(stats[1:], 1):
        if max(width, height) >= _SMALLEST:
            patch = labels[top : top + height, left : left + width] == label
            for x, y, across, down, area in [(0, 0, width, height, size)] if whole else _people_in(patch):
                corner = (np.array([left + x, top + y]) * shrink - 0.5).tolist()
                found.append((area, (corner[0], corner[1], float(across * shrink), float(down * shrink))))
    return [box for _, box in sorted(found, reverse=True)]


def _people_in(blob: np.ndarray) -> list[tuple[float, ...]]:
    """x, y, width, height and area. People who touch are cut apart at a deep dip between two tall columns."""
    tall = blob.sum(axis=0)
    lower_peak = np.minimum(np.maximum.accumulate(tall), np.maximum.accumulate(tall[::-1])[::-1])
    cut = int((lower_peak - tall).argmax())
    if (
        lower_peak[cut] > 0.55 * tall.max()
        and tall[cut] < 0.45 * lower_peak[cut]
        and lower_peak[cut] >= _SMALLEST
    ):
        return _people_in(blob[:, :cut]) + [(x + cut, *rest) for x, *rest in _people_in(blob[:, cut:])]
    # A shadow widens the outline and the trunk is too narrow, so the box lies between the two.
    outline, trunk = (
        cv2.boundingRect((blob & (tall >= share * tall.max())).view(np.uint8)) for share in (0.12, 0.45)
    )
    x, y, width, height = np.mean([outline, trunk], axis=0).tolist()
    return [(x, y, width, height, int(tall.sum()))]
