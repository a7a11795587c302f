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
    pitch, values, near = alpha.shape[1] // (scales * turns), alpha.ravel(), mixed.ravel()
    weights, places = np.empty(max(scales, turns, taps * taps)), np.empty(turns, np.uint64)
    states = np.empty((len(roots), len(parents), 4), np.intp)
    for n in range(len(roots)):
        plane, cell = divmod(roots[n], pitch)
        states[n, 0, 0], states[n, 0, 1] = divmod(plane, turns)
        states[n, 0, 2], states[n, 0, 3] = divmod(cell, width)
    for view in range(len(slots)):
        own = np.flatnonzero(views == view)
        for part in range(1, len(parents)):
            parent, steps = parents[part], np.flatnonzero(turn[view, part])
            bends, stretches = turn[view, part][steps], stretch[view, part]
            slack = np.outer(down[view, part], across[view, part])
            dys, dxs = np.nonzero(slack)
            slacks = slack.ravel()[dys * taps + dxs]
            own_alpha = slots[view, part] * alpha.shape[1]
            own_mixed = (view * mixed.shape[1] + part - 1) * alpha.shape[1]
            for k in range(len(own)):
                n = int(own[k])
                scale, o = states[n, parent, 0], states[n, parent, 1]
                top = states[n, parent, 2] + joints[view, part, scale, o, 0] - taps // 2
                left = states[n, parent, 3] + joints[view, part, scale, o, 1] - taps // 2
                first = own_mixed + (scale * turns + o) * pitch
                for i in range(len(slacks)):
                    row, column = top + dys[i], left + dxs[i]
                    inside = (uint64(row) < uint64(height)) & (uint64(column) < uint64(width))
                    weights[i] = slacks[i] * near[uint64(first + row * width + column)] if inside else 0
                i = _choose(weights, len(slacks), uniforms[n, part, 0], maximum)
                row, column = top + dys[i], left + dxs[i]
                first = own_alpha + row * width + column
                for i in range(len(steps)):
                    places[i] = first + (o + steps[i] - turns * (o + steps[i] >= turns)) * pitch
                    weights[i] = 0
                for s in range(scales):
                    weight, volume = stretches[s - scale + scales - 1], uint64(s * turns * pitch)
                    for i in range(len(steps)):
                        term = weight * bends[i] * values[places[i] + volume]
                        weights[i] = max(weights[i], term) if maximum else weights[i] + term
                i = _choose(weights, len(steps), uniforms[n, part, 1], maximum)
                for s in range(scales):
                    weights[s] = (
                        stretches[s - scale + scales - 1] * values[places[i] + uint64(s * turns * pitch)]
                    )
                states[n, part, 0] = _choose(weights, scales, uniforms[n, part, 2], maximum)
                states[n, part, 1] = o + steps[i] - turns * (o + steps[i] >= turns)
                states[n, part, 2], states[n, part, 3] = row, column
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
