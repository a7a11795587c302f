"""Parameters of the LOOPS recipe."""

from pydantic import BaseModel, ConfigDict


class LoopsSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
