"""Each kernel against a slow, obvious version, and each source on a planted target."""

import re
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy import stats

import pslib
from pslib.appearance.chamfer import distance_maps, oriented_edges
from pslib.appearance.scored import BINS, LEVELS
from pslib.appearance.source import find_source
from pslib.appearance.variable_width import TILTS, WIDTHS
from pslib.appearance.window import Window
from pslib.body.grid import Grid
from pslib.body.shapes import Body
from pslib.body.skeleton import HUMAN
from pslib.settings import Settings


def make(name, step=3, **changes):
    """A source for a closed trapezoid and a tapering limb, and a window of blotches."""
    grid = Grid(person_height=44, step=step, orientations=8, scales=(1.0, 0.6))
    template_of = np.array([[0, 0, 1, 1, 1, 1, 1, 1, 1, 1]])
    body = Body(
        HUMAN,
        grid,
        ("any",),
        ("trunk", "limb"),
        template_of,
        np.array([17.0, 12.3]),
        np.array([9.1, 5.3]),
        None,
    )
    random = np.random.default_rng(step)
    image, background = (
        cv2.resize(random.integers(256, size=(9, 7, 3), dtype=np.uint8), (50, 70)) for _ in "ab"
    )
    settings = Settings().changed({"foreground_threshold": 90, "colour_bins": 2, "chamfer_cap": 5, **changes})
    learned = {"chances": np.array([[0.9, 0.8], [0.2, 0.3]])}
    return find_source(name)(body, settings, learned), Window(image, (10, 8, 20, 50), background, grid, 2)


def some_states(source, window, count=60):
    """Random states, and the grid's corners."""
    random, shape = np.random.default_rng(0), (np.prod(source.body.planes), *window.shape)
    corners = product(range(0, shape[0], 5), (0, shape[1] - 1), (0, shape[2] - 1))
    for plane, row, column in [*random.integers(shape, size=(count, 3)), *corners]:
        yield plane, row, column, np.array([column, row]) * window.grid.step + window.pad


def read(image, points, beyond):
    return [image[y, x] if 0 <= y < len(image) and 0 <= x < image.shape[1] else beyond for x, y in points]


def pixels_in(source, plane, anchor, width=1):
    corners = source.body.placed(source.body.corners * [1, width])[plane] + [1e-4, 2e-4]
    points = np.array(list(product(range(-25, 26), repeat=2)))
    sides, offsets = np.roll(corners, -1, axis=0) - corners, points[:, None] - corners
    inside = (sides[:, 0] * offsets[..., 1] - sides[:, 1] * offsets[..., 0] >= 0).all(axis=1)
    return {tuple(point + anchor) for point in points[inside & (points[:, 0] % 2 == 0)]}


def slow_distances(edges, directions, count, tolerance, cap):
    maps, (rows, columns) = np.full((count, *edges.shape), cap), np.indices(edges.shape)
    for turn, (y, x) in product(range(count), np.argwhere(edges)):
        if abs((directions[y, x] - turn * 180 / count + 90) % 180 - 90) <= tolerance:
            long, short = (
                np.maximum(abs(rows - y), abs(columns - x)),
                np.minimum(abs(rows - y), abs(columns - x)),
            )
            maps[turn] = np.minimum(maps[turn], 3 * short + 2 * (long - short))
    return maps


def along(source, window, plane, anchor, side, ends):
    """Distances under one side, over the cap."""
    if "slow" not in window.memo:
        edges = oriented_edges(window.rgb, source.settings.edge_threshold)
        window.memo["slow"] = slow_distances(*edges, 4, source.settings.edge_tolerance, 10)
    start, end = source.body.placed(ends)[plane]
    count = int(np.ceil(np.linalg.norm(end - start) / 2 - 1e-6))
    points = [np.rint(start + (i + 0.5) / count * (end - start)).astype(int) + anchor for i in range(count)]
    return np.array(read(window.memo["slow"][(plane + 2 * (side % 2)) % 4], points, 10)) / 10


@pytest.mark.parametrize("seed", range(4))
def test_distance_maps_equal_the_nearest_edge_by_the_thesis_mask(seed):
    random = np.random.default_rng(seed)
    edges = (random.random(random.integers(1, 40, 2)) < 0.03).astype(np.uint8)
    arguments = edges, random.uniform(-90, 270, edges.shape).astype(np.float32), 6, 20.0, 9 + 7 * seed
    np.testing.assert_array_equal(distance_maps(*arguments), slow_distances(*arguments))


@pytest.mark.parametrize("step", [1, 3, 4])
def test_chamfer_is_the_mean_distance_under_the_sides(step):
    source, window = make("chamfer", step)
    scores, corners = source.scores(window, np.arange(32)), source.body.corners
    assert scores.std() > 0.05
    for plane, row, column, anchor in some_states(source, window):
        sides = range(4) if plane < 16 else (0, 2)
        values = [
            along(source, window, plane, anchor, side, corners[:, [side, (side + 1) % 4]]) for side in sides
        ]
        assert scores[plane, row, column] == pytest.approx(np.concatenate(values).mean(), abs=1e-5)


def test_variable_width_takes_the_best_line_on_each_side():
    source, window = make("variable_width")
    scores, body = source.scores(window, np.arange(32)), source.body
    for plane, row, column, anchor in some_states(source, window):
        if plane >= 16:
            best = []
            for side in (0, 2):
                ends = body.corners[:, [side, side + 1]]
                lean = (ends[..., :1] - body.lengths[:, None, None] / 2) * [0, 1]
                lines = [ends * [1, width] + tilt * lean for width, tilt in product(WIDTHS, TILTS)]
                best.append(min(along(source, window, plane, anchor, side, line).mean() for line in lines))
            assert scores[plane, row, column] == pytest.approx(np.mean(best), abs=1e-5)


@pytest.mark.parametrize("step", [1, 3, 4])
def test_foreground_is_the_share_of_background_pixels(step):
    source, window = make("foreground", step)
    scores = source.scores(window, np.arange(32))
    assert scores.std() > 0.05
    for plane, row, column, anchor in some_states(source, window):
        inside = read(window.difference >= 90, pixels_in(source, plane, anchor), False)
        assert scores[plane, row, column] == pytest.approx(1 - np.mean(inside), abs=1e-5)


def test_bernoulli_is_equation_3_4_over_a_fair_coin():
    source, window = make("bernoulli", bernoulli_patch=2)
    evidence = source.evidence(window).reshape(32, *window.shape)
    for plane, row, column, anchor in some_states(source, window):
        part = pixels_in(source, plane, anchor)
        regions = zip(
            (part, pixels_in(source, plane, anchor, 2) - part), source.learned["chances"][:, plane // 16]
        )
        logs = [
            stats.bernoulli.logpmf(read(window.difference >= 90, one, 0), chance) for one, chance in regions
        ]
        assert evidence[plane, row, column] == pytest.approx(
            (np.concatenate(logs) + np.log(2)).sum(), abs=1e-3
        )


def test_colour_is_one_minus_the_bhattacharyya_coefficient():
    source, window = make("colour")
    scores, bins, checked = source.scores(window, np.arange(32)), source.bins(window), 0
    for plane, row, column, anchor in some_states(source, window, 150):
        part = pixels_in(source, plane, anchor)
        colours = [read(bins, one, 99) for one in (part, pixels_in(source, plane, anchor, 2) - part)]
        if 99 not in colours[0] + colours[1]:
            first, second = (np.bincount(one, minlength=8) / len(one) for one in colours)
            assert scores[plane, row, column] == pytest.approx(1 - np.sqrt(first * second).sum(), abs=1e-5)
            checked += 1
    assert checked > 30


def test_densities_are_the_thesis_fits_and_never_punish_a_perfect_match():
    drawn = np.random.default_rng(0).lognormal(np.log(0.2), 0.3, 5000)
    true = np.tile(np.histogram(drawn, BINS, (0, 1))[0], (2, 1))
    chamfer, colour, foreground = (make(name)[0] for name in ("chamfer", "colour", "foreground"))
    for source in (chamfer, colour, foreground):
        source.learned = {"true": true, "random": np.ones_like(true)}
    fitted = stats.lognorm(np.log(drawn).std(), scale=0.5 * np.exp(np.log(drawn).mean()))
    np.testing.assert_allclose(chamfer.table[0, 150:300], fitted.logpdf(LEVELS[150:300]), atol=0.02)
    assert chamfer.table[0, 0] == chamfer.table.max()
    assert colour.table[0, -1] == colour.table.max() > colour.table[0, 200]
    assert colour.table[0, 200] > colour.table.max() - 10  # a usual true score stays possible
    normal = stats.halfnorm(scale=np.sqrt((drawn**2).mean()))
    np.testing.assert_allclose(foreground.table[1], normal.logpdf(LEVELS), atol=0.02)
    assert chamfer.log_ratio()[0, 200] > 1 > -1 > chamfer.log_ratio()[0, 800]


def test_evidence_reads_the_table_and_can_leave_planes_out():
    source, window = make("chamfer")
    source.table = np.random.default_rng(0).random((2, BINS), np.float32)
    bins = (source.scores(window, np.arange(32)) * BINS).astype(int).clip(0, BINS - 1)
    expected = source.table[np.arange(32)[:, None, None] // 16, bins]
    np.testing.assert_array_equal(source.evidence(window).reshape(expected.shape), expected)
    some = source.evidence(replace(window, planes=np.array([3, 17, 31]))).reshape(expected.shape)
    np.testing.assert_array_equal(some[[3, 17, 31]], expected[[3, 17, 31]])
    assert (some[18] == source.table[1].min()).all()


@pytest.mark.parametrize("size", [30, 130, 700])
def test_a_window_puts_a_point_of_the_picture_where_to_grid_says(size):
    rows, columns = np.indices((900, 800))
    spot, box = np.array([303.0, 411.0]), (303 - 0.1 * size, 411 - 0.3 * size, 0.4 * size, size)
    bump = 255 * np.exp(-((columns - spot[0]) ** 2 + (rows - spot[1]) ** 2) / (2 * (size / 40) ** 2))
    window = Window(np.dstack([bump.astype(np.uint8)] * 3), box, None, Grid(), 6)
    moments = cv2.moments(window.rgb[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    np.testing.assert_allclose(centre - window.pad, window.to_grid(spot), atol=0.15)
    np.testing.assert_allclose(window.to_picture(window.to_grid(spot)), spot)


def test_the_manuals_own_appearance_model_runs(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names := {})
    names["model"].save("own.pslib")
    again = pslib.load("own.pslib").estimate(names["person"].picture.path, names["person"].box)
    np.testing.assert_array_equal(again.keypoints, names["pose"].keypoints)
    assert names["model"].estimator.sources[1].table.std() > 0.1
