"""Rebuild the model that ships in the package: `python -m pslib.training.shipped`."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from pslib.appearance.source import Arrays, Examples
from pslib.body.truth import joint_errors, strict_pcp
from pslib.data.archive import SHIPPED, under
from pslib.data.dataset import Dataset, Picture
from pslib.data.files import parse_assignments
from pslib.data.named import load_named, person_free, split
from pslib.data.pictures import read_people
from pslib.model import Model, learn
from pslib.recipes import recipe_settings
from pslib.selection.calibration import Calibration
from pslib.settings import Settings
from pslib.training.learning import learn_network, shipped_network

SETTINGS: dict[str, dict[str, float | str]] = {
    "fast": {"start": "imagenet", "steps": 12_000, "head_steps": 1000, "presence": 0.65},
    "accurate": {"steps": 0, "head_steps": 3200, "presence": 0.65},
}


def photos(part: str) -> list[Dataset]:
    return [split(load_named(name), part) for name in ("parse", "lsp")]


def joined(datasets: list[Dataset]) -> Dataset:
    """One set, whose labels say nothing of people's own sides."""
    people = [person for dataset in datasets for person in dataset.people]
    return replace(datasets[0], name="parse+lsp", sides="picture").with_people(people)


def train_network(recipe: str, settings: Settings) -> Arrays:
    parse, lsp = photos("fit")
    parse = replace(parse, pictures=(*parse.pictures, *map(Picture, person_free("train"))))
    return learn_network([parse, lsp], None, settings, shipped_network() if recipe == "accurate" else None)


def assemble(recipe: str, settings: Settings, network: Arrays) -> Model:
    """Fit the tree round a trained network, and calibrate on the photos that were held out."""
    finished = settings.changed({"network": {"steps": 0, "head_steps": 0}})
    model = learn(recipe, Examples(joined(photos("fit")), None, finished, under("source/learned", network)))
    learned = model.learned | under("calibration", _calibration(model)._asdict())
    return replace(model, settings=settings, learned=learned)


def _calibration(model: Model) -> Calibration:
    """On whole photos. Users' labels may name either kind of sides, so errors count under both."""
    proposals, errors, right = [], [], []
    for dataset in photos("tune"):
        for person, image in read_people(dataset):
            for box in model.estimator.locate(image, None, False):
                proposal = model.estimator.propose(image, box, None, model.settings.samples, 0)
                poses = model.skeleton, proposal.keypoints[None], person.keypoints[None]
                for own_sides in (False, dataset.sides == "body"):
                    proposals.append(proposal)
                    errors.append(joint_errors(*poses, own_sides)[0])
                    right.append(strict_pcp(*poses).mean())
    return Calibration.fit(proposals, np.array(errors), np.array(right))


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Train a model on the PARSE, LSP and person-free training photos."
    )
    parser.add_argument("--recipe", choices=list(SETTINGS), default="fast")
    parser.add_argument("-o", "--output", type=Path, help="default for `fast`: the shipped model's own file")
    parser.add_argument("--set", action="append", default=[], dest="changes", metavar="NAME=VALUE")
    arguments = parser.parse_args()
    if arguments.output is None and arguments.recipe != "fast":
        parser.error("give an output: only a `fast` model can ship")
    changes = {"network": SETTINGS[arguments.recipe]} | parse_assignments(arguments.changes)
    settings = recipe_settings(arguments.recipe, changes)
    network = train_network(arguments.recipe, settings)
    assemble(arguments.recipe, settings, network).save(arguments.output or SHIPPED)


if __name__ == "__main__":
    main()
