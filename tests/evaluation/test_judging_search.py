import numpy as np

from pslib.evaluation.out_of_fold import each_picture
from pslib.evaluation.presence import PERSON, SHIFTED, boxes_for, holds_someone
from pslib.evaluation.search import judge
from pslib.scene.search import Found
from pslib.settings import Settings


def test_each_pose_gets_its_verdict(thesis_model, scenes):
    person = scenes.people[0]
    pose = person.keypoints - person.box[:2] + 10
    found = [Found(np.add(pose, [shift, 0]), 1.0, person.box[3]) for shift in (0, 2, 200, 400)]
    foreground = np.zeros((400, 600), bool)
    foreground[:, :390] = True
    assert judge(thesis_model.estimator.body, found, [found[0].box], foreground) == [
        ("labelled", 0),
        ("duplicate", None),
        ("unmatched", None),
        ("off the foreground", None),
    ]


def test_a_shifted_box_is_clear_of_its_person(scenes):
    for person in scenes.people:
        boxes = dict(boxes_for(person, 480, 0))
        assert len(boxes) == 4 and boxes == dict(boxes_for(person, 480, 0))
        assert holds_someone(boxes[PERSON], [person.box]) and not holds_someone(boxes[SHIFTED], [person.box])
    assert SHIFTED not in dict(boxes_for(scenes.people[0], 10, 0))


def test_no_picture_meets_a_model_that_trained_on_it(scenes, monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "1")
    few = scenes.with_people(scenes.people[:14])  # the middle picture's people fall in two blocks
    seen = each_picture(lambda one: (one.picture, one.picture in one.training.pictures), few, Settings(), 2)
    assert seen == [(picture, False) for picture in few.pictures]
