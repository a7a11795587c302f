"""Named starting points for the settings."""

from collections.abc import Mapping
from typing import Any

from pslib.errors import InputError
from pslib.settings import Settings

# The network's maps place each joint finely afterwards, so the tree can work on a coarse grid.
_FAST = {
    "appearance": "learned",
    "grid": {"person_height": 124, "step": 8, "orientations": 16, "scales": (1.1, 0.55)},
    "box_margin": 6,
    "views": 1,
    "lean_slack": 180,  # someone may fall, though every label stands
    "lambda_length": 0.9,
    "share_templates": False,
    "lambda_mixing": 0.5,
    "sharpness": 2.5,
    "samples": 30,
    "view_choice": "posterior",
    "selection": "posterior",
    "rescoring": {"tree": 0, "overlap": 0, "unexplained": 0, "clothing": 0, "whole_body": 0},
}
_ACCURATE = _FAST | {"selection": "rescored", "sharpness": 2.0, "network": {"backbone": "dinov2-base"}}

RECIPES: dict[str, dict[str, Any]] = {"thesis": {}, "fast": _FAST, "accurate": _ACCURATE, "loops": {}}


def recipe_settings(recipe: str, changes: Mapping[str, Any] | None = None) -> Settings:
    if recipe not in RECIPES:
        raise InputError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    return Settings().changed(RECIPES[recipe]).changed(changes or {})
