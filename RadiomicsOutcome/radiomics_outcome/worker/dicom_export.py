"""The handler of the request that writes DICOM."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.dicom_export import DicomExport
from ..core.errors import InputError
from ..core.image_names import get_modality
from ..features.extraction import extract_case_features
from ..io.artifacts.presets import load_protocol
from ..io.paths import split_source, split_sources
from ..ipc.dicom_export import ExportDicomRequest
from ..ipc.requests import PredictRequest
from ..model.case_scoring import attach_protocol, require_known_values, score_case
from .artifacts import get_cached_model
from .cases import CaseBuilder

if TYPE_CHECKING:
    from ..io.dicom.export.sr import Risk
    from ..io.dicom.series import DicomSeries


def export_dicom(case_builder: CaseBuilder, request: ExportDicomRequest) -> DicomExport:
    """Write the case of `request`, after checking each volume against its series."""
    from ..io.dicom.export.sr import ReportContent
    from ..io.dicom.export.volume_matching import match_volume
    from ..workflows import dicom_export as workflow

    extraction, dicom_format = request.extraction, request.dicom_format
    output_path, images = Path(request.output_path), extraction.case["images"]
    has_report_options = bool(extraction.protocol or request.prediction)
    workflow.require_valid_request(dicom_format, output_path, has_report_options)
    roles = workflow.select_source_roles(images, dicom_format, request.series)
    source_series = {role: _select_series(request, role) for role in roles}
    protocol = content = None
    if dicom_format == "sr":
        model = get_cached_model(extraction.model) if extraction.model else None
        protocol = workflow.select_protocol(() if model else extraction.protocol, model, roles)
    case = case_builder.build_case(extraction.case, protocol)
    sources = [
        workflow.create_source(case, role, series)
        if "path" in images[role]
        else match_volume(role, case.images[role], series)
        for role, series in source_series.items()
    ]
    if protocol:
        features = extract_case_features(case, protocol, None, extraction.engine)
        risk = _predict_risk(case_builder, request.prediction) if request.prediction else None
        content = ReportContent(protocol, features, risk)
    region_paths = [
        path
        for region in extraction.case["regions"].values()
        if region and "path" in region
        for path, _ in split_sources(region["path"], Path())
    ]
    return workflow.write_export(case, sources, dicom_format, output_path, content, region_paths)


def _select_series(request: ExportDicomRequest, role: str) -> "DicomSeries":
    from ..io.dicom.volume_selection import read_series_headers
    from ..workflows.dicom_export import select_dicom_series

    image = request.extraction.case["images"][role]
    source = image["path"] if "path" in image else request.sources.get(role)
    if not isinstance(source, list):
        path, choice = split_source(source, Path()) if source else (None, None)
        return select_dicom_series(role, path, choice)
    if not all(map(Path.is_file, files := list(map(Path, source)))):
        raise InputError(f"The DICOM files of the {role} volume were moved; import them again.")
    return read_series_headers(files, get_modality(role) or role)


def _predict_risk(case_builder: CaseBuilder, request: PredictRequest) -> "Risk":
    from ..io.dicom.export.sr import Risk

    model, values = get_cached_model(request.model), request.case.get("values", {})
    require_known_values(model, values)
    if request.protocol and not model.protocol:
        model = attach_protocol(model, load_protocol(request.protocol))
    prediction, _ = score_case(
        model,
        lambda member: case_builder.build_case(
            request.case, member.protocol, member.features.values()
        ),
        request.engine,
    )
    return Risk(model, prediction, values)
