"""label.ipynb itself, in JupyterLab on loopback, driven through Chromium."""

import json
from pathlib import Path

import numpy as np
import pytest

import pslib
from pslib.data.images import read_image
from pslib.data.video import write_video

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "label.ipynb"


@pytest.fixture
def project(tmp_path, scenes, thesis_model):
    with write_video(tmp_path / "clip.mp4", 25) as add:
        for picture in scenes.pictures:
            add(read_image(picture.path))
    thesis_model.save(tmp_path / "first.pslib")
    notebook = json.loads(NOTEBOOK.read_text())
    notebook["cells"][1]["source"] += ['\nmodel, frames = "first.pslib", 3']
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "notebooks" / "label.ipynb").write_text(json.dumps(notebook))
    return tmp_path


def test_correcting_frames_in_a_browser(lab, project):
    page = lab(project, "notebooks/label.ipynb")
    labeller = page.locator(".pslib-labeller")
    labeller.locator("circle").first.wait_for()
    labeller.evaluate("node => node.scrollIntoView()")

    def saved():
        page.locator('.pslib-labeller[aria-busy="false"]').wait_for()
        return pslib.read_labels(project / "labels" / "clip.json").people

    def on_screen(x, y):
        """From where the picture is drawn, and not from the widget's own arithmetic."""
        image = labeller.locator("image")
        box = image.bounding_box()
        scale = box["width"] / float(image.get_attribute("width"))
        return box["x"] + (x + 0.5) * scale, box["y"] + (y + 0.5) * scale

    def drag(start, end):
        page.mouse.move(*on_screen(*start))
        page.mouse.down()
        page.mouse.move(*on_screen(*end), steps=3)
        page.mouse.up()

    def button(name):
        labeller.get_by_role("button", name=name, exact=True).click()

    head = labeller.locator('.selected circle[data-keypoint="13"]')
    guess = np.array([float(head.get_attribute(name)) for name in ("cx", "cy")])
    drag(guess, guess + 8)
    np.testing.assert_allclose(saved()[0].keypoints[13], guess + 8, atol=0.5)
    assert not any(person.confirmed for person in saved())
    page.keyboard.press("z")
    np.testing.assert_allclose(saved()[0].keypoints[13], guess, atol=0.01)

    button("left_wrist")
    page.mouse.click(*on_screen(*guess - 10))
    page.keyboard.press("h")
    button("back")
    labeller.screenshot(path=project / "correcting.png")
    page.keyboard.press("Enter")
    first, *others = saved()
    np.testing.assert_allclose(first.keypoints[11], guess - 10, atol=0.5)
    assert (np.flatnonzero(first.hidden).tolist(), first.facing, first.confirmed) == ([11], "back", True)
    assert others and not any(person.confirmed for person in others)

    button("Add person")
    saved()
    places = [(20 + 12 * keypoint, 30) for keypoint in range(14)]
    for x, y in [on_screen(*place) for place in places]:
        page.mouse.click(x, y)  # without waiting for the answers
    np.testing.assert_allclose(saved()[-1].keypoints, places, atol=1)
    button("Remove person")
    assert len(saved()) == len(others) + 1

    page.keyboard.press("a")
    x, y, width, height = first.box
    drag((x, y), (x + width, y + height))
    assert len(saved()) == len(others) + 2
    assert np.linalg.norm(saved()[-1].keypoints[12] - first.keypoints[12]) < 0.3 * height

    page.keyboard.press("w")
    page.screenshot(path=project / "page.png")
    page.keyboard.press("ArrowRight")
    labeller.get_by_text("Frame 2 of 3").wait_for()
    assert sum(person.confirmed for person in saved()) == 1
    assert page.locator(".jp-Cell").count() == 4  # JupyterLab took none of the keys for itself
