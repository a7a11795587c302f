import json

import numpy as np
import pytest

import pslib
from pslib.data.images import read_image
from pslib.data.video import write_video
from pslib.errors import InputError
from pslib.workbench.labelling import Labelling


@pytest.fixture(scope="module")
def footage(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("footage") / "my clip.mp4"
    with write_video(path, 25) as add:
        for picture in scenes.pictures:
            add(read_image(picture.path))
    return path


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels" / "clip.json"


def place(labelling, keypoints):
    labelling.add(*keypoints[0])
    for keypoint, point in enumerate(keypoints):
        labelling.move(len(labelling.frame.people) - 1, keypoint, *point)


def test_every_change_is_saved_and_can_be_undone(footage, labels, scenes):
    labelling = Labelling(footage, labels, frames=2)
    assert not labels.exists()
    truth = scenes.keypoints[0]
    place(labelling, truth)
    before = labels.read_text()
    labelling.hide(0, 6)
    labelling.clear(0, 13)
    labelling.face(0, "left")
    labelling.swap(0, 0)
    labelling.confirm(0)

    (person,) = pslib.read_labels(labels).people
    np.testing.assert_allclose(person.keypoints[:13], truth[[5, 4, 3, 2, 1, 0, *range(6, 13)]])
    assert np.flatnonzero(person.hidden).tolist() == [6, 13]
    assert np.isnan(person.keypoints[13]).all()
    assert (person.facing, person.confirmed) == ("left", True)
    labelling.remove(0)
    assert not pslib.read_labels(labels).people
    for _ in range(6):
        labelling.undo()
    assert labels.read_text() == before


def test_guesses_come_least_sure_first_and_count_only_when_confirmed(footage, labels, thesis_model):
    labelling = Labelling(footage, labels, thesis_model, frames=5)
    scores = [frame.score for frame in labelling.frames]
    assert len(set(scores)) > 1
    assert scores == sorted(scores)
    labelling.guess((40, 60, 60, 130))
    labelling.move(0, 0, 5, 6)
    assert not any(person.confirmed for person in pslib.read_labels(labels).people)
    with pytest.raises(InputError):
        pslib.train(labels, "thesis")
    labelling.confirm(1)
    assert [person.id for person in pslib.read_labels(labels).people if person.confirmed] == [2]


def test_the_labels_train_with_their_own_background_wherever_they_are_moved(
    footage, labels, thesis_model, tmp_path
):
    labelling = Labelling(footage, labels, thesis_model, frames=10)
    for position, frame in enumerate(labelling.frames):
        labelling.go(position)
        for person in range(len(frame.people)):
            labelling.confirm(person)
    moved = labels.parent.rename(tmp_path / "elsewhere") / labels.name
    assert pslib.train(moved, "thesis", calibrate=False).needs_background


def test_a_second_sitting_keeps_the_first_and_offers_other_frames(footage, labels, scenes):
    first = Labelling(footage, labels, frames=2)
    place(first, scenes.keypoints[0])
    saved = labels.read_text()
    second = Labelling(footage, labels, frames=2)
    assert [frame.picture for frame in second.frames] == [frame.picture for frame in first.frames[::-1]]
    second.add(5, 5)
    assert len(json.loads(labels.read_text())["annotations"]) == 2
    assert labels.with_suffix(".json.bak").read_text() == saved
    with pytest.raises(InputError, match="something else has changed"):
        first.confirm(0)
    assert not first.frame.people[0].confirmed


def test_pictures_in_a_folder_are_labelled_where_they_are(scenes, labels):
    labelling = Labelling(scenes.pictures[0].path.parent, labels, frames=3)
    labelling.add(5, 5)
    assert pslib.read_labels(labels).pictures == (scenes.pictures[0],)
    assert list(labels.parent.iterdir()) == [labels]


@pytest.mark.parametrize(
    ("name", "cause"), [("reports/a.json", "dvc repro"), ("data/x/a.json", "dvc repro"), ("a.csv", r"\.json")]
)
def test_unsafe_places_are_refused(footage, tmp_path, name, cause):
    (tmp_path / "dvc.yaml").touch()
    with pytest.raises(InputError, match=cause):
        Labelling(footage, tmp_path / name)


def test_a_file_that_is_not_labels_is_left_alone(footage, tmp_path):
    other = tmp_path / "package.json"
    other.write_text("{}")
    with pytest.raises(InputError, match=r"package\.json"):
        Labelling(footage, other)
    assert other.read_text() == "{}"
