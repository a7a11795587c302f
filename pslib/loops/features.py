"""The pairwise features F_ij of eq. 1, each with its weight. Points are in cells."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from pslib.appearance import cues
from pslib.loops.discrete import Pair
from pslib.loops.field import Features, Field, read
from pslib.loops.layout import Layout
from pslib.loops.view import View, to_pixels
from pslib.settings import Settings

_COLOUR_BINS = 8
_OUTLINED_POSES, _LIMB_WIDTH = 20, 7


def bone_features(layout: Layout, midpoints: np.ndarray | None, offsets: np.ndarray | None) -> Features:
    """From weighted maps of each bone's middle, and weighted `Shape.offset_corrections`."""
    return [
        (bone, partial(feature, table))
        for feature, tables in ((_midpoint, midpoints), (_offset, offsets))
        if tables is not None
        for bone, table in zip(layout.bones, tables)
    ]


def colour_features(layout: Layout, view: View, settings: Settings, field: Field) -> Features:
    """The report's three. A grey picture has only the foreground, and only if it has a background."""
    loops, features = settings.loops, []
    if loops.variance_weight and not view.grey:
        features += _on(layout.bones, cues.limb_variance, view.cone, -loops.variance_weight)
    if loops.symmetry_weight and not view.grey:
        features += _on(layout.twins, cues.colour_difference, view.smooth, -loops.symmetry_weight)
    if loops.foreground_weight and view.window.background is not None:
        mask = view.window.difference >= settings.foreground_threshold
        features += _on(layout.bones, cues.foreground_share, mask, loops.foreground_weight)
    elif loops.foreground_weight and not view.grey:
        poses = to_pixels(field.sample(_OUTLINED_POSES, settings.seed))
        mask = foreground_by_colour(view.window.rgb, poses[:, layout.bones].reshape(-1, 2, 2))
        features += _on(layout.bones, cues.foreground_share, mask, loops.foreground_weight)
    return features


def foreground_by_colour(rgb: np.ndarray, limbs: np.ndarray) -> np.ndarray:
    """(H, W) from 0 to 1: how much commoner each pixel's colour is on these (N, 2, 2) limbs than off them."""
    covered = np.zeros(rgb.shape[:2], np.uint8)
    cv2.polylines(covered, list(np.rint(limbs).astype(np.int32)), False, (1,), _LIMB_WIDTH)
    bins = (rgb // (256 // _COLOUR_BINS)) @ _COLOUR_BINS ** np.arange(3)
    on, off = (np.bincount(bins[covered == side], minlength=_COLOUR_BINS**3) + 0.1 for side in (1, 0))
    return (on / (on + off * on.sum() / off.sum())).astype(np.float32)[bins]


def _on(pairs: list[Pair], cue: Callable[..., np.ndarray], plane: np.ndarray, weight: float) -> Features:
    def feature(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return weight * cue(plane, to_pixels(first), to_pixels(second))

    return [(pair, feature) for pair in pairs]


def _midpoint(plane: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return read(plane, _plus(first / 2, second / 2))


def _offset(table: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return read(table, _plus(len(table) // 2 - first, second))


def _plus(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """NumPy broadcasts slowly over a last axis of 2, so add the points as complex numbers."""
    one, other = (np.ascontiguousarray(points, np.float32).view(np.complex64) for points in (first, second))
    return (one + other).view(np.float32)
