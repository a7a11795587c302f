"""The recipe `loops`: from a picture to response maps, and from those to a pose."""

import json
from dataclasses import replace

import cv2
import numpy as np

from pslib.appearance.examples import Examples
from pslib.appearance.skin_colour import chosen_skin, learn_skin
from pslib.appearance.window import Window
from pslib.body.boxes import Box, box_size, grow, joint_box
from pslib.body.pose import Proposal
from pslib.body.skeleton import Sides, Skeleton
from pslib.data.archive import inside, under
from pslib.errors import InputError
from pslib.loops.boosting import Booster
from pslib.loops.features import bone_features, colour_features
from pslib.loops.field import Field, Prior
from pslib.loops.layout import Layout
from pslib.loops.patches import CELL, CHANNELS, Patches, filtered, mirrored
from pslib.loops.shape import Shape
from pslib.loops.view import View, scaled_window
from pslib.settings import LOOPS_TRAINING, Settings

# The report's H is only proportional to the log odds. These factors suit its weights of 5 and 1.
_LANDMARK_UNIT, _MIDPOINT_UNIT = 0.16, 0.6
_RESPONSE_BLUR = 0.7  # cells
_LEAST_SKIN = -6.0  # log probability: a glove or a hat must not rule a place out

_SIZE_STEP = 1.25
_SMALLEST, _SMALLEST_USUAL = 0.4, 0.15  # shares of the picture's longer side
_BOX_COST, _USUAL_COST = 3.0, 1.0  # in log evidence, for a step from the box's size or the usual one
_GLANCE_SHARE, _GLANCE_CANDIDATES = 0.25, 60
_BOX_MARGIN, _GLANCE_MARGIN = 0.1, 0.3  # of the person's size


class Loops:
    sides: Sides = "picture"
    needs_background = False

    def __init__(self, skeleton: Skeleton, settings: Settings, learned: dict[str, np.ndarray]) -> None:
        trained, asked = json.loads(learned["settings"].tobytes()), settings.loops.model_dump(mode="json")
        for name in LOOPS_TRAINING:
            if trained[name] != asked[name]:
                raise InputError(f"loops.{name}: this takes effect in training, so train again with it")
        self.settings, self.layout = settings, Layout(skeleton)
        self.patches = Patches(**inside("patches", learned))
        stacked = Booster(**inside("boosters", learned))
        self.boosters = dict(zip(self.layout.trained, map(Booster._make, zip(*stacked)), strict=True))
        if not (
            stacked.fits(len(self.patches.channels)) and np.isin(self.patches.channels, range(CHANNELS)).all()
        ):
            raise ValueError("the detectors do not fit the patches")
        self.prior, self.offsets = Prior(Shape(**inside("shape", learned))), learned["offsets"]
        self.usual_size = float(learned["usual_size"])
        self.skin = chosen_skin(inside("skin", learned), settings.loops)
        self.bare = [n for n, name in enumerate(skeleton.keypoints) if name in settings.loops.skin_landmarks]

    @classmethod
    def learn(cls, examples: Examples, settings: Settings) -> dict[str, np.ndarray]:
        from pslib.loops.learning import learn_loops

        text = settings.loops.model_dump_json(include=set(LOOPS_TRAINING)).encode()
        learned = under("skin", learn_skin(examples, settings.loops)) | learn_loops(examples, settings)
        return learned | {"settings": np.frombuffer(text, np.uint8)}

    def locate(self, image: np.ndarray, background: np.ndarray | None, everyone: bool) -> list[Box] | None:
        """LOOPS outlines one person, and does not count them. A blank picture needs no counting."""
        return [] if cv2.meanStdDev(image)[1].max() < 2 else None

    def propose(
        self, image: np.ndarray, box: Box | None, background: np.ndarray | None, samples: int, seed: int
    ) -> Proposal:
        return self.solve(self.look(image, box, background), samples, seed)

    def look(self, image: np.ndarray, box: Box | None, background: np.ndarray | None) -> View:
        """The detectors' maps round the person, at the size that a glance at several sizes likes best.

        They do not depend on any weight, so variants can share them.
        """
        whole = (0.0, 0.0, image.shape[1] - 1.0, image.shape[0] - 1.0)
        region = whole if box is None else grow(box, _BOX_MARGIN * box_size(box))
        glances = []
        for size, cost in self._sizes(max(image.shape[:2]), box):
            view = self._view(scaled_window(image, background, size, region), glance=True)
            field = Field(self.prior, view.log_odds, view.cells, _GLANCE_CANDIDATES, [], [])
            glances.append((field.posterior.log_evidence - cost, size, view, field))
        _, size, view, field = max(glances, key=lambda glance: glance[0])
        if box is None:
            rough = np.einsum("kn,knc->kc", field.posterior.marginals(), field.candidates)
            left, top, width, height = grow(joint_box(view.to_picture(rough)), _GLANCE_MARGIN * size)
            corners = np.clip([[left, top], [left + width, top + height]], 0, whole[2:])
            region = joint_box(corners)
        return self._view(scaled_window(image, background, size, region), glance=False)

    def responses(self, view: View) -> np.ndarray:
        """(K, rows, columns) log odds, with the blurred skin map averaged in for the head and hands."""
        loops, maps = self.settings.loops, view.log_odds[: self.layout.landmarks].copy()
        if loops.skin_weight and self.skin is not None and not view.grey:
            skin = view.pooled(np.maximum(self.skin.log_probability(view.window.rgb), _LEAST_SKIN))
            skin = cv2.GaussianBlur(skin, (0, 0), loops.skin_blur / CELL)
            maps[self.bare] += loops.skin_weight * (skin - maps[self.bare])
        return maps

    def field(self, view: View) -> Field:
        loops = self.settings.loops
        midpoints = view.log_odds[self.layout.landmarks :] * (loops.midpoint_weight * _MIDPOINT_UNIT)
        features = bone_features(
            self.layout,
            midpoints if loops.midpoint_weight else None,
            self.offsets * loops.offset_weight if loops.offset_weight else None,
        )
        maps = self.responses(view) * (loops.detector_weight * _LANDMARK_UNIT)
        field = Field(self.prior, maps, view.cells, loops.candidates, features, [])
        costly = colour_features(self.layout, view, self.settings, field)
        return replace(field, costly_features=costly) if costly else field

    def solve(self, view: View, samples: int, seed: int) -> Proposal:
        """Discrete inference, then refinement. The other samples are the sparse model's, ranked by eq. 1."""
        field = self.field(view)
        pose, drawn = field.discrete(), field.sample(samples, seed)
        if self.settings.loops.refine:
            pose = field.refine(pose)
        scores = field.objective(np.concatenate([pose[None], drawn]))
        ranked = view.to_picture(
            np.concatenate([pose[None], drawn[np.argsort(-scores[1:])][:-1]]).astype(float)
        )
        distances = np.linalg.norm(field.candidates - pose[:, None], axis=-1)
        spread = (distances * field.posterior.marginals()).sum(axis=1) * CELL / view.window.scale
        return Proposal(ranked[0], ranked, spread, float(scores[0]))

    def _sizes(self, longer_side: int, box: Box | None) -> list[tuple[float, float]]:
        """The sizes to try, each with its cost. With no box, people are expected as large as in training."""
        if box is not None:
            return [(box_size(box) * _SIZE_STEP**step, _BOX_COST * abs(step)) for step in (0, -1, 1)]
        fitting = np.log(np.array([_SMALLEST, 1.1]) * longer_side / self.usual_size) / np.log(_SIZE_STEP)
        steps = set(range(int(np.ceil(fitting[0])), int(np.floor(fitting[1])) + 1))
        if _SMALLEST_USUAL < self.usual_size / longer_side < 1.5:
            steps.add(0)
        return [
            (self.usual_size * _SIZE_STEP**step, _USUAL_COST * min(abs(step), 2)) for step in sorted(steps)
        ]

    def _view(self, window: Window, glance: bool) -> View:
        """A glance runs the first trees of the landmarks' detectors, and no more."""
        layout, channels = self.layout, filtered(window.rgb)
        trees = int(np.ceil(self.settings.loops.trees * _GLANCE_SHARE)) if glance else None
        plain = self.patches.responses(channels)
        flipped = self.patches.responses(mirrored(channels)) if layout.symmetric else None
        maps = np.empty((layout.landmarks if glance else len(layout.mirror), *channels.shape[1:]), np.float32)
        for point, twin in enumerate(layout.mirror[: len(maps)]):
            votes = [self.boosters[point].log_odds(plain, trees)] if point in self.boosters else []
            if flipped is not None and twin in self.boosters:
                votes.append(self.boosters[twin].log_odds(flipped, trees)[:, ::-1])
            maps[point] = cv2.GaussianBlur(np.mean(votes, axis=0), (0, 0), _RESPONSE_BLUR)
        return View(window, maps)
