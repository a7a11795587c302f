"""Time MediaPipe Pose: `python mediapipe_probe.py PICTURES.npz TIMES.json`.

`timing.mediapipe_seconds` runs this in MediaPipe's own environment, so it imports nothing from pslib.
"""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

_REPEATS = 3


def _seconds(pose: Any, image: np.ndarray) -> float | None:
    """None if nobody is found. The first call is not timed: it warms up, or starts the track."""
    if pose.process(image).pose_landmarks is None:
        return None
    times = []
    for _ in range(_REPEATS):
        start = time.process_time()
        pose.process(image)
        times.append(time.process_time() - start)
    return float(np.median(times))


def main(pictures: str, answer: str) -> None:
    if hasattr(os, "sched_setaffinity"):  # before the import, which sizes its thread pools by the cores
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import mediapipe

    options = {"model_complexity": 1, "min_detection_confidence": 0.1, "min_tracking_confidence": 0.1}
    static = mediapipe.solutions.pose.Pose(static_image_mode=True, **options)
    tracking = mediapipe.solutions.pose.Pose(static_image_mode=False, **options)
    pairs = []
    for image in map(np.ascontiguousarray, np.load(pictures).values()):
        tracking.process(image)  # loses the track of the picture before
        pair = _seconds(static, image), _seconds(tracking, image)
        if None not in pair:
            pairs.append(pair)
    times = {"static": [pair[0] for pair in pairs], "tracking": [pair[1] for pair in pairs]}
    Path(answer).write_text(json.dumps({**times, "version": mediapipe.__version__}))


if __name__ == "__main__":
    main(*sys.argv[1:])
