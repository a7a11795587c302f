"""What `pslib train`, `estimate` and `evaluate` do. Each returns the exit status."""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import pslib
from pslib import batch, parallel
from pslib.data.dataset import Dataset
from pslib.data.files import check_outputs, pair_files, parse_assignments
from pslib.data.labelfile import LabelFile
from pslib.data.labels import as_dataset, read_label_file, with_boxes_for
from pslib.data.pictures import read_background
from pslib.data.predictions import check_format, write_predictions
from pslib.data.video import is_video
from pslib.errors import InputError
from pslib.recipes import recipe_settings

_MEASURES = {
    "found": "Found (IoU of 0.5 or more)",
    "strict_pcp": "Strict PCP",
    "strict_pcp_of_mean_pose": "  blind baseline: the mean pose in the true box",
    "strict_pcp_on_body_sides": "Strict PCP, telling left from right",
    "pck": "PCK",
    "thesis_all_right": "Thesis measure: all parts right",
    "thesis_at_most_one_wrong": "Thesis measure: at most one wrong",
    "within_radius90": "Joints within radius90",
}

log = logging.getLogger(__name__)


def train(
    labels: Path,
    output: Path,
    recipe: str,
    background: Path | None,
    skeleton: str | None,
    unconfirmed: bool,
    skip_missing: bool,
    settings: Sequence[str],
) -> int:
    changes = parse_assignments(settings)
    recipe_settings(recipe, changes)  # a mistake shows before the labels are read
    found = read_label_file(labels)
    check_outputs([output], [*found.files, *filter(None, (background, Path(skeleton) if skeleton else None))])
    dataset = as_dataset(found, skeleton, missing="skip" if skip_missing else "refuse")
    if dataset.people and not any(person.confirmed or unconfirmed for person in dataset.people):
        count = len(dataset.people)
        raise InputError(
            f"{labels}: left out all {count} labels as unconfirmed; confirm them, or add --unconfirmed"
        )
    dataset = dataset if found.name else replace(dataset, name=str(labels))  # for messages
    model = pslib.train(dataset, recipe, changes, background=background, unconfirmed=unconfirmed)
    model.save(output)
    log.info("%s: a model of %d keypoints, by the recipe `%s`", output, len(model.skeleton.keypoints), recipe)
    return 0


def estimate(output: Path | None, draw: Path | None, **options: Any) -> int:
    if output is None and draw is None:
        raise InputError("give -o OUT.json or -o OUT.csv for the poses, or --draw PATH for a drawing")
    with TemporaryDirectory() as scratch:  # for the poses, if only a drawing is wanted
        return _estimate(
            output=output or Path(scratch, "poses.json"), draw=draw, shown=output or draw, **options
        )


def _estimate(
    inputs: Sequence[Path],
    output: Path,
    shown: Path | None,
    model: Path | None,
    boxes: Path | None,
    background: Path | None,
    everyone: bool,
    samples: int | None,
    seed: int | None,
    draw: Path | None,
    settings: Sequence[str],
) -> int:
    check_format(output)
    job = batch.Job(model, tuple(settings), background, everyone, samples, seed)
    asked = {name: value for name, value in {"samples": samples, "seed": seed}.items() if value is not None}
    job.model.settings.changed(asked)
    files = batch.find_files(inputs)
    sources = [*files, *filter(None, (model, background))]
    if boxes:
        labels = with_boxes_for(job.model.skeleton, read_label_file(boxes))
        sources += labels.files
        check_outputs([output], sources)
        job = _with_background_of(labels, job)
        tasks = batch.box_tasks(labels, files, [path for path in inputs if path.is_dir()])
    elif videos := list(filter(is_video, files)):
        if len(files) > 1:
            raise InputError(f"{videos[0]}: give a video alone, as it gets an output of its own")
        check_outputs(filter(None, (output, draw)), sources)
        return _estimate_video(job, videos[0], output, draw, shown)
    else:
        tasks = batch.picture_tasks(files)
    tasks = batch.with_drawings(tasks, draw) if draw else tasks
    check_outputs([output, *(task.drawing for task in tasks if task.drawing)], sources)
    return _estimate_pictures(job, tasks, output, shown)


def _with_background_of(labels: LabelFile, job: batch.Job) -> batch.Job:
    return replace(job, background=job.background or labels.scene) if job.model.needs_background else job


def _estimate_video(job: batch.Job, video: Path, output: Path, draw: Path | None, shown: Path | None) -> int:
    from pslib.video import estimate_video

    seed = job.model.settings.seed if job.seed is None else job.seed
    found = estimate_video(
        job.model, video, output, background=job.background, samples=job.samples, seed=seed, draw=draw
    )
    counts = _counted(found.poses, "pose"), _counted(found.tracks, "track"), _counted(found.frames, "frame")
    log.info("%s: %s of %s in %s", shown, *counts)
    return 0


class _NothingDone(Exception):
    """Every picture failed, so an earlier output is left as it is."""


def _estimate_pictures(job: batch.Job, tasks: list[batch.Task], output: Path, shown: Path | None) -> int:
    model, samples = job.model, job.samples is not None
    if job.background:
        read_background(job.background)  # if it is bad, say so once
    elif model.needs_background:
        raise InputError(f"{job.model_file}: this model needs --background, a picture of the empty scene")
    pictures = poses = problems = 0
    with (
        suppress(_NothingDone),
        write_predictions(
            output, model.skeleton, model.sides, samples=samples, background=job.background
        ) as add,
        closing(batch.estimate_all(job, tasks)) as outcomes,
    ):
        watched = len(tasks) > 1 and sys.stderr.isatty()  # in a log, a bar would run into the messages
        for outcome in parallel.progress(outcomes, len(tasks), "pictures") if watched else outcomes:
            for problem in outcome.problems:
                log.error("%s", problem)
            problems += len(outcome.problems)
            if outcome.estimates:
                add(outcome.estimates)
                pictures, poses = pictures + 1, poses + len(outcome.estimates.poses)
        if not pictures:
            raise _NothingDone
    if pictures:
        failed = f"; {problems} failed" if problems else ""
        log.info("%s: %s in %s%s", shown, _counted(poses, "pose"), _counted(pictures, "picture"), failed)
    return int(problems > 0)


def evaluate(estimates: Path, labels: Path, skeleton: str | None, as_json: bool) -> int:
    from pslib.evaluation.scoring import score_predictions

    found = read_label_file(estimates)
    poses = replace(as_dataset(found, skeleton, missing="keep"), name=str(estimates))
    truth = as_dataset(read_label_file(labels), poses.skeleton, missing="keep")
    places = pair_files((one.path for one in poses.pictures), (one.path for one in truth.pictures))
    radii = None
    if found.names == poses.skeleton.keypoints:
        radii = {number: np.array(radius) for number, radius in found.radii.items()}
    scores = score_predictions(_moved(poses, places), truth, radii)
    text = json.dumps(_plain(scores), indent=1) if as_json else "\n".join(_score_lines(scores))
    print(text.encode(sys.stdout.encoding, "backslashreplace").decode(sys.stdout.encoding))
    return 0


def _moved(dataset: Dataset, places: dict[Path, Path]) -> Dataset:
    pictures = {one: replace(one, path=places.get(one.path, one.path)) for one in dataset.pictures}
    people = tuple(replace(one, picture=pictures[one.picture]) for one in dataset.people)
    return replace(dataset, pictures=tuple(pictures.values()), people=people)


def _plain(value: Any) -> Any:
    """Scores as JSON has them: an interval is an object, or null if nothing was there to judge."""
    if isinstance(value, tuple):
        return None if np.isnan(value[0]) else dict(zip(("mean", "low", "high"), np.round(value, 2).tolist()))
    return {name: _plain(one) for name, one in value.items()} if isinstance(value, dict) else value


def _score_lines(scores: dict[str, Any]) -> Iterator[str]:
    yield f"Labelled people in the pictures that were estimated: {scores['people']:,}"
    if scores["people_in_other_pictures"]:
        yield f"Labelled people in other pictures, not scored: {scores['people_in_other_pictures']:,}"
    yield f"Poses that match no label: {scores['unmatched_poses']:,}"
    rows = [(_MEASURES.get(name, name), value) for name, value in scores.items() if isinstance(value, tuple)]
    rows += [(f"Strict PCP: {name}", value) for name, value in scores["strict_pcp_by_part"].items()]
    width = max(len(name) for name, _ in rows)
    yield f"\n{'':{width}}      %  95% interval"
    for name, (mean, low, high) in rows:
        yield f"{name:{width}}  " + (
            "no labels" if np.isnan(mean) else f"{mean:5.1f}  {low:.1f} to {high:.1f}"
        )


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
