"""Grey-level dependence (GLDM) and neighbouring grey tone difference (NGTDM) features."""

from collections.abc import Collection
from math import isnan

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.jit import compile_kernel
from ..settings import ProtocolSettings
from .emphasis import build_emphasis_names, compute_emphasis_features
from .lattice import CHUNK_SIZE, GreyLevels
from .values import (
    NO_NEIGHBOURS_REASON,
    ONE_LEVEL_REASON,
    ZERO_DENOMINATOR_REASON,
    FeatureValues,
    build_feature_values,
    mark_undefined,
)

GLDM_NAMES = build_emphasis_names(
    "SmallDependence", "LargeDependence", "Dependence", "Dependence", ""
)
NGTDM_NAMES = ("Complexity", "Coarseness", "Contrast", "Busyness", "Strength")
_NO_DIFFERENCE_REASON = "every voxel equals the mean of its neighbours"


def compute_gldm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the GLDM features.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        The value of each feature.
    """
    offsets = levels.lattice.get_neighbour_steps(settings.distances, settings.slice_axis).offsets
    region = levels.volume, levels.lattice.positions, levels.level_rows, len(levels.present_levels)
    matrices = build_dependence_matrix(*region, offsets, settings.gldm_a)
    sizes = np.arange(1.0, matrices.shape[2] + 1)
    values = compute_emphasis_features(GLDM_NAMES, matrices, levels.present_levels, sizes)
    values["DependencePercentage"] = 1.0
    return values


def compute_ngtdm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the NGTDM features.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    offsets = levels.lattice.get_neighbour_steps(settings.distances, settings.slice_axis).offsets
    features = np.empty(len(NGTDM_NAMES))
    positions = levels.lattice.positions
    compute_ngtdm_statistics(
        levels.volume,
        positions,
        levels.level_rows,
        offsets,
        levels.present_levels,
        levels.histogram,
        ibsi,
        features,
    )
    if isnan(features[0]):
        return mark_undefined(requested_features, NO_NEIGHBOURS_REASON)
    if isnan(features[NGTDM_NAMES.index("Contrast")]):
        return build_feature_values(NGTDM_NAMES, features, ONE_LEVEL_REASON)
    return build_feature_values(
        NGTDM_NAMES, features, _NO_DIFFERENCE_REASON, {"Busyness": ZERO_DENOMINATOR_REASON}
    )


@compile_kernel
def compute_ngtdm_statistics(
    volume: Array,
    positions: IntArray,
    level_rows: Array,
    offsets: IntArray,
    grey_levels: FloatArray,
    histogram: FloatArray,
    ibsi: bool,
    features: FloatArray,
) -> None:
    """Compute the statistics listed in `NGTDM_NAMES`.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        positions: Ascending indices of the region's voxels in `volume`.
        level_rows: Matrix row of each grey level.
        offsets: Flat index offset of each direction.
        grey_levels: Grey level of each matrix row.
        histogram: Voxel count of each of `grey_levels`.
        ibsi: Whether to exclude voxels without neighbours; pyradiomics counts them with difference
            0.
        features: Output; NaN where undefined.
    """
    differences = np.zeros(len(grey_levels))
    isolated_counts = np.zeros(len(grey_levels))
    _sum_differences(volume, positions, level_rows, offsets, differences, isolated_counts)
    voxel_count = connected_count = level_count = 0.0
    for i in range(len(grey_levels)):
        connected_count += histogram[i] - isolated_counts[i]
        voxel_count += histogram[i] - ibsi * isolated_counts[i]
    features[:] = np.nan
    if not connected_count:
        return
    probabilities = np.empty(len(grey_levels))
    total = weighted_total = contrast = busyness_denominator = complexity = strength = 0.0
    for i in range(len(grey_levels)):
        probabilities[i] = (histogram[i] - ibsi * isolated_counts[i]) / voxel_count
        level_count += probabilities[i] > 0
        total += differences[i]
        weighted_total += probabilities[i] * differences[i]
        for j in range(i):
            if probabilities[i] > 0 and probabilities[j] > 0:
                level_difference = grey_levels[i] - grey_levels[j]
                probability_sum = probabilities[i] + probabilities[j]
                contrast += (
                    2 * probabilities[i] * probabilities[j] * level_difference * level_difference
                )
                busyness_denominator += 2 * abs(
                    grey_levels[i] * probabilities[i] - grey_levels[j] * probabilities[j]
                )
                complexity += (
                    2
                    * level_difference
                    * (probabilities[i] * differences[i] + probabilities[j] * differences[j])
                    / probability_sum
                )
                strength += 2 * probability_sum * level_difference * level_difference
    features[0] = complexity / voxel_count
    if level_count > 1:
        features[1] = 1 / weighted_total if weighted_total else np.nan
        features[2] = contrast * total / (voxel_count * level_count * (level_count - 1))
        features[3] = (
            weighted_total / busyness_denominator if busyness_denominator > 1e-12 else np.nan
        )
        features[4] = strength / total if total else np.nan


@compile_kernel
def build_dependence_matrix(
    volume: Array,
    positions: IntArray,
    level_rows: Array,
    level_count: int,
    offsets: IntArray,
    alpha: int,
) -> FloatArray:
    """Count voxels by grey level and number of dependent neighbours.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        positions: Ascending indices of the region's voxels in `volume`.
        level_rows: Matrix row of each grey level.
        level_count: Number of grey levels present.
        offsets: Flat index offsets, each applied in both directions.
        alpha: Maximum grey level difference of a dependent neighbour.

    Returns:
        A stack of one matrix.
    """
    counts = np.zeros((1, level_count, 2 * len(offsets) + 1), np.int32)
    min_levels = np.empty(CHUNK_SIZE, np.uint16)
    spans = np.empty(CHUNK_SIZE, np.uint16)
    dependence_counts = np.empty(CHUNK_SIZE, np.uint16)
    n = 0
    while n < len(positions):
        chunk_start = positions[n]
        start = np.uintp(chunk_start)
        length = np.uintp(min(CHUNK_SIZE, positions[-1] + 1 - chunk_start))
        for x in range(length):
            min_levels[x] = max(volume[start + x] - alpha, 1)
            spans[x], dependence_counts[x] = volume[start + x] + alpha - min_levels[x], 0
        for offset in offsets:
            forward_start = np.uintp(chunk_start + offset)
            backward_start = np.uintp(chunk_start - offset)
            for x in range(length):
                # A level below min_levels[x] wraps around in uint16 and so exceeds spans[x].
                dependence_counts[x] += (
                    np.uint16(volume[forward_start + x] - min_levels[x]) <= spans[x]
                ) + (np.uint16(volume[backward_start + x] - min_levels[x]) <= spans[x])
        while n < len(positions) and positions[np.uintp(n)] < chunk_start + CHUNK_SIZE:
            position = np.uintp(positions[np.uintp(n)])
            counts[0, level_rows[volume[position]], dependence_counts[position - start]] += 1
            n += 1
    return counts.astype(np.float64)


@compile_kernel
def _sum_differences(
    volume: Array,
    positions: IntArray,
    level_rows: Array,
    offsets: IntArray,
    differences: FloatArray,
    isolated_counts: FloatArray,
) -> None:
    totals = np.empty(CHUNK_SIZE, np.uint32)
    counts = np.empty(CHUNK_SIZE, np.uint16)
    n = 0
    while n < len(positions):
        chunk_start = positions[n]
        start = np.uintp(chunk_start)
        length = np.uintp(min(CHUNK_SIZE, positions[-1] + 1 - chunk_start))
        for x in range(length):
            totals[x] = counts[x] = 0
        for offset in offsets:
            forward_start = np.uintp(chunk_start + offset)
            backward_start = np.uintp(chunk_start - offset)
            for x in range(length):
                forward_level = volume[forward_start + x]
                backward_level = volume[backward_start + x]
                totals[x] += np.uint16(forward_level + backward_level)
                counts[x] += (forward_level != 0) + (backward_level != 0)
        while n < len(positions) and positions[np.uintp(n)] < chunk_start + CHUNK_SIZE:
            position = np.uintp(positions[np.uintp(n)])
            level, count = volume[position], counts[position - start]
            if count:
                differences[level_rows[level]] += abs(level - totals[position - start] / count)
            else:
                isolated_counts[level_rows[level]] += 1
            n += 1
