import numpy as np
import pytest
from scipy.ndimage import correlate, maximum_filter
from sklearn.ensemble import HistGradientBoostingClassifier

from pslib.loops.boosting import Booster
from pslib.loops.patches import LEVELS, REACH, Patches, filtered, mirrored
from pslib.settings import LoopsSettings


def noise(seed, shape=(64, 64, 3)):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


def test_mirrored_channels_are_those_of_the_mirror_image():
    image = noise(0, (40, 56, 3))
    np.testing.assert_allclose(mirrored(filtered(image)), filtered(image[:, ::-1].copy()), atol=1e-3)


def test_responses_equal_plain_cross_correlation():
    crops = [(filtered(noise(seed)), np.array([[3.0, 15.0], [np.nan, np.nan]])) for seed in range(4)]
    patches, channels = Patches.cut(crops, 12, np.random.default_rng(0)), filtered(noise(9, (40, 56, 3)))
    for found, channel, weights, bias, spread in zip(patches.responses(channels), *patches):
        expected = (correlate(channels[channel], weights, mode="nearest") + bias).clip(0, LEVELS - 1)
        expected = np.pad(maximum_filter(expected, 3 if spread else 1), REACH, "edge")
        assert abs(found + 0.5 - expected).max() < 0.51


def test_the_kernel_equals_the_library(monkeypatch):
    random, fitted, fit = np.random.default_rng(0), [], HistGradientBoostingClassifier.fit
    monkeypatch.setattr(
        HistGradientBoostingClassifier, "fit", lambda *arguments: fitted.append(fit(*arguments)) or fitted[0]
    )
    responses = random.integers(0, LEVELS, (3, 30 + 2 * REACH, 37 + 2 * REACH), np.uint8)
    features = np.column_stack([random.integers(3, size=12), random.integers(-REACH, REACH + 1, (12, 2))])
    table = np.column_stack(
        [responses[d, REACH + y :, REACH + x :][:30, :37].ravel() for d, y, x in features]
    )
    present = (table[:, 0] > 30) & (table[:, 1] < 20) | (table[:, 2] > 58)
    booster = Booster.fit(table, present, features, LoopsSettings(trees=10, leaves=6), 0)
    prior = np.log(present.mean() / (1 - present.mean()))
    for trees, expected in enumerate(fitted[0].staged_decision_function(table), 1):
        assert booster.log_odds(responses, trees).ravel() + prior == pytest.approx(expected, abs=1e-4)
    assert booster.fits(3)
    assert not booster._replace(features=booster.features * 40).fits(3)
