import pickle

import numpy as np

from pslib.body.pose import Pose
from pslib.body.skeleton import HUMAN
from pslib.scene.tracks import Sighting
from pslib.video.following import Seen
from pslib.video.linking import Linker

FIGURE = np.column_stack([np.tile([-10.0, 10.0], 7), np.linspace(0, 100, 14)])


def seen(*places):
    poses = [Pose(HUMAN, "body", FIGURE + x, 0.8, np.ones(14), FIGURE[None] + x) for x in places]
    return Seen(None, (640, 480), True, [Sighting(pose, np.zeros((10, 3))) for pose in poses])


def link(frames):
    linker = Linker(10)
    return [ready for frame in frames for ready in linker.add(frame)] + linker.finish()


def test_gaps_are_filled_unless_the_person_left_and_blips_are_dropped():
    frames = [seen(frame) for frame in range(150)]
    frames[0] = seen(900, 0)
    frames[11:21], frames[50:75] = [seen()] * 10, [seen()] * 25
    tracked = link(frames)
    assert [frame.number for frame in tracked] == list(range(150))
    assert [list(frame.poses) for frame in tracked] == [[1]] * 11 + [[]] * 10 + [[1]] * 129
    for frame in tracked[22:]:
        np.testing.assert_allclose(frame.poses[1].keypoints, FIGURE + frame.number, atol=0.1)


def test_what_stays_put_counts_only_if_it_is_seen_steadily():
    tracked = link([seen(50, 300) if frame % 10 < 4 else seen(50) for frame in range(60)])
    assert all(list(frame.poses) == [1] for frame in tracked)


def test_memory_is_flat_however_many_people_pass():
    linker, sizes = Linker(10), []
    for frame in range(2000):
        linker.add(seen(1000 * (frame // 20)))
        if frame % 10 == 0:
            sizes.append(len(pickle.dumps(linker)))
    assert linker.tracks > 90
    assert max(sizes[100:]) < 1.05 * max(sizes[:50])
