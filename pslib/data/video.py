"""Video, read as a player shows it. Frames are counted from 0 in the order shown, whatever their times.

FFmpeg is imported only where it is used, so that a run on photographs does not wait for it.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pslib.data.files import atomic, require_file
from pslib.data.images import check_pixels
from pslib.errors import InputError

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".mts", ".ts", ".wmv")
_MEDIAN_FRAMES, _MEDIAN_BYTES = 63, 250_000_000
_SEEK_FROM = 5000  # frames; in a longer video, jumping to key frames beats decoding them all
_SLACK = 0.15  # seconds by which a whole file may end before its stated duration
_MICROSECONDS = 1_000_000  # in a second; a container counts in them
_TICK = Fraction(1, 90_000)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    rate: float  # mean frames a second
    frames: int  # as the file states or implies; a damaged file holds fewer


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def video_info(path: str | Path) -> VideoInfo:
    with _opened(Path(path)) as container:
        stream = container.streams.video[0]
        height, width, _ = _viewer()(next(_decode(container, Path(path)))).shape
        rate = float(stream.average_rate or stream.guessed_rate or 25)
        frames = stream.frames or round((container.duration or 0) / _MICROSECONDS * rate)
        return VideoInfo(width, height, rate, frames)


def read_frames(path: str | Path, start: int = 0) -> Iterator[np.ndarray]:
    """RGB frames from number `start` on. A cut-off end gives a warning and the frames before it."""
    return (rgb for _, rgb in read_timed_frames(path, start))


def read_timed_frames(path: str | Path, start: int = 0) -> Iterator[tuple[float | None, np.ndarray]]:
    """Like `read_frames`, with each frame's time in seconds if the file has one."""
    for time, picture in islice(lazy_frames(Path(path)), start, None):
        yield time, picture()


def lazy_frames(path: Path) -> Iterator[tuple[float | None, Callable[[], np.ndarray]]]:
    """Each frame's time, and a function that gives its RGB: converting costs more than decoding."""
    shown = _viewer()
    with _opened(path) as container:
        for frame in _decode(container, path):
            yield frame.time, partial(shown, frame)


def median_background(path: str | Path) -> np.ndarray:
    """The empty scene of a fixed camera: the median of frames spread over the whole video."""
    path, info = Path(path), video_info(path)
    wanted = int(np.clip(_MEDIAN_BYTES // (3 * info.width * info.height), 5, _MEDIAN_FRAMES))
    if info.frames > _SEEK_FROM:
        frames = list(_key_frames(path, info.frames / info.rate, wanted))
    else:
        frames, stride = [], max(1, -(-info.frames // wanted))
        for number, (_, picture) in enumerate(lazy_frames(path)):
            if number % stride == 0:
                frames.append(picture())
            if len(frames) > wanted:  # the file understated its length
                frames, stride = frames[::2], 2 * stride
    frames, middle = [one for one in frames if one.shape == frames[0].shape], len(frames) // 2
    rows = (np.stack([frame[row] for frame in frames], axis=-1) for row in range(len(frames[0])))
    return np.stack([np.sort(row, kind="stable")[..., min(middle, len(frames) - 1)].copy() for row in rows])


@contextmanager
def write_video(path: str | Path, rate: float) -> Iterator[Callable[..., None]]:
    """Gives `add(rgb, time=None)`, which appends a frame to an H.264 MP4 that browsers play.

    With times in seconds, a variable frame rate is kept. The file appears when the block succeeds.
    """
    import av
    from av.video.reformatter import VideoReformatter

    options = {"movflags": "+faststart"}
    with atomic(path) as temporary, av.open(str(temporary), "w", format="mp4", options=options) as container:
        stream = container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1001), {"preset": "ultrafast", "crf": "23"}
        )
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuv420p", _TICK
        numbers, reformatter, origin, last = count(), VideoReformatter(), 0.0, -1

        def add(rgb: np.ndarray, time: float | None = None) -> None:
            nonlocal origin, last
            if rgb.shape[0] % 2 or rgb.shape[1] % 2:  # 4:2:0 needs even sides
                rgb = np.pad(rgb, ((0, rgb.shape[0] % 2), (0, rgb.shape[1] % 2), (0, 0)), mode="edge")
            number = next(numbers)
            if number == 0:
                encoder.height, encoder.width, origin = *rgb.shape[:2], time or 0.0
            frame = reformatter.reformat(av.VideoFrame.from_ndarray(rgb, "rgb24"), format="yuv420p")
            last = max(round((number / rate if time is None else time - origin) / _TICK), last + 1)
            frame.pts, frame.time_base = last, _TICK
            container.mux(stream.encode(frame))

        yield add
        if last < 0:
            raise InputError(f"{path}: there are no frames to write")
        container.mux(stream.encode())


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    import av

    require_file(path)
    try:
        # A name is never a URL, and a playlist that poses as a video cannot reach the network.
        options = {"protocol_whitelist": "file"}
        with av.open(f"file:{path.absolute()}", options=options) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError(f"{path}: holds no video that can be decoded")
            decoder = container.streams.video[0].codec_context
            check_pixels(decoder.width, decoder.height, path)
            yield container
    except av.FFmpegError as error:
        raise InputError(f"{path}: cannot read the video: {error.strerror}") from None


def _decode(container: InputContainer, path: Path) -> Iterator[av.VideoFrame]:
    """Every frame that can be decoded, and at least one."""
    import av

    stream = container.streams.video[0]
    decoded, damaged, end = 0, False, 0.0
    for packet in container.demux():
        if (time := packet.dts if packet.pts is None else packet.pts) is not None:
            end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
        if packet.stream_index != stream.index:  # sound may outlast the picture
            continue
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            frames, damaged = [], True
        damaged |= packet.is_corrupt
        decoded += len(frames)
        yield from frames
    if not decoded:
        raise InputError(f"{path}: no frame of the video can be decoded")
    stated = (container.duration or 0) / _MICROSECONDS
    if container.format.name == "avi" and stream.average_rate:  # FFmpeg shortens its duration to fit the file
        stated = float(stream.frames / stream.average_rate)
    if damaged or (end < stated - _SLACK and decoded != stream.frames):
        log.warning("%s: the video is damaged or cut off; %d frames could be read", path, decoded)


def _key_frames(path: Path, seconds: float, wanted: int) -> Iterator[np.ndarray]:
    shown = _viewer()
    with _opened(path) as container:
        for time in np.linspace(0, seconds, wanted, endpoint=False):
            container.seek(int(time * _MICROSECONDS) + (container.start_time or 0))
            try:
                yield shown(next(_decode(container, path)))
            except InputError:
                if time == 0:
                    raise
                return  # past a cut-off end


def _viewer() -> Callable[[av.VideoFrame], np.ndarray]:
    """Turns frames into upright RGB. One serves a whole video, as setting it up is slow."""
    from av.video.reformatter import VideoReformatter

    reformatter = VideoReformatter()

    def shown(frame: av.VideoFrame) -> np.ndarray:
        rgb = reformatter.reformat(frame, format="rgb24").to_ndarray()
        return np.ascontiguousarray(np.rot90(rgb, round(frame.rotation / 90)))

    return shown
