import os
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
