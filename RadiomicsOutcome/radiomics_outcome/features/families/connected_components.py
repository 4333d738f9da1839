"""Connected components of a mask, with 26-connectivity."""

import numpy as np

from ...core.arrays import Array, BoolArray, IntArray
from ...core.jit import compile_kernel
from .zones import find_root


@compile_kernel
def _merge_runs(mask: BoolArray) -> tuple[IntArray, IntArray]:
    """Return the length of each run along a row, and the first run of its component.

    A compact mask has few runs, so this is several times faster than labelling by voxel.
    """
    depth, height, width = mask.shape
    row_starts = np.zeros(depth * height + 1, np.int64)
    flat = mask.ravel()
    edges = np.empty(len(flat) + len(row_starts), np.int32)
    edge_count = np.uintp(0)
    for row in range(depth * height):
        inside, start = False, np.uintp(row * width)
        for x in range(np.uintp(width)):
            edges[edge_count] = x
            edge_count += np.uintp(flat[start + x] != inside)
            inside = flat[start + x]
        edges[edge_count] = width
        edge_count += np.uintp(inside)
        row_starts[row + 1] = edge_count // np.uintp(2)
    parents = np.arange(row_starts[-1])
    lengths = np.empty(row_starts[-1], np.int64)
    for row in range(depth * height):
        z, y = divmod(row, height)
        for neighbour_z, neighbour_y in ((z, y - 1), (z - 1, y - 1), (z - 1, y), (z - 1, y + 1)):
            if neighbour_z < 0 or not 0 <= neighbour_y < height:
                continue
            neighbour_row = neighbour_z * height + neighbour_y
            current_run = row_starts[row]
            neighbour_run = row_starts[neighbour_row]
            while (
                current_run < row_starts[row + 1] and neighbour_run < row_starts[neighbour_row + 1]
            ):
                current_end = edges[2 * current_run + 1]
                neighbour_end = edges[2 * neighbour_run + 1]
                if (
                    edges[2 * current_run] <= neighbour_end
                    and edges[2 * neighbour_run] <= current_end
                ):
                    root = find_root(parents, current_run)
                    neighbour_root = find_root(parents, neighbour_run)
                    parents[max(root, neighbour_root)] = min(root, neighbour_root)
                current_run = current_run + (current_end <= neighbour_end)
                neighbour_run = neighbour_run + (current_end > neighbour_end)
    for run in range(len(parents)):
        parents[run], lengths[run] = parents[parents[run]], edges[2 * run + 1] - edges[2 * run]
    return lengths, parents


def _find_runs(mask: BoolArray) -> tuple[IntArray, IntArray]:
    return _merge_runs(np.ascontiguousarray(mask).reshape(-1, *mask.shape[-2:]))


def count_components(mask: BoolArray) -> int:
    """Count the connected components of a 2D or 3D mask.

    Args:
        mask: Boolean mask of the region.

    Returns:
        The number of components.
    """
    _, root_runs = _find_runs(mask)
    return int(np.count_nonzero(root_runs == np.arange(len(root_runs))))


def label_components(mask: BoolArray) -> Array:
    """Label the connected components of a 2D or 3D mask by descending size.

    Args:
        mask: Boolean mask of the region.

    Returns:
        Labels from 1, and 0 for background. Components of equal size are in storage order.
    """
    lengths, root_runs = _find_runs(mask)
    ranks = np.argsort(-np.bincount(root_runs, lengths), kind="stable").argsort() + 1
    labels = np.zeros(mask.shape, np.int32)
    labels[mask] = np.repeat(ranks[root_runs], lengths)
    return labels
