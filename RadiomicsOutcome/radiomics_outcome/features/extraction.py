"""Feature extraction for one case under a protocol. Every interface calls this module."""

from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from math import isfinite, nan
from typing import cast

from ..core.errors import InputError, format_suggestion
from ..core.image_names import get_modality
from ..core.parallel import limit_blas_threads
from ..imaging.case import Case
from ..imaging.image import Image
from ..imaging.regions import AlignedMask, Region
from .catalogue import SHAPE_FAMILIES, FeatureColumn
from .deltas import compute_deltas, list_delta_columns
from .dose_measurement import measure_dose
from .engine import Measurement, compute_features
from .extraction_requests import ExtractionRequest, build_requests
from .families.shape import ONE_SLICE_REASON
from .families.values import FeatureValues, mark_undefined
from .lesions import get_absent_values, measure_lesions
from .protocol import Protocol
from .protocol_part import ProtocolPart
from .region_diagnostics import RegionDiagnostics, find_overlap_warnings
from .specks import remove_specks

ENGINES = ("builtin", "pyradiomics")
ABSENT_REGION_REASON = "the patient has no such region"

_MAX_CACHED_RESULTS = 200
_MAX_NON_FINITE_FRACTION = 0.05
_MASK_ONLY_FAMILIES = frozenset({*SHAPE_FAMILIES, "lesions"})

# The diagnostics are None for an absent region.
RequestResult = tuple[FeatureValues, RegionDiagnostics | None]
# The signature of `compute_features`.
Engine = Callable[[Image, AlignedMask, ProtocolPart, Collection[str], bool], Measurement]


@dataclass
class ExtractionResult:
    """The features of one case.

    Attributes:
        values: Values by column name. A value is NaN wherever `reasons` has an entry.
        reasons: Why a value is undefined, by column name.
        regions: Diagnostics by region key, such as `CT.GTVp`.
    """

    values: dict[str, float] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    regions: dict[str, RegionDiagnostics] = field(default_factory=dict)

    @property
    def warnings(self) -> list[str]:
        """The warnings of all regions, without duplicates."""
        warnings = (warning for region in self.regions.values() for warning in region.warnings)
        return list(dict.fromkeys(warnings))

    def add_region(
        self, region_key: str, values: FeatureValues, diagnostics: RegionDiagnostics | None
    ) -> None:
        """Add the result of one request, under column names that start with `region_key`."""
        if diagnostics:
            previous = self.regions.get(region_key)
            self.regions[region_key] = previous.merge(diagnostics) if previous else diagnostics
        columns = _format_column_names(region_key, tuple(values))
        # Fast path for all-finite values. A reason string makes `isfinite` raise TypeError, and the
        # loop below replaces it with NaN.
        numbers = cast(Iterable[float], values.values())
        self.values.update(zip(columns, numbers))
        with suppress(TypeError):
            if all(map(isfinite, numbers)):
                return
        for column, value in zip(columns, values.values()):
            if isinstance(value, str) or not isfinite(value):
                self.reasons[column] = value if isinstance(value, str) else "the value overflows"
                self.values[column] = nan


@lru_cache(32)
def _format_column_names(region_key: str, features: tuple[str, ...]) -> list[str]:
    return [f"{region_key}.{feature}" for feature in features]


def extract_case_features(
    case: Case,
    protocol: Protocol,
    columns: Iterable[FeatureColumn] | None = None,
    engine: str = "builtin",
    threaded: bool = True,
) -> ExtractionResult:
    """Compute the features of one case.

    Args:
        case: The patient.
        protocol: Defines the features.
        columns: The features to compute, each with its image and region. None selects all.
        engine: One of `ENGINES`.
        threaded: Whether large regions may use several threads. It changes no value.

    Returns:
        The values, the reasons for undefined values, and the diagnostics of each region.

    Raises:
        InputError: An image or a region is missing, or cannot be measured under `protocol`.
    """
    engine_function = get_engine(engine)
    result = ExtractionResult()
    columns = None if columns is None else list(columns)
    with limit_blas_threads():
        for request in build_requests(case, protocol, columns):
            values, diagnostics = _run_cached_request(request, case, engine_function, threaded)
            result.add_region(f"{request.role}.{request.region}", values, diagnostics)
    if columns is None:
        columns = list_delta_columns(protocol, result.values)
    for name, value, reason in compute_deltas(columns, result.values, result.reasons):
        result.values[name] = value
        if reason:
            result.reasons[name] = reason
    _add_overlap_warnings(result, case)
    return result


def get_engine(name: str) -> Engine:
    """Return the engine `name`, or raise InputError if it is unknown or not installed."""
    if name not in ENGINES:
        raise InputError(f"There is no engine '{name}'; {format_suggestion(name, ENGINES)}")
    if name == "builtin":
        return compute_features
    from .pyradiomics_engine import compute_with_pyradiomics, import_pyradiomics

    import_pyradiomics()
    return compute_with_pyradiomics


def _add_overlap_warnings(result: ExtractionResult, case: Case) -> None:
    measured_names = {region_key.partition(".")[2] for region_key in result.regions}
    names = [name for name in case.region_names if name in measured_names]
    # Images that share their contours share the warnings.
    warnings_by_keys: dict[object, dict[str, tuple[str, ...]]] = {}
    for region_key, diagnostics in result.regions.items():
        role, _, region_name = region_key.partition(".")
        # Target volumes are nested by design.
        if get_modality(role) == "DOSE":
            continue
        keys = tuple(case.find_region_key(name, role) for name in names)
        if keys not in warnings_by_keys:
            regions = {name: case.get_region(name, role) for name in names}
            warnings_by_keys[keys] = find_overlap_warnings(regions)
        if warnings := warnings_by_keys[keys].get(region_name):
            warnings = diagnostics.warnings + warnings
            result.regions[region_key] = replace(diagnostics, warnings=warnings)


def _run_cached_request(
    request: ExtractionRequest, case: Case, engine: Engine, threaded: bool
) -> RequestResult:
    """Run `request` through the image's `result_cache`, which evicts the least recently used."""
    cache = case.images[request.role].result_cache
    region = case.get_region(request.region, request.role)
    if cache is None or region is None:
        return _run_request(request, case, engine, threaded)
    reference_region = case.get_region(request.part.setting.normalize_region or "", request.role)
    key = (
        request.role,
        request.region,
        request.part.model_dump_json(),
        tuple(request.features),
        request.warnings,
        region.fingerprint,
        reference_region and reference_region.fingerprint,
        engine,
    )
    result: RequestResult = cache.pop(key, None) or _run_request(request, case, engine, threaded)
    cache[key] = result
    if len(cache) > _MAX_CACHED_RESULTS:
        del cache[next(iter(cache))]
    return result


def _run_request(
    request: ExtractionRequest, case: Case, engine: Engine, threaded: bool
) -> RequestResult:
    part, features = request.part, request.features
    if (region := case.get_region(request.region, request.role)) is None:
        return get_absent_values(part, features, ABSENT_REGION_REASON), None
    image, aligned_mask, diagnostics = request.align_region(case)
    if not part.measures_dose:
        return _measure_voxels(request, region, image, aligned_mask, diagnostics, engine, threaded)
    values, diagnostics = measure_dose(request, case, diagnostics)
    if other_features := [feature for feature in features if feature not in values]:
        request = replace(request, features=other_features)
        other_values, diagnostics = _measure_voxels(
            request, region, image, aligned_mask, diagnostics, engine, threaded
        )
        values |= other_values
    return {feature: values[feature] for feature in features}, diagnostics


def _measure_voxels(
    request: ExtractionRequest,
    region: Region,
    image: Image,
    aligned_mask: AlignedMask,
    diagnostics: RegionDiagnostics,
    engine: Engine,
    threaded: bool,
) -> tuple[FeatureValues, RegionDiagnostics]:
    part, features = request.part, request.features
    if not aligned_mask.mask.size:
        reason = f"the region holds no voxel centre of the {request.role} image"
        return mark_undefined(features, reason), diagnostics

    def measure_mask(mask: AlignedMask, mask_features: Collection[str]) -> Measurement:
        return engine(image, mask, part, mask_features, threaded)

    measurement = measure_lesions(measure_mask, aligned_mask, image.grid.spacing, part, features)
    if measurement.component_count > 1 and not part.setting.remove_specks:
        _, speck_voxel_count = remove_specks(region)
        diagnostics = diagnostics.record_specks(request.region, speck_voxel_count, is_removed=False)
    values = _mark_invalid_values(measurement.values, request, image, diagnostics)
    return values, diagnostics.record_measurement(measurement, request.region, request.role, part)


def _mark_invalid_values(
    values: FeatureValues, request: ExtractionRequest, image: Image, diagnostics: RegionDiagnostics
) -> FeatureValues:
    """Undefine the 3D shape of a single slice, and the intensities of a region with many NaNs."""
    columns = request.part.features
    is_shape_kept = request.part.fills_undefined_values and 1 not in image.grid.shape
    if diagnostics.on_one_slice and not is_shape_kept:
        # One slice has a volume, except in a 2D image, whose slice thickness is unknown.
        valid_names = () if 1 in image.grid.shape else ("VoxelVolume", "LongAxisDiameter")
        shape_features = [
            feature
            for feature in request.features
            if columns[feature].family == "shape" and columns[feature].name not in valid_names
        ]
        values = values | mark_undefined(shape_features, ONE_SLICE_REASON)
    voxel_count, non_finite_count = diagnostics.voxels, diagnostics.non_finite_voxels
    if _MAX_NON_FINITE_FRACTION * voxel_count < non_finite_count < voxel_count:
        intensity_features = [
            feature
            for feature in request.features
            if columns[feature].family not in _MASK_ONLY_FAMILIES
        ]
        reason = f"{non_finite_count / voxel_count:.0%} of the region is NaN or infinite"
        values = values | mark_undefined(intensity_features, reason)
    return values
