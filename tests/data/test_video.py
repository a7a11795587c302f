import av
import numpy as np
import pytest

from pslib.data.dataset import Picture
from pslib.data.pictures import PictureReader, picture_size, read_background
from pslib.data.video import read_frames, read_timed_frames, video_info, write_video
from pslib.errors import InputError


def frame(number):
    """A dark scene with a bright corner, and a square that moves."""
    rgb = np.full((48, 160, 3), 60, np.uint8)
    rgb[:8, :16], rgb[24:40, 8 * number : 8 * number + 8] = 160, 240
    return rgb


def number_of(rgb):
    return int(rgb[32, 4::8, 0].argmax())


def film(path, codec="libx264", rotation=0):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = np.rot90(frame(0), rotation // 90).shape[:2]
        stream.set_display_rotation(rotation)
        for number in range(20):
            stored = np.ascontiguousarray(np.rot90(frame(number), -rotation // 90))
            container.mux(stream.encode(av.VideoFrame.from_ndarray(stored, "rgb24")))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize("rotation", [0, 90, 180, -90])
def test_frames_are_as_a_player_shows_them(tmp_path, rotation):
    path = film(tmp_path / "zoë's clip.MP4", rotation=rotation)
    assert [number_of(rgb) for rgb in read_frames(path)] == list(range(20))
    assert picture_size(Picture(path, 0)) == (160, 48)


def test_a_variable_rate_keeps_every_frame_and_its_time(tmp_path):
    times = np.cumsum([0, 0.04, 0.04, 0.5, 0.01, 0.2])
    with write_video(tmp_path / "a.mp4", 25) as add:
        for number, time in enumerate(times):
            add(frame(number)[:47], time)
    found = list(read_timed_frames(tmp_path / "a.mp4"))
    assert [number_of(rgb) for _, rgb in found] == list(range(6))
    np.testing.assert_allclose([time for time, _ in found], times, atol=1e-3)


@pytest.mark.parametrize(("suffix", "codec"), [(".avi", "mpeg4"), (".mkv", "mpeg4"), (".mp4", None)])
def test_a_cut_off_end_gives_the_frames_before_it_and_a_warning(tmp_path, caplog, suffix, codec):
    path = tmp_path / f"a{suffix}"
    if codec:
        film(path, codec)
    else:
        with write_video(path, 25) as add:
            for number in range(20):
                add(frame(number))
    with av.open(str(path)) as container:
        cut = [packet.pos for packet in container.demux()][14]
    path.write_bytes(path.read_bytes()[:cut])
    assert [number_of(rgb) for rgb in read_frames(path)] == list(range(14))
    assert "cut off" in caplog.text


def test_a_whole_video_gives_no_warning(tmp_path, caplog):
    for suffix in (".mp4", ".mkv", ".avi", ".ts"):
        assert len(list(read_frames(film(tmp_path / f"a{suffix}")))) == 20
    assert not caplog.text


def test_frames_in_any_order_and_the_median(tmp_path):
    path, read = film(tmp_path / "a.mp4"), PictureReader()
    assert [number_of(read(Picture(path, number))) for number in (3, 3, 11, 2)] == [3, 3, 11, 2]
    with pytest.raises(InputError, match="has no frame 20"):
        read(Picture(path, 20))
    np.testing.assert_allclose(read_background(path)[16:], 60, atol=8)


def test_what_is_no_video_is_named(tmp_path):
    (tmp_path / "a.mp4").write_text("not a video")
    with pytest.raises(InputError, match=r"a\.mp4: cannot read the video"):
        video_info(tmp_path / "a.mp4")
