"""Model (b): how unlike a part's colours are to those of its border (thesis §3.2)."""

from functools import cached_property

import cv2
import numpy as np
from numba import njit

from pslib.appearance.borders import Borders
from pslib.appearance.scored import LEVELS, ScoredSource, log_normal_density
from pslib.appearance.window import Window

_LEAST_RANGE = 48  # finer bins would only tell noise apart


class Colour(ScoredSource):
    """One minus the Bhattacharyya coefficient of the two histograms (eq. 3.2 and 3.3). Larger is better."""

    name = "colour"

    @cached_property
    def _borders(self) -> Borders:
        return Borders(self.body)

    def bins(self, window: Window) -> np.ndarray:
        """Each pixel's bin among k × k × k, which span the colours that the window has."""
        count, smooth = self.settings.colour_bins, cv2.GaussianBlur(window.rgb, (0, 0), 1.0)
        low, high = np.percentile(smooth.reshape(-1, 3)[::7], [2, 98], axis=0)
        table = ((np.arange(256)[:, None] - low) * count / np.maximum(high - low, _LEAST_RANGE)).clip(
            0, count - 1
        )
        levels = cv2.LUT(smooth, table.astype(np.uint8)[None])
        return (levels[..., 0] * count + levels[..., 1]) * count + levels[..., 2]

    def scores(self, window: Window, planes: np.ndarray) -> np.ndarray:
        bins, borders = self.bins(window), self._borders
        areas = borders.part_areas, borders.border_areas
        part, border = (one[planes, None].astype(np.float32) for one in areas)
        # Pixels beyond the window count as alike in both, so that no part gains by leaving it.
        phases, inner, outer = borders.counts(bins >= 0, window, planes)
        seen = np.minimum(inner / part, (outer - inner) / border)
        shared = np.zeros_like(seen)
        for colour in np.flatnonzero(np.bincount(bins.ravel())):
            _add_roots(*borders.counts(bins == colour, window, planes)[1:], shared)
        return phases.on_grid(np.maximum(seen - shared / np.sqrt(part * border), 0))

    def log_density(self) -> np.ndarray:
        """The correction runs toward 1 (§4.3.1), and the density is held level above its mode.

        It moves μ alone, as it does for the chamfer distance: scores far below 1 would also get so
        small a σ that every limb went to the one best place.
        """
        centre = self.log_normal(1 - self.settings.lambda_correction * (1 - LEVELS))[0]
        spread = self.log_normal()[1]
        return log_normal_density(np.minimum(LEVELS, np.exp(centre - spread**2)), centre, spread)


@njit(cache=True, nogil=True, fastmath={"nnan", "ninf", "nsz"})
def _add_roots(inner: np.ndarray, outer: np.ndarray, out: np.ndarray) -> None:
    """Add the root of the part's count times the border's."""
    part, whole, total = inner.ravel(), outer.ravel(), out.ravel()
    for i in range(len(total)):
        count = np.float32(part[i])
        total[i] += np.sqrt(count * max(np.float32(whole[i]) - count, np.float32(0)))
