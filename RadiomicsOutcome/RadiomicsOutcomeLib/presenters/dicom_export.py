"""The Patient tab's command that writes DICOM."""

from radiomics_outcome.core.dicom_export import format_confirmation
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import get_modality
from radiomics_outcome.ipc.dicom_export import ExportDicomRequest
from radiomics_outcome.ipc.requests import ExtractRequest, LoadModelRequest

from ..scene.dicom_sources import collect_dicom_sources, find_dicom_source, is_source_missing
from ..scene.geometry import Node
from .assessment import build_extract_request, build_predict_request, describe_missing_input
from .coroutines import WorkerCoroutine, send_request
from .session import Session


def list_scans(session: Session) -> dict[str, Node]:
    """Return the selected volumes other than doses, by role."""
    images = session.patient.images
    return {role: volume for role, volume in images.items() if get_modality(role) != "DOSE"}


def list_dicom_roles(session: Session) -> list[str]:
    """Return the roles of the selected scans that came from DICOM."""
    return [
        role
        for role, volume in list_scans(session).items()
        if find_dicom_source(volume) or is_source_missing(volume)
    ]


def needs_directory(session: Session, series: str | None) -> bool:
    """Return whether the user must locate the image `series` or, if it is None, any image."""
    scans = list_scans(session)
    return any(
        is_source_missing(volume) for role, volume in scans.items() if series in (None, role)
    )


def export_dicom(
    session: Session, path: str, dicom_format: str, series: str | None = None, directory: str = ""
) -> WorkerCoroutine[None]:
    """Write the regions, or the features and risk, to `path`, recomputed so that none is stale.

    Args:
        session: The panel's session.
        path: The file to write.
        dicom_format: One of `DICOM_FORMATS`.
        series: The image that the file refers to; None is the first CT.
        directory: Holds the series whose location is unknown.
    """
    case, state = session.patient.serialise_case(session.worker, verify=True), session.patient.state
    if missing_input := describe_missing_input(case):
        raise InputError(missing_input)
    sources = collect_dicom_sources(list_scans(session), directory)
    extraction, prediction = ExtractRequest(case, ()), None
    if dicom_format == "sr":
        yield from session.verify_digests()
        model = (yield from send_request(LoadModelRequest(state.model))) if state.model else None
        extraction = build_extract_request(case, state, model)
        if model:
            prediction = build_predict_request(case, state, state.model, model)
    request = ExportDicomRequest(extraction, dicom_format, path, sources, series, prediction)
    session.confirmation = format_confirmation((yield from send_request(request)))
