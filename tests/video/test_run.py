import json
import signal

import av
import numpy as np
import pytest

import pslib
from pslib.data.images import read_image
from pslib.data.predictions import read_table
from pslib.data.video import read_frames, write_video
from pslib.errors import InputError
from pslib.video import estimate_video, linking, run, stretches


def film(path, frames):
    with write_video(path, 25) as add:
        for frame in frames:
            add(frame)
    return path


@pytest.fixture(scope="module")
def frames(clip):
    return [read_image(picture.path) for picture in clip.pictures]


@pytest.fixture(scope="module")
def video(frames, tmp_path_factory):
    """A little more than one stretch, forwards and backwards."""
    return film(tmp_path_factory.mktemp("video") / "a walk.mp4", (frames + frames[::-1] + frames)[:54])


@pytest.fixture(autouse=True)
def one_job(monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "1")


@pytest.fixture(scope="module")
def estimate(thesis_model, clip, video):
    def call(name, path=video, **options):
        return estimate_video(
            thesis_model, path, video.with_name(name), background=clip.background, **options
        )

    return call


@pytest.fixture(scope="module")
def whole(estimate, video):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSLIB_JOBS", "1")
        summary = estimate("whole.json", draw=video.with_name("drawn.mp4"), samples=2)
    return summary, video.with_name("whole.json").read_text()


def test_people_keep_one_track_each_across_stretches(video, clip):
    estimate_video(pslib.load(), video, video.with_name("tracks.json"), background=clip.background)
    found = pslib.read_labels(video.with_name("tracks.json"))
    for person in clip.people[:2]:
        near = [one for one in found.people if np.linalg.norm(one.keypoints[12] - person.keypoints[12]) < 40]
        track = np.bincount([one.track_id for one in near]).argmax()
        assert {one.picture.frame for one in found.people if one.track_id == track} == set(range(54))


def test_the_file_holds_every_frame_and_the_samples(whole, video):
    summary, text = whole
    content, found = json.loads(text), pslib.read_labels(video.with_name("whole.json"))
    assert (summary.frames, summary.poses) == (len(content["images"]), len(found.people))
    assert {len(one["samples"]) for one in content["annotations"]} == {2}
    assert read_table(video.with_name("whole.json")).time.max() == pytest.approx(53 / 25)
    assert not list(video.parent.glob("*.progress"))


def test_the_drawing_is_a_video_that_browsers_play(whole, video):
    with av.open(video.with_name("drawn.mp4")) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    pairs = zip(read_frames(video.with_name("drawn.mp4")), read_frames(video), strict=True)
    assert all((np.abs(drawn.astype(int) - plain) > 60).sum() > 300 for drawn, plain in pairs)


def test_two_workers_give_the_same_file(whole, estimate, video, monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "2")
    estimate("two.json", samples=2)
    assert video.with_name("two.json").read_text() == whole[1]


def test_an_interrupted_run_keeps_its_frames_and_goes_on(whole, estimate, video, monkeypatch):
    add, done, output = linking.Linker.add, [], video.with_name("stopped.json")

    def interrupt(linker, seen):
        if linker.frames == 20:
            signal.raise_signal(signal.SIGINT)
        return add(linker, seen)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(linking.Linker, "add", interrupt)
        estimate(output.name, samples=2)
    assert len(pslib.read_labels(output).pictures) == stretches.STRETCH

    monkeypatch.setattr(
        run, "follow_stretch", lambda job, n: done.append(n) or stretches.follow_stretch(job, n)
    )
    estimate(output.name, samples=2)
    assert done == [1]
    assert output.read_text() == whole[1]


def test_a_model_that_needs_a_fixed_camera_says_so(estimate, frames, video, tmp_path):
    panning = film(tmp_path / "pan.mp4", [np.roll(frames[0], 9 * shift, axis=1) for shift in range(1, 6)])
    with pytest.raises(InputError, match="fixed camera"):
        estimate("pan.csv", panning)
    assert not list(video.parent.glob("*pan.csv*"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"output": "a.txt"}, "json or .csv"),
        ({"draw": "a.gif"}, "mp4"),
        ({"draw": "a walk.mp4"}, "overwrite"),
        ({"background": np.zeros((9, 9, 3), np.uint8)}, "9×9"),
        ({"samples": 0}, "samples"),
    ],
)
def test_bad_requests_are_refused_before_any_work(thesis_model, video, monkeypatch, options, cause):
    monkeypatch.chdir(video.parent)
    before = set(video.parent.iterdir())
    with pytest.raises(InputError, match=cause):
        estimate_video(thesis_model, video, **{"output": "a.csv"} | options)
    assert set(video.parent.iterdir()) == before
