"""Model (c): foreground inside a part, and background along its border (thesis §3.3)."""

from functools import cached_property

import numpy as np

from pslib.appearance.borders import Borders
from pslib.appearance.scored import scaled, true_placements
from pslib.appearance.source import Arrays, Examples, Source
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
            counts = borders.counts(window.difference >= settings.foreground_threshold, window, planes)
            inner, outer = (one[cells].astype(float) for one in counts)
            np.add.at(found.T, templates, np.column_stack([inner, outer - inner]))
            np.add.at(areas.T, templates, np.column_stack([borders.part_areas, borders.border_areas])[planes])
        return {"chances": found / areas}

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self.body)

    def evidence(self, window: Window) -> np.ndarray:
        borders, shape = self._borders, self.body.planes
        chances = self.learned["chances"].clip(0.01, 0.99).repeat(shape[1] * shape[2], axis=1)
        empty, gain = np.log([2 * (1 - chances), chances / (1 - chances)]) / self.settings.bernoulli_patch
        mask = window.difference >= self.settings.foreground_threshold
        inner, outer = borders.counts(mask, window, np.arange(np.prod(shape)))
        evidence = scaled(inner, gain[0] - gain[1], 0.0)
        evidence += scaled(outer, gain[1], 0.0)
        evidence += (empty[0] * borders.part_areas + empty[1] * borders.border_areas).astype(np.float32)[
            :, None, None
        ]
        return evidence.reshape(*shape, *window.shape)
