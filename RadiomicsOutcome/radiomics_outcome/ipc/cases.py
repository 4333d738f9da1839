"""The images, regions and clinical values of one patient, as Slicer sends them to the worker.

Every affine maps (k, j, i) voxel indices to patient coordinates, as `Grid.affine` does. The
variants of a union are final, so that a key test such as `"path" in region` narrows the type.
"""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict, final

from ..core.arrays import BoolArray, FloatArray
from ..core.region_definitions import RegionDefinition

# The fields of `Record` as JSON. A volume node stores them; only the worker parses them.
AcquisitionRecordJson = dict[str, Any]


@final
class FileReference(TypedDict):
    """An image or a mask that the worker reads itself. `path` may end in a `#` selector."""

    path: str


@final
class CachedVolumeReference(TypedDict):
    """A volume whose voxels an earlier `CacheVolumeRequest` stored under `cache_key`."""

    cache_key: str
    affine: FloatArray
    unit: str
    record: AcquisitionRecordJson


@final
class SerialisedBox(TypedDict):
    """A Markups ROI, as the arguments of the box region's constructor."""

    centre: FloatArray
    sides: FloatArray


@final
class SerialisedMasks(TypedDict):
    """Segments or labels that together form one region.

    Attributes:
        masks: Each cropped mask with its affine.
        source_grid: The shape and affine of the array that the masks were cropped from.
        alignment: How to align the masks with the images; None checks that the geometries agree.
        method: How the masks were made, for the region's diagnostics.
    """

    masks: Sequence[tuple[BoolArray, FloatArray]]
    source_grid: tuple[tuple[int, ...], FloatArray] | None
    alignment: Literal["index", "physical"] | None
    method: str


@final
class DerivedRegionSpec(TypedDict):
    """The fields of a `RegionDefinition`: the union `of` regions, its ring or its inner rim."""

    of: list[str]
    ring_mm: NotRequired[float]
    rim_mm: NotRequired[float]
    stop_at: NotRequired[list[str]]


SerialisedImage = FileReference | CachedVolumeReference
SerialisedRegion = FileReference | SerialisedBox | SerialisedMasks | DerivedRegionSpec


class SerialisedCase(TypedDict):
    """One patient. A region that is None is known to be absent; `values` are clinical inputs.

    `registrations` has a path or `aligned`, by image name or time point. `optional_images` are
    those that no protocol part needs to measure.
    """

    images: dict[str, SerialisedImage]
    regions: dict[str, SerialisedRegion | None]
    values: NotRequired[dict[str, str]]
    registrations: NotRequired[dict[str, str]]
    optional_images: NotRequired[list[str]]


def parse_region_spec(spec: DerivedRegionSpec) -> RegionDefinition:
    """Convert `spec` to a definition, or raise InputError if it is invalid."""
    stops = tuple(spec.get("stop_at", ()))
    return RegionDefinition(tuple(spec["of"]), spec.get("ring_mm"), spec.get("rim_mm"), stops)
