"""The networks of the recipes `fast` and `accurate`: two trunks under one design of head."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from pslib.appearance.learned_crop import DIRECTIONS
from pslib.appearance.pixels import GREY
from pslib.body.skeleton import Skeleton
from pslib.training.backbones import IMAGENET_SPREAD

TAUGHT = 48  # channels of the teacher's features that `fast` learns to predict


class Outputs(NamedTuple):
    """Logits on a grid of h × w cells. Joints and limbs are those of the centred person, on picture sides."""

    joints: Tensor  # (N, K, 2h, 2w)
    limbs: Tensor  # (N, P × DIRECTIONS, h, w): a part's midpoint is here, and it points this way
    swaps: Tensor  # (N, K, h, w): a joint that is here has its twin's name on the person's own sides
    people: Tensor  # (N, 5, h, w): somebody's centre is here; the offset to it; log width and height in cells


class Unit(nn.Module):
    """A convolution and its batch norm."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs, momentum=0.03)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.conv(features))


def fold(network: nn.Module) -> None:
    """Merge each batch norm into its convolution."""
    for unit in network.modules():
        if isinstance(unit, Unit) and isinstance(unit.norm, nn.BatchNorm2d):
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv.eval(), unit.norm.eval()), nn.Identity()


class Block(nn.Module):
    """ResNet's basic block."""

    def __init__(self, inputs: int, outputs: int, dilation: int = 1) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = Unit(inputs, outputs, stride=stride, dilation=dilation)
        self.second = Unit(outputs, outputs)
        self.skip = Unit(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, features: Tensor) -> Tensor:
        return (self.second(self.first(features).relu_()) + self.skip(features)).relu_()


class Head(nn.Module):
    """From features for each cell (fine) and for each two by two cells (coarse) to the maps."""

    def __init__(self, skeleton: Skeleton, fine: int, coarse: int, width: int) -> None:
        super().__init__()
        self.narrow = Unit(coarse, 128, 1)
        self.near, self.far = Block(128, 128), Block(128, 128, dilation=2)
        self.whole = nn.Conv2d(128, 128, 1)
        self.up, self.across = Unit(128, width, 1), Unit(fine, width, 1)
        self.detail = Block(width, width)
        self.joints = nn.Conv2d(width, 4 * len(skeleton.keypoints), 1)
        self.limbs = nn.Conv2d(width, DIRECTIONS * len(skeleton.parts), 1)
        self.swaps = nn.Conv2d(width, len(skeleton.keypoints), 1)
        self.somebody, self.people = Unit(128, 64), nn.Conv2d(64, 4 * 5, 1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Outputs:
        near = self.near(self.narrow(coarse).relu_())
        # The person map branches off before anything is pooled, so that it works on a frame of any size.
        people = functional.pixel_shuffle(self.people(self.somebody(near).relu_()), 2)
        far = self.far(near + self.whole(functional.adaptive_avg_pool2d(near, 1)))
        cells = self.detail(
            (functional.interpolate(self.up(far), scale_factor=2) + self.across(fine)).relu_()
        )
        joints = functional.pixel_shuffle(self.joints(cells), 2)
        return Outputs(joints, self.limbs(cells), self.swaps(cells), people)


def _centred(pixels: Tensor) -> Tensor:
    return (pixels.permute(0, 3, 1, 2).float() - GREY) / 64


def _pooled(features: Tensor) -> Tensor:
    """ResNet's max pooling. Slices give the same, without the indices that take torch most of its time."""
    if torch.onnx.is_in_onnx_export():
        return functional.max_pool2d(features, 3, 2, 1)
    rows = torch.maximum(features[:, :, ::2], features[:, :, 1::2])
    rows[:, :, 1:].clamp_(min=features[:, :, 1:-1:2])
    pooled = torch.maximum(rows[..., ::2], rows[..., 1::2])
    pooled[..., 1:].clamp_(min=rows[..., 1:-1:2])
    return pooled


class FastNetwork(nn.Module):
    """ResNet-18 as far as its third stage, of which the first stays as ImageNet left it."""

    def __init__(self, skeleton: Skeleton) -> None:
        super().__init__()
        self.stem = Unit(4, 64, 7, 2)
        self.layer1 = nn.Sequential(Block(64, 64), Block(64, 64))
        self.layer2 = nn.Sequential(Block(64, 128), Block(128, 128))
        self.layer3 = nn.Sequential(Block(128, 256), Block(256, 256))
        self.glance = nn.Conv2d(4, 128, 8, 8)  # the foreground's way in, past the frozen layers
        self.head = Head(skeleton, 128, 256, 80)
        nn.init.zeros_(self.glance.weight)

    def trunk(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        centred = _centred(pixels)
        with torch.no_grad():
            early = self.layer1(_pooled(self.stem(centred).relu_()))
        fine = self.layer2(early) + self.glance(centred)
        return fine, self.layer3(fine)

    def forward(self, pixels: Tensor) -> Outputs:
        """(N, H, W, 4) uint8, with sides that divide by 16."""
        return self.head(*self.trunk(pixels))

    def start_from_imagenet(self, weights: dict[str, Tensor]) -> None:
        names = {"conv1": "first.conv", "bn1": "first.norm", "conv2": "second.conv", "bn2": "second.norm"}
        names |= {"downsample.0": "skip.conv", "downsample.1": "skip.norm"}
        state = {}
        for name, value in weights.items():
            for theirs, ours in names.items():
                name = name.replace(theirs, ours)
            state[name.replace("first", "stem") if name.startswith("first") else name] = value
        colours = state["stem.conv.weight"] * 64 / torch.tensor(IMAGENET_SPREAD).view(3, 1, 1)
        state["stem.conv.weight"] = functional.pad(colours, (0, 0, 0, 0, 0, 1))
        self.load_state_dict(state, strict=False)
        fold(self.stem)
        fold(self.layer1)


class Pupil(nn.Module):
    """Predicts the teacher's features from those of `fast`. It serves training alone."""

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(128, TAUGHT, 1), nn.Conv2d(256, 4 * TAUGHT, 1)

    def forward(self, fine: Tensor, coarse: Tensor) -> Tensor:
        return self.fine(fine) + functional.pixel_shuffle(self.coarse(coarse), 2)


class AccurateNetwork(nn.Module):
    """What `accurate` learns on top of the frozen backbone."""

    def __init__(self, skeleton: Skeleton, channels: int) -> None:
        super().__init__()
        self.tokens = Unit(channels, 192, 1)
        self.drop = nn.Dropout2d(0.15)
        self.glance = nn.Sequential(nn.Conv2d(4, 32, 7, 7), nn.ReLU(), nn.Conv2d(32, 192, 2, 2))
        self.head = Head(skeleton, 192, 192, 128)

    def forward(self, pixels: Tensor, features: Tensor) -> Outputs:
        """(N, H, W, 4) uint8, with sides that divide by 28, and the backbone's features of it."""
        fine = (self.tokens(self.drop(features.permute(0, 3, 1, 2))) + self.glance(_centred(pixels))).relu_()
        if self.training:  # with cells blanked at random, the head learns to read a joint from those round it
            fine = fine * functional.dropout(torch.ones_like(fine[:, :1]), 0.3)
        return self.head(fine, functional.avg_pool2d(fine, 2))
