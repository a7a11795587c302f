"""The empty scene behind each frame of a video: in that frame's light, or none if the camera has moved."""

import cv2
import numpy as np

from pslib.appearance.pixels import colour_difference

_PROBES = (128, 96)  # light and motion are judged at this many points, across and down
_LIGHT_REACH = 25  # in half-size probes: a change of light is wider than half of this, a person narrower
_CODES_PER_LOG = 64  # gains are coded as bytes, since OpenCV's wide median filter takes only those
_SAME_LIGHT = 0.03  # log gain that is too small to relight for
_CHANGED = 25  # grey levels
_EDGE_SHARE = 0.1  # of the probes: those on the strongest edges, where any motion of the camera shows
_MOST_EDGES_CHANGED, _MOST_CHANGED = 0.3, 0.5
_SHADOW_GAINS = (0.5, 0.97)
_SHADOW_TINT = 0.1  # how far the channels' gains may differ: skylight makes shadows a little blue


class EmptyScene:
    """Follows the light from frame to frame, starting from one picture of the scene."""

    def __init__(self, background: np.ndarray) -> None:
        self._background = self._relit = background
        self._probes = _probe(background)
        self._light = np.zeros_like(self._probes)
        grey = cv2.cvtColor(background, cv2.COLOR_RGB2GRAY)
        # A pan leaves level edges as they were, and a tilt upright ones, so each kind is judged alone.
        contrasts = (np.abs(_probe(cv2.Sobel(grey, cv2.CV_16S, *order))) for order in ((1, 0), (0, 1)))
        self._edges = [contrast >= np.quantile(contrast, 1 - _EDGE_SHARE) for contrast in contrasts]

    def behind(self, frame: np.ndarray) -> np.ndarray | None:
        """The empty scene in this frame's light, or None if the frame shows another view."""
        if frame.shape != self._background.shape:
            return None
        probes = _probe(frame)
        light = _log_gain(probes, self._probes)
        red, green, blue = cv2.split(np.abs(probes - np.minimum(self._probes * np.exp(light), 255)))
        changed = np.maximum(np.maximum(red, green), blue) > _CHANGED
        edges_changed = max(changed[edges].mean() for edges in self._edges)
        if edges_changed > _MOST_EDGES_CHANGED or changed.mean() > _MOST_CHANGED:
            return None
        if (np.abs(light - self._light) > _SAME_LIGHT).mean() > 0.05:
            gain = cv2.resize(np.exp(light), frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
            self._light, self._relit = light, cv2.multiply(self._background, gain, dtype=cv2.CV_8U)
        return self._relit


def with_shadows(background: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """The background with the frame's shadows painted in, so that they are not foreground.

    A shadow dims the ground and keeps its colour. So do grey trousers, but they have a body above them.
    """
    red, green, blue = cv2.split((frame + np.float32(4)) / (background + np.float32(4)))
    least, most = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    dimmed = (least > _SHADOW_GAINS[0]) & (most < _SHADOW_GAINS[1]) & (most - least < _SHADOW_TINT)
    changed = (colour_difference(frame, background) > _CHANGED) & ~dimmed
    solid = cv2.erode(changed.view(np.uint8), np.ones((3, 3), np.uint8))
    reach = len(frame) // 4 + 1
    beneath = cv2.dilate(solid, np.ones((reach, 9), np.uint8), anchor=(4, reach - 1))
    return cv2.copyTo(frame, (dimmed & (beneath == 0)).view(np.uint8), background.copy())


def _probe(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, _PROBES, interpolation=cv2.INTER_NEAREST).astype(np.float32)


def _log_gain(frame: np.ndarray, background: np.ndarray) -> np.ndarray:
    """One colour cast for the whole picture, plus a brightness that varies slowly across it."""
    ratio = np.log((frame[::2, ::2] + 1) / (background[::2, ::2] + 1))
    cast = np.median(ratio.reshape(-1, 3), axis=0)
    codes = np.clip(128.5 + _CODES_PER_LOG * (ratio[..., 1] - cast[1]), 0, 255).astype(np.uint8)
    brightness = (cv2.medianBlur(codes, _LIGHT_REACH).astype(np.float32) - 128) / _CODES_PER_LOG
    return cv2.resize(brightness, _PROBES, interpolation=cv2.INTER_LINEAR)[..., None] + cast
