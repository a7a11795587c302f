"""One training loop, and how each recipe feeds it."""

from collections import deque
from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor
from tqdm import tqdm

from pslib.training.augment import Augmenter
from pslib.training.backbones import HALF, Dino
from pslib.training.losses import taught_loss, total_loss
from pslib.training.networks import AccurateNetwork, FastNetwork, Pupil
from pslib.training.optimiser import Batch, optimise

BATCH = 24
_TEACHING = 3.0  # the weight of the teacher's features beside the labels
_REPLAYS = 8  # steps in which the head sees each example
_MOST_KEPT = 6000  # examples, of about 1 MB each


def tensors(augmenter: Augmenter, size: int = BATCH) -> Iterator[Batch]:
    for batch in augmenter.batches(size):
        yield {name: torch.from_numpy(values) for name, values in batch.items()}


def fit_fast(network: FastNetwork, augmenter: Augmenter, steps: int, rate: float) -> None:
    pupil = Pupil()

    def loss(batch: Batch) -> Tensor:
        features = network.trunk(batch["pixels"])
        value = total_loss(network.head(*features), batch, augmenter.skeleton)
        return (
            value + _TEACHING * taught_loss(pupil(*features), batch["taught"]) if "taught" in batch else value
        )

    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    rates = dict.fromkeys([network.layer2, network.layer3], rate) | {network.glance: rate / 10}
    optimise(rates | dict.fromkeys([network.head, pupil], 2 * rate), loss, tensors(augmenter), steps)


def fit_accurate(
    network: AccurateNetwork, backbone: Dino, augmenter: Augmenter, steps: int, rate: float
) -> None:
    # A table turns eight-bit floats back faster than torch's own cast does.
    table = torch.arange(256, dtype=torch.uint8).view(torch.float8_e4m3fn).to(backbone.dtype)
    bits = table.view(torch.int16 if HALF else torch.int32).numpy()

    def loss(batch: Batch) -> Tensor:
        features = torch.from_numpy(bits.take(batch["features"].view(torch.uint8).numpy())).view(table.dtype)
        return total_loss(network(batch["pixels"], features), batch, augmenter.skeleton)

    optimise({network: rate}, loss, _replayed(backbone, augmenter, steps), steps)


def _replayed(backbone: Dino, augmenter: Augmenter, steps: int) -> Iterator[Batch]:
    """The backbone costs twenty times what the head does, so its work on an example serves several steps.

    Examples are kept in fours. When there are too many to keep, new ones push the oldest out.
    """
    fresh = (
        four | {"features": backbone(four["pixels"]).to(torch.float8_e4m3fn)}
        for four in tensors(augmenter, 4)
    )
    count = max(steps * BATCH // (4 * _REPLAYS), 1)
    first = min(count, _MOST_KEPT // 4)
    kept = deque(tqdm(islice(fresh, first), "backbone", first, disable=None, leave=False), first)
    while True:
        if torch.rand(()) * steps < count - first:
            kept.append(next(fresh))
        shape = kept[torch.randint(first, ())]["pixels"].shape
        alike = [four for four in kept if four["pixels"].shape == shape]
        chosen = [alike[index] for index in torch.randint(len(alike), (BATCH // 4,))]
        yield {name: torch.cat([four[name] for four in chosen]) for name in chosen[0]}
