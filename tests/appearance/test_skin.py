import numpy as np
import pytest
from scipy.stats import multivariate_normal
from sklearn.metrics import roc_auc_score

import pslib
from pslib.appearance.examples import Examples
from pslib.appearance.skin_colour import (
    VARIANTS,
    Colours,
    SkinModel,
    chosen_skin,
    labelled_colours,
    learn_skin,
    table_colours,
)
from pslib.data.generated import skin_mask_path
from pslib.data.images import read_image
from pslib.data.pictures import read_people
from pslib.errors import InputError
from pslib.settings import LoopsSettings, Settings


def reds_and_anything():
    random = np.random.default_rng(0)
    reds = random.normal([200, 90, 90], 10, (1500, 3)).astype(np.uint8)
    return Colours(reds, random.integers(0, 256, (1500, 3), np.uint8))


def test_one_gaussian_follows_bayes_rule():
    colours = reds_and_anything()
    pixels = colours.skin[:20]
    skin, other = (
        multivariate_normal(one.mean(axis=0), np.cov(one.T, bias=True) + 2e-5 * 255**2 * np.eye(3)).pdf(
            pixels
        )
        for one in colours
    )
    found = np.exp(SkinModel.fit(colours, "rgb", 1).log_probability(pixels))
    np.testing.assert_allclose(found, skin / (skin + 5 * other), atol=1e-4)


def test_a_hue_on_both_sides_of_red_stays_one_narrow_gaussian():
    model = SkinModel.fit(reds_and_anything(), "hsv", 1)
    orange_side, pink_side, cyan = model.log_odds(
        np.array([[200, 94, 88], [200, 88, 94], [90, 200, 200]], np.uint8)
    )
    assert min(orange_side, pink_side) > 2
    assert cyan < -20


@pytest.mark.parametrize(("space", "gaussians"), VARIANTS)
def test_every_colour_has_a_finite_probability(space, gaussians):
    model = SkinModel.fit(reds_and_anything(), space, gaussians)
    logs = model.log_probability(np.mgrid[0:256:51, 0:256:51, 0:256:51].T.astype(np.uint8))
    assert np.isfinite(logs).all()
    assert logs.max() <= 0 < model.log_odds(np.array([200, 90, 90], np.uint8))


def test_faces_and_hands_teach_the_skin_of_other_people(scenes):
    examples = Examples(scenes.with_people(scenes.people[:30]), None, Settings())
    model, pictures = (
        chosen_skin(learn_skin(examples, LoopsSettings()), LoopsSettings()),
        scenes.pictures[-3:],
    )
    truth = [read_image(skin_mask_path(one))[::2, ::2, 0] > 0 for one in pictures]
    scores = [model.log_odds(read_image(one.path)[::2, ::2]) for one in pictures]
    assert roc_auc_score(np.ravel(truth), np.ravel(scores)) > 0.8  # the brick wall has the colour of skin


def test_the_seed_does_not_decide_the_mixture(scenes):
    examples = Examples(scenes.with_people(scenes.people[:20]), None, Settings())
    colours = labelled_colours(examples, LoopsSettings().skin_landmarks)
    pixels = np.concatenate(colours)
    first, *others = (SkinModel.fit(colours, "hsv", 2, seed).log_odds(pixels) > 0 for seed in range(4))
    assert all((first != other).mean() < 0.002 for other in others)


def test_the_table_is_read_as_blue_green_red(tmp_path):
    path = tmp_path / "Skin_NonSkin.txt"
    path.write_bytes(b"\xef\xbb\xbf1\t2\t3\t1\r\n4\t5\t6\t2\r\n")
    assert [one.tolist() for one in table_colours(tmp_path)] == [[[3, 2, 1]], [[6, 5, 4]]]
    path.write_text("<html>")
    with pytest.raises(InputError, match="four whole numbers"):
        table_colours(tmp_path)


def test_the_source_draws_the_head_to_the_face_and_says_nothing_of_a_grey_picture(scenes):
    model = pslib.train(
        scenes.with_people(scenes.people[:30]), "thesis", {"appearance": "skin"}, calibrate=False
    )
    structure, gains = model.estimator, []
    for person, image in read_people(scenes.with_people(scenes.people[30:])):
        window = structure.window(image, person.box, None)
        head = structure.evidence(window)[structure.body.templates.index("head")]
        gains.append(head[tuple(structure.body.states(window.to_grid(person.keypoints), 0)[1])] - head.mean())
    assert np.median(gains) > 1
    assert not structure.evidence(structure.window(image[..., [1, 1, 1]], person.box, None)).any()
