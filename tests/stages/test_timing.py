import numpy as np
import pytest

from pslib.data.images import read_image
from pslib.settings import Settings
from pslib.stages import timing

TABLE = [46080, 350208, 459360, 630240, 901824, 1415424]


@pytest.mark.parametrize(("grid", "tolerance"), [({}, 0), ({"step": 6, "orientations": 16}, 0.03)])
def test_the_windows_have_the_thesis_sizes(scenes, grid, tolerance):
    person = scenes.people[0]
    windows = timing.windows(Settings(grid=grid), person, read_image(person.picture.path), None)
    np.testing.assert_allclose([window.states for window in windows], TABLE, rtol=tolerance)


def test_the_thesis_table():
    assert timing.thesis_seconds()["Total"].to_dict() == dict(zip(TABLE, [12, 93, 125, 169, 239, 367]))


def test_the_fit_tells_linear_from_quadratic():
    states = np.array(TABLE, float)
    assert timing.fit_line(states, 2e-7 * states) == pytest.approx((2e-7, 0, 1, 1), abs=1e-9)
    assert timing.fit_line(states, states**2).exponent == pytest.approx(2)


def test_the_peak_counts_memory_that_was_freed_again():
    assert timing.peak_bytes(lambda: np.ones(10**6).sum()) == pytest.approx(8e6, rel=0.01)


def test_the_notebook_keeps_only_timing_metrics(run_notebook, monkeypatch):
    monkeypatch.delenv("PSLIB_MEDIAPIPE", raising=False)
    monkeypatch.setattr(timing, "THESIS", timing.THESIS[:3])
    changes = {"timing.repeats": 1, "timing.people": 1, "timing.models": ["d"]}
    variables, metrics = run_notebook("07_timing", changes)
    assert list(metrics) == ["timing"] and list(variables["seconds"]) == ["(d)", "shipped"]
    assert variables["ours"]["Peak (MB)"].is_monotonic_increasing
