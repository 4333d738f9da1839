"""Boxes and points from arguments, table cells and files."""

import re
from pathlib import Path

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..features.settings import ProtocolSettings
from ..segmentation.geometry import create_bounding_box, create_box, create_box_from_corners
from ..segmentation.prompts import PromptBox
from .images.regions import BOX_SUFFIX, read_box_geometry, read_region


def parse_point(value: object, subject: str) -> FloatArray:
    """Convert three numbers, or the text `X,Y,Z`, to a point. `subject` names it in an error."""
    coordinates = _parse_coordinates(value)
    if coordinates is None or coordinates.shape != (3,):
        raise InputError(
            f"{subject} must be three finite numbers x, y, z in LPS mm, got {value!r}."
        )
    return coordinates


def load_box(value: object, subject: str, base_directory: Path = Path()) -> PromptBox:
    """Convert two opposite corners to a box, or read one from a file.

    Args:
        value: Two points, six numbers as text, a Markups ROI file, or a mask file whose bounding
            box is used. A box with one side of length 0 is planar.
        subject: The name of `value` in an error message.
        base_directory: The directory that a relative path starts from.
    """
    coordinates = _parse_coordinates(value)
    if coordinates is not None and coordinates.shape in ((6,), (2, 3)):
        return create_box_from_corners(*coordinates.reshape(2, 3))
    if coordinates is not None or not isinstance(value, str):
        raise InputError(
            f"{subject} must be two corners of three finite numbers x, y, z in LPS mm, or a file; "
            f"got {value!r}."
        )
    if value.lower().endswith(BOX_SUFFIX):
        return create_box(*read_box_geometry(base_directory / value))
    region = read_region(value, base_directory, ProtocolSettings())
    if region is None or region.is_empty:
        raise InputError(f"The mask of {subject} is empty; give a box around the lesion.")
    return create_bounding_box(region)


def _parse_coordinates(value: object) -> FloatArray | None:
    if isinstance(value, str):
        value = re.split(r"\s*[,;]\s*|\s+", value.strip("()[] "))
    try:
        coordinates = np.array(value, np.float64)
    except (TypeError, ValueError):
        return None
    return coordinates if np.isfinite(coordinates).all() else None
