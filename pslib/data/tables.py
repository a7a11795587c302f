"""Labels in CSV: DeepLabCut's, a row for each person (wide), or a row for each keypoint (tidy)."""

import csv
import io
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast, get_args

import numpy as np

from pslib.body.skeleton import Sides
from pslib.data.dataset import Facing, Person, Picture
from pslib.data.files import named_file, read_text, read_yaml
from pslib.data.labelfile import DEEPLABCUT_TABLES, LabelFile, box_round, from_flags
from pslib.data.names import name_key
from pslib.data.video import is_video
from pslib.errors import InputError

Row = tuple[int, list[str]]  # a line's number, and its cells
_COLUMNS = {
    **dict.fromkeys(
        ("file", "filename", "image", "imagename", "imagepath", "img", "path", "picture"), "file"
    ),
    **dict.fromkeys(("keypoint", "joint", "bodypart", "landmark"), "keypoint"),
    **dict.fromkeys(("id", "person", "personid", "individual"), "id"),
    **dict.fromkeys(("v", "visibility", "flag"), "flag"),
}
_EMPTY = ("", "nan", "na", "n/a", "#n/a", "null", "none", "-")
_TRUTH = {"true": True, "yes": True, "1": True, "2": True, "false": False, "no": False, "0": False}
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_THOUSANDS = re.compile(r"[1-9]\d?,\d{3}")
_BOX = ("bboxx", "bboxy", "bboxwidth", "bboxheight")


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if re.match(f"'*({_FORMULA})", cell) else cell


def from_text(cell: str) -> str:
    return cell[1:] if re.match(f"'+({_FORMULA})", cell) else cell


@dataclass
class _Cells:
    """One row by column. Its errors name the line."""

    path: Path
    line: int
    values: dict[str, str]

    def text(self, column: str) -> str:
        value = self.values.get(column, "")
        return "" if value.lower() in _EMPTY else value

    def number(self, column: str) -> float:
        """NaN for an empty cell. A comma is a decimal one."""
        try:
            return float(self.text(column).replace(",", ".").replace("−", "-") or "nan")
        except ValueError:
            raise self.error(column, "a number") from None

    def whole(self, column: str) -> int | None:
        number = self.number(column)
        if not math.isnan(number) and not (number >= 0 and number.is_integer()):
            raise self.error(column, "a whole number from 0")
        return None if math.isnan(number) else int(number)

    def choice(self, column: str, choices: Collection[str], default: str | None = None) -> str | None:
        value = self.text(column).lower() or default
        if value is not None and value not in choices:
            raise self.error(column, f"one of {', '.join(choices)}")
        return value

    def truth(self, column: str, default: bool) -> bool:
        return _TRUTH[self.choice(column, _TRUTH) or str(int(default))]

    def point(self, prefix: str = "") -> tuple[float, float, float]:
        """x, y and COCO's flag. Some tools write 0, 0 or -1, -1 for a joint that has no label."""
        x, y, flag = (self.number(prefix + column) for column in ("x", "y", "flag"))
        if math.isnan(flag):
            hidden = self.truth(prefix + "hidden", False) or not self.truth(prefix + "visible", True)
            flag = 0 if x == y and x in (0, -1) else 1 if hidden else 2
        return x, y, flag

    def error(self, column: str, expected: str) -> InputError:
        found = f"{self.values[column]!r} in column {column.replace(':', ' ')}"
        return InputError(f"{self.path}: line {self.line}: {found} is not {expected}")


@dataclass
class _Entry:
    """One person: their first row, and x, y and flag by keypoint."""

    cells: _Cells
    points: dict[str, tuple[float, float, float]] = field(default_factory=dict)
    radii: dict[str, float] = field(default_factory=dict)


def read_table_labels(path: Path) -> LabelFile:
    """A CSV file, or a DeepLabCut project's folder with all of its tables."""
    files = sorted(path.glob(DEEPLABCUT_TABLES)) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: there is no {DEEPLABCUT_TABLES}")
    entries = [entry for file in files for entry in _entries(file)]
    if not entries:
        raise InputError(f"{path}: the table has no rows of labels")
    names = tuple(dict.fromkeys(name for entry in entries for name in entry.points))
    texts = [entry.cells.text("id") for entry in entries]
    own_ids = all(text.isdecimal() for text in texts) and len(set(map(int, texts))) == len(texts)
    ids = list(map(int, texts)) if own_ids else range(1, len(entries) + 1)
    people = tuple(_person(number, entry, names) for number, entry in zip(ids, entries))
    return LabelFile(
        path,
        names,
        tuple(dict.fromkeys(person.picture for person in people)),
        people,
        _project_edges(files[0], names),
        sides=cast(Sides, entries[0].cells.choice("sides", get_args(Sides), "body")),
        radii={
            number: [entry.radii[name] for name in names]
            for number, entry in zip(ids, entries)
            if len(entry.radii) == len(names)
        },
    )


def _entries(path: Path) -> Iterator[_Entry]:
    """The header is the first row, under any of the usual separators, that looks like one."""
    text = read_text(path)
    for delimiter in ",;\t|":
        rows = _rows(path, text, delimiter)
        for _, (_, cells) in zip(range(20), rows):
            columns = [_column(cell) for cell in cells]
            if columns[0] == "scorer" and len(cells) > 2:
                return _deeplabcut(path, rows)
            if {"file", "keypoint", "x", "y"} <= set(columns):
                return _tidy(_by_column(path, columns, rows))
            names = [
                match[1] for cell in cells if (match := _split_column(cell)) and _column(match[2]) == "x"
            ]
            if "file" in columns and (names or set(_BOX) <= set(columns)):
                return _wide(
                    _by_column(path, columns, rows), [name for name in names if name_key(name) != "bbox"]
                )
    raise InputError(
        f"{path}: found no header row; expected the columns file, keypoint, x, y, "
        "or file and a pair such as neck_x, neck_y for each keypoint"
    )


def _rows(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if delimiter == "," and (odd := next(filter(_THOUSANDS.fullmatch, cells), None)):
                raise csv.Error(f"{odd!r} could be thousands or a decimal; write numbers like 1234.5")
            if any(cell.strip() for cell in cells):
                yield reader.line_num, [from_text(cell.strip()) for cell in cells]
    except csv.Error as error:
        raise InputError(f"{path}: line {reader.line_num}: {error}") from None


def _split_column(cell: str) -> re.Match[str] | None:
    return re.fullmatch(r"(.+?)[\s_.:-]+(x|y|v|visibility|flag|visible|hidden)", cell, re.IGNORECASE)


def _column(cell: str) -> str:
    """`File Name` is `file`, and `Neck_X` is `neck:x`."""
    key = name_key(cell)
    if key not in _BOX and (match := _split_column(cell)):
        return f"{name_key(match[1])}:{_column(match[2])}"
    return _COLUMNS.get(key, key)


def _by_column(path: Path, columns: list[str], rows: Iterator[Row]) -> Iterator[_Cells]:
    if twice := [column for column in columns if column and columns.count(column) > 1]:
        raise InputError(f"{path}: two columns both give {twice[0].replace(':', ' ')!r}")
    needed = max(number for number, column in enumerate(columns, 1) if column)
    for line, cells in rows:
        if any(cells[len(columns) :]) or len(cells) < needed:
            raise InputError(f"{path}: line {line} has {len(cells)} cells, and the header {len(columns)}")
        row = _Cells(path, line, dict(zip(columns, cells)))
        if not row.text("file"):
            raise InputError(f"{path}: line {line} names no picture")
        yield row


def _wide(rows: Iterator[_Cells], names: list[str]) -> Iterator[_Entry]:
    for row in rows:
        if lone := [name for name in names if f"{name_key(name)}:y" not in row.values]:
            raise InputError(f"{row.path}: {lone[0]!r} has a column for x and none for y")
        yield _Entry(row, {name: row.point(f"{name_key(name)}:") for name in names})


def _tidy(rows: Iterator[_Cells]) -> Iterator[_Entry]:
    entries: dict[tuple[str, ...], _Entry] = {}
    spellings: dict[str, str] = {}
    for row in rows:
        if row.whole("sample"):  # 0 is the estimate itself
            continue
        key = tuple(row.text(column) for column in ("file", "frame", "id", "trackid"))
        entry = entries.setdefault(key, _Entry(row))
        if not row.values["keypoint"]:
            raise InputError(f"{row.path}: line {row.line} names no keypoint")
        name = spellings.setdefault(name_key(row.values["keypoint"]), row.values["keypoint"])
        if name in entry.points:
            raise InputError(
                f"{row.path}: line {row.line}: a second {name!r} for one person; add a column id"
            )
        entry.points[name] = row.point()
        if row.text("radius90"):
            entry.radii[name] = row.number("radius90")
    return iter(entries.values())


def _deeplabcut(path: Path, rows: Iterator[Row]) -> Iterator[_Entry]:
    """Header rows name each column's animal, keypoint and axis. A picture's path takes one cell or three."""
    header = {}
    for _, cells in rows:
        header[cells[0].lower()] = cells
        if "coords" in header or len(header) > 2:
            break
    if not {"bodyparts", "coords"} <= set(header):
        raise InputError(f"{path}: a DeepLabCut table needs the header rows scorer, bodyparts and coords")
    axes = [cell.lower() for cell in header["coords"]]
    first = axes.index("x") if "x" in axes else len(axes)
    owners = header.get("individuals", [""] * len(axes))
    described = list(zip(owners, header["bodyparts"], axes))[first:]
    # `single` holds the landmarks of the scene.
    animals = dict.fromkeys(owner for owner, _, axis in described if axis == "x" and owner != "single")
    columns = ["file", *(f"{owner}:{name}:{axis}" if axis else "" for owner, name, axis in described)]
    joined = ((line, ["/".join(filter(None, cells[:first])), *cells[first:]]) for line, cells in rows)
    for row in _by_column(path, columns, joined):
        for animal in animals:
            names = [name for owner, name, axis in described if owner == animal and axis == "x"]
            yield _Entry(row, {name: row.point(f"{animal}:{name}:") for name in names})


def _project_edges(table: Path, names: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """The skeleton in a DeepLabCut project's config.yaml."""
    videos = table.resolve().parent.parent
    if videos.name != "labeled-data" or not videos.with_name("config.yaml").is_file():
        return ()
    match read_yaml(videos.with_name("config.yaml")):
        case {"skeleton": list(edges)}:
            return tuple((a, b) for a in names for b in names if [a, b] in edges)
    return ()


def _person(number: int, entry: _Entry, names: tuple[str, ...]) -> Person:
    row, folder = entry.cells, entry.cells.path.parent.resolve()
    name = row.text("file").replace("\\", "/")
    if name.startswith("labeled-data/") and not (folder / "labeled-data").is_dir():
        name = name.rpartition("/")[2]  # DeepLabCut's pictures lie beside their table
    path = named_file(name, folder, folder / "images")
    if not (path.suffix or path.is_file()):
        raise row.error("file", "a picture's name, such as a.jpg")
    frame = row.whole("frame") if is_video(path) else None
    if is_video(path) and frame is None:
        raise InputError(f"{row.path}: line {row.line}: a label in a video needs a column frame")
    values = np.reshape([entry.points.get(name, (0, 0, 0)) for name in names], (-1, 3))
    keypoints, hidden = from_flags(values[:, :2], values[:, 2])
    left, top, width, height = (row.number(column) for column in _BOX)
    return Person(
        number,
        Picture(path, frame),
        keypoints,
        hidden,
        (left, top, width, height) if math.isfinite(left + top + width + height) else box_round(keypoints),
        cast(Facing | None, row.choice("facing", get_args(Facing))),
        row.truth("confirmed", True),
        row.whole("trackid"),
    )
