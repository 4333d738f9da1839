"""Separable filters that take one kernel per axis from a common set."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.parallel import map_in_parallel
from ..intensities import Intensities
from ..separable import Taps
from .neighbourhood import Boundary, KernelWindow, get_filtered_axes
from .pooling import Pooling, ResponsePool, iter_right_angle_rotations

KernelNames = tuple[str, ...]


def apply_separable_filters(
    block: FloatArray,
    filters: Collection[KernelNames],
    axes: Sequence[int],
    build_taps: Callable[[int, str], Taps],
    output_mask: BoolArray | None,
    threaded: bool,
) -> dict[KernelNames, FloatArray]:
    """Apply separable filters, sharing the passes of those with a common prefix.

    Args:
        block: Input array.
        filters: The kernel name for each of `axes`, per filter.
        axes: Array axes in the order of filtering.
        build_taps: Returns the operator for an axis and a kernel name.
        output_mask: Outputs to return, or None for all.
        threaded: Whether to use multiple threads.

    Returns:
        Each filter's response.
    """
    output_indices = None if output_mask is None else output_mask.ravel().nonzero()[0]

    def apply_next_pass(
        parents: dict[KernelNames, FloatArray], taps: dict[str, Taps], prefix: KernelNames
    ) -> FloatArray:
        pass_indices = output_indices if len(prefix) == len(axes) else None
        return taps[prefix[-1]].apply_along_axis(
            axes[len(prefix) - 1], parents[prefix[:-1]], pass_indices
        )

    blocks: dict[KernelNames, FloatArray] = {(): block}
    for length, axis in enumerate(axes, 1):
        prefixes = sorted({names[:length] for names in filters})
        taps = {name: build_taps(axis, name) for name in {prefix[-1] for prefix in prefixes}}
        blocks = dict(
            zip(
                prefixes,
                map_in_parallel(partial(apply_next_pass, blocks, taps), prefixes, threaded),
            )
        )
    return blocks


@dataclass(frozen=True, eq=False)
class FilterBank:
    """A set of 1D kernels of equal length, with the options for applying them.

    Above level 1 the kernels are dilated, and are applied after the "L" kernel of each earlier
    level.
    """

    kernels: Mapping[str, FloatArray]
    boundary: Boundary
    slice_axis: int | None
    pooling: Pooling | None
    level: int = 1

    def compute_responses(
        self,
        source: Intensities,
        axis_indices: Sequence[IntArray],
        filters: Collection[KernelNames],
        output_mask: BoolArray | None,
        threaded: bool,
    ) -> dict[KernelNames, FloatArray]:
        """Compute each filter's response, pooled over rotations.

        Args:
            source: The image intensities.
            axis_indices: Indices of the output block on each axis.
            filters: The kernel name for each filtered axis, per filter.
            output_mask: Outputs to return, or None for all.
            threaded: Whether to use multiple threads.

        Returns:
            Each filter's response.
        """
        dimensions = len(get_filtered_axes(self.slice_axis))
        identity_rotation = [((1,) * dimensions, [tuple(range(dimensions))])]
        pools = {names: ResponsePool(self.pooling) for names in filters}
        rotations = iter_right_angle_rotations(dimensions) if self.pooling else identity_rotation
        for signs, orders in rotations:
            rotated_filters = [
                (tuple(names[a] for a in o), pools[names]) for names in pools for o in orders
            ]
            responses = self._convolve_block(
                source, axis_indices, [n for n, _ in rotated_filters], signs, output_mask, threaded
            )
            for names, pool in rotated_filters:
                pool.add_response(responses[names])
        return {names: pool.get_result() for names, pool in pools.items()}

    def _convolve_block(
        self,
        source: Intensities,
        axis_indices: Sequence[IntArray],
        filters: Collection[KernelNames],
        signs: Sequence[int],
        output_mask: BoolArray | None,
        threaded: bool,
    ) -> dict[KernelNames, FloatArray]:
        axes = get_filtered_axes(self.slice_axis)
        length = len(next(iter(self.kernels.values())))
        offsets = length // 2 - np.arange(length)
        input_indices = list(axis_indices)
        levels: list[dict[int, KernelWindow]] = [{} for _ in range(self.level)]
        # Work backwards from the last level, since each computes only what the next one reads.
        for level in reversed(range(self.level)):
            for axis, sign in zip(axes, signs):
                dilated = sign * 2**level * offsets
                window = KernelWindow.from_offsets(
                    input_indices[axis], dilated, source.shape[axis], self.boundary
                )
                levels[level][axis], input_indices[axis] = window, window.input_indices

        def build_taps(level: int, axis: int, name: str) -> Taps:
            return levels[level][axis].to_taps(self.kernels[name])

        block = source.gather_block(input_indices)
        for level in range(self.level - 1):
            for axis in axes:
                block = build_taps(level, axis, "L").apply_along_axis(axis, block)
        return apply_separable_filters(
            block, filters, axes, partial(build_taps, -1), output_mask, threaded
        )
