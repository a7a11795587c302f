from dataclasses import replace

import numpy as np
import pytest

from pslib.body.skeleton import HUMAN
from pslib.data.labels import as_dataset, read_label_file
from pslib.errors import InputError

UPPER_BODY = """
edges:
  - [neck, head_top]
  - [neck, right_shoulder]
  - [right_shoulder, right_elbow]
  - [left_elbow, left_shoulder]
  - [neck, left_shoulder]
  - [left_shoulder, right_shoulder]
"""


@pytest.fixture
def labels(scenes):
    return read_label_file(scenes.background.parent)


def with_file(labels, tmp_path, text):
    (tmp_path / "skeleton.yaml").write_text(text)
    return as_dataset(labels, tmp_path / "skeleton.yaml")


def test_a_list_of_edges_gives_a_tree_with_sides(labels, tmp_path):
    dataset = with_file(labels, tmp_path, UPPER_BODY)
    skeleton = dataset.skeleton
    assert {part.name: part.parent for part in skeleton.parts} == {
        "neck-head_top": None,
        "neck-right_shoulder": "neck-head_top",
        "neck-left_shoulder": "neck-head_top",
        "right_shoulder-right_elbow": "neck-right_shoulder",
        "left_shoulder-left_elbow": "neck-left_shoulder",
    }
    assert skeleton.limbs == ((("right_shoulder", "left_shoulder"), ("right_elbow", "left_elbow")),)
    assert skeleton.parts[3].kind == skeleton.parts[4].kind
    np.testing.assert_array_equal(
        dataset.keypoints, labels.keypoints[:, list(map(HUMAN.index, skeleton.keypoints))]
    )


def test_right_lies_on_the_pictures_left_even_if_most_people_are_seen_from_behind(labels, tmp_path):
    behind = tuple(one for one in labels.people if one.facing == "back")
    dataset = with_file(replace(labels, people=behind), tmp_path, UPPER_BODY)
    right, left = map(dataset.skeleton.index, ("right_shoulder", "left_shoulder"))
    sided = dataset.skeleton.picture_sides(dataset.keypoints)
    assert behind and (sided[:, right, 0] < sided[:, left, 0]).all()


def test_the_full_form(labels, tmp_path):
    assert with_file(labels, tmp_path, HUMAN.model_dump_json()).skeleton == HUMAN


def test_without_edges_near_keypoints_are_joined(labels):
    chain = np.array([[0, 0], [30, 0], [10, 0], [20, 0], [np.nan, np.nan]])
    person = replace(labels.people[0], keypoints=chain, hidden=np.zeros(5, bool))
    skeleton = as_dataset(replace(labels, names=tuple("adbce"), people=(person,), edges=())).skeleton
    assert [part.name for part in skeleton.parts] == ["b-c", "b-a", "c-d"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "needs `edges`"),
        ("edges: [[neck", "not valid YAML at line 1"),
        ("edges: [[neck]]", "edges.0.1"),
        ("edges: [[neck, neck]]", "2 to 200"),
        ("edges: [[neck, head_top], [left_hip, left_knee]]", "no chain of edges joins 'left_hip'"),
        ("edges: [[neck, head_top], [neck, tail]]", "no labels for tail"),
    ],
)
def test_a_bad_skeleton_is_explained(labels, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        with_file(labels, tmp_path, text)
