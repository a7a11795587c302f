import io
import pickle
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import pslib
from pslib.body.truth import strict_pcp
from pslib.data import archive
from pslib.data.dataset import Picture
from pslib.data.images import read_image


@pytest.fixture(scope="module")
def scene(scenes):
    person = scenes.people[0]
    return read_image(person.picture.path), person.box, read_image(scenes.background)


def pcp(model, scenes, box=lambda one: one.box):
    people = scenes.people[-12:]
    found = [model.estimate(one.picture.path, box(one), scenes.background).keypoints for one in people]
    return strict_pcp(scenes.skeleton, np.array(found), scenes.keypoints[-12:]).mean()


def test_a_saved_or_pickled_model_gives_the_very_same_pose(thesis_model, scene, tmp_path):
    thesis_model.save(tmp_path / "a model")
    expected = thesis_model.estimate(*scene)
    assert (expected.samples.shape, expected.sides) == ((300, 14, 2), "picture")
    np.testing.assert_array_equal(expected.samples[0], expected.keypoints)
    for model in (pslib.load(tmp_path / "a model"), pickle.loads(pickle.dumps(thesis_model))):
        pose = model.estimate(*scene)
        for name in ("samples", "radius90", "score"):
            np.testing.assert_array_equal(getattr(pose, name), getattr(expected, name))
    assert (thesis_model.estimate(*scene, seed=1).samples != expected.samples).any()
    np.testing.assert_array_equal(thesis_model.estimate(*scene, samples=2).samples, expected.samples[:2])


@pytest.mark.parametrize(
    "changes",
    [
        *({"appearance": name} for name in ("c", "e", "variable_width+c′")),
        {"density": "ratio", "root_scale": "learned", "occlusion": 0.05},
        {"prior": "parametric", "pyramid_levels": 4, "lambda_mixing": "chi_square"},
        {"coarse_to_fine": True, "views": 1, "grid.orientations": 24},
    ],
    ids=str,
)
def test_every_method_finds_most_parts_of_unseen_generated_people(scenes, changes):
    training = scenes.with_people(scenes.people[:28])
    model = pslib.train(training, "thesis", {"selection": "rescored", **changes}, calibrate=False)
    assert pcp(model, scenes) > 0.55


@pytest.mark.parametrize(("apart", "learners"), [(100, 32), (10, 26), (1, 32)])
def test_calibration_learns_from_no_frame_near_those_held_out_unless_the_clip_is_short(
    scenes, monkeypatch, apart, learners
):
    class Learned(Exception):
        pass

    def learn(recipe, examples):
        raise Learned(len(examples.dataset.people))

    monkeypatch.setattr("pslib.model.learn", learn)
    people = [
        replace(one, picture=Picture(Path("clip.mp4"), apart * n)) for n, one in enumerate(scenes.people)
    ]
    with pytest.raises(Learned, match=f"^{learners}$"):
        pslib.train(scenes.with_people(people))


def test_a_loose_box_does_little_harm(scenes, thesis_model):
    def loose(person):
        left, top, width, height = person.box
        return left - 0.15 * height, top - 0.15 * height, width + 0.3 * height, 1.3 * height

    model = thesis_model.with_settings({"selection": "rescored"})
    assert pcp(model, scenes, loose) > pcp(model, scenes) - 0.1


@pytest.mark.parametrize("box", [(5, 5, 150, 4), (-40, -40, 60, 120), (100, 50, 1, 3)])
def test_odd_boxes_still_give_a_pose(thesis_model, scene, box):
    pose = thesis_model.estimate(scene[0], box, scene[2])
    assert np.isfinite([*pose.keypoints.ravel(), *pose.radius90, pose.score]).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"box": (10, 10, 0, 50)}, "is empty"),
        ({"box": (10, 10, np.nan, 50)}, "is empty"),
        ({"box": (9000, 10, 20, 50)}, "outside"),
        ({"box": (0.2, 0.2, 0.3, 0.6)}, "in pixels"),
        ({"box": (1, 2, 3)}, "four numbers"),
        ({"background": None}, "needs a background"),
        ({"background": np.zeros((9, 8, 3), np.uint8)}, "background is 8×9"),
        ({"samples": 0}, "samples"),
        ({"samples": 10**9}, "samples"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(thesis_model, scene, change, message):
    with pytest.raises(pslib.InputError, match=message):
        thesis_model.estimate(**dict(zip(("image", "box", "background"), scene)) | change)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lambda_mixng": 0.1}, "lambda_mixng: there is no such parameter"),
        ({"grid.step": 0}, "grid.step"),
        ({"lambda_mixing": 1.5}, "lambda_mixing"),
        ({"appearance": "chamfre"}, "no model 'chamfre'"),
        ({"grid": {"step": 1, "orientations": 128, "person_height": 400}}, "the limit is"),
    ],
)
def test_bad_settings_are_named(scenes, settings, message):
    with pytest.raises(pslib.InputError, match=message):
        pslib.train(scenes, "thesis", settings)


def test_training_needs_confirmed_labels_and_a_background(scenes, thesis_model):
    guesses = scenes.with_people(replace(one, confirmed=one.id < 3) for one in scenes.people)
    with pytest.raises(pslib.InputError, match=r"at least 5 .* 38 unconfirmed"):
        pslib.train(guesses)
    with pytest.raises(pslib.InputError, match="needs a background"):
        pslib.train(replace(scenes, background=None))
    with pytest.raises(pslib.InputError, match="train again"):
        thesis_model.with_settings({"grid.step": 8})


def test_a_damaged_model_is_refused_or_unharmed(thesis_model, scene, tmp_path, monkeypatch):
    path = tmp_path / "model.pslib"
    thesis_model.save(path)
    whole, random, expected = path.read_bytes(), np.random.default_rng(0), thesis_model.estimate(*scene)
    for at in [0, *random.integers(len(whole), size=25)]:
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            path.write_bytes(content)
            try:
                model = pslib.load(path)
            except pslib.InputError as error:
                assert "model.pslib" in str(error)
            else:
                np.testing.assert_array_equal(model.estimate(*scene).samples, expected.samples)
    with zipfile.ZipFile(io.BytesIO(whole)) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist()[:-1]:
            target.writestr(name, source.read(name))
    with pytest.raises(pslib.InputError, match="damaged"):
        pslib.load(path)
    monkeypatch.setattr(archive, "FORMAT", 99)
    thesis_model.save(path)
    monkeypatch.undo()
    with pytest.raises(pslib.InputError, match="newer pslib"):
        pslib.load(path)
