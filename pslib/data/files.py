"""Reading text, and writing files so that a failure leaves nothing half-written."""

import json
import logging
import os
import uuid
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unicodedata import normalize

from pslib.errors import InputError

log = logging.getLogger(__name__)


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """A temporary path, with the same suffix, that replaces `path` if the block succeeds."""
    path = Path(os.path.realpath(path))  # write through a link, not over it
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f"{_partial_prefix(path)}{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def remove_partials(path: str | Path) -> None:
    """Delete what `atomic` left of this file in runs that were killed."""
    path = Path(os.path.realpath(path))
    for partial in path.parent.glob(f"{_partial_prefix(path)}*.partial*"):
        partial.unlink(missing_ok=True)


def _partial_prefix(path: Path) -> str:
    return f".{zlib.crc32(os.fsencode(path.name)):08x}-"  # the name itself might be too long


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
    real = path if os.path.exists(path) else os.path.realpath(path)  # `new/../old` leads to a file too
    if os.path.exists(real):
        status = os.stat(real)
        return status.st_dev, status.st_ino
    return real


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


def pair_files(wanted: Iterable[Path], offered: Iterable[Path]) -> dict[Path, Path]:
    """Each wanted file's match: itself, or else the only one whose path ends alike, as after a move."""
    lone, spare = set(wanted), set(offered)
    pairs = {path: path for path in lone & spare}
    for depth in range(4, 0, -1):
        endings: dict[tuple[str, ...], tuple[list[Path], list[Path]]] = defaultdict(lambda: ([], []))
        for side, paths in enumerate((lone - pairs.keys(), spare - set(pairs.values()))):
            for path in paths:
                endings[tuple(normalize("NFC", part) for part in path.parts[-depth:])][side].append(path)
        pairs |= {ours[0]: theirs[0] for ours, theirs in endings.values() if len(ours) == len(theirs) == 1}
    if moved := sorted((ours, theirs) for ours, theirs in pairs.items() if ours != theirs):
        log.warning("matched %d files by name alone, such as %s to %s", len(moved), *moved[0])
    return pairs


def require_file(path: Path) -> None:
    if not path.is_file():
        raise InputError(f"{path}: {'expected a file' if path.exists() else 'no such file'}")


def file_version(path: Path) -> tuple[int, int, int]:
    """Part of a cache's key, so that a changed file is read again."""
    require_file(path)
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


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
    return _parse_yaml(read_text(path), path)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Texts such as `grid.step=2`, with each value read as in params.yaml."""
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment}: a setting is written name=value")
        values[name.strip()] = _parse_yaml(value, assignment)
    return values


def _parse_yaml(text: str, source: object) -> Any:
    from ruamel.yaml import YAML, YAMLError

    try:
        return YAML(typ="safe").load(text)
    except (YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise InputError(
            f"{source}: not valid YAML{where}: {getattr(error, 'problem', None) or error}"
        ) from None
