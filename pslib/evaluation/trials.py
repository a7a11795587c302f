"""Many cross-validated runs on one data set, with the folds spread over the workers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np
from tqdm import tqdm

from pslib import parallel
from pslib.data.dataset import Dataset
from pslib.evaluation.crossvalidation import Boxes, Folds
from pslib.evaluation.folds import blocks_of, shared_out
from pslib.evaluation.measures import Interval, interval, thesis_measure
from pslib.settings import Settings


class Trial(NamedTuple):
    settings: Settings
    boxes: Boxes = "detected"
    blind: Literal["prior", "mean_pose", "ceiling"] | None = None
    keep_samples: bool = False  # they are large, so by default only their scores come back


@dataclass(frozen=True, eq=False)
class Scores:
    """One row for each person. A part is 1 if it is right, 0 if wrong or missed, and NaN if not judged."""

    blocks: np.ndarray  # (N,)
    found: np.ndarray  # (N,): whether there was a box
    chosen: np.ndarray  # (N, P) by eq. 5.1
    ranked: np.ndarray  # (N, samples, P) likewise, best first
    pcp: np.ndarray  # (N, P)
    seconds: np.ndarray  # (N,)
    samples: np.ndarray  # (N, samples or 0, K, 2)

    def only_found(self) -> Scores:
        return Scores(*(rows[self.found] for rows in vars(self).values()))

    def of_parts(self, parts: Sequence[int]) -> Scores:
        return replace(
            self, chosen=self.chosen[:, parts], ranked=self.ranked[..., parts], pcp=self.pcp[:, parts]
        )

    @property
    def mistakes(self) -> np.ndarray:
        """(N, samples): how many parts are wrong."""
        return self._count(self.ranked)

    def top_within(self, mistakes: int) -> np.ndarray:
        """(N,): whether the chosen pose has at most so many wrong parts."""
        return self._count(self.chosen[:, None])[:, 0] <= mistakes

    def best_within(self, mistakes: int) -> np.ndarray:
        """(N,): whether any sample has."""
        return self.mistakes.min(axis=1) <= mistakes

    def share(self, values: np.ndarray) -> Interval:
        """The mean of (N, ...) values, bootstrapped by block."""
        return interval(values, self.blocks)

    def _count(self, right: np.ndarray) -> np.ndarray:
        # Someone who was missed has every part wrong, even the hidden ones.
        return np.where(self.found[:, None], (right == 0).sum(axis=-1), right.shape[-1])


def run_trials[Name](dataset: Dataset, folds: int, trials: Mapping[Name, Trial]) -> dict[Name, Scores]:
    """Equal trials run once. A worker takes its folds through them all, so that they share its training."""
    distinct = list(dict.fromkeys(trials.values()))
    tasks = [list(share.values()) for share in shared_out(dataset, folds)]
    pieces = list(parallel.stream(partial(_run_folds, dataset, distinct), tasks))
    scores = {
        trial: Scores(blocks_of(dataset, folds), *map(np.concatenate, zip(*rows)))
        for trial, rows in zip(distinct, zip(*pieces))
    }
    return {name: scores[trial] for name, trial in trials.items()}


def _run_folds(
    dataset: Dataset, trials: list[Trial], splits: list[tuple[Dataset, Dataset]]
) -> list[tuple[np.ndarray, ...]]:
    folds = Folds(dataset, splits)
    rows: list[tuple[np.ndarray, ...]] = []
    skeleton, truth, hidden = dataset.skeleton, folds.dataset.keypoints, folds.dataset.hidden
    # The workers keep pace with each other, so the first one's progress stands for all.
    first = folds.dataset.people[0].id == dataset.people[0].id
    for trial in tqdm(trials, "Cross-validating", leave=False, delay=2, disable=not first):
        results = folds.run("thesis", trial.settings.model_dump(), trial.boxes, trial.blind)
        chosen, ranked = (
            thesis_measure(skeleton, poses, truth, hidden).astype(np.float16)
            for poses in (results.keypoints, results.samples)
        )
        samples = results.samples if trial.keep_samples else results.samples[:, :0].copy()
        rows.append((results.found, chosen, ranked, results.pcp(), results.seconds, samples))
    return rows
