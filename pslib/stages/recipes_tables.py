"""The recipes stage's tables, and its findings in words."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from pslib.body.boxes import box_size
from pslib.body.skeleton import Skeleton
from pslib.data.dataset import Dataset
from pslib.evaluation.measures import Interval, constant_radii
from pslib.evaluation.trials import Scores
from pslib.stages.recipes import MEAN_POSE
from pslib.workbench.comparing import SHIPPED, Outcome, listed, milliseconds, points, share
from pslib.workbench.figures import spaced
from pslib.workbench.params import project_root
from pslib.workbench.show import percent


def committed(name: str) -> pd.DataFrame:
    """A table of real-data results that a benchmark wrote."""
    return pd.read_csv(project_root() / "benchmarks" / "results" / f"{name}.csv")


def pcp(scores: Scores) -> Interval:
    return scores.share(scores.pcp)


def accuracy_table(outcomes: Mapping[str, Outcome], judged: list[int]) -> pd.DataFrame:
    rows = {
        name: _accuracy(one.scores, judged) | {"Time (ms)": milliseconds(one.scores)}
        for name, one in outcomes.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Model")


def part_table(outcomes: Mapping[str, Outcome], skeleton: Skeleton) -> pd.DataFrame:
    """Strict PCP in percent, with left and right together."""
    kinds = np.array([spaced(part.kind or part.name) for part in skeleton.parts])
    columns = {
        name: 100 * pd.DataFrame(one.scores.pcp).mean().groupby(kinds, sort=False).mean()
        for name, one in outcomes.items()
    }
    return pd.DataFrame(columns).rename_axis("Part")


def accuracy_in_words(outcomes: Mapping[str, Outcome], parts: pd.DataFrame) -> str:
    blind = outcomes[MEAN_POSE].scores
    models = {name: one.scores for name, one in outcomes.items() if name != MEAN_POSE}
    best = max(models, key=lambda name: pcp(models[name]).mean)
    ahead = [f"“{name}”" for name, one in models.items() if blind.share(one.pcp - blind.pcp).low > 0]
    return (
        f"The most accurate is “{best}”, with a strict PCP of {percent(*pcp(models[best]))} in "
        f"{milliseconds(models[best]):.1f} ms. Its weakest part is the {parts[best].idxmin()}, at "
        f"{parts[best].min():.0f}%. The mean pose has {percent(*pcp(blind))}, and is clearly beaten by "
        f"{listed(ahead, 'no model')}."
    )


def ladder_table(rungs: Mapping[str, Scores], judged: list[int]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(
        {name: _accuracy(one, judged) for name, one in rungs.items()}, orient="index"
    )
    table.insert(1, "Gain", pd.Series({name: points(gain) for name, gain in gains(rungs).items()}))
    return table.rename_axis("Step")


def gains(rungs: Mapping[str, Scores]) -> dict[str, Interval]:
    """Each rung's strict PCP less that of the rung before, person by person."""
    return {name: one.share(one.pcp - before.pcp) for (_, before), (name, one) in pairwise(rungs.items())}


def ladder_in_words(name: str, rungs: Mapping[str, Scores]) -> str:
    (_, tree), *steps = gains(rungs).items()
    _, plain, *_, last = rungs.values()
    helpful = [step.removeprefix("+ ") for step, gain in steps if gain.low > 0]
    harmful = [step.removeprefix("+ ") for step, gain in steps if gain.high < 0]
    return (
        f"For “{name}”, the tree adds {points(tree)} points of strict PCP, and the later steps together "
        f"{points(last.share(last.pcp - plain.pcp))}. "
        f"Steps that clearly help: {'; '.join(helpful) or 'none'}."
        + (f" Steps that clearly hurt: {'; '.join(harmful)}." if harmful else "")
    )


def label_table(runs: pd.DataFrame) -> pd.DataFrame:
    """The mean over the seeds, with the lowest and highest."""
    cells = runs.groupby(["labels", "model"], sort=False)["pcp"].agg(
        lambda own: f"{own.mean():.1f} ({own.min():.0f}–{own.max():.0f})"
    )
    return cells.unstack()[runs["model"].unique()].rename_axis(index="Labels", columns=None)


def labels_in_words(runs: pd.DataFrame, shipped: float | None) -> str:
    means = runs.groupby(["model", "labels"], sort=False)["pcp"].mean()
    fewest, most = runs["labels"].min(), runs["labels"].max()
    moves = (
        f"“{name}” from {means[name, fewest]:.0f}% to {means[name, most]:.0f}%"
        for name in runs["model"].unique()
    )
    unlabelled = "" if shipped is None else f" With no labels at all, the {SHIPPED} model has {shipped:.0f}%."
    return f"Going from {fewest} labels to {most} takes {listed(moves)}.{unlabelled}"


def actor_table(runs: pd.DataFrame) -> pd.DataFrame:
    table = runs.pivot(index=["actor", "people"], columns="model", values="pcp")[runs["model"].unique()]
    people = table.index.get_level_values("people")
    table.loc[("all", people.to_numpy().sum()), :] = np.average(table, axis=0, weights=people)
    return table.rename_axis(index=["Actor left out", "People"], columns=None)


def relative(outcome: Outcome, test: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """(N, K) errors and radii, as shares of each person's size."""
    sizes = np.array([[box_size(person.box)] for person in test.people])
    return outcome.errors / sizes, outcome.radii / sizes


def held(outcome: Outcome) -> Interval:
    """The share of labelled joints that lie within their radius."""
    return outcome.scores.share(np.where(np.isnan(outcome.errors), np.nan, outcome.errors <= outcome.radii))


def calibration_table(outcomes: Mapping[str, Outcome], test: Dataset) -> pd.DataFrame:
    rows = {}
    for name, outcome in outcomes.items():
        errors, radii = relative(outcome, test)
        rows[name] = {
            "Joints held": share(held(outcome)),
            "Mean radius": 100 * np.nanmean(radii),
            "Constant radius": 100 * np.nanmean(constant_radii(errors)),
            "Mean score": 100 * np.nanmean(outcome.claimed),
            "Strict PCP": 100 * pcp(outcome.scores.only_found()).mean,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("Model")


def calibration_in_words(outcomes: Mapping[str, Outcome], table: pd.DataFrame) -> str:
    sentences = []
    for name, outcome in outcomes.items():
        within, ratio = held(outcome), table["Mean radius"][name] / table["Constant radius"][name]
        verdict = "too wide" if within.low > 0.9 else "too narrow" if within.high < 0.9 else "as promised"
        sentences.append(
            f"The radii of “{name}” hold {percent(*within)} of joints ({verdict}), and are {ratio:.2f} times "
            "the constant ones."
        )
    return " ".join(sentences)


def hidden_in_words(outcomes: Mapping[str, Outcome], test: Dataset) -> str:
    """Each joint is compared with itself, as wrists are both often hidden and hard to place anyway."""
    ratios = []
    for name, outcome in outcomes.items():
        radii = pd.DataFrame(relative(outcome, test)[1])
        ratio = (radii / radii.mask(outcome.hidden).mean()).where(outcome.hidden).stack().mean()
        ratios.append(f"{ratio:.2f} for “{name}”")
    return f"A hidden joint's radius, over that of the same joint in view, is {listed(ratios)}."


def committed_table(learned: pd.DataFrame, peers: pd.DataFrame) -> pd.DataFrame:
    """Our recipes and the peers on each real set, with times as multiples of MediaPipe's."""
    ours = learned.assign(
        time=learned["ms"] / learned["mediapipe_ms"],
        shown=[share(Interval(*row / 100)) for row in learned[["pcp", "low", "high"]].to_numpy()],
    )
    both = pd.concat(
        [ours, peers.assign(shown=peers["pcp"].map("{:g}".format), peer=True)], ignore_index=True
    )
    return both.assign(peer=both["peer"].notna()).sort_values("set", ascending=False, kind="stable")


def committed_columns(both: pd.DataFrame) -> pd.DataFrame:
    names = {"set": "Set", "model": "Model", "trained_on": "Learned from", "box": "Box"}
    names |= {"shown": "Strict PCP", "time": "Time (×)"}
    shown = both.assign(box=both["box"].map({True: "true", False: "none"}))
    return shown[list(names)].rename(columns=names).reset_index(drop=True)


def committed_thesis_measure(both: pd.DataFrame) -> pd.DataFrame:
    names = {
        "model": "Model",
        "trained_on": "Learned from",
        "all_right": "All right",
        "one_wrong": "≤ 1 wrong",
    }
    return both[list(names)].dropna().rename(columns=names).reset_index(drop=True)


def _accuracy(scores: Scores, judged: list[int]) -> dict[str, str | float]:
    some = scores.of_parts(judged)
    return {
        "Strict PCP": share(pcp(scores)),
        "All right": share(some.share(some.top_within(0))),
        "≤ 1 wrong": share(some.share(some.top_within(1))),
    }
