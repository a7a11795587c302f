"""CPU time on one core of each appearance model and recipe, of training, and of large inputs.

    PSLIB_DATA=… PSLIB_MEDIAPIPE=… python benchmarks/engine.py [MODEL...]

Models learn from Campus before frame 750 and are timed on its later frames, beside MediaPipe. Saved
models that are named, such as `accurate` and `loops` ones, are timed too.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pslib
from pslib.body.boxes import Box, box_size, grow
from pslib.data.images import write_image
from pslib.data.named import load_named, split
from pslib.data.pictures import read_background, read_people
from pslib.evaluation.timing import cpu_seconds, cpu_seconds_each, mediapipe_seconds
from pslib.inference import messages
from pslib.parallel import one_thread

RESULTS = Path(__file__).with_name("results") / "engine.json"
THESIS_STATES, ROUNDS = 46_080, 3
Case = tuple[np.ndarray, Box]


def thesis_sized(box: Box) -> Box:
    """A box that, with a margin of 8, has the thesis's 13 × 37 cells, which is a little over its states."""
    width = box[3] * 32 / 130
    return box[0] + (box[2] - width) / 2, box[1], width, box[3]


def milliseconds(model: pslib.Model, cases: list[Case], background: np.ndarray | None) -> float:
    times = cpu_seconds_each(lambda case: model.estimate(*case, background), cases * 2)
    return 1000 * float(np.median(times))


def peak_megabytes(model: pslib.Model, case: Case, background: np.ndarray) -> float:
    tracemalloc.start()
    model.estimate(*case, background)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def hottest_kernel() -> dict[str, float]:
    """`mix` beside a large matrix product, which is about the most that this core can multiply and add."""
    source, out = messages.blank((2, 96 * messages.pitch_of(512)), np.float32)
    stretch, turn, turns = np.ones(5, np.float32), np.ones(32, np.float32), np.arange(32)
    boxes = np.zeros((0, 3), np.float32)
    mix = partial(messages.mix, source, stretch, turn, boxes, turns, turns, np.arange(3), False, out)
    square = np.ones((1024, 1024), np.float32)
    return {
        "mix_gflops": 200 * 2 * 96 * 512 * (3 + 32) / cpu_seconds(lambda: [mix() for _ in range(200)]) / 1e9,
        "matrix_product_gflops": 2 * 1024**3 / cpu_seconds(lambda: square @ square) / 1e9,
    }


def command_seconds(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "pslib", *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


def main(scratch: Path) -> dict[str, object]:
    campus, lsp = load_named("campus"), load_named("lsp")
    training, background = split(campus, "train"), read_background(campus.background)
    people = list(read_people(split(campus, "test")))[::6]
    cases = [(image, thesis_sized(person.box)) for person, image in people]
    crops = []
    for person, image in people:
        left, top, width, height = np.maximum(grow(person.box, 0.3 * box_size(person.box)), 0).astype(int)
        crops.append(image[top : top + height, left : left + width])

    thesis = partial(pslib.train, training, "thesis", calibrate=False)
    models = {f"({name})": thesis({"appearance": name, "box_margin": 8}) for name in "abcde"}
    models["(d) rescored"] = models["(d)"].with_settings({"selection": "rescored"})
    models |= {"shipped": pslib.load()} | {Path(path).stem: pslib.load(path) for path in sys.argv[1:]}
    states = models["(d)"].estimator.window(*cases[0], background).states
    assert states >= THESIS_STATES

    # A shared machine's speed drifts, so everything is timed in rounds, and each one's best round counts.
    peers, rounds = [], []
    for _ in range(ROUNDS):
        peers.append(mediapipe_seconds(crops))
        rounds.append(
            [
                milliseconds(one, cases, background if one.needs_background else None)
                for one in models.values()
            ]
        )
    peer = min(filter(None, peers), key=lambda one: one.static, default=None)
    found: dict[str, object] = {"states": states}
    if peer:
        found["mediapipe_ms"] = {"static": 1000 * peer.static, "tracking": 1000 * peer.tracking}
    for name, spent in zip(models, np.min(rounds, axis=0).tolist()):
        found[name] = {"ms": spent} | ({"of_mediapipe": spent / 1000 / peer.static} if peer else {})

    for times, margin in ((10, 93), (30, 196)):
        model = models["(d)"].with_settings({"box_margin": margin})
        found[f"(d), {times} times the states"] = {
            "states": model.estimator.window(*cases[0], background).states,
            "ms": milliseconds(model, cases[:4], background),
            "megabytes": peak_megabytes(model, cases[0], background),
        }

    found["training_seconds"] = {"(d), Campus": cpu_seconds(partial(pslib.train, training), 1)}
    for count in (200, 2000):
        train = partial(pslib.train, lsp.with_people(lsp.people[:count]), "thesis", {"appearance": "a"})
        with one_thread():
            started = time.process_time()
            train()
            found["training_seconds"][f"(a), {count} LSP labels"] = time.process_time() - started

    person, image = next(read_people(split(lsp, "test")))
    factor = np.sqrt(12e6 / (image.shape[0] * image.shape[1]))
    large, box = cv2.resize(image, None, fx=factor, fy=factor), tuple(factor * np.array(person.box))
    write_image(scratch / "large.jpg", large)
    large_peer = mediapipe_seconds([large] * 3)
    found["12 megapixels"] = {
        "shipped_ms": 1000 * cpu_seconds(partial(models["shipped"].estimate, large)),
        "shipped_with_box_ms": 1000 * cpu_seconds(partial(models["shipped"].estimate, large, box)),
        "(a)_with_box_ms": 1000 * cpu_seconds(partial(models["(a)"].estimate, large, box)),
        "mediapipe_ms": large_peer and 1000 * large_peer.static,
        "command_seconds": command_seconds("estimate", scratch / "large.jpg", "-o", scratch / "out.json"),
    }
    found["command_train_campus_seconds"] = command_seconds(
        "train", campus.background.parent, "-o", scratch / "model.pslib"
    )
    return found | {"hottest_kernel": hottest_kernel()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        rounded = json.loads(json.dumps(main(Path(folder))), parse_float=lambda text: round(float(text), 3))
    RESULTS.write_text(json.dumps(rounded, indent=2) + "\n")
    for name, figures in rounded.items():
        print(f"{name}: {figures}")
