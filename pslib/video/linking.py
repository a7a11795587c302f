"""Sightings in, steady tracks out, a fixed number of frames later."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from pslib.body.boxes import box_size, grow
from pslib.body.pose import Pose
from pslib.scene.smoothing import steady
from pslib.scene.tracks import MEMORY, Tracker
from pslib.video.following import Seen

_LONGEST_GAP_AT_EDGE = 0.3  # seconds; someone who is missing there for longer has left, and is not hidden
_EDGE = 0.1  # of a person's size
_SHORTEST_TRACK = 8  # frames; what does not outlast a second search is a false detection
_STILL_TRAVEL = 0.4  # sizes
_STILL_SEEN, _STILL_SECONDS = 0.7, 1.5  # whoever travels less must be seen this steadily, for this long
_LAG, _BLOCK = MEMORY + 0.2, 6.0  # seconds looked at on each side of a block, and written at once


@dataclass(eq=False)
class Tracked:
    """One frame's result, by track number."""

    number: int
    time: float | None
    size: tuple[int, int]
    poses: dict[int, Pose] = field(default_factory=dict)


class Linker:
    def __init__(self, rate: float) -> None:
        self._rate, self._tracker = rate, Tracker(rate)
        self._lag, self._block = (max(round(span * rate), _SHORTEST_TRACK) for span in (_LAG, _BLOCK))
        self._waiting: list[Tracked] = []
        self._poses: dict[int, dict[int, Pose]] = defaultdict(dict)  # by track, then by frame
        self._numbers: dict[int, int] = {}  # tracks that are written count from 1, with no holes
        self.frames = self.tracks = 0

    def add(self, seen: Seen) -> list[Tracked]:
        """Take the next frame, and give any that are ready."""
        for track, one in zip(self._tracker.update(self.frames, seen.sightings), seen.sightings):
            self._poses[track][self.frames] = one.pose
        self._waiting.append(Tracked(self.frames, seen.time, seen.size))
        self.frames += 1
        return self._release(self._block) if len(self._waiting) == self._block + self._lag else []

    def finish(self) -> list[Tracked]:
        return self._release(len(self._waiting)) if self._waiting else []

    def _release(self, count: int) -> list[Tracked]:
        ready, self._waiting = self._waiting[:count], self._waiting[count:]
        first, stop = ready[0].number, ready[-1].number + 1
        for track, poses in self._poses.items():
            for start, end in self._spells(poses, ready[0].size):
                spell = [poses.get(frame) for frame in range(start, end)]
                if end <= first or start >= stop or not (track in self._numbers or self._is_somebody(spell)):
                    continue
                if track not in self._numbers:
                    self.tracks = self._numbers[track] = self.tracks + 1
                chosen = steady(spell, self._rate, settled=first - start)
                for frame in range(max(start, first), min(end, stop)):
                    ready[frame - first].poses[self._numbers[track]] = chosen[frame - start]
                    if frame in poses:
                        poses[frame] = chosen[frame - start]
        self._forget(stop - self._lag)
        return ready

    def _is_somebody(self, spell: list[Pose | None]) -> bool:
        """Clutter that passes for a person stays in one place, and comes and goes."""
        seen = [pose for pose in spell if pose]
        if len(seen) < min(_SHORTEST_TRACK, self.frames):
            return False
        travel = np.ptp([pose.keypoints.mean(axis=0) for pose in seen], axis=0).max()
        if travel > _STILL_TRAVEL * max(box_size(pose.box) for pose in seen):
            return True
        return len(seen) >= _STILL_SEEN * max(len(spell), min(_STILL_SECONDS * self._rate, self.frames))

    def _spells(self, poses: dict[int, Pose], size: tuple[int, int]) -> Iterator[tuple[int, int]]:
        """The start and stop of each run of frames in which a person is present, seen or hidden."""
        frames = sorted(poses)
        breaks = [
            at
            for at, (last, first) in enumerate(pairwise(frames), 1)
            if first - last - 1 > _LONGEST_GAP_AT_EDGE * self._rate
            and (_at_edge(poses[last], size) or _at_edge(poses[first], size))
        ]
        for start, stop in pairwise([0, *breaks, len(frames)] if frames else []):
            yield frames[start], frames[stop - 1] + 1

    def _forget(self, before: int) -> None:
        alive = {track.number for track in self._tracker.tracks}
        for track, poses in list(self._poses.items()):
            self._poses[track] = {frame: pose for frame, pose in poses.items() if frame >= before}
            if not self._poses[track] and track not in alive:
                del self._poses[track]
                self._numbers.pop(track, None)


def _at_edge(pose: Pose, size: tuple[int, int]) -> bool:
    x, y, width, height = grow(pose.box, _EDGE * box_size(pose.box))
    return min(x, y, size[0] - x - width, size[1] - y - height) < 0
