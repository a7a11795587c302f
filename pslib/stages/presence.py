"""The stage `presence`: tell boxes that hold a person from boxes that do not (thesis §5.2.2)."""

from functools import cache, partial
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pydantic import Field
from scipy.stats import rankdata
from sklearn.metrics import roc_curve

from pslib.body.skeleton import HUMAN
from pslib.data.pictures import read_pictures
from pslib.evaluation.measures import Interval
from pslib.evaluation.out_of_fold import Unseen, each_picture
from pslib.evaluation.presence import (
    HALVES,
    PERSON,
    SHIFTED,
    WRONG_SIZES,
    boxes_for,
    holds_someone,
    presence_scores,
)
from pslib.model import load
from pslib.settings import Section, Settings
from pslib.workbench.figures import draw_box, draw_sticks, gallery, show_picture
from pslib.workbench.sources import Data
from pslib.workbench.style import BLUE, GREEN, GREY, RED, WIDTH

NAMES = {
    "thesis": "thesis's score",
    "log_evidence": "log evidence",
    "merit": "search merit",
    "foreground_share": "foreground share",
}
BLIND = "foreground_share"
ALL, UNLABELLED, EMPTY, HARDER = "shifted, all", "shifted, no label", "shifted, nobody", "harder, all"
_RESAMPLES = 300
_shipped = cache(load)


class Params(Section):
    folds: int = Field(10, ge=2)
    find_unlabelled: bool = True


def score_boxes(data: Data, settings: Settings, params: Params) -> pd.DataFrame:
    """A row for each box. `labelled` and `unlabelled` say whether it holds such a person."""
    # Generated scenes label everyone, and the shipped model knows only humans.
    look = params.find_unlabelled and not data.generated and data.sample.skeleton == HUMAN
    rows = each_picture(partial(_score_picture, data, look), data.sample, settings, params.folds)
    return pd.DataFrame([row for picture in rows for row in picture])


def _score_picture(data: Data, look: bool, unseen: Unseen) -> list[dict[str, Any]]:
    picture, image, block, structure, _ = unseen
    assert data.background is not None
    labels = [one.box for one in data.everyone.people if one.picture == picture]
    # The network is given no background, so that it shares no mistake with the scores that it checks.
    others = _shipped().find_boxes(image) if look else []
    rows = []
    for number, person in enumerate(data.sample.people):
        if person.picture == picture:
            for kind, box in boxes_for(person, image.shape[1], structure.settings.seed):
                scores, pose = presence_scores(structure, image, box, data.background)
                holds = {"labelled": holds_someone(box, labels), "unlabelled": holds_someone(box, others)}
                rows.append(
                    {"person": number, "block": block, "kind": kind, "box": box, "pose": pose}
                    | scores
                    | holds
                )
    return rows


def negatives(boxes: pd.DataFrame) -> dict[str, pd.Series]:
    """Which rows belong to each set of false boxes."""
    shifted, harder = boxes.kind == SHIFTED, [*HALVES, *WRONG_SIZES]
    return {
        ALL: shifted,
        UNLABELLED: shifted & ~boxes.labelled,
        EMPTY: shifted & ~boxes.labelled & ~boxes.unlabelled,
        HARDER: boxes.kind.isin(harder),
        **{kind: boxes.kind == kind for kind in harder},
    }


def auc(scores: np.ndarray, true: np.ndarray) -> float:
    """The chance that a true box outscores a false one. Unlike scikit-learn's, it takes infinite scores."""
    if true.all() or not true.any():
        return np.nan
    return float((rankdata(scores)[true].mean() - (true.sum() + 1) / 2) / (~true).sum())


def auc_interval(boxes: pd.DataFrame, false: pd.Series, score: str) -> Interval:
    """With a 95% bootstrap interval over blocks."""
    rows = boxes[false | (boxes.kind == PERSON)]
    scores, true = rows[score].to_numpy(), (rows.kind == PERSON).to_numpy()
    if np.isnan(whole := auc(scores, true)):
        return Interval(np.nan, np.nan, np.nan)
    blocks, random = list(rows.groupby("block").indices.values()), np.random.default_rng(0)
    draws = random.integers(len(blocks), size=(_RESAMPLES, len(blocks)))
    chosen = (np.concatenate([blocks[block] for block in draw]) for draw in draws)
    return Interval(whole, *np.nanquantile([auc(scores[one], true[one]) for one in chosen], [0.025, 0.975]))


def auc_table(boxes: pd.DataFrame) -> pd.DataFrame:
    rows = {}
    for name, false in negatives(boxes).items():
        used = boxes[false | (boxes.kind == PERSON)]
        areas = {
            label: auc(used[key].to_numpy(), (used.kind == PERSON).to_numpy()) for key, label in NAMES.items()
        }
        rows[name] = {"boxes": int(false.sum())} | areas
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("false boxes")


def with_interval(area: Interval) -> str:
    return f"{area.mean:.3f} ({area.low:.3f}–{area.high:.3f})"


def score_figure(boxes: pd.DataFrame) -> Figure:
    sets = negatives(boxes)
    groups = {
        "person": (boxes.kind == PERSON, BLUE, "s"),
        "shifted, nobody": (sets[EMPTY], RED, "o"),
        "shifted onto another person": (sets[ALL] & ~sets[EMPTY], GREEN, "^"),
    }
    drawing, panels = plt.subplots(2, sharex=True, figsize=(WIDTH, 4.4))
    for axes, score in zip(panels, ("thesis", "log_evidence")):
        for label, (rows, colour, marker) in groups.items():
            axes.scatter(
                boxes.person[rows],
                boxes[score][rows],
                s=9,
                c=colour,
                marker=marker,
                linewidths=0,
                label=label,
            )
        axes.set_ylabel(f"{NAMES[score]} (nats)")
    panels[1].set_xlabel("person, in time order")
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, markerscale=2)
    return drawing


def roc_figure(boxes: pd.DataFrame, names: dict[str, str], least_true: float = 0.0) -> Figure:
    """A panel for each of these sets of false boxes, with its title."""
    drawing, panels = plt.subplots(1, len(names), sharey=True, figsize=(WIDTH, 3.3))
    sets = negatives(boxes)
    for axes, (name, title) in zip(panels, names.items()):
        _draw_curves(axes, boxes[sets[name] | (boxes.kind == PERSON)])
        axes.set(title=title, xlabel="false boxes accepted", xlim=(-0.01, 1 - least_true))
    panels[0].set(ylabel="people accepted", ylim=(least_true, 1.005))
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(NAMES))
    return drawing


def _draw_curves(axes: Axes, rows: pd.DataFrame) -> None:
    if (true := rows.kind == PERSON).all():
        return
    for score, label in NAMES.items():
        false_rate, true_rate, _ = roc_curve(true, rankdata(rows[score]))
        (line,) = axes.plot(false_rate, true_rate, label=label)
        if score == BLIND:
            line.set(color=GREY, linestyle=":")


def hardest_figure(boxes: pd.DataFrame, data: Data, choices: list[tuple[str, str]], count: int = 6) -> Figure:
    """For each (set, score), a row of the false boxes that score highest."""
    drawing, panels = gallery(count * len(choices), count)
    sets, shown = negatives(boxes), []
    for line, (name, score) in enumerate(choices):
        hardest = boxes[sets[name]].nlargest(count, score).to_dict("records")
        shown += [(row, row[score], axes) for row, axes in zip(hardest, panels[line * count :])]
    shown.sort(key=lambda one: one[0]["person"])  # so that a video is decoded once
    images = read_pictures(data.sample.people[row["person"]].picture for row, _, _ in shown)
    for (row, score, axes), (_, image) in zip(shown, images):
        show_picture(axes, image, row["box"], f"{row['kind']}: {score:.0f}")
        draw_box(axes, row["box"])
        draw_sticks(axes, data.sample.skeleton, row["pose"], 1.0)
    return drawing
