"""The time to search a 752×480 frame at the thesis's five sizes, on one core.

    PSLIB_DATA=… PSLIB_MEDIAPIPE=… python benchmarks/search.py

Frames are Campus's test frames, enlarged to that width and cut to that height. Times are CPU times
from the frame's pixels to everyone's pose, and ratios are to MediaPipe's for one person, in this run.
"""

import json
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import pslib
from pslib.body.boxes import box_size, grow
from pslib.data.named import load_named, split
from pslib.data.pictures import read_background, read_people
from pslib.evaluation.search import same_people
from pslib.evaluation.timing import cpu_seconds_each, mediapipe_seconds
from pslib.scene.search import search_picture

RESULTS = Path(__file__).with_name("results") / "search.json"
WIDTH, HEIGHT, SIZES = 752, 480, (160, 200, 240, 280, 320)
FRAMES = 12


def enlarged(image: np.ndarray) -> np.ndarray:
    factor = WIDTH / image.shape[1]
    return cv2.resize(image, None, fx=factor, fy=factor)[-HEIGHT - 60 : -60].copy()


def main() -> None:
    campus = load_named("campus")
    model, test = pslib.train(split(campus, "train"), calibrate=False), split(campus, "test")
    background = enlarged(read_background(campus.background))
    people = list(read_people(test.with_people(test.people[:: len(test.people) // FRAMES][:FRAMES])))
    frames, crops = [enlarged(image) for _, image in people], []
    for person, image in people:
        left, top, width, height = np.clip(grow(person.box, 0.25 * box_size(person.box)), 0, None).astype(int)
        crops.append(cv2.resize(image[top : top + height, left : left + width], None, fx=2, fy=2))

    search = model.estimator.search
    ways = {
        name: partial(search_picture, model, background=background, sizes=SIZES, prune=prune)
        for name, prune in (("full", False), ("pruned", True))
    }
    found: dict[str, list] = {name: [] for name in ways}
    seconds = {
        name: cpu_seconds_each(lambda frame, way=way, kept=found[name]: kept.append(way(frame)), frames)
        for name, way in ways.items()
    }
    full, pruned = found["full"][1:], found["pruned"][1:]
    results = {
        "frames": len(frames),
        "states": sum(window.states for window in search.windows(frames[0], background, SIZES, False)),
        "people": {
            "full": sum(map(len, full)),
            "pruned": sum(map(len, pruned)),
            "both": sum(map(same_people, full, pruned)),
        },
        "median_ms": {name: round(1000 * np.median(times), 1) for name, times in seconds.items()},
        "slowest_ms": {name: round(1000 * times.max(), 1) for name, times in seconds.items()},
    }
    if mediapipe := mediapipe_seconds(crops):
        results["mediapipe_ms"] = round(1000 * mediapipe.static, 1)
        results["median_over_mediapipe"] = {
            name: round(np.median(times) / mediapipe.static, 2) for name, times in seconds.items()
        }
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    print(json.dumps(results))


if __name__ == "__main__":
    main()
