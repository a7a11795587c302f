"""Poses drawn over a picture."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from PIL import ImageColor

from pslib.body.boxes import Box, box_size, joint_box
from pslib.body.pose import Pose, part_colours
from pslib.body.skeleton import Skeleton

_SHIFT = 4  # OpenCV takes sixteenths of a pixel
_HALO_OPACITY = 0.22


def draw_poses(rgb: np.ndarray, poses: Iterable[Pose], captions: Sequence[object] = ()) -> np.ndarray:
    """A copy with each pose on it: right limbs orange, left blue, and a pale disc for each `radius90`.

    `captions`, such as track numbers, are written above the poses.
    """
    poses, canvas = list(poses), rgb.copy()
    for pose in poses:
        for point, radius in zip(pose.keypoints, pose.radius90):
            if np.isfinite([*point, radius]).all():
                size = round(min(radius, sum(rgb.shape)) * 2**_SHIFT)
                cv2.circle(canvas, _fixed(point), size, (255, 255, 255), cv2.FILLED, cv2.LINE_AA, _SHIFT)
    cv2.addWeighted(canvas, _HALO_OPACITY, rgb, 1 - _HALO_OPACITY, 0, dst=canvas)
    for pose, caption in zip(poses, captions):
        _write_above(canvas, pose.box, str(caption))
    for pose in poses:
        draw_keypoints(canvas, pose.skeleton, pose.keypoints)
    return canvas


def _write_above(canvas: np.ndarray, box: Box, text: str) -> None:
    """White on a black plate, to be legible on any scene, and moved into the picture if need be."""
    font, scale, rim = cv2.FONT_HERSHEY_SIMPLEX, max(box_size(box) / 300, 0.45), 2
    (width, height), _ = cv2.getTextSize(text, font, scale, 1)
    x, y = max(round(box[0]), rim), max(round(box[1]) - 3 * rim, height + rim)
    cv2.rectangle(canvas, (x - rim, y - height - rim), (x + width + rim, y + rim), (0, 0, 0), cv2.FILLED)
    cv2.putText(canvas, text, (x, y), font, scale, (255, 255, 255))


def draw_keypoints(canvas: np.ndarray, skeleton: Skeleton, keypoints: np.ndarray) -> None:
    """Draw one stick figure in place. Parts with an unlabelled end (NaN) are left out."""
    if np.isnan(keypoints).all():
        return
    thickness = max(1, round(box_size(joint_box(keypoints)) / 70))
    for start, end, colour in zip(*skeleton.segments(keypoints), part_colours(skeleton)):
        if np.isfinite([start, end]).all():
            cv2.line(
                canvas, _fixed(start), _fixed(end), ImageColor.getrgb(colour), thickness, cv2.LINE_AA, _SHIFT
            )
    for point in keypoints[np.isfinite(keypoints).all(axis=1)]:
        radius = round(0.8 * thickness * 2**_SHIFT)
        cv2.circle(canvas, _fixed(point), radius, (255, 255, 255), cv2.FILLED, cv2.LINE_AA, _SHIFT)


def _fixed(point: np.ndarray) -> tuple[int, int]:
    x, y = np.clip(point, -1e6, 1e6) * 2**_SHIFT
    return round(x), round(y)
