"""What a model says about one person."""

from dataclasses import dataclass
from html import escape
from typing import NamedTuple

import numpy as np

from pslib.body.boxes import Box, box_size, grow, joint_box
from pslib.body.skeleton import Point, Sides, Skeleton

# Okabe and Ito's colours, which colour-blind readers can tell apart.
SIDE_COLOURS = {"right": "#e69f00", "left": "#56b4e9", "middle": "#009e73"}


def part_colours(skeleton: Skeleton) -> list[str]:
    """One colour for each part, by its side."""
    pairs = [pair for limb in skeleton.limbs for pair in limb]
    side: dict[Point, str] = {
        (name,): which for pair in pairs for name, which in zip(pair, ("right", "left"))
    }
    return [SIDE_COLOURS[side.get(part.end, "middle")] for part in skeleton.parts]


class Proposal(NamedTuple):
    """An estimator's answer in the picture's pixels, before its uncertainty is calibrated."""

    keypoints: np.ndarray  # (K, 2)
    samples: np.ndarray  # (N, K, 2), best first
    spread: np.ndarray  # (K,): each joint's rough error
    fit: float  # higher is better


@dataclass(frozen=True, eq=False)
class Pose:
    """Coordinates are x, y in the input's pixels; (0, 0) is the centre of the top left pixel."""

    skeleton: Skeleton
    sides: Sides
    keypoints: np.ndarray  # (K, 2)
    score: float  # the expected share of parts that are right, by strict PCP
    radius90: np.ndarray  # (K,): the radius that holds the true point nine times in ten
    samples: np.ndarray  # (N, K, 2), best first

    @property
    def box(self) -> Box:
        return joint_box(self.keypoints)

    def __repr__(self) -> str:
        box = ", ".join(f"{value:.0f}" for value in self.box)
        return f"<pslib pose: {len(self.keypoints)} keypoints in ({box}), score {self.score:.2f}>"

    def _repr_svg_(self) -> str:
        size = max(box_size(self.box), 1.0)
        view = " ".join(f"{value:.1f}" for value in grow(self.box, 0.2 * size))
        circles = [
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="#888" opacity="0.2">'
            f"<title>{escape(name)}</title></circle>"
            for name, (x, y), radius in zip(self.skeleton.keypoints, self.keypoints, self.radius90)
        ]
        lines = [
            f'<path d="M{x0:.1f} {y0:.1f}L{x1:.1f} {y1:.1f}" stroke="{colour}"/>'
            for (x0, y0), (x1, y1), colour in zip(
                *self.skeleton.segments(self.keypoints), part_colours(self.skeleton)
            )
        ]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{view}" height="240" stroke-linecap="round" '
            f'stroke-width="{size / 40:.2f}">{"".join(circles + lines)}</svg>'
        )
