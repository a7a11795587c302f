"""The sweep stage: one parameter at a time moves away from `model`."""

import math
from typing import Any, Self

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field, model_validator

from pslib.data.dataset import Dataset
from pslib.evaluation.crossvalidation import Boxes
from pslib.evaluation.trials import Scores, Trial, run_trials
from pslib.settings import Section, Settings
from pslib.stages.boxes import BoxChoice
from pslib.workbench.params import flatten
from pslib.workbench.style import COLOURS, GREY, WIDTH

MEASURES = {"top": "top sample: parts right", "best": "best sample: people with all right"}
_MARKERS = "osD^vP*"

Sweep = dict[str, dict[str, Scores]]  # parameter -> its value, as text -> scores


class Params(Section):
    folds: int = Field(5, ge=2, le=100)
    boxes: BoxChoice = "detected"
    values: dict[str, Any] = Field({})  # shaped like `model`, with a list in place of each value

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        for name, values in flatten(self.values).items():
            if not isinstance(values, list):
                raise ValueError(f"values.{name}: expected a list of the values to try")
            for value in values:
                Settings().changed({name: value})
        return self


def run_sweep(dataset: Dataset, settings: Settings, options: Params, boxes: Boxes) -> tuple[Scores, Sweep]:
    """The scores of `settings`, and of each swept value. Every curve includes the value in `settings`."""
    trials: dict[tuple[str, str] | None, Trial] = {None: Trial(settings, boxes)}
    for name, values in flatten(options.values).items():
        points = [settings, *(settings.changed({name: value}) for value in values)] if values else []
        for point in sorted(points, key=lambda one: _order(_value(one, name))):
            trials[name, _text(_value(point, name))] = Trial(point, boxes)
    scores, sweep = run_trials(dataset, options.folds, trials), dict[str, dict[str, Scores]]()
    for key in filter(None, scores):
        sweep.setdefault(key[0], {})[key[1]] = scores[key]
    return scores[None], sweep


def sweep_table(base: Scores, sweep: Sweep) -> pd.DataFrame:
    """Percentages with their intervals. A gain is paired: the same people, against `base`."""
    rows = []
    for name, points in sweep.items():
        for value, scores in points.items():
            row: dict[str, Any] = {"parameter": name, "value": value, "current": scores is base}
            ours, theirs = _measures(scores), _measures(base)
            for measure in MEASURES:
                for key, values in (
                    (measure, ours[measure]),
                    (f"{measure}_gain", ours[measure] - theirs[measure]),
                ):
                    row |= zip((key, f"{key}_low", f"{key}_high"), 100 * np.array(scores.share(values)))
            rows.append(row | {"ms": 1000 * pd.Series(scores.seconds).median()})
    return pd.DataFrame(rows)


def curves_figure(table: pd.DataFrame) -> Figure:
    groups = table.groupby("parameter", sort=False)
    rows = math.ceil(len(groups) / 4)
    drawing, panels = plt.subplots(rows, 4, figsize=(WIDTH, 2.1 * rows + 0.3), sharey=True, squeeze=False)
    for axes, (name, points) in zip(panels.flat, groups):
        places = np.arange(len(points))
        axes.axvline(places[points["current"]][0], color=GREY, linestyle=":")
        for (measure, label), colour, marker in zip(MEASURES.items(), COLOURS, _MARKERS):
            axes.plot(places, points[measure], color=colour, marker=marker, label=label)
            low, high = points[f"{measure}_low"], points[f"{measure}_high"]
            axes.fill_between(places, low, high, color=colour, alpha=0.18, linewidth=0)
        axes.set_xticks(places, [value.replace("/", "\n") for value in points["value"]], fontsize=7.5)
        axes.set(title=name, ylim=(0, 100))
    for axes in panels.flat[len(groups) :]:
        axes.set_axis_off()
    for axes in panels[:, 0]:
        axes.set_ylabel("%")
    drawing.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return drawing


def cost_figure(table: pd.DataFrame) -> Figure:
    """Only the parameters that set the size of the search, if any was swept."""
    costly = table[table["parameter"].str.match(r"grid\.|samples$")]
    drawing, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.4), sharex=True)
    for axes, (measure, label) in zip(panels, MEASURES.items()):
        groups = (costly if len(costly) else table).groupby("parameter", sort=False)
        for number, (name, points) in enumerate(groups):
            axes.plot(points["ms"], points[measure], marker=_MARKERS[number % len(_MARKERS)], label=name)
        current = table[table["current"]].iloc[0]
        axes.plot(
            current["ms"], current[measure], "o", color="black", fillstyle="none", ms=11, label="current"
        )
        axes.set(xlabel="CPU time for one person (ms)", ylabel=f"{label} (%)", xlim=0)
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return drawing


def verdict(table: pd.DataFrame, measure: str) -> str:
    """The values whose paired interval lies wholly to one side of zero, the largest changes first."""

    def listed(rows: pd.DataFrame) -> str:
        rows = rows.sort_values(f"{measure}_gain", key=abs, ascending=False)
        names = [
            f"{row.parameter} = {row.value} ({row[f'{measure}_gain']:+.1f})" for _, row in rows.iterrows()
        ]
        return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")

    better, worse = (
        listed(table[table[f"{measure}_gain_low"] > 0]),
        listed(table[table[f"{measure}_gain_high"] < 0]),
    )
    return (f"Clearly better, in points: {better}. " if better else "No value is clearly better. ") + (
        f"Clearly worse: {worse}." if worse else "None is clearly worse."
    )


def _measures(scores: Scores) -> dict[str, np.ndarray]:
    return {"top": scores.chosen.astype(float), "best": scores.best_within(0).astype(float)}


def _value(settings: Settings, name: str) -> Any:
    return flatten(settings.model_dump())[name]


def _order(value: Any) -> tuple[bool, float]:
    """Numbers by size and lists by length; words come last."""
    size = len(value) if isinstance(value, tuple) else value
    return (False, size) if isinstance(size, int | float) else (True, 0)


def _text(value: Any) -> str:
    if isinstance(value, tuple):
        return "/".join(map(_text, value))
    return f"{value:g}" if isinstance(value, float) else str(value)
