import numpy as np
import pytest

from pslib.appearance import cues


def halves(left, right):
    image = np.empty((40, 80, 3), np.uint8)
    image[:, :40], image[:, 40:] = left, right
    return image


def test_variance_is_zero_within_a_colour_and_high_across_two():
    cone = cues.colour_cone(halves((255, 0, 0), (0, 255, 255)))
    within, across = cues.limb_variance(cone, np.array([5, 5]), np.array([[30, 30], [74, 5]]))
    assert within == pytest.approx(0, abs=1e-6)
    assert across == pytest.approx(1, abs=1e-3)


def test_hue_has_no_seam_at_red_and_shading_is_no_variance():
    for pair in (((255, 0, 4), (255, 4, 0)), ((200, 100, 50), (100, 50, 25))):
        cone = cues.colour_cone(halves(*pair))
        assert cues.limb_variance(cone, np.array([5, 5]), np.array([74, 5])) < 1e-3


def test_twins_of_one_colour_are_closer_than_twins_of_two():
    smooth = cues.smooth_colours(halves((200, 30, 30), (30, 30, 200)))
    same, other = cues.colour_difference(smooth, np.array([5, 5]), np.array([[20, 30], [70, 30]]))
    assert same == pytest.approx(0, abs=1e-6)
    assert other > 1


def test_foreground_share_reads_the_border_outside_the_mask():
    mask = halves(255, 0)[..., 0] > 0
    starts, ends = np.array([[0, 5], [0, 5], [-900, -900]]), np.array([[30, 5], [79, 5], [-50, 900]])
    assert cues.foreground_share(mask, starts, ends).tolist() == [1, 0.5, 1]


def test_a_table_of_pairs_equals_the_pairs_one_by_one():
    random = np.random.default_rng(0)
    cone = cues.colour_cone(random.integers(0, 256, (30, 30, 3), np.uint8))
    first, second = random.uniform(0, 30, (4, 2)), random.uniform(0, 30, (5, 2))
    for cue in (cues.limb_variance, cues.colour_difference):
        expected = [[cue(cone, a, b) for b in second] for a in first]
        np.testing.assert_allclose(cue(cone, first[:, None], second), expected, atol=1e-6)


def test_grey_allows_for_compression():
    assert cues.is_grey(halves((90, 92, 89), (10, 10, 10)))
    assert not cues.is_grey(halves((90, 90, 90), (120, 90, 80)))
