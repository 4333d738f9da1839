"""Removal of specks: small connected components that lie far from a mask's lesions."""

from dataclasses import replace

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..imaging.regions import Region
from .families.connected_components import count_components, label_components

# 30 mm3 is a sphere of 3.9 mm. The voxel count protects smaller lesions on finer grids.
_MAX_VOLUME_MM3, _MAX_VOXEL_COUNT = 30, 30
_MAX_FRACTION_OF_LARGEST = 0.05
# Above this fraction of the mask, small components are its structure, as in a thresholded mask.
_MAX_TOTAL_FRACTION = 0.1
# Contouring leaves fragments beside a lesion's surface, which belong to the lesion.
_FRAGMENT_DISTANCE_MM, _MAX_SEARCH_RADIUS = 5, 10


def remove_specks(region: Region) -> tuple[Region, int]:
    """Remove the connected components of a contour that are too small to be lesions.

    A speck is one voxel, or at most 30 voxels and under 30 mm3. It is also at most 5% of the
    largest component, and more than 5 mm from every component that is not that small. Sizes are
    those on the mask's own grid, so that all images of a case get the same region.

    Args:
        region: Any region. Only a contour is changed.

    Returns:
        The region without its specks, and the number of voxels removed.
    """
    if region.kind != "contour" or region.is_empty or count_components(region.mask) == 1:
        return region, 0
    spacing, labels = region.grid.spacing, label_components(region.mask)
    voxel_indices, voxel_labels = np.argwhere(region.mask), labels[region.mask]
    sizes = np.bincount(voxel_labels)
    is_small = (sizes <= _MAX_VOXEL_COUNT) & (sizes * spacing.prod() < _MAX_VOLUME_MM3)
    is_small = (is_small | (sizes == 1)) & (sizes <= _MAX_FRACTION_OF_LARGEST * sizes.max())
    if not 0 < sizes[is_small].sum() <= _MAX_TOTAL_FRACTION * sizes.sum():
        return region, 0
    is_candidate = is_small[voxel_labels]
    lesion_mask = region.mask.copy()
    lesion_mask[tuple(voxel_indices[is_candidate].T)] = False
    is_adjacent = _find_adjacent_voxels(voxel_indices[is_candidate], lesion_mask, spacing)
    is_small[voxel_labels[is_candidate][is_adjacent]] = False
    speck_indices = voxel_indices[is_small[voxel_labels]]
    mask = region.mask.copy()
    mask[tuple(speck_indices.T)] = False
    cleaned = Region.from_mask(mask, region.grid)
    return replace(region, mask=cleaned.mask, grid=cleaned.grid), len(speck_indices)


def _find_adjacent_voxels(
    voxel_indices: IntArray, lesion_mask: BoolArray, spacing: FloatArray
) -> BoolArray:
    """Return whether each voxel is within `_FRAGMENT_DISTANCE_MM` of a voxel of `lesion_mask`."""
    radius = np.minimum(_FRAGMENT_DISTANCE_MM // spacing, _MAX_SEARCH_RADIUS).astype(np.int64)
    shape = 2 * radius + 1
    offsets_mm = (np.moveaxis(np.indices(shape.tolist()), 0, -1) - radius) * spacing
    footprint = np.linalg.norm(offsets_mm, axis=-1) <= _FRAGMENT_DISTANCE_MM
    padded = np.pad(lesion_mask, [(width, width) for width in radius])
    windows = np.lib.stride_tricks.sliding_window_view(padded, footprint.shape)
    return np.array([(windows[tuple(index)] & footprint).any() for index in voxel_indices])
