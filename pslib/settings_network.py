"""Parameters of learned evidence. docs/models.md explains each."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Backbone = Literal["resnet18", "dinov2"]


class NetworkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    backbone: Backbone = "resnet18"  # "dinov2" adds a head on that backbone to the small network
    backbone_folder: str | None = None
    imagenet_folder: str | None = None
    start: Literal["shipped", "imagenet"] = "shipped"
    steps: int | None = Field(None, ge=0, le=1_000_000)  # None: by the number of labels
    head_steps: int | None = Field(None, ge=0, le=1_000_000)

    joint_weight: float = Field(1.0, ge=0, le=10)
    limb_weight: float = Field(1.0, ge=0, le=10)
    head_share: float = Field(0.5, ge=0, le=1)
    mirror: bool = False
    polish: bool = True

    presence: float = Field(0.5, gt=0, lt=1)
    smallest_person: int = Field(45, ge=16)
