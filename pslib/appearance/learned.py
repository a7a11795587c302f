"""Learned evidence: a network's maps of joints and limbs, read at every state of the grid."""

from functools import cached_property

import cv2
import numpy as np

from pslib.appearance import learned_kernels as kernels
from pslib.appearance.learned_network import FLOOR, Maps, Network
from pslib.appearance.learned_search import presence, search
from pslib.appearance.source import Arrays, Examples, Source
from pslib.appearance.window import Window
from pslib.body.boxes import Box, box_size
from pslib.body.pose import Proposal
from pslib.body.shapes import Body
from pslib.errors import InputError
from pslib.settings import Settings

_UPRIGHT_SHARE = 0.7


class Learned(Source):
    name = "learned"

    def __init__(self, body: Body, settings: Settings, learned: Arrays) -> None:
        super().__init__(body, settings, learned)
        self.network = Network(learned["graph"].tobytes(), body.skeleton, settings.network, "resnet18")
        self.head = None
        if (backbone := settings.network.backbone) != "resnet18":
            if "head" not in learned:
                raise InputError("network.backbone: this takes effect in training, so train again with it")
            self.head = Network(learned["head"].tobytes(), body.skeleton, settings.network, backbone)
        self.sides = "body" if learned["own_sides"] else "picture"

    @classmethod
    def learn(cls, examples: Examples, body: Body, settings: Settings) -> Arrays:
        from pslib.training.learning import learn_network

        return learn_network([examples.dataset], examples.background, settings, examples.earlier)

    def locate(self, image: np.ndarray, background: np.ndarray | None, everyone: bool) -> list[Box]:
        return search(self.network, image, background, everyone)

    def maps(self, window: Window) -> Maps:
        if self.name not in window.memo:
            window.memo[self.name] = self._look(window.image, window.box, window.background)
        return window.memo[self.name]

    def _look(self, image: np.ndarray, box: Box, background: np.ndarray | None) -> Maps:
        maps = self.network.look(image, box, background)
        if turns := self.network.turns_to_upright(maps):
            maps = maps.blended(self.network.look(image, box, background, turns), _UPRIGHT_SHARE)
        if self.head:
            maps = maps.blended(
                self.head.look(image, box, background, turns), self.settings.network.head_share
            )
        return maps

    def evidence(self, window: Window) -> np.ndarray:
        maps, body, settings = self.maps(window), self.body, self.settings.network
        unit = 1 / (window.scale * maps.spacing)  # steps of the joint maps in a grid pixel
        # A state stands for every placement that snaps to it, so it reads the mass round its joints.
        stacked = maps.joints.reshape(-1, maps.joints.shape[2])
        blurred = cv2.GaussianBlur(stacked, (3, 3), max(body.grid.step * unit / 2, 0.3))
        joints = np.log(blurred + FLOOR).reshape(maps.joints.shape)
        ends, shares, reaches = self._readings
        parts = np.empty((*reaches.shape[:3], *window.shape), np.float32)
        origin, stride = (window.origin - maps.corner) / maps.spacing, body.grid.step * unit
        shares = np.float32(settings.joint_weight) * shares
        kernels.part_evidence(
            joints, maps.limbs, ends, shares, settings.limb_weight, unit * reaches, origin, stride, parts
        )
        if body.template_of.size == len(body.templates):
            return parts
        # A template that left and right share could be either.
        return np.stack(
            [parts[(body.template_of == t).any(axis=0)].max(axis=0) for t in range(len(body.templates))]
        )

    @cached_property
    def _readings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each part's end joints, its share of their evidence, and (S, O, 2) ways to its tip."""
        skeleton, lengths = self.body.skeleton, self.body.lengths[self.body.template_of[0]]
        points = [(part.start, part.end) for part in skeleton.parts]
        ends = np.array([[skeleton.index(point[0]) for point in pair] for pair in points])
        # A mean of joints has no map.
        mapped = np.array([[len(point) == 1 for point in pair] for pair in points])
        shares = mapped / np.bincount(ends[mapped])[ends]
        reaches = self.body.grid.place(lengths[:, None] * [1, 0]).transpose(2, 0, 1, 3)
        return ends, shares.astype(np.float32), np.ascontiguousarray(reaches)

    def polish(self, window: Window, proposal: Proposal) -> Proposal:
        """Move every joint off the grid to the nearest peak of its map, and name the person's own sides."""
        maps = self.maps(window)
        points = (np.concatenate([proposal.keypoints[None], proposal.samples]) - maps.corner) / maps.spacing
        settled = kernels.settle(maps.joints, points)
        points = settled[..., :2] if self.settings.network.polish else points
        spread = kernels.expected_distances(maps.joints, points[0]) * maps.spacing
        # A joint's map has a peak even where there is nobody, so the person map has a say in the doubt.
        belief = min(max(2 * presence(maps, points[0]) / self.settings.network.presence - 0.8, 0.02), 1.0)
        spread += (1 - belief) * box_size(window.box) / 3
        fit = float(np.log(belief * (settled[0, :, 2] + 0.01)).mean())
        points = points * maps.spacing + maps.corner
        proposal = Proposal(points[0], points[1:], spread, fit)
        return self._on_own_sides(proposal, maps, settled[0, :, :2]) if self.sides == "body" else proposal

    def _on_own_sides(self, proposal: Proposal, maps: Maps, places: np.ndarray) -> Proposal:
        joints, twins = np.arange(len(places)), self._twins
        columns, rows = ((places + 0.5) / 2).astype(int).T
        odds = self._votes @ maps.swaps[joints, rows, columns]
        order = np.where(odds > 0, twins, joints)
        # A joint may well be where its twin is, if the sides are in doubt.
        apart = np.linalg.norm(proposal.keypoints - proposal.keypoints[twins], axis=1)
        spread = proposal.spread + apart * (0.5 - 0.5 * np.tanh(np.abs(odds) / 2))
        return Proposal(proposal.keypoints[order], proposal.samples[:, order], spread[order], proposal.fit)

    @cached_property
    def _votes(self) -> np.ndarray:
        """(K, K): averages over the joints that change sides together."""
        skeleton = self.body.skeleton
        members = [np.isin(skeleton.keypoints, limb) for limb in skeleton.limbs]
        limbs = np.array(members, float).reshape(-1, len(skeleton.keypoints))
        votes = limbs.T @ limbs
        return votes / votes.sum(axis=1, keepdims=True).clip(1)

    @cached_property
    def _twins(self) -> np.ndarray:
        return self.body.skeleton.mirror
