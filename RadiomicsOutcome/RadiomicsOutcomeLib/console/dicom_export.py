"""The console's method that writes DICOM."""

from collections.abc import Mapping
from os import fspath
from typing import Any

from radiomics_outcome.core.dicom_export import DicomExport, format_confirmation
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.ipc.dicom_export import ExportDicomRequest
from radiomics_outcome.ipc.requests import ExtractRequest, PredictRequest

from ..scene.cases import is_node_of_class
from ..scene.dicom_sources import collect_dicom_sources, is_source_missing
from ..scene.roles import get_recorded_role
from ..worker_client import WorkerClient
from .arguments import PathArgument, ProtocolArgument, serialise_path, serialise_protocol
from .connection import call_worker
from .patients import PatientMethods

_VOLUME_CLASS = "vtkMRMLVolumeNode"


class DicomExportMethods:
    """Export of one patient's regions and results."""

    def __init__(self, worker: WorkerClient, patients: PatientMethods) -> None:
        self._worker = worker
        self._patients = patients

    def exportDICOM(
        self,
        images: Any,
        regions: Any,
        out: PathArgument,
        format: str = "seg",
        *,
        series: str | None = None,
        protocol: ProtocolArgument | None = None,
        model: PathArgument | None = None,
        values: Mapping[str, object] | None = None,
        engine: str = "builtin",
        registrations: Mapping[str, PathArgument] | None = None,
        dicomDirectory: PathArgument | None = None,
    ) -> DicomExport:
        """Write regions, or features and risk, as DICOM that refers to the images' series.

        Unlike every other output, these files carry the patient's name, ID and dates. Each call
        prints a notice that says so.

        Args:
            images: One image, which is the CT unless its node records another modality, or images
                by role. Each must come from DICOM.
            regions: One region, or regions by name.
            out: The `.dcm` file to write.
            format: `seg` or `rtstruct` for the regions, or `sr` for a TID 1500 report.
            series: The role of the image that the file refers to; by default, the first CT.
            protocol: The features of a report; by default, the model's or each modality's.
            model: A built-in name or a path, whose risk the report includes.
            values: The model's clinical inputs by name.
            engine: `builtin` or `pyradiomics`.
            registrations: As in `extract`. Regions are exported in each series' own coordinates.
            dicomDirectory: Holds the series of volumes whose files are unknown, as in a reopened
                scene. Their voxels must equal those of the series.

        Returns:
            The `paths` that were written, the `warnings`, and the `notice`.
        """
        if values and model is None:
            raise InputError("Only a model takes clinical values; give `model`, or omit `values`.")
        if not isinstance(images, Mapping):
            is_node = is_node_of_class(images, _VOLUME_CLASS)
            images = {(is_node and get_recorded_role(images)) or "CT": images}
        case = self._patients.serialise_case(images, regions, values or {}, registrations)
        volumes = {
            role: image for role, image in images.items() if is_node_of_class(image, _VOLUME_CLASS)
        }
        sources = collect_dicom_sources(volumes, serialise_path(dicomDirectory))
        for role, volume in volumes.items():
            if role not in sources and is_source_missing(volume):
                raise InputError(
                    f"The DICOM files of the {role} volume are unknown, since a scene does not store "
                    "their path; give `dicomDirectory`."
                )
        protocols, model_name = serialise_protocol(protocol), serialise_path(model)
        request = ExportDicomRequest(
            ExtractRequest(case, protocols, None if protocols else model_name, engine),
            format,
            fspath(out),
            sources,
            series,
            PredictRequest(case, model_name, engine, protocols) if model_name else None,
        )
        export = call_worker(self._worker, request)
        print(format_confirmation(export))
        return export
