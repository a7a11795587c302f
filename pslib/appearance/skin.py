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
    def learn(cls, examples: Examples, body: Body, settings: Settings) -> Arrays:
        colours = under("colours", learn_skin(examples, settings.loops))

        class Measuring(AreaSource):
            """What a share of skin means is learned next, and that takes the colours."""

            def mask(self, window: Window) -> np.ndarray:
                return _mask(colours, settings, window)

        return colours | Measuring.learn(examples, body, settings)

    def mask(self, window: Window) -> np.ndarray:
        return _mask(self.learned, self.settings, window)

    def evidence(self, window: Window) -> np.ndarray:
        if is_grey(window.rgb) or not inside("colours", self.learned):
            return np.zeros((*self.body.planes, *window.shape), np.float32)
        return super().evidence(window)

    def log_density(self) -> np.ndarray:
        """The thesis has no density for skin, so both settings of `density` use the ratio."""
        return self.log_ratio()


def _mask(learned: Arrays, settings: Settings, window: Window) -> np.ndarray:
    model = chosen_skin(inside("colours", learned), settings.loops)
    return np.zeros(window.rgb.shape[:2], bool) if model is None else model.log_odds(window.rgb) > 0
