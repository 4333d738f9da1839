"""A watershed that gives each prominent peak of a 3D array its own label."""

import numpy as np

from ..core.arrays import Array, BoolArray, IntArray
from ..core.jit import compile_kernel


def label_basins(heights: Array, min_height: float, merge_ratio: float) -> IntArray:
    """Assign each voxel to the peak that it ascends to.

    Args:
        heights: A finite 3D array.
        min_height: Voxels at or below this non-negative height get the label 0.
        merge_ratio: Two peaks share a label if the saddle between them is at least this fraction
            of the lower peak.

    Returns:
        Positive labels, which are not consecutive, in the shape of `heights`.
    """
    padded = np.pad(heights.astype(np.float32), 1)
    flat_heights = padded.ravel()
    indices = np.flatnonzero(flat_heights > min_height)
    order = indices[np.argsort(-flat_heights[indices])]
    strides = np.array([padded.shape[1] * padded.shape[2], padded.shape[2], 1])
    labels = np.zeros(padded.size, np.int64)
    _flood_basins(flat_heights, order, np.r_[strides, -strides], merge_ratio, labels)
    return labels.reshape(padded.shape)[1:-1, 1:-1, 1:-1]


def select_component(mask: BoolArray, index: tuple[int, ...]) -> BoolArray:
    """Return the face-connected component of `mask` at `index`, which is empty outside `mask`."""
    from scipy import ndimage

    labels, _ = ndimage.label(mask)
    return np.asarray((labels == labels[index]) & mask)


def find_maximum(values: Array, mask: BoolArray) -> tuple[int, ...]:
    """Return the index of the largest of `values` in `mask`."""
    return tuple(map(int, np.unravel_index(np.where(mask, values, -np.inf).argmax(), mask.shape)))


@compile_kernel
def _flood_basins(
    heights: Array, order: IntArray, offsets: IntArray, merge_ratio: float, parents: IntArray
) -> None:
    """Run union-find over the voxels in `order`. A basin's root is the index of its peak."""
    for index in order:
        highest = 0
        for offset in offsets:
            if parents[index + offset] and heights[index + offset] > heights[highest]:
                highest = index + offset
        if not highest:
            parents[index] = index
            continue
        root = _find_root(parents, highest)
        parents[index] = root
        for offset in offsets:
            if parents[index + offset]:
                other_root = _find_root(parents, index + offset)
                if heights[index] >= merge_ratio * min(heights[root], heights[other_root]):
                    if heights[other_root] > heights[root]:
                        root, other_root = other_root, root
                    parents[other_root] = root
    for index in order:
        parents[index] = _find_root(parents, index)


@compile_kernel
def _find_root(parents: IntArray, index: int) -> int:
    while parents[index] != index:
        parents[index] = parents[parents[index]]
        index = parents[index]
    return index
