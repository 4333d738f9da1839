"""Conversion to SimpleITK, whose axis order is the reverse of numpy's."""

import SimpleITK as sitk

from ..core.arrays import Array
from .grid import Grid


def to_itk(voxels: Array, grid: Grid) -> sitk.Image:
    """Convert an array to a SimpleITK image.

    Args:
        voxels: Array in (z, y, x) order.
        grid: Geometry of `voxels`.

    Returns:
        The image, with the spacing, direction and origin of `grid`.
    """
    image = sitk.GetImageFromArray(voxels, isVector=False)
    image.SetSpacing(grid.spacing[::-1].tolist())
    image.SetDirection(grid.directions[:, ::-1].ravel().tolist())
    image.SetOrigin(grid.affine[:3, 3].tolist())
    return image
