"""Model (c′): the share of a part that is background (thesis §3.3)."""

import numpy as np

from pslib.appearance.scored import LEVELS, AreaSource
from pslib.appearance.window import Window


class Foreground(AreaSource):
    name = "foreground"
    needs_background = True

    def mask(self, window: Window) -> np.ndarray:
        return window.difference >= self.settings.foreground_threshold

    def log_density(self) -> np.ndarray:
        """One zero-mean normal for all parts, with no correction (§5.1.2)."""
        pooled = self.learned["true"].sum(axis=0)
        variance = max(pooled @ LEVELS**2 / max(pooled.sum(), 1), 0.01)
        density = 0.5 * (np.log(2 / (np.pi * variance)) - LEVELS**2 / variance)
        return np.tile(density, (len(self.body.templates), 1))
