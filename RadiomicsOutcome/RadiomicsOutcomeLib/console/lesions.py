"""The console's method that segments a lesion."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import slicer

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.lesions import Point, SerialisedPrompt, SerialisedPromptBox
from radiomics_outcome.ipc.requests import SegmentLesionRequest
from radiomics_outcome.segmentation.registry import METHODS

from ..scene.boxes import BOX_CLASS
from ..scene.cases import is_node_of_class, serialise_image
from ..scene.geometry import RAS_TO_LPS, Node
from ..scene.lesion_records import build_lesion_record, set_lesion_record
from ..scene.prompt_box import read_prompt_box
from ..scene.roles import infer_role
from ..scene.segments import add_segment, add_segmentation
from ..worker_client import WorkerClient
from .connection import call_worker


class LesionMethods:
    """Automatic contours."""

    def __init__(self, worker: WorkerClient) -> None:
        self._worker = worker

    def segmentLesion(
        self,
        images: Any,
        box: Any = None,
        point: Any = None,
        method: str | None = None,
        *,
        threshold: float | None = None,
        includePoints: Sequence[Any] = (),
        excludePoints: Sequence[Any] = (),
        name: str = "GTVp",
    ) -> Node:
        """Segment one lesion from a box or a point. Coordinates are LPS millimetres.

        Args:
            images: One image, or images by role.
            box: A Markups ROI, or two opposite corners. Corners on one slice give a planar box.
            point: A point in the lesion: coordinates, or a Markups point list with one point.
            method: A method's name, such as `lung-ct` or `pet-40`; None for the images' default.
            threshold: Replaces the method's default level.
            includePoints: Points in parts that the contour must gain.
            excludePoints: Points in parts that the contour must lose.
            name: The segment's name.

        Returns:
            A new segmentation node with one segment, on the grid of the image that was segmented.
        """
        if box is None and point is None:
            raise InputError("The lesion is not indicated; pass `box` or `point`.")
        if not isinstance(images, Mapping):
            images = {_infer_image_role(images, method): images}
        prompt = SerialisedPrompt(
            box=None if box is None else _parse_box(box),
            point=None if point is None else _parse_point(point),
            include_points=list(map(_parse_point, includePoints)),
            exclude_points=list(map(_parse_point, excludePoints)),
            threshold=None if threshold is None else float(threshold),
        )
        sources = {
            role: serialise_image(self._worker, image, verify=True)
            for role, image in images.items()
        }
        reply = call_worker(self._worker, SegmentLesionRequest(sources, prompt, method))
        image = images[reply["role"]]
        volume = image if is_node_of_class(image, "vtkMRMLVolumeNode") else None
        segmentation = add_segmentation(slicer.mrmlScene, name, volume)
        segment_id = add_segment(segmentation, name, **reply["outline"])
        set_lesion_record(segmentation, segment_id, build_lesion_record(prompt, reply))
        return segmentation


def _infer_image_role(image: Any, method: str | None) -> str:
    role = infer_role(image) if is_node_of_class(image, "vtkMRMLScalarVolumeNode") else None
    if role := role or (METHODS[method].modality if method in METHODS else None):
        return role
    raise InputError("The image's modality is unknown; pass it by role, as in {'CT': node}.")


def _parse_coordinates(value: Any, shape: tuple[int, ...], expected: str) -> Any:
    try:
        coordinates = np.asarray(value, np.float64)
    except (TypeError, ValueError):
        coordinates = np.zeros(0)
    if coordinates.shape != shape or not np.isfinite(coordinates).all():
        text = value.GetName() if is_node_of_class(value, "vtkMRMLNode") else repr(value)
        raise InputError(f"{expected}, got {text}.")
    return coordinates


def _parse_point(point: Any) -> Point:
    if is_node_of_class(point, "vtkMRMLMarkupsNode") and point.GetNumberOfControlPoints() == 1:
        point = RAS_TO_LPS[:3, :3] @ point.GetNthControlPointPositionWorld(0)
    expected = "A point must be (x, y, z) in LPS millimetres, or a point list with one point"
    return list(_parse_coordinates(point, (3,), expected).tolist())


def _parse_box(box: Any) -> SerialisedPromptBox:
    if is_node_of_class(box, BOX_CLASS):
        return read_prompt_box(box)
    expected = "`box` must be a Markups ROI, or two opposite corners in LPS millimetres"
    first, second = _parse_coordinates(box, (2, 3), expected)
    size = np.abs(second - first)
    depth_axis = None if size.all() else int(size.argmin())
    if depth_axis is not None:
        size[depth_axis] = 1
    return {
        "centre": ((first + second) / 2).tolist(),
        "sides": np.diag(size).tolist(),
        "depth_axis": depth_axis,
    }
