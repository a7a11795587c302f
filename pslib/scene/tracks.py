"""Who is who from frame to frame, by where they were heading, their size and their clothes."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from pslib.body.boxes import Box, box_size
from pslib.body.pose import Pose

MEMORY = 3.0  # seconds for which someone who is out of sight keeps their number
_ALONG = np.linspace(0.2, 0.8, 4)[:, None, None]  # where a part's colour is read
_REACH, _REACH_GROWTH = 0.25, 0.8  # sizes from the expected place, and sizes more for each second unseen
_COLOUR_REACH = 60.0  # grey levels
_SIZE_REACH = 0.5  # log of the ratio
_MOST_COST = 2.5
_VELOCITY_SECONDS, _COLOUR_SECONDS = 0.25, 1.0  # over which each is averaged
_COAST_SECONDS = 1.0  # someone unseen is expected to go on for about this long


@dataclass(frozen=True, eq=False)
class Sighting:
    pose: Pose
    colours: np.ndarray  # (P, 3): of each part, the same for twins so that a side flip changes nothing


def sight(rgb: np.ndarray, pose: Pose) -> Sighting:
    skeleton = pose.skeleton
    starts, ends = skeleton.segments(np.stack([pose.keypoints, pose.keypoints[skeleton.mirror]]))
    points = (starts + _ALONG[..., None] * (ends - starts)).reshape(-1, len(skeleton.parts), 2)
    columns, rows = np.moveaxis(np.rint(points).clip(0, np.array(rgb.shape[1::-1]) - 1).astype(int), -1, 0)
    return Sighting(pose, np.median(rgb[rows, columns], axis=0))


@dataclass(eq=False)
class Track:
    number: int
    frame: int  # of the last sighting
    pose: Pose
    colours: np.ndarray
    size: float
    velocity: np.ndarray  # pixels a frame
    sightings: int = 1


class Tracker:
    """Numbers people from 1 in the order in which they appear."""

    def __init__(self, rate: float) -> None:
        self.rate = rate
        self.tracks: list[Track] = []
        self._count = 0

    def expected_box(self, track: Track, frame: int) -> Box:
        (x, y), box = self._travel(track, frame), track.pose.box
        return box[0] + x, box[1] + y, box[2], box[3]

    def update(self, frame: int, sightings: list[Sighting]) -> list[int]:
        """The track number of each sighting."""
        self.tracks = [track for track in self.tracks if frame - track.frame <= MEMORY * self.rate]
        costs = np.array([[self._cost(track, one, frame) for track in self.tracks] for one in sightings])
        costs = np.minimum(costs.reshape(len(sightings), len(self.tracks)), _MOST_COST)
        pairs = zip(*linear_sum_assignment(costs))
        matched = {row: self.tracks[column] for row, column in pairs if costs[row, column] < _MOST_COST}
        numbers = []
        for row, one in enumerate(sightings):
            if row in matched:
                self._extend(matched[row], one, frame)
                numbers.append(matched[row].number)
            else:
                self._count += 1
                size = max(box_size(one.pose.box), 1.0)
                self.tracks.append(Track(self._count, frame, one.pose, one.colours, size, np.zeros(2)))
                numbers.append(self._count)
        return numbers

    def _travel(self, track: Track, frame: int) -> np.ndarray:
        coast = _COAST_SECONDS * self.rate
        return track.velocity * coast * np.tanh((frame - track.frame) / coast)

    def _cost(self, track: Track, one: Sighting, frame: int) -> float:
        unseen = (frame - track.frame) / self.rate
        miss = (one.pose.keypoints - track.pose.keypoints).mean(axis=0) - self._travel(track, frame)
        place = np.hypot(*miss) / track.size / (_REACH + _REACH_GROWTH * unseen)
        if place > _MOST_COST:
            return _MOST_COST
        colour = np.abs(one.colours - track.colours).mean() / _COLOUR_REACH
        size = abs(np.log(max(box_size(one.pose.box), 1.0) / track.size)) / _SIZE_REACH
        return float(place + colour + size + 0.5 * min(unseen, 1.0) + 0.3 / track.sightings)

    def _extend(self, track: Track, one: Sighting, frame: int) -> None:
        frames = frame - track.frame

        def share(seconds: float) -> float:
            """The new sighting's weight: a plain mean at first, then a fading one."""
            return max(1 / track.sightings, 1 - np.exp(-frames / self.rate / seconds))

        step = (one.pose.keypoints - track.pose.keypoints).mean(axis=0) / frames
        track.velocity = track.velocity + share(_VELOCITY_SECONDS) * (step - track.velocity)
        track.sightings += 1
        track.size += share(_VELOCITY_SECONDS) * (max(box_size(one.pose.box), 1.0) - track.size)
        track.colours = track.colours + share(_COLOUR_SECONDS) * (one.colours - track.colours)
        track.frame, track.pose = frame, one.pose
