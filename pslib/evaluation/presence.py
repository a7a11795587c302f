"""Does a box hold a person? Scores for true and false boxes, out of fold (thesis §5.2.2)."""

from collections.abc import Iterator, Sequence

import numpy as np

from pslib.body.boxes import Box, intersection
from pslib.data.dataset import Person
from pslib.evaluation.crossvalidation import jittered
from pslib.inference.posterior import Posterior
from pslib.structure import Structure

PERSON, SHIFTED = "person", "shifted"
HALVES = {"upper half": -0.5, "lower half": 0.5}  # the box moves down by this share of its height
WRONG_SIZES = {"box too small": 0.6, "box too large": 1 / 0.6}
SCORES = ("thesis", "log_evidence", "merit", "foreground_share")
_HELD = 0.25  # a box holds someone if they overlap by this share of the smaller


def boxes_for(person: Person, width: int, seed: int) -> Iterator[tuple[str, Box]]:
    """The person's own box, a little off as a detector's is, and three false ones made from it."""
    random = np.random.default_rng([seed, abs(person.id)])
    yield PERSON, (box := jittered(person.box, random))
    left, top, across, down = box
    clear = [x for x in range(int(width - across)) if not intersection((x, top, across, down), person.box)]
    if clear:
        yield SHIFTED, (float(random.choice(clear)), top, across, down)
    kind, shift = list(HALVES.items())[random.integers(2)]
    yield kind, (left, top + shift * down, across, down)
    kind, factor = list(WRONG_SIZES.items())[random.integers(2)]
    yield (
        kind,
        (left + across * (1 - factor) / 2, top + down * (1 - factor) / 2, across * factor, down * factor),
    )


def holds_someone(box: Box, people: Sequence[Box]) -> bool:
    return any(intersection(box, one) > _HELD * min(box[2] * box[3], one[2] * one[3]) for one in people)


def presence_scores(
    structure: Structure, image: np.ndarray, box: Box, background: np.ndarray
) -> tuple[dict[str, float], np.ndarray]:
    """Each of `SCORES`, where higher means a person, and the (K, 2) pose that the thesis scores."""
    settings, search = structure.settings, structure.search
    window = structure.window(image, box, background)
    samples = structure.posterior(window).sample(settings.samples, settings.seed, settings.view_choice)
    window.planes = structure.prior.planes
    ratios = np.sum([source.evidence(window) for source in search.structure.sources], axis=0)
    # The root is as likely to be in one cell as in another, so a large box gains nothing by its size.
    log_evidence = Posterior(structure.prior, ratios).log_evidence - np.log(np.prod(window.shape))
    corners = window.to_grid(np.array([box[:2], np.add(box[:2], box[2:])])) + window.pad
    (left, top), (right, bottom) = corners.round().astype(int).clip(0)
    share = (window.difference[top : bottom + 1, left : right + 1] >= settings.foreground_threshold).mean()
    scores = samples.scores.max(), log_evidence, search.presence(image, box, background), share
    best = samples.scores.argmax()
    pose = window.to_picture(structure.body.keypoints(samples.states[best], samples.views[best]))
    return dict(zip(SCORES, map(float, scores))), pose
