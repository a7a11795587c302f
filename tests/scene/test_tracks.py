import numpy as np

from pslib.body.pose import Pose
from pslib.body.skeleton import HUMAN
from pslib.scene.tracks import Sighting, Tracker, sight

FIGURE = np.column_stack([np.tile([-10.0, 10.0], 7), np.linspace(0, 100, 14)])


def person(x, grey=100):
    keypoints = FIGURE + np.array([x, 10])
    return Sighting(Pose(HUMAN, "body", keypoints, 0.8, np.ones(14), keypoints[None]), np.full((10, 3), grey))


def test_people_dressed_alike_keep_their_numbers_as_they_cross():
    tracker = Tracker(25)
    for frame in range(60):
        people = [person(3 * frame), person(180 - 3 * frame)]
        if 27 < frame < 33:
            assert tracker.update(frame, people[:1]) == [1]
        else:
            order = 1 - 2 * (frame % 2)
            assert tracker.update(frame, people[::order]) == [1, 2][::order]


def test_clothes_tell_people_apart_who_changed_places_unseen():
    tracker = Tracker(25)
    for frame in range(10):
        tracker.update(frame, [person(100, 30), person(130, 160)])
    assert tracker.update(35, [person(100, 160), person(130, 30)]) == [2, 1]


def test_someone_far_away_or_long_after_is_new():
    tracker = Tracker(25)
    assert [tracker.update(frame, [person(x)]) for frame, x in ((0, 0), (1, 300), (500, 300))] == [
        [1],
        [2],
        [3],
    ]
    assert len(tracker.tracks) == 1


def test_colours_ignore_sides_and_the_edge_of_the_picture():
    rgb = np.random.default_rng(0).integers(0, 255, (90, 60, 3), np.uint8)
    pose = person(5).pose
    flipped = Pose(HUMAN, "body", pose.keypoints[HUMAN.mirror], 0.8, pose.radius90, pose.samples)
    np.testing.assert_array_equal(sight(rgb, pose).colours, sight(rgb, flipped).colours)
