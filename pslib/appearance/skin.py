"""Skin as evidence for the pictorial structure: the share of a part that has the colour of skin."""

import numpy as np

from pslib.appearance.cues import is_grey
from pslib.appearance.scored import AreaSource
from pslib.appearance.skin_colour import chosen_skin, learn_skin
from pslib.appearance.source import Arrays, Examples
from pslib.appearance.window import Window
from pslib.body.shapes import Body
from pslib.data.archive import inside, under
from pslib.settings import Settings


class Skin(AreaSource):
    """Each part learns how bare it tends to be, so a head is drawn to skin and a torso is not."""

    name = "skin"

    @classmethod
    def learn(cls, examples: Examples, body: Body, settings: Settings, known: Arrays | None = None) -> Arrays:
        loops = settings.loops
        colours = under("colours", learn_skin(examples, loops, [(loops.skin_space, loops.skin_gaussians)]))
        return colours | super().learn(examples, body, settings, colours)

    def mask(self, window: Window) -> np.ndarray:
        model = chosen_skin(inside("colours", self.learned), self.settings.loops)
        return np.zeros(window.rgb.shape[:2], bool) if model is None else model.log_odds(window.rgb) > 0

    def evidence(self, window: Window) -> np.ndarray:
        if is_grey(window.rgb) or not inside("colours", self.learned):
            return np.zeros((*self.body.planes, *window.shape), np.float32)
        return super().evidence(window)

    def log_density(self) -> np.ndarray:
        """The thesis has no density for skin, so both settings of `density` use the ratio."""
        return self.log_ratio()
