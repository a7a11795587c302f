"""The poses stage: the thesis's main experiment (§5.2.1)."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from pydantic import Field, field_validator

from pslib.body.boxes import box_size
from pslib.body.shapes import Body
from pslib.body.skeleton import Skeleton
from pslib.data.dataset import Dataset, Person
from pslib.data.pictures import read_people
from pslib.evaluation.crossvalidation import Boxes
from pslib.evaluation.measures import Interval
from pslib.evaluation.trials import Scores, Trial, run_trials
from pslib.settings import Section, Settings
from pslib.stages.boxes import BoxChoice
from pslib.workbench.figures import draw_trapezoids, gallery, show_picture, spaced
from pslib.workbench.params import flatten
from pslib.workbench.show import percent
from pslib.workbench.style import BLUE, RED, WIDTH

# What the thesis reports for its own footage, in percent.
THESIS = {"top_0": 10, "top_1": 30, "best_0": 65, "best_1": 90}
COLUMNS = {
    "top_0": "Top sample, all right",
    "top_1": "Top sample, ≤ 1 wrong",
    "best_0": "Best sample, all right",
    "best_1": "Best sample, ≤ 1 wrong",
    "pcp": "Strict PCP",
}
PRIOR, MEAN_POSE = "Blind: the prior alone", "Blind: the mean pose"
CEILING = "Ceiling: labels on the grid"
_MOST_MISTAKES = 3


class Params(Section):
    folds: int = Field(10, ge=2, le=100)
    boxes: BoxChoice = "detected"
    leave_out: tuple[str, ...] = ("lower_arm",)
    variants: dict[str, dict[str, Any]] = Field({})

    @field_validator("variants")
    @classmethod
    def _check_variants(cls, variants: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
        for changes in variants.values():
            Settings().changed(changes)
        return variants


def cross_validate(dataset: Dataset, settings: Settings, options: Params, boxes: Boxes) -> dict[str, Scores]:
    """The rows of the report's tables. The first is `settings` with `boxes`, and keeps its samples."""
    kinds: list[Boxes] = [boxes, "true", "jittered"]
    trials = {row_name(kind): Trial(settings, kind, keep_samples=kind == boxes) for kind in kinds}
    for variant, changes in options.variants.items():
        trials[row_name(boxes, variant)] = Trial(settings.changed(changes), boxes)
    trials[PRIOR] = Trial(settings, boxes, "prior")
    trials[MEAN_POSE] = Trial(settings, boxes, "mean_pose")
    trials[CEILING] = Trial(settings, "true", "ceiling")
    return run_trials(dataset, options.folds, trials)


def row_name(boxes: Boxes, variant: str | None = None) -> str:
    return f"{'The model' if variant is None else f'Variant “{spaced(variant)}”'}, {boxes} boxes"


def variants_table(variants: dict[str, dict[str, Any]]) -> pd.DataFrame:
    changes = [
        ", ".join(f"{key}: {value}" for key, value in flatten(one).items()) for one in variants.values()
    ]
    return pd.DataFrame({"Variant": list(map(spaced, variants)), "Changes to the model": changes})


def four_figures(row: dict[str, Interval]) -> str:
    """In the order of `THESIS`."""
    return " / ".join(f"{100 * row[key].mean:.0f}" for key in THESIS)


def kept_parts(skeleton: Skeleton, leave_out: tuple[str, ...]) -> list[int]:
    """The parts whose name and kind are not listed; all of them if that would leave none."""
    kept = [
        number for number, part in enumerate(skeleton.parts) if not {part.name, part.kind} & set(leave_out)
    ]
    return kept or list(range(len(skeleton.parts)))


def rates(scores: Scores) -> dict[str, Interval]:
    values = [
        scores.top_within(0),
        scores.top_within(1),
        scores.best_within(0),
        scores.best_within(1),
        scores.pcp,
    ]
    return dict(zip(COLUMNS, map(scores.share, values)))


def accuracy(runs: dict[str, Scores], parts: list[int]) -> dict[str, dict[str, Interval]]:
    """Each run on the people who got a box; for a model with detected boxes, on everyone too."""
    rows = {}
    for name, scores in runs.items():
        rows[name] = rates(scores.only_found().of_parts(parts))
        if name.endswith("detected boxes"):
            rows[f"{name}, misses counted wrong"] = rates(scores.of_parts(parts))
    return rows


def accuracy_table(rows: dict[str, dict[str, Interval]]) -> pd.DataFrame:
    cells = {
        name: {key: percent(*value).replace("%", "") for key, value in row.items()}
        for name, row in rows.items()
    }
    cells["The thesis, on its own footage"] = {key: str(value) for key, value in THESIS.items()}
    return pd.DataFrame.from_dict(cells, orient="index").rename(columns=COLUMNS)


def baselines_in_words(rows: dict[str, dict[str, Interval]]) -> str:
    model, prior, mean = next(iter(rows.values())), rows[PRIOR], rows[MEAN_POSE]
    verdict = "beats" if model["top_1"].mean > mean["top_1"].mean else "does not beat"
    return (
        f"With no image, the mean pose has at most one wrong part for {percent(*mean['top_1'])} of people, "
        f"and the prior's samples hold a right pose for {percent(*prior['best_0'])}. "
        f"So the top sample {verdict} a blind guess."
    )


def first_ranks(scores: Scores, mistakes: int) -> np.ndarray:
    """(N,): the rank, from 1, of the first sample with at most so many wrong parts; infinite if none has."""
    good = scores.mistakes <= mistakes
    return np.where(good.any(axis=1), good.argmax(axis=1) + 1, np.inf)


def quality_figure(scores: Scores) -> Figure:
    count, allowed = scores.ranked.shape[1], np.arange(min(scores.ranked.shape[2], 6) + 1)
    ranks = np.array([first_ranks(scores, mistakes) for mistakes in allowed])
    drawing, axes = plt.subplots()
    for top in sorted({*(top for top in (1, 5, 20, 100) if top < count), count}, reverse=True):
        axes.plot(allowed, (ranks <= top).mean(axis=1), marker="o", label=f"top {top}")
    axes.set(xlabel="wrong parts allowed", xticks=allowed)
    _share_axis(axes, "among the")
    return drawing


def depth_figure(scores: Scores) -> Figure:
    tops = np.arange(1, scores.ranked.shape[1] + 1)
    drawing, axes = plt.subplots()
    for mistakes in range(_MOST_MISTAKES, -1, -1):
        shares = np.searchsorted(np.sort(first_ranks(scores, mistakes)), tops, "right") / len(scores.found)
        axes.plot(tops, shares, label=f"≤ {mistakes}" if mistakes else "none")
    axes.set(xlabel="top samples considered", xscale="log")
    axes.xaxis.set_major_formatter("{x:g}")
    _share_axis(axes, "wrong parts")
    return drawing


def rank_table(scores: Scores) -> pd.DataFrame:
    """As in the thesis: the mean and spread drop people with no such sample, and then the worst tenth."""
    rows = []
    for mistakes in range(_MOST_MISTAKES + 1):
        ranks = np.sort(first_ranks(scores, mistakes))
        known = ranks[np.isfinite(ranks)]
        kept = pd.Series(known[: len(known) - len(known) // 10])
        rows.append({"mean": kept.mean(), "spread": kept.std(ddof=0), "median": ranks[(len(ranks) - 1) // 2]})
    return pd.DataFrame(rows).rename_axis("wrong parts allowed")


def rank_figure(ranks: pd.DataFrame) -> Figure:
    drawing, (means, medians) = plt.subplots(1, 2, figsize=(WIDTH, 2.8), sharex=True)
    means.errorbar(ranks.index, ranks["mean"], ranks["spread"], fmt="o", capsize=4)
    bars = medians.bar(ranks.index, ranks["median"].replace(np.inf, 0), width=0.6)
    medians.bar_label(bars, [f"{rank:.0f}" if np.isfinite(rank) else "∞" for rank in ranks["median"]])
    for axes, label in ((means, "mean rank ± standard deviation"), (medians, "median rank")):
        axes.set(
            xlabel="wrong parts allowed", ylabel=label, xticks=ranks.index, ylim=(0, 1.1 * axes.get_ylim()[1])
        )
    return drawing


def part_table(runs: dict[str, Scores], skeleton: Skeleton) -> pd.DataFrame:
    """The percentage of each part that eq. 5.1 finds right."""
    model, blind = next(iter(runs.values())).only_found(), runs[MEAN_POSE].only_found()
    columns = {
        name: 100 * pd.DataFrame(scores.chosen.astype(float)).mean().to_numpy()
        for name, scores in (("top sample", model), ("mean pose", blind))
    }
    return pd.DataFrame(columns, index=pd.Index([spaced(part.name) for part in skeleton.parts], name="part"))


def part_figure(parts: pd.DataFrame) -> Figure:
    drawing, axes = plt.subplots(figsize=(WIDTH, 0.9 + 0.22 * len(parts)))
    axes.barh(parts.index, parts["top sample"], height=0.6, color=BLUE, label="top sample")
    axes.plot(
        parts["mean pose"],
        parts.index,
        "D",
        color=RED,
        markeredgecolor="white",
        markersize=6,
        label="mean pose",
    )
    axes.set(xlabel="right by eq. 5.1 (%)", xlim=(0, 101))
    axes.invert_yaxis()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return drawing


def measure_figure(dataset: Dataset, scores: Scores, body: Body) -> Figure:
    """One person's labels, and their first samples of each quality."""
    mistakes = scores.mistakes
    right, nearly = (np.minimum((mistakes == count).sum(axis=1), 3) for count in (0, 1))
    row = int(np.argmax((2 * right + nearly + 1) * scores.found))
    order = np.argsort(mistakes[row], kind="stable")
    ranks = [*order[: right[row]], *order[(mistakes[row] == 0).sum() :]][:5]
    person, image = next(read_people(dataset.with_people([dataset.people[row]])))
    drawing, panels = gallery(1 + len(ranks))
    _draw(panels[0], body, person, image, person.keypoints, None, "labels")
    for axes, rank in zip(panels[1:], ranks):
        title = f"rank {rank + 1}: {mistakes[row, rank]} wrong"
        _draw(axes, body, person, image, scores.samples[row, rank], scores.ranked[row, rank], title)
    return drawing


def examples_figure(dataset: Dataset, scores: Scores, body: Body, *, good: bool) -> Figure:
    """From each block of people: the first of the best samples, or else the worst top sample."""
    mistakes = scores.mistakes
    merit = -mistakes.min(axis=1) if good else mistakes[:, 0]
    groups = np.array_split(np.flatnonzero(scores.found), min(12, scores.found.sum()))
    rows = [group[merit[group].argmax()] for group in groups]
    drawing, panels = gallery(len(rows))
    people = read_people(dataset.with_people(dataset.people[row] for row in rows))
    for axes, row, (person, image) in zip(panels, rows, people):
        rank = mistakes[row].argmin() if good else 0
        title = f"rank {rank + 1}: {mistakes[row, rank]} wrong"
        _draw(axes, body, person, image, scores.samples[row, rank], scores.ranked[row, rank], title)
    return drawing


def _draw(
    axes: Axes,
    body: Body,
    person: Person,
    image: np.ndarray,
    pose: np.ndarray,
    right: np.ndarray | None,
    title: str,
) -> None:
    show_picture(axes, image, person.box, title)
    scale, wrong = body.grid.person_height / box_size(person.box), None if right is None else right == 0
    draw_trapezoids(axes, body, body.skeleton.picture_sides(pose), scale, filled=wrong)


def _share_axis(axes: Axes, legend: str) -> None:
    axes.set(ylabel="people with such a sample", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(title=legend, loc="center left", bbox_to_anchor=(1, 0.5))
