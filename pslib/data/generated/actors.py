"""Jointed 3D people with a build, clothes and an action, each a smooth function of time."""

import colorsys
from typing import NamedTuple

import numpy as np

from pslib.data.generated.camera import Capsule


class Action(NamedTuple):
    """Each angle is (mean, swing), in degrees. Pairs are (right, left)."""

    speed: float  # metres a second
    beat: float  # cycles a second
    hip: tuple[float, float]  # forward
    knee: tuple[float, float]
    shoulders: tuple[tuple[float, float], tuple[float, float]]  # forward
    raised: tuple[tuple[float, float], tuple[float, float]]  # sideways
    elbow: tuple[float, float]
    straddle: tuple[float, float] = (3, 0)
    lean: float = 3
    alternate: bool = True  # the two sides are half a cycle apart


_HANGING = ((11, 2), (11, 2))
_WALK = Action(1.1, 0.9, (8, 24), (24, 22), ((0, -24), (0, -24)), _HANGING, (22, -12))
_ACTIONS = (
    *[_WALK] * 4,
    Action(2.0, 1.3, (16, 32), (50, 38), ((-5, -38), (-5, -38)), _HANGING, (80, -10), lean=10),  # run
    Action(0.1, 0.3, (2, 4), (6, 4), ((5, 8), (5, 8)), ((16, 6), (16, 6)), (30, 25), (6, 2)),  # stand
    Action(0.1, 0.8, (2, 3), (5, 3), ((15, 0), (0, 5)), ((115, 28), (12, 2)), (25, 15), (6, 0)),  # wave
    Action(0.5, 0.6, (5, 14), (14, 12), ((0, -12), (70, 15)), ((12, 2), (30, 10)), (20, 10)),  # point
    # Jumping jacks, and squats.
    Action(0.1, 0.7, (3, 2), (8, 5), ((5, 0), (5, 0)), ((75, 58), (75, 58)), (15, 8), (11, 8), 0, False),
    Action(0.1, 0.4, (28, 26), (44, 40), ((45, 35), (45, 35)), _HANGING, (20, 8), (9, 3), 14, False),
)
_LIGHT_SKIN, _DARK_SKIN = np.array([240.0, 192, 165]), np.array([112.0, 72, 50])


def _direction(forward: float, outward: float, side: int) -> np.ndarray:
    """Straight down, swung forward and then outward. A body's own axes are: its left, up, ahead."""
    ahead, out = np.radians([forward, outward])
    return np.array([side * np.cos(ahead) * np.sin(out), -np.cos(ahead) * np.cos(out), np.sin(ahead)])


def _cloth(random: np.random.Generator, brightest: float) -> np.ndarray:
    return 255 * np.array(colorsys.hsv_to_rgb(*random.uniform([0, 0.05, 0.15], [1, 0.8, brightest])))


class Actor:
    """Someone who goes round an ellipse on the ground, and so is seen from every side."""

    def __init__(
        self, random: np.random.Generator, centre: tuple[float, float], reach: float, walks: bool = False
    ) -> None:
        self.centre, self.reach = centre, reach
        self.action = _WALK if walks else _ACTIONS[random.integers(len(_ACTIONS))]
        self.size, self.girth, self.breadth, self.legs, self.vigour = random.uniform(
            [0.92, 0.88, 0.9, 0.95, 0.75], [1.08, 1.25, 1.12, 1.05, 1.2]
        )
        self.phase, self.bearing = random.uniform(0, 2 * np.pi, 2)
        self.way = random.choice([-1, 1])
        self.habits = random.normal(0, [3, 4, 7, 4, 8], (2, 5))  # nobody moves quite by the book
        self.skin = _LIGHT_SKIN + random.random() * (_DARK_SKIN - _LIGHT_SKIN)
        self.hair = np.array([120.0, 92, 60]) * random.uniform(0.15, 1.1)
        self.shirt, self.trousers, self.shoes = (_cloth(random, value) for value in (0.95, 0.6, 0.4))
        self.stripes = random.choice([0, 0, 0, 7])
        self.sleeves, self.shorts, self.bag = random.random(3) < [0.5, 0.25, 0.2]

    def at(self, time: float) -> tuple[dict[str, np.ndarray], list[Capsule], np.ndarray]:
        """The named joints in the world, the capsules to draw, and the direction faced."""
        bearing = self.bearing + self.way * time * self.action.speed / self.reach
        place = np.array([self.reach * np.cos(bearing), 0, 0.7 * np.sin(bearing)])
        ahead = self.way * np.array([-self.reach * np.sin(bearing), 0, 0.7 * np.cos(bearing)])
        ahead /= np.linalg.norm(ahead)
        axes = np.array([[-ahead[2], 0, ahead[0]], [0, 1, 0], ahead])
        own = self._joints(self.phase + 2 * np.pi * self.action.beat * time)
        lift = 0.08 - min(own["right_ankle"][1], own["left_ankle"][1])
        place += [self.centre[0], lift * self.size, self.centre[1]]
        joints = {name: place + self.size * point @ axes for name, point in own.items()}
        return joints, self._dress(joints, axes * self.size), ahead

    def _joints(self, phase: float) -> dict[str, np.ndarray]:
        action = self.action
        spine = -_direction(-action.lean, 2 * np.sin(phase), 1)
        joints = {"neck": 0.56 * spine, "head_top": 0.56 * spine + [0, 0.25, 0.02]}
        for index, (name, side) in enumerate((("right", -1), ("left", 1))):
            beat = phase + np.pi * index * action.alternate
            swing = np.array([1, self.vigour * np.sin(beat)])
            # In a stride the knee bends most while the leg swings through.
            knee_swing = [1, np.cos(beat + 0.5)] if action.alternate else swing
            hip, knee, shoulder, raised, elbow = self.habits[index] + [
                swing @ action.hip,
                np.dot(knee_swing, action.knee),
                swing @ action.shoulders[index],
                swing @ action.raised[index],
                swing @ action.elbow,
            ]
            straddle, twist = swing @ action.straddle, -0.02 * np.sin(beat) * action.alternate
            leg = [
                np.array([side * 0.09 * self.breadth, 0, 0]),
                0.43 * self.legs * _direction(hip, straddle, side),
                0.41 * self.legs * _direction(hip - max(knee, 0), straddle, side),
            ]
            arm = [
                0.49 * spine + [side * 0.18 * self.breadth, 0, twist],
                0.29 * _direction(shoulder, raised, side),
                0.26 * _direction(shoulder + max(elbow, 0), raised * 1.2 - 6, side),
            ]
            for chain, bones in ((("hip", "knee", "ankle"), leg), (("shoulder", "elbow", "wrist"), arm)):
                joints.update(zip((f"{name}_{joint}" for joint in chain), np.cumsum(bones, axis=0)))
        return joints

    def _dress(self, joints: dict[str, np.ndarray], axes: np.ndarray) -> list[Capsule]:
        left, up, ahead = axes
        capsules = []

        def add(start: np.ndarray, end: np.ndarray, radii: tuple[float, float], colour: np.ndarray) -> None:
            stripes = self.stripes if colour is self.shirt else 0
            scaled = (radii[0] * self.size, radii[1] * self.size)
            capsules.append(Capsule(start, end, scaled, colour, float(stripes), colour is self.skin))

        neck, crown, girth = joints["neck"], joints["head_top"], self.girth
        add(neck - 0.05 * up, neck + 0.06 * up, (0.05, 0.045), self.skin)
        add(neck + 0.075 * up + 0.04 * ahead, crown - 0.105 * up + 0.005 * ahead, (0.062, 0.085), self.skin)
        add(crown - 0.135 * up - 0.035 * ahead, crown - 0.09 * up - 0.015 * ahead, (0.075, 0.092), self.hair)
        if self.bag:
            add(neck - 0.2 * up - 0.17 * ahead, neck - 0.38 * up - 0.19 * ahead, (0.1, 0.12), self.shoes)
        for name, side in (("right", -1), ("left", 1)):
            hip, knee, ankle, shoulder, elbow, wrist = (
                joints[f"{name}_{joint}"] for joint in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist")
            )
            eye = crown - 0.115 * up + 0.08 * ahead + side * 0.033 * left
            add(eye, eye, (0.014, 0.014), self.hair * 0.4)
            for inward in (0.1, 0.17):
                chest, waist = (
                    shoulder - side * inward * left - 0.06 * up,
                    hip - side * (inward - 0.07) * left,
                )
                add(chest, waist + 0.13 * up, (0.105 * girth, 0.098 * girth), self.shirt)
            add(neck - 0.055 * up, shoulder, (0.05, 0.055 * girth), self.shirt)
            add(hip - side * 0.015 * left + 0.02 * up, knee, (0.092 * girth, 0.062 * girth), self.trousers)
            add(knee, ankle, (0.057 * girth, 0.042), self.skin if self.shorts else self.trousers)
            add(ankle - 0.035 * up, ankle - 0.05 * up + 0.15 * ahead, (0.047, 0.034), self.shoes)
            arm = self.shirt if self.sleeves else self.skin
            add(shoulder, (shoulder + elbow) / 2, (0.057 * girth, 0.052 * girth), self.shirt)
            add(shoulder, elbow, (0.05 * girth, 0.044 * girth), arm)
            add(elbow, wrist, (0.043 * girth, 0.032), arm)
            add(wrist + 0.12 * (wrist - elbow), wrist + 0.36 * (wrist - elbow), (0.035, 0.03), self.skin)
        return capsules
