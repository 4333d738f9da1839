"""Statistics of a grey level by size matrix, shared by GLRLM, GLSZM, GLDZM and GLDM."""

import numpy as np

from ...core.arrays import FloatArray
from ...core.jit import compile_kernel
from .entropy import compute_entropy_and_uniformity
from .values import FeatureValues


def build_emphasis_names(
    small: str, large: str, noun: str, size: str, grey_noun: str
) -> tuple[str, ...]:
    """Build one family's pyradiomics feature names.

    Args:
        small: Prefix for small sizes, such as "ShortRun".
        large: Prefix for large sizes, such as "LongRun".
        noun: Prefix of the percentage, variance, entropy and energy features.
        size: Prefix of the size non-uniformity features.
        grey_noun: Infix of the low and high grey level emphasis features.

    Returns:
        The names in the output order of `compute_mean_statistics`.
    """
    return (
        *(f"{extreme}Emphasis" for extreme in (small, large)),
        *(f"{extreme}GrayLevel{grey_noun}Emphasis" for extreme in ("Low", "High")),
        *(
            f"{extreme}{grey_level}GrayLevelEmphasis"
            for extreme in (small, large)
            for grey_level in ("Low", "High")
        ),
        *(
            f"{subject}NonUniformity{form}"
            for subject in ("GrayLevel", size)
            for form in ("", "Normalized")
        ),
        *(f"{noun}Percentage", "GrayLevelVariance", f"{noun}Variance", f"{noun}Entropy"),
        f"{noun}Energy",
    )


def compute_emphasis_features(
    names: tuple[str, ...], matrices: FloatArray, grey_levels: FloatArray, sizes: FloatArray
) -> FeatureValues:
    """Compute the emphasis features, averaged over a stack of matrices.

    Args:
        names: Names from `build_emphasis_names`.
        matrices: Stack of count matrices, none of them all zero.
        grey_levels: Grey level of each matrix row.
        sizes: Size of each matrix column.

    Returns:
        The value of each feature.
    """
    means = np.empty(len(names))
    compute_mean_statistics(matrices, grey_levels, sizes, means)
    return dict(zip(names, means.tolist()))


@compile_kernel
def _compute_marginal_statistics(
    counts: FloatArray, values: FloatArray, total: float
) -> tuple[float, float, float, float, float]:
    """Return the means of value**-2, value**2 and value, the variance and sum(counts**2)."""
    low = high = mean = variance = squares = 0.0
    for n in range(len(counts)):
        low += counts[n] / values[n] ** 2
        high += counts[n] * values[n] ** 2
        mean += counts[n] * values[n]
        squares += counts[n] ** 2
    mean /= total
    for n in range(len(counts)):
        variance += counts[n] * (values[n] - mean) ** 2
    return low / total, high / total, mean, variance / total, squares


@compile_kernel
def compute_mean_statistics(
    matrices: FloatArray, grey_levels: FloatArray, sizes: FloatArray, means: FloatArray
) -> None:
    """Average the emphasis statistics over a stack of matrices.

    Args:
        matrices: Stack of count matrices.
        grey_levels: Grey level of each matrix row.
        sizes: Size of each matrix column.
        means: Output, in the order of `build_emphasis_names`; NaN if the stack is empty.
    """
    means[:] = 0 if len(matrices) else np.nan
    row_sums = np.empty(len(grey_levels))
    column_sums = np.empty(len(sizes))
    inverse_squared_sizes = np.empty(len(sizes))
    for column in range(len(sizes)):
        inverse_squared_sizes[column] = 1 / sizes[column] ** 2
    nonzero_counts = np.empty(len(grey_levels) * len(sizes) + 1)
    for matrix in matrices:
        column_sums[:] = 0.0
        total = small_low = small_high = large_low = large_high = 0.0
        cell_count = np.uintp(0)
        for row in range(len(grey_levels)):
            row_sum = small = large = 0.0
            for column in range(len(sizes)):
                count = nonzero_counts[cell_count] = matrix[row, column]
                cell_count += np.uintp(count > 0)
                column_sums[column] += count
                row_sum += count
                small += count * inverse_squared_sizes[column]
                large += count * sizes[column] ** 2
            row_sums[row], squared_level = row_sum, grey_levels[row] ** 2
            total += row_sum
            small_low += small / squared_level
            small_high += small * squared_level
            large_low += large / squared_level
            large_high += large * squared_level
        entropy, energy = compute_entropy_and_uniformity(nonzero_counts[:cell_count])
        low, high, _, grey_variance, grey_squares = _compute_marginal_statistics(
            row_sums, grey_levels, total
        )
        small, large, mean_size, size_variance, size_squares = _compute_marginal_statistics(
            column_sums, sizes, total
        )
        # fmt: off
        statistics = (
            small, large, low, high,
            small_low / total, small_high / total, large_low / total, large_high / total,
            grey_squares / total, grey_squares / total**2,
            size_squares / total, size_squares / total**2,
            1 / mean_size, grey_variance, size_variance, entropy, energy,
        )
        # fmt: on
        for index in range(len(statistics)):
            means[index] += statistics[index] / len(matrices)
