"""Sums of image values under a shape, at every cell of the grid at once (thesis §3.5).

A stencil is a list of pixel offsets, one stencil for each template, foreshortening and orientation.
Each map is split into its step × step phases, so that one offset reads one unbroken run of 16-bit
numbers for the whole grid, and the sum is a handful of vector additions.
"""

from typing import NamedTuple

import numpy as np
from numba import intp, njit, uint64

from pslib.appearance.window import Window

THINNING = 2  # one pixel in this many is read, along a line or across an area
_ROUND = 128


class Phases(NamedTuple):
    values: (
        np.ndarray
    )  # (maps × step × step or more, columns, rows) uint16, with `reach` cells round the grid
    reach: int

    def on_grid(self, runs: np.ndarray) -> np.ndarray:
        """A view of (N, length) runs as (N, rows, columns)."""
        columns, pitch = self.values.shape[1] - 2 * self.reach, self.values.shape[2]
        planes = runs[:, : columns * pitch].reshape(len(runs), columns, pitch)
        return planes[:, :, : pitch - 2 * self.reach].transpose(0, 2, 1)


class Stencils:
    """N lists of terms, from (N, L) arrays: the map to read, the offset, and which entries are in use."""

    def __init__(self, step: int, maps: np.ndarray, x: np.ndarray, y: np.ndarray, used: np.ndarray) -> None:
        maps, x, y = (np.broadcast_to(values, used.shape)[used].astype(np.int32) for values in (maps, x, y))
        self.counts = used.sum(axis=1)
        self._terms = np.column_stack([(maps * step + x % step) * step + y % step, x // step, y // step])
        # Terms of one phase read much the same memory, so they go together.
        self._terms = self._terms[np.lexsort((self._terms[:, 0], np.nonzero(used)[0]))]
        self._starts = np.append(0, self.counts.cumsum())
        self.reach = int(np.abs(self._terms[:, 1:]).max(initial=0))

    def sums(self, phases: Phases, chosen: np.ndarray) -> np.ndarray:
        """(len(chosen), rows, columns), for the chosen stencils."""
        return phases.on_grid(self.runs(phases, chosen))

    def runs(self, phases: Phases, chosen: np.ndarray) -> np.ndarray:
        """(len(chosen), length) uint16 sums, modulo 65,536, column after column with rubbish between.

        Arithmetic on runs is one long vector loop. `Phases.on_grid` then picks the cells out.
        """
        values, reach = phases
        # Whole rounds of the vector loop: its slow tail would cost as much as the rest.
        length = -(-(values.shape[1] - 2 * reach) * values.shape[2] // _ROUND) * _ROUND
        out = np.empty((len(chosen), length), np.uint16)
        _add_terms(values, reach, self._terms, self._starts, chosen, out)
        return out


def split(maps: np.ndarray, window: Window, reach: int, beyond: int = 0, cumulative: bool = False) -> Phases:
    """Prepare (M, H, W) maps shaped like `window.rgb`, which have the value `beyond` outside it.

    With `cumulative`, one map becomes its running sums down each column, and their negatives.
    """
    step, (rows, columns) = window.grid.step, window.shape
    shape = (2 if cumulative else len(maps)) * step * step, columns + 2 * reach, rows + 2 * reach
    spare = _ROUND // (shape[1] * shape[2]) + 2  # planes that the last round may read into
    values = np.full((shape[0] + spare, *shape[1:]), beyond, np.uint16)
    _scatter(maps, step, reach * step - window.pad, cumulative, values)
    if cumulative:
        np.negative(values[: step * step], out=values[step * step : 2 * step * step])
    return Phases(values, reach)


def line_stencils(step: int, starts: np.ndarray, ends: np.ndarray, maps: np.ndarray) -> Stencils:
    """Terms along (N, lines, 2) segments. A line whose map is -1 is left out."""
    counts = np.ceil(np.linalg.norm(ends - starts, axis=-1, keepdims=True) / THINNING - 1e-6).clip(1)
    along = (np.arange(counts.max()) + 0.5) / counts
    points = np.rint(starts[..., None, :] + along[..., None] * (ends - starts)[..., None, :])
    used = (along < 1) & (maps[..., None] >= 0)
    arrays = np.broadcast_arrays(maps[..., None], points[..., 0], points[..., 1], used)
    return Stencils(step, *(array.reshape(len(starts), -1) for array in arrays))


def area_stencils(step: int, corners: np.ndarray) -> tuple[Stencils, np.ndarray]:
    """Stencils that sum cumulative phases over (N, 4, 2) convex shapes, and the pixels read in each."""
    reach = int(np.abs(corners).max()) + 1
    x = np.arange(-(reach // THINNING), reach // THINNING + 1) * THINNING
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
                for row in range(uint64(rows)):
                    for phase in range(step):
                        y = uint64(intp(row) * step + phase - shift)
                        total += maps[m, y, uint64(x)] if y < uint64(height) else 0
                        out[uint64(plane + phase), uint64(column), row] = total
                continue
            for phase in range(step):
                line = out[plane + phase, column]
                low = max((shift - phase + step - 1) // step, 0)
                for row in range(low, min((height + shift - phase + step - 1) // step, rows)):
                    line[uint64(row)] = maps[m, uint64(row * step + phase - shift), uint64(x)]


@njit(cache=True, nogil=True)
def _add_terms(
    values: np.ndarray, reach: int, terms: np.ndarray, starts: np.ndarray, chosen: np.ndarray, out: np.ndarray
) -> None:
    (columns, rows), length = values.shape[1:], out.shape[1]
    flat, totals, at = values.ravel(), out.ravel(), np.empty(np.diff(starts).max(), np.uint64)
    for n, stencil in enumerate(chosen):
        first, count, to = starts[stencil], starts[stencil + 1] - starts[stencil], uint64(n * length)
        for i in range(uint64(count)):
            term = uint64(first) + i
            at[i] = (terms[term, 0] * columns + terms[term, 1] + reach) * rows + terms[term, 2] + reach
        for i in range(uint64(length)):
            totals[to + i] = 0
        for k in range(0, count - 5, 6):  # six at a time spares five loads and stores of the total
            a, b, c, d, e, f = at[k], at[k + 1], at[k + 2], at[k + 3], at[k + 4], at[k + 5]
            for i in range(uint64(length)):
                totals[to + i] += (
                    flat[a + i] + flat[b + i] + flat[c + i] + flat[d + i] + flat[e + i] + flat[f + i]
                )
        for k in range(count // 6 * 6, count):
            a = at[k]
            for i in range(uint64(length)):
                totals[to + i] += flat[a + i]
