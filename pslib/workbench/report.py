"""An executed notebook -> one HTML file that needs no network and no script."""

from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

import jinja2
import mistune
from latex2mathml.converter import convert as mathml
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from pslib.workbench.params import flatten

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["flatten"] = flatten


class _Renderer(mistune.HTMLRenderer):
    def inline_math(self, text: str) -> str:
        return mathml(text)

    def block_math(self, text: str) -> str:
        return f'<div class="scroll">{mathml(text, display="block")}</div>'


_markdown = mistune.create_markdown(renderer=_Renderer(escape=True), plugins=["table", "math"])


def page(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def title_of(cells: Iterable[Mapping[str, Any]]) -> str:
    """The notebook's first heading."""
    return (
        next(cell["source"] for cell in cells if cell["cell_type"] == "markdown").split("\n")[0].lstrip("# ")
    )


def render(cells: Iterable[Mapping[str, Any]], about: Mapping[str, Any]) -> str:
    """`about` holds the title, the data set's name, the parameters and the code version."""
    body = "\n".join(piece for cell in cells for piece in _cell(cell))
    code_style = HtmlFormatter(style="default").get_style_defs(".highlight")
    return page("report.html", body=Markup(body), code_style=Markup(code_style), about=about)


def _cell(cell: Mapping[str, Any]) -> list[str]:
    if cell["cell_type"] == "markdown":
        return [str(_markdown(cell["source"]))]
    if cell["cell_type"] != "code" or any("parameters" in tag for tag in cell["metadata"].get("tags", ())):
        return []
    code = highlight(cell["source"], PythonLexer(), HtmlFormatter())
    return [f'<details class="code"><summary>code</summary>{code}</details>', *map(_output, cell["outputs"])]


def _output(output: Mapping[str, Any]) -> str:
    """Progress bars, warnings and errors belong to the terminal."""
    data = output.get("data", {"text/plain": output["text"]} if output.get("name") == "stdout" else {})
    if markup := data.get("text/html") or data.get("image/svg+xml"):
        return markup
    if "image/png" in data:
        return f'<figure><img alt="" src="data:image/png;base64,{data["image/png"]}"></figure>'
    if "text/markdown" in data:
        return str(_markdown(data["text/markdown"]))
    return f"<pre>{escape(data['text/plain'])}</pre>" if "text/plain" in data else ""
