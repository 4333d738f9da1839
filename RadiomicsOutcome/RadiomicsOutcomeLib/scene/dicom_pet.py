"""Conversion to SUV of a PET volume that Slicer's DICOM module has loaded."""

import numpy as np

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid, reorient_to_canonical
from radiomics_outcome.ipc.replies import SerialisedScan

from .dicom_sources import INSTANCE_UIDS_ATTRIBUTE, list_database_files, record_dicom_source
from .geometry import Node, get_voxels, read_vtk_matrix, to_lps_affine
from .roles import get_recorded_role
from .volumes import add_scan, get_volume_unit

_CORNER_TOLERANCE_VOXELS = 0.25


def is_convertible_to_suv(volume: Node) -> bool:
    """Return whether `volume`, which may be None, is a PET from the DICOM module and not in SUV."""
    is_from_dicom = volume and volume.GetAttribute(INSTANCE_UIDS_ATTRIBUTE)
    return bool(
        is_from_dicom and get_recorded_role(volume) == "PET" and get_volume_unit(volume) != "SUV"
    )


def list_pet_files(volume: Node) -> list[str]:
    """Return the paths of the DICOM files of `volume`.

    Raises:
        InputError: The volume is not convertible, or Slicer's DICOM database lacks a file.
    """
    if get_volume_unit(volume) == "SUV":
        raise InputError("The PET is in SUV already, and is not converted twice; use it as it is.")
    if not is_convertible_to_suv(volume):
        raise InputError(
            "That volume is no PET from the DICOM module, so it has no headers; load it there."
        )
    if not (paths := list_database_files(volume)):
        raise InputError("The PET's files are not in Slicer's DICOM database; import them again.")
    return paths


def add_suv_volume(volume: Node, suv_scan: SerialisedScan) -> Node:
    """Add a volume node for `suv_scan` under the parent transform of `volume`, and return it.

    Args:
        volume: The PET that Slicer loaded.
        suv_scan: The SUV image that the worker computed from the DICOM files of `volume`.

    Raises:
        InputError: The geometry of `volume` no longer matches that of its files.
    """
    voxels = get_voxels(volume.GetImageData())
    node_affine = to_lps_affine(read_vtk_matrix(volume.GetIJKToRASMatrix))
    _, node_grid = reorient_to_canonical(voxels, Grid(voxels.shape, node_affine))
    suv_voxels = suv_scan["voxels"]
    _, file_grid = reorient_to_canonical(suv_voxels, Grid(suv_voxels.shape, suv_scan["affine"]))
    offsets = node_grid.compute_corners_in(file_grid) - file_grid.compute_corners_in(file_grid)
    if node_grid.shape != file_grid.shape or np.abs(offsets).max() > _CORNER_TOLERANCE_VOXELS:
        raise InputError(
            "The PET has been moved, cropped or resampled since it was loaded; "
            "load it again and convert it first."
        )
    suv_volume = add_scan(volume.GetScene(), "PET in SUV", **suv_scan)
    record_dicom_source(suv_volume, list_database_files(volume))
    parent = volume.GetParentTransformNode()
    # Slicer adds an acquisition transform even for rounded slice positions; `file_grid` needs none.
    if (
        parent
        and parent.IsA("vtkMRMLGridTransformNode")
        and "acquisition transform" in parent.GetName()
    ):
        parent = parent.GetParentTransformNode()
    suv_volume.SetAndObserveTransformNodeID(parent.GetID() if parent else None)
    return suv_volume
