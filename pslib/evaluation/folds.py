"""Folds in time order. Neighbouring frames are near copies, so random folds would leak."""

import numpy as np

from pslib import parallel
from pslib.data.dataset import Dataset
from pslib.errors import InputError


def blocks_of(dataset: Dataset, count: int = 10) -> np.ndarray:
    """(N,): each person's block, with equal counts in each."""
    return np.arange(len(dataset.people)) * min(count, len(dataset.people)) // max(len(dataset.people), 1)


def blocked_folds(dataset: Dataset, count: int = 10) -> list[tuple[Dataset, Dataset]]:
    """(training, test) for each block. Nobody trains from a test picture, or from a frame near one."""
    if len(dataset.people) < count:
        raise InputError(
            f"{dataset.name}: {count} folds need that many people, and there are {len(dataset.people)}"
        )
    blocks, folds = blocks_of(dataset, count), []
    for block in range(count):
        test = dataset.with_people(one for one, own in zip(dataset.people, blocks) if own == block)
        folds.append((dataset.apart_from(test), test))
    return folds


def shared_out(dataset: Dataset, count: int) -> list[dict[int, tuple[Dataset, Dataset]]]:
    """The folds by their blocks, in one unbroken run for each worker."""
    folds, shares = blocked_folds(dataset, count), min(parallel.job_count(), count)
    return [
        {block: folds[block] for block in run.tolist()} for run in np.array_split(np.arange(count), shares)
    ]
