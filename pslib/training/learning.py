"""What the source `learned` stores, made from labelled people."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from pslib.appearance.learned_crop import LAYOUTS
from pslib.appearance.source import Arrays
from pslib.body.skeleton import HUMAN, Skeleton
from pslib.data.archive import SHIPPED, inside, read_archive
from pslib.data.dataset import Dataset
from pslib.errors import InputError
from pslib.settings import Backbone, Settings
from pslib.training.augment import Augmenter, Mix
from pslib.training.backbones import Dino, load_dino, pretrained
from pslib.training.export import export, quantise, weights_of
from pslib.training.fitting import fit_accurate, fit_fast, tensors
from pslib.training.networks import AccurateNetwork, FastNetwork, fold
from pslib.training.subjects import gather
from pslib.training.teaching import Teacher, teach

Weights = dict[str, Tensor]
Fit = Callable[[Augmenter, int, Weights | None], bytes]  # from steps and first weights to a graph

# A person's own camera shows few surprises, and the shipped weights know those already.
_GENTLE = Mix(
    scene=0.15, any_way_up=0.03, new_backdrop=0.15, neighbour=0.2, occluder=0.2, cut_off=0.06, degrade=0.1
)
# The small network finds people for the head, which so needs no scenes.
_CROPS = Mix(scene=0, any_way_up=0.12, new_backdrop=0.2, occluder=0.2, cut_off=0.08, degrade=0.15)
_CUT_OFF = Mix(scene=0.3, close_up=0.3, cut_off=0.22, any_way_up=0.12)
_HALFWAY = 100  # with this many labels, fine-tuned weights go halfway back to where they started
_AGAIN = 0.4  # the share of the steps that a network gets when it has seen most of the people already


def learn_network(
    datasets: Sequence[Dataset],
    background: np.ndarray | None,
    settings: Settings,
    earlier: Arrays | None = None,
) -> Arrays:
    """Data sets share a skeleton, but may differ in their sides. `earlier` holds networks to go on from."""
    chosen, learned, skeleton = settings.network, dict(earlier or {}), datasets[0].skeleton
    people = sum(len(dataset.people) for dataset in datasets)

    def train(name: str, fit: Fit, backbone: Backbone, mix: Mix, steps: int | None, usual: int) -> None:
        steps, again, layout = int(usual) if steps is None else steps, name in learned, LAYOUTS[backbone]
        if again and not steps:
            return
        gathered = [gather(dataset, background, layout) for dataset in datasets]
        subjects = [one for own, _ in gathered for one in own]
        backdrops = [one for _, own in gathered for one in own]
        augmenter = Augmenter(subjects, backdrops, skeleton, layout, mix, settings.seed + again)
        weights = weights_of(learned[name].tobytes()) if again else None
        with torch.random.fork_rng():
            torch.manual_seed(augmenter.seed)
            graph = fit(augmenter, round(_AGAIN * steps) if again else steps, weights)
        learned[name] = np.frombuffer(graph, np.uint8)

    tuning, keeps_head = chosen.start == "shipped", chosen.backbone != "resnet18"
    afresh = not tuning and "graph" not in learned
    if afresh and chosen.steps == 0:
        raise InputError(
            "network.steps: a network that starts from ImageNet needs some training, not 0 steps"
        )
    if keeps_head or afresh:
        name: Backbone = chosen.backbone if keeps_head else "dinov2-base"
        backbone = load_dino(name, chosen.backbone_folder)
        train(
            "head", partial(_head, backbone), name, _CROPS, chosen.head_steps, np.clip(8 * people, 400, 3200)
        )
    fit = partial(_tuned, tuning)
    if afresh:
        head = AccurateNetwork(skeleton, backbone.channels)
        _restore(head, weights_of((learned["head"] if keeps_head else learned.pop("head")).tobytes()))
        fit = partial(_taught, Teacher(backbone, head, LAYOUTS[name].person), chosen.imagenet_folder)
    usual = np.clip(4 * people, 200, 3000) if tuning else np.clip(10 * people, 500, 10_000)
    train("graph", fit, "resnet18", _GENTLE if tuning else Mix(), chosen.steps, usual)
    return {"own_sides": np.array(any(dataset.sides == "body" for dataset in datasets))} | learned


def _tuned(from_shipped: bool, augmenter: Augmenter, steps: int, weights: Weights | None) -> bytes:
    """The small network, from these weights or else the shipped ones."""
    skeleton = augmenter.skeleton
    network = FastNetwork(skeleton)
    start = weights or _shipped_weights(network, skeleton)
    _restore(network, start)
    fit_fast(network, augmenter, steps, 0.003 if weights is None else 0.0015)
    if from_shipped and set(_outputs(skeleton)["limbs"]) <= set(_outputs(HUMAN)["limbs"]):
        # A few labels show few poses, and weights part of the way back remember the others.
        back = 1 / (1 + (len(augmenter.subjects) / _HALFWAY) ** 0.5)
        network.load_state_dict(
            {name: one.lerp(start[name], back) for name, one in network.state_dict().items()}
        )
    return _packed(network, augmenter)


def _taught(teacher: Teacher, folder: str | None, augmenter: Augmenter, steps: int, _: object) -> bytes:
    """The small network, from ImageNet's weights."""
    network = FastNetwork(augmenter.skeleton)
    network.start_from_imagenet(pretrained("resnet18", folder))
    teach(augmenter.subjects, augmenter.backdrops, teacher)
    fit_fast(network, augmenter, steps - steps // 6, 0.007)
    # Once it knows whole people, the network learns those whom the picture cuts off.
    fit_fast(network, replace(augmenter, mix=_CUT_OFF, seed=augmenter.seed + 1), steps // 6, 0.003)
    return _packed(network, augmenter)


def _packed(network: FastNetwork, augmenter: Augmenter) -> bytes:
    """The network as a quantised graph."""
    batches = [batch["pixels"] for batch in islice(replace(augmenter).batches(2), 40)]
    return quantise(export(network, {"pixels": torch.from_numpy(batches[0])}), batches)


def _head(backbone: Dino, augmenter: Augmenter, steps: int, weights: Weights | None) -> bytes:
    network = AccurateNetwork(augmenter.skeleton, backbone.channels)
    if weights is not None:
        _restore(network, weights)
    fit_accurate(network, backbone, augmenter, steps, 0.03 if weights is None else 0.006)
    pixels = next(tensors(augmenter, 1))["pixels"]
    return export(network, {"pixels": pixels, "features": backbone(pixels).float()})


def _restore(network: nn.Module, weights: Weights) -> None:
    fold(network)
    network.load_state_dict(weights)


def shipped_network() -> Arrays:
    return inside("estimator/source/learned", read_archive(SHIPPED)[1])


def _shipped_weights(network: FastNetwork, skeleton: Skeleton) -> Weights:
    """The shipped weights, with new outputs for the joints and parts that its skeleton lacks."""
    weights = weights_of(shipped_network()["graph"].tobytes())
    for layer, own in _outputs(skeleton).items():
        theirs = _outputs(HUMAN)[layer]
        for name in (f"head.{layer}.weight", f"head.{layer}.bias"):
            shipped = dict(zip(theirs, weights[name].chunk(len(theirs))))
            fresh = network.get_parameter(name).detach().chunk(len(own))
            weights[name] = torch.cat([shipped.get(key, new) for key, new in zip(own, fresh)])
    return weights


def _outputs(skeleton: Skeleton) -> dict[str, tuple]:
    """What the maps of each last layer stand for."""
    parts = tuple((part.start, part.end) for part in skeleton.parts)
    return {"joints": skeleton.keypoints, "swaps": skeleton.keypoints, "limbs": parts}
