"""Conversion between Slicer's RAS matrices and the package's LPS affines, and parent transforms.

An affine maps a (slice, row, column) index to LPS millimetres. Slicer's matrices map (i, j, k) to RAS.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import slicer
import vtk
from vtk.util.numpy_support import vtk_to_numpy

from radiomics_outcome.core.arrays import Array, FloatArray
from radiomics_outcome.core.errors import InputError

# An MRML node, or None.
Node = Any

RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_KJI_COLUMNS = [2, 1, 0, 3]


def is_user_node(node: Node) -> bool:
    """Return whether `node` is the user's data, and not a hidden or temporary node of a module."""
    return bool(node.GetSaveWithScene() and not node.GetHideFromEditors())


def read_vtk_matrix(getter: Callable[[Any], object]) -> FloatArray:
    """Return the 4 x 4 matrix that a VTK `getter` writes into its output argument."""
    matrix = vtk.vtkMatrix4x4()
    getter(matrix)
    return np.asarray(slicer.util.arrayFromVTKMatrix(matrix))


def has_linear_transform(node: Node) -> bool:
    """Return whether the transform from `node` to world coordinates is linear or absent."""
    parent = node.GetParentTransformNode()
    return not parent or bool(parent.IsTransformToWorldLinear())


def get_world_matrix(node: Node) -> FloatArray:
    """Return the matrix from the RAS coordinates of `node` to world RAS coordinates.

    Raises:
        InputError: A parent transform is non-linear.
    """
    if not has_linear_transform(node):
        raise InputError(
            f"{node.GetName()} is under the non-linear transform "
            f"{node.GetParentTransformNode().GetName()}; harden it in the Data module first."
        )
    parent = node.GetParentTransformNode()
    return read_vtk_matrix(parent.GetMatrixTransformToWorld) if parent else np.eye(4)


def to_lps_affine(ijk_to_ras: FloatArray) -> FloatArray:
    """Convert an IJK to RAS matrix to an affine."""
    return np.asarray((RAS_TO_LPS @ ijk_to_ras)[:, _KJI_COLUMNS])


def to_ijk_to_ras(affine: FloatArray) -> Any:
    """Convert an affine to an IJK to RAS `vtkMatrix4x4`."""
    return slicer.util.vtkMatrixFromArray((RAS_TO_LPS @ affine)[:, _KJI_COLUMNS])


def compute_centre_ras(mask: Array, affine: FloatArray) -> list[float]:
    """Return the RAS position of the voxel nearest to the centroid of a non-empty `mask`."""
    centre_index = np.argwhere(mask).mean(axis=0).round()
    return list((RAS_TO_LPS @ affine @ [*centre_index, 1])[:3].tolist())


def get_voxels(image_data: Any) -> Array:
    """Return a (slice, row, column) view of a `vtkImageData`, or an empty array if it has no data."""
    scalars = image_data and image_data.GetPointData().GetScalars()
    if not scalars or not image_data.GetNumberOfPoints():
        return np.zeros((0, 0, 0), np.uint8)
    return np.asarray(vtk_to_numpy(scalars)).reshape(image_data.GetDimensions()[::-1])


def get_extent_offset(image_data: Any) -> FloatArray:
    """Return the translation from array indices to IJK, since a VTK extent need not start at 0."""
    translation = np.eye(4)
    translation[:3, 3] = image_data.GetExtent()[::2]
    return translation


def get_transform_version(node: Node) -> list[int]:
    """Return a value that changes whenever any parent transform of `node` changes."""
    parent = node.GetParentTransformNode()
    if not parent:
        return []
    return [parent.GetTransformToWorldMTime(), *get_transform_version(parent), hash(parent.GetID())]
