"""Judge the poses that a search finds in a picture (thesis §5.2.3)."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pslib.body.boxes import Box, match_boxes
from pslib.body.shapes import Body
from pslib.scene.choosing import is_within
from pslib.scene.search import Found, Search
from pslib.selection.rescoring import cover

Verdict = Literal["labelled", "duplicate", "off the foreground", "unmatched"]
FALSE: tuple[Verdict, ...] = ("duplicate", "off the foreground")


def judge(
    body: Body, found: Sequence[Found], labels: Sequence[Box], foreground: np.ndarray
) -> list[tuple[Verdict, int | None]]:
    """For each pose, best first, a verdict and the label that it matches.

    Not everyone need be labelled, so a pose with no label is false only if it lies mostly off the
    foreground, or mostly within the box of a better pose or of a label that another pose has.
    """
    matched = dict(match_boxes([one.box for one in found], labels))
    verdicts: list[tuple[Verdict, int | None]] = []
    for number, one in enumerate(found):
        taken = [labels[label] for label in matched.values()] + [better.box for better in found[:number]]
        if number in matched:
            verdict: Verdict = "labelled"
        elif any(is_within(one.box, box) for box in taken):
            verdict = "duplicate"
        else:
            verdict = "unmatched" if share_on(foreground, body, one) >= 0.5 else "off the foreground"
        verdicts.append((verdict, matched.get(number)))
    return verdicts


def same_people(first: Sequence[Found], second: Sequence[Found]) -> int:
    """How many people two searches of one picture both find."""
    return len(match_boxes([one.box for one in first], [one.box for one in second]))


def best_for_each_size(
    search: Search,
    image: np.ndarray,
    background: np.ndarray | None,
    sizes: Sequence[float],
    ground_line: float | None,
) -> list[Found]:
    """The thesis's search: one pose for each size, with the log of its scaled posterior. Best first."""
    found: dict[float, Found] = {}
    for window in search.windows(image, background, sizes, prune=False):
        for score, size, keypoints, _ in zip(*search.peaks(window, ground_line, -np.inf, 1)):
            pose = Found(keypoints, float(score) + search.prior.likeliest, float(size))
            found[size] = max(pose, found.get(size, pose), key=lambda one: one.score)
    return sorted(found.values(), key=lambda one: -one.score)


def share_on(foreground: np.ndarray, body: Body, found: Found) -> float:
    """How much of a pose's trapezoids is foreground."""
    scale = body.grid.person_height / found.size
    outlines = body.outlines(*body.skeleton.segments(found.keypoints * scale), body.template_of[0]) / scale
    covered, _, under = cover(outlines[None], foreground.astype(np.float32))[0]
    return float(under / max(covered, 1))
