"""pslib as users install it. Each install compiles its own kernels, so these tests are slow."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import version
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
    if not (find_spec("pip") and find_spec("setuptools") and int(version("setuptools").split(".")[0]) >= 77):
        pytest.skip("needs pip, and setuptools 77 or later")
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


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_trains_and_estimates_outside_the_checkout(repository, scenes, tmp_path, source):
    # The new environment borrows this one's libraries, but not its link to the checkout.
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = (tmp_path / "env/lib").glob("*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    wanted = f"git+{repository.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "pip", "wheel", *OFFLINE, "--wheel-dir", tmp_path, repository)
        (wanted,) = tmp_path.glob("pslib-*.whl")
    pip = tmp_path / "env/bin/python", "-m", "pip"
    call(*pip, "install", *OFFLINE, "--no-compile", "--ignore-installed", wanted, cwd=tmp_path)
    assert files_in(packages / "pslib") == files_in(repository / "pslib")
    if source == "wheel":  # as good as a read-only folder, and it stops root too
        for module in (packages / "pslib").rglob("__init__.py"):
            module.with_name("__pycache__").touch()

    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")
    }
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def pslib(*arguments):
        return call(tmp_path / "env/bin/pslib", *arguments, cwd=tmp_path, env=environment).stderr

    picture = scenes.pictures[0].path
    assert pslib("train", scenes.background.parent, "-o", "my.pslib").count("compiling") == 1
    estimate = "estimate", picture, "--model", "my.pslib", "--background", scenes.background, "-o", "out.json"
    pslib(*estimate)
    assert "compiling" not in pslib(*estimate)
    assert json.loads((tmp_path / "out.json").read_text())["annotations"]
    assert any((packages / "pslib").rglob("*.nbi")) == (source == "git")
    if source == "git":
        pslib("estimate", picture, "-o", "shipped.csv")
