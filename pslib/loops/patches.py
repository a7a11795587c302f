"""What the detectors see: filtered pictures, cross-correlated with patches cut from training pictures."""

from typing import NamedTuple, Self

import cv2
import numpy as np
from numba import njit, uint64

CELL = 4  # pixels
LIGHTNESS, CHANNELS = 8, 11
REACH = 9  # cells between a landmark and the farthest response that its detector reads
LEVELS = 64  # responses are whole numbers below this
PLAIN = 2 * CHANNELS  # the first patches are a dot and a square on each channel
_RADIUS = 2
_SIDE = 2 * _RADIUS + 1
_CENTRE, _DEVIATION = 28, 10  # in levels
_COLOUR_GAINS = np.array([[1, 4, 4]], np.float32)


def filtered(rgb: np.ndarray) -> np.ndarray:
    """(CHANNELS, rows, columns) means over cells: edges in six directions, edge strength twice, and Lab."""
    size = rgb.shape[1] // CELL, rgb.shape[0] // CELL
    lab = cv2.cvtColor(rgb[: size[1] * CELL, : size[0] * CELL], cv2.COLOR_RGB2Lab).astype(np.float32)
    across, down = cv2.Sobel(lab, -1, 1, 0, ksize=1), cv2.Sobel(lab, -1, 0, 1, ksize=1)
    xx, yy, xy = (cv2.transform(one, _COLOUR_GAINS) for one in (across * across, down * down, across * down))
    energy = xx + yy + 1e-3
    strength = np.sqrt(energy)
    contrast = strength / (cv2.blur(strength, (13, 13)) + 6)
    cosine, sine = (xx - yy) / energy, 2 * xy / energy  # of twice the edge's angle
    edges = [
        contrast * np.square(np.maximum(cv2.addWeighted(cosine, np.cos(turn), sine, np.sin(turn), 0), 0))
        for turn in np.arange(6) * np.pi / 3
    ]
    planes = [cv2.blur(one, (3, 3)) for one in (*edges, contrast, np.sqrt(strength))]
    cells = [cv2.resize(one, size, interpolation=cv2.INTER_AREA) for one in planes]
    return np.stack([*cells, *cv2.split(cv2.resize(lab, size, interpolation=cv2.INTER_AREA) - 128)])


def mirrored(channels: np.ndarray) -> np.ndarray:
    """`filtered` of the picture's mirror image."""
    return channels[[0, 5, 4, 3, 2, 1, *range(6, CHANNELS)], :, ::-1]


class Patches(NamedTuple):
    channels: np.ndarray  # (D,): the one that each patch was cut from
    weights: np.ndarray  # (D, side, side)
    biases: np.ndarray  # (D,)
    spread: np.ndarray  # (D,): whether a response is its best within one cell, which forgives small shifts

    @classmethod
    def cut(cls, crops: list[tuple[np.ndarray, np.ndarray]], count: int, random: np.random.Generator) -> Self:
        """From filtered crops, each with (N, 2) points on its person, in cells and NaN where unknown."""
        channels = np.append(np.arange(PLAIN) // 2, random.integers(CHANNELS, size=count))
        weights = np.zeros((len(channels), _SIDE, _SIDE), np.float32)
        weights[:PLAIN:2, _RADIUS, _RADIUS] = weights[1:PLAIN:2, 1:-1, 1:-1] = 1
        for number in range(PLAIN, len(channels)):
            planes, points = crops[random.integers(len(crops))]
            point = random.choice(points[~np.isnan(points[:, 0])])
            left, top = np.rint(point - _RADIUS).astype(int).clip(0, planes.shape[1] - _SIDE)
            patch = planes[channels[number], top : top + _SIDE, left : left + _SIDE]
            weights[number] = patch - patch.mean()
        # Put every patch's responses on one scale of levels.
        windows = np.lib.stride_tricks.sliding_window_view([one for one, _ in crops], (_SIDE, _SIDE), (2, 3))
        seen = np.einsum("ndyxij,dij->dnyx", windows[:, :, ::7, ::7][:, channels], weights)
        seen = seen.reshape(len(channels), -1)
        gains = _DEVIATION / (seen.std(axis=1) + 1e-4)
        numbers = np.arange(len(channels))
        spread = (numbers >= PLAIN) & (numbers % 2 == 1)
        return cls(channels, weights * gains[:, None, None], _CENTRE - gains * seen.mean(axis=1), spread)

    def responses(self, channels: np.ndarray) -> np.ndarray:
        """(D, rows + 2 REACH, columns + 2 REACH) uint8. The border repeats outward."""
        padded = np.pad(channels, ((0, 0), (_RADIUS, _RADIUS), (_RADIUS, _RADIUS)), "edge")
        out = np.empty((len(self.channels), *np.add(channels.shape[1:], 2 * REACH)), np.uint8)
        levels = _correlate(np.ascontiguousarray(padded), self.channels, self.weights, self.biases)
        for plane, spread, target in zip(levels[:, : -2 * _RADIUS, : -2 * _RADIUS], self.spread, out):
            source = cv2.dilate(plane, np.ones((3, 3), np.uint8)) if spread else plane
            cv2.copyMakeBorder(source, REACH, REACH, REACH, REACH, cv2.BORDER_REPLICATE, target)
        return out


@njit(cache=True, nogil=True, fastmath={"contract", "nnan", "ninf", "nsz"})
def _correlate(
    planes: np.ndarray, channels: np.ndarray, weights: np.ndarray, biases: np.ndarray
) -> np.ndarray:
    """Each patch with its top left corner at each cell. Where it overhangs, the result means nothing."""
    _, height, width = planes.shape
    count = (height - _SIDE + 1) * width - _SIDE + 1
    out, total = np.zeros((len(channels), height * width), np.uint8), np.empty(count, np.float32)
    for patch in range(len(channels)):
        plane, levels = planes[channels[patch]].ravel(), out[patch]
        total[:] = biases[patch]
        for row in range(_SIDE):
            for column in range(_SIDE):
                weight, shifted = weights[patch, row, column], plane[row * width + column :]
                for i in range(uint64(count if weight else 0)):
                    total[i] += weight * shifted[i]
        for i in range(uint64(count)):
            levels[i] = np.int32(min(max(total[i], np.float32(0)), np.float32(LEVELS - 1)))
    return out.reshape(len(channels), height, width)
