"""Find people in a whole picture, with a network's person map on a pyramid of sizes."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from pslib.appearance.learned_crop import LAYOUTS, NOBODY, channels
from pslib.appearance.learned_network import Maps, Network
from pslib.appearance.pixels import centred, cut
from pslib.body.boxes import Box, box_size, grow, intersection, iou

_OCTAVE = 3.6  # one pass finds people whose sizes differ by this much
_SMALLEST = 0.3  # the least that it finds, over the size of the person in a crop
_WIDEST = 8.0  # the longer side of the finest level, in those sizes: this bounds the time on a large picture
_WORTH_A_LOOK = 0.5  # of the presence that counts as somebody
_BEYOND_DOUBT = 0.78  # a candidate needs no second look
_PLAIN = 0.68  # no other level need be searched
_SMALL = 0.06  # more is asked of a small person who is to be the subject: fine levels hold most clutter
_MOST_LOOKS = 100
_USUAL_CLARITY, _CLARITY = -2.0, 0.13  # of a person, and its weight
_STILL = 0.1  # more presence is asked of someone who is part of the background
_CUT_OFF = 0.05  # and less of someone whom the picture may cut off
_NEAR_THE_EDGE = 0.04  # of their size


class Found(NamedTuple):
    presence: float
    box: Box


def search(network: Network, image: np.ndarray, background: np.ndarray | None, everyone: bool) -> list[Box]:
    """Boxes, the most prominent first. Unless `everyone` is wanted, the search stops at one."""
    least, scales = network.settings.presence, _scales(network, max(image.shape[:2]))
    found: list[Found] = []
    for level in [scales] if everyone else [[scale] for scale in scales]:
        candidates = [
            one for scale in level for one in _candidates(network, image, scale, _WORTH_A_LOOK * least)
        ]
        for candidate in _by_prominence(_distinct(candidates), image)[: _MOST_LOOKS if everyone else 2]:
            sure, box = _checked(network, image, background, candidate)
            lone_and_small = not everyone and level[0] > scales[0]
            found.append(Found(sure - _SMALL * lone_and_small, box))
            if not everyone and found[-1].presence >= max(least, _PLAIN):
                break
        if any(one.presence >= max(least, _PLAIN) for one in found):
            break
    people = _by_prominence(_distinct([one for one in found if one.presence >= least]), image)
    return [one.box for one in people[: None if everyone else 1]]


def _checked(network: Network, image: np.ndarray, background: np.ndarray | None, candidate: Found) -> Found:
    """Clutter can look like somebody at one size, but seldom at two, and its joints are vague."""
    if candidate.presence >= _BEYOND_DOUBT:
        return candidate
    maps = network.look(image, candidate.box, background)
    if turns := network.turns_to_upright(maps):
        maps = network.look(image, candidate.box, background, turns)
    peaks = _peaks(maps.people, maps.corner + maps.spacing / 2, 2 * maps.spacing, 0.1)
    closer = max(
        peaks,
        key=lambda one: one.presence * iou(one.box, candidate.box),
        default=candidate._replace(presence=0),
    )
    sure = (candidate.presence + 2 * closer.presence) / 3 + _CLARITY * (
        _clarity(maps, image) - _USUAL_CLARITY
    )
    still = background is not None and not maps.moved
    return Found(sure + _CUT_OFF * _meets_the_edge(closer.box, image) - _STILL * still, closer.box)


def _meets_the_edge(box: Box, image: np.ndarray) -> bool:
    x, y, width, height = grow(box, _NEAR_THE_EDGE * box_size(box))
    return min(x, y) < 0 or x + width > image.shape[1] or y + height > image.shape[0]


def _clarity(maps: Maps, image: np.ndarray) -> float:
    """The mean log of the joint maps' peaks. A joint beyond the picture's edge is vague for a good reason."""
    places, logs = maps.peaks * maps.spacing + maps.corner, np.log(maps.joints.max(axis=(1, 2)))
    inside = ((places >= 0) & (places < image.shape[1::-1])).all(axis=1)
    return float((logs[inside] if inside.mean() > 0.4 else logs).mean())


def presence(maps: Maps, points: np.ndarray) -> float:
    """How sure the person map is that somebody is centred among these (K, 2) places on the joint maps."""
    column, row = ((points.min(axis=0) + points.max(axis=0) + 1) / 4).astype(int).clip(0).tolist()
    near = maps.people[0, max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2]
    return 1 / (1 + math.exp(NOBODY - near.max(initial=-9)))


def _scales(network: Network, side: int) -> list[float]:
    """For a person who fills the picture, then for ever smaller ones, and last for a close-up."""
    person = LAYOUTS[network.backbone].person_pixels
    coarsest = 1.1 * person / side
    finest = min(_SMALLEST * person / network.settings.smallest_person, _WIDEST * person / side)
    finer = math.ceil(math.log(finest / coarsest, _OCTAVE)) if finest > 1.2 * coarsest else 0
    return [*np.geomspace(coarsest, finest, 1 + finer), coarsest / 2]


def _candidates(network: Network, image: np.ndarray, scale: float, least: float) -> list[Found]:
    layout, (height, width) = LAYOUTS[network.backbone], image.shape[:2]
    columns, rows = (layout.whole(side * scale / layout.cell + 1) for side in (width, height))
    matrix = centred(((width - 1) / 2, (height - 1) / 2), scale, (columns, rows))
    people = network.run(channels(cut(image, matrix, (columns, rows)), None)[None])[3][0]
    corner = ((layout.cell - 1) / 2 - matrix[:, 2]) / scale
    return _peaks(people, corner, layout.cell / scale, least)


def _peaks(people: np.ndarray, corner: np.ndarray, spacing: float, least: float) -> list[Found]:
    """The local maxima of a person map whose first cell is at `corner` in the picture."""
    presence = 1 / (1 + np.exp(NOBODY - people[0]))
    rows, columns = np.nonzero((presence >= least) & (presence == cv2.dilate(presence, np.ones((3, 3)))))
    across, down, *logs = people[1:, rows, columns].astype(float)
    centres = np.column_stack([columns + across, rows + down]) * spacing + corner
    sides = np.exp(np.column_stack(logs).clip(-2, 2) + 2) * spacing
    boxes = np.hstack([centres - sides / 2, sides]).tolist()
    return [Found(one, tuple(box)) for one, box in zip(presence[rows, columns].tolist(), boxes)]


def _distinct(found: list[Found]) -> list[Found]:
    """Without those that repeat a surer one, or are a piece of them."""
    kept: list[Found] = []
    for one in sorted(found, reverse=True):
        area = one.box[2] * one.box[3]
        if all(
            iou(one.box, sure.box) < 0.45 and intersection(one.box, sure.box) < 0.8 * area for sure in kept
        ):
            kept.append(one)
    return kept


def _by_prominence(found: list[Found], image: np.ndarray) -> list[Found]:
    """Sure, large and central people first."""

    def prominence(one: Found) -> float:
        (x, y, width, height), (rows, columns) = one.box, image.shape[:2]
        aside = ((x + width / 2) / columns - 0.5) ** 2 + ((y + height / 2) / rows - 0.5) ** 2
        return one.presence**2 * box_size(one.box) * math.exp(-4 * aside)

    return sorted(found, key=prominence, reverse=True)
