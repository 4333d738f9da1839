"""Grey-level co-occurrence matrix (GLCM) features."""

from collections.abc import Collection, Iterator
from functools import reduce
from math import isnan

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.jit import compile_kernel
from ..settings import ProtocolSettings
from .entropy import compute_entropy_and_uniformity
from .glrlm import compute_run_weights
from .lattice import DIRECTION_COUNT, GreyLevels, Lattice
from .singular_values import compute_second_singular_value
from .values import (
    NO_NEIGHBOURS_REASON,
    ONE_LEVEL_REASON,
    FeatureValues,
    build_feature_values,
    mark_undefined,
)

_CELL_FEATURES = ("Autocorrelation", "JointEnergy", "JointEntropy", "MaximumProbability")
NAMES = (
    *_CELL_FEATURES,
    *("JointAverage", "SumSquares", "Correlation", "Imc1", "Imc2"),
    *("SumAverage", "SumEntropy", "ClusterTendency", "ClusterShade", "ClusterProminence"),
    *("DifferenceAverage", "DifferenceEntropy", "DifferenceVariance", "Contrast"),
    *("Id", "Idn", "Idm", "Idmn", "InverseVariance", "MCC"),
)
SYNONYMS = {
    "Dissimilarity": "DifferenceAverage",
    "Homogeneity1": "Id",
    "Homogeneity2": "Idm",
    "SumVariance": "ClusterTendency",
}
# pyradiomics' placeholder values for a direction with a single grey level.
_PYRADIOMICS_FILL = np.array([name == "Correlation" for name in NAMES], dtype=np.float64)
_CORRELATION_INDEX = NAMES.index("Correlation")
_MAX_BATCH_CELLS = 2_000_000
# Computation stages, each including the previous: cell features, marginal features, MCC.
STAGE_CELLS, STAGE_MARGINALS, STAGE_MCC = range(3)


def select_glcm_stage(requested_features: Collection[str]) -> int:
    """Select the cheapest computation stage that covers the requested features.

    Args:
        requested_features: GLCM feature names.

    Returns:
        `STAGE_CELLS`, `STAGE_MARGINALS` or `STAGE_MCC`.
    """
    return (
        STAGE_MCC
        if "MCC" in requested_features
        else STAGE_CELLS
        if set(requested_features) <= set(_CELL_FEATURES)
        else STAGE_MARGINALS
    )


def compute_glcm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the GLCM features, averaged or merged over directions.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    max_level = int(levels.present_levels[-1])
    stage = select_glcm_stage(requested_features)
    tables = [
        compute_direction_features(
            matrices, levels.present_levels, max_level, stage, settings.symmetrical_glcm
        )
        for matrices in _iter_matrix_batches(levels, settings)
    ]
    if not tables:
        return mark_undefined(requested_features, NO_NEIGHBOURS_REASON)
    means = np.empty(len(NAMES))
    average_directions(np.concatenate(tables), ibsi, means)
    if isnan(means[0]):
        return mark_undefined(requested_features, NO_NEIGHBOURS_REASON)
    values = build_feature_values(
        NAMES,
        means,
        ONE_LEVEL_REASON if len(levels.present_levels) == 1 else "neighbours never differ",
    )
    for synonym, name in SYNONYMS.items():
        values[synonym] = values[name]
    return values


def compute_glcm_weights(
    lattice: Lattice, directions: IntArray, settings: ProtocolSettings
) -> FloatArray:
    """Compute the weights for merging the directions' matrices into one.

    Args:
        lattice: The region's voxel lattice.
        directions: One (z, y, x) step per row.
        settings: Extraction settings.

    Returns:
        One weight per direction, or an empty array if the matrices are not merged.
    """
    weights = compute_run_weights(lattice, directions, settings)
    return weights if settings.weighting_norm in (None, "no_weighting") else np.exp(-(weights**2))


def _iter_matrix_batches(levels: GreyLevels, settings: ProtocolSettings) -> Iterator[FloatArray]:
    """Return stacks of matrices, batched so that thousands of grey levels fit in memory."""
    lattice, level_count = levels.lattice, len(levels.present_levels)
    steps = lattice.get_neighbour_steps(settings.distances, settings.slice_axis)
    offsets = steps.offsets
    weights = compute_glcm_weights(lattice, steps.directions, settings)
    batch_size = max(_MAX_BATCH_CELLS // level_count**2, 1)
    stacks = (
        build_glcm_matrices(
            levels.volume,
            lattice.positions,
            levels.level_rows,
            level_count,
            offsets[start : start + batch_size],
            weights[start : start + batch_size],
            settings.symmetrical_glcm,
        )
        for start in range(0, len(offsets), batch_size)
    )
    return iter([reduce(np.add, stacks)]) if len(weights) else stacks


@compile_kernel
def build_glcm_matrices(
    volume: Array,
    positions: IntArray,
    level_rows: Array,
    level_count: int,
    offsets: IntArray,
    weights: FloatArray,
    symmetrical: bool,
) -> FloatArray:
    """Count the co-occurrences of grey levels.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        positions: Ascending indices of the region's voxels in `volume`.
        level_rows: Matrix row of each grey level.
        level_count: Number of grey levels present.
        offsets: Flat index offset of each direction.
        weights: Weight of each direction, or empty to keep the directions separate.
        symmetrical: Whether each pair is counted in both orders.

    Returns:
        A stack with one matrix per direction, or one merged matrix if `weights` is not empty.
    """
    matrices = np.zeros((1 if len(weights) else len(offsets), level_count, level_count))
    for start in range(0, len(offsets), DIRECTION_COUNT):
        batch_offsets = offsets[start:]
        batch_size = min(DIRECTION_COUNT, len(offsets) - start)
        # Neighbours outside the region are counted in the last column, which avoids a branch.
        counts = np.zeros((level_count, level_count + 1, batch_size), np.int32)
        for position in positions:
            centre_row = level_rows[volume[np.uintp(position)]]
            for n in range(DIRECTION_COUNT):
                if n < batch_size:
                    neighbour_row = level_rows[volume[np.uintp(position + batch_offsets[n])]]
                    counts[centre_row, neighbour_row, n] += 1
        for n in range(batch_size):
            index, weight = (0, weights[start + n]) if len(weights) else (start + n, 1.0)
            for row in range(level_count):
                for column in range(level_count):
                    matrices[np.uintp(index), row, column] += weight * (
                        counts[row, column, n] + symmetrical * counts[column, row, n]
                    )
    return matrices


@compile_kernel
def compute_direction_features(
    matrices: FloatArray, grey_levels: FloatArray, max_level: int, stage: int, symmetrical: bool
) -> FloatArray:
    """Compute the features of each matrix.

    Args:
        matrices: Stack of co-occurrence matrices. Each is normalised in place to sum to 1.
        grey_levels: Grey level of each matrix row.
        max_level: Highest grey level of the region.
        stage: Result of `select_glcm_stage`.
        symmetrical: Whether each pair is counted in both orders.

    Returns:
        One row per matrix in the order of `NAMES`, all NaN for an empty matrix.
    """
    features = np.full((len(matrices), len(NAMES)), np.nan)
    level_count = len(grey_levels)
    cells = np.empty((level_count * level_count + 1, 2), np.uint16)
    counts = np.empty(level_count * level_count + 1)
    # The marginals start at min_level, since a feature map's window has few grey levels.
    min_level = int(grey_levels[0])
    span = int(grey_levels[-1] - grey_levels[0]) + 1
    row_marginal = np.empty(span)
    column_marginal = np.empty(span)
    sum_counts = np.empty(2 * span - 1)
    difference_counts = np.empty(span)
    for direction in range(len(matrices)):
        matrix = matrices[direction]
        feature_row = features[direction]
        # List the nonzero cells without a branch, which would be mispredicted on sparse matrices.
        nonzero_count = np.uintp(0)
        for row in range(level_count):
            for column in range(level_count):
                cells[nonzero_count, 0], cells[nonzero_count, 1] = row, column
                counts[nonzero_count] = matrix[row, column]
                nonzero_count += np.uintp(matrix[row, column] > 0)
        if not nonzero_count:
            continue
        if counts[0] < 1:
            _rescale_counts(counts[:nonzero_count])
        row_marginal[:] = column_marginal[:] = sum_counts[:] = difference_counts[:] = 0.0
        total = product = max_count = 0.0
        for n in range(nonzero_count):
            count = counts[n]
            i = int(grey_levels[cells[n, 0]])
            j = int(grey_levels[cells[n, 1]])
            row_marginal[np.uintp(i - min_level)] += count
            column_marginal[np.uintp(j - min_level)] += count
            sum_counts[np.uintp(i + j - 2 * min_level)] += count
            difference_counts[np.uintp(abs(i - j))] += count
            total += count
            product += i * j * count
            max_count = max(max_count, count)
        for n in range(nonzero_count):
            matrix[cells[n, 0], cells[n, 1]] = counts[n] / total
        entropy, energy = compute_entropy_and_uniformity(counts[:nonzero_count])
        feature_row[0], feature_row[1] = product / total, energy
        feature_row[2], feature_row[3] = entropy, max_count / total
        if stage != STAGE_CELLS:
            marginals = row_marginal, column_marginal, sum_counts, difference_counts
            _compute_marginal_features(
                *marginals, min_level, max_level, total, entropy, feature_row
            )
        if stage == STAGE_MCC and not np.isnan(feature_row[_CORRELATION_INDEX]):
            feature_row[-1] = _compute_mcc(matrix, symmetrical)
    return features


@compile_kernel
def _rescale_counts(counts: FloatArray) -> None:
    """Scale the maximum to 1, since products of the weights of long steps can underflow."""
    max_count = 0.0
    for count in counts:
        max_count = max(max_count, count)
    for n in range(len(counts)):
        counts[n] /= max_count


@compile_kernel
def average_directions(features: FloatArray, ibsi: bool, means: FloatArray) -> None:
    """Average each feature over the directions in which it is defined.

    Args:
        features: Result of `compute_direction_features`.
        ibsi: If false, undefined values count as pyradiomics' placeholder values.
        means: Output; NaN for a feature that is undefined in every direction.
    """
    for feature in range(len(means)):
        total, defined_count, filled_count = 0.0, 0, 0
        for row in features:
            if not np.isnan(row[feature]):
                total = total + row[feature]
                defined_count = defined_count + 1
            elif not (ibsi or np.isnan(row[0])):
                total = total + _PYRADIOMICS_FILL[feature]
                filled_count = filled_count + 1
        means[feature] = total / (defined_count + filled_count) if defined_count else np.nan


@compile_kernel
def _compute_mcc(matrix: FloatArray, symmetrical: bool) -> float:
    """Return the second singular value of p(i, j) / sqrt(p(i) p(j)).

    This is the square root of the second eigenvalue of Q. `matrix` must sum to 1. The epsilon is
    pyradiomics', and affects the fifth digit for large regions.
    """
    level_count = len(matrix)
    row_marginal = np.zeros(level_count)
    column_marginal = np.zeros(level_count)
    scaled = np.zeros((level_count, level_count))
    for row in range(level_count):
        for column in range(level_count):
            row_marginal[row] += matrix[row, column]
            column_marginal[column] += matrix[row, column]
    for row in range(level_count):
        for column in range(level_count):
            if matrix[row, column] > 0:
                scaled[row, column] = matrix[row, column] / np.sqrt(
                    row_marginal[row] * column_marginal[column] + 2.0**-52
                )
    if symmetrical:
        return compute_second_singular_value(scaled)
    return float(np.sqrt(compute_second_singular_value(scaled @ scaled.T)))


@compile_kernel
def _summarise_marginal(counts: FloatArray, total: float) -> tuple[float, float, float]:
    """Return the index's mean, variance and entropy; one nonzero count gives variance 0."""
    mean = variance = 0.0
    nonzero_count = 0
    for index in range(len(counts)):
        mean += index * counts[index]
        nonzero_count += counts[index] > 0
    mean /= total
    for index in range(len(counts)):
        variance += (index - mean) ** 2 * counts[index]
    return (
        mean,
        variance / total if nonzero_count > 1 else 0.0,
        compute_entropy_and_uniformity(counts)[0],
    )


@compile_kernel
def _compute_marginal_features(
    row_marginal: FloatArray,
    column_marginal: FloatArray,
    sum_counts: FloatArray,
    difference_counts: FloatArray,
    min_level: int,
    max_level: int,
    total: float,
    joint_entropy: float,
    features: FloatArray,
) -> None:
    """Fill `features` from the pair counts by row, column, level sum and level difference."""
    first_mean, first_variance, first_entropy = _summarise_marginal(row_marginal, total)
    _, second_variance, second_entropy = _summarise_marginal(column_marginal, total)
    sum_mean, sum_variance, sum_entropy = _summarise_marginal(sum_counts, total)
    difference_mean, difference_variance, difference_entropy = _summarise_marginal(
        difference_counts, total
    )
    information = max(first_entropy + second_entropy - joint_entropy, 0.0)
    correlation = imc1 = np.nan
    if first_variance > 0 and second_variance > 0:
        covariance = (sum_variance - first_variance - second_variance) / 2
        correlation = covariance / np.sqrt(first_variance * second_variance)
    if first_variance > 0 or second_variance > 0:
        imc1 = -information / max(first_entropy, second_entropy)

    shade = prominence = 0.0
    for k in range(len(sum_counts)):
        shade += (k - sum_mean) ** 3 * sum_counts[k]
        prominence += (k - sum_mean) ** 4 * sum_counts[k]
    inverse = inverse_normalised = moment = moment_normalised = inverse_variance = 0.0
    for k in range(len(difference_counts)):
        if not difference_counts[k]:
            continue
        probability = difference_counts[k] / total
        inverse += probability / (1 + k)
        inverse_normalised += probability / (1 + k / max_level)
        moment += probability / (1 + k * k)
        moment_normalised += probability / (1 + (k / max_level) ** 2)
        inverse_variance += probability / (k * k) if k else 0.0

    # fmt: off
    results = (
        min_level + first_mean, first_variance, correlation, imc1,
        np.sqrt(1 - np.exp(-2 * information)),
        2 * min_level + sum_mean, sum_entropy, sum_variance, shade / total, prominence / total,
        difference_mean, difference_entropy, difference_variance,
        difference_variance + difference_mean**2,
        inverse, inverse_normalised, moment, moment_normalised, inverse_variance,
    )
    # fmt: on
    for index in range(len(results)):
        features[len(_CELL_FEATURES) + index] = results[index]
