"""Regions as a binary DICOM SEG, in which segments may overlap."""

from collections.abc import Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.valuerep import format_number_as_ds

from .... import __version__
from ....core.structure_names import get_region_colour
from ....imaging.regions import paste_into_box
from ..geometry import ORIENTATION, PIXEL, POSITION, SHAPE, THICKNESS
from .instances import PRODUCT_NAME, copy_identity, create_instance_arguments, mask_identity
from .sources import SliceMasks, SourceSeries

_ABNORMAL_STRUCTURE = Code("49755003", "SCT", "Morphologically Abnormal Structure")
_SPATIAL_CONCEPT = Code("309825002", "SCT", "Spatial and Relational Concept")
_REGION_OF_INTEREST = Code("C85402", "NCIt", "Imaging Region of Interest")
_NEOPLASM = Code("108369006", "SCT", "Neoplasm")
_TUMOUR_TYPES = {
    "GTVp": Code("372087000", "SCT", "Neoplasm, Primary"),
    "GTVn": Code("14799000", "SCT", "Neoplasm, Secondary"),
}
_LYMPH_NODE = Code("59441001", "SCT", "Lymph Node")
# The limit of the value representation ST.
_MAX_DESCRIPTION_LENGTH = 1024


def build_seg(source: SourceSeries, structures: Sequence[SliceMasks]) -> Dataset:
    """Return a SEG with a segment for each of `structures`, on the pixels of `source`."""
    series = source.series
    plane_indices = [
        index
        for index in source.geometry.order.tolist()
        if any(index in structure.planes for structure in structures)
    ]
    planes = series.planes[plane_indices]
    shape = planes[0, SHAPE].astype(np.int64)
    pixels = np.zeros((len(planes), *shape, len(structures)), np.uint8)
    for frame, index in zip(pixels, plane_indices):
        for channel, structure in enumerate(structures):
            if index in structure.planes:
                start, mask = structure.planes[index]
                frame[..., channel] = paste_into_box(mask, start, np.zeros(2, np.int64), shape)
    files = list(dict.fromkeys(series.files[index] for index in plane_indices))
    # highdicom takes one multi-frame source; the other files of a concatenation are referenced.
    files = files[:1] if any(series.frames) else files
    first_header, *headers = (source.headers[file] for file in files)
    spacing = float(source.geometry.grid.spacing[0])
    thickness = planes[0, THICKNESS] if planes[0, THICKNESS] > 0 else spacing
    measures = hd.PixelMeasuresSequence(
        planes[0, PIXEL].tolist(), float(thickness), float(format_number_as_ds(spacing))
    )
    for header in (first_header, *headers):
        header.setdefault("SliceThickness", None)
    seg = hd.seg.Segmentation(
        [mask_identity(first_header), *headers],
        pixels,
        hd.seg.SegmentationTypeValues.BINARY,
        [
            _describe_segment(number, structure, source.role)
            for number, structure in enumerate(structures, 1)
        ],
        pixel_measures=measures,
        plane_orientation=hd.PlaneOrientationSequence("PATIENT", planes[0, ORIENTATION].tolist()),
        plane_positions=[
            hd.PlanePositionSequence("PATIENT", plane[POSITION].tolist()) for plane in planes
        ],
        further_source_images=[
            header for file, header in source.headers.items() if file not in files
        ],
        **create_instance_arguments("regions"),
    )
    # highdicom prefers the source's measures, and would infer a spacing from the non-empty slices.
    seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence = measures
    copy_identity(seg, source)
    return seg


def get_segment_type(structure: SliceMasks) -> Code:
    """Return the coded type of `structure`. Only a contour that is named as a GTV is a tumour."""
    return _TUMOUR_TYPES.get(structure.name, _NEOPLASM) if structure.is_gtv else _REGION_OF_INTEREST


def get_colour(structure: SliceMasks) -> list[int]:
    """Return the panel's colour for `structure`, as red, green and blue from 0 to 255."""
    return list(bytes.fromhex(get_region_colour(structure.name).lstrip("#")))


def _describe_segment(number: int, structure: SliceMasks, role: str) -> hd.seg.SegmentDescription:
    """A mask does not record whether it was drawn by hand, so none is described as MANUAL."""
    description = hd.seg.SegmentDescription(
        number,
        structure.name,
        _ABNORMAL_STRUCTURE if structure.is_gtv else _SPATIAL_CONCEPT,
        get_segment_type(structure),
        "AUTOMATIC" if structure.definition else "SEMIAUTOMATIC",
        hd.AlgorithmIdentificationSequence(
            PRODUCT_NAME, codes.DCM.MorphologicalOperations, __version__
        ),
        tracking_uid=hd.UID(),
        tracking_id=f"{role}.{structure.name}",
        anatomic_regions=[_LYMPH_NODE] if structure.is_gtv and structure.name == "GTVn" else None,
        display_color=hd.color.CIELabColor.from_rgb(*get_colour(structure)),
    )
    # highdicom requires an algorithm family, which is known only for a derived region.
    if not structure.definition:
        del description.SegmentationAlgorithmIdentificationSequence
    if text := structure.definition or structure.region.method:
        description.SegmentDescription = text[:_MAX_DESCRIPTION_LENGTH]
    return description
