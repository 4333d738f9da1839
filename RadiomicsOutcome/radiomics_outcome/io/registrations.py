"""Rigid transforms from DICOM spatial registration objects and from ITK's transform files."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from ..core import limits
from ..core.arrays import FloatArray
from ..core.errors import InputError, format_suggestion
from ..core.image_names import get_time_point, select_images
from ..imaging.image import Image
from ..imaging.registration import require_rigid
from .files import require_file
from .paths import is_dicom

# The source that declares an image to be in the reference image's coordinates already.
ALIGNED_SOURCE = "aligned"
TRANSFORM_SUFFIXES = (".tfm", ".txt", ".h5", ".mat")

# A path, `ALIGNED_SOURCE`, or a matrix from the image's coordinates to the reference image's.
RegistrationSource: TypeAlias = str | FloatArray


def require_known_qualifier(subject: str, qualifier: str, roles: Collection[str]) -> None:
    """Raise InputError, about `subject`, unless `qualifier` is an image's name or time point."""
    if not select_images(qualifier, roles):
        choices = dict.fromkeys(filter(None, [*roles, *map(get_time_point, roles)]))
        raise InputError(
            f"{subject} refers to '{qualifier}', which is no image or time point of the case; "
            f"{format_suggestion(qualifier, choices)}"
        )


def assign_registrations(qualifiers: Collection[str], roles: Collection[str]) -> dict[str, str]:
    """Return the qualifier that applies to each registered image: its name, else its time point.

    Raises:
        InputError: A qualifier selects no image, or no image is left as the reference.
    """
    for qualifier in qualifiers:
        require_known_qualifier("A registration", qualifier, roles)
    qualifier_by_role = {
        role: qualifier
        for qualifier in sorted(qualifiers, key=lambda qualifier: qualifier in roles)
        for role in select_images(qualifier, roles)
    }
    if qualifiers and len(qualifier_by_role) == len(roles):
        raise InputError(
            "Every image has a registration; remove that of the image to which the others are "
            "registered."
        )
    return qualifier_by_role


def load_registration(
    source: RegistrationSource,
    base_directory: Path,
    images: Mapping[str, Image],
    role: str,
    reference_role: str,
) -> FloatArray:
    """Return the rigid 4 x 4 matrix from the LPS coordinates of `role` to `reference_role`'s.

    Args:
        source: A DICOM REG file, an ITK transform file, `aligned` or a matrix.
        base_directory: The directory that a relative path starts from.
        images: The case's images, whose frames of reference select among a REG file's matrices.
        role: The moving image.
        reference_role: The fixed image.
    """
    if not isinstance(source, str):
        return require_rigid(source, f"The registration of {role}")
    if source.lower() == ALIGNED_SOURCE:
        return np.eye(4)
    path = base_directory / source
    if not (path.suffix or path.exists()):
        raise InputError(
            f"The registration of {role} is neither a file nor '{ALIGNED_SOURCE}'; give a DICOM "
            "REG file, or the transform file that the command 'register' writes."
        )
    require_file(path, limits.MAX_SETTINGS_BYTES if path.suffix in TRANSFORM_SUFFIXES else None)
    if path.suffix.lower() in TRANSFORM_SUFFIXES:
        return convert_itk_transform(_read_itk_transform(path), str(path))
    if not is_dicom(path):
        raise InputError(
            f"{path} is neither a DICOM registration nor an ITK transform "
            f"({', '.join(TRANSFORM_SUFFIXES)}); check the path."
        )
    from .dicom.registration import read_spatial_registration

    return read_spatial_registration(path, {name: images[name] for name in (role, reference_role)})


def convert_itk_transform(transform: sitk.Transform, source_name: str) -> FloatArray:
    """Return the inverse of `transform` as a matrix: ITK maps fixed points to moving points."""
    if transform.GetDimension() != 3 or not transform.IsLinear():
        raise InputError(
            f"{source_name} is not a linear 3D transform; use a rigid registration, or give each "
            "image its own contours."
        )
    matrix = np.eye(4)
    matrix[:3, 3] = transform.TransformPoint((0.0, 0.0, 0.0))
    for axis, point in enumerate(np.eye(3).tolist()):
        matrix[:3, axis] = transform.TransformPoint(point) - matrix[:3, 3]
    return np.asarray(np.linalg.inv(require_rigid(matrix, source_name)), np.float64)


def create_itk_transform(matrix: FloatArray) -> sitk.AffineTransform:
    """Return the transform that `convert_itk_transform` converts to `matrix`."""
    inverse = np.linalg.inv(matrix)
    return sitk.AffineTransform(inverse[:3, :3].ravel().tolist(), inverse[:3, 3].tolist())


def _read_itk_transform(path: Path) -> sitk.Transform:
    error = InputError(f"{path} is truncated, or is not an ITK transform file; save it again.")
    if path.suffix.lower() in (".tfm", ".txt"):
        # ITK reads a transform whose parameters are missing as the identity.
        last_transform = path.read_bytes().rpartition(b"Transform:")[2]
        if not (b"\nParameters:" in last_transform and b"\nFixedParameters:" in last_transform):
            raise error
    try:
        return sitk.ReadTransform(str(path))
    except RuntimeError:
        raise error from None
