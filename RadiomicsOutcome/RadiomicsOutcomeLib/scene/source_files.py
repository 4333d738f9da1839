"""Detection of nodes that Slicer's ITK reader loaded incorrectly from their files.

That reader verifies no checksum, reads a NIfTI header as voxels if `vox_offset` is under 352, and
prefers the qform unless `sform_code` is 1. The node is not corrected, since segments may have been
drawn on it as it is displayed.
"""

import struct
from functools import lru_cache
from pathlib import Path

import numpy as np

from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.nifti_units import get_millimetres_per_unit
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.compression import (
    STREAM_ERRORS,
    TEXT_HEADER_SUFFIXES,
    open_decompressed,
    read_data_layout,
    read_to_end,
    verify_compressed_data,
)

from .geometry import RAS_TO_LPS, Node

# sizeof_hdr, dim[0], vox_offset, xyzt_units, sform_code and the three srow vectors of NIfTI-1.
_NIFTI_FIELDS = "i36xh66xf11xB130xh24x12f"
_NIFTI_HEADER_BYTES, _MIN_VOX_OFFSET = 348, 352
# ITK orthonormalises direction cosines that are rounded, within the tolerance of Grid.is_sheared.
_DIRECTION_TOLERANCE, _ORIGIN_TOLERANCE_VOXELS = 2e-3, 0.05
_REMEDY = "open its directory with 'Open a patient directory', or pass its path in the console"


def require_correctly_loaded(node: Node) -> None:
    """Raise `InputError` if a volume or segmentation node differs from what its file defines.

    Args:
        node: Its file is checked once for each load or save. A node without a file passes.
    """
    storage = node.GetStorageNode()
    file_name = storage and storage.GetFileName()
    if file_name and (problem := _find_load_error(Path(file_name), storage.GetMTime())):
        raise InputError(f"The file of {node.GetName()} {problem}.")


@lru_cache
def _find_load_error(path: Path, storage_version: int) -> str:
    """Return the end of the error message, or "". `storage_version` is only part of the cache key."""
    try:
        if path.name.lower().endswith((".nii", ".nii.gz")):
            return _find_nifti_load_error(path)
        if path.suffix.lower() in TEXT_HEADER_SUFFIXES:
            verify_compressed_data(read_data_layout(path))
    # The files of a scene bundle are deleted after loading.
    except (FileNotFoundError, PermissionError):
        return ""
    except STREAM_ERRORS:
        return "is damaged or cut short; export it again, and load the new file"
    return ""


def _find_nifti_load_error(path: Path) -> str:
    with open_decompressed(path) as stream:
        block = stream.read(_MIN_VOX_OFFSET)
        read_to_end(stream)
        byte_count = stream.tell()
    if len(block) < _MIN_VOX_OFFSET:
        raise EOFError("truncated header")
    byte_order = "<" if int.from_bytes(block[:4], "little") == _NIFTI_HEADER_BYTES else ">"
    header_size, dimension_count, vox_offset, units, sform_code, *rows = struct.unpack_from(
        byte_order + _NIFTI_FIELDS, block
    )
    if header_size != _NIFTI_HEADER_BYTES:
        return ""
    if vox_offset < _MIN_VOX_OFFSET:
        return (
            f"has vox_offset={vox_offset:g}, so Slicer read part of its header as voxels; {_REMEDY}"
        )
    *size, bits_per_voxel = struct.unpack_from(f"{byte_order}42x7h16xh", block)
    if byte_count < vox_offset + np.prod(size[:dimension_count], dtype=float) * bits_per_voxel / 8:
        raise EOFError("truncated data")
    sform = np.vstack([np.reshape(rows, (3, 4)), [0, 0, 0, 1]])
    has_sform = sform_code > 0 and np.isfinite(sform).all() and np.linalg.det(sform) != 0
    if not has_sform or dimension_count < 3:
        return ""
    sform[:3] *= get_millimetres_per_unit(units)
    if Grid((), sform).is_sheared:
        return f"has sheared axes (a gantry tilt), which Slicer does not resample; {_REMEDY}"
    if (itk_affine := read_itk_affine(path)) is None:
        return ""
    error = np.abs(np.linalg.solve(RAS_TO_LPS @ sform, itk_affine) - np.eye(4))
    if error[:3, :3].max() > _DIRECTION_TOLERANCE or error[:3, 3].max() > _ORIGIN_TOLERANCE_VOXELS:
        return (
            f"has an sform (code {sform_code}) that disagrees with the qform or pixdim by which "
            f"Slicer positioned it; {_REMEDY}"
        )
    return ""


def read_itk_affine(path: Path) -> FloatArray | None:
    """Return ITK's matrix from (i, j, k) to LPS, or `None` if it reads no 3D header from `path`."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError:
        return None
    if (dimension_count := reader.GetDimension()) < 3:
        return None
    direction = np.reshape(reader.GetDirection(), (dimension_count, dimension_count))
    affine = np.eye(4)
    affine[:3, :3] = direction[:3, :3] * reader.GetSpacing()[:3]
    affine[:3, 3] = reader.GetOrigin()[:3]
    return affine
