import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import pslib
from pslib.body.boxes import box_size, grow
from pslib.body.skeleton import Part, Skeleton
from pslib.data.pictures import read_background, read_people
from pslib.errors import InputError
from pslib.evaluation.measures import joint_errors, strict_pcp
from pslib.loops.features import foreground_by_colour

SMALL = {"crops": 120, "patches": 20, "features": 80, "trees": 16, "leaves": 8}
TINY = {"crops": 20, "patches": 2, "features": 10, "trees": 2, "leaves": 2}
COLOUR = {"skin_weight": 0.6, "variance_weight": 10, "symmetry_weight": 10, "foreground_weight": 10}


@pytest.fixture(scope="module")
def model(scenes):
    return pslib.train(scenes.with_people(scenes.people[:30]), "loops", {"loops": SMALL}, calibrate=False)


@pytest.fixture(scope="module")
def unseen(scenes):
    return list(read_people(scenes.with_people(scenes.people[30:])))


def test_it_finds_the_limbs_of_unseen_people(model, unseen):
    found = np.array([model.estimate(image, person.box).keypoints for person, image in unseen])
    assert strict_pcp(model.skeleton, found, np.array([one.keypoints for one, _ in unseen])).mean() > 0.55


@pytest.mark.parametrize("zoom", [0.6, 1, 4])
def test_with_no_box_it_searches_places_and_sizes(model, unseen, zoom):
    errors = []
    for person, image in unseen[:5]:
        left, top, width, height = np.rint(grow(person.box, 30)).astype(int).clip(0)
        photo = cv2.resize(image[top : top + height, left : left + width], None, fx=zoom, fy=zoom)
        found = model.estimate(photo).keypoints / zoom + [left, top]
        errors.append(joint_errors(model.skeleton, found, person.keypoints) / box_size(person.box))
    assert np.median(errors) < 0.1


def test_samples_start_with_the_pose_and_follow_the_seed(model, unseen):
    person, image = unseen[0]
    first, again, other = (model.estimate(image, person.box, samples=7, seed=seed) for seed in (1, 1, 2))
    assert first.samples.shape == (7, 14, 2)
    np.testing.assert_array_equal(first.samples[0], first.keypoints)
    np.testing.assert_array_equal(first.samples, again.samples)
    assert not np.array_equal(first.samples, other.samples)


def test_refinement_never_lowers_the_objective_with_every_cue(model, unseen, scenes):
    rough, fine = (model.with_settings({"loops": COLOUR | {"refine": on}}).estimator for on in (False, True))
    for (person, image), background in zip(unseen, [None, read_background(scenes.background)] * 2):
        view = fine.look(image, person.box, background)
        assert fine.solve(view, 1, 0).fit >= rough.solve(view, 1, 0).fit


def test_a_grey_picture_gets_the_pose_without_colour_cues(model, unseen):
    person, image = unseen[0]
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    with_cues, without = (model.with_settings({"loops": one}) for one in (COLOUR, dict.fromkeys(COLOUR, 0)))
    pose = with_cues.estimate(grey, person.box)
    assert np.isfinite([*pose.keypoints.ravel(), *pose.radius90, pose.score]).all()
    np.testing.assert_array_equal(pose.keypoints, without.estimate(grey, person.box).keypoints)
    assert not np.array_equal(*(one.estimate(image, person.box).keypoints for one in (with_cues, without)))


def test_skin_changes_only_the_maps_of_head_and_hands(model, unseen):
    person, image = unseen[0]
    view = model.estimator.look(image, person.box, None)
    changed = model.with_settings({"loops.skin_weight": 0.6}).estimator.responses(view) != view.log_odds[:14]
    names = np.array(model.skeleton.keypoints)[changed.any(axis=(1, 2))]
    assert set(names) == {"head_top", "right_wrist", "left_wrist"}


def test_the_foreground_of_a_photo_is_what_has_the_colours_of_the_limbs():
    image = np.full((60, 60, 3), (20, 120, 20), np.uint8)
    image[10:50, 20:30] = image[5:10, 45:50] = 200, 30, 30
    mask = foreground_by_colour(image, np.array([[[25, 14], [25, 45]]]))
    assert mask[7, 47] > 0.8 > 0.2 > mask[40, 5]


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (700, 3), (90, 90)])
def test_a_blank_picture_of_any_shape_gives_finite_numbers(model, shape):
    blank = np.full((*shape, 3), (200, 90, 40), np.uint8)
    proposal = model.with_settings({"loops": COLOUR}).estimator.propose(blank, None, None, 10, 0)
    assert np.isfinite([*proposal.keypoints.ravel(), *proposal.spread, proposal.fit]).all()


def test_a_blank_picture_holds_nobody(model):
    blank = np.full((200, 150, 3), 99, np.uint8)
    assert model.estimate(blank) is None
    assert model.find_people(blank) == model.find_boxes(blank) == []


def test_a_hopeless_pose_in_a_whole_picture_is_nobody(model, unseen):
    person, image = unseen[0]
    doubting = replace(model, learned=model.learned | {"calibration/weights": np.array([-3.0, 0, 0])})
    assert doubting.estimate(image) is None
    assert doubting.estimate(image, person.box).score < 0.05


def test_a_saved_model_gives_the_same_pose_without_scikit_learn(model, unseen, tmp_path):
    person, image = unseen[0]
    model.save(tmp_path / "loops.pslib")
    script = (
        f"import sys, pslib; pose = pslib.load(sys.argv[1]).estimate(sys.argv[2], {tuple(person.box)});"
        "print(pose.keypoints.tolist(), 'sklearn' in sys.modules)"
    )
    command = [sys.executable, "-c", script, tmp_path / "loops.pslib", person.picture.path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed == f"{model.estimate(image, person.box).keypoints.tolist()} False\n"


def test_detectors_that_read_outside_their_maps_are_a_damaged_model(model, tmp_path):
    name = "estimator/boosters/features"
    replace(model, learned=model.learned | {name: model.learned[name] + 900}).save(tmp_path / "bad.pslib")
    with pytest.raises(InputError, match="damaged"):
        pslib.load(tmp_path / "bad.pslib")


def test_a_training_parameter_cannot_change_afterwards(model):
    with pytest.raises(InputError, match=r"loops\.trees.*train again"):
        _ = model.with_settings({"loops.trees": 5}).estimator


def three_joints(scenes, unlabelled):
    parts = Part(name="ab", start=("a",), end=("b",)), Part(name="bc", start=("b",), end=("c",), parent="ab")
    people = []
    for number, person in enumerate(scenes.people[:6]):
        hidden = np.arange(3) == unlabelled(number)
        keypoints = np.where(hidden[:, None], np.nan, person.keypoints[[13, 2, 0]])
        people.append(replace(person, keypoints=keypoints, hidden=hidden))
    return replace(scenes, skeleton=Skeleton(keypoints=("a", "b", "c"), parts=parts)).with_people(people)


def test_it_learns_another_skeleton_where_everyone_lacks_a_joint(scenes, unseen):
    model = pslib.train(three_joints(scenes, lambda number: number % 2), "loops", {"loops": TINY | COLOUR})
    assert model.estimator.skin is None
    pose = model.estimate(unseen[0][1], unseen[0][0].box)
    assert np.isfinite([*pose.keypoints.ravel(), *pose.radius90]).all()
    assert pose.keypoints[1, 1] < pose.keypoints[2, 1]


def test_a_joint_that_nobody_has_is_named(scenes):
    with pytest.raises(InputError, match="'c' is not labelled"):
        pslib.train(three_joints(scenes, lambda _: 2), "loops", {"loops": TINY})
