"""Kernels that pass messages along the tree in time linear in the number of states (thesis §2.4).

A volume is a flat array of S × O planes, `pitch` apart, each of rows × columns cells and then zeros.
With `maximum`, sums become maxima, and the same kernels find the best pose.

The kernels work on blocks of 64 neighbouring cells, which stay in vector registers while their terms
add up. The block type is defined here because numba's cache notices changes in one file only.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import intp, njit, types, uint64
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
def _join(total: Any, block: Any, weight: float, maximum: bool) -> Any:
    return _larger(total, _times(block, weight)) if maximum else _plus(total, _times(block, weight))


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
    source: np.ndarray, stretch: np.ndarray, turn: np.ndarray, boxes: np.ndarray, own: np.ndarray,
    wanted: np.ndarray, lengths: np.ndarray, maximum: bool, out: np.ndarray,
) -> float:  # fmt: skip
    """out[s, o] = the sum of stretch[ds] turn[do] source[s + ds, o + do]. Returns its largest value.

    It reads the `own` orientations, and writes the `wanted` ones at the foreshortenings in `lengths`:
    the prior rules the others out.
    """
    scales, turns = (len(stretch) + 1) // 2, len(turn)
    pitch, last = len(source) // (scales * turns), len(wanted) - 1
    steps = np.flatnonzero(turn)
    around, weights = steps * LANES, turn[steps]
    ring = _aligned(2 * turns * LANES, source)  # each orientation twice, so that no turn wraps
    sums = _aligned((4 * turns if len(boxes) else 1) * LANES, source)
    largest = zero = _load(ring, 0)
    for cell in range(0, pitch - 16, LANES):
        for scale in lengths:
            for o in own:
                total = zero
                for other in range(uint64(scales)):
                    block = _load(source, (intp(other) * turns + o) * pitch + cell)
                    total = _join(total, block, stretch[other + uint64(scales - 1 - scale)], maximum)
                _store(ring, o * LANES, total)
                _store(ring, (turns + o) * LANES, total)
            at = scale * turns * pitch + cell
            if len(boxes) and not maximum:
                _add_boxes(ring, turns, boxes, sums, out, at, pitch)
                for o in wanted:
                    largest = _larger(largest, _load(out, at + o * pitch))
                continue
            for i in range(0, len(wanted), 2):  # two sums at once keep the processor's adders busy
                o, twin, first, second = wanted[i], wanted[min(i + 1, last)], zero, zero
                for tap in range(len(around)):
                    first = _join(first, _load(ring, o * LANES + around[tap]), weights[tap], maximum)
                    second = _join(second, _load(ring, twin * LANES + around[tap]), weights[tap], maximum)
                _store(out, at + o * pitch, first)
                _store(out, at + twin * pitch, second)
                largest = _larger(largest, _larger(first, second))
    for end in range(pitch, len(out) + 1, pitch):
        for i in range(16):
            out[uint64(end - 16 + i)] = 0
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
    source: np.ndarray, down: np.ndarray, across: np.ndarray, shifts: np.ndarray, wanted: np.ndarray,
    masks: np.ndarray, shape: tuple[int, int], gain: float, top: float, maximum: bool, factor: np.ndarray,
    out: np.ndarray,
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
    zero = _load(blurred, 0)
    for plane in wanted:
        first, row, column = plane * pitch, shifts[plane, 0], shifts[plane, 1]
        for cell in range(0, pitch - 16, LANES):
            total = zero
            for tap in range(len(across)):
                mask = _load(inside, (reach + sideways[tap]) * pitch + cell)
                total = _join(
                    total, _times(_load(source, first + cell + sideways[tap]), mask), across[tap], maximum
                )
            _store(blurred, guard + cell, total)
        offset = guard + min(max(row * width + column, -pitch), pitch)
        for cell in range(0, pitch - 16, LANES):
            total = zero
            for tap in range(len(down)):
                total = _join(total, _load(blurred, offset + cell + vertical[tap]), down[tap], maximum)
            mask = _times(_load(inside, (reach + column) * pitch + cell), _load(on_grid, offset + cell))
            product = _times(_if_above(_times(total, mask), 1 / top), _load(factor, first + cell))
            _store(out, first + cell, _times(_if_above(product, 1), 1 / top))
        for i in range(16):
            out[uint64(first + pitch - 16 + i)] = 0


@_kernel
def gather(
    alpha: np.ndarray, slots: np.ndarray, mixed: np.ndarray, parents: np.ndarray, template_of: np.ndarray,
    reachable: np.ndarray, tables: tuple, shifts: np.ndarray, masks: np.ndarray, shape: tuple[int, int],
    top: float, maximum: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    """Send every view's messages to its root (eq. 2.17 and 2.18). Planes out of reach stay unwritten.

    `alpha` starts with each template's likelihood, and slots[view, part] is that part's volume in it.
    Returns, for each view: the log of the factor that was taken out, the least log mass that a path
    from a leaf to the root kept, and the largest value in each of the root's planes.
    """
    stretch, turn, down, across, boxes = tables
    (views, parts, scales, turns), pitch = reachable.shape, masks.shape[1]
    planes = scales * turns
    taken, kept, peaks = np.zeros(views), np.zeros((views, parts)), np.zeros((views, planes))
    for view in range(views):
        current = template_of[view].copy()
        for part in range(parts - 1, 0, -1):
            parent, message = parents[part], mixed[view, part - 1]
            below, above = reachable[view, part], reachable[view, parent]
            lengths = np.array([scale for scale in range(scales) if above[scale].any()])
            own, wanted = np.flatnonzero(below[0]), np.flatnonzero(above[lengths[0]])
            largest = mix(
                alpha[current[part]], stretch[view, part], turn[view, part], boxes[view, part], own, wanted,
                lengths, maximum, message,
            )  # fmt: skip
            share = max(largest / top, top**-2)
            wanted = np.flatnonzero(above)
            deliver(
                message, down[view, part], across[view, part], shifts[view, part], wanted, masks, shape,
                1 / share, top, maximum, alpha[current[parent]], alpha[slots[view, parent]],
            )  # fmt: skip
            current[parent] = slots[view, parent]
            taken[view] += np.log(share)
            kept[view, parent] = min(kept[view, parent], kept[view, part] + np.log(share))
        root = alpha[slots[view, 0]]
        for plane in np.flatnonzero(reachable[view, 0]):
            peak = alpha.dtype.type(0)
            for i in range(plane * pitch, (plane + 1) * pitch):
                peak = max(peak, root[uint64(i)])
            peaks[view, plane] = peak
    return taken, kept[:, 0].copy(), peaks


@_kernel
def exponents(evidence: np.ndarray, peaks: np.ndarray, floor: float, log_top: float, out: np.ndarray) -> None:
    """Floor (T, planes, cells) evidence, move each template's peak to `log_top`, and pad each plane."""
    limits = np.empty(3, out.dtype)
    for template in range(len(evidence)):
        limits[0], limits[1], limits[2] = peaks[template], -floor, log_top
        peak, lowest, highest = limits[0], limits[1], limits[2]
        for plane in range(evidence.shape[1]):
            for i in range(uint64(evidence.shape[2])):
                out[template, plane, i] = max(evidence[template, plane, i] - peak, lowest) + highest
            for i in range(uint64(evidence.shape[2]), uint64(out.shape[2])):
                out[template, plane, i] = 0
