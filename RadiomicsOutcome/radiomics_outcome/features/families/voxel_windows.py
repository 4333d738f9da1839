"""Voxel-based feature maps: each family's kernels applied to a sliding window."""

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.jit import compile_kernel
from . import firstorder, glcm, gldm_ngtdm, glrlm, zones
from .emphasis import compute_mean_statistics
from .entropy import compute_entropy_and_uniformity
from .firstorder import compute_statistics
from .glcm import average_directions, build_glcm_matrices, compute_direction_features
from .gldm_ngtdm import build_dependence_matrix, compute_ngtdm_statistics
from .glrlm import build_run_matrices
from .zones import build_zone_matrix, find_zones

NAMES = {
    "firstorder": (*firstorder.NAMES, *firstorder.BINNED_NAMES),
    "glcm": glcm.NAMES,
    "glrlm": glrlm.NAMES,
    "glszm": zones.SIZE_NAMES,
    "gldm": gldm_ngtdm.GLDM_NAMES,
    "ngtdm": gldm_ngtdm.NGTDM_NAMES,
}
_FIRSTORDER, _GLCM, _GLRLM, _GLSZM, _GLDM, _NGTDM = range(len(NAMES))

# The padded region: grey levels, intensities, maximum level, offsets of a window's voxels.
MapSource = tuple[Array, FloatArray, int, IntArray]
# The window's padded lattice: shape, voxel positions, directions, offsets and weights.
MapWindow = tuple[IntArray, IntArray, IntArray, IntArray, FloatArray]
# ibsi, symmetrical GLCM, GLCM stage, sample variance, GLDM alpha, intensity shift, voxel volume.
MapOptions = tuple[bool, bool, int, bool, int, float, float]


@compile_kernel
def compute_window_features(
    family: int,
    source: MapSource,
    window: MapWindow,
    options: MapOptions,
    neighbour_groups: Array,
    centres: IntArray,
    features: FloatArray,
) -> None:
    """Compute one family's features in the window around each centre voxel.

    Args:
        family: Index of the family in `NAMES`.
        source: The padded region.
        window: The window's lattice.
        options: Settings of the kernels.
        neighbour_groups: Result of `get_neighbour_groups` for the window's directions.
        centres: Flat indices of the centre voxels in `source`.
        features: Output, one row per centre.
    """
    levels, values, max_level, source_offsets = source
    shape, window_positions, directions, offsets, weights = window
    ibsi, symmetrical, stage, sample_variance, alpha, shift, voxel_volume = options
    volume = np.zeros(shape[0] * shape[1] * shape[2], np.uint16)
    all_positions = np.empty(len(window_positions), np.int64)
    all_values = np.empty(len(window_positions))
    level_counts = np.zeros(max_level + 1, np.int64)
    level_rows = np.zeros(max_level + 1, np.uint16)
    all_levels = np.empty(len(window_positions))
    all_counts = np.empty(len(window_positions))
    for index, centre in enumerate(centres):
        voxel_count, window_min, window_max = 0, max_level, 1
        for n in range(len(window_positions)):
            level = levels[centre + source_offsets[n]]
            volume[window_positions[n]] = level
            if level:
                all_positions[voxel_count] = window_positions[n]
                all_values[voxel_count] = values[centre + source_offsets[n]]
                level_counts[level] += 1
                voxel_count = voxel_count + 1
                window_min = min(window_min, level)
                window_max = max(window_max, level)
        level_count = 0
        for level in range(window_min, window_max + 1):
            if level_counts[level]:
                level_rows[level] = level_count
                all_levels[level_count] = level
                all_counts[level_count] = level_counts[level]
                level_counts[level], level_count = 0, level_count + 1
        level_rows[0] = level_count
        positions = all_positions[:voxel_count]
        grey_levels = all_levels[:level_count]
        row = features[index]
        if family == _FIRSTORDER:
            all_values[:voxel_count].sort()
            compute_statistics(
                all_values[:voxel_count], shift, voxel_volume, ibsi, sample_variance, row
            )
            row[-2], row[-1] = compute_entropy_and_uniformity(all_counts[:level_count])
        elif family == _GLCM:
            matrices = build_glcm_matrices(
                volume, positions, level_rows, level_count, offsets, weights, symmetrical
            )
            average_directions(
                compute_direction_features(matrices, grey_levels, max_level, stage, symmetrical),
                ibsi,
                row,
            )
        elif family == _NGTDM:
            compute_ngtdm_statistics(
                volume,
                positions,
                level_rows,
                offsets,
                grey_levels,
                all_counts[:level_count],
                ibsi,
                row,
            )
        elif family == _GLSZM:
            zone_levels, zone_sizes, _, _ = find_zones(volume, positions, offsets, neighbour_groups)
            matrices, distinct_sizes = build_zone_matrix(
                zone_levels, zone_sizes, level_rows, level_count
            )
            compute_mean_statistics(matrices, grey_levels, distinct_sizes, row)
        else:
            if family == _GLRLM:
                matrices = build_run_matrices(
                    volume, shape, positions, level_rows, level_count, directions, weights, ibsi
                )
            else:
                matrices = build_dependence_matrix(
                    volume, positions, level_rows, level_count, offsets, alpha
                )
            compute_mean_statistics(
                matrices, grey_levels, np.arange(1.0, matrices.shape[2] + 1), row
            )
