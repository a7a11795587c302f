"""A model's file: NumPy's zip of arrays, with a JSON header. Nothing in it is pickled or run."""

import json
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from pslib.data.files import atomic, require_file
from pslib.errors import InputError

SHIPPED = Path(__file__).parents[1] / "default.pslib"
FORMAT = 1
MOST_BYTES = 1_000_000_000


def write_archive(path: Path, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps({**header, "format": FORMAT, "arrays": list(arrays)}).encode()
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=np.frombuffer(text, np.uint8), **arrays)


def read_archive(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    require_file(path)
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            entries = zipfile.ZipFile(file)
            if sum(entry.file_size for entry in entries.infolist()) > MOST_BYTES:
                raise InputError(f"{path}: a model may unpack to at most {MOST_BYTES:,} bytes")
            if entries.testzip():  # before NumPy parses any of it
                raise zipfile.BadZipFile
            header = json.loads(archive["header"].tobytes())
            if header["format"] > FORMAT:
                raise InputError(f"{path}: this model has format {header['format']}; it needs a newer pslib")
            return header, {name: archive[name] for name in header["arrays"]}
    except InputError:
        raise
    except zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, EOFError, RuntimeError, OSError:
        raise InputError(f"{path}: not a pslib model, or a damaged one") from None


def under(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def inside(prefix: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name[len(prefix) + 1 :]: array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
