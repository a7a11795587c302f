"""Fit a body's lengths and joints to labelled people (thesis §4.2.1)."""

import numpy as np

from pslib.body.grid import SCALE, TURN, Grid
from pslib.body.shapes import Body
from pslib.body.skeleton import Skeleton
from pslib.errors import InputError

VIEWS = ("frontal", "left", "right")
_FRONTAL_BREADTH = 0.35  # a body this broad, over its root part's length, is seen from the front or back


def view_of(skeleton: Skeleton, keypoints: np.ndarray, facing: str | None) -> int:
    """The index in `VIEWS` of one person, from the label's `facing` or else from the joints."""
    if not skeleton.limbs:
        return 0
    if facing is not None:
        return VIEWS.index(facing) if facing in VIEWS else 0
    starts, ends = skeleton.segments(keypoints)
    down = ends[0] - starts[0]
    across = np.array([down[1], -down[0]]) / max(down @ down, 1e-9)
    sideways = dict(zip(skeleton.keypoints, keypoints @ across))
    breadths = [abs(sideways[limb[0][0]] - sideways[limb[0][1]]) for limb in skeleton.limbs]
    if not np.nanmax([0, *breadths]) < _FRONTAL_BREADTH or len(skeleton.limbs[0]) < 3:
        return 0
    # Knees bend the way that a person faces.
    forward = np.nansum(
        [2 * sideways[b] - sideways[a] - sideways[c] for a, b, c in zip(*skeleton.limbs[0][:3])]
    )
    return 2 if forward > 0 else 1


def with_mirror_images(
    skeleton: Skeleton, keypoints: np.ndarray, views: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(N, K, 2) and (N,) -> (2N, K, 2) and (2N,): whoever walked left could have walked right."""
    mirrored = keypoints[:, skeleton.mirror] * [-1, 1]
    return np.concatenate([keypoints, mirrored]), np.concatenate([views, np.array([0, 2, 1])[views]])


def fit_body(
    skeleton: Skeleton,
    grid: Grid,
    keypoints: np.ndarray,
    views: np.ndarray,
    *,
    lambda_length: float,
    share_templates: bool,
) -> Body:
    """Trapezoids for (N, K, 2) keypoints in the grid's pixels, NaN where hidden, and their (N,) views.

    Widths cannot be had from joints. They start at a third of the length.
    """
    view_names = VIEWS if views.any() else ("any",)
    kinds = [(part.kind if share_templates else None) or part.name for part in skeleton.parts]
    names = [list(kinds) for _ in view_names]
    if len(view_names) > 1:
        for view, row in enumerate(names):
            row[0] += "_side" if view else "_frontal"
    templates = tuple(dict.fromkeys(name for row in names for name in row))
    template_of = np.array([[templates.index(name) for name in row] for row in names])

    starts, ends = skeleton.segments(keypoints)
    seen = np.linalg.norm(ends - starts, axis=-1)
    lengths = np.empty(len(templates))
    for template, name in enumerate(templates):
        uses = template_of == template
        lengths[template] = _full_length(
            _own_or_pooled(seen, uses[views], uses.any(axis=0)), lambda_length, name
        )

    # Each anchor in its parent's frame: the inverse of eq. 2.7, at the parent's state.
    parents = np.maximum(skeleton.parents, 0)
    states = grid.snap(np.nan_to_num(starts), np.nan_to_num(ends), lengths[template_of[views]])[:, parents]
    offsets = (starts - starts[:, parents]) @ [1, 1j] * np.exp(-1j * grid.angles[states[..., TURN]])
    local = offsets.real / np.array(grid.scales)[states[..., SCALE]] + 1j * offsets.imag
    local[np.isnan(seen[:, parents])] = np.nan
    joints = np.zeros((*template_of.shape, 2))
    for view, part in np.ndindex(template_of.shape):
        if part and skeleton.parts[part].start == skeleton.parts[parents[part]].end:
            joints[view, part] = lengths[template_of[view, parents[part]]], 0
        elif len(found := _own_or_pooled(local[:, part], views == view, np.True_)):
            joints[view, part] = found.real.mean(), found.imag.mean()
    return Body(skeleton, grid, view_names, templates, template_of, lengths, lengths / 3, joints)


def _own_or_pooled(values: np.ndarray, own: np.ndarray, pooled: np.ndarray | np.bool_) -> np.ndarray:
    """The known values of one view, or of all views if nobody was seen in that one."""
    known = ~np.isnan(values)
    return values[known & own] if (known & own).any() else values[known & pooled]


def _full_length(seen: np.ndarray, lambda_length: float, name: str) -> float:
    """The mean length, without the ones so short that they must be foreshortened."""
    if not seen.any():
        raise InputError(f"no labelled person shows both ends of the part {name!r}")
    return float(seen[seen >= min(lambda_length * seen.mean(), seen.max())].mean())
