import numpy as np

from pslib.data.generated import camera, generate, skin_mask_path
from pslib.data.images import read_image
from pslib.data.labels import read_labels


def pixels(person, picture):
    columns, rows = np.rint(person.keypoints).astype(int).T
    return picture[rows, columns]


def test_a_seed_fixes_pictures_and_labels(scenes, tmp_path):
    same, other = generate(tmp_path / "same", 2, seed=0), generate(tmp_path / "other", 2, seed=1)
    assert same.pictures[1].path.read_bytes() == scenes.pictures[1].path.read_bytes()
    np.testing.assert_array_equal(same.keypoints, scenes.keypoints[:4])
    assert not np.allclose(other.keypoints, same.keypoints)


def test_the_files_hold_what_is_returned(scenes):
    folder = scenes.background.parent
    labels, everyone = read_labels(folder / "labels.json"), read_labels(folder / "everyone.json")
    np.testing.assert_allclose(labels.keypoints, scenes.keypoints)
    np.testing.assert_array_equal(labels.hidden, scenes.hidden)
    assert {one.id for one in labels.people} < {one.id for one in everyone.people}


def test_joints_lie_on_the_people(scenes):
    background = read_image(scenes.background).astype(int)
    changes = [pixels(one, np.abs(read_image(one.picture.path) - background)) for one in scenes.people]
    assert (np.max(changes, axis=-1) > 12).mean() > 0.95


def test_sides_are_the_persons_own_and_the_far_arm_is_the_hidden_one(scenes):
    right, left = (scenes.skeleton.index(f"{side}_shoulder") for side in ("right", "left"))
    facing = np.array([one.facing for one in scenes.people])
    across = scenes.keypoints[:, left, 0] - scenes.keypoints[:, right, 0]
    assert set(facing) == {"left", "right", "front", "back"}
    assert (across[facing == "front"] > 0).all() and (across[facing == "back"] < 0).all()
    assert scenes.hidden[facing == "left", right].mean() > 0.7
    assert not scenes.hidden[facing == "left", left].any()


def test_the_skin_mask_marks_skin_coloured_pixels(scenes):
    picture = scenes.pictures[0]
    skin = read_image(picture.path)[read_image(skin_mask_path(picture))[..., 0] > 0].astype(int)
    assert 50 < len(skin) < 3000
    assert (skin[:, 0] > skin[:, 2]).mean() > 0.9


def test_consecutive_frames_move_smoothly(clip):
    track = np.array([one.keypoints for one in clip.people if one.track_id == 1])
    assert len(track) == len(clip.pictures)
    assert np.abs(track[-1] - track[0]).max() > 1
    assert np.abs(np.diff(track, 2, axis=0)).mean() < 1


def test_spheres_have_their_projected_area_and_the_nearer_one_wins():
    near, far = np.array([0.0, 1.5, 6.0]), np.array([0.2, 1.1, 8.0])
    canvas = camera.Canvas.showing(np.zeros((camera.HEIGHT, camera.WIDTH, 3), np.float32))
    rows, columns = np.indices(canvas.owner.shape)
    expected = np.zeros_like(canvas.owner)
    for owner, centre in ((1, near), (2, far)):
        camera.draw(canvas, [camera.Capsule(centre, centre, (0.3, 0.3), np.ones(3))], owner)
        x, y, depth = camera.project(centre)
        expected[(np.hypot(columns - x, rows - y) < 0.3 * 620 / depth) & (expected == 0)] = owner
    assert (expected == 2).any()
    np.testing.assert_array_equal(canvas.owner, expected)
