"""The labeller in JupyterLab. The page draws and sends actions; `Labelling` decides and saves."""

from io import BytesIO
from pathlib import Path
from typing import Any

import anywidget
import numpy as np
import traitlets
from PIL import Image

from pslib.body.pose import part_colours
from pslib.errors import InputError
from pslib.workbench.labelling import Labelling

_ACTIONS = ("go", "move", "hide", "clear", "face", "swap", "confirm", "add", "guess", "remove", "undo")


class Labeller(anywidget.AnyWidget):
    """Shows a `Labelling` as a cell's value."""

    _esm = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    _css = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    skeleton = traitlets.Dict().tag(sync=True)
    state = traitlets.Dict().tag(sync=True)
    jpeg = traitlets.Bytes().tag(sync=True)

    def __init__(self, labelling: Labelling) -> None:
        skeleton = labelling.skeleton
        parts = [
            {
                "ends": [[skeleton.index(name) for name in end] for end in (part.start, part.end)],
                "colour": colour,
            }
            for part, colour in zip(skeleton.parts, part_colours(skeleton))
        ]
        limbs = [[right.removeprefix("right_") for right, _ in limb] for limb in skeleton.limbs]
        super().__init__(
            skeleton={
                "keypoints": skeleton.keypoints,
                "parts": parts,
                "limbs": limbs,
                "sides": labelling.sides,
            }
        )
        self.labelling, self._answered, self._shown = labelling, 0, -1
        self.on_msg(self._act)
        self._show()

    def _act(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        self._answered += 1
        try:
            # An action that was meant for another frame must not land on this one.
            if message["action"] in _ACTIONS and message["position"] == self.labelling.position:
                getattr(self.labelling, message["action"])(*message["arguments"])
            self._show()
        except (InputError, OSError) as error:
            self.labelling.go(self._shown)
            self._show(f"Nothing changed: {error}")

    def _show(self, problem: str = "") -> None:
        labelling, frame = self.labelling, self.labelling.frame
        people = [
            {
                "points": [None if np.isnan(point).any() else point.tolist() for point in person.keypoints],
                "hidden": person.hidden.tolist(),
                "facing": person.facing,
                "confirmed": person.confirmed,
            }
            for person in frame.people
        ]
        with self.hold_sync():
            if self._shown != labelling.position:
                self.jpeg, self._shown = labelling.jpeg(), labelling.position
            self.state = {
                "position": labelling.position,
                "frames": len(labelling.frames),
                "name": frame.picture.path.name,
                "size": Image.open(BytesIO(self.jpeg)).size,
                "score": frame.score,
                "people": people,
                "undo": bool(frame.history),
                "confirmed": labelling.confirmed,
                "file": labelling.path.name,
                "problem": problem,
                "answered": self._answered,
            }
