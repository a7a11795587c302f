"""Run something on each picture of a set, with a model that never saw that picture."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from pslib import parallel
from pslib.data.dataset import Dataset, Picture
from pslib.data.pictures import read_pictures
from pslib.evaluation.crossvalidation import Folds
from pslib.evaluation.folds import shared_out
from pslib.settings import Settings
from pslib.structure import Structure


class Unseen(NamedTuple):
    picture: Picture
    image: np.ndarray
    block: int
    structure: Structure
    training: Dataset


def each_picture[Result](
    function: Callable[[Unseen], Result], dataset: Dataset, settings: Settings, folds: int
) -> list[Result]:
    """In the order of `dataset.pictures`. A picture whose people fall in two blocks belongs to the first."""
    tasks = shared_out(dataset, folds)
    tests = [(block, test) for task in tasks for block, (_, test) in task.items()]
    block_of = {picture: block for block, test in reversed(tests) for picture in test.pictures}
    pieces = parallel.stream(partial(_run_folds, function, dataset, settings, block_of), tasks)
    results = {picture: result for piece in pieces for picture, result in piece.items()}
    return [results[picture] for picture in dataset.pictures]


def _run_folds[Result](
    function: Callable[[Unseen], Result],
    dataset: Dataset,
    settings: Settings,
    block_of: dict[Picture, int],
    splits: dict[int, tuple[Dataset, Dataset]],
) -> dict[Picture, Result]:
    models = dict(zip(splits, Folds(dataset, list(splits.values())).models("thesis", settings.model_dump())))
    own, results = [picture for picture in dataset.pictures if block_of[picture] in splits], {}
    # The workers keep pace with each other, so the first one's progress stands for all.
    for picture, image in tqdm(
        read_pictures(own), "Pictures", len(own), leave=False, delay=2, mininterval=2, disable=0 not in splits
    ):
        block = block_of[picture]
        results[picture] = function(Unseen(picture, image, block, models[block].estimator, splits[block][0]))
    return results
