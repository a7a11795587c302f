"""Imports run one way, and estimating loads nothing heavy."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "pslib"
# Each may import those on the lines below its own.
LAYERS = [
    {"__main__"},
    {"cli"},
    {"commands", "stages"},
    {"workbench"},
    {"evaluation", "batch", "video"},
    {"model"},
    {"structure", "loops", "recipes"},
    {"scene", "training"},
    {"selection"},
    {"appearance", "inference"},
    {"data", "settings"},
    {"body", "parallel"},
    {"errors", "compiling", "forking"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
ALLOWED = {
    ("appearance/learned", "training"),  # a source fetches torch's half only when it has to learn
    ("appearance/learned_network", "training"),
    ("training/shipped", "model"),  # a command of its own
    ("training/shipped", "recipes"),
}


def imported(path):
    """What the module imports when it runs, and not for annotations alone."""
    body = ast.parse(path.read_text(encoding="utf-8")).body
    run = [one for one in body if not (isinstance(one, ast.If) and ast.unparse(one.test) == "TYPE_CHECKING")]
    for node in (node for statement in run for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    upward = set()
    for path in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        module = path.relative_to(PACKAGE).with_suffix("").as_posix()
        own = module.split("/")[0]
        for name in imported(path):
            package, _, rest = name.partition(".")
            other = rest.split(".")[0] or "model"  # a bare `import pslib` is for its model
            if (
                package == "pslib"
                and other not in (own, "__version__")
                and DEPTH.get(other, DEPTH["model"]) <= DEPTH[own]
            ):
                upward.add((module, other))
    assert not upward - ALLOWED


@pytest.mark.parametrize(
    ("code", "also"),
    [
        ("import pslib", {"numba", "numpy"}),
        ("import numpy, pslib; pslib.load().estimate(numpy.zeros((90, 60, 3)), (9, 9, 30, 70))", set()),
    ],
)
def test_heavy_libraries_stay_unloaded(code, also):
    run = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    loaded = set(subprocess.run(run, capture_output=True, text=True, check=True).stdout.split())
    assert not loaded & ({"matplotlib", "pandas", "dvc", "IPython", "torch", "sklearn"} | also)


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("pslib:Model.estimate", "self"),
        ("pslib.data.predictions:read_table", "path"),
        ("pslib.scene.search:search_picture", "model"),
        ("pslib.workbench.labelling:Labelling.__init__", "self"),
    ],
)
def test_help_can_show_a_signature_though_imports_are_put_off(name, first):
    assert next(iter(inspect.signature(pkgutil.resolve_name(name)).parameters)) == first
