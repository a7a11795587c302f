"""Kernels that pass messages along the tree in time linear in the number of states (thesis §2.4).

A volume is a flat array of S × O planes, `pitch` apart, each of rows × columns cells and then zeros.
With `maximum`, sums become maxima, and the same kernels find the best pose.

The kernels work on blocks of 64 neighbouring cells, which stay in vector registers while their terms
add up. The block type is defined here because numba's cache notices changes in one file only.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, models, register_model

LANES = 64
_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"})
_FLAGS = ("contract", "nsz", "nnan", "ninf")  # no infinity or NaN ever enters these kernels


class _Block(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(f"Block({dtype})")


@register_model(_Block)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, block: _Block) -> None:
        super().__init__(manager, block, ir.VectorType(manager.lookup(block.dtype).get_value_type(), LANES))


def _pointer(context: Any, builder: Any, array: Any, value: Any, at: Any) -> Any:
    first = builder.gep(context.make_array(array)(context, builder, value).data, [at])
    return builder.bitcast(first, context.get_value_type(_Block(array.dtype)).as_pointer())


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Blocks as they are, and each number as a block of copies."""
    block, operands = signature.return_type, []
    for kind, value in zip(signature.args, values):
        if kind != block:
            blank, number = (
                context.get_value_type(block)(None),
                context.cast(builder, value, kind, block.dtype),
            )
            first = builder.insert_element(blank, number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), LANES)(None))
        operands.append(value)
    return operands


@intrinsic
def _load(typing: Any, array: Any, at: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, array, *values), align=4)

    return _Block(array.dtype)(array, types.intp), build


@intrinsic
def _store(typing: Any, array: Any, at: Any, block: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _pointer(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.intp, _Block(array.dtype)), build


def _operation(emit: Any) -> Any:
    """A function of a block and a second block or number."""

    def operation(typing: Any, first: Any, second: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, *_operands(context, builder, signature, values))

        return first(first, second), build

    return intrinsic(operation)


_plus = _operation(lambda emit, a, b: emit.fadd(a, b, flags=_FLAGS))
_times = _operation(lambda emit, a, b: emit.fmul(a, b, flags=_FLAGS))
_larger = _operation(lambda emit, a, b: emit.select(emit.fcmp_ordered(">", a, b), a, b))
_if_above = _operation(lambda emit, a, b: emit.select(emit.fcmp_ordered(">", a, b), a, a.type(None)))


@njit(inline="always")
def _weighted(source: np.ndarray, at: int, offsets: np.ndarray, weights: np.ndarray, maximum: bool) -> Any:
    total = _times(_load(source, at + offsets[0]), weights[0])
    if maximum:
        for tap in range(1, len(offsets)):
            total = _larger(total, _times(_load(source, at + offsets[tap]), weights[tap]))
    else:
        for tap in range(1, len(offsets)):
            total = _plus(total, _times(_load(source, at + offsets[tap]), weights[tap]))
    return total


def blank(shape: tuple[int, ...], dtype: type[np.floating], zeroed: bool = True) -> np.ndarray:
    """An array that starts on a cache line, with a block of zeros just before and just after it."""
    size = int(np.prod(shape))
    whole = (np.zeros if zeroed else np.empty)(size + 3 * LANES, dtype)
    first = LANES + -whole.ctypes.data % 64 // whole.itemsize
    whole[:first] = whole[first + size :] = 0
    return whole[first : first + size].reshape(shape)


def pitch_of(cells: int) -> int:
    """Whole blocks, and a spare cache line so that planes do not fight over the same cache sets."""
    return -(-cells // LANES) * LANES + 16


def column_masks(rows: int, columns: int, reach: int, dtype: type[np.floating]) -> np.ndarray:
    """(2 reach + 1, pitch): 1 at each cell that a shift of -reach ... reach columns keeps on the grid."""
    masks = blank((2 * reach + 1, pitch_of(rows * columns)), dtype)
    shifted = np.arange(columns) + np.arange(-reach, reach + 1)[:, None]
    masks[:, : rows * columns] = np.tile((shifted >= 0) & (shifted < columns), rows)
    return masks


@_kernel
def _aligned(count: int, like: np.ndarray) -> np.ndarray:
    whole = np.zeros(count + 16, like.dtype)
    return whole[(64 - np.intp(whole.ctypes.data) % 64) % 64 // whole.itemsize :]


@_kernel
def mix(
    source: np.ndarray,
    stretch: np.ndarray,
    turn: np.ndarray,
    boxes: np.ndarray,
    maximum: bool,
    out: np.ndarray,
) -> float:
    """out[s, o] = the sum of stretch[ds] turn[do] source[s + ds, o + do]. Returns its largest value."""
    scales, turns = (len(stretch) + 1) // 2, len(turn)
    pitch = len(source) // (scales * turns)
    steps = np.flatnonzero(turn)
    around, weights, by_scale = steps * LANES, turn[steps], np.arange(scales) * (turns * pitch)
    ring = _aligned(2 * turns * LANES, source)  # each orientation twice, so that no turn wraps
    sums = _aligned((4 * turns if len(boxes) else 1) * LANES, source)
    largest = _load(ring, 0)
    for cell in range(0, pitch - 16, LANES):
        for scale in range(scales):
            stretches = stretch[scales - 1 - scale :]
            for o in range(turns):
                stretched = _weighted(source, o * pitch + cell, by_scale, stretches, maximum)
                _store(ring, o * LANES, stretched)
                _store(ring, (turns + o) * LANES, stretched)
            at = scale * turns * pitch + cell
            if len(boxes) and not maximum:
                _add_boxes(ring, turns, boxes, sums, out, at, pitch)
                for o in range(turns):
                    largest = _larger(largest, _load(out, at + o * pitch))
                continue
            for o in range(turns):
                total = _weighted(ring, o * LANES, around, weights, maximum)
                _store(out, at + o * pitch, total)
                largest = _larger(largest, total)
    for plane in range(scales * turns):
        out[(plane + 1) * pitch - 16 : (plane + 1) * pitch] = 0
    _store(sums, 0, largest)
    return sums[:LANES].max()


@_kernel
def _add_boxes(
    ring: np.ndarray, turns: int, boxes: np.ndarray, sums: np.ndarray, out: np.ndarray, at: int, pitch: int
) -> None:
    """Moving sums over orientations, at a cost that does not depend on a box's length (§2.4.3).

    Each is the tail of one run plus the head of the next. Adding one term and subtracting another,
    as the thesis does, would drown the small values beside a peak.
    """
    zero, tails = _times(_load(ring, 0), 0), 2 * turns
    for o in range(turns):
        _store(out, at + o * pitch, zero)
    for box in range(len(boxes)):
        start, length, height = int(boxes[box, 0]), int(boxes[box, 1]), boxes[box, 2]
        span, head, tail = turns + length - 1 if length else 0, zero, zero
        for k in range(span):
            back = span - 1 - k
            head = _plus(head if k % length else zero, _load(ring, (start + k) % turns * LANES))
            tail = _plus(tail if (back + 1) % length else zero, _load(ring, (start + back) % turns * LANES))
            _store(sums, k * LANES, head)
            _store(sums, (tails + back) * LANES, tail)
        for o in range(turns if length else 0):
            head = _load(sums, (o + length - 1) * LANES) if o % length else zero
            total = _times(_plus(head, _load(sums, (tails + o) * LANES)), height)
            _store(out, at + o * pitch, _plus(_load(out, at + o * pitch), total))


@_kernel
def deliver(
    source: np.ndarray, down: np.ndarray, across: np.ndarray, shifts: np.ndarray, masks: np.ndarray,
    shape: tuple[int, int], gain: float, top: float, maximum: bool, factor: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    """Blur each plane over x and y, read it at the plane's shift, and multiply: out = factor × message / top.

    The message at [y, x] is gain × the sum of down[dy] across[dx] source[y + dy, x + dx], and 0 off the
    grid. Values run from 1 / top to top, and smaller ones become 0: no product then leaves the
    normal floats, outside which some processors are a hundred times slower.
    """
    (reach, pitch), (height, width), radius = (len(masks) // 2, masks.shape[1]), shape, len(down) // 2
    cells, inside = height * width, masks.ravel()
    sideways, vertical = np.flatnonzero(across) - radius, np.flatnonzero(down) - radius
    across, down, vertical = across[sideways + radius], down[vertical + radius], vertical * width
    guard = (pitch + radius * width) // LANES * LANES + 2 * LANES  # blank rows, above and below
    blurred, on_grid = _aligned(pitch + 2 * guard, source), _aligned(pitch + 2 * guard, source)
    on_grid[guard : guard + cells] = gain
    for plane in range(len(shifts)):
        first = plane * pitch
        for cell in range(0, pitch - 16, LANES):
            total = _load(blurred, 0)
            for tap in range(len(across)):
                mask = _load(inside, (reach + sideways[tap]) * pitch + cell)
                term = _times(_times(_load(source, first + cell + sideways[tap]), mask), across[tap])
                total = _larger(total, term) if maximum else _plus(total, term)
            _store(blurred, guard + cell, total)
        offset = guard + min(max(shifts[plane, 0] * width + shifts[plane, 1], -pitch), pitch)
        for cell in range(0, pitch - 16, LANES):
            mask = _times(
                _load(inside, (reach + shifts[plane, 1]) * pitch + cell), _load(on_grid, offset + cell)
            )
            message = _times(_weighted(blurred, offset + cell, vertical, down, maximum), mask)
            product = _times(_if_above(message, 1 / top), _load(factor, first + cell))
            _store(out, first + cell, _times(_if_above(product, 1), 1 / top))
        out[first + pitch - 16 : first + pitch] = 0


@_kernel
def gather(
    alpha: np.ndarray, slots: np.ndarray, mixed: np.ndarray, parents: np.ndarray, template_of: np.ndarray,
    tables: tuple, shifts: np.ndarray, masks: np.ndarray, shape: tuple[int, int], top: float, maximum: bool,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Send every view's messages to its root (eq. 2.17 and 2.18).

    `alpha` starts with each template's likelihood, and slots[view, part] is that part's volume in it.
    Returns, for each view, the log of the factor that was taken out, and the least log mass that a
    path from a leaf to the root kept.
    """
    stretch, turn, down, across, boxes = tables
    views, parts = slots.shape
    taken, kept = np.zeros(views), np.zeros((views, parts))
    for view in range(views):
        current = template_of[view].copy()
        for part in range(parts - 1, 0, -1):
            parent, own = parents[part], mixed[view, part - 1]
            largest = mix(
                alpha[current[part]], stretch[view, part], turn[view, part], boxes[view, part], maximum, own
            )
            share = max(largest / top, top**-2)
            factor, out = alpha[current[parent]], alpha[slots[view, parent]]
            deliver(
                own, down[view, part], across[view, part], shifts[view, part], masks, shape, 1 / share, top,
                maximum, factor, out,
            )  # fmt: skip
            current[parent] = slots[view, parent]
            taken[view] += np.log(share)
            kept[view, parent] = min(kept[view, parent], kept[view, part] + np.log(share))
    return taken, kept[:, 0].copy()


@_kernel
def exponents(evidence: np.ndarray, peaks: np.ndarray, floor: float, log_top: float, out: np.ndarray) -> None:
    """(T, planes, cells) evidence, floored and with each template's peak at `log_top`, into (T, planes, pitch)."""
    for template in range(len(evidence)):
        peak, lowest, highest = np.array([peaks[template], -floor, log_top]).astype(out.dtype)
        for plane in range(evidence.shape[1]):
            values, line = evidence[template, plane], out[template, plane]
            for i in range(len(values)):
                line[i] = max(values[i] - peak, lowest) + highest
            line[len(values) :] = 0
