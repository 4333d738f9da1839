"""The prompts and results of lesion segmentation. Coordinates are LPS millimetres.

Prompts hold only JSON values, because a segment stores its prompt in the scene.
"""

from typing import TypedDict

from .replies import SerialisedOutline

Point = list[float]


class SerialisedPromptBox(TypedDict):
    """The fields of `PromptBox`."""

    centre: Point
    sides: list[list[float]]
    depth_axis: int | None


class SerialisedPrompt(TypedDict, total=False):
    """The fields of `LesionPrompt`. A missing key has that field's default."""

    box: SerialisedPromptBox | None
    point: Point | None
    include_points: list[Point]
    exclude_points: list[Point]
    threshold: float | None


class LesionReply(TypedDict):
    """A lesion's contour.

    Attributes:
        outline: The mask, on the requested lattice.
        box: The 3D box, which is an estimate if the prompt had none.
        method: The name of the method that was used.
        role: The image that it read.
        description: The method as text for reports.
        warnings: Sentences for the user.
    """

    outline: SerialisedOutline
    box: SerialisedPromptBox
    method: str
    role: str
    description: str
    warnings: list[str]


class SerialisedNodeMeasurement(TypedDict):
    """One lymph node. `suv_max` is None without a PET in SUV."""

    outline: SerialisedOutline
    volume_ml: float
    short_axis_mm: float
    suv_max: float | None
