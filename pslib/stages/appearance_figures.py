"""The appearance stage's figures."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from pslib.appearance.foreground import Foreground
from pslib.appearance.scored import BINS, LEVELS, ScoredSource, log_normal_density
from pslib.appearance.skin import Skin
from pslib.body.skeleton import Skeleton
from pslib.data.dataset import Person
from pslib.model import Model
from pslib.settings import LETTERS
from pslib.stages.appearance import PROPOSALS, Effect, label
from pslib.workbench.figures import gallery, show_picture, spaced
from pslib.workbench.style import BLACK, BLUE, GREY, ORANGE, RED, WIDTH

_BARS, _PLACEMENTS = 32, 10


def scored_sources(models: dict[str, Model]) -> dict[str, ScoredSource]:
    """Each source that measures a score, once, under its letter if it has one."""
    letters = {names[0]: f"{label(letter)} " for letter, names in LETTERS.items() if len(names) == 1}
    return {
        letters.get(source.name, "") + spaced(source.name): source
        for model in models.values()
        for source in model.estimator.sources
        if isinstance(source, ScoredSource)
    }


def shown_parts(skeleton: Skeleton) -> list[int]:
    """The torso and a lower leg, as in the thesis; of another skeleton, its first and last parts."""
    kinds = [part.kind for part in skeleton.parts]
    return [0, kinds.index("lower_leg") if "lower_leg" in kinds else len(kinds) - 1]


def histogram_figure(sources: dict[str, ScoredSource]) -> Figure:
    drawing, panels = plt.subplots(len(sources), 2, figsize=(WIDTH, 0.7 + 1.4 * len(sources)), squeeze=False)
    for row, (name, source) in zip(panels, sources.items()):
        body, fits = source.body, np.exp(log_normal_density(LEVELS, *source.log_normal()))
        for axes, part in zip(row, shown_parts(body.skeleton)):
            # Of a part with a trapezoid for each view, the one that most people have.
            template = max(body.template_of[:, part], key=lambda one: source.learned["true"][one].sum())
            _histograms(axes, source.learned["true"][template], source.learned["random"][template])
            if not isinstance(source, Skin):  # which uses the ratio of the histograms
                axes.plot(LEVELS, fits[template], "-", color=BLACK, linewidth=1.2, label="log-normal fit")
            axes.set_title(f"{name}: {spaced(body.templates[template])}")
        row[0].set_ylabel("density")
    for axes in panels[-1]:
        axes.set_xlabel("score")
    drawing.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return drawing


def pooled_figure(source: Foreground) -> Figure:
    drawing, axes = plt.subplots(figsize=(WIDTH, 2.3))
    _histograms(axes, source.learned["true"].sum(axis=0), source.learned["random"].sum(axis=0))
    axes.plot(LEVELS, np.exp(source.log_density()[0]), "-", color=BLACK, label="normal fit, with mean 0")
    axes.set(xlabel="share of the part that is background", ylabel="density")
    axes.legend(loc="upper center")
    return drawing


def separation(sources: dict[str, ScoredSource]) -> pd.DataFrame:
    """For each trapezoid and source: the percentage of (true, random) pairs that it orders rightly."""
    columns = {}
    for name, source in sources.items():
        shares = []
        for evidence, true, random in zip(source.table, source.learned["true"], source.learned["random"]):
            wins = (1 + np.sign(evidence[:, None] - evidence)) / 2
            shares.append(100 * true @ wins @ random / (true.sum() * random.sum()) if true.any() else np.nan)
        columns[name] = pd.Series(shares, map(spaced, source.body.templates))
    return pd.DataFrame(columns).rename_axis("Trapezoid")


def placements_figure(
    models: dict[str, Model], person: Person, image: np.ndarray, background: np.ndarray | None
) -> Figure:
    parts = shown_parts(next(iter(models.values())).skeleton)
    columns = max(len(models), 5)
    drawing, panels = gallery(2 * columns, columns)
    for column, (name, model) in enumerate(models.items()):
        for axes, part, title in zip(panels[column::columns], parts, (label(name), "")):
            show_picture(axes, image, person.box, title)
            outlines = top_placements(model, person, image, background, part)
            axes.add_collection(
                PolyCollection(list(outlines), facecolors="none", edgecolors=ORANGE, linewidths=0.6), False
            )
    return drawing


def top_placements(
    model: Model, person: Person, image: np.ndarray, background: np.ndarray | None, part: int
) -> np.ndarray:
    """(10, 4, 2): the outlines, in the picture, of the part's states with the most evidence."""
    structure = model.estimator
    body, window = structure.body, structure.window(image, person.box, background)
    template = body.template_of[0, part]
    evidence = structure.evidence(window)[template]
    # Densities are level near a perfect score, so ties are broken at random and not by position.
    shuffled = np.random.default_rng(0).permutation(evidence.size)
    best = shuffled[np.argsort(-evidence.ravel()[shuffled], kind="stable")[:_PLACEMENTS]]
    states = np.transpose(np.unravel_index(best, evidence.shape))
    starts, ends = body.grid.segments(states, body.lengths[template])
    return window.to_picture(body.outlines(starts, ends, np.full(len(states), template)))


def effects_figure(effects: dict[str, Effect]) -> Figure:
    drawing, panels = plt.subplots(1, 2, figsize=(WIDTH, 0.9 + 0.27 * len(effects)), sharey=True)
    names = [PROPOSALS[name][0].partition(" (")[0] for name in effects]
    for column, (axes, title) in enumerate(zip(panels, ("strict PCP", "best sample, all right"))):
        mean, low, high = 100 * np.array([one[column] for one in effects.values()]).T
        axes.axvline(0, color=GREY, linewidth=1)
        axes.hlines(names, low, high, color=BLUE)
        axes.plot(mean, names, "o", color=BLUE)
        axes.set(title=title, xlabel="change (points)")
    panels[0].invert_yaxis()
    return drawing


def _histograms(axes: Axes, true: np.ndarray, random: np.ndarray) -> None:
    edges = np.linspace(0, 1, _BARS + 1)
    labelled, anywhere = (
        counts.reshape(_BARS, BINS // _BARS).sum(axis=1) * _BARS / max(counts.sum(), 1)
        for counts in (true, random)
    )
    axes.stairs(labelled, edges, fill=True, color=BLUE, alpha=0.55, label="true placements")
    axes.stairs(anywhere, edges, color=RED, linestyle="--", linewidth=1.2, label="random placements")
    axes.set(xlim=(0, 1), ylim=(0, 1.15 * max(labelled.max(), anywhere.max())))
