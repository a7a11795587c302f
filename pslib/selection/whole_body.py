"""A prior over all joints at once, relative to the person's box: what a tree has no way to say."""

import warnings

import numpy as np

from pslib.body.fitting import with_mirror_images
from pslib.body.skeleton import Skeleton

_PEOPLE_FOR_A_COMPONENT, _MOST_COMPONENTS = 30, 10
_JOINT_NOISE, _BOX_NOISE = 0.015, 0.025  # of the person's size


def fit_whole_body(skeleton: Skeleton, keypoints: np.ndarray, seed: int) -> dict[str, np.ndarray]:
    """A mixture of Gaussians for (N, K, 2) keypoints from the box's centre, over its size. NaN is unknown."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.impute import KNNImputer
    from sklearn.mixture import GaussianMixture

    poses = with_mirror_images(skeleton, keypoints, np.zeros(len(keypoints), int))[0]
    flat = KNNImputer(keep_empty_features=True).fit_transform(poses.reshape(len(poses), -1))
    count = int(np.clip(len(keypoints) // _PEOPLE_FOR_A_COMPONENT, 1, _MOST_COMPONENTS))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixture = GaussianMixture(count, reg_covar=_JOINT_NOISE**2, random_state=seed).fit(flat)
    # A box that is off moves, or scales, all the joints together.
    shifts = np.tile(np.eye(2), len(skeleton.keypoints))
    together = shifts.T @ shifts + 4 * mixture.means_[:, :, None] * mixture.means_[:, None, :]
    roots = np.linalg.cholesky(np.linalg.inv(mixture.covariances_ + _BOX_NOISE**2 * together))
    heights = np.log(mixture.weights_) + np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return {"means": mixture.means_, "roots": roots, "heights": heights}


def whole_body_log_density(learned: dict[str, np.ndarray], keypoints: np.ndarray) -> np.ndarray:
    """(N,), up to a constant."""
    whitened = (keypoints.reshape(len(keypoints), -1) - learned["means"][:, None]) @ learned["roots"]
    return np.logaddexp.reduce(learned["heights"][:, None] - 0.5 * np.square(whitened).sum(axis=-1), axis=0)
