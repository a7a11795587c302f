import json
import shutil
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest

from pslib.errors import InputError
from pslib.workbench.index import write_index
from pslib.workbench.run import run
from pslib.workbench.stage import Stage

ODD = "<b>=1&$x$"
CELLS = f"""
import matplotlib.pyplot as plt, pandas as pd
from pslib.errors import InputError
from pslib.workbench import show
from pslib.workbench.stage import Stage
stage = Stage("01_data", params, output, prepared)
if params["data"].get("seed"): raise InputError("a bad seed")
---
plt.plot([0, 1]); show.figure(plt.gcf(), {ODD!r}); show.finding({ODD!r})
stage.table("wide", pd.DataFrame([[{ODD!r}] * 20]), {ODD!r}); stage.headline({ODD!r}, "7%", thesis="9%")
---
stage.not_applicable("no background.")
---
show.finding("never reached")
"""


def write_project(root):
    cells = [nbformat.v4.new_markdown_cell("# A title\n\nWith $\\lambda_1$ in it.")]
    cells += [nbformat.v4.new_code_cell("params = None\noutput = None\nprepared = None")]
    cells[1].metadata.tags = ["parameters"]
    cells += map(nbformat.v4.new_code_cell, CELLS.split("---"))
    (root / "notebooks").mkdir()
    (root / "params.yaml").touch()
    metadata = {"language_info": {"name": "python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), root / "notebooks/01_data.ipynb")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    write_project(root)
    # A user's own kernel of the same name must not win.
    (root / "kernels/python3").mkdir(parents=True)
    (root / "kernels/python3/kernel.json").write_text(
        '{"argv": ["false"], "display_name": "", "language": ""}'
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(root)
        patch.setenv("JUPYTER_PATH", str(root))
        run("01_data", {"data": {"name": "generated"}}, root / "reports/current")
    committed = root / "reports/campus"
    shutil.copytree(root / "reports/current", committed, ignore=shutil.ignore_patterns("*.html"))
    write_index(root / "reports", "generated")
    return root / "reports"


def test_a_report_ends_where_its_notebook_does_not_apply(reports):
    html = (reports / "generated/01_data.html").read_text(encoding="utf-8")
    assert "Not applicable: no background." in html
    assert "never reached" not in html
    assert json.loads((reports / "generated/01_data.json").read_text()) == {
        "not_applicable": "no background."
    }


@pytest.mark.parametrize("name", ["generated/01_data.html", "index.html"])
def test_text_stays_text(reports, name):
    html = (reports / name).read_text(encoding="utf-8")
    assert "&lt;b&gt;=1&amp;$x$" in html
    assert "<b>" not in html
    assert "Generated scenes." in html


def test_the_index_links_only_what_is_there(reports):
    html = (reports / "index.html").read_text(encoding="utf-8")
    assert "generated/01_data.html" in html
    assert "campus/01_data.json" in html
    assert "campus/01_data.html" not in html
    assert "current/" not in html


def test_pages_open_offline_and_fit_a_phone(reports, browser):
    page, requests = browser.new_page(viewport={"width": 360, "height": 700}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((reports / "index.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("text=A title")
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("document.images[0].naturalWidth") > 0
    assert page.locator("math").is_visible()
    assert not page.locator(".highlight").first.is_visible()
    assert {url.partition(":")[0] for url in requests} <= {"file", "data"}


def test_bad_input_in_a_notebook_is_one_line_and_writes_nothing(tmp_path, monkeypatch):
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"^a bad seed$"):
        run("01_data", {"data": {"seed": 1}}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_metrics_are_plain_and_tables_hold_no_formula(tmp_path):
    stage = Stage("01_data", {}, str(tmp_path))
    stage.metrics({"mean": np.float32(1 / 3), "more": {"none": np.nan, "count": np.int64(123456)}})
    stage.table("names", pd.DataFrame({"@a": ["=1+1"], "b": [-2.5]}))
    assert json.loads((tmp_path / "01_data.json").read_text()) == {
        "mean": 0.3333,
        "more": {"none": None, "count": 123456},
    }
    assert Path(tmp_path, "01_data/names.csv").read_text().split() == ["'@a,b", "'=1+1,-2.5"]


def test_a_stage_runs_as_it_is_in_jupyterlab(lab, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "notebooks", tmp_path / "notebooks")
    (tmp_path / "params.yaml").write_text("data:\n  frames: 10\n")
    page = lab(tmp_path, "notebooks/01_data.ipynb")
    page.get_by_text("The sample has 20 people").wait_for(state="attached")
    assert not (tmp_path / "reports").exists()
