"""Parameters of the LOOPS recipe, and of the skin model. docs/loops.md explains each."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Space = Literal["rgb", "lab", "hsv"]
Weight = Annotated[float, Field(ge=0, le=100)]

# The others can change on a trained model.
FOR_TRAINING = ("crops", "patches", "features", "trees", "leaves", "skin_source", "skin_landmarks")


class LoopsSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    crops: int = Field(1440, ge=20, le=5000)
    patches: int = Field(100, ge=1, le=500)
    features: int = Field(500, ge=10, le=1500)
    trees: int = Field(120, ge=1, le=1000)
    leaves: int = Field(32, ge=2, le=128)

    skin_source: Literal["labels", "table"] = "labels"
    skin_landmarks: tuple[str, ...] = ("head_top", "right_wrist", "left_wrist")
    skin_space: Space = "hsv"
    skin_gaussians: Literal[1, 2] = 2
    skin_blur: float = Field(6.0, gt=0, le=50)
    skin_weight: float = Field(0.4, ge=0, le=1)

    detector_weight: float = Field(5.0, gt=0, le=100)
    variance_weight: Weight = 0.0
    symmetry_weight: Weight = 0.0
    foreground_weight: Weight = 0.0
    midpoint_weight: Weight = 1.0
    offset_weight: Weight = 1.0

    candidates: int = Field(150, ge=1, le=1000)
    refine: bool = True
