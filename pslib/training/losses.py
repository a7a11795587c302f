"""What the maps should be. Positions are in cells, and whatever has no label (NaN) is left out."""

import torch
from torch import Tensor
from torch.nn import functional

from pslib.appearance.learned_crop import DIRECTIONS, NOBODY
from pslib.body.skeleton import Skeleton
from pslib.training.networks import Outputs


def total_loss(outputs: Outputs, batch: dict[str, Tensor], skeleton: Skeleton) -> Tensor:
    joints, limbs, swaps, people = (one.float() for one in outputs)
    keypoints = batch["keypoints"]
    starts, ends = (torch.from_numpy(one) for one in skeleton.segments(keypoints.numpy()))
    return (
        joint_loss(joints, keypoints)
        + 0.5 * limb_loss(limbs, starts, ends)
        + 0.5 * swap_loss(swaps, keypoints, batch["swaps"])
        + 0.5 * people_loss(people, batch["boxes"], batch["sure"])
    )


def _bumps(points: Tensor, rows: int, columns: int, spread: float) -> tuple[Tensor, Tensor]:
    """(..., 2) points -> (..., rows, columns) normal bumps that sum to 1, and which points are on the map."""
    inside = ((points > -1) & (points < torch.tensor([columns, rows]))).all(-1)
    x, y = points.nan_to_num().unsqueeze(-1).unbind(-2)
    across = (-0.5 * ((torch.arange(columns) - x) / spread) ** 2).clamp(min=-25).softmax(-1)
    down = (-0.5 * ((torch.arange(rows) - y) / spread) ** 2).clamp(min=-25).softmax(-1)
    return down[..., None] * across[..., None, :], inside


def _mean(values: Tensor, counted: Tensor) -> Tensor:
    return (values * counted).sum() / counted.sum().clamp(min=1)


def joint_loss(logits: Tensor, keypoints: Tensor) -> Tensor:
    """Cross entropy of a softmax over each map, which makes the map a distribution of the joint's place."""
    wanted, inside = _bumps(2 * keypoints + 0.5, logits.shape[2], logits.shape[3], 0.7)
    return _mean(-(wanted.flatten(2) * logits.flatten(2).log_softmax(2)).sum(2), inside)


def limb_loss(logits: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    """Likewise over each part's midpoint and direction."""
    places, inside = _bumps((starts + ends) / 2, logits.shape[2], logits.shape[3], 0.5)
    x, y = (ends - starts).nan_to_num().unbind(-1)
    turns = torch.atan2(y, x)[..., None] - torch.arange(DIRECTIONS) * (2 * torch.pi / DIRECTIONS)
    logs = logits.contiguous().view(*inside.shape, -1).log_softmax(2).view(*inside.shape, DIRECTIONS, -1)
    along = (logs * places.flatten(2)[:, :, None]).sum(3)
    return _mean(-(along * (20 * turns.cos()).softmax(2)).sum(2), inside)


def swap_loss(logits: Tensor, keypoints: Tensor, swaps: Tensor) -> Tensor:
    places, inside = _bumps(keypoints, logits.shape[2], logits.shape[3], 0.6)
    there = (logits * places).sum((2, 3))
    losses = functional.binary_cross_entropy_with_logits(there, swaps.nan_to_num(), reduction="none")
    return _mean(losses, inside & swaps.isfinite())


def people_loss(maps: Tensor, boxes: Tensor, sure: Tensor) -> Tensor:
    """A focal loss on a bump at each person's centre (Li et al., 2020), and their box's error under it."""
    rows, columns = maps.shape[2:]
    cells = torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"))
    centres, sides = boxes.nan_to_num(-99.0)[..., None, None].split(2, dim=2)
    sides = sides.abs().clamp(max=30)
    size = sides.amax(2, keepdim=True)
    offsets = centres - cells  # (N, people, 2, rows, columns)
    beyond_cell = (offsets.abs() - 0.4).clamp(min=0)
    bumps = (-0.5 * ((beyond_cell / (0.05 * (sides + size))) ** 2).sum(2)).clamp(min=-20).exp()
    wanted, nearest = bumps.max(1)
    logits = maps[:, 0] - NOBODY
    weights = torch.where(wanted > 0.01, 1, sure) * (logits.sigmoid() - wanted) ** 2
    presence = functional.binary_cross_entropy_with_logits(logits, wanted, weights.detach(), reduction="sum")
    errors = (maps[:, None, 1:3] - offsets).abs() / size * 2 + (maps[:, None, 3:] + 2 - sides.log()).abs() * (
        sides / size
    ).sqrt()
    owned = bumps * (bumps > 0.2) * (nearest[:, None] == torch.arange(boxes.shape[1])[:, None, None])
    shares = owned / owned.sum((2, 3), keepdim=True).clamp(min=1)
    return (presence + 3 * (errors.sum(2) * shares).sum()) / len(maps)


def taught_loss(predicted: Tensor, taught: Tensor) -> Tensor:
    """The squared distance from the teacher's features, whose last channel is each cell's weight."""
    wanted, weights = taught[..., :-1], taught[..., -1]
    return _mean((predicted.float().permute(0, 2, 3, 1) - wanted).square().mean(3), weights)
