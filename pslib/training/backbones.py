"""Pretrained weights from the model hub or a user's folder, and the frozen DINOv2 backbone."""

from functools import cache
from pathlib import Path

import numpy as np
import pooch
import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from pslib.errors import InputError
from pslib.settings import Backbone

WEIGHTS_FILE = "model.safetensors"
PUBLISHED: dict[Backbone, tuple[str, str]] = {  # repository and SHA-256
    "resnet18": ("timm/resnet18.a1_in1k", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"),
    "dinov2-small": (
        "facebook/dinov2-small",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    "dinov2-base": (
        "facebook/dinov2-base",
        "d73036b56966966d07975d696bde331762f37297e2f095de8cea0040c3aa0841",
    ),
}
_WIDTHS: dict[Backbone, int] = {"dinov2-small": 384, "dinov2-base": 768}
IMAGENET_MEAN, IMAGENET_SPREAD = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)
# bfloat16 is five times as fast as float32 where the processor has it, and far slower where it does not.
HALF = torch.cpu._is_avx512_bf16_supported()


def pretrained(backbone: Backbone, folder: str | None = None) -> dict[str, Tensor]:
    """The weights in `folder`, or else the published ones, checked against their checksum."""
    repository, checksum = PUBLISHED[backbone]
    if folder is not None:
        path = Path(folder).expanduser() / WEIGHTS_FILE
    else:
        path = _download(repository, "imagenet" if backbone == "resnet18" else "backbone")
        if pooch.file_hash(str(path)) != checksum:
            raise InputError(f"{path}: not the recorded weights of {repository}; delete it and try again")
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights of {repository} ({error})") from error


def _download(repository: str, setting: str) -> Path:
    try:
        return Path(hf_hub_download(repository, WEIGHTS_FILE))
    except OSError as error:
        raise InputError(
            f"cannot download {repository}; put its {WEIGHTS_FILE} in a folder and name that in the "
            f"setting network.{setting}_folder"
        ) from error


class Dino(nn.Module):
    """DINOv2 (Oquab et al., 2023) on torch's own fused transformer layers."""

    PATCH, TAPS = 14, (7, 9, 11)

    def __init__(self, weights: dict[str, Tensor], width: int) -> None:
        super().__init__()
        self.width, self.channels = width, len(self.TAPS) * width
        self.patches = nn.Conv2d(3, width, self.PATCH, self.PATCH)
        self.patches.load_state_dict(_under(weights, "embeddings.patch_embeddings.projection."))
        self.layers = nn.ModuleList(self._layer(_under(weights, f"encoder.layer.{n}.")) for n in range(12))
        self.dtype = torch.bfloat16 if HALF else torch.float32
        self.to(self.dtype).eval().requires_grad_(False)
        positions = weights["embeddings.position_embeddings"]
        self._first = (weights["embeddings.cls_token"] + positions[:, :1]).to(self.dtype)
        self._grid = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        self._positions = cache(self._resized_positions)

    def _layer(self, weights: dict[str, Tensor]) -> nn.Module:
        layer = nn.TransformerEncoderLayer(
            self.width, self.width // 64, 4 * self.width, 0.0, "gelu", 1e-6, batch_first=True, norm_first=True
        )
        state = {name: value for name, value in weights.items() if name.startswith("norm")}
        for kind, shape in (("weight", (-1, 1)), ("bias", (-1,))):
            first, second = (weights[f"layer_scale{n}.lambda1"].view(shape) for n in (1, 2))
            projections = [weights[f"attention.attention.{to}.{kind}"] for to in ("query", "key", "value")]
            state[f"self_attn.in_proj_{kind}"] = torch.cat(projections)
            state[f"self_attn.out_proj.{kind}"] = first * weights[f"attention.output.dense.{kind}"]
            state[f"linear1.{kind}"] = weights[f"mlp.fc1.{kind}"]
            state[f"linear2.{kind}"] = second * weights[f"mlp.fc2.{kind}"]
        layer.load_state_dict(state)
        return layer

    def _resized_positions(self, rows: int, columns: int) -> Tensor:
        grid = functional.interpolate(self._grid, (rows, columns), mode="bicubic")
        return grid.flatten(2).transpose(1, 2).to(self.dtype)

    @torch.no_grad()
    def forward(self, pixels: Tensor) -> Tensor:
        """(N, H, W, 3 or 4) uint8 -> (N, H / 14, W / 14, channels): three layers' tokens, each normalised."""
        rgb = (pixels[..., :3] - torch.tensor(IMAGENET_MEAN)) / torch.tensor(IMAGENET_SPREAD)
        patches = self.patches(rgb.permute(0, 3, 1, 2).to(self.dtype))
        tokens = patches.flatten(2).transpose(1, 2) + self._positions(*patches.shape[2:])
        tokens = torch.cat([self._first.expand(len(tokens), -1, -1), tokens], dim=1)
        taps = []
        for number, layer in enumerate(self.layers):
            tokens = layer(tokens)
            if number in self.TAPS:
                taps.append(functional.layer_norm(tokens[:, 1:], (self.width,)))
        return torch.cat(taps, dim=2).unflatten(1, patches.shape[2:])

    def features(self, pixels: np.ndarray) -> np.ndarray:
        return self(torch.from_numpy(pixels)).float().numpy()


@cache
def load_dino(backbone: Backbone, folder: str | None) -> Dino:
    weights = pretrained(backbone, folder)
    try:
        with torch.random.fork_rng():  # so that training does not depend on whether this is cached
            return Dino(weights, _WIDTHS[backbone])
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{folder}: these are not weights of {PUBLISHED[backbone][0]}") from error


def _under(weights: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in weights.items() if name.startswith(prefix)}
