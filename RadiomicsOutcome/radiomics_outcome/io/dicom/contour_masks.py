"""Conversion of planar contours in patient coordinates to a mask on a series or an image."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.polygons import are_on_centres, is_boundary_chain, rasterise_polygons
from ...imaging.regions import Region
from ...imaging.shear import compute_orthogonal_grid
from ..images.structure_sets import CONTOUR_METHOD, ReferenceImages
from .datasets import get_text, read_dataset, translate_read_errors
from .geometry import POSITION, compute_continuous_indices
from .references import StructureReference
from .series import DicomSeries
from .slice_stacks import SLICE_TOLERANCE, SliceStack, resample_region

_BOUNDARY_METHOD = "RTSTRUCT: the voxels whose centres are inside or on the contours, holes kept"
_OTHER_SERIES_NOTE = (
    "the series that it refers to is not given, so it is drawn on the image's slices."
)
# Manufacturers whose coordinates are continuous, and that of rt-utils, which traces masks.
_PLANNING_SYSTEMS = r"varian|elekta|raysearch|philips|adac|accuray|tomo|brainlab|nucletron|\bcms\b"
_RT_UTILS = "qurit"
# In mm: contours whose planes are closer than this lie in one plane.
_PLANE_TOLERANCE_MM = 0.1
# In slices, with a margin for rounded coordinates.
_MAX_SLICE_OFFSET = 0.52
# Oblique contours are oversampled by an odd factor, so that the image's centres stay centres.
_OVERSAMPLING_FACTORS = (5, 3)
_MAX_OVERSAMPLED_VOXELS = 30e6
# Without a scan, the first pixel size at which a structure spans fewer pixels is used, or else 1 mm.
_OWN_PIXEL_SIZES_MM, _MAX_OWN_PIXELS = (0.25, 0.5), 250
_MAX_USUAL_SLICE_MM = 5.01


@dataclass(frozen=True, eq=False)
class Contours:
    """The contours of one structure.

    Attributes:
        vertices: LPS coordinates of each contour, with at least one point each.
        image_uids: For each contour, the SOP Instance UID of its slice, or an empty string.
        is_exclusive: Whether every overlap is a hole.
        manufacturer: The Manufacturer of the structure set, in lower case.
    """

    vertices: Sequence[FloatArray]
    image_uids: Sequence[str]
    is_exclusive: bool = False
    manufacturer: str = ""

    def select_polygons(self) -> "Contours":
        """Return these contours without points and line segments."""
        indices = [index for index, points in enumerate(self.vertices) if len(points) > 2]
        return replace(
            self,
            vertices=[self.vertices[index] for index in indices],
            image_uids=[self.image_uids[index] for index in indices],
        )


@dataclass(frozen=True, eq=False)
class _RasterTarget:
    """Slices on which contours may be rasterised, and their relation to the referenced series."""

    stack: SliceStack
    frame_of_reference: str
    series: DicomSeries | None = None
    is_referenced: bool = False
    is_other_series: bool = False


@dataclass(frozen=True, eq=False)
class _ContourFit:
    """Contours as (slice, row, column) polygons on a target whose slices are parallel to them."""

    target: _RasterTarget
    polygons: list[FloatArray]
    offsets: FloatArray
    is_boundary: bool

    @property
    def is_on_slices(self) -> bool:
        return bool(np.abs(self.offsets).max() < SLICE_TOLERANCE)


def rasterise_contours(
    contours: Contours, reference: StructureReference, reference_images: ReferenceImages
) -> Region:
    """Convert a structure's contours to a region.

    Args:
        contours: The contours of the structure.
        reference: The series and the frame of reference that the structure set states.
        reference_images: The case's images. Neither their order nor which are loaded affects the result.

    Returns:
        The region on the referenced series or, without it, on the image with the smallest pixels
        on whose slices the contours lie. Contours in other planes are resampled. With only a dose,
        the region is on a fine grid in the contours' own planes.

    Raises:
        InputError: No image is known to share the contours' coordinates, or the contours do not
            determine a volume.
    """
    targets = _list_targets(reference, reference_images)
    if reference_images.has_only_doses and not any(target.series for target in targets):
        return _rasterise_on_own_planes(contours)
    fits = [fit for target in targets if (fit := _fit_contours(contours, target))]
    fits = [fit for fit in fits if fit.is_on_slices] or fits
    # A traced boundary identifies the grid of its mask. Finer grids may contain the same centres.
    traced = [fit for fit in fits if fit.is_boundary and is_boundary_chain(fit.polygons)]
    errors = []
    for fit in traced[::-1] + fits:
        try:
            return _rasterise_fit(contours, fit)
        except InputError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    targets = [target for target in targets if target.frame_of_reference or target.is_referenced]
    if targets:
        target = min(targets, key=lambda target: round(target.stack.image_grid.spacing.prod(), 6))
        return _rasterise_oblique(contours, target)
    raise InputError(
        "The contours were drawn on another series than those given; add that series as an image, "
        "or name a directory that holds both it and the structures."
    )


def _list_targets(
    reference: StructureReference, reference_images: ReferenceImages
) -> list[_RasterTarget]:
    """Return the candidate slice stacks in ascending order of pixel area."""
    targets, errors = [], []
    for series in reference.find_series(reference_images):
        is_referenced = series.uid in reference.series_uids
        is_other_series = bool(reference.series_uids - {""}) and not is_referenced
        try:
            stack = SliceStack.from_series(series)
        except InputError as error:
            if is_referenced:
                errors.append(error)
            continue
        targets.append(
            _RasterTarget(stack, series.frame_of_reference, series, is_referenced, is_other_series)
        )
    if errors and not targets:
        raise errors[0]
    if not any(target.is_referenced for target in targets):
        series_grids = [target.stack.grid for target in targets]
        for grid, frame in reference.find_image_grids(reference_images):
            if not any(grid.shares_lattice_with(other) for other in series_grids):
                targets += [_RasterTarget(stack, frame) for stack in _iter_axis_stacks(grid)]
    else:
        # Planning systems also draw on sagittal and coronal reformats.
        targets += [
            replace(target, stack=stack, series=None)
            for target in targets
            if target.stack.is_regular
            for stack in list(_iter_axis_stacks(target.stack.grid))[1:]
        ]
    return sorted(targets, key=lambda target: round(target.stack.grid.spacing[1:].prod(), 4))


def _iter_axis_stacks(grid: Grid) -> Iterator[SliceStack]:
    image_grid = compute_orthogonal_grid(grid) if grid.is_sheared else grid
    for order in ((0, 1, 2), (1, 0, 2), (2, 0, 1)):
        shape = tuple(grid.shape[axis] for axis in order)
        yield SliceStack.from_grid(Grid(shape, grid.affine[:, [*order, 3]]), image_grid)


def _fit_contours(contours: Contours, target: _RasterTarget) -> _ContourFit | None:
    """Points and line segments are part of a structure only if it is a traced boundary."""
    polygons = contours.select_polygons()
    if len(polygons.vertices) < len(contours.vertices):
        fit = _assign_slices(contours, target)
        if (fit and fit.is_boundary) or not polygons.vertices:
            return fit if fit and fit.is_boundary else None
    return _assign_slices(polygons, target)


def _assign_slices(contours: Contours, target: _RasterTarget) -> _ContourFit | None:
    """Return None unless each plane of `contours` corresponds to one slice of `target`."""
    grid = target.stack.grid
    polygons = [compute_continuous_indices(grid, points) for points in contours.vertices]
    if max(np.ptp(polygon[:, 0]) for polygon in polygons) > 2 * SLICE_TOLERANCE:
        return None
    if grid.is_sheared and (contours.manufacturer == _RT_UTILS or not are_on_centres(polygons)):
        polygons = _undo_ignored_tilt(contours, grid) or polygons
    needs_evidence = target.is_other_series or re.search(_PLANNING_SYSTEMS, contours.manufacturer)
    is_boundary = are_on_centres(polygons) and (not needs_evidence or is_boundary_chain(polygons))
    heights = np.array([polygon[:, 0].mean() for polygon in polygons])
    indices, offsets = target.stack.find_slices(heights)
    is_on_slices = np.abs(offsets).max() < SLICE_TOLERANCE
    referenced = (
        None
        if is_on_slices and target.stack.is_regular
        else _find_referenced_slices(contours, target)
    )
    if referenced is not None and is_boundary:
        # rt-utils assumes evenly spaced slices, so only its references to them are reliable.
        indices, offsets = referenced, np.zeros(len(referenced))
    elif (
        referenced is not None and np.abs(indices + offsets - referenced).max() < _MAX_SLICE_OFFSET
    ):
        indices, offsets = referenced, indices + offsets - referenced
    elif referenced is not None and not is_on_slices:
        raise InputError(
            "The contours do not lie on the slices that they refer to; export the structures and "
            "the scan together again."
        )
    if np.abs(offsets).max() >= SLICE_TOLERANCE:
        is_same_frame = target.is_referenced or target.frame_of_reference
        if not (is_same_frame and _has_one_plane_per_slice(indices, offsets)):
            return None
    for polygon, index in zip(polygons, indices):
        polygon[:, 0] = index
    return _ContourFit(target, polygons, offsets, is_boundary)


def _undo_ignored_tilt(contours: Contours, grid: Grid) -> list[FloatArray] | None:
    """rt-utils ignores gantry tilt, and traces every slice on the pixels of the first one."""
    affine = grid.affine.copy()
    normal = np.cross(grid.directions[:, 1], grid.directions[:, 2])
    affine[:3, 0] = normal * (normal @ affine[:3, 0])
    polygons = [
        compute_continuous_indices(Grid(grid.shape, affine), points) for points in contours.vertices
    ]
    has_evidence = contours.manufacturer == _RT_UTILS or is_boundary_chain(polygons)
    return polygons if has_evidence and are_on_centres(polygons) else None


def _find_referenced_slices(contours: Contours, target: _RasterTarget) -> IntArray | None:
    """Return the slice that each contour refers to, if all are single-frame files of the series."""
    series = target.series
    if not (series and all(contours.image_uids)) or any(series.frames):
        return None
    with translate_read_errors(f"A file of the {series.role} series"):
        uids = [
            get_text(read_dataset(file, pixels=False), "SOPInstanceUID") for file in series.files
        ]
    if len(set(uids)) < len(uids) or not set(uids).issuperset(contours.image_uids):
        return None
    origins = series.planes[[uids.index(uid) for uid in contours.image_uids], POSITION]
    return target.stack.find_slices(compute_continuous_indices(target.stack.grid, origins)[:, 0])[0]


def _has_one_plane_per_slice(indices: IntArray, offsets: FloatArray) -> bool:
    if np.ptp(offsets) < SLICE_TOLERANCE:
        return True
    slice_indices = np.unique(indices)
    is_distinct = all(np.ptp(offsets[indices == index]) < 0.05 for index in slice_indices)
    return is_distinct and len(slice_indices) == np.ptp(slice_indices) + 1


def _rasterise_fit(contours: Contours, fit: _ContourFit) -> Region:
    target = fit.target
    start, mask = rasterise_polygons(fit.polygons, contours.is_exclusive, fit.is_boundary)
    region = target.stack.build_region(start, mask, 3 if target.is_referenced else 2)
    notes = [*region.notes, *_describe_omitted(len(contours.vertices) - len(fit.polygons))]
    if not fit.is_on_slices:
        notes.append(
            f"the contours lie up to {np.abs(fit.offsets).max():.0%} of the slice spacing from the "
            "centres of the slices, and each is assigned to the slice that contains it."
        )
    if not target.is_referenced:
        notes.append(_OTHER_SERIES_NOTE)
    return replace(
        region,
        notes=tuple(notes),
        method=_BOUNDARY_METHOD if fit.is_boundary else CONTOUR_METHOD,
        frame_of_reference=target.frame_of_reference,
    )


def _describe_omitted(count: int) -> list[str]:
    note = f"contours of one or two points enclose no voxel, and are omitted: {count}."
    return [note] if count else []


def _rasterise_oblique(contours: Contours, target: _RasterTarget) -> Region:
    """Extrude each contour by the spacing of the contour planes, and sample the image's centres."""
    vertices, image_grid = contours.select_polygons().vertices, target.stack.image_grid
    if not vertices:
        raise InputError("The structure has only points and lines, which enclose no volume.")
    grid = _build_contour_grid(vertices, image_grid)
    polygons = [compute_continuous_indices(grid, points) for points in vertices]
    voxel_count = np.prod(np.ptp(np.concatenate(polygons), axis=0) + 1)
    factors = (
        factor
        for factor in _OVERSAMPLING_FACTORS
        if voxel_count * factor**2 < _MAX_OVERSAMPLED_VOXELS
    )
    factor = next(factors, 1)
    polygons = [
        np.c_[np.full(len(polygon), round(polygon[:, 0].mean())), polygon[:, 1:] * factor]
        for polygon in polygons
    ]
    stack = SliceStack.from_grid(Grid(grid.shape, grid.affine / (1, factor, factor, 1)))
    region = stack.build_region(*rasterise_polygons(polygons, contours.is_exclusive))
    angle = np.degrees(
        np.arccos(min(1, np.abs(grid.directions[:, 0] @ image_grid.directions).max()))
    )
    note = (
        f"the contours lie in planes {grid.spacing[0]:.3g} mm apart, at {angle:.0f} degrees to "
        "those of the image, and were resampled to its voxels."
    )
    omission_notes = _describe_omitted(len(contours.vertices) - len(vertices))
    return replace(
        resample_region(region, image_grid),
        notes=(*region.notes, *omission_notes, note),
        method=CONTOUR_METHOD,
        frame_of_reference=target.frame_of_reference,
    )


def _rasterise_on_own_planes(contours: Contours) -> Region:
    """Extrude each contour by the spacing of the contour planes, since a dose grid is too coarse."""
    vertices = contours.select_polygons().vertices
    if not vertices:
        raise InputError("The structure has only points and lines, which enclose no volume.")
    width_mm = np.ptp(np.concatenate(vertices), axis=0).max()
    pixel_mm = next((size for size in _OWN_PIXEL_SIZES_MM if width_mm < _MAX_OWN_PIXELS * size), 1)
    # Half a pixel keeps the centres off edges at round coordinates.
    lattice = Grid.from_spacing((1, 1, 1), (pixel_mm,) * 3).translate(np.full(3, pixel_mm / 2))
    grid = _build_contour_grid(vertices, lattice)
    polygons = [compute_continuous_indices(grid, points) for points in vertices]
    for polygon in polygons:
        polygon[:, 0] = round(polygon[:, 0].mean())
    start, mask = rasterise_polygons(polygons, contours.is_exclusive)
    region = SliceStack.from_grid(grid).build_region(start, mask)
    notes = [*region.notes, *_describe_omitted(len(contours.vertices) - len(vertices))]
    if grid.spacing[0] > _MAX_USUAL_SLICE_MM:
        notes.append(
            f"without its scan, each contour is taken to be {grid.spacing[0]:.3g} mm thick, which "
            "is the distance between them."
        )
    return replace(region, notes=tuple(notes), method=CONTOUR_METHOD)


def _build_contour_grid(vertices: Sequence[FloatArray], image_grid: Grid) -> Grid:
    """Return a grid with a slice in each contour plane, and pixels like those of `image_grid`."""
    centred = np.concatenate([points - points.mean(axis=0) for points in vertices])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if np.abs(centred @ normal).max() > 2 * _PLANE_TOLERANCE_MM:
        raise InputError(
            "The contours do not lie in parallel planes; export the structure as a DICOM SEG or "
            "a label map."
        )
    heights = np.sort([points.mean(axis=0) @ normal for points in vertices])
    heights = heights[np.diff(heights, prepend=-np.inf) > _PLANE_TOLERANCE_MM]
    if len(heights) < 2:
        raise InputError(
            "The contours lie in one plane that is no slice of the image, so their thickness is "
            "unknown; add the series that they were drawn on as an image."
        )
    distances = np.diff(heights)
    typical_distance = np.median(distances[distances < 1.5 * distances.min()])
    spacing = np.ptp(heights) / np.rint(distances / typical_distance).sum()
    indices = (heights - heights[0]) / spacing
    if np.abs(indices - np.rint(indices)).max() > SLICE_TOLERANCE:
        raise InputError(
            f"The contours lie neither on the image's slices nor in evenly spaced planes "
            f"({distances.min():.3g} to {distances.max():.3g} mm apart); add the series that they "
            "were drawn on as an image."
        )
    row_axis, column_axis = np.argsort(np.abs(normal @ image_grid.directions))[:2]
    row_direction = image_grid.directions[:, row_axis]
    row_direction = row_direction - normal * (normal @ row_direction)
    row_direction /= np.linalg.norm(row_direction)
    origin, affine = image_grid.affine[:3, 3], np.eye(4)
    affine[:3, 0] = normal * spacing
    affine[:3, 1] = row_direction * image_grid.spacing[row_axis]
    affine[:3, 2] = np.cross(normal, row_direction) * image_grid.spacing[column_axis]
    affine[:3, 3] = origin + normal * (heights[0] - normal @ origin)
    return Grid((1, 1, 1), affine)
