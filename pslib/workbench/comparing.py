"""What the stages that compare models share: which apply, how a trained one does, and paired differences."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from time import process_time

import numpy as np

import pslib
from pslib.appearance.source import find_source
from pslib.body.pose import Pose
from pslib.body.truth import joint_errors, strict_pcp
from pslib.data.dataset import Dataset, Person
from pslib.evaluation.folds import blocks_of
from pslib.evaluation.measures import Interval, thesis_measure
from pslib.evaluation.trials import Scores
from pslib.model import Model
from pslib.parallel import one_thread
from pslib.settings import LETTERS, Settings
from pslib.workbench.show import percent
from pslib.workbench.sources import Data

SHIPPED = "shipped"


@dataclass(frozen=True, eq=False)
class Outcome:
    """What `Model.estimate` said of each person. Rows are NaN where it found nobody."""

    scores: Scores
    keypoints: np.ndarray  # (N, K, 2)
    errors: np.ndarray  # (N, K) pixels
    radii: np.ndarray  # (N, K) radius90
    hidden: np.ndarray  # (N, K): the labels' flags, in the order of the radii
    claimed: np.ndarray  # (N,) score


def applies(appearance: Iterable[str], data: Data) -> bool:
    return data.background is not None or not any(find_source(name).needs_background for name in appearance)


def applicable(settings: Settings, data: Data) -> Settings:
    """On photos, the same settings without the sources that need a background."""
    kept = [name for name in settings.appearance if applies([name], data)]
    return settings.changed({"appearance": kept or LETTERS["a"]})


def shipped_model(data: Data) -> Model | None:
    """None if the data has another skeleton."""
    model = pslib.load()
    return model if model.skeleton == data.sample.skeleton else None


def try_model(
    model: Model,
    dataset: Dataset,
    people: Sequence[tuple[Person, np.ndarray]],
    background: np.ndarray | None,
    *,
    boxes: bool = True,
    samples: int = 1,
) -> Outcome:
    """`people` are the data set's, with their pictures. Each time is that of the call that gave the pose."""
    poses, seconds = [], []
    with one_thread():
        for person, image in [people[0], *people]:  # the first call loads the kernels
            start = process_time()
            poses.append(model.estimate(image, person.box if boxes else None, background))
            seconds.append(process_time() - start)
    return judge(dataset, poses[1:], np.array(seconds[1:]), samples)


def judge(dataset: Dataset, poses: Sequence[Pose | None], seconds: np.ndarray, samples: int = 1) -> Outcome:
    skeleton, truth, hidden = dataset.skeleton, dataset.keypoints, dataset.hidden
    nowhere = np.full(truth.shape[1:], np.nan)
    nobody = Pose(skeleton, "picture", nowhere, np.nan, nowhere[:, 0], np.tile(nowhere, (samples, 1, 1)))
    filled = [pose or nobody for pose in poses]
    keypoints = np.array([pose.keypoints for pose in filled])
    ranked = np.array([pose.samples[:samples] for pose in filled])
    # Frames of a video are near copies of their neighbours, so they are resampled in blocks.
    blocks = np.arange(len(truth)) if dataset.people[0].picture.frame is None else blocks_of(dataset)
    scores = Scores(
        blocks,
        np.array([pose is not None for pose in poses]),
        thesis_measure(skeleton, keypoints, truth, hidden),
        thesis_measure(skeleton, ranked, truth, hidden),
        strict_pcp(skeleton, keypoints, truth),
        seconds,
        ranked[:, :0],
    )
    own_sides = dataset.sides == "body" and any(pose.sides == "body" for pose in filled)
    errors = joint_errors(skeleton, keypoints, truth, own_sides)
    for named in () if own_sides else (truth, keypoints):
        hidden = np.take_along_axis(hidden, skeleton.picture_order(named), axis=1)
    radii, claimed = np.array([pose.radius90 for pose in filled]), np.array([pose.score for pose in filled])
    return Outcome(scores, keypoints, errors, radii, hidden, claimed)


def milliseconds(scores: Scores) -> float:
    return 1000 * float(np.median(scores.seconds))


def share(value: Interval) -> str:
    """`65 (58–71)`, for a table whose caption says percent."""
    return percent(*value).replace("%", "")


def points(change: Interval) -> str:
    """A difference of shares, which a table cannot break: `+1.2 (−0.3, +2.8)`."""
    mean, low, high = (f"{round(100 * value, 1) + 0.0:+.1f}".replace("-", "−") for value in change)
    return f"{mean} ({low}, {high})".replace(" ", "\N{NO-BREAK SPACE}")


def listed(names: Iterable[str], otherwise: str = "none") -> str:
    *others, last = [*names] or [otherwise]
    return f"{', '.join(others)} and {last}" if others else last
