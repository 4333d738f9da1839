"""A protocol's `outline`: the replacement of a region by a box on one axial slice."""

from dataclasses import replace

import numpy as np

from ..core.errors import InputError
from ..imaging.grid import crop_to_bounding_box
from ..imaging.regions import AlignedMask, RegionKind
from .protocol_part import ProtocolPart


def apply_outline(
    aligned_mask: AlignedMask, region_name: str, kind: RegionKind, part: ProtocolPart
) -> AlignedMask:
    """Return the voxels that `part.outline` selects of a region.

    Args:
        aligned_mask: The region on a canonical grid.
        region_name: Name of the region, for the error message.
        kind: Kind of the region.
        part: The protocol part.

    Returns:
        For `drawn`, `aligned_mask` itself. For `sliceBox`, the bounding box of a contour on its
        largest axial slice, or the middle slice of a box. For `sliceBoxLessRegion`, that box
        without the region.
    """
    if part.outline == "drawn" or not aligned_mask.mask.size:
        return aligned_mask
    areas = aligned_mask.mask.sum(axis=(1, 2))
    largest_indices = np.flatnonzero(areas == areas.max())
    slice_index = largest_indices[len(largest_indices) // 2]
    plane_start, plane = crop_to_bounding_box(aligned_mask.mask[slice_index : slice_index + 1])
    offset, mask = crop_to_bounding_box(plane if kind == "box" else np.ones_like(plane))
    if part.outline == "sliceBoxLessRegion":
        offset, mask = crop_to_bounding_box(mask & ~plane)
        if not mask.size:
            raise InputError(
                f"{region_name} fills its box, so nothing lies around it; draw it as a contour."
            )
    start = aligned_mask.start + np.array([slice_index, 0, 0]) + plane_start + offset
    return replace(aligned_mask, start=start, mask=mask)
