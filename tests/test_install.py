"""pslib as users install it. An install compiles its own kernels, which is slow."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OFFLINE = (
    "--quiet",
    "--no-deps",
    "--no-index",
    "--no-build-isolation",
    "--no-cache-dir",
    "--disable-pip-version-check",
)

pytestmark = pytest.mark.skipif(os.name != "posix" or not shutil.which("git"), reason="needs POSIX and git")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if "__pycache__" not in path.parts}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    if not (find_spec("pip") and find_spec("setuptools")):
        pytest.skip("needs pip and setuptools")
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "pslib", folder / "pslib", ignore=shutil.ignore_patterns("__pycache__", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = (
        "git",
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    )
    for step in (["init"], ["add", "."], ["commit", "-m", "Test"]):
        call(*git, *step)
    return folder


def install(wanted, folder):
    """The package's place in a new environment, which borrows this one's libraries but not its checkout."""
    venv.create(folder / "env", symlinks=True)
    (packages,) = (folder / "env/lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    pip = folder / "env/bin/python", "-m", "pip"
    call(*pip, "install", *OFFLINE, "--no-compile", "--ignore-installed", wanted, cwd=folder)
    return packages / "pslib"


def command_in(folder):
    """The installed command, for a user with no caches. It gives what was written to stderr."""
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    environment |= {"HOME": str(folder), "XDG_CACHE_HOME": str(folder / "cache")}
    return lambda *arguments: call(folder / "env/bin/pslib", *arguments, cwd=folder, env=environment).stderr


def test_a_git_url_gives_the_shipped_model_and_keeps_its_kernels(repository, scenes, tmp_path):
    package, pslib = install(f"git+{repository.as_uri()}", tmp_path), command_in(tmp_path)
    assert files_in(package) == files_in(repository / "pslib")
    estimate = "estimate", scenes.pictures[0].path, "-o", "out.json"
    assert pslib(*estimate).count("compiling") == 1
    assert "compiling" not in pslib(*estimate)
    assert json.loads((tmp_path / "out.json").read_text())["annotations"]
    assert any(package.rglob("*.nbi"))


def test_a_read_only_wheel_trains_and_estimates_outside_the_checkout(repository, scenes, tmp_path):
    call(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
    package = install(*tmp_path.glob("pslib-*.whl"), tmp_path)
    assert files_in(package) == files_in(repository / "pslib")
    for module in package.rglob("__init__.py"):  # as good as a read-only folder, and it stops root too
        module.with_name("__pycache__").touch()

    pslib, picture = command_in(tmp_path), scenes.pictures[0].path
    assert pslib("train", scenes.background.parent, "-o", "my.pslib").count("compiling") == 1
    estimate = "estimate", picture, "--model", "my.pslib", "--background", scenes.background, "-o", "out.json"
    pslib(*estimate)
    assert "compiling" not in pslib(*estimate)
    assert json.loads((tmp_path / "out.json").read_text())["annotations"]
    assert not any(package.rglob("*.nbi"))
