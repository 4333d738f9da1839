"""VarGrad (Adebayo et al., 2018): the variance of the gradient of a network's probability."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from scipy.ndimage import uniform_filter
from torch import nn

from ..core.arrays import Array
from .training_loop import select_device

_NOISE_DEVIATION = 0.05
_THRESHOLD_PERCENTILE = 95
# No shift, and shifts of 1 to 5 voxels along each non-empty set of axes.
SHIFTS = [(0, 0, 0)] + [
    tuple(distance * component for component in direction)
    for distance in range(1, 6)
    for direction in list(product((0, 1), repeat=3))[1:]
]


def compute_gradient_variance(
    members: Sequence[nn.Module], crop: Array, progress: Callable[[int, int], None]
) -> Array:
    """Return the variance of the gradient over noisy, shifted copies of `crop`.

    Args:
        members: Networks in eval mode. The gradient is that of their mean probability.
        crop: Of shape (channel, z, y, x), which is also the shape of the result.
        progress: Called with the number of finished copies and their total.
    """
    device, generator = select_device(), torch.Generator().manual_seed(0)
    original = torch.from_numpy(crop).float()
    # Near a probability of 0 or 1, the squared gradients would underflow in float32.
    mean, sum_of_squares = torch.zeros(2, *crop.shape, dtype=torch.float64, device=device)
    for sample_count, shift in enumerate(SHIFTS, 1):
        noisy = original + _NOISE_DEVIATION * torch.randn(crop.shape, generator=generator)
        batch = noisy.roll(shift, (1, 2, 3))[None].to(device).requires_grad_()
        for member in members:
            score = member.to(device).requires_grad_(False)(batch).double()
            (torch.sigmoid(score).sum() / len(members)).backward()
        gradient = batch.grad[0].roll([-distance for distance in shift], (1, 2, 3))
        # Welford's update.
        difference = gradient - mean
        mean += difference / sample_count
        sum_of_squares += difference * (gradient - mean)
        progress(sample_count, len(SHIFTS))
    return np.asarray((sum_of_squares / len(SHIFTS)).cpu().numpy())


def normalise_attention_map(variance: Array) -> Array:
    """Smooth `variance`, and scale it so that its 95th percentile is 0 and its maximum is 1."""
    smoothed = uniform_filter(uniform_filter(variance, 3), 3)
    threshold = np.percentile(smoothed, _THRESHOLD_PERCENTILE)
    scaled = (smoothed - threshold) / ((smoothed.max() - threshold) or 1)
    return np.asarray(np.clip(scaled, 0, 1), np.float32)
