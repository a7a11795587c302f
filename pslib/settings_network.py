"""Parameters of learned evidence."""

from pydantic import BaseModel, ConfigDict


class NetworkSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
