"""Checks that raise an InputError if a region cannot be measured on an image."""

import numpy as np

from ..core.arrays import Array, BoolArray
from ..core.errors import InputError
from ..imaging.image import Image
from ..imaging.regions import AlignedMask, Region, RegionKind
from .protocol_part import ProtocolPart

# Scanners pad outside the field of view with -2000, -2048 or -3024.
_MAX_PADDING_HU = -1500
_MAX_PADDING_FRACTION = 0.01
# Losing less changes a lesion's volume by less than contouring it again does. The edges of a box
# or a ring are arbitrary, so those may lose more.
_MAX_FRACTION_OUTSIDE = {"contour": 0.05, "union": 0.05, "box": 0.25, "ring": 0.25}


def require_same_examination(role: str, image: Image, region_name: str, region: Region) -> None:
    """Raise InputError if `region` and `image` differ in frame of reference or Patient ID.

    The coordinates of two examinations can overlap without any anatomical correspondence. An
    identifier that either side lacks is not compared.
    """
    if len({image.metadata.frame_of_reference, region.frame_of_reference} - {""}) > 1:
        raise InputError(
            f"{region_name} was drawn in another frame of reference than that of the {role} image; "
            "choose the scan of the same examination, or register the two."
        )
    if len({image.patient_digest, region.patient_digest} - {""}) > 1:
        raise InputError(
            f"{region_name} has another Patient ID than the {role} image; choose the structures of "
            "the same patient, or export both again under one id."
        )


def require_min_size(subject: str, mask: BoolArray, part: ProtocolPart) -> None:
    """Raise InputError if `mask` is below `minimumROISize` or `minimumROIDimensions`."""
    min_size, min_dimensions = part.setting.minimum_size, part.setting.minimum_dimensions
    if not (min_size or min_dimensions):
        return
    for count, unit, minimum, key in (
        (np.count_nonzero(mask), "voxels", min_size, "minimumROISize"),
        (
            sum(size > 1 for size in mask.shape),
            "dimensions",
            min_dimensions,
            "minimumROIDimensions",
        ),
    ):
        if minimum and count < minimum:
            raise InputError(
                f"{subject} has {count} {unit}, below the protocol's {key} of {minimum}; "
                "draw a larger region or lower that setting."
            )


def require_inside_image(
    role: str,
    image: Image,
    region_name: str,
    kind: RegionKind,
    aligned_mask: AlignedMask,
    part: ProtocolPart,
) -> None:
    """Raise InputError if more of a region is outside `image` than its `kind` or `part` allows."""
    limit = part.setting.maximum_fraction_outside
    if limit is None:
        # A 2D image covers one slice of a 3D region by design, and a dose has its own rule.
        limit = 1 if 1 in image.grid.shape or part.measures_dose else _MAX_FRACTION_OUTSIDE[kind]
    if aligned_mask.fraction_outside > limit:
        raise InputError(
            f"{aligned_mask.fraction_outside:.0%} of {region_name} lies outside the {role} image, "
            f"above the limit of {limit:.0%}; use an image that covers it, or set "
            "maximumFractionOutside in the protocol to measure only the part inside."
        )


def require_no_padding(subject: str, box: Array, finite_mask: BoolArray, voxel_count: int) -> None:
    """Raise InputError if a CT region includes the padding around the field of view.

    Args:
        subject: The region and the image, for the error message.
        box: The CT in the region's bounding box, in HU.
        finite_mask: The region's finite voxels in `box`.
        voxel_count: The number of voxels in the region.
    """
    padding_count = int(np.count_nonzero((box <= _MAX_PADDING_HU) & finite_mask))
    if padding_count > _MAX_PADDING_FRACTION * voxel_count:
        raise InputError(
            f"{padding_count / voxel_count:.0%} of {subject} is at or below {_MAX_PADDING_HU} HU, "
            "which is padding outside the field of view; use a scan that covers the region."
        )
