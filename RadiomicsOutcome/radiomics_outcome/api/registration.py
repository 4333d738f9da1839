"""Rigid registration of two images."""

from pathlib import Path

import SimpleITK as sitk

from ..io.cases import CaseFiles
from ..io.registrations import create_itk_transform
from ..workflows.registration import register_case
from .arguments import FilePath
from .cases import convert_sources


def register_images(
    fixed: FilePath | sitk.Image,
    moving: FilePath | sitk.Image,
    *,
    check_path: FilePath | None = None,
) -> sitk.Transform:
    """Register two images of one patient rigidly, by mutual information.

    The result can be a local optimum, so look at the figure before using it.

    Args:
        fixed: The reference image: a file, a DICOM directory or a SimpleITK image.
        moving: The image to align with it, of any modality.
        check_path: A PNG file for the fused images before and after registration.

    Returns:
        The transform for `load_case`'s `registrations`. It maps points of `fixed` to points of
        `moving`, as `sitk.Resample` expects.
    """
    case = CaseFiles("case", convert_sources({"fixed": fixed, "moving": moving}, "images"), {})
    registration = register_case(case, "moving", None, Path(check_path) if check_path else None)
    return create_itk_transform(registration.matrix)
