"""Voxel-wise feature maps: each feature in a sliding window around every voxel of a region."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ..core import limits
from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError, format_list
from ..core.image_names import parse_delta_name
from ..core.parallel import limit_blas_threads, map_in_parallel
from ..imaging.case import Case
from ..imaging.grid import Grid
from ..imaging.image import Image
from ..imaging.interpolation import find_nearest_indices
from ..imaging.regions import AlignedMask, paste_into_box
from ..imaging.resampling import Patch
from .catalogue import FeatureColumn
from .engine import EMPTY_AFTER_RESAMPLING_REASON
from .extraction_requests import ExtractionRequest, build_requests
from .families import glcm, glrlm, voxel_windows, zones
from .families.lattice import Lattice
from .filter_response import (
    FilterResponse,
    compute_filter_responses,
    describe_unusable_region,
    needs_levels,
)
from .filtering import compute_filter_radius
from .lesions import select_map_components
from .preparation import preprocess_region
from .protocol import Protocol
from .protocol_part import ProtocolPart

_CHUNK_VOXEL_COUNT = 1024
_SYNONYMS_BY_FAMILY = {"glcm": glcm.SYNONYMS}


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """One feature at every voxel of a region.

    Attributes:
        column: The feature's column name.
        box: The values in the region's bounding box.
        start: Index in `grid` of the first voxel of `box`.
        grid: The grid of the image as it is stored.
        fill_value: The value of the voxels outside the region.
    """

    column: str
    box: FloatArray
    start: IntArray
    grid: Grid
    fill_value: float


def compute_feature_maps(
    case: Case, protocol: Protocol, columns: Iterable[FeatureColumn] | None = None
) -> Iterator[FeatureMap]:
    """Compute feature maps, one at a time.

    Args:
        case: The patient.
        protocol: Defines the features and, in `voxelSetting`, the window.
        columns: The features to map. None selects every feature that has a map.

    Raises:
        InputError: One of `columns` has no map, or a region cannot be mapped.
    """
    columns = None if columns is None else list(columns)
    for column in columns or ():
        if delta := parse_delta_name(column.image):
            raise InputError(f"{column.full_name} has no map; map it on {delta.follow_up} instead.")
    requests = []
    family_names = format_list(voxel_windows.NAMES)
    for request in build_requests(case, protocol, columns):
        features = [name for name in request.features if _has_map(request.part.features[name])]
        if columns is not None and len(features) < len(request.features):
            unsupported = format_list(name for name in request.features if name not in features)
            raise InputError(f"{unsupported} has no map; choose from the families {family_names}.")
        if features and case.get_region(request.region, request.role):
            requests.append(replace(request, features=features))
    if not requests:
        raise InputError(
            f"No requested feature has a map; use a drawn region and one of {family_names}."
        )
    for request in requests:
        image, aligned_mask, _ = request.align_region(case)
        if not aligned_mask.mask.size:
            raise InputError(f"{request.region} holds no voxel of {request.role}; draw it larger.")
        stored_grid = case.images[request.role].grid
        for mask, features in select_map_components(aligned_mask, request.part, request.features):
            mask_request = replace(request, features=features)
            yield from _iter_request_maps(mask_request, image, mask, stored_grid)


def _has_map(column: FeatureColumn) -> bool:
    return column.family in voxel_windows.NAMES and column.name != "DependencePercentage"


def _iter_request_maps(
    request: ExtractionRequest, image: Image, aligned_mask: AlignedMask, stored_grid: Grid
) -> Iterator[FeatureMap]:
    part = request.part
    tag = part.features[request.features[0]].tag
    radius, fill_value = part.voxel_setting.kernel_radius, part.voxel_setting.fill_value
    names_by_filter = part.group_by_filter(request.features)
    filters = [spec for spec in part.filters if spec.name in names_by_filter]

    def compute_padding(spacing: FloatArray) -> IntArray:
        return compute_filter_radius(filters, part.is_ibsi, spacing) + radius

    region_patch = preprocess_region(image, aligned_mask, part, compute_padding, threaded=True)
    if not region_patch.mask.size:
        raise InputError(f"There is no map, as {EMPTY_AFTER_RESAMPLING_REASON}.")
    if not region_patch.usable.any():
        raise InputError(f"There is no map, as {describe_unusable_region(part)}.")
    patch = (
        region_patch if part.voxel_setting.masked_kernel else _unmask_patch(region_patch, radius)
    )
    centres = paste_into_box(region_patch.usable, region_patch.start, patch.start, patch.stop)
    if np.count_nonzero(centres) > limits.MAX_MAP_VOXELS:
        raise InputError(
            f"{request.region} is past the limit of {limits.MAX_MAP_VOXELS:,} voxels for a map; "
            "set a larger resampledPixelSpacing."
        )
    # Every response is binned, since the window kernels use non-zero grey levels as the mask.
    get_response = compute_filter_responses(patch, part, filters, threaded=True)
    responses = {spec.name: get_response(spec, True) for spec in filters}
    for filter_name, names_by_family in names_by_filter.items():
        if isinstance(response := responses[filter_name], str):
            raise InputError(f"There is no map of {filter_name}, as {response}.")
        if needs_levels(names_by_family) and (reason := response.find_collapse_reason(part)):
            raise InputError(f"There is no map of {filter_name}, as {reason}.")
        for family, names in names_by_family.items():
            table = _compute_window_table(response, patch.usable, centres, family, names, part)
            for name in names:
                box = np.full(centres.shape, fill_value)
                box[centres] = table[:, _get_table_index(family, name)]
                box = _resample_to_image(box, patch, image.grid, aligned_mask, fill_value)
                box_grid = image.grid.get_subgrid(aligned_mask.start, box.shape)
                start, box = _reorient_box(box, box_grid, stored_grid)
                column = FeatureColumn(request.role, request.region, filter_name, family, name, tag)
                yield FeatureMap(column.full_name, box, start, stored_grid, fill_value)


def _get_table_index(family: str, name: str) -> int:
    return voxel_windows.NAMES[family].index(_SYNONYMS_BY_FAMILY.get(family, {}).get(name, name))


def _unmask_patch(patch: Patch, radius: int) -> Patch:
    """Return the patch's box padded by `radius`, with every finite voxel usable."""
    start = np.maximum(patch.start - radius, 0)
    is_finite = patch.intensities.get_finite_mask(start, patch.stop + radius)
    return replace(patch, start=start, mask=np.ones_like(is_finite), usable=is_finite)


def _compute_window_table(
    response: FilterResponse,
    usable: BoolArray,
    centres: BoolArray,
    family: str,
    names: Collection[str],
    part: ProtocolPart,
) -> FloatArray:
    """Return a row for each voxel of `centres`, with the columns `voxel_windows.NAMES[family]`."""
    assert response.levels
    settings, lattice = response.filter.settings, response.levels.lattice
    radius = np.minimum(part.voxel_setting.kernel_radius, np.subtract(lattice.shape, 1))
    if settings.slice_axis is not None:
        radius[settings.slice_axis] = 0
    padding = [(width, width) for width in radius]
    is_usable = np.pad(usable, padding)
    levels, values = np.zeros(is_usable.shape, np.uint16), np.zeros(is_usable.shape)
    levels[is_usable] = response.levels.volume[lattice.positions]
    values[is_usable] = response.values

    window_mask = np.ones(2 * radius + 1, bool)
    window = Lattice.from_mask(window_mask, lattice.spacing, max(settings.distances))
    element_strides = np.array(levels.strides) // levels.itemsize
    source_offsets = (np.argwhere(np.ones(window.shape)) - radius) @ element_strides
    distances = (1,) if family in ("glrlm", "glszm") else settings.distances
    directions = window.get_directions(distances, settings.slice_axis)
    offsets = window.compute_offsets(directions)
    compute_weights = glcm.compute_glcm_weights if family == "glcm" else glrlm.compute_run_weights
    weights = compute_weights(window, directions, settings)
    options = (
        part.is_ibsi,
        settings.symmetrical_glcm,
        glcm.select_glcm_stage(names),
        settings.sample_variance,
        settings.gldm_a,
        float(settings.voxel_array_shift),
        float(lattice.spacing.prod()),
    )
    kernel_arguments = (
        list(voxel_windows.NAMES).index(family),
        (levels.ravel(), values.ravel(), int(response.levels.present_levels[-1]), source_offsets),
        (np.array(window.padded_shape), window.positions, directions, offsets, weights),
        options,
        zones.get_neighbour_groups(window.get_directions((1,), settings.slice_axis)),
    )
    positions = np.flatnonzero(np.pad(centres, padding))
    table = np.empty((len(positions), len(voxel_windows.NAMES[family])))

    def fill_chunk(start: int) -> None:
        chunk = slice(start, start + _CHUNK_VOXEL_COUNT)
        voxel_windows.compute_window_features(*kernel_arguments, positions[chunk], table[chunk])

    with limit_blas_threads():
        chunk_starts = list(range(0, len(positions), _CHUNK_VOXEL_COUNT))
        map_in_parallel(fill_chunk, chunk_starts, threaded=True)
    return table


def _resample_to_image(
    box: FloatArray, patch: Patch, image_grid: Grid, aligned_mask: AlignedMask, fill_value: float
) -> FloatArray:
    """Resample `box` from the lattice of `patch` to `aligned_mask`, by nearest neighbour."""
    step = patch.intensities.spacing / image_grid.spacing
    for axis in range(3):
        image_indices = aligned_mask.start[axis] + np.arange(aligned_mask.mask.shape[axis])
        box_indices = (image_indices - patch.origin[axis]) / step[axis] - patch.start[axis]
        box = box.take(find_nearest_indices(box_indices, box.shape[axis]), axis)
    return np.where(aligned_mask.mask, box, fill_value)


def _reorient_box(
    box: FloatArray, box_grid: Grid, stored_grid: Grid
) -> tuple[IntArray, FloatArray]:
    """Return the start index of `box` in `stored_grid`, and `box` in that grid's axis order."""
    matrix = np.rint(box_grid.compute_index_matrix(stored_grid)).astype(np.int64)
    box = np.flip(box, tuple(np.flatnonzero(matrix[:3, :3].sum(axis=0) < 0)))
    start = matrix[:3, 3] + np.minimum(matrix[:3, :3] @ np.subtract(box_grid.shape, 1), 0)
    return start, box.transpose(np.abs(matrix[:3, :3]).argmax(axis=1))
