"""The training loop: Muon (Jordan et al., 2024) for the hidden convolutions, and AdamW for the rest."""

from collections.abc import Callable, Iterator
from itertools import islice

import torch
from torch import Tensor, nn
from tqdm import tqdm

from pslib.training.backbones import HALF
from pslib.training.networks import Unit

Batch = dict[str, Tensor]
_ADAM_RATE = 0.25  # AdamW's rate over Muon's


class Muon(torch.optim.Optimizer):
    """Steps along the orthogonalised momentum. torch's own takes no convolutions.

    The rate is a share of each filter's length, which stays as it is. So one rate suits ImageNet's filters,
    new ones, and those with a batch norm folded in.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                filters, gradient = (one.permute(0, 2, 3, 1).flatten(1) for one in (weight, weight.grad))
                lengths = filters.norm(dim=1, keepdim=True)
                gradient = gradient * lengths
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                direction = _orthogonal(gradient.lerp_(momentum.lerp_(gradient, 0.1), 0.9))
                moved = torch.addcmul(filters, direction, -group["lr"] * lengths)
                moved *= lengths / moved.norm(dim=1, keepdim=True).clamp(min=1e-12)
                weight.permute(0, 2, 3, 1).copy_(moved.view(len(weight), *weight.shape[2:], -1))


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton–Schulz steps, which bring every singular value near to 1."""
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if HALF else torch.float32)
    for _ in range(4):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix.float()


def optimise(
    rates: dict[nn.Module, float], loss: Callable[[Batch], Tensor], batches: Iterator[Batch], steps: int
) -> None:
    """Train each module at its rate, which warms up and then falls in a straight line to nothing."""
    hidden, others = [], []
    for module, rate in rates.items():
        module.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        filters = {unit.conv.weight: None for unit in module.modules() if isinstance(unit, Unit)}
        hidden.append({"params": list(filters), "lr": rate})
        others.append(
            {"params": [one for one in module.parameters() if one not in filters], "lr": _ADAM_RATE * rate}
        )
    optimisers = [
        Muon(hidden, {}),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0.01, fused=True),
    ]
    warming = min(100, 1 + steps // 10)
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(one, lambda at: min((at + 1) / warming, 1 - at / max(steps, 1)))
        for one in optimisers
    ]
    for batch in tqdm(islice(batches, steps), "training", steps, unit="step", disable=None, leave=False):
        with torch.autocast("cpu", enabled=HALF):
            value = loss(batch)
        value.backward()
        for optimiser, schedule in zip(optimisers, schedules):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
    for module in rates:
        module.eval()
