"""Small pictures inside HTML, for values that draw themselves in a notebook."""

from base64 import b64encode
from html import escape

import cv2
import numpy as np

from pslib.body.boxes import box_size
from pslib.data.dataset import Dataset
from pslib.data.overlay import draw_keypoints
from pslib.data.pictures import read_people
from pslib.errors import InputError

_SHOWN, _AMONG_FIRST = 6, 600  # a long video is not decoded to its end
_SIDE = 150  # pixels


def image_tag(rgb: np.ndarray, description: str) -> str:
    jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1]
    return f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{b64encode(jpeg.data).decode()}">'


def dataset_html(dataset: Dataset) -> str:
    """A few of the people with their labels, and what the set holds."""
    people = [one for one in dataset.people[:_AMONG_FIRST] if box_size(one.box) > 0]
    shown, pieces = dataset.with_people(people[:: max(len(people) // _SHOWN, 1)][:_SHOWN]), []
    try:
        for person, image in read_people(shown):
            scale = 0.8 * _SIDE / box_size(person.box)
            shift = _SIDE / 2 - scale * (np.array(person.box[:2]) + np.array(person.box[2:]) / 2)
            crop = cv2.warpAffine(image, np.column_stack([scale * np.eye(2), shift]), (_SIDE, _SIDE))
            draw_keypoints(crop, dataset.skeleton, person.keypoints * scale + shift)
            pieces.append(image_tag(crop, f"person {person.id}"))
    except InputError as error:  # the labels are still worth describing
        pieces.append(escape(str(error)))
    return f"<div>{' '.join(pieces)}</div><p>{escape(repr(dataset))}</p>"
