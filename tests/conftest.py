import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets. Tests that ask for it skip where it is missing."""
    folder = Path(os.environ.get("PSLIB_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "campus").is_dir():
        pytest.skip("needs the real data sets")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Forty generated people in twenty pictures, with a background."""
    from pslib.data.generated import generate

    return generate(tmp_path_factory.mktemp("scenes"), frames=20, seed=0)


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Twenty consecutive generated frames of the same people, in the scene of `scenes`."""
    from pslib.data.generated import generate

    return generate(tmp_path_factory.mktemp("clip"), frames=20, seed=0, consecutive=True)


@pytest.fixture(scope="session")
def thesis_model(scenes):
    import pslib

    return pslib.train(scenes, "thesis")


@pytest.fixture
def run_notebook(tmp_path, monkeypatch):
    """`run_notebook("02_body", {"model.grid.step": 8})` runs its cells in this process, on a few scenes.

    Returns the notebook's variables and its metrics.
    """
    import matplotlib

    from pslib.workbench.params import read_params, set_param
    from pslib.workbench.stage import NotApplicable

    root = Path(__file__).parents[1]
    monkeypatch.chdir(root / "notebooks")  # as in JupyterLab
    matplotlib.use("agg")

    def run(name, changes=None):
        params = read_params()
        for key, value in {"data.name": "generated", "data.frames": 10, **(changes or {})}.items():
            set_param(params, key, value)
        variables = {}
        with suppress(NotApplicable):
            for cell in json.loads(Path(f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]:
                if cell["cell_type"] == "code":
                    exec("".join(cell["source"]), variables)
                if "parameters" in cell["metadata"].get("tags", ()):
                    variables |= {"params": params, "output": str(tmp_path)}
        return variables, json.loads((tmp_path / f"{name}.json").read_text())

    return run


@pytest.fixture
def browser():
    """Headless Chromium, driven by Playwright. Tests that ask for it skip where either is missing."""
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not chromium:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)
