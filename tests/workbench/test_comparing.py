from dataclasses import replace

import numpy as np

from pslib.body.pose import Pose
from pslib.evaluation.measures import Interval
from pslib.workbench.comparing import judge, listed, points


def pose_at(dataset, keypoints, sides="body"):
    return Pose(dataset.skeleton, sides, keypoints, 0.5, np.ones(len(keypoints)), keypoints[None])


def test_a_missed_person_is_all_wrong_and_has_no_errors(scenes):
    two = scenes.with_people(scenes.people[:2])
    outcome = judge(two, [pose_at(two, two.keypoints[0]), None], np.ones(2))
    assert outcome.scores.pcp.mean(axis=1).tolist() == [1, 0]
    assert outcome.scores.top_within(1).tolist() == [True, False]
    assert (outcome.errors[0] == 0).all() and np.isnan(outcome.errors[1]).all()


def test_swapped_sides_are_errors_only_where_both_name_the_persons_own(scenes):
    one = scenes.with_people(scenes.people[:1])
    swapped = one.keypoints[0, scenes.skeleton.mirror]
    assert judge(one, [pose_at(one, swapped)], np.ones(1)).errors.max() > 0
    assert judge(one, [pose_at(one, swapped, "picture")], np.ones(1)).errors.max() == 0
    assert judge(replace(one, sides="picture"), [pose_at(one, swapped)], np.ones(1)).errors.max() == 0


def test_wording():
    assert points(Interval(-0.0001, -0.021, 0.03)).split() == ["+0.0", "(−2.1,", "+3.0)"]
    assert [listed("abc"[:count]) for count in range(4)] == ["none", "a", "a and b", "a, b and c"]


def test_a_hidden_flag_follows_its_joint_to_the_predicted_side(scenes):
    skeleton = scenes.skeleton
    wrist = np.arange(len(skeleton.keypoints)) == skeleton.index("left_wrist")
    one = scenes.with_people([replace(scenes.people[0], hidden=wrist)])
    for keypoints in (one.keypoints[0], one.keypoints[0, skeleton.mirror]):
        outcome = judge(one, [pose_at(one, keypoints, "picture")], np.ones(1))
        np.testing.assert_array_equal(outcome.keypoints[outcome.hidden], one.keypoints[one.hidden])
