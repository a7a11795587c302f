"""How `accurate` teaches `fast`: by what it makes of every cell of a picture, labelled or not."""

from typing import NamedTuple

import cv2
import numpy as np
import torch

from pslib.body.boxes import box_size, joint_box
from pslib.training.backbones import Dino
from pslib.training.networks import TAUGHT, AccurateNetwork
from pslib.training.subjects import Patch, Subject


class Teacher(NamedTuple):
    backbone: Dino
    head: AccurateNetwork
    person: float  # cells along a person's size

    @torch.no_grad()
    def features(self, rgb: np.ndarray, size: float) -> np.ndarray:
        """(h, w, C) from the head's first layer. Later ones tell only of the centred person."""
        shape = [Dino.PATCH * max(round(side * self.person / size), 2) for side in rgb.shape[1::-1]]
        pixels = torch.from_numpy(cv2.resize(rgb, shape, interpolation=cv2.INTER_CUBIC))[None]
        return self.head.tokens(self.backbone(pixels).float().permute(0, 3, 1, 2))[0].permute(1, 2, 0).numpy()


def teach(subjects: list[Subject], backdrops: list[Patch], teacher: Teacher) -> None:
    """Give each patch the main components of the teacher's features, which say what lies where.

    The teacher looks once; augmentation then warps its features with the picture.
    """
    features = [teacher.features(one.rgb, box_size(joint_box(one.keypoints))) for one in subjects]
    on_people = []
    for subject, seen in zip(subjects, features):
        covered = seen[cv2.resize(subject.mask, seen.shape[1::-1], interpolation=cv2.INTER_AREA) > 30]
        # Less each person's mean, so that the components tell parts apart, not one sport from another.
        on_people.append(covered - 0.8 * covered.mean(axis=0))
    variances, axes = np.linalg.eigh(np.cov(np.concatenate(on_people).T))
    projection = (axes[:, -TAUGHT:] / variances[-TAUGHT:] ** 0.25).astype(np.float32)
    features += [teacher.features(one.rgb, 0.7 * max(one.rgb.shape)) for one in backdrops]
    taught = [one @ projection for one in features]
    everything = np.concatenate([one.reshape(-1, TAUGHT) for one in taught])
    mean, spread = everything.mean(axis=0), np.sqrt(everything.var(axis=0).mean())
    for patch, one in zip([*subjects, *backdrops], taught):
        patch.taught = (one - mean) / spread
