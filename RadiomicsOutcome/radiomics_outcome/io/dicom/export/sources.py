"""The series that an export refers to, and regions on its acquired slices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from pydicom import Dataset

from ....core.arrays import BoolArray, FloatArray, IntArray
from ....core.errors import InputError, format_count
from ....features.region_checks import require_same_examination
from ....imaging.case import Case
from ....imaging.coverage import Coverage
from ....imaging.grid import Grid
from ....imaging.regions import AlignedMask, Region, paste_into_box
from ..datasets import get_text, read_dataset, translate_read_errors
from ..geometry import SeriesGeometry
from ..series import DicomSeries
from ..slice_stacks import resample_region

_REQUIRED_UIDS = (
    "StudyInstanceUID",
    "SeriesInstanceUID",
    "FrameOfReferenceUID",
    "SOPClassUID",
    "SOPInstanceUID",
)
# The limit of the value representation LO, which ROIName and SegmentLabel have.
MAX_LABEL_LENGTH = 64


@dataclass(frozen=True, eq=False)
class SourceSeries:
    """The DICOM series of one image of a case.

    Attributes:
        role: The image's name.
        series: The volume's files and planes.
        case_to_series: The LPS matrix that undoes any registration or transform of the image.
    """

    role: str
    series: DicomSeries
    case_to_series: FloatArray = field(default_factory=lambda: np.eye(4))

    @cached_property
    def headers(self) -> dict[str, Dataset]:
        """The header of each file, by ascending slice position."""
        files = dict.fromkeys(self.series.files[index] for index in self.geometry.order)
        with translate_read_errors(f"A file of the {self.role} series"):
            headers = {file: read_dataset(file, pixels=False) for file in files}
        for keyword in _REQUIRED_UIDS:
            if not all(get_text(header, keyword) for header in headers.values()):
                raise InputError(
                    f"The {self.role} series has no {keyword}, so no DICOM file can refer to it; "
                    "export the series again with its UIDs."
                )
        if len({get_text(header, "SOPInstanceUID") for header in headers.values()}) < len(headers):
            raise InputError(
                f"Files of the {self.role} series share a SOPInstanceUID, so a reference to a slice "
                "would be ambiguous; export the series again with its UIDs."
            )
        return headers

    @property
    def geometry(self) -> SeriesGeometry:
        """The order and the grid of the slices."""
        return self.series.get_geometry()

    @property
    def is_moved(self) -> bool:
        """Whether the case has the image elsewhere than its series does."""
        return not np.allclose(self.case_to_series, np.eye(4), atol=1e-4)


@dataclass(frozen=True, eq=False)
class SliceMasks:
    """A region on the acquired slices of a series.

    Attributes:
        name: The region's name.
        region: The region as the case has it.
        definition: The text of a derived region, or an empty string.
        planes: By index into `DicomSeries.planes`, in ascending position: the (row, column) index
            of a non-empty mask's first pixel, and the mask.
        warnings: How the masks differ from the region.
    """

    name: str
    region: Region
    definition: str
    planes: dict[int, tuple[IntArray, BoolArray]]
    warnings: list[str]

    @property
    def is_gtv(self) -> bool:
        """Whether the name states a gross tumour volume, and the region is no box or ring."""
        return self.name.upper().startswith("GTV") and self.region.kind in ("contour", "union")


def sample_regions(case: Case, source: SourceSeries, names: Sequence[str]) -> list[SliceMasks]:
    """Sample the regions `names` on the slices of `source`, skipping those that are absent.

    Raises:
        InputError: No region is present, or one is empty, is of another examination, lies outside
            the series or extends into a gap in it.
    """
    structures = []
    for name in names:
        if (region := case.get_region(name, source.role)) is None:
            continue
        if len(name) > MAX_LABEL_LENGTH or "\\" in name or not name.isprintable():
            raise InputError(
                f"'{name}' cannot name a DICOM structure; use at most {MAX_LABEL_LENGTH} printable "
                "characters, and no backslash."
            )
        if region.is_empty:
            raise InputError(f"The mask of {name} is empty; draw it, or leave it out.")
        if image := case.images.get(source.role):
            require_same_examination(source.role, image, name, region)
        planes, warnings = _sample_region(name, region, source)
        definition = str(case.derived_regions.get(name, ""))
        structures.append(SliceMasks(name, region, definition, planes, warnings))
    if not structures:
        raise InputError(f"The {source.role} image has no region to export; draw or give one.")
    return structures


def _sample_region(
    name: str, region: Region, source: SourceSeries
) -> tuple[dict[int, tuple[IntArray, BoolArray]], list[str]]:
    """Sample on the image's grid, as extraction does, and then undo the reader's resampling."""
    geometry, role = source.geometry, source.role
    grid = Grid(region.grid.shape, source.case_to_series @ region.grid.affine)
    aligned = replace(region, grid=grid).resample_to_grid(geometry.grid)
    if not aligned.mask.size:
        raise InputError(
            f"{name} holds no voxel centre of the {role} series; check that they belong together."
        )
    if geometry.gaps or geometry.source_grid.is_sheared:
        coverage = Coverage.from_grids(geometry.source_grid, geometry.grid, geometry.gaps)
        mask_grid = geometry.grid.get_subgrid(aligned.start, aligned.mask.shape)
        coverage.require_data(aligned.mask, mask_grid, name, role)
    origins = _locate_slice_origins(geometry)
    planes, changed_count = {}, 0
    for slice_index, plane_index in enumerate(geometry.order.tolist()):
        grid_indices = _list_grid_slices(geometry, slice_index)
        masks = [_get_plane(aligned, index) for index in grid_indices]
        if not any(mask.any() for mask in masks):
            continue
        starts = aligned.start[1:] - origins[grid_indices]
        low, high = starts.min(axis=0), starts.max(axis=0) + aligned.mask.shape[1:]
        masks = [paste_into_box(mask, start, low, high) for mask, start in zip(masks, starts)]
        changed_count += sum(int(np.count_nonzero(mask != masks[0])) for mask in masks[1:])
        if masks[0].any():
            planes[plane_index] = low, masks[0]
    if not planes:
        raise InputError(f"{name} lies between two slices of the {role} series; extend it to one.")
    warnings = [f"{name}: {note}" for note in region.notes]
    if aligned.fraction_outside:
        warnings.append(
            f"{aligned.fraction_outside:.1%} of {name} lies outside the {role} series, and is not "
            "exported."
        )
    if changed_count:
        warnings.append(
            f"{name} varies within the thicker slices of the {role} series. Each has the contour at "
            f"its centre, which changes {format_count(changed_count, 'voxel')}."
        )
    return planes, warnings


def _list_grid_slices(geometry: SeriesGeometry, slice_index: int) -> list[int]:
    """Return the slices of the regular grid that one acquired slice covers, the nearest first."""
    position = geometry.slice_positions[slice_index]
    indices: list[int] = [
        index
        for index in np.flatnonzero(geometry.nearest_slices == slice_index).tolist()
        if not any(low < index < high for low, high in geometry.gaps)
    ]
    nearest_index = int(np.clip(round(position), 0, geometry.grid.shape[0] - 1))
    return sorted(indices, key=lambda index: abs(index - position)) or [nearest_index]


def _get_plane(aligned: AlignedMask, grid_index: int) -> BoolArray:
    index = grid_index - int(aligned.start[0])
    is_inside = 0 <= index < len(aligned.mask)
    return np.asarray(aligned.mask[index] if is_inside else np.zeros_like(aligned.mask[0]))


def _locate_slice_origins(geometry: SeriesGeometry) -> IntArray:
    """Return, for each slice of the image, the (row, column) index of the acquired pixel (0, 0).

    The correction of a gantry tilt shifts each slice by whole pixels.
    """
    shape = geometry.source_grid.shape[0], 1, 1
    if not geometry.source_grid.is_sheared:
        return np.zeros((shape[0], 2), np.int64)
    first_pixels = Region(np.ones(shape, bool), Grid(shape, geometry.source_grid.affine))
    aligned = resample_region(first_pixels, geometry.grid).resample_to_grid(geometry.grid)
    return np.asarray(np.argwhere(aligned.mask)[:, 1:] + aligned.start[1:])
