"""Rebuild the model that ships in the package: `python -m pslib.training.shipped`."""

import argparse
from dataclasses import replace
from pathlib import Path

from pslib.appearance.source import Arrays, Examples
from pslib.data.archive import SHIPPED, under
from pslib.data.dataset import Dataset, Picture
from pslib.data.named import load_named, person_free, split
from pslib.model import Model, learn
from pslib.recipes import recipe_settings
from pslib.training.learning import learn_network, shipped_network

SETTINGS: dict[str, dict[str, int | str]] = {
    "fast": {"network.start": "imagenet", "network.steps": 12_000},
    "accurate": {"network.steps": 0, "network.head_steps": 4800},
}


def photos(part: str) -> list[Dataset]:
    return [split(load_named(name), part) for name in ("parse", "lsp")]


def joined(datasets: list[Dataset]) -> Dataset:
    """One set, whose labels say nothing of people's own sides."""
    people = [person for dataset in datasets for person in dataset.people]
    return replace(datasets[0], name="parse+lsp", sides="picture").with_people(people)


def train_network(recipe: str) -> Arrays:
    parse, lsp = photos("fit")
    parse = replace(parse, pictures=(*parse.pictures, *map(Picture, person_free("train"))))
    small = shipped_network() if recipe == "accurate" else None
    return learn_network([parse, lsp], None, recipe_settings(recipe, SETTINGS[recipe]), small)


def assemble(recipe: str, network: Arrays) -> Model:
    """Fit the tree round a trained network, and calibrate on the photos that were held out."""
    settings = recipe_settings(recipe, {"network.steps": 0, "network.head_steps": 0})
    model = learn(recipe, Examples(joined(photos("fit")), None, settings, under("source/learned", network)))
    model = replace(model, settings=recipe_settings(recipe, SETTINGS[recipe]))
    return model.calibrated(joined(photos("tune")))


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Train a model on the PARSE, LSP and person-free training photos."
    )
    parser.add_argument("--recipe", choices=list(SETTINGS), default="fast")
    parser.add_argument("-o", "--output", type=Path, help="default for `fast`: the shipped model's own file")
    arguments = parser.parse_args()
    if arguments.output is None and arguments.recipe != "fast":
        parser.error("give an output: only a `fast` model can ship")
    assemble(arguments.recipe, train_network(arguments.recipe)).save(arguments.output or SHIPPED)


if __name__ == "__main__":
    main()
