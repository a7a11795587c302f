"""The stage `search`: find everyone in a frame with no box (thesis §5.2.3)."""

from dataclasses import dataclass, field
from functools import partial
from time import process_time
from typing import Annotated, Literal

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field

from pslib.appearance.window import Window
from pslib.body.boxes import box_size, grow, joint_box
from pslib.data.dataset import Dataset, Picture
from pslib.data.pictures import read_pictures
from pslib.evaluation.measures import Interval, interval
from pslib.evaluation.out_of_fold import Unseen, each_picture
from pslib.evaluation.search import FALSE, Verdict, best_for_each_size, judge, same_people
from pslib.scene.search import LEAST_SCORE, Found, Search, sizes_between
from pslib.settings import Section, Settings
from pslib.workbench.figures import draw_box, draw_sticks, gallery, show_picture
from pslib.workbench.sources import Data
from pslib.workbench.style import GREY, WIDTH

PRUNED, FULL, THESIS = "pruned search", "full search", "the thesis: best pose for each size"
EDGES, EDGES_GROUND = "without the ground line", "with the ground line"
_SAMPLES_SHOWN = 30


class Params(Section):
    folds: int = Field(10, ge=2)
    sizes: Annotated[list[Annotated[float, Field(ge=8)]], Field(min_length=1)] | Literal["learned"] = (
        "learned"
    )
    ground_line: float | Literal["learned"] | None = "learned"
    least_score: float = Field(LEAST_SCORE, gt=0)
    compare_every: int = Field(20, ge=1)


@dataclass(eq=False)
class Attempt:
    """What one way of searching made of one picture."""

    found: list[Found]
    verdicts: list[Verdict]
    scores: np.ndarray  # for each of the sample's people there: their pose's score, or NaN if missed
    size_errors: list[float]  # of those found: the log of the size chosen over the true size
    seconds: float

    @property
    def false_scores(self) -> list[float]:
        return [one.score for one, verdict in zip(self.found, self.verdicts) if verdict in FALSE]


@dataclass(eq=False)
class Frame:
    picture: Picture
    block: int
    ground_line: float | None
    attempts: dict[str, Attempt] = field(default_factory=dict)
    samples: np.ndarray | None = None  # (N, K, 2), drawn at the size of the smallest person


def search_frames(data: Data, settings: Settings, params: Params) -> list[Frame]:
    """Every picture gets the pruned search, and a few get the slower ones too."""
    pictures = data.sample.pictures
    compared = set(pictures[min(params.compare_every, len(pictures)) // 2 :: params.compare_every])
    example = max(sorted(compared, key=pictures.index), key=lambda one: len(_people(data.sample, one).people))
    return each_picture(
        partial(_search, data, params, compared, example), data.sample, settings, params.folds
    )


def _search(data: Data, params: Params, compared: set[Picture], example: Picture, unseen: Unseen) -> Frame:
    picture, image, block, structure, training = unseen
    search, background = structure.search, data.background
    sizes, ground = _sizes(params, training), _ground_line(params, training, search)
    wanted = [one.box for one in _people(data.sample, picture).people]
    # The sample's people come first, and are among everyone too.
    labels = list(dict.fromkeys(wanted + [one.box for one in _people(data.everyone, picture).people]))
    people = partial(search.people, image, background, sizes, ground, least_score=params.least_score)
    ways = {PRUNED: people}
    if picture in compared:
        ways[FULL] = partial(people, prune=False)
        ways[THESIS] = partial(best_for_each_size, Search(structure), image, background, sizes, ground)
        if blind := [source.name for source in structure.sources if not source.needs_background]:
            changed = structure.settings.changed({"appearance": blind})
            edges = type(structure)(training.skeleton, changed, structure.learned).search
            # One person's true size is enough to show where clutter wins.
            for name, line in ((EDGES, None), (EDGES_GROUND, ground)):
                ways[name] = partial(best_for_each_size, edges, image, None, [box_size(wanted[0])], line)
    frame, foreground = Frame(picture, block, ground), search.foreground(image, background)
    assert foreground is not None
    for name, way in ways.items():
        start = process_time()
        found = way()
        seconds, scores, errors = process_time() - start, np.full(len(wanted), np.nan), []
        judged = judge(structure.body, found, labels, foreground)
        for one, (_, label) in zip(found, judged):
            if label is not None and label < len(wanted):
                scores[label] = one.score
                errors.append(float(np.log(one.size / box_size(labels[label]))))
        frame.attempts[name] = Attempt(found, [verdict for verdict, _ in judged], scores, errors, seconds)
    if picture == example:
        region = joint_box(np.array([[box[:2], np.add(box[:2], box[2:])] for box in labels]).reshape(-1, 2))
        window = Window(
            image, min(labels, key=box_size), background, search.grid, structure.settings.box_margin, region
        )
        states, views, _ = structure.posterior(window).sample(_SAMPLES_SHOWN, structure.settings.seed)
        frame.samples = window.to_picture(structure.body.keypoints(states, views))
    return frame


def _people(dataset: Dataset, picture: Picture) -> Dataset:
    return dataset.with_people(one for one in dataset.people if one.picture == picture)


def _sizes(params: Params, training: Dataset) -> list[float]:
    if params.sizes != "learned":
        return params.sizes
    known = [box_size(one.box) for one in training.people]
    # People near the camera are often cut off, and so not in the sample. Large sizes cost little.
    return sizes_between(0.95 * min(known), 1.5 * max(known))


def _ground_line(params: Params, training: Dataset, search: Search) -> float | None:
    if params.ground_line != "learned":
        return params.ground_line
    knees = training.skeleton.segments(training.keypoints)[0][:, search.knees, 1]
    if np.isnan(knees).all():
        return None
    return float(np.nanmin(knees) - 0.15 * min(box_size(one.box) for one in training.people))


def recall(frames: list[Frame], way: str) -> Interval:
    found = [~np.isnan(frame.attempts[way].scores) for frame in frames]
    return interval(
        np.concatenate(found), np.repeat([frame.block for frame in frames], list(map(len, found)))
    )


def per_frame(frames: list[Frame], way: str, verdicts: tuple[Verdict, ...] = FALSE) -> Interval:
    counts = [sum(one in verdicts for one in frame.attempts[way].verdicts) for frame in frames]
    return interval(np.array(counts), np.array([frame.block for frame in frames]))


def outcome_table(frames: list[Frame], ways: list[str]) -> pd.DataFrame:
    rows = {
        way: {
            "people found, %": 100 * recall(frames, way).mean,
            "duplicates": per_frame(frames, way, ("duplicate",)).mean,
            "off the foreground": per_frame(frames, way, ("off the foreground",)).mean,
            "unmatched": per_frame(frames, way, ("unmatched",)).mean,
        }
        for way in ways
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def agreement(frames: list[Frame]) -> tuple[int, int, int]:
    """How many people both searches find, the full one alone, and the pruned one alone."""
    pairs = [(frame.attempts[FULL].found, frame.attempts[PRUNED].found) for frame in frames]
    both = sum(same_people(*pair) for pair in pairs)
    return both, sum(len(full) for full, _ in pairs) - both, sum(len(pruned) for _, pruned in pairs) - both


def on_a_person(frames: list[Frame], way: str) -> float:
    """The share of frames whose best pose matches a label, or at least lies on the foreground."""
    return float(
        np.mean([bool(one := frame.attempts[way].verdicts) and one[0] not in FALSE for frame in frames])
    )


def curve_figure(frames: list[Frame], least: float) -> Figure:
    true = np.concatenate([frame.attempts[PRUNED].scores for frame in frames])
    false = np.array([score for frame in frames for score in frame.attempts[PRUNED].false_scores])
    cuts = np.linspace(least, np.nanmax(np.append(true, least + 1)), 100)
    drawing, (left, right) = plt.subplots(1, 2, figsize=(WIDTH, 2.7))
    left.plot(cuts, 100 * (true >= cuts[:, None]).mean(axis=1))
    left.set(xlabel="least merit (nats)", ylabel="people found (%)", ylim=(0, 101))
    right.plot(cuts, (false >= cuts[:, None]).sum(axis=1) / len(frames))
    right.axhline(0.2, color=GREY, linestyle=":", label="one in five frames")
    right.set(xlabel="least merit (nats)", ylabel="false detections per frame", ylim=(-0.005, None))
    right.legend(loc="center right")
    return drawing


def sizes_figure(frame: Frame, data: Data) -> Figure:
    """The thesis's best pose for each size, then samples at one size, then the search's answer."""
    ((_, image),), skeleton = read_pictures([frame.picture]), data.sample.skeleton
    assert frame.samples is not None
    each = sorted(frame.attempts[THESIS].found, key=lambda one: one.size)
    chosen = [each[index] for index in np.linspace(0, len(each) - 1, min(len(each), 7)).round().astype(int)]
    views = [(f"{one.size:.0f} px: score {one.score:.0f}", [one.keypoints]) for one in chosen]
    views.append((f"{_SAMPLES_SHOWN} samples at one size", list(frame.samples)))
    views.append(("this search, all sizes", [one.keypoints for one in frame.attempts[PRUNED].found]))
    drawing, panels = gallery(len(views), 3, image.shape[0] / image.shape[1])
    for axes, (title, poses) in zip(panels, views):
        show_picture(axes, image, title=title)
        for pose in poses:
            draw_sticks(axes, skeleton, pose, 1.4 if len(poses) < _SAMPLES_SHOWN else 0.4)
        for pose in poses if len(poses) < _SAMPLES_SHOWN else ():
            draw_box(axes, grow(joint_box(pose), 6))
        if frame.ground_line is not None:
            axes.axhline(frame.ground_line, color="white", linewidth=0.6, linestyle="--")
    return drawing


def frames_figure(frames: list[Frame], data: Data, count: int = 6) -> Figure:
    """Up to `count` of these frames, spread evenly, with labels' boxes and what the pruned search found."""
    chosen = [
        frames[index]
        for index in np.linspace(0, len(frames) - 1, min(len(frames), count)).round().astype(int)
    ]
    assert data.background is not None
    height, width = data.background.shape[:2]
    drawing, panels = gallery(len(chosen), 3, height / width)
    for axes, frame, (_, image) in zip(panels, chosen, read_pictures(one.picture for one in chosen)):
        attempt = frame.attempts[PRUNED]
        show_picture(
            axes, image, title=f"{np.isnan(attempt.scores).sum()} missed, {len(attempt.false_scores)} false"
        )
        for person in _people(data.sample, frame.picture).people:
            draw_box(axes, person.box)
        for one, verdict in zip(attempt.found, attempt.verdicts):
            draw_sticks(axes, data.sample.skeleton, one.keypoints, 1.1)
            text = f"{one.score:.0f}" + "×" * (verdict in FALSE)
            style = {"facecolor": "black", "alpha": 0.6, "linewidth": 0, "pad": 1}
            axes.text(one.box[0], one.box[1] - 6, text, color="white", fontsize=7, bbox=style, clip_on=True)
    return drawing


def has_fault(frame: Frame) -> bool:
    return bool(np.isnan(frame.attempts[PRUNED].scores).any() or frame.attempts[PRUNED].false_scores)
