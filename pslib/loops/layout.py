"""The points that LOOPS detects on a skeleton: its landmarks, then the middle of each bone."""

from itertools import product

import numpy as np

from pslib.body.skeleton import Skeleton


class Layout:
    def __init__(self, skeleton: Skeleton) -> None:
        self.landmarks = len(skeleton.keypoints)
        ends = (pair for part in skeleton.parts for pair in product(part.start, part.end))
        pairs = (sorted(map(skeleton.index, pair)) for pair in ends)
        self.bones = list(dict.fromkeys((first, second) for first, second in pairs if first != second))
        mirror = skeleton.mirror.tolist()
        self.twins = [(one, other) for one, other in enumerate(mirror) if one < other]
        # Where a skeleton names no sides, a mirror image might swap landmarks that it does not know of.
        self.symmetric = bool(self.twins)
        numbers = {frozenset(bone): self.landmarks + number for number, bone in enumerate(self.bones)}
        # Each point's twin, or -1 for a bone that has none.
        self.mirror = mirror + [
            numbers.get(frozenset(mirror[end] for end in bone), -1) for bone in self.bones
        ]
        # The others use their twin's detector, on the mirror image.
        self.trained = [point for point, twin in enumerate(self.mirror) if not 0 <= twin < point]

    def points(self, keypoints: np.ndarray) -> np.ndarray:
        """(K, 2) -> (K + bones, 2)"""
        return np.concatenate([keypoints, keypoints[np.array(self.bones, int).reshape(-1, 2)].mean(axis=1)])
