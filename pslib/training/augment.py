"""Endless new pictures from a few labelled ones: crops round one person, and scenes with several or none."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from pslib.appearance.learned_crop import Layout, channels, foreground
from pslib.appearance.pixels import GREY, moved
from pslib.body.boxes import box_size, joint_box
from pslib.body.skeleton import Skeleton
from pslib.training.networks import TAUGHT
from pslib.training.subjects import Patch, Subject

Example = dict[str, np.ndarray]
Warp = Callable[[np.ndarray], np.ndarray]  # (..., 2) points of the canvas -> points of a patch
MOST_PEOPLE = 6  # boxes in one example
_UNSURE = 0.2  # the weight of "nobody is here" where a photo may hold people without labels


@dataclass(frozen=True)
class Mix:
    """How often each thing happens to an example."""

    scene: float = 0.26  # it is a scene for the person map, not a crop round somebody
    close_up: float = 0.0  # a scene shows only the upper part of somebody
    any_way_up: float = 0.18
    new_backdrop: float = 0.3
    neighbour: float = 0.25
    occluder: float = 0.3
    cut_off: float = 0.12
    recolour: float = 0.6
    degrade: float = 0.3
    bend: float = 0.045  # how far a joint is pushed, in person sizes


class Canvas:
    """A picture being put together, with what is true of each of its cells."""

    def __init__(self, shape: tuple[int, int], cell: int) -> None:
        self.shape, self.cell = shape, cell
        columns, rows = shape[0] // cell, shape[1] // cell
        self.rgb: np.ndarray = np.full((shape[1], shape[0], 3), GREY, np.uint8)
        self.background: np.ndarray | None = None
        self.centres = (np.dstack(np.meshgrid(np.arange(columns), np.arange(rows))) + 0.5) * cell - 0.5
        self.taught = np.zeros((rows, columns, TAUGHT + 1), np.float32)  # the last channel is its weight
        self.sure = np.ones((rows, columns), np.float32)
        self.people: list[np.ndarray] = []

    def paint(self, patch: Patch, warp: Warp, mask: np.ndarray | None = None, light: float = 1.0) -> None:
        """Lay a patch over the canvas: all of it, or what a mask picks, which may be lit differently."""
        # The warp is smooth, so it is worked out for each cell, and one more all round, and then enlarged.
        ringed = np.pad(self.centres, ((1, 1), (1, 1), (0, 0)), "reflect", reflect_type="odd")
        coarse, cell = warp(ringed).astype(np.float32), self.cell
        where = cv2.resize(coarse, None, fx=cell, fy=cell)[cell:-cell, cell:-cell]
        shrinks = np.hypot(*(coarse[0, 1] - coarse[0, 0])) / cell

        def warped(rgb: np.ndarray) -> np.ndarray:
            smooth = cv2.blur(rgb, (3, 3)) if shrinks > 1.9 else rgb
            return cv2.remap(smooth, where, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

        cover = np.full(patch.rgb.shape[:2], 255, np.uint8) if mask is None else mask
        alpha = cv2.remap(cover, where, None, cv2.INTER_LINEAR) * np.float32(1 / 255)  # type: ignore[call-overload]
        under = self.rgb
        self.rgb = cv2.blendLinear(
            cv2.convertScaleAbs(warped(patch.rgb), alpha=light), under, alpha, 1 - alpha
        )
        share = cv2.resize(alpha, self.sure.shape[::-1], interpolation=cv2.INTER_AREA)
        if mask is None:
            self.sure += share * ((_UNSURE if isinstance(patch, Subject) else 1) - self.sure)
            empty = patch.background if isinstance(patch, Subject) else patch.rgb
            self.background = (
                None if empty is None else cv2.blendLinear(warped(empty), under, alpha, 1 - alpha)
            )
        if patch.taught is not None:
            ratio = np.divide(patch.taught.shape[1::-1], patch.rgb.shape[1::-1], dtype=np.float32)
            at = (coarse[1:-1, 1:-1] + 0.5) * ratio - 0.5
            taught = cv2.remap(patch.taught, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
            self.taught += share[..., None] * (np.dstack([taught, np.ones_like(share)]) - self.taught)

    def blank(self, cells: tuple[slice, slice], rgb: np.ndarray | int = GREY) -> None:
        """Cover whole cells, as the picture's edge or something in the scene would."""
        rows, columns = (slice(one.start * self.cell, one.stop * self.cell) for one in cells)
        for picture in (self.rgb, self.background):
            if picture is not None:
                picture[rows, columns] = rgb if isinstance(rgb, int) else rgb[rows, columns]
        self.taught[cells] = 0


@dataclass
class Augmenter:
    subjects: list[Subject]
    backdrops: list[Patch]
    skeleton: Skeleton
    layout: Layout
    mix: Mix
    seed: int

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)

    def batches(self, size: int) -> Iterator[Example]:
        """Batches of examples of one shape, for ever."""
        waiting: dict[tuple[int, ...], list[Example]] = defaultdict(list)
        while True:
            for index in self.random.permutation(len(self.subjects)):
                example = self.example(self.subjects[index])
                alike = waiting[example["pixels"].shape]
                alike.append(example)
                if len(alike) == size:
                    yield {name: np.stack([one[name] for one in alike]) for name in example}
                    alike.clear()

    def example(self, subject: Subject) -> Example:
        """`keypoints` are in cells, on picture sides, and NaN in a scene; `boxes` are centres and sides."""
        random, skeleton = self.random, self.skeleton
        turn = self._turn()
        posed = self._bent(subject.keypoints) @ turn.T
        x, y, width, height = joint_box(posed)
        slack = max(width, height) * random.choice([0.015, 0.05, 0.07])
        left, top, right, bottom = slack * random.normal(0.25, 1, 4).clip(-1.7, 2.5)
        matrix, shape = self.layout.frame((x - left, y - top, width + left + right, height + top + bottom))
        canvas = Canvas(shape, self.layout.cell)
        keypoints = np.full_like(posed, np.nan)
        if self._chance(self.mix.scene):
            self._scene(canvas, subject)
        else:
            keypoints = moved(posed, matrix)
            self._crop(canvas, subject, keypoints, matrix[0, 0] * turn)
            keypoints = keypoints[skeleton.mirror] if np.linalg.det(turn) < 0 else keypoints
        if self._chance(self.mix.cut_off):
            self._cut_off(canvas)
        order = skeleton.picture_order(keypoints)
        swaps = np.where(skeleton.mirror == np.arange(len(order)), np.nan, order != np.arange(len(order)))
        boxes = np.full((MOST_PEOPLE, 4), np.nan)
        for row, person in zip(boxes, canvas.people):
            x, y, width, height = joint_box((person + 0.5) / canvas.cell - 0.5)
            row[:] = x + width / 2, y + height / 2, max(width, 0.5), max(height, 0.5)
        labels = {
            "keypoints": (keypoints[order] + 0.5) / canvas.cell - 0.5,
            "swaps": swaps if subject.own_sides else np.full_like(swaps, np.nan),
            "boxes": boxes,
            "sure": canvas.sure,
        }
        if subject.taught is not None:
            labels["taught"] = canvas.taught
        return {"pixels": self._photograph(canvas)} | {
            name: one.astype(np.float32) for name, one in labels.items()
        }

    def _chance(self, share: float) -> bool:
        return self.random.random() < share

    def _anybody(self) -> Subject:
        return self.subjects[self.random.integers(len(self.subjects))]

    def _walker(self) -> Subject:
        """The narrowest of several people, who is likely to stand or walk."""
        return min((self._anybody() for _ in range(5)), key=lambda one: one.breadth)

    def _light(self) -> float:
        """People in the street wear darker clothes than people who play sports."""
        return self.random.uniform(0.25, 1) if self._chance(0.4) else 1.0

    def _turn(self, upright: bool = False) -> np.ndarray:
        """A 2×2 map that turns, stretches a little, and mirrors half the time."""
        random = self.random
        angle = random.normal(0, 0.06 if upright else 0.25)
        if not upright and self._chance(self.mix.any_way_up):
            angle = random.uniform(-np.pi, np.pi)
        cos, sin = np.cos(angle), np.sin(angle)
        stretch = np.eye(2) + random.normal(0, 0.06, (2, 2))
        return np.array([[cos, -sin], [sin, cos]]) @ stretch * [random.choice([-1, 1]), 1]

    def _bent(self, keypoints: np.ndarray) -> np.ndarray:
        """The pose pushed about by a smooth random field, so that joints that are close move together."""
        size = max(box_size(joint_box(keypoints)), 1.0)
        known = np.nan_to_num(keypoints) / size
        weights = _closeness(known, known, 0.2)
        pushes = weights @ self.random.normal(0, self.mix.bend * self.random.random(), known.shape)
        return keypoints + size * pushes / np.linalg.norm(weights, axis=1, keepdims=True)

    def _warp(self, subject: Subject, keypoints: np.ndarray, linear: np.ndarray) -> Warp:
        """A map back from the canvas, near to `linear`, that takes `keypoints` to the subject's own."""
        known = np.isfinite(keypoints[:, 0])
        points, back = keypoints[known], np.linalg.inv(linear).T
        offsets = subject.keypoints[known] - points @ back
        shift, reach = offsets.mean(axis=0), 0.2 * max(box_size(joint_box(points)), 1.0)
        pushes = np.linalg.solve(
            _closeness(points, points, reach) + 1e-3 * np.eye(len(points)), offsets - shift
        )
        return lambda at: at @ back + shift + _closeness(at, points, reach) @ pushes

    def _place(
        self,
        canvas: Canvas,
        subject: Subject,
        centre: np.ndarray,
        size: float,
        cut_out: bool,
        upright: bool = False,
    ) -> None:
        turn = self._turn(upright)
        x, y, width, height = joint_box(subject.keypoints @ turn.T)
        scale = size / max(width, height, 1.0)
        matrix = np.column_stack([scale * turn, centre - scale * np.array([x + width / 2, y + height / 2])])
        back = cv2.invertAffineTransform(matrix)
        mask, light = (subject.mask, self._light()) if cut_out else (None, 1.0)
        canvas.paint(subject, lambda at: moved(at, back), mask, light)
        everybody = [subject.keypoints, *([] if cut_out else subject.neighbours)]
        canvas.people += [moved(one, matrix) for one in everybody]

    def _backdrop(self, canvas: Canvas, whole: bool = False, piece: bool = False) -> None:
        """Some or all of a picture of nobody. A `piece` shows that a pasted edge is no sign of a person."""
        random, patch = self.random, self.backdrops[self.random.integers(len(self.backdrops))]
        sides, shape = np.array(patch.rgb.shape[1::-1]), np.array(canvas.shape)
        fills, fits = sorted(sides / shape)
        scale = random.uniform(fills, 1.15 * fits) if whole else fills * random.uniform(0.3, 1.05)
        centre = sides / 2 + np.maximum(sides - scale * shape, 0) * random.uniform(-0.5, 0.5, 2)
        linear = scale * (self._turn() if self._chance(0.3) else np.diag([random.choice([-1, 1]), 1]))
        mask = None
        if piece:
            mask = np.zeros(patch.rgb.shape[:2], np.uint8)
            corners = random.uniform(-0.35, 0.35, 2) + random.normal(0, random.uniform(0.03, 0.2, 2), (6, 2))
            cv2.fillPoly(mask, [(corners * shape @ linear + centre).astype(np.int32)], (255,))
        canvas.paint(
            patch, lambda at: (at - shape / 2) @ linear + centre, mask, self._light() if piece else 1.0
        )

    def _crop(self, canvas: Canvas, subject: Subject, keypoints: np.ndarray, linear: np.ndarray) -> None:
        random, mix, size = self.random, self.mix, self.layout.person_pixels
        warp = self._warp(subject, keypoints, linear)
        cut_out = bool(self.backdrops) and self._chance(mix.new_backdrop)
        canvas.people.append(keypoints)
        light = self._light() if cut_out else 1.0
        if not cut_out:
            canvas.paint(subject, warp)
            shift = np.nanmean(keypoints - subject.keypoints @ linear.T, axis=0)
            canvas.people += [one @ linear.T + shift for one in subject.neighbours]
        else:
            self._backdrop(canvas)
            canvas.paint(subject, warp, subject.mask, light)
        if self._chance(mix.neighbour):
            aside = size * np.array(
                [random.choice([-1, 1]) * random.uniform(0.17, 0.5), random.normal(0, 0.12)]
            )
            centre = np.array(canvas.shape) / 2 + aside
            walks = self._chance(0.5)
            who = self._walker() if walks else self._anybody()
            self._place(canvas, who, centre, size * random.uniform(0.6, 1.1), cut_out=True, upright=walks)
            if self._chance(0.75):
                canvas.paint(subject, warp, subject.mask, light)
        rows, columns = canvas.sure.shape
        if self._chance(mix.occluder):
            row, column, height, width = random.integers([0, 0, 2, 2], [rows - 1, columns - 1, 6, 6])
            cover = cv2.resize(self._anybody().rgb[:60, :60], canvas.shape)
            canvas.blank(np.s_[row : row + height, column : column + width], cover)

    def _cut_off(self, canvas: Canvas) -> None:
        """End the picture on one side, most often below."""
        rows, columns = canvas.sure.shape
        down, across = (int(side * self.random.uniform(0.15, 0.42)) for side in (rows, columns))
        below = np.s_[rows - int(1.3 * down) : rows, 0:columns]
        edges = [below, below, np.s_[0 : down // 2, 0:columns], np.s_[0:rows, 0:across]]
        canvas.blank([*edges, np.s_[0:rows, columns - across : columns]][self.random.integers(5)])

    def _scene(self, canvas: Canvas, subject: Subject) -> None:
        """Nobody, or people cut out and set side by side, or somebody in their own photo."""
        random, shape = self.random, np.array(canvas.shape)

        def size_between(smallest: float, largest: float) -> float:
            return self.layout.person_pixels * np.exp(random.uniform(np.log(smallest), np.log(largest)))

        if self._chance(self.mix.close_up):
            self._close_up(canvas, subject)
            return
        kind = random.random() if self.backdrops else 1.0
        if kind < 0.82:
            self._backdrop(canvas, whole=kind < 0.1)
            for _ in range(random.integers(3) if kind > 0.17 else 0):
                self._backdrop(canvas, piece=True)
        if kind > 0.68:
            self._place(
                canvas, subject, shape * random.uniform(0.25, 0.75, 2), size_between(0.33, 1.2), cut_out=False
            )
        if 0.26 < kind < 0.76:
            walks, size = self._chance(0.7), size_between(0.28, 0.85)
            centre = shape * random.uniform(0.2, 0.8, 2)
            for _ in range(random.integers(1, 5)):
                who = self._walker() if walks else self._anybody()
                self._place(
                    canvas, who, centre, size * random.uniform(0.85, 1.15), cut_out=True, upright=walks
                )
                centre = centre + size * np.array([random.uniform(0.17, 0.5), random.normal(0, 0.12)])
                if centre[0] > shape[0] or self._chance(0.35):
                    centre = shape * random.uniform(0.1, 0.9, 2)

    def _close_up(self, canvas: Canvas, subject: Subject) -> None:
        random, (rows, columns), width = self.random, canvas.sure.shape, canvas.shape[0]
        who = self._walker() if self._chance(0.6) else subject
        edge = round(rows * random.uniform(0.5, 0.95))
        seen = edge * canvas.cell * random.uniform(0.6, 0.95)
        size = min(seen / random.uniform(0.4, 0.8), 2.4 * self.layout.person_pixels)
        centre = np.array([width * random.uniform(0.35, 0.65), edge * canvas.cell - seen + size / 2])
        cut_out = bool(self.backdrops) and self._chance(0.3)
        if cut_out:
            self._backdrop(canvas)
        self._place(canvas, who, centre, size, cut_out, upright=True)
        canvas.blank(np.s_[edge:rows, 0:columns])

    def _photograph(self, canvas: Canvas) -> np.ndarray:
        """The network's input, as another camera in another light would give it."""
        random, rgb, changed = self.random, canvas.rgb, None
        if canvas.background is not None and self._chance(0.6):
            # Real foreground has shadows, noise and holes.
            blotches = cv2.resize(random.normal(0, 1, (2, 9, 7)).T.astype(np.float32), canvas.shape)
            kept, added = (1 + 0.35 * blotches[..., 0]).clip(0, 1), 70 * (blotches[..., 1] - 0.3).clip(0)
            changed = cv2.convertScaleAbs(cv2.blur(foreground(rgb, canvas.background), (3, 3)) * kept + added)
        beyond = cv2.inRange(rgb, (GREY,) * 3, (GREY,) * 3)  # type: ignore[call-overload]
        colours: np.ndarray = np.eye(3)
        if self._chance(self.mix.recolour):
            hue = random.uniform(-np.pi, np.pi) if self._chance(0.35) else random.normal(0, 0.2)
            saturation = 0 if self._chance(0.15) else random.uniform(0.4, 1.4)
            colours = saturation * cv2.Rodrigues(np.full(3, hue / 3**0.5))[0] + (1 - saturation) / 3
        gain = np.exp(random.normal(-0.05, 0.2) + random.normal(0, 0.04, 3))
        rgb = cv2.transform(
            rgb, np.column_stack([gain[:, None] * colours, 110 * (1 - gain) + random.normal(0, 16)])
        )
        if self._chance(self.mix.degrade):
            scale = random.uniform(0.4, 1) * min(1, 9 / canvas.cell)
            small = cv2.resize(cv2.blur(rgb, (3, 3)) if scale < 0.6 else rgb, None, fx=scale, fy=scale)
            _, packed = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(20, 90))])
            rgb = cv2.resize(np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR)), canvas.shape)
        return channels(cv2.copyTo(canvas.rgb, beyond, rgb), changed)


def _closeness(points: np.ndarray, centres: np.ndarray, reach: float) -> np.ndarray:
    squared = (points**2).sum(-1)[..., None] + (centres**2).sum(-1) - 2 * points @ centres.T
    return np.exp(squared * (-0.5 / reach**2))
