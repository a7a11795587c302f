"""One training loop, and how each recipe feeds it."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor
from tqdm import tqdm

from pslib.body.skeleton import Skeleton
from pslib.training.augment import Augmenter
from pslib.training.backbones import Dino
from pslib.training.losses import taught_loss, total_loss
from pslib.training.networks import AccurateNetwork, FastNetwork, Pupil
from pslib.training.optimiser import Batch, optimise

BATCH = 24
_TEACHING = 3.0  # the weight of the teacher's features beside the labels


def tensors(augmenter: Augmenter, size: int = BATCH) -> Iterator[Batch]:
    for batch in augmenter.batches(size):
        yield {name: torch.from_numpy(values) for name, values in batch.items()}


def fit_fast(
    network: FastNetwork,
    batches: Iterator[Batch],
    skeleton: Skeleton,
    steps: int,
    rate: float,
) -> None:
    pupil = Pupil()

    def loss(batch: Batch) -> Tensor:
        features = network.trunk(batch["pixels"])
        value = total_loss(network.head(*features), batch, skeleton)
        return (
            value + _TEACHING * taught_loss(pupil(*features), batch["taught"]) if "taught" in batch else value
        )

    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rates = dict.fromkeys([network.layer2, network.layer3], rate) | {network.glance: rate / 10}
    optimise(rates | dict.fromkeys([network.head, pupil], 2 * rate), loss, batches, steps)


def backbone_batches(backbone: Dino, augmenter: Augmenter, examples: int) -> list[Batch]:
    """The backbone costs twenty times what the head does, so it sees each example once: 0.3 MB to keep."""
    count = max(examples // 4, 1)
    return [
        batch | {"features": backbone(batch["pixels"]).to(torch.float8_e4m3fn)}
        for batch in tqdm(islice(tensors(augmenter, 4), count), "backbone", count, disable=None, leave=False)
    ]


def fit_accurate(
    network: AccurateNetwork, kept: list[Batch], skeleton: Skeleton, steps: int, rate: float
) -> None:
    shapes = [batch["pixels"].shape for batch in kept]
    alike = {shape: [one for one in kept if one["pixels"].shape == shape] for shape in set(shapes)}
    # A table turns eight-bit floats back faster than torch's own cast does.
    table = torch.arange(256, dtype=torch.uint8).view(torch.float8_e4m3fn).float().numpy()

    def batches() -> Iterator[Batch]:
        while True:
            group = alike[shapes[torch.randint(len(shapes), ())]]
            chosen = [group[index] for index in torch.randint(len(group), (BATCH // 4,))]
            yield {name: torch.cat([one[name] for one in chosen]) for name in chosen[0]}

    def loss(batch: Batch) -> Tensor:
        features = torch.from_numpy(table.take(batch["features"].view(torch.uint8).numpy()))
        return total_loss(network(batch["pixels"], features), batch, skeleton)

    optimise({network: rate}, loss, batches(), steps)
