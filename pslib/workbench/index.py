"""Write reports/index.html, with every data set's headline figures: `python -m pslib.workbench.index`."""

import sys
from pathlib import Path
from typing import Any

from pslib.data.files import atomic, read_json
from pslib.errors import InputError
from pslib.workbench.params import check, flatten, project_root, read_params, section
from pslib.workbench.publish import publish
from pslib.workbench.report import page
from pslib.workbench.sources import CURRENT, GENERATED, DataParams


def write_index(reports: Path, current: str) -> None:
    """The set `current` comes first, and generated scenes otherwise last."""
    # A stage that DVC restores from its cache does not run, and so has not made its own copy.
    for stage in _stages(reports / CURRENT):
        publish(stage["name"], reports / CURRENT, reports / stage["set"])
    names = {path.parents[1].name for path in reports.glob("*/*/about.json")} - {CURRENT}
    order = sorted(names, key=lambda name: (name != current, name == GENERATED, name))
    with atomic(reports / "index.html") as temporary:
        html = page("index.html", sets=[_data_set(reports / name) for name in order])
        temporary.write_text(html, encoding="utf-8")


def _stages(folder: Path) -> list[dict[str, Any]]:
    return [
        {
            **read_json(about),
            "name": about.parent.name,
            "headlines": read_json(about.with_name("headlines.json")),
            "skipped": read_json(about.parent.with_suffix(".json")).get("not_applicable"),
            "has_report": about.parent.with_suffix(".html").is_file(),
        }
        for about in sorted(folder.glob("*/about.json"))
    ]


def _data_set(folder: Path) -> dict[str, Any]:
    stages = _stages(folder)
    # Stages can be run one by one, so they need not agree.
    values: dict[str, dict[str, list[str]]] = {}
    for stage in stages:
        for key, value in flatten(stage["params"]).items():
            values.setdefault(key, {}).setdefault("null" if value is None else str(value), []).append(
                stage["name"]
            )
    params = {
        key: "; ".join(
            value if len(uses) == 1 else f"{value} in {', '.join(by)}" for value, by in uses.items()
        )
        for key, uses in values.items()
    }
    versions = list(dict.fromkeys(stage["version"] for stage in stages))
    return {"name": folder.name, "stages": stages, "params": params, "versions": versions}


def main() -> None:
    try:
        params = read_params()
        check(params)  # all of it: no other stage would notice a mistyped section
        write_index(project_root() / "reports", section(params, "data", DataParams).set_name)
    except InputError as error:
        sys.exit(f"index: {error}")
    print("Wrote reports/index.html")


if __name__ == "__main__":
    main()
