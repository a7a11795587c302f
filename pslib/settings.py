"""Every parameter of a model. The defaults are the thesis's; docs/parameters.md explains each."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from pslib.body.grid import Grid
from pslib.errors import InputError, first_problem

MOST_SAMPLES = 100_000
Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0, le=100)]
Backbone = Literal["resnet18", "dinov2-small", "dinov2-base"]
Space = Literal["rgb", "lab", "hsv"]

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
# The other settings of LOOPS can change on a trained model.
LOOPS_TRAINING = ("crops", "patches", "features", "trees", "leaves", "skin_source", "skin_landmarks")


class Section(BaseModel):
    """Parameters that cannot change, and among which a misspelt name is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rescoring(Section):
    """The weight of each thing that a tree cannot see. A term with weight 0 is not computed."""

    tree: float = Field(0.0, ge=-1, le=10)
    overlap: float = Field(2.0, ge=0, le=1000)
    unexplained: float = Field(20.0, ge=0, le=1000)
    clothing: float = Field(5.0, ge=0, le=1000)
    whole_body: float = Field(0.12, ge=0, le=10)
    recombine: bool = True
    refine: bool = True


class NetworkSettings(Section):
    """Of learned evidence; see docs/models.md."""

    backbone: Backbone = "resnet18"  # a DINOv2 adds a head on that backbone to the small network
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


class LoopsSettings(Section):
    """Of the LOOPS recipe, and of the skin model; see docs/loops.md."""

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


class Settings(Section):
    """Lengths are in the grid's pixels."""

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
