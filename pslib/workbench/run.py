"""Run one stage's notebook, and write its report: `python -m pslib.workbench.run 03_poses`."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

import pslib
from pslib.data.files import parse_assignments
from pslib.errors import InputError
from pslib.workbench import report
from pslib.workbench.params import check, project_root, read_params, section, set_param
from pslib.workbench.publish import publish
from pslib.workbench.sources import CURRENT, DataParams


def run(name: str, params: dict[str, Any], folder: Path, prepared: Path | None = None) -> None:
    """Write NAME.html, NAME.json (metrics) and NAME/ (tables) in `folder`. A failure writes nothing."""
    notebook = project_root() / "notebooks" / f"{name}.ipynb"
    if not notebook.is_file():
        raise InputError(f"{notebook}: no such notebook")
    check(params)
    set_name = section(params, "data", DataParams).set_name
    with TemporaryDirectory(prefix="pslib-") as scratch:
        values = {"params": params, "output": scratch, "prepared": prepared and str(prepared)}
        cells = _execute(notebook, values, Path(scratch))
        about = {"title": report.title_of(cells), "set": set_name, "version": _version(), "params": params}
        text = json.dumps(about, indent=2, ensure_ascii=False)
        Path(scratch, name, "about.json").write_text(text + "\n", encoding="utf-8")
        Path(scratch, f"{name}.html").write_text(report.render(cells, about), encoding="utf-8")
        publish(name, Path(scratch), folder)


def _execute(notebook: Path, values: dict[str, Any], scratch: Path) -> list[Any]:
    """The cells that ran, with their outputs."""
    # This Python, whatever kernels the user has installed; and no open TCP port, where the system allows.
    kernel = AsyncKernelManager(kernel_name="python3", kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    if os.name == "posix":
        kernel.transport, kernel.ip = "ipc", str(scratch / "kernel")
    executed = scratch / "executed.ipynb"
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            values,
            km=kernel,
            kernel_name="python3",
            cwd=project_root(),
            request_save_on_cell_execute=False,
            autosave_cell_every=0,
            progress_bar={"desc": notebook.stem, "leave": False},
            stderr_file=sys.stderr,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == "InputError":
            raise InputError(error.evalue) from None
        if error.ename != "NotApplicable":
            raise
    finally:
        if kernel.has_kernel:  # `shutdown_kernel` would interrupt it first, which can print an error
            for step in (kernel.request_shutdown, kernel.finish_shutdown, kernel.cleanup_resources):
                run_sync(step)()
    cells = nbformat.read(executed, as_version=4).cells
    return [
        cell for cell in cells if cell.metadata.get("papermill", {}).get("status") in ("completed", "failed")
    ]


def _version() -> str:
    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], capture_output=True, text=True, cwd=project_root()).stdout

    commit = git("rev-parse", "--short", "--verify", "--quiet", "HEAD").strip() if shutil.which("git") else ""
    if not commit:
        return f"pslib {pslib.__version__}"
    changed = git("status", "--porcelain", "--", "pslib", "notebooks")
    return f"pslib {pslib.__version__}, commit {commit}{' with changes' if changed else ''}"


def _tracked_params(stage: str) -> dict[str, Any]:
    """Only what dvc.yaml lists for the stage, so that a notebook cannot read a value that DVC ignores."""
    import dvc.api

    return dict(dvc.api.params_show(stages=stage))


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m pslib.workbench.run", description=__doc__)
    parser.add_argument("notebook", help="a name in notebooks/, such as 03_poses")
    parser.add_argument("-o", "--output", type=Path, help="run without DVC, and write into this folder")
    parser.add_argument(
        "-S",
        dest="changes",
        metavar="NAME=VALUE",
        action="append",
        default=[],
        help="with -o: set a parameter",
    )
    options = parser.parse_args(arguments)
    name, stage = Path(options.notebook).stem, os.environ.get("DVC_STAGE")
    if not options.output and (options.changes or not stage):
        parser.error("give -o FOLDER, or run the stage with `dvc repro`")
    try:
        root = project_root()
        # The kernel and its workers import this copy of pslib, which in a queued experiment is not the
        # installed one.
        paths = [str(Path(pslib.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        if options.output:
            params, folder = read_params(), options.output
            for name_and_value in parse_assignments(options.changes).items():
                set_param(params, *name_and_value)
            run(name, params, folder)
        else:
            params, current = _tracked_params(str(stage)), root / "reports" / CURRENT
            run(name, params, current, root / "data" / "prepared")
            folder = Path("reports", section(params, "data", DataParams).set_name)
            publish(name, current, root / folder)
    except InputError as error:
        sys.exit(f"{name}: {error}")
    print(f"Wrote {folder / name}.html")


if __name__ == "__main__":
    main()
