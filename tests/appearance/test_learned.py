"""The shipped model, as the base install runs it."""

import pickle
import subprocess
import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest

import pslib
from pslib.appearance.examples import Examples
from pslib.appearance.learned_crop import LAYOUTS
from pslib.appearance.learned_network import Maps
from pslib.appearance.learned_search import _peaks
from pslib.appearance.pixels import cut, moved
from pslib.body.boxes import box_size, iou, joint_box
from pslib.body.skeleton import HUMAN
from pslib.body.truth import strict_pcp
from pslib.data.archive import SHIPPED, under
from pslib.data.images import read_image
from pslib.data.named import load_named, person_free, split
from pslib.data.pictures import read_people
from pslib.errors import InputError


@pytest.fixture(scope="module")
def model():
    return pslib.load()


@pytest.fixture(scope="module")
def people(scenes):
    return list(read_people(scenes))[:10]


@pytest.fixture(scope="module")
def photos(real_data):
    return list(read_people(split(load_named("lsp", real_data), "tune")))[:40]


def pcp(poses, truth, picture_sides=True):
    found = np.array([pose.keypoints if pose else np.full((14, 2), np.nan) for pose in poses])
    return strict_pcp(HUMAN, found, np.array(truth), picture_sides).mean()


@pytest.mark.parametrize("size", [30, 124, 900])
def test_a_crop_puts_a_point_where_its_matrix_says(size):
    image = np.zeros((1000, 1000, 3), np.uint8)
    cv2.circle(image, (500 + size // 8, 500 - size // 4), size // 12, (255, 255, 255), -1)
    matrix, shape = LAYOUTS["resnet18"].frame((500 - size / 5, 500 - size / 2, size / 2.5, size))
    weights = cut(image, matrix, shape)[..., 0].astype(float)
    weights[:20] = weights[-20:] = 0
    centre = (np.indices(weights.shape)[::-1] * weights).sum(axis=(1, 2)) / weights.sum()
    np.testing.assert_allclose(centre, moved(np.array([500 + size // 8, 500 - size // 4]), matrix), atol=0.2)


def test_blending_lines_up_maps_of_different_spacing():
    def maps(corner, spacing, cells):
        def bump(steps):
            rows, columns = (
                np.indices((2 * cells // steps,) * 2) * steps + (steps - 1) / 2
            ) * spacing + corner
            return -((columns - 31) ** 2 + (rows - 43) ** 2)[None].astype(np.float32) / 50

        return Maps(np.exp(bump(1)), bump(2)[None], bump(2), bump(2), np.full(2, corner), spacing, False)

    ours = maps(0.0, 2.0, 16)
    blended = ours.blended(maps(-7.0, 2.5, 18), 1.0)
    np.testing.assert_allclose(blended.joints, ours.joints / ours.joints.sum(), atol=1e-3)
    np.testing.assert_allclose(blended.limbs[..., 3:-3, 3:-3], ours.limbs[..., 3:-3, 3:-3], atol=0.3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_look_gives_a_turned_picture_the_same_box(model, people, turns):
    network = model.estimator.sources[0].network

    def seen(image, box, turns):
        maps = network.look(image, box, None, turns)
        return max(_peaks(maps.people, maps.corner + maps.spacing / 2, 2 * maps.spacing, 0.1)).box

    def clockwise(box, rows):
        x, y, width, height = box
        return rows - 1 - y - height, x, height, width

    def error(person, image):
        # Off centre, so that the person map's offsets matter.
        box = np.add(person.box, [3, 2, 0, 0])
        expected = seen(image, box, 0)
        for _ in range(turns):
            box, expected = clockwise(box, len(image)), clockwise(expected, len(image))
            image = np.rot90(image, -1).copy()
        return np.abs(np.subtract(seen(image, box, turns), expected)).max()

    # Some crops are resampled differently once turned, and the network then moves its box a little.
    errors = [error(*one) for one in people[:12]]
    assert np.quantile(errors, 0.25) < 0.1 and max(errors) < 6


def test_it_is_small_and_its_weights_cannot_overflow_without_vnni(model):
    assert SHIPPED.stat().st_size <= 5_000_000
    onnx = pytest.importorskip("onnx")
    graph = onnx.load_from_string(model.estimator.sources[0].network.graph).graph
    filters = [
        onnx.numpy_helper.to_array(one) for one in graph.initializer if one.name.endswith("weight_quantized")
    ]
    assert len(filters) > 20
    assert 2 * 255 * max(np.abs(one.astype(int)).max() for one in filters) < 2**15


def test_it_runs_without_torch_and_training_says_how_to_get_it(scenes):
    script = f"""
import sys
import pslib
from dataclasses import replace
from pslib.appearance.examples import Examples
from pslib.data.archive import under
assert pslib.load().estimate({str(scenes.people[0].picture.path)!r}, {scenes.people[0].box})
assert not {{"torch", "onnx"}} & set(sys.modules)
sys.modules["onnx"] = None
pslib.train({str(scenes.background.parent / "labels.json")!r}, "fast")
"""
    last = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr.splitlines()[
        -1
    ]
    assert "InputError" in last and "pip install '.[torch]'" in last


@pytest.mark.parametrize(
    "changes", [{}, {"network.mirror": True}, {"selection": "rescored"}, {"coarse_to_fine": True}]
)
def test_it_finds_the_poses_of_generated_people(model, people, changes):
    model = model.with_settings(changes)
    poses = [model.estimate(image, person.box) for person, image in people]
    assert pcp(poses, [person.keypoints for person, _ in people]) > 0.7


def test_left_and_right_can_share_evidence(model, scenes, people):
    settings = model.settings.changed({"share_templates": True, "views": 3, "grid.step": 6})
    geometry = under("estimator", model.estimator.learn_geometry(Examples(scenes, None, settings), settings))
    shared = replace(model, settings=settings, learned=model.learned | geometry)
    person, image = people[0]
    window = shared.estimator.window(image, person.box, None)
    assert shared.estimator.evidence(window).shape == (*shared.estimator.body.planes, *window.shape)


def test_everybody_in_a_frame_is_found_with_or_without_the_background(model, scenes, people):
    for background in (None, scenes.background):
        overlaps = [
            max((iou(pose.box, person.box) for pose in model.find_people(image, background)), default=0)
            for person, image in people[:6]
        ]
        assert np.mean(np.array(overlaps) > 0.5) > 0.8


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (300, 400)])
def test_a_blank_picture_gives_no_pose(model, shape):
    blank = np.full((*shape, 3), 200, np.uint8)
    assert model.estimate(blank) is None
    assert model.find_people(blank) == []


def test_an_empty_box_scores_low(model, scenes, people):
    person, image = people[0]
    assert model.estimate(scenes.background, person.box).score < 0.25
    assert model.estimate(image, person.box).score > 0.5


def test_covered_joints_are_less_sure(model, people):
    ratios = []
    for person, image in people:
        covered = image.copy()
        covered[int(person.box[1] + 0.6 * person.box[3]) :] = 90
        before, after = (model.estimate(one, person.box).radius90[[0, 5]].mean() for one in (image, covered))
        ratios.append(after / before)
    assert np.median(ratios) > 1.5


def test_a_pickled_copy_gives_the_same(model, people):
    person, image = people[0]
    poses = [one.estimate(image, person.box, samples=5) for one in (model, pickle.loads(pickle.dumps(model)))]
    np.testing.assert_array_equal(poses[0].samples, poses[1].samples)


def test_a_fast_model_cannot_be_set_to_be_accurate(model, people):
    with pytest.raises(InputError, match="train again"):
        model.with_settings({"network.backbone": "dinov2-base"}).estimate(people[0][1])


@pytest.mark.parametrize(("turn", "scale"), [(0, 1), (90, 0.5), (180, 6)])
def test_real_people_at_any_size_and_any_way_up(model, photos, turn, scale):
    poses, truth = [], []
    for person, image in photos:
        sides = np.array(image.shape[1::-1])
        matrix = cv2.getRotationMatrix2D((0, 0), turn, scale)
        x, y, width, height = joint_box(moved(np.array([[0, 0], sides - 1]), matrix))
        matrix[:, 2] -= x, y
        poses.append(model.estimate(cv2.warpAffine(image, matrix, (round(width) + 1, round(height) + 1))))
        truth.append(moved(person.keypoints, matrix))
    assert pcp(poses, truth) > 0.7
    assert pcp(poses, truth, picture_sides=False) > 0.55


def test_real_people_whose_legs_are_out_of_the_picture(model, photos):
    errors = []
    for person, image in photos:
        if person.box[3] > 1.5 * person.box[2]:
            pose = model.estimate(image[: int(person.box[1] + 0.65 * person.box[3])].copy())
            neck = np.linalg.norm(pose.keypoints[12] - person.keypoints[12]) if pose else np.inf
            errors.append(neck / box_size(person.box))
    assert np.mean(np.array(errors) < 0.1) > 0.75


def test_real_pictures_of_nobody(model, real_data):
    assert sum(bool(model.estimate(read_image(path))) for path in person_free("tune", real_data)[:30]) <= 2
