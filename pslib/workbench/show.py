"""Figures, tables and findings, alike in JupyterLab and in a report. Text is never read as markup."""

import re
from base64 import b64encode
from html import escape
from io import BytesIO

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import HTML, display
from matplotlib.figure import Figure

_DPI = 160
_SHOWN_DPI = 108


def figure(drawing: Figure, caption: str, thesis: str = "") -> None:
    """Show a figure, and close it. `thesis` is the number of the thesis's figure that it repeats."""
    kind = "jpeg" if any(axes.images for axes in drawing.axes) else "png"
    encoded = BytesIO()
    drawing.savefig(encoded, format=kind, dpi=_DPI, pil_kwargs={"quality": 88} if kind == "jpeg" else None)
    plt.close(drawing)
    source = f"data:image/{kind};base64,{b64encode(encoded.getvalue()).decode()}"
    width = round(drawing.get_figwidth() * _SHOWN_DPI)
    origin = f" After figure {thesis} of the thesis." if thesis else ""
    _html(
        f'<figure class="plot"><img src="{source}" width="{width}" '
        f'alt="{escape(caption)}"><figcaption>{escape(caption + origin)}</figcaption></figure>'
    )


def table(values: pd.DataFrame, caption: str, decimals: int = 1) -> None:
    numbered = isinstance(values.index, pd.RangeIndex) and values.index.name is None
    shown = (
        values if numbered else values.rename_axis([name or "" for name in values.index.names]).reset_index()
    )
    body = shown.to_html(index=False, border=0, na_rep="–", float_format=f"{{:,.{decimals}f}}".format)
    body = re.sub(r"<td>(?=[^<]{0,18}<)", '<td class="short">', body)  # `65 (58–71)` must not be broken
    _html(
        f'<figure class="table"><figcaption>{escape(caption)}</figcaption>'
        f'<div class="scroll">{body}</div></figure>'
    )


def finding(text: str) -> None:
    """A conclusion, whose numbers the notebook has just computed."""
    _html(f'<p class="finding"><strong>Finding.</strong> {escape(text)}</p>')


def note(text: str) -> None:
    """A remark that depends on the data or the parameters."""
    _html(f'<p class="note">{escape(text)}</p>')


def percent(mean: float, low: float | None = None, high: float | None = None) -> str:
    """`percent(*interval(values))` gives `65% (58–71)`."""
    return f"{mean:.0%}" if low is None or high is None else f"{mean:.0%} ({100 * low:.0f}–{100 * high:.0f})"


def _html(markup: str) -> None:
    display(HTML(markup))
