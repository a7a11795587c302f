"""The appearance stage: the thesis's models side by side (§5.1.2), and the proposals that it never tested."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field, field_validator

from pslib.data.dataset import Dataset
from pslib.data.pictures import read_people
from pslib.evaluation.measures import Interval
from pslib.evaluation.trials import Scores, Trial, run_trials
from pslib.model import Model
from pslib.settings import Section, Settings
from pslib.workbench.comparing import SHIPPED, applies, listed, milliseconds, points, share, try_model
from pslib.workbench.show import percent
from pslib.workbench.sources import Data

BASELINE, PRIOR, MEAN_POSE = "As in params.yaml", "Blind: the prior", "Blind: the mean pose"
NOT_APPLICABLE = "not applicable"
_CLEAR_RATIO = 1.2  # times of one program differ by less than this on a busy machine

PROPOSALS: dict[str, tuple[str, dict[str, Any]]] = {
    "variable_width": ("Variable-width templates (§3.6)", {}),
    "chi_square": ("Mixing by a chi-square test (§4.3.2)", {"lambda_mixing": "chi_square"}),
    "parametric": ("Gaussian and von Mises priors (§2.3.3)", {"prior": "parametric"}),
    "pyramid": ("Box-pyramid convolution (§2.4.3)", {"pyramid_levels": 4}),
    "coarse_to_fine": ("Coarse-to-fine search (§3.5)", {"coarse_to_fine": True}),
    "occlusion": ("A hidden state for each part (§4.3.1)", {"occlusion": 0.05}),
    "ratio": ("Likelihood ratio as the density", {"density": "ratio"}),
    "view_choice": ("Views weighed by their evidence", {"view_choice": "posterior"}),
    "root_scale": ("A prior on the torso's foreshortening", {"root_scale": "learned"}),
}


class Params(Section):
    models: tuple[str, ...] = Field(("a", "b", "c", "d", "e", "skin", "d+skin", SHIPPED), min_length=1)
    proposals: tuple[str, ...] = tuple(PROPOSALS)
    folds: int = Field(10, ge=2, le=100)
    generated_people: int = Field(24, ge=10)
    generated_folds: int = Field(4, ge=2, le=100)

    @field_validator("proposals")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in PROPOSALS]:
            raise ValueError(f"there is no proposal {unknown[0]!r}; choose from {', '.join(PROPOSALS)}")
        return names


class Effect(NamedTuple):
    """A proposal against the baseline, on the same people."""

    pose: Interval  # the change in the chosen pose's strict PCP
    samples: Interval  # the change in the share of people with a wholly right sample
    time: float  # the ratio of the medians

    @property
    def verdict(self) -> str:
        """On accuracy alone, which is the same in every run."""
        better = self.pose.low > 0 or self.samples.low > 0
        worse = self.pose.high < 0 or self.samples.high < 0
        return [["no clear effect", "hurts"], ["helps", "mixed"]][better][worse]

    @property
    def pace(self) -> str:
        return "slower" if self.time > _CLEAR_RATIO else "faster" if self.time < 1 / _CLEAR_RATIO else ""


def model_settings(names: tuple[str, ...], settings: Settings, data: Data) -> dict[str, Settings]:
    """The listed models that learn from labels, and apply to this data."""
    models = {name: settings.changed({"appearance": name}) for name in names if name != SHIPPED}
    return {name: own for name, own in models.items() if applies(own.appearance, data)}


def proposal_settings(names: tuple[str, ...], baseline: Settings) -> dict[str, Settings]:
    """Those that would change nothing are left out: they are in use, or there is no chamfer to replace."""
    widened = ["variable_width" if name == "chamfer" else name for name in baseline.appearance]
    changed = {name: baseline.changed(PROPOSALS[name][1] or {"appearance": widened}) for name in names}
    return {name: settings for name, settings in changed.items() if settings != baseline}


def cross_validate(
    dataset: Dataset,
    folds: int,
    baseline: Settings,
    models: dict[str, Settings],
    proposals: dict[str, Settings],
) -> tuple[dict[str, Scores], dict[str, Effect]]:
    """The scores of the models and of the blind baselines, and the effect of each proposal."""
    trials = {("model", name): Trial(settings, "true") for name, settings in models.items()}
    trials["model", PRIOR] = Trial(baseline, "true", "prior")
    trials["model", MEAN_POSE] = Trial(baseline, "true", "mean_pose")
    for name, settings in ({BASELINE: baseline} | proposals).items():
        trials["proposal", name] = Trial(settings, "true")
    runs = run_trials(dataset, folds, trials)
    effects = {name: effect(runs["proposal", BASELINE], runs["proposal", name]) for name in proposals}
    return {name: scores for (kind, name), scores in runs.items() if kind == "model"}, effects


def effect(before: Scores, after: Scores) -> Effect:
    return Effect(
        before.share(after.pcp - before.pcp),
        before.share(1.0 * after.best_within(0) - before.best_within(0)),
        milliseconds(after) / milliseconds(before),
    )


def unpolished(shipped: Model, settings: Settings) -> Model:
    """Its evidence and its tree alone, with as many samples as the other models get."""
    return shipped.with_settings({"samples": settings.samples, "network.polish": False})


def shipped_scores(shipped: Model, dataset: Dataset, background: np.ndarray | None) -> Scores:
    people = list(read_people(dataset))
    return try_model(shipped, dataset, people, background, samples=shipped.settings.samples).scores


def label(name: str) -> str:
    """`d` as the thesis writes it, `(d)`."""
    return "+".join(f"({one})" if len(one.strip("'′ ")) == 1 else one for one in name.split("+")).replace(
        "'", "′"
    )


def model_table(names: tuple[str, ...], runs: dict[str, Scores]) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    for name in (*names, PRIOR, MEAN_POSE):
        scores = runs.get(name)
        rows[label(name)] = (
            {"Strict PCP": NOT_APPLICABLE}
            if scores is None
            else {
                "Strict PCP": share(scores.share(scores.pcp)),
                "Chosen pose, ≤ 1 wrong": share(scores.share(scores.top_within(1))),
                "Best sample, all right": share(scores.share(scores.best_within(0))),
                "Time (ms)": np.nan if name in (PRIOR, MEAN_POSE) else milliseconds(scores),
            }
        )
    return pd.DataFrame(list(rows.values()), pd.Index(rows, name="Model"))


def models_in_words(runs: dict[str, Scores]) -> str:
    pcp = {name: scores.share(scores.pcp) for name, scores in runs.items()}
    trained = [name for name in runs if name not in (SHIPPED, PRIOR, MEAN_POSE)]
    sentences = []
    if trained:
        best = max(trained, key=lambda name: pcp[name].mean)
        ahead = [label(name) for name in trained if effect(runs[MEAN_POSE], runs[name]).pose.low > 0]
        sentences += [
            f"Of the models that learn from these labels, {label(best)} has the best strict PCP, "
            f"{percent(*pcp[best])}. The mean pose, which sees no image, has {percent(*pcp[MEAN_POSE])}, and "
            f"is clearly beaten by {listed(ahead, 'none of them')}."
        ]
    if {"d", "e"} <= runs.keys():
        change = effect(runs["d"], runs["e"])
        sentences += [
            f"The thesis saw almost no difference between (d) and (e), and chose (d) for its speed. Here (e) "
            f"differs from (d) by {points(change.pose)} points, and takes {change.time:.1f} times as long."
        ]
    if SHIPPED in runs:
        sentences += [f"The shipped evidence has {percent(*pcp[SHIPPED])}."]
    return " ".join(sentences)


def proposal_table(effects: dict[str, Effect]) -> pd.DataFrame:
    rows = [
        {
            "Proposal": PROPOSALS[name][0],
            "Strict PCP": points(one.pose),
            "Best sample, all right": points(one.samples),
            "Time (×)": one.time,
            "Verdict": ", ".join(filter(None, (one.verdict, one.pace))),
        }
        for name, one in effects.items()
    ]
    return pd.DataFrame(rows)


def proposals_in_words(effects: dict[str, Effect]) -> str:
    groups = {
        "helps": "Clearly more accurate",
        "hurts": "Clearly less accurate",
        "mixed": "Better on one measure and worse on the other",
        "no clear effect": "No clear effect on accuracy",
        "faster": "Faster",
        "slower": "Slower",
    }
    members = {
        key: [name for name, one in effects.items() if key in (one.verdict, one.pace)] for key in groups
    }
    return " ".join(
        f"{groups[key]}: {'; '.join(map(short_name, names)) or 'none'}."
        for key, names in members.items()
        if names or key == "helps"
    )


def short_name(proposal: str) -> str:
    title = PROPOSALS[proposal][0].partition(" (")[0]
    return title if title.startswith("Gaussian") else title[0].lower() + title[1:]
