"""What the source `learned` stores, made from labelled people."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from pslib.appearance.learned_crop import LAYOUTS
from pslib.appearance.source import Arrays
from pslib.body.skeleton import HUMAN, Skeleton
from pslib.data.archive import SHIPPED, inside, read_archive
from pslib.data.dataset import Dataset
from pslib.settings import Settings
from pslib.settings_network import NetworkSettings
from pslib.training.augment import Augmenter, Mix
from pslib.training.backbones import load_dino, pretrained
from pslib.training.export import export, quantise, weights_of
from pslib.training.fitting import backbone_batches, fit_accurate, fit_fast, tensors
from pslib.training.networks import AccurateNetwork, FastNetwork, fold
from pslib.training.subjects import gather, teach

Weights = dict[str, Tensor]

# A person's own camera shows few surprises, and the shipped weights know those already.
_GENTLE = Mix(
    scene=0.15, any_way_up=0.03, new_backdrop=0.15, neighbour=0.2, occluder=0.2, cut_off=0.06, degrade=0.1
)
# The small network finds people for the head, which so needs no scenes.
_CROPS = Mix(scene=0, any_way_up=0.12, new_backdrop=0.2, occluder=0.2, cut_off=0.08, degrade=0.15)
_CUT_OFF = Mix(scene=0.3, close_up=0.3, cut_off=0.22, any_way_up=0.12)
_HALFWAY = 100  # with this many labels, fine-tuned weights go halfway back to where they started
_AGAIN = 0.4  # the share of the steps that a network gets when it has seen most of the people already
_MOST_KEPT = 14_000  # examples of the backbone's features, of 0.4 MB each


def learn_network(
    datasets: Sequence[Dataset],
    background: np.ndarray | None,
    settings: Settings,
    earlier: Arrays | None = None,
) -> Arrays:
    """Data sets share a skeleton, but may differ in their sides. `earlier` holds networks to go on from."""
    chosen, learned = settings.network, dict(earlier or {})
    people = sum(len(dataset.people) for dataset in datasets)
    tuning = chosen.start == "shipped"
    usual = np.clip(4 * people, 250, 3000) if tuning else np.clip(10 * people, 500, 10_000)
    plans = [("graph", _small, LAYOUTS["resnet18"], _GENTLE if tuning else Mix(), chosen.steps, usual)]
    if chosen.backbone == "dinov2":
        plans.append(
            ("head", _head, LAYOUTS["dinov2"], _CROPS, chosen.head_steps, np.clip(8 * people, 400, 4800))
        )
    for name, train, layout, mix, steps, usual in plans:
        steps, again = int(usual) if steps is None else steps, name in learned
        if again and not steps:
            continue
        gathered = [gather(dataset, background, layout) for dataset in datasets]
        subjects = [one for own, _ in gathered for one in own]
        backdrops = [one for _, own in gathered for one in own]
        augmenter = Augmenter(subjects, backdrops, datasets[0].skeleton, layout, mix, settings.seed + again)
        weights = weights_of(learned[name].tobytes()) if again else None
        with torch.random.fork_rng():
            torch.manual_seed(augmenter.seed)
            graph = train(augmenter, chosen, round(_AGAIN * steps) if again else steps, weights)
        learned[name] = np.frombuffer(graph, np.uint8)
    return {"own_sides": np.array(any(dataset.sides == "body" for dataset in datasets))} | learned


def _small(augmenter: Augmenter, settings: NetworkSettings, steps: int, weights: Weights | None) -> bytes:
    skeleton = augmenter.skeleton
    network = FastNetwork(skeleton)
    if weights is not None or settings.start == "shipped":
        start = weights or _shipped_weights(network, skeleton)
        _restore(network, start)
        fit_fast(network, tensors(augmenter), skeleton, steps, 0.003 if weights is None else 0.0015)
        if settings.start == "shipped" and set(_outputs(skeleton)["limbs"]) <= set(_outputs(HUMAN)["limbs"]):
            # A few labels show few poses, and weights part of the way back remember the others.
            back = 1 / (1 + (len(augmenter.subjects) / _HALFWAY) ** 0.5)
            network.load_state_dict(
                {name: one.lerp(start[name], back) for name, one in network.state_dict().items()}
            )
    else:
        network.start_from_imagenet(pretrained("resnet18", settings.imagenet_folder))
        teach(augmenter.subjects, augmenter.backdrops, load_dino(settings.backbone_folder))
        fit_fast(network, tensors(augmenter), skeleton, steps - steps // 6, 0.007)
        finish(network, augmenter, steps // 6)
    return packed(network, augmenter)


def finish(network: FastNetwork, augmenter: Augmenter, steps: int) -> None:
    """Once it knows whole people, the network learns those whom the picture cuts off."""
    torch.manual_seed(augmenter.seed + 1)
    fit_fast(
        network,
        tensors(replace(augmenter, mix=_CUT_OFF, seed=augmenter.seed + 1)),
        augmenter.skeleton,
        steps,
        0.003,
    )


def packed(network: FastNetwork, augmenter: Augmenter) -> bytes:
    """The network as a quantised graph."""
    batches = [batch["pixels"] for batch in islice(replace(augmenter).batches(2), 40)]
    return quantise(export(network, {"pixels": torch.from_numpy(batches[0])}), batches)


def _head(augmenter: Augmenter, settings: NetworkSettings, steps: int, weights: Weights | None) -> bytes:
    network = AccurateNetwork(augmenter.skeleton)
    if weights is not None:
        _restore(network, weights)
    kept = backbone_batches(load_dino(settings.backbone_folder), augmenter, min(5 * steps, _MOST_KEPT))
    fit_accurate(network, kept, augmenter.skeleton, steps, 0.015 if weights is None else 0.004)
    return export(network, {"pixels": kept[0]["pixels"], "features": kept[0]["features"].float()})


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
