"""Human pose estimation with pictorial structures.

Names load on first use, so that ``pslib --help`` does not wait for numba.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pslib.body.pose import Pose
    from pslib.body.skeleton import Skeleton
    from pslib.data.labels import read_labels
    from pslib.errors import InputError
    from pslib.model import Model, load, train

__version__ = "0.1.0"
__all__ = ["InputError", "Model", "Pose", "Skeleton", "load", "read_labels", "train"]

_HOMES = {
    "InputError": "errors",
    "Model": "model",
    "Pose": "body.pose",
    "Skeleton": "body.skeleton",
    "load": "model",
    "read_labels": "data.labels",
    "train": "model",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'pslib' has no attribute {name!r}")
    return getattr(import_module(f"pslib.{_HOMES[name]}"), name)
