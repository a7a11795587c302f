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
