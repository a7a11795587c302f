"""Score a file of poses against a file of labels."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from pslib.body.boxes import iou, joint_box, match_boxes
from pslib.data.dataset import Dataset, Person
from pslib.errors import InputError
from pslib.evaluation import measures
from pslib.evaluation.folds import blocks_of

_SOME_OVERLAP = 0.05


def score_predictions(
    predictions: Dataset, labels: Dataset, radii: Mapping[int, np.ndarray] | None = None
) -> dict[str, Any]:
    """Counts, and percentages as `Interval`s, over the labelled people in the pictures that were estimated.

    `radii` holds `radius90` by the prediction's id. A person with no pose is all wrong.
    """
    skeleton, names = labels.skeleton, predictions.skeleton.keypoints
    if missing := [name for name in skeleton.keypoints if name not in names]:
        raise InputError(
            f"{predictions.name}: the poses have no keypoint {missing[0]!r}, which the labels have"
        )
    order = [names.index(name) for name in skeleton.keypoints]
    estimated = {(picture.path.resolve(), picture.frame) for picture in predictions.pictures}
    labelled = [one for one in labels.people if one.confirmed and np.isfinite(one.keypoints).any()]
    judged = labels.with_people(one for one in labelled if _place(one) in estimated)
    if not judged.people:
        raise InputError(
            f"{labels.name}: nobody is labelled, and confirmed, in the pictures of {predictions.name}"
        )
    partners = _partners(predictions, judged)
    truth, nothing = judged.keypoints, np.full((len(names), 2), np.nan)
    found = np.array(
        [(partners[one].keypoints if one in partners else nothing)[order] for one in judged.people]
    )
    is_video = judged.people[0].picture.frame is not None
    blocks = blocks_of(judged) if is_video else None

    def percent(values: np.ndarray) -> measures.Interval:
        return measures.interval(100.0 * values, blocks)

    pcp = measures.strict_pcp(skeleton, found, truth)
    wrong = (measures.thesis_measure(skeleton, found, truth, judged.hidden) == 0).sum(axis=1)
    blind = measures.mean_pose(skeleton, truth, [one.box for one in judged.people])
    overlaps = [iou(joint_box(a), joint_box(b)) if np.isfinite(a).any() else 0 for a, b in zip(found, truth)]
    rule: Any = "torso" if labels.name == "lsp" else "box"
    scores = {
        "people": len(judged.people),
        "people_in_other_pictures": len(labelled) - len(judged.people),
        "unmatched_poses": len(predictions.people) - len(partners),
        "found": percent(np.array(overlaps) >= 0.5),
        "strict_pcp": percent(pcp),
        "strict_pcp_of_mean_pose": percent(measures.strict_pcp(skeleton, blind, truth)),
        "pck": percent(measures.pck(skeleton, found, truth, rule)),
        "thesis_all_right": percent(wrong == 0),
        "thesis_at_most_one_wrong": percent(wrong <= 1),
    }
    own_sides = predictions.sides == labels.sides == "body"
    if own_sides:
        scores["strict_pcp_on_body_sides"] = percent(measures.strict_pcp(skeleton, found, truth, False))
    if radii:
        unknown = np.full(len(names), np.nan)
        ids = [partners[one].id if one in partners else -1 for one in judged.people]
        radius = np.array([np.asarray(radii.get(one, unknown))[order] for one in ids])
        errors = measures.joint_errors(skeleton, found, truth, own_sides)
        scores["within_radius90"] = percent(np.where(np.isnan(errors + radius), np.nan, errors <= radius))
    return scores | {
        "strict_pcp_by_part": {part.name: percent(own) for part, own in zip(skeleton.parts, pcp.T)}
    }


def _place(person: Person) -> tuple[object, int | None]:
    return person.picture.path.resolve(), person.picture.frame


def _partners(predictions: Dataset, labels: Dataset) -> dict[Person, Person]:
    """Each labelled person's pose: one to one within a picture, by the overlap of their joints' boxes."""
    pictures: dict[object, tuple[list[Person], list[Person]]] = defaultdict(lambda: ([], []))
    for side, dataset in enumerate((predictions, labels)):
        for person in dataset.people:
            if np.isfinite(person.keypoints).any():
                pictures[_place(person)][side].append(person)
    partners = {}
    for poses, people in pictures.values():
        found, true = ([joint_box(one.keypoints) for one in group] for group in (poses, people))
        pairs = match_boxes(found, true)
        # A poor pose still counts, for the parts that it gets right, if no better one claims that person.
        taken, claimed = (set(side) for side in zip(*pairs)) if pairs else (set(), set())
        spare = [(0.0, 0.0, 0.0, 0.0) if n in taken else box for n, box in enumerate(found)]
        left = [(0.0, 0.0, 0.0, 0.0) if n in claimed else box for n, box in enumerate(true)]
        for pose, label in pairs + match_boxes(spare, left, _SOME_OVERLAP):
            partners[people[label]] = poses[pose]
    return partners
