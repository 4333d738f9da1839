"""Second singular value of a small symmetric matrix, at half the cost of LAPACK's full SVD."""

import numpy as np

from ...core.arrays import FloatArray
from ...core.jit import compile_kernel, compile_summing_kernel

# Each iteration tests _SHIFT_COUNT shifts; _ITERATION_COUNT reaches float64 precision.
_SHIFT_COUNT, _ITERATION_COUNT = 8, 17
# The square of an entry that is far below the rounding of the others.
_MIN_SQUARE = 1e-60


@compile_summing_kernel
def _tridiagonalise_matrix(matrix: FloatArray, squares: FloatArray) -> None:
    """Apply Householder reflections in place; `squares` receives the squared off-diagonal."""
    update = np.empty(len(matrix))
    for last in range(len(matrix) - 1, 0, -1):
        square = 0.0
        for n in range(last):
            square += matrix[last, n] ** 2
        squares[last] = max(square, _MIN_SQUARE)
        if square <= _MIN_SQUARE:
            continue
        # The row becomes the Householder vector.
        length = np.copysign(np.sqrt(square), matrix[last, last - 1])
        matrix[last, last - 1] += length
        scale = 1 / (length * matrix[last, last - 1])
        projection = 0.0
        for row in range(last):
            total = 0.0
            for n in range(last):
                total += matrix[row, n] * matrix[last, n]
            update[row] = scale * total
            projection += update[row] * matrix[last, row]
        for n in range(last):
            update[n] -= scale * projection / 2 * matrix[last, n]
        for row in range(last):
            normal, row_update = matrix[last, row], update[row]
            for n in range(last):
                matrix[row, n] -= normal * update[n] + row_update * matrix[last, n]


@compile_kernel
def compute_second_singular_value(matrix: FloatArray) -> float:
    """Compute the second largest singular value by multisection.

    Uses the Sturm count: the number of eigenvalues below a shift equals the number of negative
    pivots.

    Args:
        matrix: Symmetric matrix with singular values of at most 1. It is overwritten.

    Returns:
        The singular value.
    """
    squares = np.zeros(len(matrix))
    _tridiagonalise_matrix(matrix, squares)
    shifts = np.empty(2 * _SHIFT_COUNT)
    pivots = np.empty(2 * _SHIFT_COUNT)
    negative_counts = np.empty(2 * _SHIFT_COUNT)
    lower_bound, step = 0.0, 1.0
    for _ in range(_ITERATION_COUNT):
        step /= _SHIFT_COUNT + 1
        for n in range(_SHIFT_COUNT):
            shifts[n] = lower_bound + (n + 1) * step
            shifts[_SHIFT_COUNT + n] = -shifts[n]
        pivots[:], negative_counts[:] = 1.0, 0.0
        for row in range(len(matrix)):
            diagonal, square = matrix[row, row], squares[row]
            for n in range(2 * _SHIFT_COUNT):
                pivots[n] = diagonal - shifts[n] - square / pivots[n]
                negative_counts[n] += pivots[n] < 0
        for n in range(_SHIFT_COUNT):
            if len(matrix) - negative_counts[n] + negative_counts[_SHIFT_COUNT + n] >= 2:
                lower_bound = shifts[n]
    return min(lower_bound, 1.0)
