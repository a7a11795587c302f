from dataclasses import replace

import numpy as np
import pytest

from pslib.body.boxes import match_boxes
from pslib.body.skeleton import HUMAN
from pslib.data.named import load_named, split
from pslib.errors import InputError
from pslib.evaluation import measures
from pslib.evaluation.crossvalidation import Folds
from pslib.evaluation.folds import blocked_folds
from pslib.evaluation.scoring import score_predictions

# 130 px tall, with every joint on the default grid.
STANDING = np.array(
    [[(8, 130), (8, 100), (8, 68), (24, 68), (24, 100), (24, 130),
      (0, 72), (0, 48), (0, 24), (32, 24), (32, 48), (32, 72), (16, 20), (16, 0)]],
    float,
)  # fmt: skip
PARTS = [part.name for part in HUMAN.parts]


def moved(joint, by):
    pose = STANDING.copy()
    pose[0, HUMAN.index(joint)] += by
    return pose


def wrong(right):
    return [name for name, one in zip(PARTS, right[0]) if one == 0]


def test_strict_pcp_needs_both_ends_within_half_the_length():
    assert wrong(measures.strict_pcp(HUMAN, moved("right_ankle", (14.9, 0)), STANDING)) == []
    assert wrong(measures.strict_pcp(HUMAN, moved("right_knee", (-15.5, 0)), STANDING)) == ["right_lower_leg"]
    assert wrong(measures.strict_pcp(HUMAN, moved("neck", (40, 0)), STANDING)) == [
        "head"
    ]  # the torso ends at the shoulders
    assert wrong(measures.strict_pcp(HUMAN, STANDING * np.nan, STANDING)) == PARTS
    assert np.isnan(measures.strict_pcp(HUMAN, STANDING, moved("head_top", np.nan))[0]).tolist() == [
        n == "head" for n in PARTS
    ]


@pytest.mark.parametrize("angle", [0, 100, 180])
def test_sides_are_the_pictures_however_the_body_is_turned(angle):
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    pose = STANDING @ [[cos, sin], [-sin, cos]]
    np.testing.assert_array_equal(HUMAN.picture_sides(pose[:, HUMAN.mirror]), pose)
    assert measures.strict_pcp(HUMAN, pose[:, HUMAN.mirror], pose).all()
    assert len(wrong(measures.strict_pcp(HUMAN, pose[:, HUMAN.mirror], pose, picture_sides=False))) >= 6
    assert not measures.joint_errors(HUMAN, pose[:, HUMAN.mirror], pose).any()


@pytest.mark.parametrize("scale", [0.5, 3])
def test_the_thesis_measure_allows_two_steps_at_130_pixels(scale):
    def judged(pose, hidden=None):
        return measures.thesis_measure(HUMAN, pose * scale + 7, STANDING * scale + 7, hidden)

    assert wrong(judged(STANDING + 9.9)) == []
    assert wrong(judged(STANDING + np.array([10.1, 0]))) == PARTS
    assert wrong(judged(moved("left_wrist", (12, 0)))) == []  # 27 degrees: two steps
    assert wrong(judged(moved("left_wrist", (14, 0)))) == ["left_lower_arm"]
    assert wrong(judged(moved("left_wrist", (14, 0)), np.arange(14)[None] == 11)) == []
    assert wrong(judged(STANDING * np.nan)) == PARTS


def test_pck_jitter_and_matching():
    assert measures.pck(HUMAN, moved("neck", (12.9, 0)), STANDING).all()
    assert measures.pck(HUMAN, moved("neck", (13.1, 0)), STANDING).sum() == 13
    assert measures.pck(HUMAN, moved("neck", (10.1, 0)), STANDING, "torso").sum() == 13
    steps = np.arange(5.0)[:, None, None] * [1, 0]
    assert measures.jitter(STANDING + 3 * steps) == 0
    assert measures.jitter(STANDING + steps**2) == pytest.approx(2 / 130)
    assert match_boxes([(50, 0, 9, 9), (1, 0, 9, 9), (0, 0, 9, 9)], [(0, 0, 9, 9), (90, 0, 9, 9)]) == [(2, 0)]


def test_intervals_widen_when_whole_blocks_go_wrong_together():
    values = np.repeat([0.0, 1] * 5, 40)
    alone, blocked = measures.interval(values), measures.interval(values, np.arange(400) // 40)
    assert alone.high - alone.low == pytest.approx(2 * 1.96 * 0.025, abs=0.01)
    assert blocked.mean == 0.5
    assert blocked.high - blocked.low > 0.5


def test_scoring_counts_a_missed_person_wrong_and_an_extra_pose_apart(scenes):
    first, *others = scenes.people
    stray = replace(first, id=999, keypoints=first.keypoints + 5000)
    scores = score_predictions(replace(scenes, people=(stray, *others[::-1])), scenes)
    assert (scores["people"], scores["unmatched_poses"]) == (40, 1)
    assert scores["strict_pcp"].mean == scores["found"].mean == pytest.approx(97.5)
    with pytest.raises(InputError, match="nobody is labelled"):
        score_predictions(scenes.with_people([]), scenes)


def test_campus_folds_leave_a_gap_and_the_thesis_model_beats_its_prior(real_data):
    sample = split(load_named("campus", real_data), "standard")
    assert len(sample.people) == 377
    for training, test in blocked_folds(sample):
        assert len(test.people) in (37, 38)
        assert min(abs(a.frame - b.frame) for a in training.pictures for b in test.pictures) > 25
    folds = Folds(split(load_named("campus", real_data), "train"), 3)
    seen, blind = folds.run(boxes="true"), folds.run(boxes="true", blind="prior")
    eight = [part.kind != "lower_arm" for part in HUMAN.parts]
    right = (measures.thesis_measure(HUMAN, one.samples, one.dataset.keypoints) for one in (seen, blind))
    best = [one[..., eight].all(axis=-1).any(axis=1).mean() for one in right]
    assert best[0] > 0.65 > best[1]
    assert folds.run(settings={"selection": "rescored"}, boxes="true").pcp().mean() > seen.pcp().mean() + 0.1
