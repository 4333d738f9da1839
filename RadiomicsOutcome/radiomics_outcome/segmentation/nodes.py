"""The separate lymph nodes of a region, and their measurements."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import InputError
from ..imaging.grid import reorient_to_canonical
from ..imaging.image import Image
from ..imaging.regions import Region


@dataclass(frozen=True)
class NodeMeasurement:
    """The size and uptake of one node.

    Attributes:
        volume_ml: The volume of its voxels.
        short_axis_mm: The largest, over axial slices, of the width perpendicular to the long axis.
        suv_max: None without a PET, or if the PET does not cover the whole node.
    """

    volume_ml: float
    short_axis_mm: float
    suv_max: float | None


def split_nodes(region: Region) -> list[Region]:
    """Return the 26-connected components of `region`, largest first."""
    if region.is_empty:
        return []
    labels, _ = ndimage.label(region.mask, np.ones((3, 3, 3)))
    nodes = []
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        mask = labels[box] == label
        grid = region.grid.get_subgrid(np.array([axis.start for axis in box]), mask.shape)
        nodes.append(replace(region, mask=mask, grid=grid))
    return sorted(nodes, key=lambda node: -np.count_nonzero(node.mask))


def measure_node(region: Region, pet: Image | None = None) -> NodeMeasurement:
    """Measure one node.

    Args:
        region: The node's contour.
        pet: A PET in SUV, on any grid. The caller checks its unit.

    Raises:
        InputError: If `region` is empty.
    """
    if region.is_empty:
        raise InputError("The node's contour is empty; outline the node first.")
    mask, grid = reorient_to_canonical(region.mask, region.grid)
    return NodeMeasurement(
        float(np.count_nonzero(mask) * grid.spacing.prod() / 1000),
        max(_measure_short_axis(plane, grid.spacing[1:]) for plane in mask if plane.any()),
        None if pet is None else _measure_suv_max(region, pet),
    )


def _measure_short_axis(plane: BoolArray, spacing: FloatArray) -> float:
    # The midpoints of the pixels' edges lie on the outline. Corners would overestimate the width.
    midpoints = np.array([[-0.5, 0], [0.5, 0], [0, -0.5], [0, 0.5]])
    points = (np.argwhere(plane)[:, None] + midpoints).reshape(-1, 2) * spacing
    centred = points - points.mean(axis=0)
    # The principal axes are stable where the longest chord of a pixelated outline is not.
    short_direction = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    return float(np.ptp(points @ short_direction))


def _measure_suv_max(region: Region, pet: Image) -> float | None:
    aligned = region.resample_to_grid(pet.grid)
    values = pet.voxels[aligned.slices][aligned.mask]
    if aligned.fraction_outside or not values.size or not np.isfinite(values).all():
        return None
    return float(values.max())
