"""The segments of a DICOM SEG, and their masks."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from ...core.arrays import Array, FloatArray, IntArray
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.regions import Region, require_box_fits
from ...imaging.shear import compute_orthogonal_grid
from ..images.structure_sets import ReferenceImages, Structure
from .datasets import (
    get_frame_attributes,
    get_frame_count,
    get_number,
    get_text,
    hash_patient_id,
    translate_read_errors,
)
from .geometry import (
    PIXEL,
    POSITION,
    THICKNESS,
    build_plane_grid,
    compute_continuous_indices,
    read_planes,
)
from .references import StructureReference, remove_identifiers
from .seg_frames import iter_frames
from .series import DicomSeries
from .slice_stacks import SLICE_TOLERANCE, SliceStack

# Code values (DICOM, SNOMED CT and its former SRT identifiers) and code meanings of each concept.
_PRIMARY = r"130052|372087000|86049000|M-80003|(neoplasm|gtv),? primary|primary (neoplasm|tumou?r)"
_SECONDARY = r"14799000|M-80006|neoplasm, (secondary|metastatic)|metastasis"
_NODAL_GTV = r"130051|gtv nodal"
_LYMPH_NODE = r"59441001|81105003|T-C4\w{3}|.*\blymph ?(nodes?|adenopathy)\b.*"
_TUMOUR = r"108369006|4147007|228791009|M-8FFFF|M-03000|neoplasm|mass|tumou?r|gtv"
_LESION = r"52988006|27925004|M-01100|M-03010|lesion|nodule"


def iter_seg_structures(file: Path, dataset: Dataset) -> Iterator[Structure]:
    """Yield the segments of a DICOM SEG without decoding their frames.

    Args:
        file: The path of the SEG.
        dataset: Its contents.
    """
    series_uids = frozenset(
        get_text(item, "SeriesInstanceUID")
        for item in dataset.get("ReferencedSeriesSequence") or ()
    )
    reference = StructureReference(file, get_text(dataset, "FrameOfReferenceUID"), series_uids)
    is_label_map = get_text(dataset, "SegmentationType") == "LABELMAP"
    background = (dataset.get("PixelPaddingValue") or 0) if is_label_map else 0
    groups = [
        get_frame_attributes(dataset, frame, "SegmentIdentificationSequence")
        for frame in range(get_frame_count(dataset))
    ]
    for segment in dataset.SegmentSequence:
        name, label = str(segment.get("SegmentLabel") or ""), int(segment.SegmentNumber)
        frames = [
            frame
            for frame, group in enumerate(groups)
            if is_label_map or group.ReferencedSegmentNumber == label
        ]
        if label != background:
            yield Structure(
                name,
                remove_identifiers(name, dataset),
                label,
                file,
                partial(_read_region, dataset, label, frames, reference),
                not frames,
                reference.frame_of_reference,
                series_uids,
                hash_patient_id(dataset),
                _get_coded_name(segment),
            )


def _get_coded_name(segment: Dataset) -> str:
    """Translate a segment's coded type and anatomic region to a name that `match_names` knows."""

    def has_code(pattern: str, keyword: str = "SegmentedPropertyTypeCodeSequence") -> bool:
        return any(
            re.fullmatch(pattern, get_text(item, key), re.IGNORECASE)
            for item in segment.get(keyword) or ()
            for key in ("CodeValue", "CodeMeaning")
        )

    is_lesion = has_code(f"{_PRIMARY}|{_SECONDARY}|{_TUMOUR}|{_LESION}")
    is_in_node = is_lesion and has_code(_LYMPH_NODE, "AnatomicRegionSequence")
    if has_code(_PRIMARY):
        return "GTVp"
    if is_in_node or has_code(f"{_NODAL_GTV}|{_LYMPH_NODE}"):
        return "GTVn"
    if has_code(_SECONDARY):
        return "metastasis"
    if has_code(_TUMOUR):
        return "tumour"
    return "lesion" if is_lesion else ""


def _read_region(
    dataset: Dataset,
    label: int,
    frames: list[int],
    reference: StructureReference,
    reference_images: ReferenceImages,
) -> Region:
    if not frames:
        return Region.from_mask(np.zeros((1, 1, 1), bool), Grid.from_spacing((1, 1, 1)))
    candidates = reference.find_series(reference_images)
    referenced = [series for series in candidates if series.uid in reference.series_uids]
    with translate_read_errors("The segmentation"):
        planes = read_planes(dataset)
        stack = _find_stack(dataset, planes, candidates, bool(referenced))
        corners = _locate_frames(stack, planes[frames])[0]
        start = corners.min(axis=0)
        shape = corners.max(axis=0) - start + (1, dataset.Rows, dataset.Columns)
        require_box_fits(shape // (4, 2, 2), "The segmentation", "crop it")
        mask = np.zeros(shape, bool)
        frame_masks, notes = _read_frame_masks(dataset, label, frames)
        for (k, j, i), frame_mask in zip(corners - start, frame_masks, strict=True):
            mask[k, j : j + frame_mask.shape[0], i : i + frame_mask.shape[1]] |= frame_mask
    region = stack.build_region(start, mask)
    frame = (referenced[0] if referenced else reference).frame_of_reference
    return replace(region, notes=region.notes + notes, method="DICOM SEG", frame_of_reference=frame)


def _locate_frames(stack: SliceStack, planes: FloatArray) -> tuple[IntArray, bool]:
    """Return the index in `stack` of each frame's first pixel, and whether all lie on its voxels."""
    indices = compute_continuous_indices(stack.grid, planes[:, POSITION])
    slice_indices, offsets = stack.find_slices(indices[:, 0])
    pixels = np.rint(indices[:, 1:])
    error = max(np.abs(offsets).max(), np.abs(indices[:, 1:] - pixels).max())
    return np.c_[slice_indices, pixels].astype(np.int64), bool(error < SLICE_TOLERANCE)


def _find_stack(
    dataset: Dataset, planes: FloatArray, candidates: list[DicomSeries], are_referenced: bool
) -> SliceStack:
    """Empty frames are omitted from a SEG, so the stored ones may not show the slice spacing."""
    flat_grid, spacings = build_plane_grid(planes, "The segmentation"), []
    geometry = slice(POSITION.stop, PIXEL.stop)
    for series in candidates:
        # A SEG with another orientation or pixel size has its own slice spacing too.
        if np.allclose(series.planes[0, geometry], planes[0, geometry], atol=1e-3):
            with suppress(InputError):
                stack = SliceStack.from_series(series)
                if (are_referenced or not stack.is_regular) and _locate_frames(stack, planes)[1]:
                    return stack
                if are_referenced and stack.is_regular:
                    spacings.append(stack.image_grid.spacing[0])
    indices = compute_continuous_indices(flat_grid, planes[:, POSITION])
    heights = np.unique(indices[:, 0].round(2))
    spacings += [
        abs(
            get_number(
                get_frame_attributes(dataset, 0, "PixelMeasuresSequence"), "SpacingBetweenSlices"
            )
        ),
        np.diff(heights).min() if len(heights) > 2 else np.nan,
        planes[0, THICKNESS],
    ]
    # With gantry tilt, each frame is displaced within its plane in proportion to its height.
    extent = indices[indices[:, 0].argmax()] - indices[indices[:, 0].argmin()]
    directions = [np.array([1.0, 0, 0])] + ([extent / extent[0]] if len(heights) > 1 else [])
    for direction in directions:
        for spacing in (spacing for spacing in spacings if spacing > 0):
            affine = flat_grid.affine.copy()
            affine[:3, 0] = flat_grid.affine[:3, :3] @ direction * spacing
            grid = Grid(flat_grid.shape, affine)
            image_grid = compute_orthogonal_grid(grid) if grid.is_sheared else grid
            if _locate_frames(stack := SliceStack.from_grid(grid, image_grid), planes)[1]:
                return stack
    raise InputError(
        "The segmentation's frames lie on no regular grid; add the series that it was drawn on as "
        "an image, or save it as NIfTI or NRRD."
    )


def _read_frame_masks(
    dataset: Dataset, label: int, frames: list[int]
) -> tuple[Iterable[Array], tuple[str, ...]]:
    """Return the segment's mask on each of `frames`, and notes on how values were thresholded."""
    stored_frames = iter_frames(dataset, frames)
    if dataset.BitsAllocated == 1:
        return stored_frames, ()
    if get_text(dataset, "SegmentationType") == "LABELMAP":
        return (frame == label for frame in stored_frames), ()
    if get_text(dataset, "SegmentationType") != "FRACTIONAL":
        return (frame != 0 for frame in stored_frames), ()
    fractions, full_scale = list(stored_frames), int(dataset.get("MaximumFractionalValue") or 255)
    highest_value = max(int(frame.max()) for frame in fractions)
    all_frames = range(get_frame_count(dataset))
    if highest_value == 1 < full_scale and all(
        frame.max() <= 1 for frame in iter_frames(dataset, all_frames)
    ):
        note = f"the fractional SEG holds only 0 and 1 of {full_scale}, and was read as binary."
        return (frame != 0 for frame in fractions), (note,)
    is_scale_wrong = highest_value > full_scale and not all(
        np.isin(frame, (0, highest_value)).all() for frame in fractions
    )
    if 0 < highest_value < full_scale / 2 or is_scale_wrong:
        raise InputError(
            f"The fractional segment's highest value is {highest_value} with a MaximumFractionalValue of "
            f"{full_scale}, so it cannot be thresholded at 0.5; export it as a binary SEG."
        )
    note = "the mask holds fractions, and was cut at 0.5."
    return (frame >= full_scale / 2 for frame in fractions), (note,)
