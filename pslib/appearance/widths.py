"""How wide each trapezoid is. Joints cannot say, so the pictures do."""

import cv2
import numpy as np

from pslib.appearance.examples import Examples
from pslib.body.shapes import Body

_MOST_EXAMPLES = 200
_WIDTHS = np.linspace(0.18, 0.9, 37)  # over the part's length
_ALONG = np.linspace(0.2, 0.8, 7)


def fit_widths(examples: Examples, body: Body) -> np.ndarray:
    """(templates,) widths whose long sides lie on the strongest change of colour, over the labelled parts."""
    contrast = np.zeros((len(body.templates), len(_WIDTHS)))
    for _, window, keypoints, view in examples.at_most(_MOST_EXAMPLES):
        starts, ends = body.skeleton.segments(keypoints + window.pad)
        seen = np.linalg.norm(ends - starts, axis=-1) > 1
        if not seen.any():
            continue
        templates, start, along = (
            body.template_of[view][seen],
            starts[seen] @ [1, 1j],
            (ends - starts)[seen] @ [1, 1j],
        )
        taper = np.array([part.taper for part in body.skeleton.parts])[seen]
        # Axes: part, width, place along the part, side, and just inside or just outside it.
        half = (body.lengths[templates, None] * _WIDTHS / 2)[..., None] * (
            1 + (taper[:, None, None] - 1) * _ALONG
        )
        offsets = (half[..., None, None] + [-1, 1]) * np.array([[-1], [1]])
        middles = (start[:, None] + along[:, None] * _ALONG)[:, None, :, None, None]
        points = (middles + offsets * (1j * along / abs(along)).reshape(-1, 1, 1, 1, 1)).reshape(
            len(start), -1
        )
        x, y = points.real.astype(np.float32), points.imag.astype(np.float32)
        colours = cv2.remap(window.rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        colours = colours.reshape(*offsets.shape, 3).astype(np.float32)
        np.add.at(contrast, templates, abs(colours[..., 0, :] - colours[..., 1, :]).mean(axis=(2, 3, 4)))
    return np.where(contrast.any(axis=1), _WIDTHS[contrast.argmax(axis=1)] * body.lengths, body.widths)
