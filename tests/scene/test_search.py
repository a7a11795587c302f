import numpy as np
import pytest

import pslib
from pslib.body.boxes import iou, match_boxes
from pslib.body.grid import Grid
from pslib.data.images import read_image
from pslib.errors import InputError
from pslib.scene.regions import near_foreground, tiles
from pslib.scene.search import search_picture, sizes_between

SIZES = sizes_between(90, 220)


@pytest.fixture(scope="module")
def scene(scenes):
    """A picture, its background, and its people's boxes."""
    picture = scenes.pictures[3]
    boxes = [one.box for one in scenes.people if one.picture == picture]
    return read_image(picture.path), read_image(scenes.background), boxes


def test_everyone_is_found_once(thesis_model, scenes):
    matched = extra = 0
    for picture in scenes.pictures[:6]:
        found = search_picture(thesis_model, picture.path, scenes.background, sizes=SIZES)
        pairs = match_boxes(
            [one.box for one in found], [one.box for one in scenes.people if one.picture == picture]
        )
        matched, extra = matched + len(pairs), extra + len(found) - len(pairs)
        assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)
    assert matched >= 10 and extra <= 2


def test_pruning_finds_the_same_people(thesis_model, scene):
    sizes = sizes_between(60, 160)  # a third person, in the distance, is 73 pixels tall
    full, pruned = (
        search_picture(thesis_model, *scene[:2], sizes=sizes, prune=prune) for prune in (False, True)
    )
    assert len(full) == len(pruned) == 3
    # Poses are sampled, so an arm may differ; the torso says who it is.
    neck = thesis_model.skeleton.index("neck")
    for one, other in zip(full, pruned):
        assert np.linalg.norm(one.keypoints[neck] - other.keypoints[neck]) < 0.05 * one.size


def test_a_person_scores_alike_at_twice_the_size(thesis_model, scene):
    image, background, _ = scene
    doubled = (one.repeat(2, axis=0).repeat(2, axis=1) for one in (image, background))
    small = search_picture(thesis_model, image, background, sizes=SIZES)[0]
    large = search_picture(thesis_model, *doubled, sizes=[2 * size for size in SIZES])[0]
    assert large.score == pytest.approx(small.score, rel=0.25)


@pytest.mark.parametrize("prune", [False, True])
def test_an_empty_scene_holds_nobody(thesis_model, scene, prune):
    assert search_picture(thesis_model, scene[1], scene[1], sizes=[150], prune=prune) == []


def test_knees_stay_below_the_ground_line(thesis_model, scene):
    image, background, boxes = scene
    search, line = thesis_model.estimator.search, boxes[0][1] + 0.9 * boxes[0][3]
    knees = [thesis_model.skeleton.index(f"{side}_knee") for side in ("left", "right")]
    free, held = (search.candidates(image, background, [130], one, False, -np.inf) for one in (None, line))
    assert free.keypoints[:, knees, 1].min() < line <= held.keypoints[:, knees, 1].min()
    assert search_picture(thesis_model, image, background, sizes=SIZES, ground_line=len(image) + 10) == []


def test_a_whole_person_outscores_half_of_one_and_the_wrong_size(thesis_model, scene):
    image, background, ((x, y, width, height), _) = scene
    boxes = [(x, y, width, height), (x, y + height / 2, width, height), (x, y, width / 2, height / 2)]
    whole, *others = (thesis_model.estimator.search.presence(image, box, background) for box in boxes)
    assert whole > max(others) + 5


def test_with_no_background_a_model_finds_its_person_or_nobody(thesis_model, scene):
    image, background, boxes = scene
    model = thesis_model.with_settings({"appearance": "a"})
    left, top, width, height = (int(side) for side in boxes[0])
    near = np.s_[max(top - 20, 0) : top + height + 20, max(left - 20, 0) : left + width + 20]
    alone = np.full_like(image, 200)
    moved = (np.abs(image.astype(int) - background).max(axis=2) > 25)[..., None]
    alone[near] = np.where(moved, image, 200)[near]
    assert iou(model.find_boxes(alone)[0], boxes[0]) > 0.3
    assert model.estimate(alone) is not None
    for shape in [(1, 1), (90, 120), (3, 900)]:
        assert model.estimate(np.full((*shape, 3), 128, np.uint8)) is None


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"sizes": []}, "sizes"),
        ({"sizes": [0.5]}, "sizes"),
        ({"sizes": [np.nan]}, "sizes"),
        ({"sizes": "large"}, "sizes"),
        ({"sizes": [8, 8.5, 9]}, "limit"),
        ({"ground_line": np.nan}, "ground_line"),
        ({"least_score": 0}, "least_score"),
        ({"background": None}, "needs a background"),
        ({"background": np.zeros((5, 5, 3), np.uint8)}, "5×5"),
    ],
)
def test_bad_arguments_are_named(thesis_model, scene, arguments, cause):
    with pytest.raises(InputError, match=cause):
        search_picture(thesis_model, scene[0], **{"background": scene[1]} | arguments)


def test_a_network_is_sent_to_its_own_search(scene):
    with pytest.raises(InputError, match="find_people"):
        search_picture(pslib.load(), scene[0])


@pytest.mark.parametrize("seed", range(5))
def test_every_person_lies_wholly_in_a_tile(seed):
    random = np.random.default_rng(seed)
    shape, size = random.integers(200, 2000, 2), random.uniform(30, 150)
    pieces = np.array(list(tiles((0, 0, shape[1], shape[0]), size, Grid(), shape)))
    for corner in random.uniform(0, shape[::-1] - size - 1, (200, 2)):
        assert (
            ((pieces[:, :2] <= corner) & (corner + size <= pieces[:, :2] + pieces[:, 2:])).all(axis=1).any()
        )


def test_patches_join_into_people_and_specks_are_dropped():
    shirt, trousers, speck = (100, 100, 30, 40), (105, 148, 20, 45), (300, 100, 20, 20)
    ((left, top, width, height),) = near_foreground([shirt, speck, trousers], 100)
    assert left < 100 and top < 100 and 130 < left + width < 300 and top + height > 193
    assert near_foreground([], 100) == []
