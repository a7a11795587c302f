"""The explorer's controls in JupyterLab."""

from collections.abc import Iterable
from html import escape
from time import perf_counter
from typing import Any

import ipywidgets as widgets
import numpy as np

from pslib.data.preview import image_tag
from pslib.errors import InputError
from pslib.settings import LETTERS
from pslib.workbench.comparing import applies
from pslib.workbench.exploring import EVIDENCE_RANGE, LEARNED, Exploration, View

_STYLE = """<style>
.pslib-explorer .panels { display: flex; flex-wrap: wrap; gap: 4px; }
.pslib-explorer figure { margin: 0; width: min-content; font-size: 11px; text-align: center; }
.pslib-explorer figcaption, .pslib-explorer p { line-height: 1.3; }
.pslib-explorer p { margin: 8px 0 2px; }
</style>"""


class Explorer(widgets.VBox):
    """`controls` holds a widget for the person, and one for each setting by its dotted name."""

    def __init__(self, exploration: Exploration) -> None:
        self.exploration, self.controls, self.panels = exploration, _controls(exploration), widgets.HTML()
        for control in self.controls.values():
            control.style.description_width = "8em"
            control.observe(self._redraw, "value")
        row = widgets.Box(list(self.controls.values()), layout={"flex_flow": "row wrap"})
        super().__init__([row, self.panels])
        self.add_class("pslib-explorer")
        # Kernels are compiled or loaded here, so that no control has to wait for them.
        for _, appearance in self.controls["appearance"].options:
            exploration.view(0, {"appearance": appearance})
        self._redraw()

    def _redraw(self, _change: object = None) -> None:
        start = perf_counter()
        changes = {name: control.value for name, control in self.controls.items()}
        number = changes.pop("person")
        self.controls["lambda_correction"].disabled = changes["appearance"] in (LETTERS["c"], (LEARNED,))
        try:
            view = self.exploration.view(number - 1, changes)
        except InputError as error:
            self.panels.value = f'<p role="alert">{escape(str(error))}</p>'
            return
        self.panels.value = _html(view, number, start)


def _controls(exploration: Exploration) -> dict[str, Any]:
    """Each starts at its value in params.yaml, even where that is not among the usual choices."""
    settings, grid = exploration.settings, exploration.settings.grid
    mixings = [*(step / 20 for step in range(21)), "chi_square"]
    scales = dict.fromkeys([(1.0,), (1.0, 0.7), (1.0, 0.8, 0.6), grid.scales])
    return {
        "person": widgets.IntSlider(1, 1, len(exploration.people), description="person"),
        "appearance": widgets.Dropdown(
            options=[(label, sources) for sources, label in _appearances(exploration).items()],
            value=settings.appearance,
            description="appearance",
        ),
        "lambda_length": _slider("λ length", settings.lambda_length, (step / 10 for step in range(16))),
        "lambda_correction": _slider(
            "λ correction", settings.lambda_correction, (step / 10 for step in range(1, 11))
        ),
        "lambda_mixing": _slider("λ mixing", settings.lambda_mixing, mixings),
        "grid.step": _slider("grid step", grid.step, (3, 4, 5, 6, 8)),
        "grid.orientations": _slider("orientations", grid.orientations, (8, 16, 24, 32, 40)),
        "grid.scales": widgets.Dropdown(
            options=[(", ".join(map(str, one)), one) for one in scales],
            value=grid.scales,
            description="foreshortening",
        ),
    }


def _slider(description: str, value: Any, usual: Iterable[Any]) -> widgets.SelectionSlider:
    options = sorted({value, *usual}, key=lambda one: np.inf if isinstance(one, str) else one)
    # A drag must not queue a training run for each value that it passes.
    return widgets.SelectionSlider(
        options=options, value=value, description=description, continuous_update=False
    )


def _appearances(exploration: Exploration) -> dict[tuple[str, ...], str]:
    """The models that apply to this data, each with its label."""
    labels = {sources: f"({letter}) {' + '.join(sources)}" for letter, sources in LETTERS.items()}
    others = [("variable_width",), ("skin",), exploration.settings.appearance]
    others += [(LEARNED,)] * (exploration.shipped is not None)
    labels |= {sources: " + ".join(sources) for sources in others if sources not in labels}
    return {sources: label for sources, label in labels.items() if applies(sources, exploration.data)}


def _html(view: View, number: int, start: float) -> str:
    rows = [
        _panels(view.poses),
        "<p><b>Evidence</b> for each part's anchor, at its best orientation and foreshortening. "
        f"Yellow is the best, and dark blue is {EVIDENCE_RANGE:g} nats or more below it.</p>",
        _panels(view.evidence),
        "<p><b>Marginals</b>: where each anchor is, once the tree has weighed all the parts.</p>",
        _panels(view.marginals),
    ]
    views = ", ".join(f"{name} {share:.0%}" for name, share in view.view_probabilities.items())
    status = (
        f"Person {number}: {np.nansum(view.right):.0f} of {np.isfinite(view.right).sum()} parts right "
        f"by strict PCP. {view.states:,} states. Views: {views}. "
        f"Drawn in {1000 * (perf_counter() - start):.0f} ms."
    )
    return f'{_STYLE}<p role="status">{escape(status)}</p>{"".join(rows)}'


def _panels(pictures: dict[str, np.ndarray]) -> str:
    figures = (
        f"<figure>{image_tag(rgb, caption)}<figcaption>{escape(caption)}</figcaption></figure>"
        for caption, rgb in pictures.items()
    )
    return f'<div class="panels">{"".join(figures)}</div>'
