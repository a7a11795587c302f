"""The shipped model on generated footage that is made hard in one way at a time."""

import cv2
import numpy as np
import pytest

import pslib
from pslib.body.boxes import match_boxes
from pslib.data.images import read_image
from pslib.video.following import Follower

FRAMES = 7  # two searches, and carried boxes in between


@pytest.fixture(scope="module")
def model():
    return pslib.load()


@pytest.fixture(scope="module")
def frames(clip):
    return [read_image(picture.path) for picture in clip.pictures[:FRAMES]]


def follow(model, frames, background):
    follower = Follower(model, background, 25, None, 0)
    return [follower.see(None, frame) for frame in frames]


def share_found(seen, clip, shift=0):
    found = 0
    for number, (frame, picture) in enumerate(zip(seen, clip.pictures)):
        boxes = [np.add(one.box, (shift * number, 0, 0, 0)) for one in clip.people if one.picture == picture]
        found += len(match_boxes([one.pose.box for one in frame.sightings], boxes))
    return found / (2 * len(seen))


def test_people_are_followed_while_the_light_fades(model, frames, clip):
    fading = [cv2.convertScaleAbs(frame, alpha=1 - 0.07 * number) for number, frame in enumerate(frames)]
    seen = follow(model, fading, read_image(clip.background))
    assert all(frame.fixed and len(frame.sightings) <= 3 for frame in seen)
    assert share_found(seen, clip) > 0.85


def test_people_who_stand_so_still_that_they_are_background_are_found(model, frames):
    seen = follow(model, [frames[0]] * FRAMES, frames[0])
    sure = [pose.box for pose in model.find_people(frames[0]) if pose.score > model.usual_score]
    assert sure
    for frame in seen:
        assert len(match_boxes([one.pose.box for one in frame.sightings], sure)) == len(sure)


def test_people_are_followed_while_the_camera_pans(model, frames, clip):
    panning = [np.roll(frame, 5 * number, axis=1) for number, frame in enumerate(frames)]
    seen = follow(model, panning, read_image(clip.background))
    assert not any(frame.fixed for frame in seen[1:])
    assert share_found(seen, clip, shift=5) > 0.6


def test_a_shadow_is_nobody(model, thesis_model, clip):
    background = read_image(clip.background)
    shade = cv2.ellipse(np.ones(background.shape), ((240, 270), (150, 40), 15), (0.6, 0.6, 0.62), cv2.FILLED)
    frame = (background * shade).astype(np.uint8)
    assert thesis_model.find_boxes(frame, background)
    for one in (model, thesis_model):
        assert not follow(one, [frame], background)[0].sightings


def test_posts_and_bins_are_not_even_tried(model, clip, monkeypatch):
    background = read_image(clip.background)
    assert model.find_boxes(background), "with no background, this scene's posts should pass for people"
    monkeypatch.setattr(type(model), "estimate", lambda *_, **__: pytest.fail("a post was tried"))
    assert not follow(model, [background], background)[0].sightings
