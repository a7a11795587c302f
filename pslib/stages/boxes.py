"""Which boxes the stages that cross-validate `model` can use."""

from typing import Annotated

from pydantic import BeforeValidator

from pslib.appearance.source import find_source
from pslib.evaluation.crossvalidation import Boxes
from pslib.workbench import show
from pslib.workbench.stage import Stage

# YAML reads a bare `true` as a boolean.
BoxChoice = Annotated[Boxes, BeforeValidator(lambda value: "true" if value is True else value)]


def usable_boxes(stage: Stage, boxes: Boxes) -> Boxes:
    """Photos have no foreground: some models do not apply, and true boxes stand in for detected ones."""
    if stage.data.background is not None:
        return boxes
    if any(find_source(name).needs_background for name in stage.settings.appearance):
        stage.not_applicable(
            f"the appearance model {' + '.join(stage.settings.appearance)} needs a background, and this set "
            "has none. Give data.background, or set model.appearance to a or b."
        )
    if boxes != "detected":
        return boxes
    show.note("This set has no background to detect people against, so the boxes are the labels' own.")
    return "true"
