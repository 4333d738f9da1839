"""The structures of an RTSTRUCT, and their contours."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.dataelem import RawDataElement

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...imaging.grid import Grid
from ...imaging.regions import Region
from ..images.structure_sets import ReferenceImages, Structure
from .contour_masks import Contours, rasterise_contours
from .datasets import get_numbers, get_text, hash_patient_id, translate_read_errors
from .references import StructureReference, remove_identifiers

# Contour types are compared without punctuation, since converters vary it.
_EXCLUSIVE_TYPE = "CLOSEDPLANARXOR"
_CLOSED_TYPES = ("CLOSEDPLANAR", "INTERPOLATEDPLANAR", "CLOSEDNONPLANAR", _EXCLUSIVE_TYPE)
_OPEN_TYPES = ("OPENPLANAR", "OPENNONPLANAR")
# In mm: an open contour whose ends are this close is closed.
_CLOSURE_TOLERANCE_MM = 0.01
_NON_TUMOUR_TYPES = ("ORGAN", "EXTERNAL", "AVOIDANCE", "SUPPORT", "BOLUS", "ISOCENTER", "MARKER")


def iter_rtstruct_structures(file: Path, dataset: Dataset) -> Iterator[Structure]:
    """Yield the structures of an RTSTRUCT without parsing their contours.

    Args:
        file: The path of the RTSTRUCT.
        dataset: Its contents.
    """
    # pydicom reads a truncated file without an error, and this sequence follows the contours.
    observations = dataset.get("RTROIObservationsSequence") or ()
    if not observations and _is_truncated(dataset):
        raise EOFError
    series_uids = {
        get_text(frame, "FrameOfReferenceUID"): frozenset(
            get_text(series, "SeriesInstanceUID")
            for study in frame.get("RTReferencedStudySequence") or ()
            for series in study.get("RTReferencedSeriesSequence") or ()
        )
        for frame in dataset.get("ReferencedFrameOfReferenceSequence") or ()
    }
    roi_types = {
        get_text(item, "ReferencedROINumber"): get_text(item, "RTROIInterpretedType")
        for item in observations
    }
    # Converters give every structure the same type, which then carries no information.
    coded_names = {"GTV": "lesion"} | dict.fromkeys(_NON_TUMOUR_TYPES, "organ")
    if "GTV" not in roi_types.values() or len(set(roi_types.values())) < 2:
        coded_names = {}
    items_by_roi: dict[int, list[Dataset]] = {}
    for item in dataset.ROIContourSequence:
        items_by_roi.setdefault(int(item.ReferencedROINumber), []).append(item)
    manufacturer = get_text(dataset, "Manufacturer").lower()
    for roi in dataset.StructureSetROISequence:
        name, frame = str(roi.get("ROIName") or ""), get_text(roi, "ReferencedFrameOfReferenceUID")
        reference = StructureReference(file, frame, series_uids.get(frame, frozenset()))
        roi_items = items_by_roi.get(int(roi.ROINumber), [])
        # Accessing ContourSequence as an attribute would parse the contours of every organ.
        elements = [item.get_item("ContourSequence") for item in roi_items]
        yield Structure(
            name,
            remove_identifiers(name, dataset),
            int(roi.ROINumber),
            file,
            partial(_read_region, roi_items, reference, manufacturer),
            not any(element is not None and element.value for element in elements),
            frame,
            reference.series_uids,
            hash_patient_id(dataset),
            coded_names.get(roi_types.get(get_text(roi, "ROINumber"), ""), ""),
        )


def _is_truncated(dataset: Dataset) -> bool:
    element = dataset.get_item("ROIContourSequence")
    if isinstance(element, RawDataElement):
        return len(element.value or b"") < element.length
    return element is None


def _read_region(
    items: list[Dataset],
    reference: StructureReference,
    manufacturer: str,
    reference_images: ReferenceImages,
) -> Region:
    vertices, image_uids, contour_types = [], [], set()
    with translate_read_errors("The structure file"):
        for contour in (contour for item in items for contour in item.get("ContourSequence") or ()):
            points = get_numbers(contour, "ContourData").reshape(-1, 3)
            if not np.isfinite(points).all():
                raise ValueError
            if len(points):
                contour_types.add(
                    _parse_contour_type(get_text(contour, "ContourGeometricType"), points)
                )
                vertices.append(points)
                images = contour.get("ContourImageSequence") or [Dataset()]
                image_uids.append(get_text(images[0], "ReferencedSOPInstanceUID"))
    if not vertices:
        return Region.from_mask(np.zeros((1, 1, 1), bool), Grid.from_spacing((1, 1, 1)))
    if contour_types == {"POINT"}:
        raise InputError(
            "The structure has only contours of type POINT, which enclose no volume; choose a "
            "structure with closed contours."
        )
    contours = Contours(vertices, image_uids, _EXCLUSIVE_TYPE in contour_types, manufacturer)
    region = rasterise_contours(contours, reference, reference_images)
    frame = region.frame_of_reference or reference.frame_of_reference
    return replace(region, frame_of_reference=frame)


def _parse_contour_type(stated_type: str, points: FloatArray) -> str:
    """Return the normalised ContourGeometricType, or raise if the contour cannot be filled."""
    contour_type = re.sub("[^A-Z]", "", stated_type.upper())
    if contour_type in _OPEN_TYPES:
        distance = np.linalg.norm(points[0] - points[-1])
        if len(points) > 2 and distance > _CLOSURE_TOLERANCE_MM:
            raise InputError(
                f"The structure has open contours ({stated_type}, with ends {distance:.3g} mm "
                "apart), which enclose nothing; close them."
            )
    elif contour_type not in _CLOSED_TYPES and (contour_type, len(points)) != ("POINT", 1):
        raise InputError(
            f"The structure has a contour of {len(points)} points with the unsupported "
            f"ContourGeometricType '{stated_type[:24]}'; export it as CLOSED_PLANAR."
        )
    return contour_type
