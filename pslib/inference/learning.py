"""Learn the prior from labelled people (thesis §4.3.2)."""

from typing import Literal

import numpy as np

from pslib.body.grid import COLUMN, ROW, SCALE, TURN
from pslib.body.shapes import Body
from pslib.inference.prior import Prior, differences

Mixing = float | Literal["chi_square"]
Family = Literal["histogram", "parametric"]

_HELD = 0.98  # a joint's constraint on x and y is the smallest square that holds this share of labels
_MOST_CELLS = 12


def fit_prior(
    body: Body,
    keypoints: np.ndarray,
    views: np.ndarray,
    *,
    lambda_mixing: Mixing,
    family: Family = "histogram",
    pyramid_levels: int = 0,
    lean_slack: float = 25,
    learn_root_scale: bool = False,
) -> Prior:
    """The prior for (N, K, 2) keypoints in the grid's pixels, NaN where hidden, and their (N,) views."""
    grid, parents = body.grid, np.array(body.skeleton.parents)
    joints = (
        np.rint(grid.place(body.joints)[..., ::-1] / grid.step).astype(int).transpose(2, 3, 0, 1, 4).copy()
    )
    states = body.states(keypoints, views)
    steps = differences(parents, joints, states, views)
    seen = ~body.skeleton.hidden_parts(np.isnan(keypoints[..., 0]))
    seen &= seen[:, np.maximum(parents, 0)]

    def learn(observed: np.ndarray, values: np.ndarray, allowed: np.ndarray, circular: bool) -> np.ndarray:
        return _distribution(observed, values, allowed, circular, lambda_mixing, family)

    turns = np.arange(grid.orientations)
    stretches = np.arange(1 - len(grid.scales), len(grid.scales))
    cells = np.arange(-_MOST_CELLS, _MOST_CELLS + 1)
    stretch, turn, down, across = (
        np.zeros((*body.template_of.shape, len(values))) for values in (stretches, turns, cells, cells)
    )
    for view, part in np.ndindex(body.template_of.shape):
        pooled, own = steps[seen[:, part], part], steps[seen[:, part] & (views == view), part]
        centre, reach = np.radians(body.skeleton.parts[part].bend)
        bends = _apart(grid.angles, centre) <= reach + np.pi / grid.orientations
        turn[view, part] = learn(own[:, TURN], turns, bends, True)
        stretch[view, part] = learn(own[:, SCALE], stretches, np.ones(len(stretches), bool), False)
        for table, axis in ((down, ROW), (across, COLUMN)):
            # A view with few people cannot say how loose a joint is.
            slack = np.abs((own if len(own) >= 30 else pooled)[:, axis])
            radius = np.quantile(np.append(slack, 1), _HELD, method="higher").clip(1)
            table[view, part] = learn(own[:, axis], cells, np.abs(cells) <= radius, False)
    used = np.abs(cells) <= np.abs(cells[(down + across).any(axis=(0, 1))]).max()

    leans = states[seen[:, 0], 0, TURN]
    near = (_apart(grid.angles[:, None], grid.angles[leans]) <= np.radians(lean_slack) + 1e-9).any(axis=1)
    root = np.array([learn(leans[views[seen[:, 0]] == v], turns, near, True) for v in range(len(body.views))])

    root_scale = np.ones(len(grid.scales))  # the thesis leaves it free, like the root's place
    if learn_root_scale:
        counts = np.bincount(states[seen[:, 0], 0, SCALE], minlength=len(grid.scales)) + 0.1
        root_scale = counts / counts.sum()

    boxes = np.zeros((*turn.shape[:2], 0, 3))
    if pyramid_levels:
        turn, boxes = box_pyramids(turn, pyramid_levels)
    shares = np.bincount(views, minlength=len(body.views)) + 1.0
    down, across = down[..., used].copy(), across[..., used].copy()
    return Prior(
        parents,
        body.template_of,
        shares / shares.sum(),
        root,
        joints,
        stretch,
        turn,
        down,
        across,
        boxes,
        root_scale,
    )


def _apart(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
    return np.abs((first - second + np.pi) % (2 * np.pi) - np.pi)


def _distribution(
    observed: np.ndarray,
    values: np.ndarray,
    allowed: np.ndarray,
    circular: bool,
    mixing: Mixing,
    family: Family,
) -> np.ndarray:
    """Probabilities of `values`: what was observed, mixed with uniform over what is allowed (eq. 4.13)."""
    uniform = allowed / allowed.sum()
    counts = (observed[:, None] == values).sum(axis=0) * allowed
    if not counts.any():
        return uniform
    learned = counts / counts.sum()
    if mixing == "chi_square":
        from scipy import special

        expected = counts.sum() * uniform[allowed]
        pearson = ((counts[allowed] - expected) ** 2 / expected).sum()
        mixing = float(special.chdtrc(max(allowed.sum() - 1, 1), pearson))
    if family == "parametric":
        learned = (_von_mises(learned) if circular else _gaussian(learned, values)) * allowed
        learned /= learned.sum()
    mixed = mixing * uniform + (1 - mixing) * learned
    return np.where(mixed > 1e-9, mixed, 0)  # a vanishing tail would only cost time and underflow


def _gaussian(histogram: np.ndarray, values: np.ndarray) -> np.ndarray:
    squares = (values - histogram @ values) ** 2
    return np.exp(-0.5 * squares / (histogram @ squares + 1 / 12))  # a bin's own width is 1/12


def _von_mises(histogram: np.ndarray) -> np.ndarray:
    circle = np.exp(2j * np.pi * np.arange(len(histogram)) / len(histogram))
    mean = histogram @ circle
    length = abs(mean) * np.sinc(1 / len(histogram))  # as if spread evenly within each bin
    concentration = length * (2 - length**2) / (1 - length**2)
    return np.exp(concentration * (np.cos(np.angle(circle) - np.angle(mean)) - 1))


def box_pyramids(tables: np.ndarray, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate (..., O) circular distributions by stacks of uniform boxes (§2.4.3).

    Returns the approximations, and (..., L, 3) boxes: start, length, height. Spare boxes have length 0.
    """
    stacks, found = np.zeros_like(tables), {}
    for where in np.ndindex(tables.shape[:-1]):
        table = tables[where]
        # Levels are even in the logarithm, so that the rare turns stay rare.
        cuts = np.geomspace(table[table > 0].min(), table.max(), levels + 1)[:-1]
        level = np.searchsorted(cuts * (1 - 1e-9), table)
        below, boxes = 0.0, []
        for number in np.unique(level[level > 0]):
            inside, height = level >= number, table[level == number].mean()
            firsts = [0] if inside.all() else np.flatnonzero(inside & ~np.roll(inside, 1))
            boxes += [(first, np.roll(inside, -first).cumprod().sum(), height - below) for first in firsts]
            stacks[where][inside] = below = height
        found[where] = boxes
    packed = np.zeros((*tables.shape[:-1], max(map(len, found.values())), 3))
    for where, boxes in found.items():
        packed[where][: len(boxes)] = boxes
    return stacks, packed
