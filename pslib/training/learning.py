"""What the source `learned` stores, made from labelled people."""

from collections.abc import Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from pslib.appearance.learned_crop import LAYOUTS
from pslib.appearance.source import Arrays
from pslib.body.skeleton import Skeleton
from pslib.data.archive import SHIPPED, read_archive
from pslib.data.dataset import Dataset
from pslib.settings import Settings
from pslib.training.augment import Augmenter, Mix
from pslib.training.backbones import load_dino, pretrained
from pslib.training.export import export, quantise, weights_of
from pslib.training.fitting import backbone_batches, fit_accurate, fit_fast, tensors
from pslib.training.networks import AccurateNetwork, FastNetwork, fold
from pslib.training.subjects import gather, teach

# A person's own camera shows few surprises, and the shipped weights know those already.
_GENTLE = Mix(
    scene=0.15, any_way_up=0.03, new_backdrop=0.15, neighbour=0.2, occluder=0.2, cut_off=0.06, degrade=0.1
)
_AGAIN = 0.4  # the share of the steps that a network gets when it has seen most of the people already


def learn_network(
    datasets: Sequence[Dataset],
    background: np.ndarray | None,
    settings: Settings,
    earlier: Arrays | None = None,
) -> Arrays:
    """Data sets share a skeleton, but may differ in their sides. `earlier` is a network to go on from."""
    chosen, skeleton = settings.network, datasets[0].skeleton
    if earlier is not None and chosen.steps == 0:
        return earlier
    gathered = [gather(dataset, background, LAYOUTS[chosen.backbone]) for dataset in datasets]
    subjects, backdrops = ([patch for pair in gathered for patch in pair[side]] for side in (0, 1))
    tuning = chosen.backbone == "resnet18" and chosen.start == "shipped"
    steps = int(np.clip(4 * len(subjects), 250, 3000)) if chosen.steps is None else chosen.steps
    steps = steps if earlier is None else round(_AGAIN * steps)
    mix, seed = _GENTLE if tuning else Mix(), settings.seed + (earlier is not None)
    augmenter = Augmenter(subjects, backdrops, skeleton, LAYOUTS[chosen.backbone], mix, seed)
    weights = None if earlier is None else weights_of(earlier["graph"].tobytes())
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        graph = (_fast if chosen.backbone == "resnet18" else _accurate)(augmenter, settings, steps, weights)
    own_sides = any(dataset.sides == "body" for dataset in datasets)
    return {"graph": np.frombuffer(graph, np.uint8), "own_sides": np.array(own_sides)}


def _fast(augmenter: Augmenter, settings: Settings, steps: int, weights: dict[str, Tensor] | None) -> bytes:
    skeleton = augmenter.skeleton
    network = FastNetwork(skeleton)
    if weights is not None:
        _restore(network, weights)
        rates = 0.0015, 0.003
    elif settings.network.start == "shipped":
        _restore(network, _shipped_weights(network, skeleton))
        rates = 0.003, 0.006
    else:
        network.start_from_imagenet(pretrained("resnet18", settings.network.backbone_folder))
        teach(augmenter.subjects, augmenter.backdrops, load_dino())
        rates = 0.007, 0.014
    fit_fast(network, tensors(augmenter), skeleton, steps, *rates)
    return packed(network, augmenter)


def packed(network: FastNetwork, augmenter: Augmenter) -> bytes:
    """The network as a quantised graph."""
    batches = [batch["pixels"] for batch in islice(augmenter.afresh().batches(2), 40)]
    return quantise(export(network, {"pixels": torch.from_numpy(batches[0])}), batches)


def _accurate(
    augmenter: Augmenter, settings: Settings, steps: int, weights: dict[str, Tensor] | None
) -> bytes:
    network = AccurateNetwork(augmenter.skeleton)
    if weights is not None:
        _restore(network, weights)
    kept = backbone_batches(load_dino(settings.network.backbone_folder), augmenter, min(5 * steps, 16_000))
    fit_accurate(network, kept, augmenter.skeleton, steps, 0.015 if weights is None else 0.004)
    return export(network, {"pixels": kept[0]["pixels"], "features": kept[0]["features"].float()})


def _restore(network: nn.Module, weights: dict[str, Tensor]) -> None:
    fold(network)
    network.load_state_dict(weights)


def _shipped_weights(network: FastNetwork, skeleton: Skeleton) -> dict[str, Tensor]:
    """The shipped weights, with new outputs for the joints and parts that its skeleton lacks."""
    header, arrays = read_archive(SHIPPED)
    weights, known = (
        weights_of(arrays["estimator/source/learned/graph"].tobytes()),
        Skeleton(**header["skeleton"]),
    )
    joints = skeleton.keypoints, known.keypoints
    parts = tuple([(part.start, part.end) for part in one.parts] for one in (skeleton, known))
    for layer, (own, theirs) in {"joints": joints, "swaps": joints, "limbs": parts}.items():
        for name in (f"head.{layer}.weight", f"head.{layer}.bias"):
            shipped = dict(zip(theirs, weights[name].chunk(len(theirs))))
            fresh = network.get_parameter(name).detach().chunk(len(own))
            weights[name] = torch.cat([shipped.get(key, new) for key, new in zip(own, fresh)])
    return weights
