"""Model (c): foreground inside a part, and background along its border (thesis §3.3)."""

from functools import cached_property

import numpy as np
from numba import njit

from pslib.appearance.borders import Borders
from pslib.appearance.scored import true_placements
from pslib.appearance.source import Arrays, Examples, Source
from pslib.appearance.stencils import THINNING
from pslib.appearance.window import Window
from pslib.body.shapes import Body
from pslib.settings import Settings


class Bernoulli(Source):
    """Eq. 3.4, in logarithms and over a fair coin for each pixel, so that foreshortenings can be compared.

    Neighbouring pixels are far from independent: `bernoulli_patch` of them count as one trial.
    """

    name = "bernoulli"
    needs_background = True

    @classmethod
    def learn(cls, examples: Examples, body: Body, settings: Settings) -> Arrays:
        """Eq. 4.9: (2, templates) chances of foreground, in the part and in its border."""
        borders = Borders(body)
        found, areas = np.ones((2, len(body.templates))), np.full((2, len(body.templates)), 2.0)
        for window, templates, planes, cells in true_placements(examples, body):
            phases, *counts = borders.counts(
                window.difference >= settings.foreground_threshold, window, planes
            )
            inner, outer = (phases.on_grid(one)[cells].astype(float) for one in counts)
            np.add.at(found.T, templates, np.column_stack([inner, outer - inner]))
            np.add.at(areas.T, templates, np.column_stack([borders.part_areas, borders.border_areas])[planes])
        return {"chances": found / areas}

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self.body)

    def evidence(self, window: Window) -> np.ndarray:
        borders, count = self._borders, int(np.prod(self.body.planes))
        planes = np.arange(count) if window.planes is None else window.planes
        chances = self.learned["chances"].clip(0.01, 0.99)[:, planes * len(self.body.templates) // count]
        trials = THINNING / self.settings.bernoulli_patch
        empty, gain = (trials * np.log([2 * (1 - chances), chances / (1 - chances)])).astype(np.float32)
        blank = empty[0] * borders.part_areas[planes] + empty[1] * borders.border_areas[planes]
        phases, inner, outer = borders.counts(
            window.difference >= self.settings.foreground_threshold, window, planes
        )
        found = _weigh(inner, outer, np.column_stack([gain[0] - gain[1], gain[1], blank]).astype(np.float32))
        evidence = np.full((count, *window.shape), blank.min(), np.float32)
        evidence[planes] = phases.on_grid(found)
        return evidence.reshape(*self.body.planes, *window.shape)


@njit(cache=True, nogil=True)
def _weigh(inner: np.ndarray, outer: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(inner.shape, np.float32)
    for n in range(len(out)):
        first, second, offset = weights[n, 0], weights[n, 1], weights[n, 2]
        for i in range(inner.shape[1]):
            out[n, i] = first * np.float32(inner[n, i]) + second * np.float32(outer[n, i]) + offset
    return out
