"""A part and its border: half a width along each long side (thesis §3.2)."""

import numpy as np

from pslib.appearance.stencils import Phases, area_stencils, split
from pslib.appearance.window import Window
from pslib.body.shapes import Body


class Borders:
    def __init__(self, body: Body) -> None:
        self._inner, self.part_areas = area_stencils(body.grid.step, body.placed(body.corners))
        self._outer, whole = area_stencils(body.grid.step, body.placed(body.corners * [1, 2]))
        self.border_areas = (whole - self.part_areas).clip(1)

    def counts(
        self, mask: np.ndarray, window: Window, planes: np.ndarray
    ) -> tuple[Phases, np.ndarray, np.ndarray]:
        """Runs of the pixels of `mask` in the part, and in the part and its border together."""
        phases = split(mask[None].view(np.uint8), window, self._outer.reach, cumulative=True)
        return phases, self._inner.runs(phases, planes), self._outer.runs(phases, planes)
