import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pslib.settings import LETTERS, Settings
from pslib.workbench.exploring import Exploration
from pslib.workbench.exploring_widget import Explorer
from pslib.workbench.sources import Data

ROOT = Path(__file__).parents[2]


def exploration(scenes, **changes):
    train, test = scenes.with_people(scenes.people[:12]), scenes.with_people(scenes.people[-2:])
    return Exploration(Data("scenes", scenes, scenes, train, test), Settings().changed(changes))


def pictures(html):
    return re.findall(r'base64,([^"]+)', html)


def test_every_control_changes_the_pictures_and_changing_back_restores_them(scenes):
    explorer = Explorer(exploration(scenes, lambda_mixing=0.33, **{"grid.step": 7}))
    first = pictures(explorer.panels.value)
    assert len(first) == 3 + 2 * len(scenes.skeleton.parts)
    changes = {"person": 2, "appearance": ("learned",), "lambda_length": 0.0, "lambda_correction": 1.0}
    changes |= {"lambda_mixing": "chi_square", "grid.step": 8, "grid.orientations": 16, "grid.scales": (1.0,)}
    assert changes.keys() == explorer.controls.keys()
    for name, value in changes.items():
        control = explorer.controls[name]
        before, control.value = control.value, value
        assert pictures(explorer.panels.value) not in ([], first), name
        control.value = before
        assert pictures(explorer.panels.value) == first, name


def test_the_brightest_marginal_lies_on_the_anchor(scenes):
    explored = exploration(scenes)
    changes = {"appearance": "learned"}
    (person, image), heat = explored.people[0], explored.view(0, changes).marginals["torso"]
    window = explored.structure(changes).window(image, person.box, None)
    neck = window.to_grid(person.keypoints[scenes.skeleton.index("neck")]) + window.pad
    brightest = np.unravel_index(heat[..., 0].argmax(), heat.shape[:2])[::-1]
    assert np.linalg.norm(np.array(brightest) * len(window.rgb) / len(heat) - neck) < 10


def test_photos_offer_no_model_that_needs_a_background(scenes):
    control = Explorer(exploration(replace(scenes, background=None), **{"grid.step": 8})).controls[
        "appearance"
    ]
    assert control.value == LETTERS["a"]
    assert not {"foreground", "bernoulli"} & {name for _, sources in control.options for name in sources}


@pytest.fixture
def page(lab, tmp_path):
    (tmp_path / "notebooks").mkdir()
    for name in ("params.yaml", "notebooks/explore.ipynb"):
        shutil.copy(ROOT / name, tmp_path / name)
    return lab(tmp_path, "notebooks/explore.ipynb")


def test_the_notebook_in_a_browser(page, tmp_path):
    explorer = page.locator(".pslib-explorer")
    status, marginal = explorer.get_by_role("status"), explorer.get_by_alt_text("torso").last

    def slide(label, key):
        explorer.locator(".widget-slider", has_text=label).locator(".noUi-handle").press(key)

    def redrawn_by(action):
        before = marginal.get_attribute("src")
        action()
        explorer.locator(f'img[src="{before}"]').wait_for(state="detached")
        return status.inner_text()

    page.get_by_alt_text("person 1", exact=True).wait_for()
    explorer.evaluate("node => node.scrollIntoView()")
    assert status.inner_text().startswith("Person 1:")
    second = redrawn_by(lambda: slide("person", "ArrowRight"))
    assert second.startswith("Person 2:")
    coarser = redrawn_by(lambda: slide("grid step", "ArrowRight"))
    fine, coarse = (
        int(re.search(r"([\d,]+) states", text)[1].replace(",", "")) for text in (second, coarser)
    )
    assert coarse < fine
    redrawn_by(lambda: slide("λ correction", "ArrowLeft"))
    page.screenshot(path=tmp_path / "explorer.png")
    redrawn_by(lambda: explorer.get_by_label("appearance").select_option(label="learned"))
    assert marginal.evaluate("image => image.decode().then(() => image.naturalHeight)") == 140

    page.evaluate("void jupyterapp.commands.execute('notebook:select-last-run-cell')")
    page.locator(".jp-RenderedSVG img").wait_for(state="attached")  # the pose
    assert page.get_by_text("pslib model:").count() == 1
    assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]', has_text="Error").count() == 0
