"""The same people, written in each format, must read the same."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from pslib.body.skeleton import HUMAN
from pslib.data.coco import write_labels
from pslib.data.dataset import Picture
from pslib.data.labels import read_label_file, read_labels
from pslib.data.names import COCO_NAMES, name_key
from pslib.data.video import write_video
from pslib.errors import InputError

NAMES = HUMAN.keypoints


@pytest.fixture
def labels(scenes, tmp_path):
    """Four people in two pictures in `images/`. The first has no right ankle."""
    (tmp_path / "images").mkdir()
    people = []
    for person in scenes.people[:4]:
        path = tmp_path.resolve() / "images" / person.picture.path.name
        shutil.copy(person.picture.path, path)
        people.append(
            replace(
                person, picture=Picture(path), keypoints=person.keypoints.copy(), hidden=person.hidden.copy()
            )
        )
    people[0].keypoints[0], people[0].hidden[0] = np.nan, True
    return scenes.with_people(people)


@pytest.fixture
def coco(labels, tmp_path):
    """Gives the labels' COCO content, as another tool would have it, and a function that reads it."""
    write_labels(labels, tmp_path / "coco.json")
    content = json.loads((tmp_path / "coco.json").read_text())
    del content["categories"][0]["pslib_skeleton"]

    def read(*arguments, **options):
        (tmp_path / "coco.json").write_text(json.dumps(content))
        return read_labels(tmp_path / "coco.json", *arguments, **options)

    return content, read


def assert_same(found, labels):
    assert found.skeleton == HUMAN
    assert [one.picture for one in found.people] == [one.picture for one in labels.people]
    np.testing.assert_allclose(found.keypoints, labels.keypoints, atol=0.01)


def cells(values):
    return ["" if np.isnan(value) else str(value) for value in np.ravel(values)]


def wide(labels):
    header = ["image", *(f"{name}_{axis}" for name in NAMES for axis in "xy")]
    return [header, *([f"images/{one.picture.path.name}", *cells(one.keypoints)] for one in labels.people)]


def tidy(labels):
    return [["File Name", "Person", "Joint", "X", "Y"]] + [
        [one.picture.path.name, str(one.id), name, *cells(point)]
        for one in labels.people
        for name, point in zip(NAMES, one.keypoints)
    ]


def deeplabcut(labels):
    rows = [["scorer", "", "", *["me"] * 56], ["individuals", "", "", *["a"] * 28, *["b"] * 28]]
    rows += [["bodyparts", "", "", *np.repeat(NAMES * 2, 2)], ["coords", "", "", *"xy" * 28]]
    pairs = labels.keypoints.reshape(2, -1)
    return rows + [
        ["labeled-data", "v", one.path.name, *cells(pair)] for one, pair in zip(labels.pictures, pairs)
    ]


def text_of(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


SAVED = {
    "plain": text_of,
    "windows": lambda rows: "\ufeff" + text_of(rows).replace("\n", "\r\n").replace("images/", "images\\"),
    "european": lambda rows: text_of(rows, ";").replace(".", ",").replace(",png", ".png"),
    "tabs": lambda rows: text_of(rows, "\t"),
    "spaces": lambda rows: text_of(rows, ", "),
    "titled": lambda rows: "My labels\n\n" + text_of(rows) + ",,,\n\n",
    "empty column": lambda rows: text_of([*row, ""] for row in rows),
}


@pytest.mark.parametrize("save", SAVED)
@pytest.mark.parametrize("form", [wide, tidy, deeplabcut])
def test_tables_as_people_save_them(labels, tmp_path, form, save):
    (tmp_path / "table.CSV").write_bytes(SAVED[save](form(labels)).encode())
    assert_same(read_labels(tmp_path / "table.CSV"), labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2\n", "found no header row"),
        ("file,a_x,a_y\n", "no rows"),
        ("file,a_x,a_y\n1.png,1,two\n", "line 2: 'two' in column a y is not a number"),
        ("file,a_x,a_y\n1.png,1,5,2,5\n", "line 2 has 5 cells"),
        ("file,a_x,a_y,b_x\n1.png,1,2,3\n", "'b' has a column for x and none for y"),
        ("file,keypoint,x,y\n1.png,a,1,2\n1.png,A,3,4\n", "line 3: a second 'a'"),
        ('file,a_x,a_y\n1.png,"1,200",2\n', "line 2: '1,200' could be thousands"),
        ("file,a_x,a_y\n1.png,1,2\nTotal,1,2\n", "line 3: 'Total' in column file"),
        ("file,a_x,a_y\n1.mp4,1,2\n", "needs a column frame"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=rf"a\.csv: .*{message}"):
        read_labels(tmp_path / "a.csv")


def test_coco_round_trip(labels, tmp_path):
    with write_video(tmp_path / "clip.mp4", 25) as add:
        add(np.zeros((32, 32, 3), np.uint8))
    last = replace(labels.people[3], picture=Picture(tmp_path.resolve() / "clip.mp4", 0), confirmed=False)
    labels = replace(labels, sides="picture", people=(*labels.people[:2], last))
    write_labels(labels, tmp_path / "elsewhere/labels.json")
    found = read_labels(tmp_path / "elsewhere")
    assert_same(found, labels)
    np.testing.assert_array_equal(found.hidden, labels.hidden)
    assert (found.sides, found.background, len(found.pictures)) == ("picture", labels.background.resolve(), 3)
    for field in ("id", "facing", "confirmed", "track_id"):
        assert [getattr(one, field) for one in found.people] == [getattr(one, field) for one in labels.people]


def test_keypoints_match_by_name_in_any_order_or_case(labels, coco):
    content, read = coco
    order = np.random.default_rng(0).permutation(14)
    content["categories"][0]["keypoints"] = [NAMES[index].replace("_", " ").title() for index in order]
    for one in content["annotations"]:
        one["keypoints"] = np.reshape(one["keypoints"], (14, 3))[order].ravel().tolist()
    assert_same(read(), labels)
    assert len(set(map(name_key, ["right_ankle", "RAnkle", "ankle.R", "RIGHT-ANKLE", "rightAnkle"]))) == 1


def test_neck_and_head_top_are_derived_from_seventeen_joints(coco):
    content, read = coco
    content["categories"][0] |= {"keypoints": COCO_NAMES, "skeleton": []}
    points = np.zeros((4, 17, 3))
    points[:, 5:7] = [[60, 100, 2], [40, 100, 2]]
    points[0, [0, 3, 4]] = [[70, 80, 2], [52, 80, 1], [48, 80, 2]]  # the ears count before the nose
    points[1, 0], points[3] = [50, 80, 2], 0
    for one, values in zip(content["annotations"], points):
        one["keypoints"] = values.ravel().tolist()
    found = read()
    expected = [[[50, 90], [50, 64]], [[50, 90], [50, 64]], [[50, 100], [np.nan, np.nan]]]
    np.testing.assert_allclose(found.keypoints[:, -2:], expected)
    assert np.isnan(found.keypoints[:, :8]).all() and found.hidden[:, :8].all()
    assert read("labels").skeleton.keypoints == (
        "nose",
        "left_ear",
        "right_ear",
        "left_shoulder",
        "right_shoulder",
    )


def test_a_missing_picture_is_named(labels, coco, caplog):
    labels.pictures[1].path.unlink()
    with pytest.raises(InputError, match=r"1 of 2 pictures are missing from .*00001\.png"):
        coco[1]()
    assert len(coco[1](missing="skip").people) == 2 and "00001.png" in caplog.text
    assert len(coco[1](missing="keep").people) == 4


def test_a_resized_picture_is_pointed_out(coco, caplog):
    coco[0]["images"][0]["width"] = 99
    coco[1]()
    assert "00000.png: is 480×300 as a viewer shows it, but was labelled at 99×300" in caplog.text


def test_boxes_without_keypoints(coco, tmp_path):
    content, read = coco
    content["categories"] = [{"id": 1, "name": "person"}, {"id": 2, "name": "dog"}]
    content["annotations"] = [
        {"id": 7 * n, "image_id": 1, "category_id": n, "bbox": [1, 2, 3, 4]} for n in (1, 2)
    ]
    with pytest.raises(InputError, match="name no keypoints"):
        read()
    assert [(one.id, one.box) for one in read_label_file(tmp_path / "coco.json").people] == [
        (7, (1, 2, 3, 4))
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 9}, "image 9, which is not listed"),
        ({"keypoints": [1, 2, 2]}, "need 42"),
        ({"bbox": [1]}, "bbox"),
    ],
)
def test_a_bad_annotation_is_explained(coco, change, message):
    coco[0]["annotations"][1] |= change
    with pytest.raises(InputError, match=rf"coco\.json: .*{message}"):
        coco[1]()


@pytest.mark.parametrize("depth", [2, 3])
def test_yolo(labels, tmp_path, depth):
    (tmp_path / "labels").mkdir()
    description = f"path: /gone\ntrain: images\nkpt_shape: [14, {depth}]\nkpt_names:\n  0: {list(NAMES)}"
    (tmp_path / "set.yaml").write_text(description)
    for one in labels.people:
        points = np.nan_to_num(np.c_[one.keypoints / (480, 300), 2 * np.isfinite(one.keypoints[:, 0])])
        with (tmp_path / "labels" / f"{one.picture.path.stem}.txt").open("a") as file:
            print(0, 0.5, 0.5, 0.25, 0.5, *points[:, :depth].ravel(), file=file)
    for path in (tmp_path, tmp_path / "set.yaml", tmp_path / "labels"):
        assert_same(read_labels(path), labels)
    assert read_labels(tmp_path).people[0].box == (180, 75, 120, 150)
    labels.pictures[1].path.unlink()
    with pytest.raises(InputError, match=r"missing from .*00001"):
        read_labels(tmp_path)


@pytest.mark.parametrize(
    ("folder", "people", "keypoints"),
    [("coco", 12, 14), ("yolo_pose", 20, 14), ("cvat_coco_export", 2, 13), ("deeplabcut", 55, 5)],
)
def test_files_that_real_tools_wrote(real_data, folder, people, keypoints):
    if not (real_data / "label_formats").is_dir():
        pytest.skip("needs the label samples")
    found = read_labels(real_data / "label_formats" / folder, missing="keep")
    assert found.keypoints.shape == (people, keypoints, 2)
    assert not (found.keypoints == 0).all(axis=-1).any()
