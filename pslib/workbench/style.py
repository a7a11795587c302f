"""One look for every figure, which colour-blind readers can use."""

import matplotlib
from cycler import cycler

# Okabe and Ito's colours. Lines differ in their dashes too, so they survive grey print.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
BLUE, RED, GREEN, PINK, ORANGE, SKY, BLACK = COLOURS
GREY = "#777777"  # for baselines and reference lines
_DASHES = ("-", "--", "-.", ":", (0, (5, 1)), (0, (3, 1, 1, 1, 1, 1)), (0, (1, 2)))
WIDTH = 7.2  # inches: a report's column


def use_style() -> None:
    matplotlib.rcParams.update(
        {
            "axes.axisbelow": True,
            "axes.grid": True,
            "axes.prop_cycle": cycler(color=COLOURS) + cycler(linestyle=_DASHES),
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": "medium",
            "figure.constrained_layout.use": True,
            "figure.figsize": (WIDTH, 3.2),
            "font.size": 9.5,
            "grid.color": "#e6e6e6",
            "image.cmap": "cividis",
            "legend.frameon": False,
            "lines.markersize": 4,
            "text.parse_math": False,  # a $ in a user's label is text
        }
    )
