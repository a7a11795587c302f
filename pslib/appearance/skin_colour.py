"""The probability that a colour is skin: Gaussians for skin and for the rest, and Bayes' rule (Singh)."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from pslib.appearance.cues import colour_cone, is_grey
from pslib.appearance.examples import Examples
from pslib.data.archive import inside, under
from pslib.errors import InputError
from pslib.settings import LoopsSettings, Space

SPACES: tuple[Space, ...] = ("rgb", "lab", "hsv")
VARIANTS = tuple((space, gaussians) for space in SPACES for gaussians in (1, 2))
_PRIOR_ODDS = 0.2  # the report's two million skin pixels to ten million others
_MOST_PIXELS, _FEWEST_PIXELS = 10_000, 20  # of each class
_STARTS = 5  # of EM: from one, it often settles on a worse mixture
_MOST_PEOPLE, _OTHERS_FOR_A_PERSON = 300, 200
# A patch's place along its part, and its radius, in lengths of the part. Wider ones take in hair and ground.
_FACE, _HAND = (0.4, 0.13), (1.0, 0.06)


class Colours(NamedTuple):
    """Two (N, 3) arrays of RGB uint8."""

    skin: np.ndarray
    other: np.ndarray


class SkinModel(NamedTuple):
    """The first axis of each array is the class: skin, then the rest. The second is the Gaussian."""

    space: Space
    means: np.ndarray  # (2, G, 3)
    roots: np.ndarray  # (2, G, 3, 3) of the precisions
    heights: np.ndarray  # (2, G) log of each Gaussian's weight times its peak

    @classmethod
    def fit(cls, colours: Colours, space: Space, gaussians: int, seed: int = 0) -> Self:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        random, mixtures = np.random.default_rng(seed), []
        for pixels in colours:
            chosen = random.choice(pixels, min(len(pixels), _MOST_PIXELS), replace=False)
            starts = 1 if gaussians == 1 else _STARTS
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                mixture = GaussianMixture(
                    gaussians, tol=1e-5, reg_covar=2e-5, max_iter=300, n_init=starts, random_state=seed
                )
                mixtures.append(mixture.fit(_convert(chosen, space).astype(float)))
        roots = np.array([one.precisions_cholesky_ for one in mixtures])
        heights = np.log([one.weights_ for one in mixtures]) + np.linalg.slogdet(roots)[1]
        return cls(space, np.array([one.means_ for one in mixtures]), roots, heights)

    def log_odds(self, rgb: np.ndarray) -> np.ndarray:
        """(..., 3) RGB uint8 -> (...,) float32."""
        values = np.ascontiguousarray(_convert(rgb, self.space).T)
        means, roots, heights = (one.astype(np.float32) for one in (self.means, self.roots, self.heights))
        whitened = roots.swapaxes(-1, -2) @ (values - means[..., None])
        each = heights[..., None] - 0.5 * np.square(whitened).sum(axis=2)
        peaks = each.max(axis=1)
        skin, other = peaks + np.log(np.exp(each - peaks[:, None]).sum(axis=1))
        return (skin - other + np.float32(np.log(_PRIOR_ODDS))).reshape(rgb.shape[:-1])

    def log_probability(self, rgb: np.ndarray) -> np.ndarray:
        odds = self.log_odds(rgb)
        return np.minimum(odds, 0) - np.log1p(np.exp(-abs(odds)))


def learn_skin(
    examples: Examples, settings: LoopsSettings, variants: Iterable[tuple[Space, int]] = VARIANTS
) -> dict[str, np.ndarray]:
    """A model for each colour space and number of Gaussians. Empty if the labels show no skin."""
    if settings.skin_source == "table":
        from pslib.data.downloads import fetch

        colours = table_colours(fetch("skin"))
    else:
        colours = labelled_colours(examples, settings.skin_landmarks)
    learned: dict[str, np.ndarray] = {}
    for space, gaussians in variants if min(map(len, colours)) >= _FEWEST_PIXELS else ():
        arrays = SkinModel.fit(colours, space, gaussians, examples.settings.seed)._asdict()
        del arrays["space"]
        learned |= under(f"{space}{gaussians}", arrays)
    return learned


def chosen_skin(learned: dict[str, np.ndarray], settings: LoopsSettings) -> SkinModel | None:
    """The variant that the settings name, from what `learn_skin` gave."""
    arrays = inside(f"{settings.skin_space}{settings.skin_gaussians}", learned)
    return SkinModel(settings.skin_space, **arrays) if arrays else None


def labelled_colours(examples: Examples, landmarks: tuple[str, ...]) -> Colours:
    """Patches on the parts that end at these landmarks, such as faces and hands, and pixels far from them."""
    skeleton, random = examples.dataset.skeleton, np.random.default_rng(examples.settings.seed)
    bare = [n for n, part in enumerate(skeleton.parts) if set(part.end) <= set(landmarks)]
    places, radii = np.reshape([_FACE if skeleton.parts[n].closed else _HAND for n in bare], (-1, 2)).T
    skin, other = [np.empty((0, 3), np.uint8)], [np.empty((0, 3), np.uint8)]
    for _, window, keypoints, _ in examples.at_most(_MOST_PEOPLE):
        if is_grey(window.rgb):
            continue
        starts, ends = (points[bare] @ [1, 1j] for points in skeleton.segments(keypoints + window.pad))
        centres = starts + places * (ends - starts)
        rows, columns = np.ogrid[: window.rgb.shape[0], : window.rgb.shape[1]]
        distances = abs((columns + 1j * rows)[..., None] - centres) / (radii * abs(ends - starts)).clip(1)
        skin.append(window.rgb[(distances <= 1).any(axis=-1)])
        far = window.rgb[~(distances <= 3).any(axis=-1)]
        other.append(random.choice(far, min(len(far), _OTHERS_FOR_A_PERSON), replace=False))
    return Colours(np.concatenate(skin), np.concatenate(other))


def table_colours(folder: Path) -> Colours:
    """Bhatt and Dhall's table, whose rows are blue, green, red, and 1 for skin."""
    path = folder / "Skin_NonSkin.txt"
    try:
        rows = np.loadtxt(path, np.uint8, usecols=(2, 1, 0, 3), ndmin=2, encoding="utf-8-sig")
    except OSError, ValueError:
        raise InputError(f"{path}: expected rows of four whole numbers: blue, green, red, class") from None
    return Colours(rows[rows[:, 3] == 1, :3], rows[rows[:, 3] != 1, :3])


def _convert(rgb: np.ndarray, space: Space) -> np.ndarray:
    """(N, 3) float32, each channel spanning about 1. HSV is a cone, since skin's hue lies across red."""
    row = rgb.reshape(1, -1, 3)
    if space == "hsv":
        return colour_cone(row)[0]
    values = row * np.float32(1 / 255)
    return (cv2.cvtColor(values, cv2.COLOR_RGB2Lab) / np.float32(100) if space == "lab" else values)[0]
