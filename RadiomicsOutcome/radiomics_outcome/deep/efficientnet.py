"""Huynh's M5 to M7: EfficientNetV2 (Tan and Le, 2021) in three dimensions.

The attributes that hold layers name the weights in stored ONNX graphs, and must not be renamed.
"""

from math import ceil

import torch
from torch import Tensor, nn

# Expansion ratio, channels, blocks, the first block's stride, and whether it is Fused-MBConv.
_STAGES = (
    (1, 16, 1, 1, True),
    (4, 32, 2, 2, True),
    (4, 48, 2, 2, True),
    (4, 96, 3, 2, False),
    (6, 112, 5, 1, False),
    (6, 192, 8, 2, False),
)
# Width multiplier, depth multiplier and the head's dropout rate.
_BASE_ARCHITECTURES = {"b0": (1.0, 1.0, 0.2), "b1": (1.0, 1.1, 0.2), "b2": (1.1, 1.2, 0.3)}
_STEM_CHANNELS = 32
_HEAD_CHANNELS = 1280
_DROP_RATE_PER_BLOCK = 0.2 / sum(stage[2] for stage in _STAGES)


def _round_channels(channels: float) -> int:
    """Round to the nearest positive multiple of 8."""
    return max(int(channels + 4) // 8 * 8, 8)


def _build_convolution(
    in_channels: int,
    out_channels: int,
    kernel_size: int,
    stride: int = 1,
    groups: int = 1,
    has_activation: bool = True,
) -> nn.Module:
    padding = kernel_size // 2
    return nn.Sequential(
        nn.Conv3d(
            in_channels, out_channels, kernel_size, stride, padding, groups=groups, bias=False
        ),
        nn.BatchNorm3d(out_channels, eps=1e-3),
        nn.SiLU() if has_activation else nn.Identity(),
    )


class _SqueezeExcitation(nn.Module):
    def __init__(self, channels: int, squeezed_channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.Linear(channels, squeezed_channels),
            nn.SiLU(),
            nn.Linear(squeezed_channels, channels),
            nn.Sigmoid(),
        )

    def forward(self, feature_maps: Tensor) -> Tensor:
        return feature_maps * self.gate(feature_maps.mean(dim=(2, 3, 4)))[..., None, None, None]


def _build_block(
    in_channels: int, out_channels: int, expansion: int, stride: int, is_fused: bool
) -> nn.Module:
    if expansion == 1:
        return _build_convolution(in_channels, out_channels, 3, stride)
    channels = in_channels * expansion
    if is_fused:
        layers = [_build_convolution(in_channels, channels, 3, stride)]
    else:
        layers = [
            _build_convolution(in_channels, channels, 1),
            _build_convolution(channels, channels, 3, stride, groups=channels),
            _SqueezeExcitation(channels, max(in_channels // 4, 1)),
        ]
    projection = _build_convolution(channels, out_channels, 1, has_activation=False)
    return nn.Sequential(*layers, projection)


class _ResidualBlock(nn.Module):
    """With stochastic depth: in training, each patient skips `branch` with probability `drop_rate`."""

    def __init__(self, branch: nn.Module, drop_rate: float) -> None:
        super().__init__()
        self.branch = branch
        self.drop = nn.Dropout(drop_rate)

    def forward(self, feature_maps: Tensor) -> Tensor:
        residual = self.branch(feature_maps)
        if self.training:
            residual = residual * self.drop(torch.ones_like(residual[:, :1, :1, :1, :1]))
        return feature_maps + residual


class EfficientNet(nn.Module):
    """Maps crops to one column of log odds. It appends each image times each mask as a channel.

    Args:
        image_count: The number of image channels, which come first.
        mask_count: The number of mask channels.
        base: "b0", "b1" or "b2".
        width: A further multiplier of the channel counts, except the head's.
    """

    def __init__(self, image_count: int, mask_count: int, base: str, width: float) -> None:
        super().__init__()
        self.image_count = image_count
        base_width, base_depth, dropout_rate = _BASE_ARCHITECTURES[base]
        channels = _round_channels(_STEM_CHANNELS * base_width * width)
        input_channels = image_count + mask_count + image_count * mask_count
        stages = [_build_convolution(input_channels, channels, 3, 2)]
        block_count = 0
        for expansion, base_channels, base_block_count, stride, is_fused in _STAGES:
            in_channels, channels = channels, _round_channels(base_channels * base_width * width)
            stage = nn.Sequential(_build_block(in_channels, channels, expansion, stride, is_fused))
            for index in range(block_count + 1, block_count + ceil(base_block_count * base_depth)):
                branch = _build_block(channels, channels, expansion, 1, is_fused)
                stage.append(_ResidualBlock(branch, _DROP_RATE_PER_BLOCK * index))
            stages.append(stage)
            block_count += len(stage)
        head_channels = _round_channels(_HEAD_CHANNELS * base_width)
        self.stages = nn.Sequential(*stages, _build_convolution(channels, head_channels, 1))
        self.head = nn.Sequential(nn.Dropout(dropout_rate), nn.Linear(head_channels, 1))

    def extra_repr(self) -> str:
        return f"image_count={self.image_count}"

    def forward(self, crops: Tensor) -> Tensor:
        images, masks = crops[:, : self.image_count], crops[:, self.image_count :]
        masked_images = [images * masks[:, i : i + 1] for i in range(masks.shape[1])]
        feature_maps = self.stages(torch.cat([crops, *masked_images], dim=1))
        return self.head(feature_maps.mean(dim=(2, 3, 4)))
