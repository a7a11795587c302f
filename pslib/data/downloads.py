"""Where the real data sets live, and how a missing one is downloaded and checked."""

import hashlib
import logging
import os
import shutil
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pslib.data.files import can_write_in
from pslib.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """One data set: plain files, or the files under `inside` in one zip archive."""

    folder: str  # under the data folder
    patterns: tuple[str, ...]  # the files that are kept and checked; the first shows that the set is there
    checksum: str  # `tree_checksum` of those files
    urls: tuple[str, ...]
    inside: str | None = None


def _raw(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"


def _archive(repository: str, commit: str) -> tuple[str]:
    return (f"https://github.com/{repository}/archive/{commit}.zip",)


_PARSE = _archive("vfdev-5/pose-estimation-v1.3.2_octave", "6fb3ef1f07bc65c613cde39e4152cf5036658286")
SOURCES = {
    "campus": Source(
        "campus",
        ("annotation_2d.json", "campus4-c0.mp4"),
        "ec1bf4cebbdaeb3db3d66cc99720c47ea7b70c384a29ddc1a4a577c35dec08ce",
        (
            _raw(
                "Varun-Tandon14/Implementation-of-Cross-View-Tracking-for-Multi-Human-3D-Pose-Estimation"
                "-at-over-100-FPS",
                "a1f5aed7c405947af93a5815db105f78f7894873",
                "dataset/Campus_Seq1/Campus_Seq1/annotation_2d.json",
            ),
            _raw(
                "tiger-guo/Foreground-extraction",
                "188a984364183fa42ca59dec21a3a2d23195e212",
                "SIFT/campus4-c0.mp4",
            ),
        ),
    ),
    "parse": Source(
        "parse",
        ("labels.mat", "im[0-9][0-9][0-9][0-9].jpg"),
        "ceb6e97fcf7174f2b0f1daf632006f4c085736078d0fd0b745be5e1c72b3394c",
        _PARSE,
        "code-full/PARSE",
    ),
    "lsp": Source(
        "lsp",
        ("joints.mat", "images/im[0-9][0-9][0-9][0-9].jpg"),
        "8ed9d36afe3d6c1c4806c2fbb0dfd2dc6ee90052408f3a6aa97dcad2a658698e",
        _archive("alishsuper/BlazePose-Implementation", "a9af148b9289867b8867d36f80f2675f437dc82e"),
        "dataset/lsp",
    ),
    "person_free": Source(
        "person_free",
        tuple(f"{number:05}.jpg" for number in range(620, 1833, 6)),
        "e55a0679df2dc7c1fe3750a8c9820828e8b670d946183e24de3cf73f09885db5",
        _PARSE,
        "code-full/INRIA",
    ),
    "skin": Source(
        "skin",
        ("Skin_NonSkin.txt",),
        "029c35facf8f07a1e492b525013b8e05c025174b4a066b61af543c1a3eea5ada",
        ("https://archive.ics.uci.edu/ml/machine-learning-databases/00229/Skin_NonSkin.txt",),
    ),
    "pratheepan": Source(
        "skin/pratheepan",
        ("Ground_Truth/*/*.png", "Pratheepan_Dataset/*/*.jpg", "Pratheepan_Dataset/*/*.jpeg"),
        "34df8463a721ea4d162314c91a8d2531d8180edcc701147b1d0ef89e8ba555d9",
        _archive("ancestor-mithril/UAIC_FII_DIP", "3f55fb7bf915e60d71b96b26374bbf9b133c47f8"),
        "data/Pratheepan",
    ),
}


def data_folders(root: str | Path | None = None) -> list[Path]:
    """Where sets are looked for: `root` or PSLIB_DATA, and the user's cache if that is unset or read-only."""
    import pooch

    named = root or os.environ.get("PSLIB_DATA")
    folders = [Path(named).expanduser()] if named else []
    return folders if folders and can_write_in(folders[0]) else [*folders, Path(pooch.os_cache("pslib"))]


def locate(name: str, root: str | Path | None = None) -> Path | None:
    """The folder of a set that is already here. Nothing is downloaded or written."""
    if name not in SOURCES:
        raise InputError(f"{name!r} is no data set; choose from {', '.join(SOURCES)}")
    source = SOURCES[name]
    folders = (parent / source.folder for parent in data_folders(root))
    return next((folder for folder in folders if any(folder.glob(source.patterns[0]))), None)


def fetch(name: str, root: str | Path | None = None) -> Path:
    """The folder of a set, which is downloaded if it is not here."""
    if found := locate(name, root):
        return found
    source = SOURCES[name]
    folder = data_folders(root)[-1] / source.folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
        staged = Path(scratch, "files")
        try:
            _download(source, staged)
        except (OSError, zipfile.BadZipFile) as error:  # the errors of `requests` are OSErrors
            raise InputError(
                f"{name}: the download failed ({type(error).__name__}). {_advice(source, folder)}"
            ) from None
        if tree_checksum(staged, source.patterns) != source.checksum:
            raise InputError(f"{name}: the download does not match its checksum. {_advice(source, folder)}")
        # The files that mark the set as present go last, so that an interrupted move is done again.
        marks = set(staged.glob(source.patterns[0]))
        for path in sorted(_kept(staged, source.patterns), key=marks.__contains__):
            target = folder / path.relative_to(staged)
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
    return folder


def tree_checksum(folder: Path, patterns: tuple[str, ...]) -> str:
    """One SHA-256 for thousands of files: that of their listing as `sha256sum` prints it, sorted by name.

    An archive's own checksum would not do, as its host may compress it anew. Text is hashed without
    carriage returns.
    """
    listing = hashlib.sha256()
    for path in _kept(folder, patterns):
        content = path.read_bytes().replace(b"\r", b"") if path.suffix == ".txt" else path.read_bytes()
        name = path.relative_to(folder).as_posix()
        listing.update(f"{hashlib.sha256(content).hexdigest()}  {name}\n".encode())
    return listing.hexdigest()


def _kept(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    return sorted({path for pattern in patterns for path in folder.glob(pattern)}, key=Path.as_posix)


def _download(source: Source, staged: Path) -> None:
    import pooch

    staged.mkdir()
    download = pooch.HTTPDownloader(timeout=30, chunk_size=1 << 16)
    for url in source.urls:
        log.warning("Downloading %s", url)
        path = (staged if source.inside is None else staged.parent) / PurePosixPath(url).name
        download(url, str(path), None)
        if source.inside is not None:
            with zipfile.ZipFile(path) as archive:
                top = archive.namelist()[0].split("/")[0]
                members = [name for name in archive.namelist() if name.startswith(f"{top}/{source.inside}/")]
                archive.extractall(staged.parent / "archive", members)
            if members:
                staged.rmdir()
                shutil.move(staged.parent / "archive" / top / source.inside, staged)


def _advice(source: Source, folder: Path) -> str:
    names = source.patterns if len(source.patterns) < 5 else (*source.patterns[:3], "…", source.patterns[-1])
    what = ", ".join(names).replace("[0-9]", "?")
    where = f"{source.inside} in " if source.inside else ""
    return (
        f"Put {what} from {where}{' and '.join(source.urls)} in {folder}, "
        f"or set PSLIB_DATA to a folder that holds {source.folder}/"
    )
