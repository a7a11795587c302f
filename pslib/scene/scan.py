"""The best pose at every place in a large window (thesis eq. 2.13 to 2.15).

`Posterior.best_scores` gives the same, but a whole frame has a hundred times the states of a box. With
maxima alone, log scores fit in 16-bit integers, which are several times faster and need less memory.
"""

import numpy as np
from numba import int16, njit, uint16, uint64

from pslib.inference.prior import Prior

UNIT = 32  # integer steps to a nat
_NEVER = -16_000  # stands for log 0; two of them still fit in 16 bits
_CHUNK = 512  # cells mixed at a time, so that all their orientations stay in the cache
_VECTOR = 128  # planes are padded to a multiple of this, so that no loop ends in single steps


class Tree:
    """A prior in integers, and the planes (template, foreshortening, orientation) that a pose can use.

    The root has the foreshortening `root_scale` alone: a body that shrinks as a whole is the next size down.
    """

    def __init__(self, prior: Prior, root_scale: int) -> None:
        self.prior = prior
        (views, parts), (scales, turns) = prior.template_of.shape, prior.joints.shape[2:4]
        self.templates = int(prior.template_of.max()) + 1
        template, scale, _ = np.unravel_index(prior.planes, (self.templates, scales, turns))
        self.planes = prior.planes[(scale == root_scale) | np.isin(template, prior.template_of[:, 1:])]

        # A leaf's volume is its template's evidence. The other parts have one of their own in each view.
        inner = np.unique(prior.parents[1:])
        self.volume_of = prior.template_of.copy()
        self.volume_of[:, inner] = self.templates + np.arange(views * len(inner)).reshape(views, len(inner))

        root = prior.views[:, None] * prior.root
        with np.errstate(divide="ignore"):
            logs = [np.log(table) for table in (root, prior.stretch, prior.turn, prior.down, prior.across)]
        # Scores count from the likeliest pose, which keeps them in range and gives 0 a meaning.
        peaks = [table.max(axis=2, keepdims=True) for table in logs[1:]]
        logs[0] += np.sum(peaks, axis=0)[:, 1:].sum(axis=1)
        self.likeliest = float(logs[0].max())  # the log of its prior probability
        self.tables = tuple(
            np.maximum(np.rint((table - peak) * UNIT), _NEVER).astype(np.int16)
            for table, peak in zip(logs, [self.likeliest, *peaks])
        )
        self.most_evidence = -_NEVER / UNIT / 2 / parts  # for one part, so that sums stay in range


class Scan:
    """Add each source's evidence, and then ask for `best_scores` and the poses at their peaks.

    A volume is S × O flat planes. Each row is followed by impossible cells, and each plane by
    impossible rows, so that a step off the grid needs no test.
    """

    def __init__(self, tree: Tree, shape: tuple[int, int]) -> None:
        self.tree, self.shape = tree, shape
        radius, planes = tree.prior.down.shape[-1] // 2, int(np.prod(tree.prior.joints.shape[2:4]))
        self._pitch = shape[1] + radius
        cells = -(-(shape[0] + radius) * self._pitch // _VECTOR) * _VECTOR
        margin = (radius * (self._pitch + 1) // _VECTOR + 2) * _VECTOR  # before a volume and after it
        self._volumes = np.empty((tree.volume_of.max() + 3, planes * cells + 2 * margin), np.int16)
        self._volumes[:, :margin] = self._volumes[:, -margin:] = self._volumes[: tree.templates] = _NEVER
        self._planes = self._volumes[:, margin:-margin].reshape(-1, planes, cells)
        self._margin, self._empty = margin, True

    def add_scores(self, scores: np.ndarray, table: np.ndarray) -> None:
        """(len(tree.planes), rows, columns) scores from 0 to 1, and the (T, bins) log evidence of each."""
        most = self.tree.most_evidence
        steps = np.rint(table.clip(-most, most) * UNIT).astype(np.int32)
        _add_scores(
            np.ascontiguousarray(scores, np.float32), steps, self.tree.planes, self._volumes, self._margin,
            self._planes.shape[1], self._pitch, round(most * UNIT), self._empty,
        )  # fmt: skip
        self._empty = False

    def add_evidence(self, evidence: np.ndarray) -> None:
        """(T, S, O, rows, columns) log evidence."""
        most, bins = self.tree.most_evidence, 2048
        levels = ((np.arange(bins) + 0.5) / bins * 2 - 1) * most
        used = evidence.reshape(-1, *self.shape)[self.tree.planes].clip(-most, most)
        self.add_scores(used / (2 * most) + 0.5, np.tile(levels, (self.tree.templates, 1)))

    def forbid(self, templates: np.ndarray, rows: int) -> None:
        """These templates cannot be anchored in the first `rows` rows."""
        self._planes[templates, :, : max(rows, 0) * self._pitch] = _NEVER

    def best_scores(self) -> np.ndarray:
        """(rows, columns): log prior times evidence, less `tree.likeliest`, of the best pose at each root."""
        tree, prior, (rows, columns) = self.tree, self.tree.prior, self.shape
        best = _gather(
            self._volumes, self._margin, self._pitch, rows, columns, prior.parents, prior.template_of,
            tree.volume_of, prior.reachable, prior.joints, *tree.tables,
        )  # fmt: skip
        best = best[: rows * self._pitch].reshape(rows, -1)[:, :columns]
        return np.where(best > _NEVER // 2, best / np.float32(UNIT), -np.inf)

    def best_at(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(N, P, 4) states and (N,) views of the best poses at (N, 2) cells with finite `best_scores`."""
        tree, prior = self.tree, self.tree.prior
        return _descend(
            self._volumes, self._margin, self._pitch, np.ascontiguousarray(cells), prior.parents,
            tree.volume_of, prior.joints, *tree.tables,
        )  # fmt: skip


@njit(cache=True, nogil=True)
def _add_scores(
    scores: np.ndarray, table: np.ndarray, planes: np.ndarray, volumes: np.ndarray, margin: int, each: int,
    pitch: int, most: int, first: bool,
) -> None:  # fmt: skip
    (rows, columns), bins = scores.shape[1:], table.shape[1]
    cells = (volumes.shape[1] - 2 * margin) // each
    levels, width = np.empty(rows * columns, np.uint16), np.uint64(columns)
    for n, plane in enumerate(planes):
        values, volume, steps = scores[n].ravel(), volumes[plane // each], table[plane // each]
        for i in range(len(levels)):
            levels[i] = min(max(np.int32(values[i] * np.float32(bins)), np.int32(0)), np.int32(bins - 1))
        start = margin + plane % each * cells
        for row in range(rows):
            to, of = uint64(start + row * pitch), uint64(row * columns)
            if first:
                for i in range(width):
                    volume[to + i] = steps[levels[of + i]]
            else:
                for i in range(width):
                    volume[to + i] += steps[levels[of + i]]
        for i in range(uint64(0 if first else cells)):
            volume[uint64(start) + i] = min(volume[uint64(start) + i], int16(most))


@njit(inline="always")
def _best_of(
    out: np.ndarray, at: int, source: np.ndarray, start: int, count: int, offsets: np.ndarray,
    weights: np.ndarray, taps: int,
) -> None:  # fmt: skip
    """out[at + i] = the largest source[start + offsets[t] + i] + weights[t], four taps at a time."""
    to, last = uint64(at), taps - 1
    for tap in range(0, taps, 4):
        second, third, fourth = min(tap + 1, last), min(tap + 2, last), min(tap + 3, last)
        a, b = uint64(start + offsets[tap]), uint64(start + offsets[second])
        c, d = uint64(start + offsets[third]), uint64(start + offsets[fourth])
        p, q, r, s = weights[tap], weights[second], weights[third], weights[fourth]
        for i in range(uint64(count)):
            one = max(int16(source[a + i] + p), int16(source[b + i] + q))
            other = max(int16(source[c + i] + r), int16(source[d + i] + s))
            out[to + i] = max(max(one, other), out[to + i] if tap else int16(_NEVER))


@njit(inline="always")
def _taps(table: np.ndarray, centre: int, stride: int) -> tuple[np.ndarray, np.ndarray]:
    possible = np.flatnonzero(table > _NEVER)
    return (possible - centre) * stride, table[possible]


@njit(cache=True, nogil=True)
def _blur(
    source: np.ndarray, out: np.ndarray, margin: int, cells: int, pitch: int, usable: np.ndarray,
    down: np.ndarray, across: np.ndarray,
) -> None:  # fmt: skip
    """The best shift in x and y, in each plane with a usable orientation."""
    radius = len(down) // 2
    reach = -(-radius * pitch // _VECTOR) * _VECTOR
    rows = np.empty(cells + 2 * reach, np.int16)
    (sideways, side_weights), (upright, up_weights) = _taps(across, radius, 1), _taps(down, radius, pitch)
    for plane, first in enumerate(range(margin, len(source) - margin, cells)):
        if usable[plane % len(usable)]:
            _best_of(rows, 0, source, first - reach, cells + 2 * reach, sideways, side_weights, len(sideways))
            _best_of(out, first, rows, reach, cells, upright, up_weights, len(upright))


@njit(cache=True, nogil=True)
def _mix(
    source: np.ndarray, out: np.ndarray, margin: int, own: np.ndarray, parents: np.ndarray,
    stretch: np.ndarray, turn: np.ndarray,
) -> None:  # fmt: skip
    """The best change of foreshortening and of orientation, from a part's `own` to its parent's."""
    scales, turns = (len(stretch) + 1) // 2, len(turn)
    cells = (len(source) - 2 * margin) // (scales * turns)
    stretched = np.empty(turns * _CHUNK, np.int16)
    steps, weights = _taps(turn, 0, 1)
    offsets = (np.arange(turns).reshape(-1, 1) + steps) % turns * _CHUNK
    others = np.arange(scales) * turns * cells
    for first in range(margin, margin + cells, _CHUNK):
        count = min(_CHUNK, margin + cells - first)
        for scale in range(scales):
            stretches = stretch[scales - 1 - scale :]
            for o in own:
                _best_of(stretched, o * _CHUNK, source, first + o * cells, count, others, stretches, scales)
            for o in parents:
                at = first + (scale * turns + o) * cells
                _best_of(out, at, stretched, 0, count, offsets[o], weights, len(steps))


@njit(cache=True, nogil=True)
def _add_shifted(
    own: np.ndarray, message: np.ndarray, out: np.ndarray, margin: int, pitch: int, rows: int, width: int,
    usable: np.ndarray, shifts: np.ndarray, columns: np.ndarray,
) -> None:  # fmt: skip
    """out[y, x] = own[y, x] + message[y + dy, x + dx], with one shift for each plane; never off the grid."""
    cells = len(columns)
    moved = np.empty(cells, np.int16)
    for plane in range(len(shifts)):
        down, across = shifts[plane]
        offset, start = down * pitch + across, margin + plane * cells
        if not usable[plane % len(usable)]:
            out[start : start + cells] = _NEVER
            continue
        low = min(max(-offset, 0), cells)
        high = max(min(rows * pitch - offset, cells), low)
        moved[:low] = moved[high:] = _NEVER
        to, of, shift = uint64(low), uint64(start + low + offset), uint16(across)
        for i in range(uint64(high - low)):
            value = message[of + i]
            moved[to + i] = value if uint16(columns[to + i] + shift) < uint16(width) else int16(_NEVER)
        for i in range(uint64(cells)):
            moved[i] = max(int16(moved[i] + own[uint64(start) + i]), int16(_NEVER))
        for i in range(uint64(cells)):  # apart, because `out` may be `own`, which would stop vectorisation
            out[uint64(start) + i] = moved[i]


@njit(cache=True, nogil=True)
def _gather(
    volumes: np.ndarray, margin: int, pitch: int, rows: int, width: int, parents: np.ndarray,
    template_of: np.ndarray, volume_of: np.ndarray, usable: np.ndarray, joints: np.ndarray,
    root: np.ndarray, stretch: np.ndarray, turn: np.ndarray, down: np.ndarray, across: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """Pass the messages from the leaves to the root. The last two volumes are scratch."""
    scales, turns = joints.shape[2:4]
    cells = (volumes.shape[1] - 2 * margin) // (scales * turns)
    columns = (np.arange(cells) % pitch).astype(np.uint16)
    blurred, message = volumes[-2], volumes[-1]
    best, found = np.full(cells, _NEVER, np.int16), np.empty(cells, np.int16)
    planes = np.arange(scales * turns)
    for view in range(len(root)):
        current = template_of[view].copy()
        for part in range(len(parents) - 1, 0, -1):
            parent, shifts = parents[part], joints[view, part].reshape(-1, 2)
            below, above, source = usable[view, part], usable[view, parent], volumes[current[part]]
            _blur(source, blurred, margin, cells, pitch, below, down[view, part], across[view, part])
            own, parents_own = np.flatnonzero(below), np.flatnonzero(above)
            _mix(blurred, message, margin, own, parents_own, stretch[view, part], turn[view, part])
            so_far, out = volumes[current[parent]], volumes[volume_of[view, parent]]
            _add_shifted(so_far, message, out, margin, pitch, rows, width, above, shifts, columns)
            current[parent] = volume_of[view, parent]
        leans = root[view][planes % turns]
        _best_of(found, 0, volumes[current[0]], margin, cells, planes * cells, leans, len(planes))
        best = np.maximum(best, found)
    return best


@njit(cache=True, nogil=True)
def _descend(
    volumes: np.ndarray, margin: int, pitch: int, anchors: np.ndarray, parents: np.ndarray,
    volume_of: np.ndarray, joints: np.ndarray, root: np.ndarray, stretch: np.ndarray, turn: np.ndarray,
    down: np.ndarray, across: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """From each root outward, the state that gave each message its value."""
    scales, turns = joints.shape[2:4]
    cells, radius = (volumes.shape[1] - 2 * margin) // (scales * turns), down.shape[-1] // 2
    states, views = np.zeros((len(anchors), len(parents), 4), np.int64), np.zeros(len(anchors), np.int64)
    for n in range(len(anchors)):
        row, column, best = anchors[n, 0], anchors[n, 1], 4 * _NEVER
        for view, s, o in np.ndindex(len(root), scales, turns):
            cell = margin + (s * turns + o) * cells + row * pitch + column
            score = volumes[volume_of[view, 0], cell] + root[view, o]
            if score > best:
                best, views[n] = score, view
                states[n, 0] = s, o, row, column
        view = views[n]
        for part in range(1, len(parents)):
            above, volume, best = states[n, parents[part]], volumes[volume_of[view, part]], 4 * _NEVER
            row, column = above[2:] + joints[view, part, above[0], above[1]]
            for s, o in np.ndindex(scales, turns):
                bend = stretch[view, part, s - above[0] + scales - 1] + turn[view, part, o - above[1]]
                for dy, dx in np.ndindex(down.shape[-1] if bend > _NEVER // 2 else 0, across.shape[-1]):
                    y, x = row + dy - radius, column + dx - radius
                    cell = margin + (s * turns + o) * cells + y * pitch + x
                    score = volume[cell] + bend + down[view, part, dy] + across[view, part, dx]
                    if score > best:
                        best = score
                        states[n, part] = s, o, y, x
    return states, views
