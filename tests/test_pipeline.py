"""dvc.yaml and the notebooks as committed, and DVC itself on a copy of the first stage."""

import ast
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pslib.data.coco import write_labels
from pslib.data.files import read_yaml

ROOT = Path(__file__).parents[1]
STAGES = read_yaml(ROOT / "dvc.yaml")["stages"]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("[0-9]*.ipynb"))
# Imported by stages, but no result depends on them.
INERT = {
    "__init__.py",
    "errors.py",
    "compiling.py",
    "parallel.py",
}


def cells(notebook):
    return json.loads(notebook.read_text(encoding="utf-8"))["cells"]


def imported_files(source, found):
    """Add pslib's files that this code imports as it loads, and theirs."""
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom):
            for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names)):
                path = Path(*name.split(".")).with_suffix(".py")
                if path not in found and (ROOT / path).is_file():
                    found.add(path)
                    imported_files((ROOT / path).read_text(encoding="utf-8"), found)
    return found


@pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_stage_depends_on_the_code_that_it_imports(notebook):
    stage = STAGES[notebook.stem.partition("_")[2]]
    code = "\n".join("".join(cell["source"]) for cell in cells(notebook) if cell["cell_type"] == "code")
    files = {notebook.relative_to(ROOT), *imported_files(code, set())}
    untracked = {path for path in files if not any(map(path.is_relative_to, stage["deps"]))}
    assert sorted(str(path) for path in untracked if path.name not in INERT) == []
    assert stage["cmd"].endswith(f" {notebook.stem}")


def test_notebooks_are_committed_without_outputs():
    assert not [path for path in ROOT.glob("notebooks/*.ipynb") if any(c.get("outputs") for c in cells(path))]


def test_requirements_are_pins_without_addresses():
    lines = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if line and line[0] != "#"]
    assert [line for line in lines if "==" not in line or "://" in line] == ["-e ."]


def own(name):
    return {"data": {"name": f"../{name}", "background": None, "skeleton": None}}


def test_dvc_follows_own_labels_and_leaves_other_sets_alone(scenes, tmp_path):
    project, labels = tmp_path / "project", tmp_path / "my hall.json"
    ignore = shutil.ignore_patterns("__pycache__", "cache", "tmp")
    for name in ("pslib", "notebooks", ".dvc"):
        shutil.copytree(ROOT / name, project / name, ignore=ignore)
    for name in (".dvcignore", ".gitignore"):
        shutil.copy(ROOT / name, project)
    (project / "dvc.yaml").write_text(
        json.dumps({"stages": {name: STAGES[name] for name in ("watch", "data", "index")}})
    )
    (project / "params.yaml").write_text(json.dumps(own(labels.name)))
    other = project / "reports/generated/01_data.json"
    other.parent.mkdir(parents=True)
    other.write_text("kept")
    write_labels(scenes, labels)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "DVC_SITE_CACHE_DIR": str(tmp_path / "site")}

    def call(*command):
        return subprocess.run(
            command, cwd=project, env=env, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    call("git", "init", "--quiet")
    call("dvc", "repro")
    assert json.loads((project / "reports/my hall/01_data.json").read_text())["people"] == 40
    assert "my%20hall/01_data.html" in (project / "reports/index.html").read_text(encoding="utf-8")
    assert other.read_text() == "kept"
    assert json.loads(call("dvc", "status", "--json")) == {}
    write_labels(replace(scenes, people=scenes.people[1:]), labels)
    assert "data" in json.loads(call("dvc", "status", "--json"))

    labels.rename(tmp_path / "moved.json")
    (project / "params.yaml").write_text(json.dumps(own("moved.json")))
    call("dvc", "repro", "watch")
    assert [link.resolve().name for link in project.glob("data/watched/*.json")] == ["moved.json"]
