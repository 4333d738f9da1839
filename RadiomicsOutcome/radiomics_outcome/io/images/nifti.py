"""NIfTI files, with nibabel's and FSL's precedence of the sform over the qform.

ITK's reader is not used: it prefers the qform unless sform_code is 1, rejects rounded direction
cosines, and replaces NaN and the missing end of a truncated file with zeros.
"""

import logging
from pathlib import Path

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy
from nibabel.spatialimages import HeaderDataError

from ...core.arrays import Array, FloatArray
from ...core.errors import InputError
from ...core.nifti_units import get_millimetres_per_unit
from ...imaging.grid import Grid
from .compression import open_decompressed, read_to_end

_RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])
_REVERSED_AXES = [2, 1, 0, 3]
# nibabel otherwise prints each header field that it repairs.
_SILENT_LOGGER = logging.Logger(__name__, logging.CRITICAL)


def read_nifti_header(path: Path) -> nibabel.Nifti1Header:
    """Read the header of a NIfTI-1 or NIfTI-2 file, without its extensions.

    Args:
        path: A single-file NIfTI, compressed or not, whatever its suffix.

    Returns:
        The header, with a `vox_offset` that is at least the header's size.

    Raises:
        ValueError: The header is invalid.
    """
    with open_decompressed(path) as stream:
        block = stream.read(nibabel.Nifti2Header.sizeof_hdr)
    is_version_2 = block[4:7] == nibabel.Nifti2Header.single_magic
    header_class = nibabel.Nifti2Header if is_version_2 else nibabel.Nifti1Header
    if len(block) < header_class.sizeof_hdr:
        raise ValueError("truncated header")
    header = header_class(block[: header_class.sizeof_hdr], check=False)
    header["vox_offset"] = max(header["vox_offset"], header_class.single_vox_offset)
    # check_fix would reset a code that it does not know, and a zero spacing.
    for key in ("sform_code", "qform_code"):
        header[key] = min(header[key], nibabel.nifti1.xform_codes.code["template"])
    spacing = np.abs(header["pixdim"][1:4])
    try:
        header.check_fix(_SILENT_LOGGER)
    except HeaderDataError as error:
        raise ValueError(str(error)) from error
    if header["magic"] != header_class.single_magic or min(header.get_data_shape()) < 1:
        raise ValueError("invalid magic or dim")
    is_spacing_missing = (spacing == 0) & (np.array(_get_size(header)) > 1)
    if is_spacing_missing.any() and _get_sform(header) is None:
        raise InputError(f"{path} states no voxel size (pixdim is 0); export it again.")
    return header


def compute_nifti_grid(header: nibabel.Nifti1Header) -> Grid:
    """Return the grid by the sform if `sform_code > 0`, else by the qform, else by `pixdim`."""
    spacing = header["pixdim"][1:4].astype(np.float64)
    if (affine := _get_sform(header)) is None:
        # Without either transform, ITK assumes LPS axes at the origin.
        default_affine = _RAS_TO_LPS @ np.diag([*spacing, 1])
        affine = header.get_qform() if header["qform_code"] else default_affine
    # An oblique float32 sform holds the spacing less precisely than pixdim does.
    ratios = spacing / np.linalg.norm(affine[:3, :3], axis=0)
    affine[:3, :3] *= np.where(np.abs(ratios - 1) < 1e-5, ratios, 1)
    affine[:3] *= get_millimetres_per_unit(int(header["xyzt_units"]))
    if not np.isfinite(affine).all():
        raise ValueError("non-finite qform")
    if header["dim"][0] < 3:
        affine[:3, 2] /= np.linalg.norm(affine[:3, 2])
    return Grid(_get_size(header)[::-1], (_RAS_TO_LPS @ affine)[:, _REVERSED_AXES])


def read_nifti_voxels(path: Path, header: nibabel.Nifti1Header) -> Array:
    """Return the scaled voxels with the slowest axis first, after verifying the gzip checksum."""
    with open_decompressed(path) as stream:
        try:
            voxels = np.asarray(ArrayProxy(stream, header, mmap=False)).T
        except HeaderDataError as error:
            raise ValueError(str(error)) from error
        read_to_end(stream)
    return voxels.astype(voxels.dtype.newbyteorder("="), copy=False)


def write_nifti(path: Path, voxels: Array, grid: Grid, description: str = "") -> None:
    """Write `voxels` with the same scanner transform in the sform and the qform."""
    affine = (_RAS_TO_LPS @ grid.affine)[:, _REVERSED_AXES]
    image = nibabel.Nifti1Image(voxels.T, affine, dtype=voxels.dtype)
    image.set_sform(affine, "scanner")
    image.set_qform(affine, "scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode()[:79]
    image.to_filename(path)


def _get_size(header: nibabel.Nifti1Header) -> tuple[int, ...]:
    return (*map(int, header.get_data_shape()), 1, 1)[:3]


def _get_sform(header: nibabel.Nifti1Header) -> FloatArray | None:
    """Some writers set `sform_code` and leave the matrix zero, which defines no transform."""
    sform: FloatArray = header.get_sform()
    is_valid = np.isfinite(sform).all() and np.linalg.det(sform) != 0
    return sform if header["sform_code"] and is_valid else None
