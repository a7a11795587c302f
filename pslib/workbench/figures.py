"""The drawing that several notebooks share."""

import math

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from pslib.body.boxes import Box
from pslib.body.pose import part_colours
from pslib.body.shapes import Body
from pslib.body.skeleton import Skeleton
from pslib.workbench.style import RED, WIDTH

_ASPECT = 1.5  # of a panel that shows one person


def spaced(name: str) -> str:
    """`left_upper_arm` as a label."""
    return name.replace("_", " ")


def gallery(count: int, columns: int = 6, aspect: float = _ASPECT) -> tuple[Figure, list[Axes]]:
    """`count` bare panels for pictures, each `aspect` times as tall as it is wide."""
    rows = max(math.ceil(count / columns), 1)
    size = WIDTH, rows * (WIDTH / columns * aspect + 0.2)
    drawing, panels = plt.subplots(rows, columns, figsize=size, squeeze=False)
    for axes in panels.flat:
        axes.set_axis_off()
    return drawing, list(panels.flat)[:count]


def show_picture(axes: Axes, image: np.ndarray, box: Box | None = None, title: str = "") -> None:
    """A picture, or the part of it round a box. Either way, draw on it in the picture's own pixels."""
    height, width = image.shape[:2]
    left, top, right, bottom = 0.0, 0.0, float(width), float(height)
    if box is not None:
        x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
        down = max(0.6 * box[3], 0.55 * box[2] * _ASPECT)
        across = down / _ASPECT
        left, top, right, bottom = x - across, y - down, x + across, y + down
    first_row, last_row = np.clip([top, bottom + 2], [0, 1], [height - 1, height]).astype(int)
    first_column, last_column = np.clip([left, right + 2], [0, 1], [width - 1, width]).astype(int)
    extent = (first_column - 0.5, last_column - 0.5, last_row - 0.5, first_row - 0.5)
    axes.imshow(image[first_row:last_row, first_column:last_column], extent=extent, interpolation="bilinear")
    axes.set(xlim=(left - 0.5, right - 0.5), ylim=(bottom - 0.5, top - 0.5))
    axes.set_title(title, fontsize=8.5, pad=3)
    axes.set_axis_off()


def draw_sticks(axes: Axes, skeleton: Skeleton, keypoints: np.ndarray, width: float = 1.4) -> None:
    """Right limbs are orange and left ones blue. Unlabelled joints (NaN) are left out."""
    lines = np.stack(skeleton.segments(keypoints), axis=1)
    axes.add_collection(LineCollection(list(lines), colors=part_colours(skeleton), linewidths=width), False)


def draw_box(axes: Axes, box: Box, colour: str = "white") -> None:
    axes.add_patch(plt.Rectangle(box[:2], box[2], box[3], fill=False, color=colour, linewidth=1))


def draw_trapezoids(
    axes: Axes,
    body: Body,
    keypoints: np.ndarray,
    scale: float,
    view: int = 0,
    filled: np.ndarray | None = None,
) -> None:
    """A pose in picture pixels, at `scale` grid pixels to each. `filled` (P,) marks wrong parts."""
    starts, ends = body.skeleton.segments(keypoints * scale)
    with np.errstate(invalid="ignore"):  # hidden parts are NaN, and so are not drawn
        outlines = body.outlines(starts, ends, body.template_of[view]) / scale
    faces = [to_rgba(RED, 0.8 * flag) for flag in (np.zeros(len(starts)) if filled is None else filled)]
    edges = part_colours(body.skeleton)
    axes.add_collection(
        PolyCollection(list(outlines), facecolors=faces, edgecolors=edges, linewidths=1.1), False
    )
