"""The timing stage: the thesis's table 5.1 (§5.2.4), and one person beside MediaPipe."""

import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from time import process_time
from typing import NamedTuple

import cv2
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from pydantic import Field
from scipy.stats import linregress

from pslib import parallel
from pslib.appearance.window import Window
from pslib.body.boxes import box_size, grow
from pslib.data.dataset import Person
from pslib.evaluation.timing import MediaPipeTimes, cpu_seconds_each, mediapipe_seconds
from pslib.inference.posterior import Posterior
from pslib.model import Model
from pslib.settings import Section, Settings
from pslib.structure import Structure
from pslib.workbench.style import BLACK, BLUE, COLOURS, WIDTH

# Table 5.1: rows and columns that give its numbers of states, and its seconds for appearance and sampling.
THESIS = [
    ((32, 15), 6, 6),
    ((48, 76), 54, 39),
    ((55, 87), 71, 54),
    ((65, 101), 97, 72),
    ((77, 122), 139, 100),
    ((97, 152), 215, 152),
]
_PLANES, _FRAME = 32 * 3, (752, 480)  # the thesis's orientations times foreshortenings, and its pictures
STEPS = ("Picture", "Appearance", "Messages", "Sampling", "Selection")

People = list[tuple[Person, np.ndarray]]


class Params(Section):
    repeats: int = Field(4, ge=1, le=100)
    people: int = Field(12, ge=1, le=1000)
    models: tuple[str, ...] = ("a", "b", "c", "d", "e")


class Line(NamedTuple):
    """Seconds against states."""

    slope: float
    intercept: float
    r_squared: float
    exponent: float  # of the best power law; 1 is linear


def windows(
    settings: Settings, person: Person, image: np.ndarray, background: np.ndarray | None
) -> list[Window]:
    """The person's box, and then the whole picture at five scales. Another grid gets about as many states."""
    grid = settings.grid
    found: list[Window] = []
    frame, empty = (None if one is None else cv2.resize(one, _FRAME) for one in (image, background))
    for shape, _, _ in THESIS:
        cells = np.rint(np.array(shape) * (_PLANES / grid.orientations / len(grid.scales)) ** 0.5)
        down, across = (cells - 1) * grid.step
        if not found:
            (left, top, width, height), scale = person.box, grid.person_height / box_size(person.box)
            across, down = across / scale, down / scale
            region = left + (width - across) / 2, top + (height - down) / 2, across, down
            found.append(Window(image, person.box, background, grid, 0, region))
        else:
            scale = across / _FRAME[0]
            box = 0, 0, 1, grid.person_height / scale
            found.append(Window(np.asarray(frame), box, empty, grid, 0, (0, 0, _FRAME[0], down / scale)))
    return found


def step_seconds(structure: Structure, window: Window) -> np.ndarray:
    """The CPU time of each of `STEPS`."""
    settings = structure.settings
    window = replace(window, memo={}, planes=None if settings.occlusion else structure.prior.planes)
    marks = [process_time()]
    _ = window.rgb, structure.needs_background and window.difference
    marks.append(process_time())
    evidence = structure.evidence(window)
    marks.append(process_time())
    posterior = Posterior(structure.prior, evidence)
    _ = posterior.log_evidence
    marks.append(process_time())
    samples = posterior.sample(settings.samples, settings.seed, settings.view_choice)
    marks.append(process_time())
    structure.select(window, samples)
    return np.diff([*marks, process_time()])


def peak_bytes(call: Callable[[], object]) -> int:
    """The most that the call held at once, in Python's and NumPy's allocations."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def measure(structure: Structure, sizes: list[Window], repeats: int) -> pd.DataFrame:
    """By the number of states: each step's least milliseconds, their total, and the peak in megabytes."""
    rows: list[list[float]] = []
    with parallel.one_thread():
        for window in parallel.progress(sizes, len(sizes), "Timing"):
            run = partial(step_seconds, structure, window)
            if not rows:
                run()  # loads the kernels
            peak = peak_bytes(run)  # tracing slows a run, so this one is not timed
            steps = 1000 * np.min([run() for _ in range(repeats)], axis=0)
            rows.append([*steps, steps.sum(), peak / 1e6])
    states = pd.Index([window.states for window in sizes], name="States")
    return pd.DataFrame(rows, states, [*STEPS, "Total", "Peak (MB)"])


def fit_line(states: np.ndarray, seconds: np.ndarray) -> Line:
    line = linregress(states, seconds)
    return Line(line.slope, line.intercept, line.rvalue**2, linregress(np.log(states), np.log(seconds)).slope)


def thesis_seconds() -> pd.DataFrame:
    states = pd.Index([rows * columns * _PLANES for (rows, columns), _, _ in THESIS], name="States")
    seconds = pd.DataFrame([row[1:] for row in THESIS], states, ["Appearance", "Sampling"])
    return seconds.assign(Total=seconds.sum(axis=1))


def beside_thesis(ours: pd.DataFrame) -> pd.DataFrame:
    """In the thesis's two steps: its sampling includes the messages."""
    theirs, appearance = thesis_seconds().set_axis(ours.index), ours[list(STEPS[:2])].sum(axis=1)
    columns = {
        "Thesis: appearance (s)": theirs["Appearance"],
        "Thesis: sampling (s)": theirs["Sampling"],
        "Here: appearance (ms)": appearance,
        "Here: sampling (ms)": ours["Total"] - appearance,
        "Times faster": 1000 * theirs["Total"] / ours["Total"],
    }
    return pd.DataFrame(columns)


def growth_figure(ours: pd.DataFrame) -> Figure:
    drawing, (here, thesis, memory) = plt.subplots(1, 3, figsize=(WIDTH, 3.1), sharex=True)
    millions = ours.index / 1e6
    here.stackplot(
        millions, ours[list(STEPS)].T / 1000, labels=STEPS, colors=COLOURS, edgecolor="white", lw=0.4
    )
    for axes, seconds in ((here, ours["Total"] / 1000), (thesis, thesis_seconds()["Total"])):
        line, ends = fit_line(seconds.index, seconds), np.array([0, seconds.index[-1]])
        axes.plot(ends / 1e6, line.intercept + line.slope * ends, "--", color=BLACK, lw=1, label="Linear fit")
        axes.plot(seconds.index / 1e6, seconds, "o", color=BLACK)
    memory.plot(millions, ours["Peak (MB)"], "o-", color=BLUE)
    titles = {here: ("Here", "CPU seconds"), thesis: ("The thesis", "seconds"), memory: ("Peak memory", "MB")}
    for axes, (title, unit) in titles.items():
        axes.set(title=title, ylabel=unit, xlabel="states (millions)", xlim=(0, None), ylim=(0, None))
    drawing.legend(*here.get_legend_handles_labels(), loc="outside lower center", ncols=6, columnspacing=1)
    return drawing


def person_seconds(
    models: dict[str, Model], people: People, background: np.ndarray | None
) -> dict[str, float]:
    """The median CPU time of `estimate` with a box."""

    def estimate(model: Model, item: tuple[Person, np.ndarray]) -> None:
        model.estimate(item[1], item[0].box, background)

    return {
        name: float(np.median(cpu_seconds_each(partial(estimate, model), people)))
        for name, model in models.items()
    }


def mediapipe_on(people: People) -> MediaPipeTimes | None:
    """On a crop round each person, as MediaPipe finds nobody who is small in the picture."""
    crops = []
    for person, image in people:
        left, top, width, height = grow(person.box, box_size(person.box) / 4)
        rows, columns = (slice(max(int(a), 0), int(a + b) + 1) for a, b in ((top, height), (left, width)))
        crops.append(np.ascontiguousarray(image[rows, columns]))
    return mediapipe_seconds(crops)


def person_table(seconds: dict[str, float], mediapipe: MediaPipeTimes | None) -> pd.DataFrame:
    if mediapipe:
        seconds = seconds | {"MediaPipe, static": mediapipe.static, "MediaPipe, tracking": mediapipe.tracking}
    times = pd.Series(seconds).rename_axis("Model")
    table = pd.DataFrame({"Time (ms)": 1000 * times, "People a second": (1 / times).round().astype(int)})
    if mediapipe:
        table["Over MediaPipe, static"], table["Over MediaPipe, tracking"] = (
            times / mediapipe.static,
            times / mediapipe.tracking,
        )
    return table
