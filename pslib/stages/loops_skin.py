"""ROC curves of the skin models, on pictures whose skin is known."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from pslib.appearance.examples import Examples
from pslib.appearance.skin_colour import VARIANTS, Colours, SkinModel, labelled_colours, table_colours
from pslib.data.downloads import fetch
from pslib.data.generated import skin_mask_path
from pslib.data.images import list_images, read_image
from pslib.errors import InputError
from pslib.stages.loops import Experiment
from pslib.stages.loops_statistics import Estimate, resamples, spell

Key = tuple[str, str, int]  # trained on, colour space, Gaussians

LABELS, TABLE = "labelled pictures", "Skin_NonSkin.txt"
SPACE_NAMES = {"rgb": "RGB", "lab": "Lab", "hsv": "HSV"}
_PHOTO_SETS = ("parse", "lsp")
_STRIDE = 3  # neighbouring pixels say the same
_BINS, _LIMIT = 1000, 8.0  # over the arcsinh of the log odds


@dataclass(frozen=True, eq=False)
class SkinResults:
    truth: str
    counts: dict[Key, np.ndarray]  # (pictures, 2, bins): skin and other pixels, from the highest score down
    note: str = ""

    @classmethod
    def measure(
        cls, models: dict[Key, SkinModel], pictures: Iterable[Colours], truth: str, note: str = ""
    ) -> Self:
        counts: dict[Key, list[list[np.ndarray]]] = {key: [] for key in models}
        for colours in pictures:
            for key, model in models.items():
                counts[key].append([_histogram(model, pixels) for pixels in colours])
        return cls(truth, {key: np.array(rows) for key, rows in counts.items()}, note)

    def curve(self, key: Key) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates."""
        running = np.pad(self.counts[key].sum(axis=0), ((0, 0), (1, 0))).cumsum(axis=1)
        return running[1] / running[1, -1], running[0] / running[0, -1]

    def auc(self, key: Key) -> Estimate:
        """Over the pixels of all pictures together. Pictures are resampled."""
        skin, other = self.counts[key].swapaxes(0, 1).astype(float)
        wins = (skin.cumsum(axis=1) - skin / 2) @ other.T  # of one picture's skin over another's other pixels
        drawn = resamples(np.arange(len(skin)))
        pairs = (drawn @ skin.sum(axis=1)) * (drawn @ other.sum(axis=1))
        return ((drawn @ wins) * drawn).sum(axis=1) / np.where(pairs > 0, pairs, np.nan)

    def table(self) -> pd.DataFrame:
        rows = [
            {
                "Trained on": source,
                "Space": SPACE_NAMES[space],
                "AUC, one Gaussian": spell(self.auc((source, space, 1)), 3),
                "AUC, two": spell(self.auc((source, space, 2)), 3),
            }
            for source, space, gaussians in self.counts
            if gaussians == 1
        ]
        return pd.DataFrame(rows)


def measure_skin(experiment: Experiment, folder: Path | None) -> SkinResults | None:
    """None if the labels show no skin. Only the named sets of photos fetch the two skin sets."""
    data, settings = experiment.data, experiment.model.settings
    if experiment.model.estimator.skin is None:
        return None
    landmarks, note = settings.loops.skin_landmarks, ""
    training = {LABELS: labelled_colours(Examples(data.train, None, settings), landmarks)}
    examples = Examples(experiment.test, None, settings)
    truth = "face and hand patches of the test people"
    pictures: Iterable[Colours] = (
        labelled_colours(examples.of(experiment.test.with_people([one])), landmarks)
        for one in experiment.test.people
    )
    if data.generated:
        truth = "the generated masks"
        pictures = (_masked(one.path, skin_mask_path(one)) for one in experiment.test.pictures)
    elif data.name in _PHOTO_SETS:
        try:
            truth, pictures = "the Pratheepan masks", pratheepan(fetch("pratheepan", folder))
            training[TABLE] = table_colours(fetch("skin", folder))
        except InputError as error:
            note = str(error)
    models: dict[Key, SkinModel] = {
        (source, space, gaussians): SkinModel.fit(colours, space, gaussians, settings.seed)
        for source, colours in training.items()
        for space, gaussians in VARIANTS
    }
    return SkinResults.measure(models, pictures, truth, note)


def pratheepan(folder: Path) -> Iterator[Colours]:
    for photo in list_images(folder / "Pratheepan_Dataset"):
        yield _masked(photo, folder / "Ground_Truth" / f"GroundT_{photo.parent.name}" / f"{photo.stem}.png")


def _masked(photo: Path, mask: Path) -> Colours:
    rgb, marks = (read_image(path)[::_STRIDE, ::_STRIDE] for path in (photo, mask))
    return Colours(rgb[marks[..., 0] > 127], rgb[marks[..., 0] <= 127])


def _histogram(model: SkinModel, pixels: np.ndarray) -> np.ndarray:
    scores = np.arcsinh(model.log_odds(pixels)) if len(pixels) else np.empty(0)
    return np.histogram(-scores.clip(-_LIMIT, _LIMIT), _BINS, (-_LIMIT, _LIMIT))[0]
