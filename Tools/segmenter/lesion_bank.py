"""All lesions in flat tensors on one device, for batched interpolation."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from radiomics_outcome.core.arrays import Array

# The archive stores `(HU - HU_OFFSET) / HU_STEP` in one byte.
HU_OFFSET = -1024.0
HU_STEP = 8.0
_SURFACE_POINT_COUNT = 4096
_INTERIOR_POINT_COUNT = 128


class LesionBank:
    """The contents of the archive from `prepare.py`.

    Attributes:
        voxels: A row for each voxel of each crop: HU, mask, and HU with the lesion inpainted.
        offsets: The first row of each crop in `voxels`.
        shapes: The shape of each crop, with the slice axis first.
        spacings: The voxel spacing of each crop, in mm.
        surface_points: Centres of surface voxels of each mask, in mm from the crop's first voxel.
        interior_points: Centres of voxels that are at least 40% as deep as the deepest one.
        is_nodule: Whether each lesion is from `nodules`.
        is_training: Whether each lesion is for training, and not for validation.
    """

    def __init__(self, archive_path: Path, device: str) -> None:
        archive = dict(np.load(archive_path))
        rng = np.random.default_rng(0)
        offsets = np.r_[0, archive["shapes"].prod(axis=1).cumsum()]
        voxels, surface_points, interior_points = [], [], []
        for index, (shape, spacing) in enumerate(zip(archive["shapes"], archive["spacings"])):
            rows = slice(offsets[index], offsets[index + 1])
            hu = archive["levels"][rows].reshape(shape).astype(np.float32) * HU_STEP + HU_OFFSET
            mask = archive["masks"][rows].reshape(shape)
            background = _inpaint_lesion(hu, mask, rng) if archive["is_nodule"][index] else hu
            voxels.append(np.stack([hu, mask, background], -1, dtype=np.float16).reshape(-1, 3))
            depth = ndimage.distance_transform_edt(np.pad(mask, 1), spacing)[1:-1, 1:-1, 1:-1]
            surface = np.argwhere(mask & ~ndimage.binary_erosion(mask))
            extremes = surface[np.r_[surface.argmin(axis=0), surface.argmax(axis=0)]]
            surface = np.r_[extremes, rng.permutation(surface)]
            surface_points.append(np.resize(surface, (_SURFACE_POINT_COUNT, 3)) * spacing)
            interior = np.argwhere(depth >= 0.4 * depth.max())
            interior_points.append(rng.choice(interior, _INTERIOR_POINT_COUNT) * spacing)

        def to_tensor(values: object, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.as_tensor(np.asarray(values), dtype=dtype, device=device)

        self.voxels = to_tensor(np.concatenate(voxels), torch.float16)
        self.offsets = to_tensor(offsets[:-1], torch.int64)
        self.shapes = to_tensor(archive["shapes"], torch.int64)
        self.spacings = to_tensor(archive["spacings"])
        self.surface_points = to_tensor(surface_points)
        self.interior_points = to_tensor(interior_points)
        self.is_nodule = to_tensor(archive["is_nodule"], torch.bool)
        self.is_training = to_tensor(archive["is_training"], torch.bool)

    def interpolate(self, lesion_indices: Tensor, positions: Tensor) -> Tensor:
        """Interpolate `voxels` linearly at `positions`, a (batch, point, 3) tensor of indices."""
        shapes = self.shapes[lesion_indices, None]
        positions = positions.clamp(min=0).minimum(shapes - 1)
        lower = positions.long()
        corners = lower, (lower + 1).minimum(shapes - 1)
        weights = 1 - (positions - lower), positions - lower
        values = torch.zeros_like(positions)
        for k, j, i in product((0, 1), repeat=3):
            rows = corners[k][..., 0] * shapes[..., 1] + corners[j][..., 1]
            rows = rows * shapes[..., 2] + corners[i][..., 2] + self.offsets[lesion_indices, None]
            weight = weights[k][..., 0] * weights[j][..., 1] * weights[i][..., 2]
            values += weight[..., None] * self.voxels[rows]
        return values


def _inpaint_lesion(hu: Array, mask: Array, rng: np.random.Generator) -> Array:
    """Replace the dilated `mask` with a smooth continuation of its surroundings, plus noise."""
    is_replaced = ndimage.binary_dilation(mask, np.ones((3, 3, 3)), iterations=2)
    if is_replaced.all():
        return np.full_like(hu, -850)
    nearest = ndimage.distance_transform_edt(
        is_replaced, return_distances=False, return_indices=True
    )
    filled = ndimage.gaussian_filter(hu[tuple(nearest)], (0, 1.5, 1.5))
    noise = ndimage.gaussian_filter(rng.normal(0, 90, hu.shape), (0, 0.7, 0.7))
    return np.where(is_replaced, filled + noise, hu)
