"""Speed, memory and accuracy of `pslib estimate` on video.

    PSLIB_DATA=… python benchmarks/video.py [--model MODEL] [--only speed memory accuracy]

Speed is that of the whole command, from its start to its exit, so run it on a quiet machine.
"""

import argparse
import json
import os
import resource
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import av
import cv2
import numpy as np
import psutil

import pslib
from pslib import parallel
from pslib.appearance.cues import foreground_share
from pslib.appearance.pixels import colour_difference
from pslib.body.boxes import box_size, iou, joint_box, match_boxes
from pslib.body.skeleton import HUMAN
from pslib.data.campus import TEST_FROM, standard_sample
from pslib.data.dataset import Dataset, Person
from pslib.data.named import load_named
from pslib.data.pictures import read_background
from pslib.data.video import read_frames, video_info, write_video
from pslib.evaluation.measures import interval, jitter, strict_pcp

RESULTS = Path(__file__).with_name("results") / "video.json"
LIMBS = [[HUMAN.index(name) for pair in limb for name in pair] for limb in HUMAN.limbs]
CLEAR = 0.03  # of a person's size: by how much one naming of the sides must beat the other to count


class Found(NamedTuple):
    keypoints: np.ndarray
    track: int | None = None


Frames = dict[int, list[Found]]


def run_command(video: Path, output: Path, model: Path | None) -> dict[str, float]:
    """Memory is the peak of the sum over the command and its workers, with shared pages counted once."""
    command = [
        sys.executable,
        "-m",
        "pslib",
        "estimate",
        video,
        "-o",
        output,
        *(["--model", model] if model else []),
    ]
    before, start, peak = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0
    with psutil.Popen(command) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(
                    peak,
                    sum(one.memory_full_info().pss for one in (process, *process.children(recursive=True))),
                )
                process.wait(0.5)
    seconds, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    content = json.loads(output.read_text())
    frames = len(content["images"])
    return {
        "frames": frames,
        "frames_a_second": frames / seconds,
        "cpu_ms_a_frame": 1000 * (sum(after[:2]) - sum(before[:2])) / frames,
        "poses_a_frame": len(content["annotations"]) / frames,
        "tracks": len({one["track_id"] for one in content["annotations"]}),
        "peak_megabytes": peak / 1e6,
    }


def repeated(video: Path, target: Path, times: int) -> Path:
    """The video's packets over and over, not encoded again."""
    with av.open(video) as first, av.open(target, "w") as output:
        stream, length = (
            output.add_stream_from_template(first.streams.video[0]),
            first.streams.video[0].duration,
        )
        for turn in range(times):
            with av.open(video) as source:
                for packet in source.demux(video=0):
                    if packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + turn * length, packet.dts + turn * length
                        packet.stream = stream
                        output.mux(packet)
    return target


def full_hd(video: Path, target: Path) -> Path:
    with write_video(target, video_info(video).rate) as add:
        for rgb in read_frames(video):
            add(cv2.resize(rgb, (1920, 1080)))
    return target


def read_tracked(path: Path) -> Frames:
    frames = defaultdict(list)
    for person in pslib.read_labels(path).people:
        frames[person.picture.frame].append(Found(person.keypoints, person.track_id))
    return frames


def frame_by_frame(model: pslib.Model, video: Path, background: np.ndarray, frames: range) -> Frames:
    pictures = zip(frames, read_frames(video, frames.start))
    return {n: [Found(pose.keypoints) for pose in model.find_people(rgb, background)] for n, rgb in pictures}


def matches(found: Frames, people: list[Person]) -> dict[Person, Found]:
    together, matched = defaultdict(list), {}
    for person in people:
        together[person.picture.frame].append(person)
    for frame, labelled in together.items():
        pairs = match_boxes([joint_box(one.keypoints) for one in found[frame]], [one.box for one in labelled])
        matched |= {labelled[true]: found[frame][one] for one, true in pairs}
    return matched


def false_detections(found: Frames, matched: dict[Person, Found], video: Path, frames: range) -> int:
    """Some people are unlabelled, so a false pose is a duplicate, or lies mostly off the foreground."""
    true, background, count = {id(one) for one in matched.values()}, read_background(video), 0
    for frame, rgb in zip(frames, read_frames(video, frames.start)):
        boxes = [joint_box(one.keypoints) for one in found[frame] if id(one) in true]
        for one in (one for one in found[frame] if id(one) not in true):
            shares = foreground_share(
                colour_difference(rgb, background) >= 25, *HUMAN.segments(one.keypoints)
            )
            count += shares.mean() < 0.5 or any(iou(joint_box(one.keypoints), box) >= 0.5 for box in boxes)
            boxes.append(joint_box(one.keypoints))
    return int(count)


def swap_gains(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """(T, limbs): how much nearer (T, K, 2) poses come to others when the legs, or the arms, change sides."""
    gains = np.linalg.norm(one - other, axis=-1) - np.linalg.norm(one[:, HUMAN.mirror] - other, axis=-1)
    sizes = np.array([box_size(joint_box(pose)) for pose in other])
    return np.column_stack([gains[:, limb].mean(axis=1) / sizes for limb in LIMBS])


def unbroken_runs(people: list[Person]) -> list[list[Person]]:
    """Each actor's labels, cut wherever a frame is missing."""
    runs: list[list[Person]] = []
    for person in sorted(people, key=lambda one: (one.track_id, one.picture.frame)):
        last = runs[-1][-1] if runs else None
        if not last or (last.track_id, last.picture.frame + 1) != (person.track_id, person.picture.frame):
            runs.append([])
        runs[-1].append(person)
    return runs


def steadiness(matched: dict[Person, Found], runs: list[list[Person]]) -> dict[str, float]:
    tracks = [np.array([matched[person].keypoints for person in run]) for run in runs]
    jumps = changes = 0
    for track, run in zip(tracks, runs):
        centred = track - track.mean(axis=1, keepdims=True)
        jumps += (swap_gains(centred[1:], centred[:-1]) > CLEAR).sum()
        # Smoothing could spread a flip over several frames, so also count the changes against the labels.
        for gains in swap_gains(track, np.array([person.keypoints for person in run])).T:
            changes += np.count_nonzero(np.diff(gains[np.abs(gains) > CLEAR] > 0))
    return {
        "jitter": np.average([jitter(track) for track in tracks], weights=[len(run) - 2 for run in runs]),
        "side_flips_between_frames": int(jumps),
        "side_flips_against_labels": int(changes),
    }


def score(methods: dict[str, Frames], campus: Dataset, frames: range) -> dict[str, dict[str, Any]]:
    """Jitter and flips are measured on the people whom every method finds."""
    people = [person for person in campus.people if person.picture.frame in frames]
    standard = [person for person in standard_sample(campus) if person.picture.frame in frames]
    matched = {name: matches(found, people) for name, found in methods.items()}
    shared = [person for person in people if all(person in one for one in matched.values())]
    runs = [run for run in unbroken_runs(shared) if len(run) >= 3]
    truth, blocks = (
        np.array([person.keypoints for person in people]),
        np.arange(len(people)) * 10 // len(people),
    )
    scores = {}
    for name, found in matched.items():
        poses = np.array([found[one].keypoints if one in found else one.keypoints * np.nan for one in people])
        right = strict_pcp(HUMAN, poses, truth)
        seen = [[found[one].track for one in run if one in found] for run in unbroken_runs(people)]
        false = false_detections(methods[name], found, campus.pictures[0].path, frames)
        scores[name] = {
            "found_of_standard_sample": 100 * np.mean([person in found for person in standard]),
            "found_of_all": 100 * len(found) / len(people),
            "false_detections_a_frame": false / len(frames),
            "pcp_of_all": [100 * value for value in interval(right, blocks)],
            "pcp_of_those_all_find": 100 * right[np.isin(people, shared)].mean(),
            "pcp_on_body_sides": 100 * strict_pcp(HUMAN, poses, truth, picture_sides=False).mean(),
            **steadiness(found, runs),
        }
        if any(any(tracks) for tracks in seen):
            scores[name]["identity_switches"] = sum(a != b for tracks in seen for a, b in pairwise(tracks))
    scores["labels"] = {"people": len(people), "standard_sample": len(standard)}
    scores["labels"] |= steadiness({person: Found(person.keypoints) for person in shared}, runs)
    return scores


def accuracy(model: pslib.Model, campus: Dataset, tracked: Path) -> dict[str, dict[str, Any]]:
    video, frames = campus.pictures[0].path, range(TEST_FROM, len(campus.pictures) + 1)
    pieces = [frames[start : start + 100] for start in range(0, len(frames), 100)]
    work = partial(frame_by_frame, model, video, read_background(video))
    alone = {
        frame: found
        for piece in parallel.run(work, pieces, "Frame by frame")
        for frame, found in piece.items()
    }
    return score({"tracked": read_tracked(tracked), "frame_by_frame": alone}, campus, frames)


def record(path: Path, results: dict[str, dict[str, Any]]) -> None:
    """Print the figures, and put them in the file beside those of the other parts."""
    results = json.loads(json.dumps(results), parse_float=lambda text: float(f"{float(text):.4g}"))
    for part, figures in results.items():
        print(part, *(f"  {name:30}{value}" for name, value in figures.items()), sep="\n", flush=True)
    earlier = json.loads(path.read_text()) if path.exists() else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(earlier | results, indent=2) + "\n")


def main() -> None:
    parts = ("speed", "memory", "accuracy")
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--model", type=Path, help="default: the shipped one")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "-o", "--output", type=Path, default=RESULTS, help="parts that are not run stay as they are"
    )
    arguments = parser.parse_args()
    campus, model = load_named("campus"), pslib.load(arguments.model)
    video = campus.pictures[0].path
    model.find_people(
        next(read_frames(video, TEST_FROM)), read_background(video)
    )  # compiles, once for all runs
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def timed(path: Path) -> dict[str, float]:
            return {"cores": cores, **run_command(path, folder / f"{path.stem}.json", arguments.model)}

        clips, report = video.parents[1] / "video", partial(record, arguments.output)
        report({"campus": timed(video)})
        if "accuracy" in arguments.only:
            report(accuracy(model, campus, folder / f"{video.stem}.json"))
        if "speed" in arguments.only:
            report({"vtest": timed(clips / "vtest.avi")})
            report({"sports2d_1080p": timed(full_hd(clips / "sports2d-demo.mp4", folder / "hd.mp4"))})
        if "memory" in arguments.only:
            report({"campus_ten_times": timed(repeated(video, folder / "long.mp4", 10))})


if __name__ == "__main__":
    main()
