"""What every appearance model is: a source of log evidence on the state grid."""

from importlib import import_module
from importlib.util import find_spec
from typing import ClassVar

import numpy as np

from pslib.appearance.examples import Example, Examples
from pslib.appearance.window import Window
from pslib.body.boxes import Box
from pslib.body.pose import Proposal
from pslib.body.shapes import Body
from pslib.body.skeleton import Sides
from pslib.errors import InputError
from pslib.settings import Settings

__all__ = ["Arrays", "Example", "Examples", "Source", "find_source"]

Arrays = dict[str, np.ndarray]
_SOURCES: dict[str, type[Source]] = {}


class Source:
    """A subclass with a `name` can be chosen in the setting `appearance`. Evidence adds up (eq. 3.5)."""

    name: ClassVar[str]
    needs_background: ClassVar[bool] = False
    sides: Sides = "picture"  # of what `polish` returns; the tree itself works on picture sides

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            _SOURCES[cls.name] = cls

    def __init__(self, body: Body, settings: Settings, learned: Arrays) -> None:
        self.body, self.settings, self.learned = body, settings, learned

    @classmethod
    def learn(cls, examples: Examples, body: Body, settings: Settings) -> Arrays:
        """Whatever the model's file should hold for this source."""
        return {}

    def evidence(self, window: Window) -> np.ndarray:
        """(templates, scales, orientations, rows, columns) float32: log p(image | template at state)."""
        raise NotImplementedError

    def locate(self, image: np.ndarray, background: np.ndarray | None, everyone: bool) -> list[Box] | None:
        """The people in a whole picture, best first, or None if this source cannot tell.

        Unless `everyone` is wanted, the most prominent is enough.
        """
        return None

    def polish(self, window: Window, proposal: Proposal) -> Proposal:
        """A last word on the chosen pose."""
        return proposal


def find_source(name: str) -> type[Source]:
    """A source that was defined already, or the one in the module `pslib.appearance.<name>`."""
    if name not in _SOURCES and name.isidentifier() and find_spec(f"{__package__}.{name}"):
        import_module(f"{__package__}.{name}")
    if name not in _SOURCES:
        raise InputError(
            f"appearance: there is no model {name!r}; choose from a, b, c, c', d, e, chamfer, colour, "
            "bernoulli, foreground, variable_width, skin and learned, or import the module of your own"
        )
    return _SOURCES[name]
