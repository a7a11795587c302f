"""Accuracy, time and uncertainty of learned models on the test splits.

    PSLIB_DATA=… PSLIB_MEDIAPIPE=… python benchmarks/accuracy.py                # the shipped model
    … accuracy.py --model big.pslib --name accurate --trained-on "PARSE, LSP"   # any other
    … accuracy.py --campus 50 --name fast-campus-50                             # train on Campus, then score

Each accuracy comes with the CPU time of the very calls that earned it. Results go to
results/accuracy-NAME.json, and results/learned.csv gets a row for each call in those files.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pslib
from pslib.body.boxes import box_size
from pslib.body.pose import Pose
from pslib.data.dataset import Dataset
from pslib.data.named import load_named, person_free, split
from pslib.data.pictures import read_background, read_people
from pslib.evaluation import measures
from pslib.evaluation.folds import blocks_of
from pslib.evaluation.timing import cpu_seconds_each, mediapipe_seconds
from pslib.model import Model
from pslib.parallel import one_thread

RESULTS = Path(__file__).with_name("results")
Row = dict[str, Any]


def measure(model: Model, dataset: Dataset, box: bool) -> Row:
    """One call on each of a data set's people."""
    people, poses = list(read_people(dataset)), []
    background = None if dataset.background is None else read_background(dataset.background)
    seconds = cpu_seconds_each(
        lambda one: poses.append(model.estimate(one[1], one[0].box if box else None, background)), people
    )
    row = {"set": dataset.name, "box": box} | scores(model, dataset, poses[-len(people) :])
    row["ms"] = 1e3 * np.median(seconds)
    row["mean_ms"] = 1e3 * seconds.mean()
    # MediaPipe's time does not depend on the picture, and it finds few of Campus's small people.
    photos = [image for _, image in read_people(split(load_named("parse"), "tune"))]
    if peer := mediapipe_seconds(photos):
        row["mediapipe_ms"], row["mediapipe_tracking_ms"] = 1e3 * peer.static, 1e3 * peer.tracking
        row["of_mediapipe"] = row["ms"] / row["mediapipe_ms"]
        row["of_mediapipe_tracking"] = row["ms"] / row["mediapipe_tracking_ms"]
    return row


def scores(model: Model, dataset: Dataset, poses: list[Pose | None]) -> Row:
    skeleton, truth = dataset.skeleton, dataset.keypoints
    nothing = np.full_like(truth[0], np.nan)
    found = np.array([pose.keypoints if pose else nothing for pose in poses])
    right = measures.strict_pcp(skeleton, found, truth)
    pcp = measures.interval(100 * right, blocks_of(dataset) if dataset.name == "campus" else None)
    blind = measures.mean_pose(skeleton, truth, [one.box for one in dataset.people])
    row = {"pcp": pcp.mean, "low": pcp.low, "high": pcp.high}
    row["mean_pose_pcp"] = 100 * measures.strict_pcp(skeleton, blind, truth).mean()
    row["given_a_pose"] = 100 * np.mean([pose is not None for pose in poses])
    own_sides = model.sides == dataset.sides == "body"
    if own_sides:
        row["body_sides_pcp"] = 100 * measures.strict_pcp(skeleton, found, truth, False).mean()
    if dataset.name == "campus":
        eight = [part.kind != "lower_arm" for part in skeleton.parts]
        wrong = (measures.thesis_measure(skeleton, found, truth)[:, eight] == 0).sum(axis=1)
        row["all_right"], row["one_wrong"] = 100 * np.mean(wrong == 0), 100 * np.mean(wrong <= 1)

    given = np.isfinite(found[:, 0, 0])
    errors = measures.joint_errors(skeleton, found, truth, own_sides)[given]
    radii = np.array([pose.radius90 for pose in poses if pose])
    sizes = np.array([[box_size(one.box)] for one in dataset.people])[given]
    row["within_radius90"] = 100 * np.mean(errors <= radii)
    # In person sizes, so that the constant radii are not blamed for people's distance from the camera.
    row["mean_radius90"] = (radii / sizes).mean()
    row["mean_constant_radius"] = measures.constant_radii(errors / sizes).mean()
    if (hidden := dataset.hidden[given]).any():
        row["hidden_over_seen_radius"] = (radii / sizes)[hidden].mean() / (radii / sizes)[~hidden].mean()
    row["mean_score"] = 100 * np.mean([pose.score for pose in poses if pose])
    return row | {
        "pcp_by_part": {part.name: round(100 * one.mean(), 1) for part, one in zip(skeleton.parts, right.T)}
    }


def train_on_campus(recipe: str, labels: int) -> tuple[Model, Row]:
    chosen = split(load_named("campus"), "train").thinned(labels)
    start, started = time.process_time(), time.perf_counter()
    model = pslib.train(chosen, recipe)
    times = {"training_cpu_s": time.process_time() - start, "training_wall_s": time.perf_counter() - started}
    return model, {"trained_on": f"{len(chosen.people)} people of Campus, from the shipped weights"} | times


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path)
    parser.add_argument("--name", default="shipped")
    parser.add_argument("--trained-on", default="PARSE 1–80, LSP 1–900, 101 person-free photos")
    parser.add_argument(
        "--sets", nargs="+", default=["parse", "lsp", "campus"], choices=["parse", "lsp", "campus"]
    )
    parser.add_argument(
        "--campus", type=int, metavar="LABELS", help="train `fast` on this many of Campus's people"
    )
    arguments = parser.parse_args()
    if arguments.name == "shipped" and (arguments.model or arguments.campus):
        parser.error("give this model a --name")

    if arguments.campus:
        model, about = train_on_campus("fast", arguments.campus)
    else:
        model, about = pslib.load(arguments.model), {"trained_on": arguments.trained_on}
        with one_thread():
            about["person_free_with_a_pose"] = 100 * np.mean(
                [bool(model.estimate(one)) for one in person_free("test")]
            )
    report = {"model": "shipped" if arguments.name == "shipped" else model.recipe, **about}
    print(pd.Series(report).to_string())
    calls = [
        measure(model, split(load_named(name), "test"), box)
        for name in (["campus"] if arguments.campus else arguments.sets)
        for box in ([True] if name == "campus" else [False, True])
    ]
    print(pd.DataFrame(calls).drop(columns="pcp_by_part").round(3).T.to_string(header=False, na_rep=""))
    rounded = json.loads(
        json.dumps(report | {"calls": calls}), parse_float=lambda text: round(float(text), 3)
    )
    (RESULTS / f"accuracy-{arguments.name}.json").write_text(json.dumps(rounded, indent=1) + "\n")
    write_table()


def write_table() -> None:
    reports = [json.loads(path.read_text()) for path in sorted(RESULTS.glob("accuracy-*.json"))]
    table = pd.json_normalize(reports, "calls", ["model", "trained_on"])
    table["box"] = table["box"].astype(str).str.lower()
    columns = ["set", "model", "trained_on", "box", "pcp", "low", "high", "ms", "mediapipe_ms"]
    columns += ["body_sides_pcp", "within_radius90", "all_right", "one_wrong"]
    table.reindex(columns=columns).round(1).to_csv(RESULTS / "learned.csv", index=False)


if __name__ == "__main__":
    main()
