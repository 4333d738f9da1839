"""The prompted 3D U-Net."""

from collections.abc import Sequence
from fnmatch import fnmatch
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from radiomics_outcome.segmentation.lung_ct_inputs import PATCH_SIZE, PromptKind

_CONDITION_SIZE = 32
# Batches on a CPU are small, so the normalisation statistics average over many of them.
_MOMENTUM = 0.02
# Centre and half-width in HU: lung, soft tissue, and the whole range.
_WINDOWS = ((-600, 400), (40, 160), (0, 1000))


def _build_convolution(input_count: int, output_count: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv3d(input_count, output_count, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm3d(output_count, momentum=_MOMENTUM), nn.ReLU())


class PromptedUNet(nn.Module):  # type: ignore[misc]
    """A U-Net with additive skips, whose channels are scaled by the prompt's kind and size.

    The convolutions run at half resolution and below. Full resolution comes from the head, which
    predicts a smooth linear function of the windowed intensities, plus an offset for each voxel.

    Args:
        channel_counts: The number of channels at each level.
    """

    def __init__(self, channel_counts: Sequence[int]) -> None:
        super().__init__()
        first_count, last_count = channel_counts[0], channel_counts[-1]
        steps = torch.linspace(-1, 1, PATCH_SIZE // 2)
        distances = torch.stack(torch.meshgrid(steps, steps, steps, indexing="ij")).abs()
        radius_squared = distances.square().sum(dim=0, keepdim=True)
        positions = torch.cat([distances, radius_squared, (-20 * radius_squared).exp()])
        self.register_buffer("positions", positions[None], persistent=False)
        self.condition = nn.Sequential(nn.Linear(3 + len(PromptKind), _CONDITION_SIZE), nn.ReLU())
        self.gains = nn.ModuleList(nn.Linear(_CONDITION_SIZE, count) for count in channel_counts)
        self.stem = nn.Conv3d(len(_WINDOWS), first_count, 2, stride=2)
        self.position_embedding = nn.Conv3d(len(positions), first_count, 1)
        self.entries = nn.ModuleList(
            [nn.Sequential(nn.BatchNorm3d(first_count, momentum=_MOMENTUM), nn.ReLU())]
        )
        self.entries.extend(_build_convolution(*counts, 2) for counts in pairwise(channel_counts))
        self.encoders = nn.ModuleList(_build_convolution(count, count) for count in channel_counts)
        self.bottleneck = _build_convolution(last_count, last_count)
        self.reductions = nn.ModuleList(
            nn.Conv3d(coarse_count, fine_count, 1)
            for fine_count, coarse_count in pairwise(channel_counts)
        )
        self.decoders = nn.ModuleList(
            nn.Sequential(_build_convolution(count, count), _build_convolution(count, count))
            for count in channel_counts[:-1]
        )
        self.coefficients = nn.Conv3d(first_count, 1 + len(_WINDOWS), 1)
        self.offsets = nn.ConvTranspose3d(first_count, 1, 2, stride=2)
        nn.init.zeros_(self.offsets.weight)

    def forward(self, hu: Tensor, sides_mm: Tensor, prompt_kind: Tensor) -> Tensor:
        """Return the lesion's logits on the patch.

        Args:
            hu: Patches of shape (batch, 1, 32, 32, 32), in Hounsfield units.
            sides_mm: The sides of each field of view, of shape (batch, 3).
            prompt_kind: The one-hot `PromptKind`, of shape (batch, 3).
        """
        windows = torch.cat([((hu - level) / scale).clamp(-1, 1) for level, scale in _WINDOWS], 1)
        features = self.stem(windows) + self.position_embedding(self.positions)
        features = features.contiguous(memory_format=torch.channels_last_3d)
        condition = self.condition(torch.cat([(sides_mm / 35).log(), prompt_kind], dim=1))
        skips = []
        for entry, gain, encoder in zip(self.entries, self.gains, self.encoders):
            features = entry(features)
            features = encoder(features * (2 * gain(condition).sigmoid())[..., None, None, None])
            skips.append(features)
        features = features + self.bottleneck(functional.dropout3d(features, 0.1, self.training))
        for level in reversed(range(len(self.decoders))):
            upsampled = functional.interpolate(self.reductions[level](features), scale_factor=2.0)
            features = self.decoders[level](upsampled + skips[level])
        coefficients = 3 * self.coefficients(features).float().contiguous()
        coefficients = functional.interpolate(coefficients, scale_factor=2.0, mode="trilinear")
        linear_term = (coefficients[:, 1:] * windows).sum(dim=1, keepdim=True)
        return coefficients[:, :1] + linear_term + self.offsets(features)


def load_network(weights_path: Path) -> PromptedUNet:
    """Return the network, on the CPU, whose weights `train.py` saved at `weights_path`."""
    weights = torch.load(weights_path, "cpu", weights_only=True)
    gain_biases = [values for name, values in weights.items() if fnmatch(name, "gains.*.bias")]
    network = PromptedUNet([len(values) for values in gain_biases])
    network.load_state_dict(weights)
    return network
