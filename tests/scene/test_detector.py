import numpy as np

from pslib.body.boxes import match_boxes
from pslib.scene.detector import blobs


def test_blobs_join_a_cut_person_part_two_who_touch_and_drop_flat_shadows():
    image = np.zeros((200, 300, 3), np.uint8)
    image[20:100, 20:40] = image[30:130, 100:125] = image[30:120, 131:150] = image[60:68, 125:131] = 200
    image[55:62, 20:40] = 0
    image[97:100, 40:80] = 200
    found = np.array(blobs(image, 0 * image, 20))
    np.testing.assert_allclose(
        found, [(99.5, 29.5, 28, 100), (127.5, 29.5, 22, 90), (19.5, 19.5, 20, 80)], atol=3
    )
    assert blobs(image, 0 * image, 20, whole=True)[0] == (99.5, 29.5, 50, 100)


def test_the_detector_boxes_the_joints_of_generated_people(scenes, thesis_model):
    found = [
        match_boxes(thesis_model.find_boxes(one.picture.path, scenes.background), [one.box])
        for one in scenes.people
    ]
    assert np.mean([len(pairs) for pairs in found]) > 0.7
    assert thesis_model.estimate(scenes.background, background=scenes.background) is None
