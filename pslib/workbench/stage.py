"""A notebook's link to the pipeline: its parameters and data, and the results that it shows and keeps."""

import json
import math
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pydantic import BaseModel

from pslib.settings import Settings
from pslib.workbench import show, sources
from pslib.workbench.params import read_params, section
from pslib.workbench.style import use_style

DATA_STAGE = "01_data"


class NotApplicable(Exception):
    """Ends a notebook early, and is not a failure."""

    def _render_traceback_(self) -> list[str]:
        return [f"Not applicable: {self}"]


class Stage:
    """`Stage("03_poses", params, output, prepared)`, from the notebook's parameters cell.

    The runner fills those in. Where they are None, as in JupyterLab, params.yaml is read, the data is
    prepared in a temporary folder, and results are shown but not kept.
    """

    def __init__(
        self,
        name: str,
        params: Mapping[str, Any] | None = None,
        output: str | None = None,
        prepared: str | None = None,
    ) -> None:
        self.name = name
        self.params = read_params() if params is None else params
        self._scratch = TemporaryDirectory(prefix="pslib-")
        self._output = Path(output or self._scratch.name)
        self._prepared = Path(prepared) if prepared else None
        self._metrics: dict[str, Any] = {}
        self._headlines: dict[str, dict[str, str]] = {}
        use_style()
        self.metrics({})
        self._keep_headlines()

    def section[Checked: BaseModel](self, name: str, kind: type[Checked]) -> Checked:
        return section(self.params, name, kind)

    @cached_property
    def settings(self) -> Settings:
        """The thesis's settings, as the section `model` changes them."""
        return self.section("model", Settings)

    @cached_property
    def data(self) -> sources.Data:
        params = self.section("data", sources.DataParams)
        folder = self._prepared or Path(self._scratch.name, "prepared")
        if self._prepared is None or self.name == DATA_STAGE:
            sources.prepare(params, folder)
        return sources.load(params, folder)

    def metrics(self, values: Mapping[str, Any]) -> None:
        """Add to the stage's DVC metrics. Whatever varies from run to run goes under the key `timing`."""
        self._metrics |= _plain(values)
        self._write(f"{self.name}.json", json.dumps(self._metrics, indent=2))

    def table(self, name: str, table: pd.DataFrame, caption: str | None = None, decimals: int = 1) -> None:
        """Keep a small table as CSV, and show it if it has a caption."""
        text = table.map(_spreadsheet_text).rename(index=_spreadsheet_text, columns=_spreadsheet_text)
        numbered = isinstance(table.index, pd.RangeIndex) and table.index.name is None
        self._write(f"{self.name}/{name}.csv", text.to_csv(index=not numbered, float_format="%.4g"))
        if caption:
            show.table(table, caption, decimals)

    def headline(self, label: str, value: str, thesis: str = "") -> None:
        """A figure for the index page, beside the thesis's if it has one."""
        self._headlines[label] = {"label": label, "value": value, "thesis": thesis}
        self._keep_headlines()

    def not_applicable(self, reason: str) -> NoReturn:
        """Say why the rest of the notebook cannot run on this data, and end it."""
        self.metrics({"not_applicable": reason})
        show.note(f"Not applicable: {reason}")
        raise NotApplicable(reason)

    def _keep_headlines(self) -> None:
        text = json.dumps(list(self._headlines.values()), indent=2, ensure_ascii=False)
        self._write(f"{self.name}/headlines.json", text)

    def _write(self, name: str, text: str) -> None:
        path = self._output / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.rstrip() + "\n", encoding="utf-8")


def _plain(value: Any) -> Any:
    """JSON's types, with four significant digits, and null for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return float(f"{value:.4g}") if math.isfinite(value) else None
    return value


def _spreadsheet_text(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@")) else value
