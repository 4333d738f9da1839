"""Samples of a dose that are spread evenly over a region, whatever the grids of the two."""

from math import ceil

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.jit import compile_kernel
from .grid import Grid, make_slices, reorient_to_canonical

_MIN_SAMPLE_COUNT = 2**17
# The increments of an additive low-discrepancy sequence: inverse powers of the root of x^4 = x + 1.
_STEP_K, _STEP_J, _STEP_I = (1.2207440846057595**-power for power in (1, 2, 3))
# In voxels: absorbs the rounding of a region that ends on the face of the dose grid.
_EDGE_TOLERANCE = 1e-3


def sample_dose(dose: Array, dose_grid: Grid, mask: BoolArray, mask_grid: Grid) -> FloatArray:
    """Interpolate a dose trilinearly at points that each represent the same volume of a region.

    Every voxel of `mask` gets the same number of quasi-random points, in pairs that are symmetric
    about its centre, so the mean of a linear gradient is exact. The points are deterministic.

    Args:
        dose: The dose at the voxel centres of `dose_grid`.
        dose_grid: The geometry of `dose`.
        mask: A non-empty region.
        mask_grid: The geometry of `mask`.

    Returns:
        The dose at each point, or NaN outside `dose_grid`.
    """
    mask, mask_grid = reorient_to_canonical(mask, mask_grid)
    start, stop = np.clip(mask_grid.compute_extent_in(dose_grid), 0, dose_grid.shape)
    box = np.ascontiguousarray(dose[make_slices(start, stop)], np.float64)
    voxel_count = int(np.count_nonzero(mask))
    pair_count = ceil(_MIN_SAMPLE_COUNT / (2 * voxel_count))
    samples = np.full(2 * pair_count * voxel_count, np.nan)
    if box.size:
        matrix = mask_grid.compute_index_matrix(dose_grid.get_subgrid(start, box.shape))
        _fill_samples(box, np.ascontiguousarray(mask), matrix, pair_count, samples)
    return samples


@compile_kernel
def _fill_samples(
    dose: FloatArray, mask: BoolArray, matrix: FloatArray, pair_count: int, samples: FloatArray
) -> None:
    """`matrix` maps indices of `mask` to indices of `dose`."""
    sample_index = 0
    for z in range(mask.shape[0]):
        for y in range(mask.shape[1]):
            for x in range(mask.shape[2]):
                if not mask[z, y, x]:
                    continue
                k = matrix[0, 0] * z + matrix[0, 1] * y + matrix[0, 2] * x + matrix[0, 3]
                j = matrix[1, 0] * z + matrix[1, 1] * y + matrix[1, 2] * x + matrix[1, 3]
                i = matrix[2, 0] * z + matrix[2, 1] * y + matrix[2, 2] * x + matrix[2, 3]
                for _ in range(pair_count):
                    term = sample_index // 2 + 1
                    dz, dy, dx = term * _STEP_K, term * _STEP_J, term * _STEP_I
                    dz, dy, dx = dz - np.rint(dz), dy - np.rint(dy), dx - np.rint(dx)
                    dk = matrix[0, 0] * dz + matrix[0, 1] * dy + matrix[0, 2] * dx
                    dj = matrix[1, 0] * dz + matrix[1, 1] * dy + matrix[1, 2] * dx
                    di = matrix[2, 0] * dz + matrix[2, 1] * dy + matrix[2, 2] * dx
                    samples[sample_index] = _interpolate(dose, k + dk, j + dj, i + di)
                    samples[sample_index + 1] = _interpolate(dose, k - dk, j - dj, i - di)
                    sample_index += 2


@compile_kernel
def _locate(position: float, size: int) -> tuple[int, int, float]:
    """Return the neighbouring indices and the second one's weight, which is NaN out of bounds."""
    if abs(position + 0.5 - size / 2) > size / 2 + _EDGE_TOLERANCE:
        return 0, 0, np.nan
    position = min(max(position, 0.0), size - 1.0)
    lower = int(position)
    return lower, min(lower + 1, size - 1), position - lower


@compile_kernel
def _interpolate(dose: FloatArray, k: float, j: float, i: float) -> float:
    k0, k1, weight_k = _locate(k, dose.shape[0])
    j0, j1, weight_j = _locate(j, dose.shape[1])
    i0, i1, weight_i = _locate(i, dose.shape[2])
    d00 = dose[k0, j0, i0] + weight_i * (dose[k0, j0, i1] - dose[k0, j0, i0])
    d01 = dose[k0, j1, i0] + weight_i * (dose[k0, j1, i1] - dose[k0, j1, i0])
    d10 = dose[k1, j0, i0] + weight_i * (dose[k1, j0, i1] - dose[k1, j0, i0])
    d11 = dose[k1, j1, i0] + weight_i * (dose[k1, j1, i1] - dose[k1, j1, i0])
    d0, d1 = d00 + weight_j * (d01 - d00), d10 + weight_j * (d11 - d10)
    return float(d0 + weight_k * (d1 - d0))
