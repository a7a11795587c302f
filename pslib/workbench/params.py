"""Read and check params.yaml.

The section `model` changes the thesis's settings. The notebook NN_NAME has the section NAME, which is
checked by the class `Params` in `pslib.stages.NAME`.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pslib.data.files import read_yaml
from pslib.errors import InputError, first_problem
from pslib.settings import Settings

FILE = "params.yaml"


def project_root() -> Path:
    """The nearest folder with a params.yaml, from the working directory upward."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FILE).is_file():
            return folder
    raise InputError(f"there is no {FILE} in {Path.cwd()} or above it")


def read_params() -> dict[str, Any]:
    params = read_yaml(project_root() / FILE)
    if not isinstance(params, dict):
        raise InputError(f"{FILE}: expected sections such as `data:` and `model:`")
    return params


def section[Checked: BaseModel](params: Mapping[str, Any], name: str, kind: type[Checked]) -> Checked:
    if name not in params:
        raise InputError(f"{FILE} needs the section `{name}`, and dvc.yaml must list it for this stage")
    if not isinstance(params[name], Mapping):
        raise InputError(f"{FILE}: {name}: expected indented lines of `name: value` below it")
    try:
        return kind.model_validate(params[name])
    except ValidationError as error:
        separator = "." if error.errors()[0]["loc"] else ": "
        raise InputError(f"{FILE}: {name}{separator}{first_problem(error)}") from None


def check(params: Mapping[str, Any]) -> None:
    """Refuse an unknown section or parameter, or a value out of range."""
    notebooks = sorted(project_root().glob("notebooks/[0-9]*_*.ipynb"))
    known = ["model", *(path.stem.partition("_")[2] for path in notebooks)]
    for name in params:
        if name not in known:
            raise InputError(f"{FILE}: there is no section `{name}`; choose from {', '.join(known)}")
        kind = Settings if name == "model" else import_module(f"pslib.stages.{name}").Params
        section(params, name, kind)


def set_param(params: dict[str, Any], key: str, value: Any) -> None:
    """In place, by a dotted key."""
    *parents, last = key.split(".")
    for name in parents:
        if not isinstance(params := params.setdefault(name, {}), dict):
            raise InputError(f"{key}: {name} has no parameters under it")
    params[last] = value


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys -> dotted ones."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat
