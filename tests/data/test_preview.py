from base64 import b64decode
from dataclasses import replace
from re import findall

import cv2
import numpy as np

from pslib.data.dataset import Picture


def test_a_data_set_draws_some_of_its_people(scenes):
    html = scenes._repr_html_()
    jpegs = [np.frombuffer(b64decode(text), np.uint8) for text in findall(r'base64,([^"]+)', html)]
    assert len({jpeg.tobytes() for jpeg in jpegs}) == 6
    assert cv2.imdecode(jpegs[0], cv2.IMREAD_COLOR).std() > 10
    assert "40 people in 20 pictures" in html


def test_a_name_stays_text_and_a_lost_picture_is_named(scenes, tmp_path):
    lost = replace(scenes.people[0], picture=Picture(tmp_path / "<b>gone.png"))
    html = replace(scenes.with_people([lost]), name="<script>")._repr_html_()
    assert "&lt;b&gt;gone.png" in html and "&lt;script&gt;" in html and "<script>" not in html


def test_an_empty_set_describes_itself(scenes):
    assert "0 people" in scenes.with_people([])._repr_html_()
