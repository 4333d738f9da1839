"""Lesion segmentation."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike, fspath
from typing import TypeAlias

import SimpleITK as sitk

from ..core.arrays import Array
from ..core.errors import InputError
from ..imaging.image import Image
from ..imaging.itk import to_itk
from ..io.cases import CaseFiles
from ..io.images.volumes import DESCRIPTION_KEY, compute_itk_grid
from ..io.prompts import load_box, parse_point
from ..segmentation.prompts import LesionPrompt
from ..segmentation.registry import get_method, select_method
from ..workflows.segmentation import infer_modality, run_segmentation
from ..workflows.segmentation_files import rasterise_region
from .arguments import FilePath
from .cases import convert_sources

Point: TypeAlias = Sequence[float] | Array
_UNNAMED_ROLE = "input"


def segment_lesion(
    image: FilePath | sitk.Image | Mapping[str, FilePath | sitk.Image],
    *,
    box: Sequence[Point] | Array | FilePath | None = None,
    point: Point | None = None,
    method: str | None = None,
    threshold: float | None = None,
    include_points: Iterable[Point] = (),
    exclude_points: Iterable[Point] = (),
) -> sitk.Image:
    """Outline one lesion from a box or a point. Coordinates are LPS millimetres.

    Args:
        image: A file, a DICOM directory or a SimpleITK image; or a dictionary of them by name,
            such as `{"PET": path}`, which states the modality.
        box: `(lower_corner, upper_corner)`, a Markups ROI file, or a mask file whose bounding box
            is used. If the corners share a coordinate, the box is planar and its depth is estimated.
        point: `(x, y, z)` inside the lesion.
        method: `lung-ct`, `pet-40`, `pet-41`, `pet-suv-2.5`, `pet-suv-4`, `pet-nestle`,
            `pet-majority` or `untrained`. The default is `lung-ct` for a CT, `pet-40` for a PET
            alone, and otherwise `untrained`. An unnamed image's modality is inferred from its values.
        threshold: Replaces a PET method's level, such as 0.5 for 50% of SUVmax with `pet-40`.
        include_points: Points in parts to add to the contour.
        exclude_points: Points in parts to remove from it.

    Returns:
        A mask of 0 and 1 on the grid of the method's image. Its metadata field `Description`
        describes the method.

    Raises:
        InputError: If an argument is invalid, the image is not in the method's unit, the box or a
            point is outside the image, or no lesion is found.
    """
    if box is None and point is None:
        raise InputError("Neither `box` nor `point` is given; give one of them, in LPS mm.")
    box_source = fspath(box) if isinstance(box, PathLike) else box
    prompt = LesionPrompt(
        None if box_source is None else load_box(box_source, "`box`"),
        None if point is None else parse_point(point, "`point`"),
        tuple(parse_point(value, "Each of `include_points`") for value in include_points),
        tuple(parse_point(value, "Each of `exclude_points`") for value in exclude_points),
        threshold,
    )
    if isinstance(image, Mapping):
        sources = convert_sources(image, "image")
    else:
        modality = None if method is None else get_method(method).modality
        sources = convert_sources({modality or _UNNAMED_ROLE: image}, "image")
    role = select_method(sources, method)[1]
    source = sources[role]
    loaded_image = CaseFiles("case", sources, {}).load_image(role)
    if method is None and role == _UNNAMED_ROLE:
        role = _infer_role(loaded_image)
    for note in loaded_image.metadata.notes:
        warnings.warn(f"The {role} image {note}", stacklevel=2)
    region = run_segmentation({role: loaded_image}, prompt, method).region
    grid = loaded_image.grid if isinstance(source, str) else compute_itk_grid(source)
    mask = to_itk(rasterise_region(region, grid), grid)
    if not isinstance(source, str) and source.GetDimension() == 3:
        # This avoids the rounding errors of the conversion to a grid and back.
        mask.CopyInformation(source)
    mask.SetMetaData(DESCRIPTION_KEY, region.method)
    return mask


def _infer_role(image: Image) -> str:
    if modality := infer_modality(image):
        return modality
    warnings.warn(
        "The image's values are neither clearly HU nor SUV, so the method 'untrained' is used; "
        "pass `method` to choose.",
        stacklevel=3,
    )
    return _UNNAMED_ROLE
