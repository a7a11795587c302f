import numpy as np
import pytest

from pslib.data.images import read_image
from pslib.scene.background import EmptyScene, with_shadows


@pytest.fixture(scope="module")
def shot(clip):
    return read_image(clip.background), read_image(clip.pictures[0].path)


def changed(frame, background):
    return np.abs(frame.astype(int) - background).max(axis=2) > 25


@pytest.mark.parametrize("light", ["dusk", "warm", "cloud"])
def test_the_background_follows_the_light_and_leaves_the_people(shot, light):
    background, frame = shot
    ramp = np.linspace(0.5, 1, frame.shape[1])[:, None]
    lit = (frame * {"dusk": 0.55, "warm": (1.25, 1, 0.7), "cloud": ramp}[light]).clip(0, 255).astype(np.uint8)
    people, found = changed(frame, background), changed(lit, EmptyScene(background).behind(lit))
    assert changed(lit, background)[~people].mean() > 0.3
    assert found[~people].mean() < 0.01
    assert found[people].mean() > 0.6


def test_a_moved_camera_has_no_background_until_it_returns(shot):
    background, frame = shot
    scene = EmptyScene(background)
    assert scene.behind(np.roll(frame, (3, 4), axis=(0, 1))) is None
    assert scene.behind(frame[:-2]) is None
    assert not changed(scene.behind(frame), background).any()


def test_a_shadow_is_not_foreground_and_a_dark_coat_is(shot):
    background = shot[0]
    frame = background.copy()
    frame[-40:, :100] = frame[-40:, :100] * 0.62
    frame[-40:, 100:200] = (20, 20, 60)
    assert changed(frame, background)[-40:, :100].mean() > 0.9
    found = changed(frame, with_shadows(background, frame))
    assert not found[-40:, :90].any()
    assert found[-40:, 100:200].mean() > 0.95
