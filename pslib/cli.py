"""The `pslib` command: its arguments, messages and exit status. Nothing heavy loads until they are read."""

import argparse
import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from pslib import __version__
from pslib.errors import InputError

FAILED, MISUSED, INTERRUPTED = 1, 2, 130
_LABELS = (
    "COCO keypoints .json, a .csv table (plain or DeepLabCut's), YOLO-pose .yaml, or a data set's folder"
)

log = logging.getLogger("pslib")


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_args(arguments))
    if arguments is None:
        _own_the_process()
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        if arguments is None:
            _load_numba_without_blas()
        from pslib import commands

        return getattr(commands, options.pop("command"))(**options)
    except InputError as error:
        log.error("%s", error)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        log.error("%s%s", f"{error.filename}: " if error.filename else "", error.strerror or error)
    except KeyboardInterrupt:
        return INTERRUPTED
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
    return FAILED


def _own_the_process() -> None:
    log.propagate = False  # or a library that sets up the root logger would double each message
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too leaves nothing half-written
    # Searching what the imports make for garbage would take a fifth of a short run.
    gc.set_threshold(400_000)
    # Not with torch, some of whose libraries would then report leaks.
    atexit.register(lambda: None if "torch" in sys.modules else gc.freeze())


def _load_numba_without_blas() -> None:
    """numba imports scipy.linalg just to see if it is there: an eighth of a short run. No kernel needs it."""
    sys.modules["scipy.linalg.cython_blas"] = None  # type: ignore[assignment]
    import_module("numba.np.arraymath")
    del sys.modules["scipy.linalg.cython_blas"]


class _OneLine(logging.Formatter):
    """File names and labels may hold line breaks or a terminal's control codes."""

    def format(self, record: logging.LogRecord) -> str:
        text = "".join(one if one.isprintable() else ascii(one)[1:-1] for one in record.getMessage())
        over_bar = "\r\033[K" if sys.stderr.isatty() else ""
        return f"{over_bar}pslib: {'error: ' if record.levelno >= logging.ERROR else ''}{text}"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        print(f"pslib: error: {message} (see `{self.prog} --help`)", file=sys.stderr)
        sys.exit(MISUSED)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pslib", description="Human pose estimation with pictorial structures.", suggest_on_error=True
    )
    parser.add_argument("--version", action="version", version=f"pslib {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, example: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=summary, description=summary, epilog=f"example: {example}")

    train = command("train", "learn a model from labels", "pslib train labels.json --recipe fast -o my.pslib")
    add = train.add_argument
    add("labels", type=Path, metavar="LABELS", help=_LABELS)
    add("-o", "--output", type=Path, required=True, metavar="MODEL", help="the model file to write")
    add("--recipe", default="thesis", metavar="NAME", help="thesis (the default), fast, accurate or loops")
    add("--background", type=Path, metavar="IMAGE", help="the empty scene, or a video to take the median of")
    add("--skeleton", metavar="FILE", help="a skeleton file; or `human`, or `labels` for the labels' own")
    add("--unconfirmed", action="store_true", help="also learn from estimates that nobody has confirmed")
    add("--skip-missing", action="store_true", help="name the pictures that are missing, and go on")
    _add_settings(train)

    estimate = command(
        "estimate", "find poses in pictures or a video", "pslib estimate photo.jpg -o out.json"
    )
    add = estimate.add_argument
    add("inputs", type=Path, nargs="+", metavar="INPUT", help="images, folders of images, or one video")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="COCO keypoints .json, or a .csv table; may be left out with --draw",
    )
    add("--model", type=Path, help="a file from `pslib train` (default: the model that ships with pslib)")
    add(
        "--boxes", type=Path, metavar="LABELS", help="give one pose for each box in these labels, with its id"
    )
    add("--background", type=Path, metavar="IMAGE", help="the empty scene, or a video to take the median of")
    add("--everyone", action="store_true", help="find all people in a picture that has no background")
    add("--samples", type=int, metavar="N", help="also write N sampled poses for each person, best first")
    add("--seed", type=int, metavar="N", help="the seed for sampling (default: the model's)")
    add("--draw", type=Path, metavar="PATH", help="draw the poses: an image, a folder, or .mp4 for a video")
    _add_settings(estimate)

    evaluate = command("evaluate", "score estimates against labels", "pslib evaluate out.json labels.json")
    add = evaluate.add_argument
    add("estimates", type=Path, metavar="OUT", help="a file from `pslib estimate`")
    add("labels", type=Path, metavar="LABELS", help=_LABELS)
    add("--skeleton", metavar="FILE", help="the parts to score, if not those in OUT; a .csv file has none")
    add("--json", action="store_true", dest="as_json", help="print the scores as JSON")
    return parser


def _add_settings(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--set",
        action="append",
        default=[],
        dest="settings",
        metavar="NAME=VALUE",
        help="change a parameter, such as grid.step=2; may be repeated",
    )
