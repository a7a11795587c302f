"""Named starting points for the settings."""

from collections.abc import Mapping
from typing import Any

from pslib.errors import InputError
from pslib.settings import Settings

_LEARNED = {
    "appearance": "learned",
    "grid": {"step": 6, "orientations": 24, "scales": (1.2, 0.9, 0.6, 0.3)},
    "views": 1,
    "share_templates": False,
    "samples": 100,
    "view_choice": "posterior",
    "selection": "rescored",
}

RECIPES: dict[str, dict[str, Any]] = {"thesis": {}, "fast": _LEARNED, "accurate": _LEARNED, "loops": {}}


def recipe_settings(recipe: str, changes: Mapping[str, Any] | None = None) -> Settings:
    if recipe not in RECIPES:
        raise InputError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    return Settings().changed(RECIPES[recipe]).changed(changes or {})
