"""Huynh's augmentation: random rotations, zooms, shifts and flips."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from ..core.arrays import FloatArray

_MAX_ROTATION_DEGREES = 15
_MAX_ZOOM = 0.1
_MAX_SHIFT_VOXELS = 5
_ROTATION_PROBABILITY = 0.2
_ZOOM_PROBABILITY = 0.2
_SHIFT_PROBABILITY = 0.1
_FLIP_PROBABILITY = 0.5


def draw_affine_transform(random: np.random.Generator) -> tuple[FloatArray, FloatArray]:
    """Return a random matrix and shift, in voxels about the crop's centre."""
    axis = np.eye(3)[random.integers(3)]
    rotation_vector = axis * random.uniform(-_MAX_ROTATION_DEGREES, _MAX_ROTATION_DEGREES)
    rotation_vector *= random.random() < _ROTATION_PROBABILITY
    matrix = Rotation.from_rotvec(rotation_vector, degrees=True).as_matrix()
    zoom = 1 + random.uniform(-_MAX_ZOOM, _MAX_ZOOM) * (random.random() < _ZOOM_PROBABILITY)
    shift = random.uniform(-_MAX_SHIFT_VOXELS, _MAX_SHIFT_VOXELS, 3)
    shift *= random.random() < _SHIFT_PROBABILITY
    return matrix / zoom, shift


def apply_affine_transform(
    crop: Tensor, image_count: int, matrix: FloatArray, shift: FloatArray
) -> Tensor:
    """Resample `crop`, reading the voxel at position p from `matrix @ p + shift`.

    The channels after the first `image_count` are masks, and stay binary.
    """
    if np.array_equal(matrix, np.eye(3)) and not shift.any():
        return crop
    # torch normalises each axis to [-1, 1], and lists the axes in reverse order.
    half_size = np.array(crop.shape[1:]) / 2
    normalised = np.column_stack(
        [(matrix * half_size / half_size[:, None])[::-1, ::-1], (shift / half_size)[::-1]]
    )
    theta = torch.as_tensor(normalised[None], dtype=crop.dtype).to(crop.device, non_blocking=True)
    grid = affine_grid(theta, [1, *crop.shape], align_corners=False)
    resampled = grid_sample(crop[None], grid, align_corners=False)[0]
    resampled[image_count:] = resampled[image_count:] >= 0.5
    return resampled


def augment_crop(
    crop: Tensor, image_count: int, flip_axis: int, random: np.random.Generator
) -> Tensor:
    """Apply a random affine transform to `crop`, and a random flip of the spatial `flip_axis`."""
    crop = apply_affine_transform(crop, image_count, *draw_affine_transform(random))
    return crop.flip(1 + flip_axis) if random.random() < _FLIP_PROBABILITY else crop
