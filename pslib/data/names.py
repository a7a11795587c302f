"""Keypoints match by name, however a labelling tool spells it."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from pslib.data.labelfile import LabelFile
from pslib.errors import InputError

COCO_NAMES = (
    "nose",
    *(
        f"{side}_{joint}"
        for joint in ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
        for side in ("left", "right")
    ),
)
_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right"}
_SYNONYMS = {"tophead": "headtop", "topofhead": "headtop", "upperneck": "neck"}
_SHOULDERS, _EARS = ("rightshoulder", "leftshoulder"), ("rightear", "leftear")
_FACE = ("nose", "righteye", "lefteye", *_EARS)
# On the line from between the shoulders (0) to the middle of the head (1), about where LSP labels them.
_DERIVED = {"neck": 0.5, "headtop": 1.8}


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """The same for `right_ankle`, `Right Ankle`, `RAnkle` and `ankle.R`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=^[LR])(?=[A-Z][a-z])", " ", name.strip())
    words = re.findall(r"[^\W_]+", spaced.casefold()) or [name]
    sides = [_SIDES[word] for word in words if word in _SIDES]
    key = "".join([*sides, *(word for word in words if word not in _SIDES)])
    return _SYNONYMS.get(key, key)


def sided_pairs(names: Sequence[str]) -> list[tuple[str, str]]:
    """(right, left) for each name that has a twin."""
    by_key = {name_key(name): name for name in names}
    twins = {
        name: "left" + key.removeprefix("right") for key, name in by_key.items() if key.startswith("right")
    }
    return [(name, by_key[twin]) for name, twin in twins.items() if twin in by_key]


def unmatched(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    """Those of `wanted` that are neither in `names` nor can be derived from them."""
    keys = set(map(name_key, names))
    if keys >= set(_SHOULDERS):
        keys |= set(_DERIVED) if keys & set(_FACE) else {"neck"}
    return [name for name in wanted if name_key(name) not in keys]


def match_keypoints(wanted: Sequence[str], labels: LabelFile) -> tuple[np.ndarray, np.ndarray]:
    """(N, K, 2) keypoints and (N, K) hidden flags in the order of `wanted`; NaN where the file has none."""
    keys = [name_key(name) for name in labels.names]
    if twice := [name for name, key in zip(labels.names, keys) if keys.count(key) > 1]:
        raise InputError(f"{labels.path}: the keypoints {twice[0]!r} and {twice[1]!r} have the same name")
    flags = np.reshape([one.hidden for one in labels.people], (len(labels.people), len(keys))).astype(bool)
    points, hidden = dict(zip(keys, labels.keypoints.transpose(1, 0, 2))), dict(zip(keys, flags.T))
    nowhere = np.full((len(labels.people), 2), np.nan)

    shoulders, ears = (
        np.mean([points.get(key, nowhere) for key in pair], axis=0) for pair in (_SHOULDERS, _EARS)
    )
    face = np.ma.masked_invalid([points.get(key, nowhere) for key in _FACE]).mean(axis=0).filled(np.nan)
    head = np.where(np.isnan(ears), face, ears)
    for key, share in _DERIVED.items():
        derived = shoulders + share * (head - shoulders)
        points.setdefault(key, np.where(np.isnan(derived), shoulders, derived) if key == "neck" else derived)

    keypoints = np.stack([points.get(name_key(name), nowhere) for name in wanted], axis=1)
    flagged = np.stack([hidden.get(name_key(name), np.zeros(len(nowhere), bool)) for name in wanted], axis=1)
    return keypoints, flagged | np.isnan(keypoints).any(axis=-1)
