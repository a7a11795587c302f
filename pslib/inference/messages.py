"""Kernels that pass messages along the tree in time linear in the number of states (thesis §2.4).

A volume is a flat array of S x O planes, each of rows x columns cells. Planes stay flat so that every
inner loop is one long vector operation, and indices are unsigned so that numba adds no wrap-around.
With `maximum`, sums become maxima, and the same kernels find the best pose.
"""

import numpy as np
from numba import njit, uint32, uint64

# No infinity or NaN ever enters these kernels.
_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"})
_CHUNK = 512  # cells mixed at a time, so that all their orientations stay in the cache


@njit(inline="always")
def _add(
    out: np.ndarray, at: int, source: np.ndarray, start: int, count: int, weight: float, maximum: bool
) -> None:
    to, of = uint64(at), uint64(start)
    if maximum:
        for i in range(uint64(count)):
            out[to + i] = max(out[to + i], weight * source[of + i])
    else:
        for i in range(uint64(count)):
            out[to + i] += weight * source[of + i]


@njit(inline="always")
def _clear(out: np.ndarray, at: int, count: int) -> None:
    for i in range(uint64(count)):
        out[uint64(at) + i] = 0


@_kernel
def blur(
    source: np.ndarray,
    down: np.ndarray,
    across: np.ndarray,
    columns: np.ndarray,
    maximum: bool,
    out: np.ndarray,
) -> None:
    """out[y, x] = sum of down[dy] across[dx] source[y + dy, x + dx], in each plane.

    `columns` holds each cell's column, which tells where a shift leaves its row.
    """
    cells, width, radius = len(columns), columns[-1] + 1, len(down) // 2
    rows = np.zeros(cells + 2 * radius * width, source.dtype)  # with blank rows above and below
    padded = np.zeros(cells + 2 * radius, source.dtype)
    middle, zero = uint64(radius * width), rows[0]
    for plane in range(0, len(source), cells):
        for i in range(uint64(cells)):
            padded[uint64(radius) + i] = source[uint64(plane) + i]
            rows[middle + i] = 0
            out[uint64(plane) + i] = 0
        for tap in range(len(across)):
            weight, shift = across[tap], uint32(tap - radius)
            if weight > 0:
                for i in range(uint64(cells)):
                    value = weight * padded[uint64(tap) + i]
                    value = value if uint32(columns[i] + shift) < uint32(width) else zero
                    rows[middle + i] = max(rows[middle + i], value) if maximum else rows[middle + i] + value
        for tap in range(len(down)):
            if down[tap] > 0:
                _add(out, plane, rows, tap * width, cells, down[tap], maximum)


@_kernel
def mix(
    source: np.ndarray,
    stretch: np.ndarray,
    turn: np.ndarray,
    boxes: np.ndarray,
    maximum: bool,
    out: np.ndarray,
) -> float:
    """out[s, o] = sum of stretch[ds] turn[do] source[s + ds, o + do], in each cell. Returns its largest value."""
    scales, turns = (len(stretch) + 1) // 2, len(turn)
    cells = len(source) // (scales * turns)
    stretched = np.empty(turns * _CHUNK, source.dtype)
    running = np.empty((2, 2 * turns * _CHUNK if len(boxes) else 0), source.dtype)
    for first in range(0, cells, _CHUNK):
        count = min(_CHUNK, cells - first)
        for scale in range(scales):
            for o in range(turns):
                _clear(stretched, o * _CHUNK, count)
                _clear(out, (scale * turns + o) * cells + first, count)
                for other in range(scales):
                    weight = stretch[other - scale + scales - 1]
                    _add(
                        stretched,
                        o * _CHUNK,
                        source,
                        (other * turns + o) * cells + first,
                        count,
                        weight,
                        maximum,
                    )
            at = scale * turns * cells + first
            if len(boxes) and not maximum:
                _add_boxes(stretched, boxes, count, running[0], running[1], out, at, cells)
                continue
            for o in range(turns):
                for step in range(turns):
                    if turn[step] > 0:
                        other = o + step if o + step < turns else o + step - turns
                        _add(out, at + o * cells, stretched, other * _CHUNK, count, turn[step], maximum)
    largest = out[0]
    for i in range(len(out)):
        largest = max(largest, out[i])
    return largest


@_kernel
def _add_boxes(
    source: np.ndarray, boxes: np.ndarray, count: int, before: np.ndarray, after: np.ndarray, out: np.ndarray,
    at: int, stride: int,
) -> None:  # fmt: skip
    """Moving sums over orientations, at a cost that does not depend on a box's length (§2.4.3).

    Each is the tail of one block plus the head of the next. Adding one term and subtracting
    another, as the thesis does, would drown the small values beside a peak.
    """
    turns = len(source) // _CHUNK
    for box in range(len(boxes)):
        start, length, height = int(boxes[box, 0]), int(boxes[box, 1]), boxes[box, 2]
        span = turns + length - 1 if length else 0
        for forward in range(span):
            backward = span - 1 - forward
            for sums, k, last, joined in (
                (before, forward, forward - 1, forward % length > 0),
                (after, backward, backward + 1, forward > 0 and (backward + 1) % length > 0),
            ):
                to, of = uint64(k * _CHUNK), uint64((start + k) % turns * _CHUNK)
                for i in range(uint64(count)):
                    sums[to + i] = (
                        source[of + i] + sums[uint64(last * _CHUNK) + i] if joined else source[of + i]
                    )
        for o in range(turns if length else 0):
            _add(out, at + o * stride, after, o * _CHUNK, count, height, False)
            if o % length:
                _add(out, at + o * stride, before, (o + length - 1) * _CHUNK, count, height, False)


@_kernel
def multiply_shifted(
    factor: np.ndarray,
    message: np.ndarray,
    shifts: np.ndarray,
    columns: np.ndarray,
    gain: float,
    out: np.ndarray,
) -> None:
    """out[y, x] = gain factor[y, x] message[y + dy, x + dx], with one shift for each plane; 0 off the grid."""
    cells, width = len(columns), columns[-1] + 1
    product = np.zeros(cells + 1, out.dtype)  # `out` may be `factor`, which would stop vectorisation
    zero = product[cells]
    for plane in range(len(shifts)):
        offset, shift = shifts[plane, 0] * width + shifts[plane, 1], uint32(shifts[plane, 1])
        low = min(max(-offset, 0), cells)
        high = max(min(cells - offset, cells), low)
        _clear(product, 0, cells)
        first, to, of = uint64(low), uint64(plane * cells + low), uint64(plane * cells + low + offset)
        for i in range(uint64(high - low)):
            value = factor[to + i] * (gain * message[of + i])
            product[first + i] = value if uint32(columns[first + i] + shift) < uint32(width) else zero
        for i in range(uint64(cells)):
            out[uint64(plane * cells) + i] = product[i]


@njit(inline="always")
def _choose(weights: np.ndarray, count: int, uniform: float, maximum: bool) -> int:
    if maximum:
        return int(weights[:count].argmax())
    total = 0.0
    for i in range(count):
        total += weights[i]
    left, chosen = uniform * total, 0
    for i in range(count):
        if weights[i] > 0:
            chosen = i
            left -= weights[i]
            if left < 0:
                break
    return chosen


@_kernel
def descend(
    alpha: np.ndarray, blurred: np.ndarray, joints: np.ndarray, stretch: np.ndarray, turn: np.ndarray,
    down: np.ndarray, across: np.ndarray, above: np.ndarray, uniforms: np.ndarray, maximum: bool,
) -> np.ndarray:  # fmt: skip
    """Draw one part's (N, 4) states given its parent's (eq. 2.16), or take the best.

    Foreshortening and orientation come first, from the blurred volume, and then the cell, so a
    draw reads S O + (2R + 1)^2 values and not their product. Volumes are (S, O, rows, columns).
    """
    scales, turns, height, width = alpha.shape
    taps, radius = len(down), len(down) // 2
    weights = np.empty(max(scales * turns, taps * taps))
    states = np.empty_like(above)
    for n in range(len(above)):
        scale, orientation = above[n, 0], above[n, 1]
        row, column = above[n, 2] + joints[scale, orientation, 0], above[n, 3] + joints[scale, orientation, 1]
        for s in range(scales):
            for o in range(turns):
                weight = stretch[s - scale + scales - 1] * turn[o - orientation]
                weights[s * turns + o] = weight * blurred[s, o, row, column] if weight > 0 else 0.0
        s, o = divmod(_choose(weights, scales * turns, uniforms[n, 0], maximum), turns)
        for dy in range(taps):
            for dx in range(taps):
                y, x = row + dy - radius, column + dx - radius
                inside = 0 <= y < height and 0 <= x < width
                weights[dy * taps + dx] = down[dy] * across[dx] * alpha[s, o, y, x] if inside else 0.0
        dy, dx = divmod(_choose(weights, taps * taps, uniforms[n, 1], maximum), taps)
        states[n, 0], states[n, 1], states[n, 2], states[n, 3] = s, o, row + dy - radius, column + dx - radius
    return states
