"""Copy a stage's results to the folder of their data set.

DVC deletes a stage's outputs before it runs, and dvc.yaml cannot take the stem of a path. So DVC
tracks reports/current/, and each set keeps a copy that no other set touches.
"""

import shutil
from pathlib import Path

from pslib.data.files import atomic


def publish(name: str, source: Path, target: Path) -> None:
    """NAME.html, NAME.json and the tables in NAME/."""
    tables = [Path(name, path.name) for path in (source / name).iterdir()]
    for file in (Path(f"{name}.html"), Path(f"{name}.json"), *tables):
        with atomic(target / file) as temporary:
            shutil.copyfile(source / file, temporary)
    for old in (target / name).glob("*.csv"):
        if old.relative_to(target) not in tables:
            old.unlink()
