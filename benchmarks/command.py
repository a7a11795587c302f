"""Speed of `pslib estimate` as a whole process: its start, and a batch on one core and on two.

    PSLIB_DATA=… PSLIB_MEDIAPIPE=… python benchmarks/command.py

These are wall-clock times, so run it on a quiet machine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from pslib.data.downloads import fetch

RESULTS = Path(__file__).with_name("results") / "command.json"
PSLIB = (sys.executable, "-m", "pslib")
MEDIAPIPE_SCRIPT = """
import json, sys, cv2, mediapipe
rgb = cv2.cvtColor(cv2.imread(sys.argv[1]), cv2.COLOR_BGR2RGB)
with mediapipe.solutions.pose.Pose(static_image_mode=True, model_complexity=1) as pose:
    found = pose.process(rgb).pose_landmarks
json.dump([(point.x, point.y) for point in found.landmark] if found else [], open(sys.argv[2], "w"))
"""


def seconds(*command: str | Path, jobs: int = 1) -> float:
    # An installed package has its bytecode, so a checkout may keep it too.
    environment = os.environ | {"PSLIB_JOBS": str(jobs), "PYTHONDONTWRITEBYTECODE": ""}
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - started


def main(scratch: Path) -> None:
    lsp, out = fetch("lsp"), scratch / "out.json"
    photo = lsp / "images/im0001.jpg"
    starts = {"pslib --help": (*PSLIB, "--help"), "one photo": (*PSLIB, "estimate", photo, "-o", out)}
    if python := os.environ.get("PSLIB_MEDIAPIPE"):
        starts["one photo, MediaPipe"] = python, "-c", MEDIAPIPE_SCRIPT, photo, out
    rounds = [[seconds(*command) for command in starts.values()] for _ in range(6)]
    found = {}
    for name, times in zip(starts, zip(*rounds[1:])):  # the first round fills the caches
        found[name] = round(median(times), 3)
        print(f"{name}: {median(times):.2f} s", flush=True)

    for name, options in {"with boxes": ("--boxes", lsp), "without": ()}.items():
        outputs = {jobs: scratch / f"{jobs}.json" for jobs in (1, 2)}
        batch = (*PSLIB, "estimate", lsp / "images", *options, "-o")
        rounds = [[seconds(*batch, output, jobs=jobs) for jobs, output in outputs.items()] for _ in range(3)]
        one, two = map(min, zip(*rounds))  # the first run reads from a cold disk, and would flatter two cores
        found[f"2,000 photos, {name}"] = {"one_core": round(one, 2), "two_cores": round(two, 2)}
        same = "identical" if outputs[1].read_bytes() == outputs[2].read_bytes() else "DIFFERENT"
        print(f"2,000 photos, {name}: {one:.1f} s on one core, {two:.1f} s on two: {one / two:.2f}×, {same}")
    RESULTS.write_text(json.dumps(found, indent=2) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
