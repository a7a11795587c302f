from dataclasses import replace

import pytest

from pslib.data.coco import write_labels
from pslib.errors import InputError
from pslib.workbench.sources import DataParams, load, prepare


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        (" Campus ", "campus"),
        ("../my labels/Hall é.json", "Hall é"),
        ("clips/hall/", "hall"),
        ("mine/campus.json", "campus-own"),
        ("Current.csv", "Current-own"),
        (2024, "2024"),
    ],
)
def test_each_set_has_a_folder_of_its_own(name, folder):
    assert DataParams(name=name).set_name == folder


def test_own_labels_lose_their_guesses_and_split_by_picture(scenes, tmp_path):
    people = [replace(one, confirmed=number >= 4) for number, one in enumerate(scenes.people)]
    write_labels(replace(scenes, people=tuple(people)), tmp_path / "hall.json")
    params = DataParams(name=str(tmp_path / "hall.json"), most_people=12)
    prepare(params, tmp_path / "prepared")
    data = load(params, tmp_path / "prepared")
    assert (len(data.everyone.people), len(data.sample.people)) == (40, 12)
    assert len(data.train.people) + len(data.test.people) == 36
    assert not set(data.train.pictures) & set(data.test.pictures)
    assert data.background.ndim == 3


def test_the_fingerprint_follows_the_labels_and_not_their_place(scenes, tmp_path):
    def fingerprint(dataset, name):
        write_labels(dataset, tmp_path / name / "labels.json")
        prepare(DataParams(name=str(tmp_path / name)), tmp_path / "prepared")
        return (tmp_path / "prepared" / "fingerprint.txt").read_text()

    moved = replace(scenes.people[0], keypoints=scenes.people[0].keypoints + 1)
    assert fingerprint(scenes, "here") == fingerprint(scenes, "there")
    assert fingerprint(scenes, "here") != fingerprint(
        replace(scenes, people=(moved, *scenes.people[1:])), "here"
    )


def test_a_mistyped_name_lists_the_sets(tmp_path):
    with pytest.raises(InputError, match=r"'campos' is no file or folder.*campus"):
        prepare(DataParams(name="campos"), tmp_path)


def test_campus_is_its_standard_sample(real_data, tmp_path):
    data = load(DataParams(name="campus", folder=str(real_data)), tmp_path)
    assert (len(data.sample.people), len(data.test.people)) == (377, 188)
