"""What a user gives a segmentation method, and what the method returns."""

from dataclasses import dataclass

from ..core.arrays import FloatArray
from ..imaging.regions import Region


@dataclass(frozen=True, eq=False)
class PromptBox:
    """A box around a lesion, which may be rotated. Coordinates are LPS millimetres.

    Attributes:
        centre: The box's centre.
        sides: A 3 x 3 matrix whose columns are the edge vectors.
        depth_axis: For a box drawn on one slice, the column of `sides` that is normal to the slice.
            Only that column's direction is used, and the method finds the lesion's extent along it.
    """

    centre: FloatArray
    sides: FloatArray
    depth_axis: int | None = None


@dataclass(frozen=True, eq=False)
class LesionPrompt:
    """One lesion, given by `box`, by `point` or by both. Coordinates are LPS millimetres.

    Attributes:
        box: A box around the lesion.
        point: A point inside the lesion.
        include_points: Points in parts that the contour must gain.
        exclude_points: Points in parts that the contour must lose.
        threshold: Replaces a PET method's default level: a fraction of SUVmax, or an SUV.
    """

    box: PromptBox | None = None
    point: FloatArray | None = None
    include_points: tuple[FloatArray, ...] = ()
    exclude_points: tuple[FloatArray, ...] = ()
    threshold: float | None = None


@dataclass(frozen=True, eq=False)
class LesionContour:
    """A segmentation method's result.

    Attributes:
        region: The contour on the image's own lattice. It is never empty, and its `method` describes
            the method for reports.
        box: The 3D box that was used. It is an estimate if the prompt was a point or a planar box.
    """

    region: Region
    box: PromptBox
