"""Reading text, and writing files so that a failure leaves nothing half-written."""

import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pslib.errors import InputError


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(os.path.realpath(path))  # write through a link, not over it
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input."""
    taken = {_identity(path): "an input" for path in inputs}
    for path in outputs:
        if _identity(path) in taken:
            raise InputError(f"{path}: this output would overwrite {taken[_identity(path)]}")
        taken[_identity(path)] = "another output"
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: the output must be a file, and this is a folder or a device")
        if not can_write_in(path.parent):
            raise InputError(f"{path}: cannot write in {path.parent}")


def can_write_in(folder: Path) -> bool:
    """Whether files can be made in `folder`, which need not exist yet."""
    nearest = next(one for one in (folder.absolute(), *folder.absolute().parents) if one.exists())
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)


def _identity(path: Path) -> object:
    """The same for every name of one file: links, and other cases where the file system ignores case."""
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


def canonical(path: Path) -> Path:
    """One spelling for a file, whichever folder names it. A link to the file itself keeps its own name."""
    return path.parent.resolve() / path.name


def relative_name(path: Path, folder: Path) -> str:
    """How a file in `folder` names `path`. Links are resolved first, since `..` follows them."""
    return Path(os.path.relpath(canonical(path), folder.resolve())).as_posix()


def named_file(name: str, *folders: Path) -> Path:
    """The file that a label file names, in the first folder that holds it, or else in the first folder."""
    if "\0" in name:
        raise InputError(f"{name!r} is no file name")
    places = [folder / name.strip().replace("\\", "/") for folder in folders]  # as written on Windows
    return canonical(next(filter(os.path.isfile, places), places[0]))


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'expected a file' if path.exists() else 'no such file'}")


def read_text(path: Path) -> str:
    require_file(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def read_json(path: Path) -> Any:
    text = read_text(path)
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None


def read_yaml(path: Path) -> Any:
    """JSON is YAML too."""
    from ruamel.yaml import YAML, YAMLError

    text = read_text(path)
    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{path}: not valid YAML{where}: {getattr(error, 'problem', None) or error}"
        ) from None
