"""Each of the report's claims as a range for one paired figure, and the verdict on it."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pslib.body.skeleton import HUMAN
from pslib.stages.loops import FEATURES, REPORTED_SKIN_WEIGHT, Experiment, variant, with_feature
from pslib.stages.loops_skin import LABELS, SkinResults
from pslib.stages.loops_statistics import Estimate, spell, verdict

Claim = tuple[str, str, Estimate, float, float]  # its words, its figure's name, the figure, and its range
HEAD, HANDS = [HUMAN.index("head_top")], [HUMAN.index("right_wrist"), HUMAN.index("left_wrist")]


def claims(experiment: Experiment, skin: SkinResults | None) -> pd.DataFrame:
    found = [
        *(_on_landmarks(experiment) if experiment.test.skeleton == HUMAN else ()),
        *(_on_skin(experiment, skin) if skin else ()),
        *_on_features(experiment),
    ]
    rows = [
        (words, name, _range(least, most), spell(figure), verdict(figure, least, most))
        for words, name, figure, least, most in found
    ]
    return pd.DataFrame(rows, columns=["Claim", "Figure", "Claimed", "Measured", "Verdict"])


def _on_landmarks(experiment: Experiment) -> Iterator[Claim]:
    plain, skin = variant(), variant(skin=REPORTED_SKIN_WEIGHT)
    head, hands = (experiment.gain(skin, plain, landmarks) for landmarks in (HEAD, HANDS))
    yield "Skin cuts head error by about 20%", "head error removed, %", head, 10, 30
    yield "Skin barely helps hands", "hand error removed, %", hands, -np.inf, 10
    others = {
        tuple(sorted({one, twin})) for one, twin in enumerate(HUMAN.mirror.tolist()) if one not in HANDS
    }
    worst = np.max([experiment.error(plain, list(pair)) for pair in others], axis=0)
    excess = 100 * (experiment.error(plain, HANDS) / worst - 1)
    yield "Hands are the worst", "their error over the next worst, %", excess, 0, np.inf


def _on_skin(experiment: Experiment, skin: SkinResults) -> Iterator[Claim]:
    if others := [variant(skin=one) for one in experiment.skin_weights if one != REPORTED_SKIN_WEIGHT]:
        gain = np.min([experiment.gain(variant(skin=REPORTED_SKIN_WEIGHT), one) for one in others], axis=0)
        yield "0.6 is the best weight", "error removed against the best other, %", gain, 0, np.inf
    # The report compares the spaces with one Gaussian, and the mixture in HSV.
    rgb, lab, hsv = (100 * skin.auc((LABELS, space, 1)) for space in ("rgb", "lab", "hsv"))
    yield "HSV is the best space", "100 AUC over the best other", hsv - np.maximum(rgb, lab), 0, np.inf
    yield (
        "Two Gaussians are only a little better",
        "100 AUC over one",
        100 * skin.auc((LABELS, "hsv", 2)) - hsv,
        0,
        3,
    )


def _on_features(experiment: Experiment) -> Iterator[Claim]:
    before, weights = variant(skin=REPORTED_SKIN_WEIGHT), experiment.options.feature_weights
    # The report claims nothing for the foreground, and symmetry needs a left and a right.
    for feature in FEATURES[: 2 if experiment.test.skeleton.limbs else 1]:
        gain = np.max([experiment.gain(with_feature(feature, one), before) for one in weights], axis=0)
        yield f"Colour {feature} adds nothing", "error removed at the best weight, %", gain, -np.inf, 5


def _range(least: float, most: float) -> str:
    if np.isinf(least):
        return f"under {most:g}"
    return f"over {least:g}" if np.isinf(most) else f"{least:g} to {most:g}"
