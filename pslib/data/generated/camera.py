"""A fixed camera that draws shaded, tapered capsules. The world is in metres: x right, y up, z away."""

from typing import NamedTuple

import numba
import numpy as np

WIDTH, HEIGHT = 480, 300
_FOCAL, _EYE, _PITCH = 620.0, np.array([0.0, 2.8, 0.0]), np.radians(10.5)
_AXES = np.array([[1, 0, 0], [0, -np.cos(_PITCH), -np.sin(_PITCH)], [0, -np.sin(_PITCH), np.cos(_PITCH)]])
_CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
SUN = np.array([-0.45, 0.8, -0.4]) / np.linalg.norm([-0.45, 0.8, -0.4])


class Capsule(NamedTuple):
    start: np.ndarray
    end: np.ndarray
    radii: tuple[float, float]
    colour: np.ndarray
    stripes: float = 0.0  # bands along its length
    skin: bool = False


class Canvas(NamedTuple):
    colour: np.ndarray  # (H, W, 3) float32
    depth: np.ndarray  # (H, W) float32
    owner: np.ndarray  # (H, W): who is seen there; 0 for the scenery
    skin: np.ndarray  # (H, W) bool

    @classmethod
    def showing(cls, colour: np.ndarray) -> Canvas:
        shape = (HEIGHT, WIDTH)
        return cls(colour, np.full(shape, 1e6, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, bool))


def project(points: np.ndarray) -> np.ndarray:
    """(..., 3) in the world -> (..., 3): x and y in pixels, and depth."""
    seen = (points - _EYE) @ _AXES.T
    return np.concatenate([_CENTRE + _FOCAL * seen[..., :2] / seen[..., 2:], seen[..., 2:]], axis=-1)


def ground_and_wall(wall_distance: float) -> np.ndarray:
    """(H, W, 3): the point of the ground, or of a wall across the view, that each pixel shows."""
    pixels = np.stack(np.meshgrid(np.arange(WIDTH), np.arange(HEIGHT)), axis=-1)
    rays = np.dstack([(pixels - _CENTRE) / _FOCAL, np.ones((HEIGHT, WIDTH))]) @ _AXES
    reach = np.minimum(_EYE[1] / np.maximum(-rays[..., 1], 1e-9), wall_distance / rays[..., 2])
    return _EYE + rays * reach[..., None]


def draw(canvas: Canvas, capsules: list[Capsule], owner: int = 0) -> None:
    starts, ends, radii, colours, stripes, skin = map(np.array, zip(*capsules))
    _draw(*canvas, project(starts), project(ends), radii, colours, stripes, skin, owner, _AXES @ SUN)


def shadow(capsules: list[Capsule]) -> np.ndarray:
    """(H, W) bool: where these capsules shade the ground."""
    starts, ends, radii, colours, stripes, skin = map(np.array, zip(*capsules))
    starts, ends = (project(points - points[:, 1:2] / SUN[1] * SUN) for points in (starts, ends))
    canvas = Canvas.showing(np.empty((HEIGHT, WIDTH, 3), np.float32))
    flattened = radii * 0.6  # the ground is seen at a slant
    _draw(*canvas, starts, ends, flattened, colours, stripes, skin, 1, SUN)
    return canvas.owner > 0


@numba.njit(cache=True, nogil=True)
def _draw(
    picture: np.ndarray,
    depth: np.ndarray,
    owners: np.ndarray,
    skin_mask: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    radii: np.ndarray,
    colours: np.ndarray,
    stripes: np.ndarray,
    skin: np.ndarray,
    owner: int,
    light: np.ndarray,
) -> None:
    """Each capsule is a run of spheres one pixel apart, which a depth buffer joins."""
    for n in range(len(starts)):
        (x0, y0, z0), (x1, y1, z1) = starts[n], ends[n]
        steps = int(np.hypot(x1 - x0, y1 - y0)) + 2
        for step in range(steps):
            along = step / (steps - 1)
            x, y, z = x0 + along * (x1 - x0), y0 + along * (y1 - y0), z0 + along * (z1 - z0)
            metres = radii[n, 0] + along * (radii[n, 1] - radii[n, 0])
            radius = metres * _FOCAL / z
            cloth = 0.55 if int(along * stripes[n]) % 2 else 1.0
            for row in range(max(int(y - radius), 0), min(int(y + radius) + 1, HEIGHT)):
                for column in range(max(int(x - radius), 0), min(int(x + radius) + 1, WIDTH)):
                    u, v = (column - x) / radius, (row - y) / radius
                    if u * u + v * v >= 1:
                        continue
                    w = np.sqrt(1 - u * u - v * v)
                    if z - w * metres < depth[row, column]:
                        depth[row, column] = z - w * metres
                        owners[row, column], skin_mask[row, column] = owner, skin[n]
                        lit = 0.55 + 0.55 * max(u * light[0] + v * light[1] - w * light[2], 0.0)
                        for channel in range(3):
                            picture[row, column, channel] = colours[n, channel] * lit * cloth
