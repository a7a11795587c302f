"""The state grid. A state is four integers: foreshortening, orientation, row, column (thesis §2.3.1)."""

from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

SCALE, TURN, ROW, COLUMN = range(4)


class Grid(BaseModel):
    """How finely states are spaced (§5.1.1). Lengths are in pixels of a person `person_height` tall."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    person_height: int = Field(130, ge=32, le=400)
    step: int = Field(4, ge=1, le=16)
    orientations: int = Field(32, ge=4, le=128, multiple_of=4)
    scales: tuple[Annotated[float, Field(gt=0, le=2)], ...] = Field(
        (1.0, 0.8, 0.6), min_length=1, max_length=12
    )

    @property
    def angles(self) -> np.ndarray:
        """(O,) radians, from the picture's x axis toward its y axis."""
        return np.arange(self.orientations) * (2 * np.pi / self.orientations)

    def place(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) in a part's own frame -> (S, O, ..., 2) x, y from its anchor (eq. 2.7)."""
        spread = (slice(None), *[None] * (points.ndim - 1))
        local = points[..., 0] * np.array(self.scales)[spread] + 1j * points[..., 1]
        turned = local[:, None] * np.exp(1j * self.angles)[spread]
        return np.stack([turned.real, turned.imag], axis=-1)

    def snap(self, starts: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(..., 2) segments of parts with these full lengths -> (..., 4) nearest states (§4.2.1)."""
        along = ends - starts
        ratio = np.hypot(along[..., 0], along[..., 1]) / lengths
        scale = np.abs(ratio[..., None] - self.scales).argmin(axis=-1)
        turn = np.rint(np.arctan2(along[..., 1], along[..., 0]) * self.orientations / (2 * np.pi))
        cell = np.rint(starts / self.step)
        return np.stack([scale, turn % self.orientations, cell[..., 1], cell[..., 0]], axis=-1).astype(int)

    def segments(self, states: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(..., 4) states of parts with these full lengths -> starts and ends, both (..., 2)."""
        starts = states[..., [COLUMN, ROW]] * float(self.step)
        directions = np.stack([np.cos(self.angles), np.sin(self.angles)], axis=-1)
        reach = np.array(self.scales)[states[..., SCALE]] * lengths
        return starts, starts + reach[..., None] * directions[states[..., TURN]]
