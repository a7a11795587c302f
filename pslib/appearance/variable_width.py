"""Variable-width templates: each long side finds its own edge (thesis §3.6)."""

from functools import cached_property, reduce
from itertools import product

import numpy as np

from pslib.appearance.chamfer import Chamfer
from pslib.appearance.stencils import Stencils, line_stencils
from pslib.appearance.window import Window

WIDTHS = (0.7, 1.0, 1.3)  # times the fitted width
TILTS = (-0.1, 0.0, 0.1)  # radians


class VariableWidth(Chamfer):
    """Eq. 3.6, with the fixed short sides of the head and torso counted by their length."""

    name = "variable_width"

    @cached_property
    def _choices(self) -> list[list[Stencils]]:
        """For each of the four sides, the lines that it may be."""
        body, choices = self.body, []
        for side in range(4):
            lines = []
            for width, tilt in product(WIDTHS, TILTS) if side % 2 == 0 else [(1.0, 0.0)]:
                ends = body.corners[:, [side, (side + 1) % 4]] * [1, width]
                ends[..., 1] += tilt * (ends[..., 0] - body.lengths[:, None] / 2)
                placed = body.placed(ends)
                lines.append(
                    line_stencils(body.grid.step, placed[:, :1], placed[:, 1:], self.side_maps[:, [side]])
                )
            choices.append(lines)
        return choices

    def scores(self, window: Window, planes: np.ndarray) -> np.ndarray:
        phases = self.distances(window, max(line.reach for lines in self._choices for line in lines))
        total = length = np.zeros((), np.float32)
        for lines in self._choices:
            counts = [line.counts[planes, None, None].astype(np.float32) for line in lines]
            means = (line.sums(phases, planes) / count.clip(1) for line, count in zip(lines, counts))
            middle = counts[len(lines) // 2]
            total, length = total + reduce(np.minimum, means) * middle, length + middle
        return np.asarray(total / (self.cap * length))
