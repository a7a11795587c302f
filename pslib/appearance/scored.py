"""Sources that measure a score for each placement, and learn what the score means (thesis §4.3.1)."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np
from numba import njit, uint64

from pslib.appearance.source import Arrays, Examples, Source
from pslib.appearance.stencils import Stencils, area_stencils, split
from pslib.appearance.window import Window
from pslib.body.grid import COLUMN, ROW, SCALE, TURN
from pslib.body.shapes import Body
from pslib.settings import Settings

BINS = 1024  # densities are tables over scores from 0 to 1
LEVELS = (np.arange(BINS) + 0.5) / BINS
_RANDOM_PLANES, _RANDOM_CELLS = 2, 8  # for each template and person
_MOST_EXAMPLES = 600  # a distribution of one number gains nothing from more
_LEAST_SCORE, _LEAST_SPREAD = 0.01, 0.05


class ScoredSource(Source):
    """A subclass gives `scores`, from 0 to 1. A plane is one template at one foreshortening and orientation.

    It learns histograms of the score at true and at random placements, `true` and `random`, both
    (templates, BINS), so that the density and its correction can change without training again.
    """

    def scores(self, window: Window, planes: np.ndarray) -> np.ndarray:
        """(len(planes), rows, columns), for these indices into the flattened planes."""
        raise NotImplementedError

    @classmethod
    def learn(cls, examples: Examples, body: Body, settings: Settings, known: Arrays | None = None) -> Arrays:
        """`known` is what a subclass had to learn before it could give scores."""
        source, generator = cls(body, settings, known or {}), np.random.default_rng(settings.seed)
        count, poses = len(body.templates), int(np.prod(body.planes[1:]))
        true, random = np.zeros((2, count, BINS), np.int32)
        others = np.repeat(np.arange(count), _RANDOM_PLANES)
        for window, templates, planes, cells in true_placements(examples, body):
            anywhere = others * poses + generator.integers(poses, size=len(others))
            scores = source.scores(window, np.append(planes, anywhere))
            np.add.at(true, (templates, _bin(scores[cells])), 1)
            rows, columns = (
                generator.integers(size, size=(len(others), _RANDOM_CELLS)) for size in window.shape
            )
            found = scores[len(planes) + np.arange(len(others))[:, None], rows, columns]
            np.add.at(random, (others[:, None], _bin(found)), 1)
        return {"true": true, "random": random}

    def evidence(self, window: Window) -> np.ndarray:
        planes = np.arange(np.prod(self.body.planes)) if window.planes is None else window.planes
        evidence = np.empty((*self.body.planes, *window.shape), np.float32)
        _look_up(np.ascontiguousarray(self.scores(window, planes), np.float32), planes, self.table, evidence)
        return evidence

    @cached_property
    def table(self) -> np.ndarray:
        """(templates, BINS) log evidence."""
        table = self.log_ratio() if self.settings.density == "ratio" else self.log_density()
        return table.astype(np.float32)

    def log_density(self) -> np.ndarray:
        """The thesis's log-normal of the corrected scores (eq. 4.7 and 4.10).

        It is held level below its mode: a perfect match must not be less likely than a good one.
        """
        centre, spread = self.log_normal(LEVELS * self.settings.lambda_correction)
        return log_normal_density(np.maximum(LEVELS, np.exp(centre - spread**2)), centre, spread)

    def log_normal(self, levels: np.ndarray = LEVELS) -> tuple[np.ndarray, np.ndarray]:
        """(templates, 1) μ and σ of the true placements, whose bins stand for these levels."""
        shares = _shares(self.learned["true"])
        logs = np.log(np.maximum(levels, _LEAST_SCORE * levels[-1]))
        centre = (shares @ logs)[:, None]
        return centre, np.sqrt((shares * (logs - centre) ** 2).sum(axis=1, keepdims=True)).clip(_LEAST_SPREAD)

    def log_ratio(self) -> np.ndarray:
        """How much likelier each score is at a true placement than at a random one.

        Both histograms are smoothed, more so when labels are few, and neither is ever quite zero.
        """
        width = BINS * 0.12 * max(self.learned["true"].sum(axis=1).mean(), 1) ** -0.2
        true, random = (
            cv2.GaussianBlur(_shares(self.learned[name]), (0, 1), width, borderType=cv2.BORDER_REFLECT) * BINS
            for name in ("true", "random")
        )
        return np.log(true + 0.01 * random + 1e-3) - np.log(random + 0.01 * true + 1e-3)


class AreaSource(ScoredSource):
    """A subclass gives `mask`. The score is the share of a part's pixels that are not in it."""

    def mask(self, window: Window) -> np.ndarray:
        """True where a part is expected, shaped like `window.rgb` without its channels."""
        raise NotImplementedError

    @cached_property
    def _inside(self) -> tuple[Stencils, np.ndarray]:
        return area_stencils(self.body.grid.step, self.body.placed(self.body.corners))

    def scores(self, window: Window, planes: np.ndarray) -> np.ndarray:
        stencils, areas = self._inside
        phases = split(self.mask(window)[None].astype(np.uint8), window, stencils.reach, cumulative=True)
        return scaled(stencils.sums(phases, planes), -1 / areas[planes], 1.0)


def true_placements(examples: Examples, body: Body) -> Iterator[tuple[Window, np.ndarray, np.ndarray, tuple]]:
    """For each person: the window, and the visible parts' templates, planes, and index into those planes."""
    for _, window, keypoints, view in examples.at_most(_MOST_EXAMPLES):
        states = body.states(keypoints, view)
        seen = ~body.skeleton.hidden_parts(np.isnan(keypoints[:, 0]))
        seen &= ((states[:, ROW:] >= 0) & (states[:, ROW:] < window.shape)).all(axis=1)
        if seen.any():
            states, templates = states[seen], body.template_of[view][seen]
            planes = np.ravel_multi_index((templates, states[:, SCALE], states[:, TURN]), body.planes)
            yield window, templates, planes, (np.arange(len(planes)), states[:, ROW], states[:, COLUMN])


def log_normal_density(scores: np.ndarray, centre: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return -0.5 * ((np.log(scores) - centre) / spread) ** 2 - np.log(scores * spread * np.sqrt(2 * np.pi))


def _bin(scores: np.ndarray) -> np.ndarray:
    return (scores * BINS).astype(int).clip(0, BINS - 1)


def _shares(counts: np.ndarray) -> np.ndarray:
    counts = np.where(counts.any(axis=1, keepdims=True), counts, 1)
    return counts / counts.sum(axis=1, keepdims=True)


@njit(cache=True, nogil=True)
def scaled(sums: np.ndarray, factors: np.ndarray, offset: float) -> np.ndarray:
    """(N, rows, columns) float32: each plane of `sums` times its factor, plus `offset`."""
    out = np.empty(sums.shape, np.float32)
    for n in range(len(sums)):
        factor = np.float32(factors[n])
        for row in range(uint64(sums.shape[1])):
            for column in range(uint64(sums.shape[2])):
                out[n, row, column] = np.float32(sums[n, row, column]) * factor + np.float32(offset)
    return out


@njit(cache=True, nogil=True)
def _look_up(scores: np.ndarray, planes: np.ndarray, table: np.ndarray, out: np.ndarray) -> None:
    """The planes that have no scores get their template's least evidence."""
    each, cells = out.shape[1] * out.shape[2], uint64(scores[0].size)
    values, found, bins, n = scores.ravel(), out.ravel(), np.empty(cells, np.uint16), 0
    for template in range(len(table)):
        row, least = table[template], table[template].min()
        for plane in range(template * each, (template + 1) * each):
            to, of = uint64(plane) * cells, uint64(n) * cells
            if n < len(planes) and planes[n] == plane:
                n += 1
                for i in range(cells):
                    level = np.int32(values[of + i] * np.float32(BINS))
                    bins[i] = min(max(level, np.int32(0)), np.int32(BINS - 1))
                for i in range(cells):
                    found[to + i] = row[bins[i]]
            else:
                for i in range(cells):
                    found[to + i] = least
