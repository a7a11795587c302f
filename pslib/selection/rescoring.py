"""Score whole samples by what a tree cannot see (thesis §5.2.1 and §6.2)."""

import cv2
import numpy as np
from numba import njit

from pslib.appearance.cues import colour_difference, smooth_colours
from pslib.appearance.window import Window
from pslib.body.shapes import Body
from pslib.selection.whole_body import whole_body_log_density
from pslib.settings import Settings

_COVER_CELLS = 43  # along a person's height, in the coarse picture on which parts are drawn


def terms(
    body: Body,
    whole_body: dict[str, np.ndarray],
    settings: Settings,
    window: Window,
    keypoints: np.ndarray,
    views: np.ndarray,
) -> dict[str, np.ndarray]:
    """(N,) for each term that has a weight, of (N, K, 2) keypoints in grid pixels. Higher is better."""
    weights, skeleton, height = settings.rescoring, body.skeleton, body.grid.person_height
    starts, ends = skeleton.segments(keypoints + window.pad)
    found = {}
    if weights.whole_body:
        left, top, across, down = window.box
        centre = window.to_grid(np.array([left + across / 2, top + down / 2]))
        found["whole_body"] = whole_body_log_density(whole_body, (keypoints - centre) / height)
    if weights.overlap or (weights.unexplained and window.background is not None):
        shrink = _COVER_CELLS / height
        mask: np.ndarray = np.zeros(window.rgb.shape[:2], np.float32)
        if window.background is not None:
            mask[window.difference >= settings.foreground_threshold] = 1
        mask = cv2.resize(mask, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        outlines = (body.outlines(starts, ends, body.template_of[views]) + 0.5) * shrink - 0.5
        covered, twice, explained = cover(outlines, mask).T
        found["overlap"] = -twice / covered.clip(1)
        found["unexplained"] = explained / max(float(mask.sum()), covered.mean(), 1) - 1
    if weights.clothing and skeleton.limbs:
        points = keypoints + window.pad
        colours = smooth_colours(window.rgb)
        differences = []
        for limb in skeleton.limbs:
            right, left = (points[:, [skeleton.index(name) for name in side]] for side in zip(*limb))
            if len(limb) > 1:  # between the joints, a limb is surer to be under the point
                right, left = ((side[:, 1:] + side[:, :-1]) / 2 for side in (right, left))
            differences.append(colour_difference(colours, right, left))
        found["clothing"] = -np.hstack(differences).mean(axis=1)
    return found


@njit(cache=True, nogil=True)
def cover(outlines: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """(N, 3) for (N, P, 4, 2) convex outlines: pixels covered, covered again, and `mask` under them."""
    height, width = mask.shape
    drawn = np.full(mask.shape, -1, np.int32)
    out = np.zeros((len(outlines), 3))
    lefts, rights = np.empty(height), np.empty(height)
    for n in range(len(outlines)):
        covered, twice, explained = 0, 0, 0.0
        for part in range(outlines.shape[1]):
            top, bottom = height, -1
            for side in range(4):
                y = outlines[n, part, side, 1]
                top, bottom = min(top, int(np.ceil(y))), max(bottom, int(np.floor(y)))
            top, bottom = max(top, 0), min(bottom, height - 1)
            for row in range(top, bottom + 1):
                lefts[row], rights[row] = width, -1
            for side in range(4):
                x0, y0 = outlines[n, part, side, 0], outlines[n, part, side, 1]
                x1, y1 = outlines[n, part, (side + 1) % 4, 0], outlines[n, part, (side + 1) % 4, 1]
                slope = (x1 - x0) / (y1 - y0) if y0 != y1 else 0.0
                for row in range(
                    max(int(np.ceil(min(y0, y1))), top), min(int(np.floor(max(y0, y1))), bottom) + 1
                ):
                    x = x0 + slope * (row - y0)
                    lefts[row], rights[row] = min(lefts[row], x), max(rights[row], x)
            for row in range(top, bottom + 1):
                for column in range(
                    max(int(np.ceil(lefts[row])), 0), min(int(np.floor(rights[row])) + 1, width)
                ):
                    fresh = drawn[row, column] != n
                    drawn[row, column] = n
                    covered, twice, explained = (
                        covered + fresh,
                        twice + 1 - fresh,
                        explained + fresh * mask[row, column],
                    )
        out[n, 0], out[n, 1], out[n, 2] = covered, twice, explained
    return out
