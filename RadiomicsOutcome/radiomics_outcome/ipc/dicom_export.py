"""The request that writes DICOM."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.dicom_export import DicomExport
from .messages import WorkerRequest
from .requests import ExtractRequest, PredictRequest

# `PATH[#CHOICE]`, or the files that Slicer's DICOM module loaded.
DicomSource = str | list[str]


@dataclass(frozen=True)
class ExportDicomRequest(WorkerRequest[DicomExport]):
    """Write the regions of a case, or its features and risk, as DICOM.

    Attributes:
        extraction: The case, and the features of a report. Without a protocol or a model, those
            are the built-in protocol of each modality.
        dicom_format: One of `DICOM_FORMATS`.
        output_path: The file to write.
        sources: The series of each cached volume that came from DICOM, by role.
        series: The image that the file refers to; None is the first CT.
        prediction: The risk that a report includes.
    """

    extraction: ExtractRequest
    dicom_format: str
    output_path: str
    sources: Mapping[str, DicomSource]
    series: str | None = None
    prediction: PredictRequest | None = None
