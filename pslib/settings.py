"""Every parameter of a model. The defaults are the thesis's; docs/parameters.md explains each."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pslib.body.grid import Grid
from pslib.errors import InputError, first_problem
from pslib.settings_loops import LoopsSettings
from pslib.settings_network import NetworkSettings

MOST_SAMPLES = 100_000
Share = Annotated[float, Field(ge=0, le=1)]

# The thesis's names for its appearance models (§5.1.2).
LETTERS = {
    "a": ("chamfer",),
    "b": ("colour",),
    "c": ("bernoulli",),
    "c'": ("foreground",),
    "d": ("chamfer", "foreground"),
    "e": ("colour", "foreground"),
}

# What a trained model can change without its labels. `appearance` can only drop a source.
AFTER_TRAINING = {
    *("box_margin", "appearance", "density", "lambda_correction", "sharpness", "bernoulli_patch"),
    *("occlusion", "coarse_to_fine", "samples", "view_choice", "selection", "rescoring", "seed", "network"),
}
# With these, nothing but the prior learns differently.
PRIOR_ONLY = {"prior", "lambda_mixing", "pyramid_levels", "lean_slack", "root_scale"}


class Rescoring(BaseModel):
    """The weight of each thing that a tree cannot see. A term with weight 0 is not computed."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    tree: float = Field(0.0, ge=-1, le=10)
    overlap: float = Field(2.0, ge=0, le=1000)
    unexplained: float = Field(20.0, ge=0, le=1000)
    clothing: float = Field(5.0, ge=0, le=1000)
    whole_body: float = Field(0.12, ge=0, le=10)
    recombine: bool = True
    refine: bool = True


class Settings(BaseModel):
    """Lengths are in the grid's pixels."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    grid: Grid = Grid()
    box_margin: float = Field(6.0, ge=0, le=200)

    views: Literal[1, 3] = 3
    share_templates: bool = True
    lambda_length: float = Field(1.05, ge=0, le=1.5)

    prior: Literal["histogram", "parametric"] = "histogram"
    lambda_mixing: Share | Literal["chi_square"] = 0.25
    lean_slack: float = Field(25.0, gt=0, le=180)
    root_scale: Literal["free", "learned"] = "free"
    pyramid_levels: int = Field(0, ge=0, le=16)

    appearance: tuple[str, ...] = Field(LETTERS["d"], min_length=1)
    density: Literal["thesis", "ratio"] = "thesis"
    lambda_correction: float = Field(0.5, gt=0, le=1)
    sharpness: float = Field(1.0, gt=0, le=20)
    chamfer_cap: int = Field(12, ge=1, le=30)
    edge_threshold: float = Field(80.0, gt=0, le=1000)
    edge_tolerance: float = Field(25.0, gt=0, le=90)
    foreground_threshold: int = Field(20, ge=1, le=254)
    bernoulli_patch: float = Field(30.0, ge=1, le=10_000)
    colour_bins: int = Field(4, ge=2, le=6)
    occlusion: float = Field(0.0, ge=0, lt=1)
    coarse_to_fine: bool = False

    samples: int = Field(300, ge=1, le=MOST_SAMPLES)
    view_choice: Literal["prior", "posterior"] = "prior"
    selection: Literal["posterior", "rescored"] = "posterior"
    rescoring: Rescoring = Rescoring()
    seed: int = Field(0, ge=0, lt=2**32)

    network: NetworkSettings = NetworkSettings()
    loops: LoopsSettings = LoopsSettings()

    @field_validator("appearance", mode="before")
    @classmethod
    def _spell_out(cls, value: Any) -> Any:
        """`d`, `a+b` and `[chamfer, colour]` all name sources whose evidence is added."""
        names = value.split("+") if isinstance(value, str) else value
        if not isinstance(names, list | tuple):
            return value
        names = [str(name).strip().replace("′", "'") for name in names]
        return tuple(dict.fromkeys(source for name in names for source in LETTERS.get(name, (name,))))

    def for_training(self) -> str:
        """Equal for two settings that would learn the same, but for the prior."""
        return self.model_dump_json(exclude=PRIOR_ONLY | AFTER_TRAINING - {"appearance", "network", "seed"})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A checked copy. Keys may be dotted (`grid.step`) or nested."""
        values = self.model_dump()
        _merge(values, changes)
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise InputError(first_problem(error)) from None


def _merge(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        name, _, rest = key.partition(".")
        value = {rest: value} if rest else value
        if isinstance(value, Mapping) and isinstance(values.get(name), dict):
            _merge(values[name], value)
        else:
            values[name] = value
