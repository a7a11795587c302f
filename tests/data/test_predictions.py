import csv
import tracemalloc
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest

from pslib.body.pose import Pose
from pslib.body.skeleton import HUMAN, Part, Skeleton
from pslib.data.dataset import Picture
from pslib.data.labels import read_label_file
from pslib.data.overlay import draw_poses
from pslib.data.predictions import Estimates, pose_table, read_table, write_predictions

POINTS = np.random.default_rng(0).uniform(10, 90, (3, 14, 2)).round(2)
POSE = Pose(HUMAN, "picture", POINTS[0], 0.75, np.arange(1.0, 15), POINTS[1:])


def write(path, **options):
    with write_predictions(path, HUMAN, "picture", **options) as add:
        add(Estimates(Picture(path.with_name("empty.png")), (100, 100), []))
        add(Estimates(Picture(path.with_name("clip.mp4"), 7), (100, 100), [POSE, POSE], [4, 9], 0.28))
    return path


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_estimates_read_back_as_unconfirmed_labels(tmp_path, name):
    found = read_label_file(write(tmp_path / name, samples=True))
    assert [(one.id, one.track_id, one.picture.frame, one.confirmed) for one in found.people] == [
        (1, 4, 7, False),
        (2, 9, 7, False),
    ]
    np.testing.assert_array_equal(found.keypoints, POINTS[[0, 0]])
    assert (found.sides, found.names, found.radii[2]) == ("picture", HUMAN.keypoints, list(range(1, 15)))


def test_pycocotools_opens_and_scores_the_json(tmp_path):
    pytest.importorskip("pycocotools")
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    file = COCO(write(tmp_path / "out.json", samples=True))
    np.testing.assert_array_equal(np.reshape(file.anns[1]["samples"], (2, 14, 3))[..., :2], POINTS[1:])
    scorer = COCOeval(file, file, "keypoints")
    scorer.params.kpt_oks_sigmas = np.full(14, 0.05)
    for step in (scorer.evaluate, scorer.accumulate, scorer.summarize):
        step()
    assert len(file.imgs) == 2 and scorer.stats[0] == pytest.approx(1)


@pytest.mark.parametrize("samples", [False, True])
def test_both_files_give_one_table(tmp_path, samples):
    tables = [read_table(write(tmp_path / name, samples=samples)) for name in ("out.json", "out.csv")]
    pd.testing.assert_frame_equal(*tables)
    assert len(tables[0]) == 2 * 14 * (3 if samples else 1)
    direct = pose_table([POSE])
    pd.testing.assert_frame_equal(direct, tables[0].head(14)[direct.columns])


@pytest.mark.parametrize("name", ["=1+1.png", "@a.png", "-1.png", "'=1.png", 'a,"b"\n走.png'])
def test_text_stays_text_in_a_spreadsheet(tmp_path, name):
    skeleton = Skeleton(keypoints=("=a", "+b"), parts=(Part(name="p", start=("=a",), end=("+b",)),))
    pose = Pose(skeleton, "body", -POINTS[0, :2], 0.5, np.ones(2), POINTS[:0, :2])
    with write_predictions(tmp_path / "out.csv", skeleton, "body") as add:
        add(Estimates(Picture(tmp_path / name), (9, 9), [pose]))
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        assert all(
            row[column][0] not in "=+-@" for row in csv.DictReader(file) for column in ("file", "keypoint")
        )
    found = read_label_file(tmp_path / "out.csv")
    assert (found.pictures[0].path.name, found.names) == (name, skeleton.keypoints)
    assert read_table(tmp_path / "out.csv").file[0] == name


@pytest.mark.parametrize("name", ["out.json", "out.csv"])
def test_memory_does_not_grow_with_the_frames(tmp_path, name):
    with write_predictions(tmp_path / name, HUMAN, "body") as add:
        tracemalloc.start()
        for frame in range(400):
            add(Estimates(Picture(Path("clip.mp4"), frame), (100, 100), [POSE]))
        # pathlib interns names, and so may be the one that makes Python's table of them move.
        traces = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(False, "*pathlib*")]).traces
        held = sum(trace.size for trace in traces)
        tracemalloc.stop()
    assert held < 100_000 < (tmp_path / name).stat().st_size


def test_a_drawing_marks_each_joint_on_a_copy():
    blank = np.zeros((100, 100, 3), np.uint8)
    columns, rows = np.rint(POSE.keypoints).astype(int).T
    assert (draw_poses(blank, [POSE], [1])[rows, columns] > 150).all() and not blank.any()


@pytest.mark.parametrize("level", [0, 255])
def test_a_caption_shows_on_black_and_on_white(level):
    scene = np.full((100, 100, 3), level, np.uint8)
    change = cv2.absdiff(draw_poses(scene, [POSE], [208]), draw_poses(scene, [POSE]))
    assert (change.max(axis=2) > 180).sum() > 30


def test_a_pose_prints_as_one_line():
    assert repr(POSE).startswith("<pslib pose: 14 keypoints in (") and len(repr(POSE)) < 80
