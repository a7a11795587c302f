"""A skeleton for a label file: the human one, one from a small file, or the labels' own."""

import logging
import re
from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from pslib.body.boxes import box_size
from pslib.body.skeleton import HUMAN, Part, Skeleton
from pslib.data.files import read_yaml
from pslib.data.labelfile import LabelFile, box_round
from pslib.data.names import COCO_NAMES, match_keypoints, name_key, sided_pairs, unmatched
from pslib.errors import InputError, first_problem

MOST_KEYPOINTS = 200
_RIGIDITY = 6  # a bone is short, and above all it keeps its length
Edge = tuple[str, str]
log = logging.getLogger(__name__)


class _ShortForm(BaseModel):
    """DeepLabCut's config.yaml is one too: it calls the edges `skeleton`."""

    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)

    keypoints: tuple[str, ...] = ()
    edges: list[Edge] = Field(min_length=1, validation_alias=AliasChoices("edges", "skeleton"))


def choose_skeleton(choice: Skeleton | str | Path | None, labels: LabelFile) -> Skeleton:
    """`choice` is a skeleton, its file, `human`, or `labels` for the labels' own. None picks what fits."""
    if isinstance(choice, Skeleton):
        return choice
    if choice not in (None, "human", "labels"):
        skeleton = _read_skeleton(Path(choice), labels)
        if absent := unmatched(skeleton.keypoints, labels.names):
            raise InputError(
                f"{choice}: {labels.path} has no labels for {absent[0]}, only for {', '.join(labels.names)}"
            )
        return skeleton
    if choice != "human" and labels.skeleton and labels.skeleton.keypoints == labels.names:
        return labels.skeleton
    if choice is None and not unmatched(HUMAN.keypoints, labels.names):
        if extra := unmatched(labels.names, (*HUMAN.keypoints, *COCO_NAMES)):
            message = "%s: the human skeleton leaves out %s; the skeleton `labels` would use them"
            log.warning(message, labels.path, ", ".join(extra))
        return HUMAN
    if choice == "human":
        return HUMAN
    return _own_skeleton(labels)


def _read_skeleton(path: Path, labels: LabelFile) -> Skeleton:
    content = read_yaml(path)
    if not isinstance(content, dict):
        raise InputError(f"{path}: a skeleton file needs `edges`, a list of pairs of keypoints")
    try:
        if "parts" in content:
            return Skeleton.model_validate(content)
        short = _ShortForm.model_validate(content)
        names = short.keypoints or tuple(dict.fromkeys(name for edge in short.edges for name in edge))
        _check_count(path, names)
        if unknown := [name for edge in short.edges for name in edge if name not in names]:
            raise InputError(f"{path}: an edge names {unknown[0]!r}, which is not in `keypoints`")
        tree = _tree(short.edges)
        if loose := [name for name in names if not any(name in edge for edge in tree)]:
            raise InputError(f"{path}: no chain of edges joins {loose[0]!r} to {tree[0][0]!r}")
        return _skeleton(names, tree, labels)
    except ValidationError as error:
        raise InputError(f"{path}: {first_problem(error)}") from None


def _own_skeleton(labels: LabelFile) -> Skeleton:
    """The file's edges, joined up by bone-like others. The root is long, central and often labelled."""
    points = dict(zip(labels.names, labels.keypoints.transpose(1, 0, 2)))
    names = tuple(name for name in labels.names if np.isfinite(points[name]).any())
    _check_count(labels.path, names)
    if unused := [name for name in labels.names if name not in names]:
        log.warning("%s: left out keypoints that are never labelled: %s", labels.path, ", ".join(unused))
    sizes = np.array([box_size(box_round(one.keypoints)) or np.nan for one in labels.people])
    lengths, costs = {}, {}
    for first, second in combinations(names, 2):
        distances = np.linalg.norm(points[first] - points[second], axis=1) / sizes
        if (distances > 0).any():
            for edge in ((first, second), (second, first)):
                lengths[edge] = np.nanmean(distances)
                costs[edge] = lengths[edge] + _RIGIDITY * np.nanstd(distances)

    known = labels.edges or _human_edges(names)
    given = {*known, *(edge[::-1] for edge in known)}
    joined, edges = {names[0]}, []
    while len(joined) < len(names):  # Prim's algorithm
        crossing = [edge for edge in lengths if edge[0] in joined and edge[1] not in joined]
        if not crossing:
            loose = next(name for name in names if name not in joined)
            raise InputError(
                f"{labels.path}: keypoint {loose!r} is never labelled together with {names[0]!r}"
            )
        edges.append(min(crossing, key=lambda edge: (edge not in given, costs[edge])))
        joined.add(edges[-1][1])

    beyond = dict.fromkeys(names, 1)
    for start, end in reversed(edges):
        beyond[start] += beyond[end]

    def fitness(edge: Edge) -> float:
        labelled = np.isfinite(points[edge[0]] + points[edge[1]]).mean()
        return lengths[edge] * labelled * beyond[edge[1]] * (len(names) - beyond[edge[1]])

    # With the file's other edges, each keypoint hangs on the root by as few parts as can be.
    usable = sorted((edge for edge in lengths if edge in given or edge in edges), key=costs.__getitem__)
    return _skeleton(names, _tree([max(edges, key=fitness), *usable]), labels)


def _human_edges(names: Sequence[str]) -> list[Edge]:
    """The bones between those keypoints that have the human skeleton's names."""
    own = {name_key(name): name for name in names}
    bones = [("neck", limb[0][side]) for limb in HUMAN.limbs for side in (0, 1)]
    bones += [(part.start[0], part.end[0]) for part in HUMAN.parts]
    keys = [(name_key(start), name_key(end)) for start, end in bones]
    return [(own[start], own[end]) for start, end in keys if start in own and end in own]


def _tree(edges: Sequence[Edge]) -> list[Edge]:
    """The first edge, then those that reach a new keypoint, each pointing away from the first."""
    tree, reached = [edges[0]], list(edges[0])
    for start in reached:
        for edge in edges:
            end = edge[edge[0] == start]
            if start in edge and end not in reached:
                tree.append((start, end))
                reached.append(end)
    return tree


def _skeleton(names: tuple[str, ...], tree: list[Edge], labels: LabelFile) -> Skeleton:
    pairs = sided_pairs(names)
    pair_of = {name: pair for pair in pairs for name in pair}

    def centre(name: str) -> tuple[str, ...]:
        return pair_of.get(name, (name,))

    owner = {tree[0][0]: "-".join(tree[0])} | {end: f"{start}-{end}" for start, end in tree}
    parts = [
        Part(
            name=owner[end],
            start=(start,),
            end=(end,),
            parent=owner[start] if number else None,
            kind="-".join(re.sub("^(left|right)", "", name_key(name)) for name in (start, end)),
        )
        for number, (start, end) in enumerate(tree)
    ]
    # Pairs that hang on one another change sides together.
    limbs: list[list[Edge]] = []
    for start, end in [tree[0][::-1], *tree]:
        if end in pair_of and not any(pair_of[end] in limb for limb in limbs):
            if not (holders := [limb for limb in limbs if pair_of.get(start) in limb]):
                limbs.append([])
            (holders or limbs)[-1].append(pair_of[end])
    axis = next(((centre(end), centre(start)) for start, end in tree if centre(start) != centre(end)), None)
    skeleton = Skeleton(keypoints=names, parts=tuple(parts), limbs=tuple(map(tuple, limbs)), upright=axis)
    return _top_up(skeleton, labels)


def _top_up(skeleton: Skeleton, labels: LabelFile) -> Skeleton:
    """Either end of the axis could be the top: take the one that is higher in most pictures."""
    if skeleton.upright is None:
        return skeleton
    keypoints, _ = match_keypoints(skeleton.keypoints, labels)
    bottom, top = (skeleton.point(keypoints, end)[:, 1] for end in skeleton.upright)
    upside_down = (top > bottom).sum() > (top < bottom).sum()
    return skeleton.model_copy(update={"upright": skeleton.upright[::-1]}) if upside_down else skeleton


def _check_count(path: Path, names: Sequence[str]) -> None:
    if not 2 <= len(names) <= MOST_KEYPOINTS:
        raise InputError(
            f"{path}: a skeleton needs 2 to {MOST_KEYPOINTS} labelled keypoints, not {len(names)}"
        )
