"""The recipes stage's figures. A model keeps its colour and marker in all of them."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from pslib.data.dataset import Dataset, Person
from pslib.evaluation.timing import MediaPipeTimes
from pslib.stages.recipes import MEAN_POSE, NO_BOX, RESCORED, THESIS
from pslib.stages.recipes_tables import pcp, relative
from pslib.workbench.comparing import SHIPPED, Outcome, milliseconds
from pslib.workbench.figures import draw_sticks, gallery, show_picture
from pslib.workbench.style import BLACK, BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, WIDTH

_LOOKS = {
    MEAN_POSE: (GREY, "x"),
    THESIS: (ORANGE, "v"),
    RESCORED: (RED, "^"),
    SHIPPED: (BLUE, "o"),
    NO_BOX: (SKY, "h"),
    "fast": (GREEN, "s"),
    "accurate": (PINK, "D"),
}
_GROUPS, _FAILURES = 5, 6
_BESIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}


def part_figure(parts: pd.DataFrame) -> Figure:
    drawing, axes = plt.subplots(figsize=(WIDTH, 0.8 + 0.4 * len(parts)))
    rows = np.arange(len(parts))
    for name, shift in zip(parts, np.linspace(-0.22, 0.22, parts.shape[1])):  # so that ties stay visible
        axes.plot(parts[name], rows + shift, linestyle="none", markersize=5, label=name, **_look(name))
    axes.set(xlabel="strict PCP (%)", xlim=(-2, 102), yticks=rows, yticklabels=parts.index)
    axes.invert_yaxis()
    axes.legend(**_BESIDE)
    return drawing


def time_figure(outcomes: Mapping[str, Outcome], mediapipe: MediaPipeTimes | None) -> Figure:
    drawing, axes = plt.subplots(figsize=(WIDTH, 2.7))
    axes.axhline(100 * pcp(outcomes[MEAN_POSE].scores).mean, color=GREY, linewidth=1, label=MEAN_POSE)
    for name, outcome in outcomes.items():
        if name != MEAN_POSE:
            mean, low, high = 100 * np.array(pcp(outcome.scores))
            reach = [[mean - low], [high - mean]]
            axes.errorbar(
                milliseconds(outcome.scores), mean, reach, ls="none", ms=6, label=name, **_look(name)
            )
    if mediapipe:
        axes.axvline(1000 * mediapipe.static, color=BLACK, ls="--", lw=1, label="MediaPipe's time")
    axes.set(xlabel="CPU time for one person (ms)", ylabel="strict PCP (%)")
    _logarithmic(axes, (1, 2, 5))
    axes.legend(**_BESIDE)
    return drawing


def peers_figure(results: pd.DataFrame) -> Figure:
    """A panel for each real set. A filled mark was given the true box, and a hollow one was not."""
    sets = results.groupby("set", sort=False)
    drawing, panels = plt.subplots(
        1, len(sets), figsize=(WIDTH, 3.2), sharex=True, sharey=True, squeeze=False
    )
    peers = dict(zip(results["model"][results["peer"]].unique(), "P*X<>"))
    marks = {}
    for axes, (name, rows) in zip(panels[0], sets):
        for row in rows.itertuples():
            look = {"color": BLACK, "marker": peers[row.model]} if row.peer else _look(row.model)
            axes.vlines(row.time, row.low, row.high, color=look["color"], linewidth=1)
            face = look["color"] if row.box else "white"
            (marks[row.model],) = axes.plot(row.time, row.pcp, ls="none", ms=6.5, mfc=face, **look)
        axes.set(title=name, xlabel="time over MediaPipe's")
        _logarithmic(axes, (1,))
    panels[0, 0].set_ylabel("strict PCP (%)")
    drawing.legend(marks.values(), marks, loc="outside lower center", ncols=3)
    return drawing


def label_figure(runs: pd.DataFrame, shipped: float | None) -> Figure:
    drawing, axes = plt.subplots(figsize=(WIDTH, 2.8))
    for name, own in runs.groupby("model", sort=False):
        curve = own.groupby("labels")["pcp"].agg(["mean", "min", "max"])
        axes.plot(curve["mean"], linestyle="-", markersize=6, label=name, **_look(name))
        axes.fill_between(
            curve.index, curve["min"], curve["max"], color=_look(name)["color"], alpha=0.15, lw=0
        )
    if shipped is not None:
        axes.axhline(shipped, color=BLUE, linestyle="--", label=f"{SHIPPED}, no labels")
    _logarithmic(axes, (1,))
    axes.set(xlabel="labelled people", ylabel="strict PCP (%)", xticks=runs["labels"].unique())
    axes.legend(**_BESIDE)
    return drawing


def calibration_figure(outcomes: Mapping[str, Outcome], test: Dataset) -> Figure:
    drawing, (joints, poses) = plt.subplots(1, 2, figsize=(WIDTH, 3.4))
    for name, outcome in outcomes.items():
        errors, radii = relative(outcome, test)
        needed = _groups(radii.ravel(), errors.ravel())
        joints.plot(100 * needed["claim"].mean(), 100 * needed["fact"].quantile(0.9), ls="-", **_look(name))
        right = 100 * _groups(outcome.claimed, pd.DataFrame(outcome.scores.pcp).mean(axis=1)).mean()
        poses.plot(right["claim"], right["fact"], ls="-", label=name, **_look(name))
    joints.set(xlabel="radius90 (% of the person's size)", ylabel="radius that holds nine in ten")
    poses.set(xlabel="score (%)", ylabel="strict PCP (%)")
    for axes in (joints, poses):
        ends = np.quantile([*axes.get_xlim(), *axes.get_ylim()], [0, 1])
        axes.plot(ends, ends, ":", color=GREY, zorder=1)
    drawing.legend(loc="outside lower center", ncols=4)
    return drawing


def failures_figure(outcome: Outcome, test: Dataset, people: list[tuple[Person, np.ndarray]]) -> Figure:
    """The worst of each stretch of the test split, as neighbouring frames fail alike."""
    right = pd.DataFrame(outcome.scores.pcp).mean(axis=1).fillna(1).to_numpy()
    stretches = np.array_split(np.arange(len(right)), min(_FAILURES, len(right)))
    drawing, panels = gallery(len(stretches))
    for axes, row in zip(panels, sorted((one[right[one].argmin()] for one in stretches), key=right.item)):
        person, image = people[row]
        show_picture(axes, image, person.box, f"{right[row]:.0%}, score {outcome.claimed[row]:.2f}")
        axes.plot(
            *np.transpose(test.skeleton.segments(person.keypoints), (2, 0, 1)), "-", color="white", lw=0.7
        )
        draw_sticks(axes, test.skeleton, outcome.keypoints[row], width=1.8)
    return drawing


def _groups(claims: np.ndarray, facts: Any) -> Any:
    """Equal groups, from the smallest claims to the largest."""
    pairs = pd.DataFrame({"claim": claims, "fact": facts}).dropna().sort_values("claim", kind="stable")
    return pairs.groupby(np.arange(len(pairs)) * _GROUPS // max(len(pairs), 1))


def _look(name: str) -> dict[str, Any]:
    return dict(zip(("color", "marker"), _LOOKS[name]))


def _logarithmic(axes: Axes, ticks: tuple[int, ...]) -> None:
    axes.set_xscale("log")
    axes.xaxis.set(
        major_locator=LogLocator(subs=ticks), major_formatter="{x:g}", minor_formatter=NullFormatter()
    )
