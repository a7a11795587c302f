"""The body stage: trapezoids and priors, fitted to the whole sample (thesis §4.2.1 and §4.3.2)."""

import math
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pslib.appearance.examples import Examples
from pslib.body.boxes import joint_box
from pslib.body.grid import ROW
from pslib.body.shapes import Body
from pslib.data.pictures import read_people
from pslib.errors import InputError
from pslib.inference.posterior import Posterior
from pslib.settings import Section
from pslib.structure import Structure
from pslib.workbench.figures import draw_trapezoids, gallery, show_picture, spaced
from pslib.workbench.style import BLACK, BLUE, GREY, RED, SKY, WIDTH

_THESIS_PART = "right_upper_leg"


class Params(Section):
    part: str | None = None


def fit(examples: Examples, **changes: object) -> Structure:
    """A body and a prior, with no source of evidence."""
    settings = examples.settings.changed(changes)
    learned = Structure.learn_geometry(replace(examples, settings=settings), settings)
    return Structure(examples.dataset.skeleton, settings.model_copy(update={"appearance": ()}), learned)


def seen_lengths(examples: Examples, body: Body) -> list[np.ndarray]:
    """For each trapezoid, the lengths of the visible parts that use it, in grid pixels."""
    keypoints, views = examples.keypoints_and_views()
    starts, ends = body.skeleton.segments(keypoints)
    lengths = np.linalg.norm(ends - starts, axis=-1)
    templates = np.where(np.isnan(lengths), -1, body.template_of[views])
    return [lengths[templates == template] for template in range(len(body.templates))]


def trapezoid_table(examples: Examples, body: Body) -> pd.DataFrame:
    seen, cut = seen_lengths(examples, body), examples.settings.lambda_length
    columns = {
        "Visible parts": [len(one) for one in seen],
        "Cut as foreshortened (%)": [
            100 * (one < cut * one.mean()).mean() if len(one) else np.nan for one in seen
        ],
        "Length (px)": body.lengths,
        "Width (px)": body.widths,
    }
    return pd.DataFrame(columns, index=pd.Index(map(spaced, body.templates), name="Trapezoid"))


def lengths_figure(examples: Examples, body: Body) -> Figure:
    rows = math.ceil(len(body.templates) / 4)
    drawing, panels = plt.subplots(rows, 4, figsize=(WIDTH, 1.6 * rows + 0.6), squeeze=False)
    for axes, name, seen, length in zip(
        panels.flat, body.templates, seen_lengths(examples, body), body.lengths
    ):
        axes.hist(seen, bins=16, color=SKY)
        cut = examples.settings.lambda_length * seen.mean() if len(seen) else np.nan
        axes.axvline(cut, color=RED, linestyle="--", label="cut")
        axes.axvline(length, color=BLACK, label="fitted length")
        axes.set_title(spaced(name))
    for axes in panels.flat[len(body.templates) :]:
        axes.set_axis_off()
    drawing.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    drawing.supxlabel("labelled length (grid px)", fontsize="medium")
    drawing.supylabel("parts", fontsize="medium")
    return drawing


def snapping_errors(examples: Examples, body: Body) -> np.ndarray:
    """How far each visible joint moves, in grid pixels, when its parts take their nearest states."""
    keypoints, views = examples.keypoints_and_views()
    errors = np.linalg.norm(_snapped(body, keypoints, views) - keypoints, axis=-1)
    return errors[np.isfinite(errors)]


def fitted_figure(examples: Examples, body: Body) -> Figure:
    few = examples.at_most(12)
    drawing, panels = gallery(len(few.dataset.people))
    for axes, (person, window, keypoints, view), (_, image) in zip(panels, few, read_people(few.dataset)):
        show_picture(axes, image, person.box, body.views[view])
        draw_trapezoids(axes, body, window.to_picture(_snapped(body, keypoints, view)), window.scale, view)
        x, y = window.to_picture(keypoints).T
        axes.scatter(x, y, s=9, color=BLUE, edgecolors="white", linewidths=0.5, zorder=3)
    return drawing


def chosen_part(body: Body, name: str | None) -> int:
    """A part that has a parent: the named one, or the thesis's, or the skeleton's last."""
    names = [part.name for part in body.skeleton.parts]
    if name is None:
        return names.index(_THESIS_PART) if _THESIS_PART in names else len(names) - 1
    if name not in names[1:]:
        raise InputError(f"body.part: {name!r} has no joint; choose from {', '.join(names[1:])}")
    return names.index(name)


def joint_figure(examples: Examples, structure: Structure, part: int) -> Figure:
    """For the last view, in which a person faces right."""
    grid = structure.body.grid
    observed, allowed = (fit(examples, lambda_mixing=share, pyramid_levels=0).prior for share in (0, 1))
    panels = {
        "across": ("x (grid px)", grid.step),
        "down": ("y (grid px)", grid.step),
        "turn": ("orientation (degrees)", 360 / grid.orientations),
        "stretch": ("foreshortening (steps)", 1),
    }
    drawing, grid_of_axes = plt.subplots(2, 2, figsize=(WIDTH, 4.2))
    for axes, (name, (label, unit)) in zip(grid_of_axes.flat, panels.items()):
        seen, flat, mixed = (getattr(prior, name)[-1, part] for prior in (observed, allowed, structure.prior))
        if name == "turn":
            seen, flat, mixed = map(np.fft.fftshift, (seen, flat, mixed))
        axes.bar(_centred(seen) * unit, seen, width=0.85 * unit, color=SKY, label="labels")
        axes.plot(_centred(flat) * unit, flat, "--", drawstyle="steps-mid", color=GREY, label="constraint")
        axes.plot(_centred(mixed) * unit, mixed, "o", color=BLACK, label="prior")
        axes.set(xlabel=f"difference in {label}", ylabel="probability")
        axes.locator_params(axis="x", integer=True)
    drawing.legend(*grid_of_axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return drawing


def prior_figure(structure: Structure, count: int = 8) -> Figure:
    body, prior = structure.body, structure.prior
    cells = 3 * body.grid.person_height // body.grid.step  # room for any pose round a root in the middle
    evidence = np.zeros((*body.planes, cells, cells), np.float32)
    samples = Posterior(prior, evidence).sample(200 * count, 0, "prior")
    middle = np.abs(samples.states[:, 0, ROW:] - cells / 2).max(axis=1) < cells / 6
    poses = body.keypoints(samples.states, samples.views)
    drawing, panels = gallery(count * len(body.views), columns=count)
    for view, name in enumerate(body.views):
        panels[view * count].set_title(name, loc="left")
        for axes, pose in zip(panels[view * count :], poses[middle & (samples.views == view)][:count]):
            left, top, width, height = joint_box(pose)
            draw_trapezoids(axes, body, pose - [left + width / 2, top + height / 2], 1.0, view)
            reach = 0.62 * body.grid.person_height
            axes.set(xlim=(-reach / 1.5, reach / 1.5), ylim=(reach, -reach), aspect="equal")
    return drawing


def _snapped(body: Body, keypoints: np.ndarray, views: np.ndarray | int) -> np.ndarray:
    """Each part at its nearest state. NaN for a joint that moves with a hidden part's arbitrary state."""
    states = body.states(keypoints, views)
    shifted = states.copy()
    shifted[body.skeleton.hidden_parts(np.isnan(keypoints[..., 0])), ROW:] += 1
    snapped = body.keypoints(states, views)
    return np.where(snapped == body.keypoints(shifted, views), snapped, np.nan)


def _centred(table: np.ndarray) -> np.ndarray:
    return np.arange(len(table)) - len(table) // 2
