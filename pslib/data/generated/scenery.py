"""The empty scene: paving, a brick front with windows, and clutter that is easily taken for limbs."""

import cv2
import numpy as np

from pslib.data.generated.camera import HEIGHT, WIDTH, Canvas, Capsule, draw, ground_and_wall, shadow

_WALL_DISTANCE = 15.0


def scenery(random: np.random.Generator) -> Canvas:
    x, y, z = ground_and_wall(_WALL_DISTANCE).transpose(2, 0, 1)
    paving = _tiles(random, x + 0.3 * z, z - 0.3 * x, (0.9, 0.9), 0.035) * random.uniform(140, 160, 3)
    paving[(z > 13) & (np.abs(x - 0.5) > 1.2)] = (84, 112, 62)
    wall = _tiles(random, x, y, (0.5, 0.2), 0.1) * [168, 132, 112] * random.uniform(0.93, 1.07, 3)
    across, up = np.abs((x + random.uniform(0, 2)) % 2.1 - 1.05), np.abs(y % 2.6 - 1.7)
    wall[(across < 0.55) & (up < 0.68)] = (215, 212, 200)
    wall[(np.abs(across - 0.25) < 0.22) & (up < 0.6)] = (62, 80, 98)
    colour = np.where(y[..., None] > 1e-3, wall, paving).astype(np.float32)
    for blur, strength in ((0.7, 0.09), (14, 2.0)):  # grain and stains
        colour *= (
            1 + strength * cv2.GaussianBlur(random.normal(size=(HEIGHT, WIDTH)), (0, 0), blur)[..., None]
        )
    clutter = _clutter(random)
    cast_shadow(colour, clutter)
    canvas = Canvas.showing(colour)
    draw(canvas, clutter)
    return canvas


def cast_shadow(colour: np.ndarray, capsules: list[Capsule], where: np.ndarray | bool = True) -> None:
    soft = cv2.GaussianBlur(shadow(capsules).astype(np.float32), (0, 0), 1.5)
    colour *= (1 - np.float32(0.25) * soft * where)[..., None]


def _tiles(
    random: np.random.Generator, u: np.ndarray, v: np.ndarray, size: tuple[float, float], joint: float
) -> np.ndarray:
    """(H, W, 1) brightness of staggered tiles, each of its own tone, with darker joints."""
    row, down = np.divmod(v / size[1], 1)
    column, along = np.divmod(u / size[0] + row / 2, 1)
    tones = random.uniform(0.9, 1.08, (31, 31))[row.astype(int) % 31, column.astype(int) % 31]
    return (tones * np.where((down < 2 * joint) | (along < joint), 0.8, 1))[..., None]


def _clutter(random: np.random.Generator) -> list[Capsule]:
    capsules = []
    for x in np.linspace(-4.6, 4.6, 7) + random.normal(0, 0.3, 7):  # bollards and bins
        foot, radius = np.array([x, 0.05, random.uniform(10, 10.6)]), float(random.choice([0.05, 0.07, 0.18]))
        top = foot + np.array([0, random.uniform(0.6, 1.1), 0])
        capsules.append(
            Capsule(foot, top, (radius, radius), random.uniform(40, 130, 3), float(random.choice([0, 5])))
        )
    for x in random.uniform([-5, 2], [-2, 5]):  # trees
        foot, fork = np.array([x, 0, 13.8]), np.array([x + 0.1, 1.7, 13.8])
        capsules.append(Capsule(foot, fork, (0.12, 0.08), np.array([96.0, 76, 58])))
        for leaf in fork + random.normal([0, 0.9, 0], [0.5, 0.35, 0.3], (120, 3)):
            capsules.append(
                Capsule(leaf, leaf, (0.14, 0.14), np.array([70, 120, 56]) * random.uniform(0.6, 1.3))
            )
    return capsules
