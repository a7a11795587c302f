import json
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import pslib
from pslib import batch
from pslib.cli import main
from pslib.data.coco import write_labels
from pslib.data.dataset import Picture
from pslib.data.images import read_image
from pslib.data.predictions import read_table
from pslib.data.video import video_info, write_video

THESIS = "--model model.pslib --background background.png"


@pytest.fixture(scope="module")
def project(scenes, thesis_model, tmp_path_factory):
    """Six labelled people in three pictures, their background, and a model."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "images").mkdir()
    moved = {one: Picture(folder / "images" / one.path.name) for one in scenes.pictures[:3]}
    for old, new in moved.items():
        shutil.copy(old.path, new.path)
    people = [replace(one, id=10 * one.id, picture=moved[one.picture]) for one in scenes.people[:6]]
    shutil.copy(scenes.background, folder)
    write_labels(replace(scenes.with_people(people), background=None), folder / "labels.json")
    thesis_model.save(folder / "model.pslib")
    return folder


@pytest.fixture
def run(project, tmp_path, monkeypatch, capsys):
    """Runs a command in a copy of the project, and gives what it printed."""
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(command, *more, status=0):
        assert main([*command.split(), *map(str, more)]) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run


def content(name):
    with open(name) as file:
        return json.load(file)


def edit_labels(change):
    labels = content("labels.json")
    change(labels)
    with open("labels.json", "w") as file:
        json.dump(labels, file)


def test_train_estimate_evaluate(run, tmp_path):
    run("train labels.json --recipe thesis --background background.png --set samples=50 -o new/my.pslib")
    run(
        "estimate images --model new/my.pslib --background background.png --boxes labels.json "
        "--samples 4 --seed 3 -o out.json --draw drawn"
    )
    model, found = pslib.load("new/my.pslib"), content("out.json")["annotations"]
    assert model.settings.samples == 50
    assert [one["id"] for one in found] == [10, 20, 30, 40, 50, 60]
    box = content("labels.json")["annotations"][0]["bbox"]
    pose = model.estimate("images/00000.png", box, "background.png", samples=4, seed=3)
    np.testing.assert_allclose(np.reshape(found[0]["keypoints"], (14, 3))[:, :2], pose.keypoints, atol=0.006)
    np.testing.assert_allclose(np.reshape(found[0]["samples"], (4, 14, 3))[..., :2], pose.samples, atol=0.006)
    assert (read_image("drawn/00002.png") != read_image("images/00002.png")).any()

    scores = json.loads(run("evaluate out.json labels.json --json").out)
    assert scores["people"] == 6 and scores["strict_pcp"]["low"] <= scores["strict_pcp"]["mean"]
    printed = run("evaluate out.json labels.json").out
    assert f"{scores['strict_pcp']['mean']:.1f}" in printed and "blind baseline" in printed
    shutil.move("out.json", "new")  # its file names lead nowhere from there
    assert run("evaluate new/out.json labels.json").out == printed
    assert json.loads(run("evaluate labels.json labels.json --json").out)["strict_pcp"]["mean"] == 100


def test_unconfirmed_labels_count_only_when_asked(run):
    run(f"estimate images {THESIS} --boxes labels.json -o out.json")
    assert "all 6 labels as unconfirmed" in run("train out.json -o my.pslib", status=1).err
    run("train out.json --unconfirmed -o my.pslib")
    edit_labels(lambda labels: labels["annotations"][0].update(confirmed=False))
    assert "left out 1 unconfirmed" in run("train labels.json --background background.png -o my.pslib").err


@pytest.mark.parametrize("own", ["file", "labels"])
def test_an_own_skeleton_trains_and_runs(run, tmp_path, own):
    edges = "[[neck, head_top], [neck, right_shoulder], [neck, left_shoulder], [left_shoulder, left_elbow]]"
    (tmp_path / "upper.yaml").write_text(f"edges: {edges}")
    if own == "labels":
        edit_labels(lambda labels: labels.update(categories=[{"id": 1, "keypoints": list("abcdefghijklmn")}]))
    options = ["--skeleton", "upper.yaml"] if own == "file" else []
    run("train labels.json --background background.png -o model.pslib", *options)
    run(f"estimate images {THESIS} --boxes labels.json -o out.json")
    assert len(content("out.json")["categories"][0]["keypoints"]) == (5 if own == "file" else 14)
    scores = json.loads(run("evaluate out.json labels.json --json").out)
    assert len(scores["strict_pcp_by_part"]) == (4 if own == "file" else 13)
    assert scores["unmatched_poses"] == 0 and scores["pck"]["low"] > 0


def test_a_bad_file_is_reported_and_the_rest_are_done(run, tmp_path):
    (tmp_path / "images/00001.png").write_bytes(b"broken")
    (tmp_path / "images/notes.txt").write_text("stray")
    (tmp_path / "images/phone.HEIC").touch()
    printed = run(f"estimate images gone.png {THESIS} -o out.csv", status=1).err
    assert (
        "00001.png: not an image" in printed and "gone.png: no such file" in printed and "2 failed" in printed
    )
    assert "phone.HEIC" in printed and "notes.txt" not in printed
    assert set(read_table("out.csv").file) == {"images/00000.png", "images/00002.png"}


def test_a_bad_box_or_a_missing_picture_spares_the_others(run, tmp_path):
    edit_labels(lambda labels: labels["annotations"][0].update(bbox=[9000, 0, 50, 100]))
    edit_labels(lambda labels: labels["annotations"][2].update(bbox=[10, 10, 0, 0]))
    (tmp_path / "images/00002.png").unlink()
    printed = run(f"estimate images {THESIS} --boxes labels.json -o out.json", status=1).err
    assert all(part in printed for part in ("annotation 10:", "annotation 30:", "00002.png: no such file"))
    assert [one["id"] for one in content("out.json")["annotations"]] == [20, 40]


def test_lossless_forms_give_the_same_keypoints(run, tmp_path):
    (tmp_path / "my forms").mkdir()
    picture, exif = Image.open("images/00000.png"), Image.Exif()
    exif[0x0112] = 6
    picture.save("my forms/plain.PNG")
    picture.convert("RGBA").save("my forms/zoë 走.png")
    picture.convert("CMYK").save("my forms/cmyk.tif")
    picture.transpose(Image.Transpose.ROTATE_90).save("my forms/turned.png", exif=exif)
    run(f"estimate {THESIS} -o out.csv", "my forms")
    found = [rows[["x", "y"]].to_numpy().tolist() for _, rows in read_table("out.csv").groupby("file")]
    assert found == [found[0]] * 4


def test_boxes_in_a_video_give_its_labelled_frames(run, tmp_path):
    with write_video("clip.mp4", 25) as add:
        for name in (
            "images/00000",
            "background",
            "images/00001",
            "background",
            "background",
            "images/00002",
            "background",
        ):
            add(read_image(f"{name}.png"))
    for number, frame in enumerate((0, 2, 5)):
        change = {"file_name": "clip.mp4", "frame": frame}
        edit_labels(lambda labels, number=number, change=change: labels["images"][number].update(change))
    run("estimate clip.mp4 --model model.pslib --boxes labels.json --draw drawn -o out.json")
    assert [one["frame"] for one in content("out.json")["annotations"]] == [0, 0, 2, 2, 5, 5]
    assert (tmp_path / "drawn/clip-000005.jpg").is_file()
    assert json.loads(run("evaluate out.json labels.json --json").out)["pck"]["mean"] > 30


def test_a_video_gives_tracks_and_a_drawing(run, clip):
    with write_video("clip.mp4", 25) as add:
        for picture in clip.pictures[:10]:
            add(read_image(picture.path))
    assert "in 10 frames" in run("estimate clip.mp4 --draw drawn.mp4 -o out.csv").err
    assert read_table("out.csv").groupby("track_id").frame.nunique().max() == 10
    assert video_info("drawn.mp4").frames == 10


def test_workers_change_nothing_and_a_small_batch_starts_none(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PSLIB_JOBS", "2")
    streams, stream = [], batch.parallel.stream
    monkeypatch.setattr(
        batch.parallel, "stream", lambda *given, fork: streams.append(given) or stream(*given, fork=fork)
    )
    monkeypatch.setattr(batch, "_WORKERS_PAY_FROM", 60)
    shutil.copy("images/00000.png", "images/00003.png")
    run(f"estimate images {THESIS} --samples 2 -o alone.json")
    assert not streams
    monkeypatch.setattr(batch, "_WORKERS_PAY_FROM", 1e-9)
    run(f"estimate images {THESIS} --samples 2 -o shared.json")
    assert streams and (tmp_path / "shared.json").read_text() == (tmp_path / "alone.json").read_text()


ONE = "estimate images/00000.png"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"estimate labels.json {THESIS} -o out.json", "labels.json: not an image"),
        (f"{ONE} --model model.pslib --background small.png -o out.json", "background"),
        ("estimate images --model model.pslib -o out.json", "needs --background"),
        (f"{ONE} --model cut.pslib -o out.json", "cut.pslib: not a pslib model"),
        (f"{ONE} {THESIS} --samples 0 -o out.json", "samples"),
        (f"{ONE} {THESIS} --samples 999999999999 -o out.json", "samples"),
        (f"{ONE} {THESIS} --set grid.step=2 -o out.json", "train again"),
        (f"{ONE} {THESIS} -o out.txt", "must end in .json or .csv"),
        (f"{ONE} {THESIS} -o labels.json/out.json", "cannot write"),
        (f"{ONE} {THESIS} --boxes labels.json -o labels.json", "overwrite an input"),
        (f"{ONE} {THESIS} --draw background.png -o out.json", "overwrite an input"),
        (f"estimate images {THESIS} --draw images -o out.json", "overwrite an input"),
        (f"estimate images {THESIS} --draw one.png -o out.json", "needs a folder"),
        (f"estimate images clip.mp4 {THESIS} -o out.json", "give a video alone"),
        (f"estimate small.png {THESIS} --boxes labels.json -o out.json", "none of its 6 boxes"),
        ("train labels.json -o my.pslib", "needs a background"),
        ("train labels.json -o labels.json", "overwrite an input"),
        ("train labels.json -o images/00001.png", "overwrite an input"),
        ("train labels.json --recipe quick -o my.pslib", "no recipe 'quick'"),
        ("train labels.json --set grid.stepp=2 -o my.pslib", "grid.stepp: there is no such parameter"),
        ("train labels.json --set grid.step=0 -o my.pslib", "grid.step"),
        ("train labels.json --set grid -o my.pslib", "name=value"),
        ("train few.csv -o my.pslib", "few.csv: training needs at least"),
        ("train images -o my.pslib", "holds no label file"),
        ("evaluate model.pslib labels.json", "model.pslib"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(run, tmp_path, command, message):
    Image.new("RGB", (30, 20)).save("small.png")
    (tmp_path / "cut.pslib").write_bytes((tmp_path / "model.pslib").read_bytes()[:-100])
    (tmp_path / "few.csv").write_text("file,a_x,a_y,b_x,b_y\nsmall.png,1,2,3,4")
    (tmp_path / "out.json").write_text("an earlier result")
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    (line,) = run(command, status=1).err.splitlines()
    assert line.startswith("pslib: error: ") and message in line
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_line_break_in_a_name_stays_on_one_line(run):
    assert (
        run("train -o my.pslib", "a\nb.json", status=1).err
        == "pslib: error: a\\nb.json: no such file or folder\n"
    )


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", "numpy pydantic"),
        (
            f"{ONE} {THESIS} -o out.json",
            "av joblib matplotlib pandas pooch ruamel scipy.linalg sklearn torch",
        ),
    ],
)
def test_the_command_loads_only_what_it_needs(run, command, unwanted):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "pslib", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pslib.cli" in loaded and not loaded & set(unwanted.split())


def test_a_drawing_alone_needs_no_output(run, tmp_path, capsys):
    before, picture = set(tmp_path.iterdir()), next((tmp_path / "images").iterdir())
    assert main(["estimate", str(picture), "--draw", "out.png"]) == 0
    assert "out.png: 1 pose" in capsys.readouterr().err
    assert set(tmp_path.iterdir()) - before == {tmp_path / "out.png"}
    assert (read_image("out.png") != read_image(picture)).any()
    assert main(["estimate", str(picture)]) == 1
    assert "give -o" in capsys.readouterr().err
