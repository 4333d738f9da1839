"""Weighted sums along one axis, shared by interpolation and filtering."""

from dataclasses import dataclass
from math import prod

import numpy as np

from ..core.arrays import Array, FloatArray, IntArray
from ..core.jit import compile_kernel

# Number of sums that stay in the L1 cache while each tap is added.
_CHUNK_SIZE = 1024
_MIN_VECTOR_LENGTH = 4


@dataclass(frozen=True, eq=False)
class Taps:
    """A 1D linear operator.

    Output `n` is the sum over `t`, in order, of `weights[n, t] * line[sources[n, t]]`.
    """

    sources: IntArray
    weights: FloatArray

    def apply_along_axis(
        self, axis: int, volume: FloatArray, output_indices: IntArray | None = None
    ) -> FloatArray:
        """Apply the operator to every line of an array.

        Args:
            axis: Axis along which the lines run.
            volume: Input array.
            output_indices: Ascending flat indices of the outputs to return, or None for all.

        Returns:
            The full result, or a 1D array of the selected outputs.
        """
        leading_shape = volume.shape[:axis]
        trailing_shape = volume.shape[axis + 1 :]
        shape = (*leading_shape, len(self.sources), *trailing_shape)
        result = np.empty(shape if output_indices is None else len(output_indices))
        if not result.size:
            return result
        _apply_taps(
            np.ascontiguousarray(volume).reshape(prod(leading_shape), -1),
            prod(trailing_shape),
            np.ascontiguousarray(self.sources, dtype=np.int64),
            np.array(self.weights, dtype=np.float64, order="C"),
            np.empty(0, np.int64) if output_indices is None else output_indices,
            result.reshape(-1),
        )
        return result


@compile_kernel
def _count_shifted_outputs(sources: IntArray, weights: FloatArray) -> Array:
    """For each output, count the consecutive outputs whose taps are its own, shifted by one."""
    lengths = np.empty(len(sources), np.int64)
    for output in range(len(sources) - 1, -1, -1):
        is_shifted = output + 1 < len(sources)
        if is_shifted:
            for tap in range(sources.shape[1]):
                is_shifted &= sources[output + 1, tap] == sources[output, tap] + 1
                is_shifted &= weights[output + 1, tap] == weights[output, tap]
        lengths[output] = lengths[output + 1] + 1 if is_shifted else 1
    return lengths


@compile_kernel
def _apply_taps(
    blocks: FloatArray,
    axis_stride: int,
    sources: IntArray,
    weights: FloatArray,
    output_indices: IntArray,
    result: FloatArray,
) -> None:
    """Fill `result`, computing each run of shifted outputs as one vectorised sum."""
    output_count, tap_count = sources.shape
    run_lengths = _count_shifted_outputs(sources, weights)
    if (
        axis_stride == 1
        and run_lengths[output_count // 2] < _MIN_VECTOR_LENGTH
        and not len(output_indices)
    ):
        for block in range(len(blocks)):
            for output in range(output_count):
                total = 0.0
                for tap in range(tap_count):
                    total += weights[output, tap] * blocks[block, np.uintp(sources[output, tap])]
                result[np.uintp(block * output_count + output)] = total
        return
    sums = np.empty(_CHUNK_SIZE) if len(output_indices) else result
    computed_count = 0
    stored_count = 0
    for block in range(len(blocks)):
        output = 0
        while output < output_count:
            size = run_lengths[output] * axis_stride
            for chunk_start in range(0, size, _CHUNK_SIZE):
                length = min(_CHUNK_SIZE, size - chunk_start)
                start = np.uintp(0 if len(output_indices) else computed_count)
                # Two taps at a time halve the loads and stores of the sums.
                for tap in range(0, tap_count, 2):
                    next_tap = min(tap + 1, tap_count - 1)
                    a = np.uintp(sources[output, tap] * axis_stride + chunk_start)
                    b = np.uintp(sources[output, next_tap] * axis_stride + chunk_start)
                    weight_a = weights[output, tap]
                    weight_b = weights[output, next_tap] * (next_tap > tap)
                    for x in range(np.uintp(length)):
                        partial_sum = sums[start + x] if tap else 0.0
                        partial_sum += weight_a * blocks[block, a + x]
                        sums[start + x] = partial_sum + weight_b * blocks[block, b + x]
                while (
                    stored_count < len(output_indices)
                    and output_indices[np.uintp(stored_count)] < computed_count + length
                ):
                    chunk_index = np.uintp(output_indices[np.uintp(stored_count)] - computed_count)
                    result[np.uintp(stored_count)] = sums[chunk_index]
                    stored_count += 1
                computed_count += length
            output += run_lengths[output]
