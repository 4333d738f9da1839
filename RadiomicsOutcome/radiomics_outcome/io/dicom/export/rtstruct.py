"""Regions as an RT Structure Set."""

from collections.abc import Iterator, Sequence

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid

from ....imaging.tracing import trace_polygons
from ..datasets import get_frame_count
from ..geometry import ORIENTATION, PIXEL, POSITION
from .instances import (
    PRODUCT_NAME,
    copy_identity,
    create_instance_arguments,
    create_item,
    mask_identity,
)
from .seg import get_colour
from .sources import SliceMasks, SourceSeries

# The retired Detached Study Management class, by which planning systems refer to a study.
_STUDY_CLASS_UID = "1.2.840.10008.3.1.2.3.1"
_COORDINATE_DECIMALS = 5


def build_rtstruct(source: SourceSeries, structures: Sequence[SliceMasks]) -> Dataset:
    """Return an RTSTRUCT with an ROI for each of `structures`, on the slices of `source`."""
    header = mask_identity(next(iter(source.headers.values())))
    frame_uid = header.FrameOfReferenceUID
    rtstruct = hd.SOPClass(
        study_instance_uid=header.StudyInstanceUID,
        sop_class_uid=uid.RTStructureSetStorage,
        modality="RTSTRUCT",
        # With explicit VR, ContourData could hold at most 64 KiB.
        transfer_syntax_uid=uid.ImplicitVRLittleEndian,
        **create_instance_arguments("regions"),
    )
    rtstruct.copy_patient_and_study_information(header)
    copy_identity(rtstruct, source)
    series_item = create_item(
        SeriesInstanceUID=header.SeriesInstanceUID,
        ContourImageSequence=list(map(_create_reference, source.headers.values())),
    )
    study_item = create_item(
        ReferencedSOPClassUID=_STUDY_CLASS_UID,
        ReferencedSOPInstanceUID=header.StudyInstanceUID,
        RTReferencedSeriesSequence=[series_item],
    )
    numbered_structures = list(enumerate(structures, 1))
    attributes = create_item(
        OperatorsName=None,
        FrameOfReferenceUID=frame_uid,
        PositionReferenceIndicator=header.get("PositionReferenceIndicator"),
        StructureSetLabel=PRODUCT_NAME,
        StructureSetDate=rtstruct.InstanceCreationDate,
        StructureSetTime=rtstruct.InstanceCreationTime,
        ApprovalStatus="UNAPPROVED",
        ReferencedFrameOfReferenceSequence=[
            create_item(FrameOfReferenceUID=frame_uid, RTReferencedStudySequence=[study_item])
        ],
        StructureSetROISequence=[
            create_item(
                ROINumber=number,
                ReferencedFrameOfReferenceUID=frame_uid,
                ROIName=structure.name,
                ROIGenerationAlgorithm="AUTOMATIC" if structure.definition else None,
            )
            for number, structure in numbered_structures
        ],
        ROIContourSequence=[
            create_item(
                ReferencedROINumber=number,
                ROIDisplayColor=get_colour(structure),
                ContourSequence=list(_iter_contours(source, structure)),
            )
            for number, structure in numbered_structures
        ],
        RTROIObservationsSequence=[
            create_item(
                ObservationNumber=number,
                ReferencedROINumber=number,
                RTROIInterpretedType="GTV" if structure.is_gtv else None,
                ROIInterpreter=None,
            )
            for number, structure in numbered_structures
        ],
    )
    rtstruct.update(attributes)
    for keyword in ("ContentDate", "ContentTime"):
        rtstruct.pop(keyword, None)
    return rtstruct


def _create_reference(header: Dataset, frame: int | None = None) -> Dataset:
    reference = create_item(
        ReferencedSOPClassUID=header.SOPClassUID, ReferencedSOPInstanceUID=header.SOPInstanceUID
    )
    if frame is not None and get_frame_count(header) > 1:
        reference.ReferencedFrameNumber = frame + 1
    return reference


def _iter_contours(source: SourceSeries, structure: SliceMasks) -> Iterator[Dataset]:
    """Each contour takes its own slice's position, which the regular grid only approximates."""
    series = source.series
    for index, (start, mask) in structure.planes.items():
        plane = series.planes[index]
        # ImageOrientationPatient starts with the direction of increasing column index.
        steps = plane[ORIENTATION].reshape(2, 3)[::-1] * plane[PIXEL, None]
        for polygon in trace_polygons(mask):
            points = np.round(plane[POSITION] + (polygon + start) @ steps, _COORDINATE_DECIMALS)
            yield create_item(
                ContourImageSequence=[
                    _create_reference(source.headers[series.files[index]], series.frames[index])
                ],
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=len(points),
                ContourData=points.ravel().tolist(),
            )
