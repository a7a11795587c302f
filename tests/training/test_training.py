import subprocess
import sys
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest

torch = pytest.importorskip("torch")

import pslib  # noqa: E402
from pslib.appearance.learned_crop import LAYOUTS  # noqa: E402
from pslib.body.boxes import box_size, joint_box  # noqa: E402
from pslib.body.skeleton import HUMAN, Part, Skeleton  # noqa: E402
from pslib.data.pictures import read_people  # noqa: E402
from pslib.errors import InputError  # noqa: E402
from pslib.training import backbones, fitting, learning, networks  # noqa: E402
from pslib.training.augment import Augmenter, Mix  # noqa: E402
from pslib.training.export import export, quantise, weights_of  # noqa: E402
from pslib.training.losses import joint_loss  # noqa: E402
from pslib.training.subjects import Subject  # noqa: E402

SMALL = {"backbone": "dinov2-small", "head_steps": 2}


def errors(model, dataset):
    """Each joint's distance from its label, in person sizes."""
    found = np.array([model.estimate(image, one.box).keypoints for one, image in read_people(dataset)])
    apart = model.skeleton.picture_sides(found) - model.skeleton.picture_sides(dataset.keypoints)
    return np.linalg.norm(apart, axis=-1) / [[box_size(one.box)] for one in dataset.people]


@pytest.fixture
def dino_folder(tmp_path):
    """Random weights with the names and shapes of DINOv2-small's."""
    from safetensors.torch import save_file

    shapes = {"embeddings.cls_token": (1, 1, 384), "embeddings.position_embeddings": (1, 1370, 384)}
    layers = {"embeddings.patch_embeddings.projection": (384, 3, 14, 14)}
    for prefix in (f"encoder.layer.{n}" for n in range(12)):
        names = ("attention.query", "attention.key", "attention.value", "output.dense")
        layers |= {f"{prefix}.attention.{name}": (384, 384) for name in names}
        layers |= {f"{prefix}.mlp.fc1": (1536, 384), f"{prefix}.mlp.fc2": (384, 1536)}
        layers |= {f"{prefix}.norm{n}": (384,) for n in (1, 2)}
        shapes |= {f"{prefix}.layer_scale{n}.lambda1": (384,) for n in (1, 2)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    save_file(
        {name: 0.02 * torch.randn(shape) for name, shape in shapes.items()}, tmp_path / "model.safetensors"
    )
    return str(tmp_path)


def test_labels_follow_the_picture_through_augmentation(scenes):
    keypoints = scenes.keypoints[0] - np.nanmin(scenes.keypoints[0], axis=0)
    keypoints = keypoints * 150 / keypoints.max() + 80
    rows, columns = np.indices((320, 320))
    spot = 255 * (np.hypot(columns - keypoints[13, 0], rows - keypoints[13, 1]) < 6)
    rgb = np.dstack([spot] * 3).astype(np.uint8)
    subject = Subject(rgb, keypoints=keypoints, own_sides=True, mask=np.full((320, 320), 255, np.uint8))
    mix = Mix(scene=0, any_way_up=0.5, neighbour=0, occluder=0, cut_off=0, recolour=0, degrade=0)
    augmenter = Augmenter([subject], [], HUMAN, LAYOUTS["resnet18"], mix, 0)
    for example in (augmenter.example(subject) for _ in range(20)):
        bright = np.argwhere(example["pixels"][..., 0] > example["pixels"][..., 0].max() - 20)[:, ::-1]
        np.testing.assert_allclose(bright.mean(axis=0), (example["keypoints"][13] + 0.5) * 8 - 0.5, atol=1.5)
        np.testing.assert_array_equal(HUMAN.picture_order(example["keypoints"]), np.arange(14))


def test_an_unlabelled_joint_teaches_nothing():
    logits = torch.zeros(1, 2, 8, 8, requires_grad=True)
    joint_loss(logits, torch.tensor([[[1.25, 2.25], [np.nan, np.nan]]])).backward()
    assert logits.grad[0, 0].argmin() == 5 * 8 + 3
    assert not logits.grad[0, 1].any()


def test_pooling_is_resnets():
    features = torch.randn(2, 3, 8, 12)
    assert torch.equal(networks._pooled(features), torch.nn.functional.max_pool2d(features, 3, 2, 1))


def test_the_graph_is_the_network_and_gives_its_weights_back():
    import onnxruntime

    torch.manual_seed(0)
    network, pixels = networks.FastNetwork(HUMAN), torch.randint(256, (2, 48, 32, 4), dtype=torch.uint8)
    torch.nn.init.normal_(network.glance.weight, std=0.01)
    network(pixels)  # so that no two batch norms are alike
    graph = export(network, {"pixels": pixels[:1, :32]})
    outputs = onnxruntime.InferenceSession(graph).run(None, {"pixels": pixels.numpy()})
    for theirs, ours in zip(outputs, network(pixels), strict=True):
        np.testing.assert_allclose(theirs, ours.detach(), atol=1e-4)
    weights = weights_of(quantise(graph, [pixels.numpy()]))
    for name, values in network.state_dict().items():
        np.testing.assert_allclose(weights[name], values, atol=0.02 * values.abs().max() + 1e-3)


def test_fine_tuning_keeps_what_the_shipped_model_knows(scenes, tmp_path):
    pslib.train(scenes.with_people(scenes.people[:8]), "fast", {"network.steps": 3}).save(
        tmp_path / "own.pslib"
    )
    model = pslib.load(tmp_path / "own.pslib")
    assert model.sides == "body"
    assert np.median(errors(model, scenes.with_people(scenes.people[-8:]))) < 0.05


def test_a_skeleton_of_ones_own_with_unlabelled_joints(scenes):
    parts = (
        Part(name="back", start=("a",), end=("b",)),
        Part(name="top", start=("b",), end=("c",), parent="back"),
    )
    skeleton, people = Skeleton(keypoints=("a", "b", "c"), parts=parts), []
    for number, person in enumerate(scenes.people):
        points = np.stack([person.keypoints[[0, 5]].mean(axis=0), *person.keypoints[12:]])
        box = joint_box(points)
        points[2] = np.nan if number % 4 == 0 else points[2]
        people.append(replace(person, keypoints=points, hidden=np.isnan(points[:, 0]), box=box))
    dataset = replace(scenes, skeleton=skeleton)
    model = pslib.train(dataset.with_people(people[:30]), "fast", {"network.steps": 25}, calibrate=False)
    assert np.nanmedian(errors(model, dataset.with_people(people[30:]))) < 0.05


def test_accurate_trains_saves_and_runs_on_a_backbone_in_a_folder(scenes, dino_folder, tmp_path):
    settings = {"network": {"steps": 0, **SMALL, "backbone_folder": dino_folder}}
    pslib.train(scenes.with_people(scenes.people[:6]), "accurate", settings).save(tmp_path / "big.pslib")
    model, tested = pslib.load(tmp_path / "big.pslib"), scenes.with_people(scenes.people[-3:])
    with_head, without = errors(model, tested), errors(model.with_settings({"network.head_share": 0}), tested)
    assert np.median(with_head) < 0.08
    assert not np.allclose(with_head, without)


def test_from_imagenet_the_small_network_learns_what_the_head_sees(scenes, dino_folder, monkeypatch):
    taught = []
    norms = ["bn1", *(f"layer1.{block}.bn{n}" for block in (0, 1) for n in (1, 2))]
    imagenet = {"conv1.weight": 0.05 * torch.randn(64, 3, 7, 7)} | {
        f"{one}.bias": torch.rand(64) for one in norms
    }
    monkeypatch.setattr(learning, "pretrained", lambda *_: imagenet)
    monkeypatch.setattr(learning, "load_dino", lambda *_: backbones.load_dino("dinov2-small", dino_folder))
    monkeypatch.setattr(fitting, "taught_loss", lambda ours, theirs: taught.append(theirs) or ours.mean())
    settings = {"network": {"start": "imagenet", "steps": 2, "head_steps": 2}}
    model = pslib.train(scenes.with_people(scenes.people[:6]), "fast", settings, calibrate=False)
    assert [one[..., :-1].std() > 0.3 for one in taught] == [True, True]
    assert not [name for name in model.learned if name.endswith("head")]
    with pytest.raises(InputError, match="needs some training"):
        pslib.train(scenes, "fast", {"network": {"start": "imagenet", "steps": 0}})


def test_the_backbone_sees_new_examples_while_few_are_kept(monkeypatch):
    monkeypatch.setattr(fitting, "_MOST_KEPT", 40)
    monkeypatch.setattr(
        fitting, "tensors", lambda *_: ({"pixels": torch.full((4, 1), n)} for n in range(999))
    )
    torch.manual_seed(0)
    seen = [batch["pixels"] for batch in islice(fitting._replayed(torch.Tensor.float, None, 200), 200)]
    assert all(len(one) == fitting.BATCH and one.max() - one.min() < 10 for one in seen)
    assert seen[-1].max() == pytest.approx(200 * fitting.BATCH / 4 / fitting._REPLAYS, rel=0.15)


def test_weights_of_another_size_are_refused(dino_folder):
    with pytest.raises(InputError, match="not weights of facebook/dinov2-base"):
        backbones.load_dino("dinov2-base", dino_folder)


def test_missing_or_wrong_weights_are_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read the weights"):
        backbones.pretrained("dinov2-small", str(tmp_path))
    (tmp_path / "other").write_bytes(b"something else")
    monkeypatch.setattr(backbones, "hf_hub_download", lambda *_: tmp_path / "other")
    with pytest.raises(InputError, match="not the recorded weights"):
        backbones.pretrained("dinov2-small")


def test_the_command_ends_on_its_own_line(scenes, tmp_path):
    labels, model = scenes.background.with_name("labels.json"), tmp_path / "own.pslib"
    arguments = ["train", labels, "--recipe", "fast", "--set", "network.steps=1", "-o", model]
    done = subprocess.run(
        [sys.executable, "-m", "pslib", *arguments], capture_output=True, text=True, check=True
    )
    assert done.stderr.splitlines()[-1].endswith("a model of 14 keypoints, by the recipe `fast`")
