"""How far poses are from their labels. Keypoints are (N, K, 2), NaN if missed or not labelled."""

import numpy as np

from pslib.body.skeleton import Skeleton


def joint_errors(
    skeleton: Skeleton, predicted: np.ndarray, truth: np.ndarray, own_sides: bool = False
) -> np.ndarray:
    """(N, K) distances, in the predicted joints' order: on picture sides, unless `own_sides`."""
    if not own_sides:
        order = skeleton.picture_order(predicted)  # a swap undoes itself
        truth = np.take_along_axis(skeleton.picture_sides(truth), order[..., None], axis=-2)
    return np.linalg.norm(predicted - truth, axis=-1)


def strict_pcp(
    skeleton: Skeleton, predicted: np.ndarray, truth: np.ndarray, picture_sides: bool = True
) -> np.ndarray:
    """(N, P): 1 if both ends of a part are within half its true length, 0 if not, NaN if it has no label.

    The root runs along the skeleton's upright line, if it has one: mid-hip to mid-shoulder in a person.
    """
    ends = []
    for keypoints in (predicted, truth):
        keypoints = skeleton.picture_sides(keypoints) if picture_sides else keypoints
        starts, tips = skeleton.segments(keypoints)
        if skeleton.upright:
            starts[..., 0, :], tips[..., 0, :] = (
                skeleton.point(keypoints, point) for point in skeleton.upright
            )
        ends.append(np.stack([starts, tips]))
    lengths = np.linalg.norm(ends[1][0] - ends[1][1], axis=-1)
    right = (np.linalg.norm(ends[0] - ends[1], axis=-1) <= lengths / 2).all(axis=0)
    return np.where(np.isnan(lengths), np.nan, right)
