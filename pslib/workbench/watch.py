"""Link the user's own files into data/watched/: `python -m pslib.workbench.watch`.

dvc.yaml cannot depend on `data.name`, which is not always a path. It depends on these links instead.
"""

import sys
from pathlib import Path

from pslib.errors import InputError
from pslib.workbench.params import project_root, read_params, section
from pslib.workbench.sources import NAMES, DataParams, locate

_LABEL_SUFFIXES = (".json", ".txt", ".csv", ".mat")


def own_files(params: DataParams) -> list[Path]:
    """Labels, background and skeleton. Not pictures: DVC stops at a broken link, and they come and go."""
    files = [locate(name) for name in (params.background, params.skeleton) if name]
    if params.name not in NAMES:
        labels = locate(params.name)
        files.append(labels)
        if labels.is_dir() or labels.suffix.lower() in (".yaml", ".yml"):  # labels in many files
            tree = labels if labels.is_dir() else labels.parent
            files += sorted(path for path in tree.rglob("*") if path.suffix.lower() in _LABEL_SUFFIXES)
    return [path for path in files if path.is_file()]


def link(files: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "count").write_text(f"{len(files)}\n")  # DVC warns of an empty folder
    for old in filter(Path.is_symlink, folder.iterdir()):
        old.unlink()
    for number, path in enumerate(files):
        (folder / f"{number}-{path.name}").symlink_to(path)


def main() -> None:
    try:
        link(own_files(section(read_params(), "data", DataParams)), project_root() / "data" / "watched")
    except InputError as error:
        sys.exit(f"watch: {error}")


if __name__ == "__main__":
    main()
