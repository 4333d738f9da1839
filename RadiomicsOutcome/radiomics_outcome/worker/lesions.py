"""Handlers of the requests that segment a lesion or measure lymph nodes."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.structure_names import REGIONS
from ..imaging.case import Case
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.regions import Region
from ..ipc.cases import SerialisedImage
from ..ipc.lesions import LesionReply, SerialisedNodeMeasurement, SerialisedPrompt
from ..ipc.requests import MeasureNodesRequest, PrepareSegmentationRequest, SegmentLesionRequest
from ..model.case_scoring import extract_model_features
from ..segmentation.prompts import LesionPrompt, PromptBox
from ..segmentation.registry import select_method
from .artifacts import get_cached_model
from .cases import CaseBuilder
from .serialisation import serialise_outline

_WARM_UP_SIDE_MM = 32


class LesionHandlers:
    """Serves segmentation requests on the volumes that `case_builder` holds."""

    def __init__(self, case_builder: CaseBuilder) -> None:
        self._case_builder = case_builder

    def prepare_segmentation(self, request: PrepareSegmentationRequest) -> None:
        """Run the method and the model's extraction once, to load their libraries and kernels."""
        _warm_up_method(request.method)
        if request.model:
            _warm_up_model(request.model)

    def segment_lesion(self, request: SegmentLesionRequest) -> LesionReply:
        """Segment the lesion that the request's prompt indicates."""
        from ..workflows.segmentation import run_segmentation

        images = self._build_images(request.images)
        method, role = select_method(list(images), request.method)
        contour = run_segmentation(images, _parse_prompt(request.prompt), method.name)
        region = contour.region
        if request.lattice is not None:
            region = _resample_to_lattice(region, request.lattice)
        return {
            "outline": serialise_outline(region),
            "box": {
                "centre": contour.box.centre.tolist(),
                "sides": contour.box.sides.tolist(),
                "depth_axis": None,
            },
            "method": method.name,
            "role": role,
            "description": contour.region.method,
            "warnings": list(contour.region.notes),
        }

    def measure_nodes(self, request: MeasureNodesRequest) -> list[list[SerialisedNodeMeasurement]]:
        """Measure each connected component of each mask, largest first."""
        from ..segmentation.nodes import measure_node, split_nodes

        pet = self._build_images({"PET": request.pet})["PET"] if request.pet else None

        def serialise_node(region: Region) -> SerialisedNodeMeasurement:
            node = measure_node(region, pet)
            return {
                "outline": serialise_outline(region),
                "volume_ml": node.volume_ml,
                "short_axis_mm": node.short_axis_mm,
                "suv_max": node.suv_max,
            }

        regions = [Region(mask, Grid(mask.shape, affine)) for mask, affine in request.masks]
        return [
            [] if region.is_empty else list(map(serialise_node, split_nodes(region)))
            for region in regions
        ]

    def _build_images(self, sources: Mapping[str, SerialisedImage]) -> Mapping[str, Image]:
        return self._case_builder.build_case({"images": dict(sources), "regions": {}}).images


@cache
def _simulate_warm_up_case() -> Case:
    """Return a small patient with every image role, and a ball as each region."""
    grid = Grid.from_spacing((_WARM_UP_SIDE_MM,) * 3)
    offsets = np.indices(grid.shape) - _WARM_UP_SIDE_MM // 2
    mask = np.linalg.norm(offsets, axis=0) < _WARM_UP_SIDE_MM / 4
    noise = np.random.default_rng(0).random(grid.shape)
    ct = Image((np.where(mask, 0, -850) + 100 * noise).astype(np.int16), grid, "HU")
    pet = Image((8 * mask + noise).astype(np.float32), grid, "SUV")
    regions = dict.fromkeys(REGIONS, Region.from_mask(mask, grid))
    return Case({"CT": ct, "PET": pet, "MR": ct}, regions)


@cache
def _warm_up_method(method_name: str) -> None:
    from ..workflows.segmentation import run_segmentation

    prompt = LesionPrompt(point=np.full(3, _WARM_UP_SIDE_MM / 2))
    with suppress(InputError):
        contour = run_segmentation(_simulate_warm_up_case().images, prompt, method_name)
        _resample_to_lattice(contour.region, contour.region.grid.affine)


@cache
def _warm_up_model(model_name: str) -> None:
    """A model that refuses the simulated patient is skipped; the real request reports any error."""
    with suppress(InputError):
        extract_model_features(get_cached_model(model_name), _simulate_warm_up_case())


def _parse_prompt(prompt: SerialisedPrompt) -> LesionPrompt:
    box, point = prompt.get("box"), prompt.get("point")
    return LesionPrompt(
        box=PromptBox(np.array(box["centre"]), np.array(box["sides"]), box["depth_axis"])
        if box
        else None,
        point=np.array(point) if point else None,
        include_points=tuple(map(np.array, prompt.get("include_points", ()))),
        exclude_points=tuple(map(np.array, prompt.get("exclude_points", ()))),
        threshold=prompt.get("threshold"),
    )


def _resample_to_lattice(region: Region, affine: FloatArray) -> Region:
    """Resample `region` to the unbounded lattice of `affine`, so that no part is cut off."""
    lattice = Grid((1, 1, 1), affine)
    start, stop = region.grid.compute_extent_in(lattice)
    mask = region.sample_box(lattice, start, stop)
    if not mask.any():
        raise InputError(
            f"The contour is smaller than a voxel of the segmentation ({lattice.voxel_size_text} "
            "mm); lower the threshold, or draw it."
        )
    return Region.from_mask(mask, lattice.get_subgrid(start, mask.shape))
