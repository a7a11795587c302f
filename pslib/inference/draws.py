"""Kernels that turn gathered messages into poses, from the root down (thesis eq. 2.16)."""

import numpy as np
from numba import njit, uint64

_kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz", "nnan", "ninf"})
_RUN = 16  # a plane's pitch is a whole number of these


@njit(inline="always")
def _choose(weights: np.ndarray, count: int, uniform: float, maximum: bool) -> int:
    """An index below `count`: the heaviest, or one drawn by weight. `weights` becomes its running sum."""
    if maximum:
        return int(weights[:count].argmax())
    total = 0.0
    for i in range(uint64(count)):
        total += weights[i]
        weights[i] = total
    target, chosen = uniform * total, 0
    for i in range(uint64(count)):
        chosen += (weights[i] <= target) & (weights[i] < total)
    return chosen


@_kernel
def running_mass(volume: np.ndarray, leans: np.ndarray) -> np.ndarray:
    """The running sum of the root's volume times each plane's prior, after each run of cells."""
    runs = len(volume) // (_RUN * len(leans))
    out, total = np.empty(len(volume) // _RUN), 0.0
    for plane, lean in enumerate(leans):
        for run in range(plane * runs, (plane + 1) * runs):
            if lean > 0:  # the other planes were never written
                mass = volume[uint64(run * _RUN)]
                for i in range(1, _RUN):
                    mass += volume[uint64(run * _RUN + i)]
                total += lean * mass
            out[uint64(run)] = total
    return out


@_kernel
def draw_roots(volume: np.ndarray, mass: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Places in the root's volume, for (N, 2) uniform numbers."""
    places, weights = np.empty(len(uniforms), np.intp), np.empty(_RUN)
    for n in range(len(uniforms)):
        low, high = 0, len(mass) - 1
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if mass[middle] <= uniforms[n, 0] * mass[-1] else (low, middle)
        for i in range(_RUN):
            weights[i] = volume[low * _RUN + i]
        places[n] = low * _RUN + _choose(weights, _RUN, uniforms[n, 1], False)
    return places


@_kernel
def descend(
    alpha: np.ndarray, slots: np.ndarray, mixed: np.ndarray, parents: np.ndarray, tables: tuple,
    joints: np.ndarray, shape: tuple[int, int], roots: np.ndarray, views: np.ndarray, uniforms: np.ndarray,
    maximum: bool,
) -> np.ndarray:  # fmt: skip
    """(N, P, 4) states: each part drawn given its parent's state, or the best one taken.

    The cell comes first, from the mixed volume, and then foreshortening and orientation, so that a
    draw reads (2R + 1)² + S O values and not their product.
    """
    stretch, turn, down, across, _ = tables
    (height, width), (scales, turns), taps = shape, joints.shape[2:4], down.shape[2]
    pitch = alpha.shape[1] // (scales * turns)
    weights = np.empty(max(scales, turns, taps * taps))
    states = np.empty((len(roots), len(parents), 4), np.intp)
    for n in range(len(roots)):
        plane, cell = divmod(roots[n], pitch)
        states[n, 0, 0], states[n, 0, 1] = divmod(plane, turns)
        states[n, 0, 2], states[n, 0, 3] = divmod(cell, width)
    for view in range(len(slots)):
        own = np.flatnonzero(views == view)
        for part in range(1, len(parents)):
            own_alpha, own_mixed, parent = alpha[slots[view, part]], mixed[view, part - 1], parents[part]
            stretches, bends, rows, columns = (
                stretch[view, part],
                turn[view, part],
                down[view, part],
                across[view, part],
            )
            steps = np.flatnonzero(bends)
            for n in own:
                scale, o = states[n, parent, 0], states[n, parent, 1]
                top = states[n, parent, 2] + joints[view, part, scale, o, 0] - taps // 2
                left = states[n, parent, 3] + joints[view, part, scale, o, 1] - taps // 2
                for dy in range(taps):
                    for dx in range(taps):
                        inside = (uint64(top + dy) < uint64(height)) & (uint64(left + dx) < uint64(width))
                        at = (scale * turns + o) * pitch + (top + dy) * width + left + dx
                        weights[uint64(dy * taps + dx)] = (
                            own_mixed[uint64(at)] * rows[dy] * columns[dx] if inside else 0
                        )
                dy, dx = divmod(_choose(weights, taps * taps, uniforms[n, part, 0], maximum), taps)
                cell = (top + dy) * width + left + dx
                for i in range(len(steps)):
                    other = o + steps[i] if o + steps[i] < turns else o + steps[i] - turns
                    total = 0.0
                    for s in range(scales):
                        term = (
                            stretches[uint64(s - scale + scales - 1)]
                            * own_alpha[uint64((s * turns + other) * pitch + cell)]
                        )
                        total = max(total, term) if maximum else total + term
                    weights[i] = total * bends[uint64(steps[i])]
                o = (o + steps[_choose(weights, len(steps), uniforms[n, part, 1], maximum)]) % turns
                for s in range(scales):
                    weights[s] = stretches[s - scale + scales - 1] * own_alpha[(s * turns + o) * pitch + cell]
                scale = _choose(weights, scales, uniforms[n, part, 2], maximum)
                states[n, part, 0], states[n, part, 1], states[n, part, 2], states[n, part, 3] = (
                    scale,
                    o,
                    top + dy,
                    left + dx,
                )
    return states


@njit(cache=True, nogil=True)
def log_scores(
    evidence: np.ndarray, floors: np.ndarray, template_of: np.ndarray, parents: np.ndarray, roots: np.ndarray,
    tables: tuple, joints: np.ndarray, states: np.ndarray, views: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """(N,): the log of prior times floored evidence, for states on the grid. The root's place is free."""
    stretch, turn, down, across = tables
    scales, radius, out = joints.shape[2], down.shape[2] // 2, np.zeros(len(states))
    for n, view in enumerate(views):
        for part, parent in enumerate(parents):
            s, o, row, column = states[n, part, 0], states[n, part, 1], states[n, part, 2], states[n, part, 3]
            template, weight = template_of[view, part], roots[view, s, o]
            if part:
                scale, lean = states[n, parent, 0], states[n, parent, 1]
                dy = row - states[n, parent, 2] - joints[view, part, scale, lean, 0]
                dx = column - states[n, parent, 3] - joints[view, part, scale, lean, 1]
                weight = stretch[view, part, s - scale + scales - 1] * turn[view, part, o - lean]
                near = max(abs(dy), abs(dx)) <= radius
                weight *= down[view, part, dy + radius] * across[view, part, dx + radius] if near else 0
            out[n] += np.log(weight) + max(evidence[template, s, o, row, column], floors[template])
    return out
