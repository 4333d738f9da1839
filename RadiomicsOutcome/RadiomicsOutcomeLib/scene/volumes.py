"""Reading and creating volume nodes: voxels, geometry, unit and acquisition record."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from radiomics_outcome.core.arrays import Array, FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.ipc.cases import AcquisitionRecordJson

from .geometry import (
    Node,
    get_extent_offset,
    get_voxels,
    get_world_matrix,
    read_vtk_matrix,
    to_ijk_to_ras,
    to_lps_affine,
)
from .source_files import read_itk_affine, require_correctly_loaded

# DICOM coded entries: code value, coding scheme and code meaning.
_CODED_UNITS = {
    "SUV": ("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight"),
    "HU": ("[hnsf'U]", "UCUM", "Hounsfield unit"),
    "Gy": ("Gy", "UCUM", "Gray"),
}
_UNIT_BY_CODE = {entry[0]: unit for unit, entry in _CODED_UNITS.items()}
_UNIT_BY_CODE |= {"1": "unknown", "": "unknown"}
_MAX_AUTO_WINDOW_VOXELS = 20_000_000
_RECORD_ATTRIBUTE = "RadiomicsOutcome.Record"
_POSITION_ATTRIBUTE = "RadiomicsOutcome.InitialPosition"
_FEATURE_MAP_ATTRIBUTE = "RadiomicsOutcome.FeatureMap"


def get_volume_array(volume: Node) -> tuple[Array, FloatArray]:
    """Return a view of the voxels, in their file's slice order, and their affine in world coordinates.

    Raises:
        InputError: The volume is empty, is a vector image, has a non-linear transform or was
            loaded incorrectly.
    """
    require_correctly_loaded(volume)
    image_data = volume.GetImageData()
    if image_data and (component_count := image_data.GetNumberOfScalarComponents()) > 1:
        raise InputError(
            f"{volume.GetName()} has {component_count} values for each voxel (a "
            "colour or vector image); convert it with the Vector to Scalar Volume module."
        )
    voxels = get_voxels(image_data)
    if not voxels.size:
        raise InputError(f"{volume.GetName()} holds no voxels; load it again.")
    affine = to_lps_affine(
        get_world_matrix(volume)
        @ read_vtk_matrix(volume.GetIJKToRASMatrix)
        @ get_extent_offset(image_data)
    )
    if _is_reversed_by_slicer(volume):
        affine[:, 3] += affine[:, 0] * (len(voxels) - 1)
        affine[:, 0] *= -1
        voxels = voxels[::-1]
    return voxels, affine


def get_volume_grid(volume: Node) -> Grid:
    """Return the grid of the array that `get_volume_array` returns."""
    voxels, affine = get_volume_array(volume)
    return Grid(voxels.shape, affine)


def _is_reversed_by_slicer(volume: Node) -> bool:
    """Slicer reverses the slices of a left-handed file; pyradiomics' wavelets depend on that order."""
    storage = volume.GetStorageNode()
    if not (storage and storage.GetFileName() and storage.IsA("vtkMRMLVolumeArchetypeStorageNode")):
        return False
    path = Path(storage.GetFileName())
    is_right_handed = np.linalg.det(read_vtk_matrix(volume.GetIJKToRASMatrix)) > 0
    return bool(
        is_right_handed and path.is_file() and _is_file_left_handed(path, path.stat().st_mtime_ns)
    )


@lru_cache
def _is_file_left_handed(path: Path, modified_time_ns: int) -> bool:
    """`modified_time_ns` is only part of the cache key."""
    affine = read_itk_affine(path)
    return affine is not None and bool(np.linalg.det(affine) < 0)


def get_volume_unit(volume: Node) -> str:
    """Return "SUV", "HU", "Gy", "unknown", or the name of any other unit that `volume` records."""
    coded_entry = volume.GetVoxelValueUnits()
    code = (coded_entry.GetCodeValue() if coded_entry else None) or ""
    return _UNIT_BY_CODE.get(code) or str(coded_entry.GetCodeMeaning() or code)


def declare_suv(volume: Node, is_suv: bool = True) -> None:
    """Set the unit of `volume` to body-weight SUV, or clear it if `is_suv` is false."""
    _set_unit(volume, "SUV" if is_suv else None)


def _set_unit(volume: Node, unit: str | None) -> None:
    coded_entry = None
    if unit:
        coded_entry = slicer.vtkCodedEntry()
        coded_entry.SetValueSchemeMeaning(*_CODED_UNITS.get(unit, (unit, "99LOCAL", unit)))
    volume.SetVoxelValueUnits(coded_entry)
    volume.Modified()


def get_acquisition_record(volume: Node) -> AcquisitionRecordJson:
    """Return the scanner and SUV inputs that `add_scan` stored, or an empty dictionary."""
    return dict(json.loads(volume.GetAttribute(_RECORD_ATTRIBUTE) or "{}"))


def set_initial_position(volume: Node, ras: list[float]) -> None:
    """Store the position that the slice views show when `volume` is opened."""
    volume.SetAttribute(_POSITION_ATTRIBUTE, json.dumps(ras))


def get_initial_position(volume: Node) -> list[float]:
    """Return the position that `set_initial_position` stored, or an empty list."""
    return list(json.loads(volume.GetAttribute(_POSITION_ATTRIBUTE) or "[]"))


def is_feature_map(volume: Node) -> bool:
    """Return whether `add_feature_map` created `volume`."""
    return bool(volume.GetAttribute(_FEATURE_MAP_ATTRIBUTE))


def add_volume(scene: Any, name: str, voxels: Array, affine: FloatArray) -> Node:
    """Add a scalar volume node with a copy of `voxels` to `scene`, and return it."""
    volume = scene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    volume.SetIJKToRASMatrix(to_ijk_to_ras(affine))
    if voxels.size > _MAX_AUTO_WINDOW_VOXELS:
        # Slicer's automatic window has these percentiles too, but reads every voxel.
        sample = voxels[::4, ::4, ::4]
        if (sample := sample[np.isfinite(sample)]).size:
            volume.CreateDefaultDisplayNodes()
            display = volume.GetDisplayNode()
            display.AutoWindowLevelOff()
            display.SetWindowLevelMinMax(*np.percentile(sample, [0.1, 99.9]).tolist())
    slicer.util.updateVolumeFromArray(volume, voxels)
    volume.CreateDefaultDisplayNodes()
    return volume


def add_scan(
    scene: Any,
    name: str,
    voxels: Array,
    affine: FloatArray,
    unit: str | None,
    record: AcquisitionRecordJson,
) -> Node:
    """Add a uniquely named volume node that stores its `unit` and acquisition `record`."""
    volume = add_volume(scene, scene.GetUniqueNameByString(name), voxels, affine)
    volume.SetAttribute(_RECORD_ATTRIBUTE, json.dumps(record))
    _set_unit(volume, unit)
    if unit == "HU":
        set_soft_tissue_window(volume)
    return volume


def set_soft_tissue_window(ct_volume: Node) -> None:
    """Display `ct_volume` with a window of 400 HU and a level of 40 HU."""
    ct_volume.GetDisplayNode().AutoWindowLevelOff()
    ct_volume.GetDisplayNode().SetWindowLevel(400, 40)


def set_lung_window(ct_volume: Node) -> None:
    """Display `ct_volume` with a window of 1500 HU and a level of -600 HU."""
    ct_volume.GetDisplayNode().AutoWindowLevelOff()
    ct_volume.GetDisplayNode().SetWindowLevel(1500, -600)


def add_feature_map(scene: Any, name: str, voxels: Array, affine: FloatArray) -> Node:
    """Add a volume node whose colours span the 5th to 95th percentile, with NaN transparent."""
    volume = add_volume(scene, name, voxels, affine)
    volume.SetAttribute(_FEATURE_MAP_ATTRIBUTE, "1")
    finite_values = voxels[np.isfinite(voxels)]
    display = volume.GetDisplayNode()
    display.SetAndObserveColorNodeID("vtkMRMLColorTableNodeFileViridis.txt")
    display.SetInterpolate(False)
    display.AutoWindowLevelOff()
    if finite_values.size:
        display.SetWindowLevelMinMax(*np.percentile(finite_values, [5, 95]).tolist())
        display.SetThreshold(float(finite_values.min()), float(finite_values.max()))
        display.ApplyThresholdOn()
    return volume
