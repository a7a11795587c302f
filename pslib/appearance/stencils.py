"""Sums of image values under a shape, at every cell of the grid at once (thesis §3.5).

A stencil is a list of pixel offsets, one stencil for each template, foreshortening and orientation.
Each map is split into its step × step phases, so that one offset reads one unbroken run of 16-bit
numbers for the whole grid, and the sum is a handful of vector additions.
"""

from typing import NamedTuple

import numpy as np
from numba import njit, uint64

from pslib.appearance.window import Window


class Phases(NamedTuple):
    values: np.ndarray  # (maps × step × step, columns, rows) uint16, with `reach` cells round the grid
    reach: int


class Stencils:
    """N lists of terms, from (N, L) arrays: the map to read, the offset, and which entries are in use."""

    def __init__(self, step: int, maps: np.ndarray, x: np.ndarray, y: np.ndarray, used: np.ndarray) -> None:
        maps, x, y = (np.broadcast_to(values, used.shape)[used].astype(np.int32) for values in (maps, x, y))
        self.counts = used.sum(axis=1)
        self._terms = np.column_stack([(maps * step + x % step) * step + y % step, x // step, y // step])
        self._starts = np.append(0, self.counts.cumsum())
        self.reach = int(np.abs(self._terms[:, 1:]).max(initial=0))

    def sums(self, phases: Phases, chosen: np.ndarray) -> np.ndarray:
        """(len(chosen), rows, columns) uint16 sums, modulo 65,536, for the chosen stencils."""
        values, reach = phases
        out = np.empty((len(chosen), values.shape[1] - 2 * reach, values.shape[2]), np.uint16)
        _add_terms(values, reach, self._terms, self._starts, chosen, out)
        return out[:, :, : values.shape[2] - 2 * reach].transpose(0, 2, 1)


def split(maps: np.ndarray, window: Window, reach: int, beyond: int = 0, cumulative: bool = False) -> Phases:
    """Prepare (M, H, W) maps shaped like `window.rgb`, which have the value `beyond` outside it.

    With `cumulative`, one map becomes its running sums down each column, and their negatives.
    """
    step, (rows, columns) = window.grid.step, window.shape
    shape = (2 if cumulative else len(maps)) * step * step, columns + 2 * reach, rows + 2 * reach
    values = np.full(shape, beyond, np.uint16)
    _scatter(maps, step, reach * step - window.pad, cumulative, values)
    return Phases(values, reach)


def line_stencils(step: int, starts: np.ndarray, ends: np.ndarray, maps: np.ndarray) -> Stencils:
    """A term every second pixel along (N, lines, 2) segments. A line whose map is -1 is left out."""
    counts = np.ceil(np.linalg.norm(ends - starts, axis=-1, keepdims=True) / 2 - 1e-6).clip(1)
    along = (np.arange(counts.max()) + 0.5) / counts
    points = np.rint(starts[..., None, :] + along[..., None] * (ends - starts)[..., None, :])
    used = (along < 1) & (maps[..., None] >= 0)
    arrays = np.broadcast_arrays(maps[..., None], points[..., 0], points[..., 1], used)
    return Stencils(step, *(array.reshape(len(starts), -1) for array in arrays))


def area_stencils(step: int, corners: np.ndarray) -> tuple[Stencils, np.ndarray]:
    """Stencils that sum cumulative phases over (N, 4, 2) convex shapes, and each shape's pixel count."""
    reach = int(np.abs(corners).max()) + 1
    x = np.arange(-reach, reach + 1)
    # The nudge keeps a side from running exactly through a line of pixels.
    first = (corners + np.array([1e-4, 2e-4]))[..., None]
    second = np.roll(first, -1, axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        along = (x - first[:, :, 0]) / (second - first)[:, :, 0]
        crossing = first[:, :, 1] + along * (second - first)[:, :, 1]
    crosses = (along >= 0) & (along <= 1)
    above = np.floor(np.where(crosses, crossing, reach).min(axis=1))
    last = np.floor(np.where(crosses, crossing, -reach).max(axis=1))
    used = last > above
    maps = np.repeat([0, 1], len(x))
    stencils = Stencils(step, maps, np.tile(x, 2), np.hstack([last, above]), np.tile(used, 2))
    return stencils, ((last - above) * used).sum(axis=1).clip(1)


@njit(cache=True, nogil=True)
def _scatter(maps: np.ndarray, step: int, shift: int, cumulative: bool, out: np.ndarray) -> None:
    count, height, width = maps.shape
    columns, rows = out.shape[1:]
    for m in range(count):
        for x in range(max(-shift, 0), min(width, columns * step - shift)):
            column, plane = (x + shift) // step, (m * step + (x + shift) % step) * step
            if cumulative:
                total = 0
                for row in range(rows):
                    for phase in range(step):
                        y = row * step + phase - shift
                        total += maps[m, y, x] if 0 <= y < height else 0
                        out[plane + phase, column, row] = total
                        out[plane + phase + step * step, column, row] = -total
                continue
            for phase in range(step):
                line = out[plane + phase, column]
                low = max((shift - phase + step - 1) // step, 0)
                for row in range(low, min((height + shift - phase + step - 1) // step, rows)):
                    line[uint64(row)] = maps[m, uint64(row * step + phase - shift), uint64(x)]


@njit(inline="always")
def _start(terms: np.ndarray, term: int, reach: int, columns: int, rows: int) -> int:
    return uint64((terms[term, 0] * columns + terms[term, 1] + reach) * rows + terms[term, 2] + reach)


@njit(cache=True, nogil=True)
def _add_terms(
    values: np.ndarray, reach: int, terms: np.ndarray, starts: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    columns, rows = values.shape[1:]
    flat, length = values.ravel(), uint64(out[0].size - 2 * reach)
    for n, stencil in enumerate(chosen):
        total = out[n].ravel()
        total[:] = 0
        first, stop = starts[stencil], starts[stencil + 1]
        fours = first + (stop - first) // 4 * 4
        for term in range(first, fours, 4):  # four at a time spares three loads and stores of the total
            a, b = _start(terms, term, reach, columns, rows), _start(terms, term + 1, reach, columns, rows)
            c, d = (
                _start(terms, term + 2, reach, columns, rows),
                _start(terms, term + 3, reach, columns, rows),
            )
            for i in range(length):
                total[i] += flat[a + i] + flat[b + i] + flat[c + i] + flat[d + i]
        for term in range(fours, stop):
            a = _start(terms, term, reach, columns, rows)
            for i in range(length):
                total[i] += flat[a + i]
