"""Export of one patient's regions, features and risk as DICOM. Every interface calls this module."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from ..core.dicom_export import IDENTITY_NOTICE, DicomExport, require_known_format
from ..core.errors import InputError, format_list, format_suggestion
from ..core.image_names import get_modality
from ..core.parameters import format_parameter
from ..features.extraction import extract_case_features
from ..features.frame_checks import check_shared_contours
from ..features.protocol import Protocol
from ..imaging.case import Case
from ..imaging.registration import require_rigid
from ..io.artifacts.model_files import load_model
from ..io.artifacts.presets import load_protocol
from ..io.cases import CaseFiles
from ..io.dicom.datasets import get_text, hash_patient_id, read_dataset, translate_read_errors
from ..io.dicom.export.instances import PRODUCT_NAME, encode_instance
from ..io.dicom.export.rtstruct import build_rtstruct
from ..io.dicom.export.seg import build_seg
from ..io.dicom.export.sources import SourceSeries, sample_regions
from ..io.dicom.export.sr import ReportContent, Risk, build_report
from ..io.dicom.series import DicomSeries
from ..io.dicom.volume_selection import select_series
from ..io.files import require_suffix, require_writable, sanitise_file_name, write_files
from ..io.image_usage import require_images_used
from ..io.images.volumes import is_dicom_source
from ..model.case_scoring import attach_protocol, require_known_values, score_case
from ..model.model import Model
from .prediction.runs import load_case_for_model

ProtocolSources = Sequence[str | dict[str, Any]]


def export_case_files(
    case_files: CaseFiles,
    dicom_format: str,
    output_path: Path,
    *,
    series: str | None = None,
    protocols: ProtocolSources = (),
    model: Model | str | None = None,
    engine: str = "builtin",
) -> DicomExport:
    """Read a case, and write it as DICOM.

    Args:
        case_files: The patient, whose images must be DICOM.
        dicom_format: One of `DICOM_FORMATS`.
        output_path: The file to write.
        series: The name of the image that the file refers to; by default, the first CT.
        protocols: The features of a report; by default, see `select_protocol`.
        model: The model whose risk a report includes.
        engine: The name of the feature engine.
    """
    require_valid_request(dicom_format, output_path, bool(protocols or model or case_files.values))
    roles = select_source_roles(case_files.images, dicom_format, series)
    paths = {role: (path, choice) for role, path, choice in case_files.image_paths}
    source_series = {
        role: select_dicom_series(role, *paths.get(role, (None, None))) for role in roles
    }
    content = None
    if dicom_format == "sr":
        model = load_model(model) if isinstance(model, str) else model
        protocol = select_protocol(protocols, model, roles)
        if not model:
            require_images_used(case_files.images, [protocol])
        case = case_files.load_case(protocol)
        risk = _predict_risk(case_files, model, protocol, engine)
        content = ReportContent(protocol, extract_case_features(case, protocol, None, engine), risk)
        if roles[0] not in case.images:
            # A protocol for doses alone does not read the scan that their regions are exported on.
            case = replace(case, images={**case.images, roles[0]: case_files.load_image(roles[0])})
    else:
        case = case_files.load_case(Protocol.from_document({"image": roles[0]}, "export", "export"))
    sources = [create_source(case, role, series) for role, series in source_series.items()]
    return write_export(case, sources, dicom_format, output_path, content, case_files.region_paths)


def _predict_risk(
    case_files: CaseFiles, model: Model | None, protocol: Protocol, engine: str
) -> Risk | None:
    if model is None:
        if case_files.values:
            raise InputError(
                f"Only a model takes the clinical value {min(case_files.values)}; give "
                f"{format_parameter('model')}, or leave the value out."
            )
        return None
    require_known_values(model, case_files.values)
    model = model if model.protocol else attach_protocol(model, protocol)
    prediction, _ = score_case(model, partial(load_case_for_model, case_files), engine)
    return Risk(model, prediction, case_files.values)


def require_valid_request(dicom_format: str, output_path: Path, has_report_options: bool) -> None:
    """Refuse an unknown format, an unwritable path, or a report's options with another format."""
    require_known_format(dicom_format)
    require_suffix(output_path, [".dcm"])
    _require_replaceable(output_path)
    if has_report_options and dicom_format != "sr":
        raise InputError(
            f"The format {dicom_format} holds only regions; leave out the protocol, the model and "
            "the clinical values, or choose the format sr."
        )


def select_source_roles(roles: Collection[str], dicom_format: str, series: str | None) -> list[str]:
    """Return the images that an export refers to: `series` or the first CT, and a report's others.

    Args:
        roles: The names of the case's images.
        dicom_format: One of `DICOM_FORMATS`.
        series: The name of the image that the user chose, if any.
    """
    candidates = [role for role in roles if get_modality(role) != "DOSE"]
    if not candidates:
        raise InputError("A DICOM export refers to a CT, PET or MR series; give one as an image.")
    if series is not None and series not in candidates:
        raise InputError(
            f"The case has no CT, PET or MR image named '{series}'; "
            f"{format_suggestion(series, candidates)}"
        )
    candidates.sort(key=lambda role: (role != series, get_modality(role) != "CT"))
    return candidates if dicom_format == "sr" else candidates[:1]


def select_dicom_series(role: str, path: Path | None, choice: str | None) -> DicomSeries:
    """Return the series at `path`, or raise `InputError` if the image `role` is not DICOM."""
    if path and not path.exists():
        raise InputError(f"{path} does not exist; check the path.")
    if path is None or not is_dicom_source(path):
        raise InputError(
            f"The {role} image did not come from DICOM, so there is no patient, study or series to "
            "refer to; use the original DICOM series as the image, with the same regions."
        )
    return select_series(path, choice, role)


def create_source(case: Case, role: str, series: DicomSeries) -> SourceSeries:
    """Describe the image `role`, which was read from `series` and may have been registered."""
    source = SourceSeries(role, series)
    if role not in case.images:
        return source
    matrix = source.geometry.grid.affine @ np.linalg.inv(case.images[role].grid.affine)
    return replace(source, case_to_series=matrix)


def select_protocol(
    protocols: ProtocolSources, model: Model | None, roles: Iterable[str]
) -> Protocol:
    """Return `protocols`, else the model's protocol, else the built-in one for each modality."""
    if not protocols and model and model.protocol and model.features:
        return model.protocol
    modalities = dict.fromkeys(get_modality(role) for role in roles)
    if not protocols and None in modalities:
        raise InputError(
            f"The images {format_list(roles)} do not all state a modality; name each as CT, PET or "
            f"MR, or give {format_parameter('protocol')}."
        )
    return load_protocol(protocols or [str(modality).lower() for modality in modalities])


def write_export(
    case: Case,
    sources: Sequence[SourceSeries],
    dicom_format: str,
    output_path: Path,
    content: ReportContent | None = None,
    input_paths: Sequence[Path] = (),
) -> DicomExport:
    """Write the regions of `case`, or a report and the SEG of each image that it measures.

    Args:
        case: The patient.
        sources: The series of each of `select_source_roles`.
        dicom_format: One of `DICOM_FORMATS`.
        output_path: The file to write. No file is replaced until all are complete.
        content: The values of a report.
        input_paths: The files and directories of regions, which must not be overwritten.
    """
    # highdicom's errors quote the header values that it rejects.
    with translate_read_errors("A header of the source series"):
        if content:
            instances, warnings = _build_report_instances(case, sources, content, output_path)
        else:
            instance, warnings = _build_region_instance(case, sources[0], dicom_format)
            instances = {output_path: instance}
        contents: dict[Path, str | bytes] = {
            path: encode_instance(instance) for path, instance in instances.items()
        }
    warnings += [
        f"The {source.role} image was transformed or registered. Its regions are exported in the "
        "coordinates of the original series."
        for source in sources
        if source.is_moved
    ]
    for path in instances:
        _require_replaceable(path, input_paths)
    write_files(contents)
    return {
        "paths": list(map(str, instances)),
        "warnings": list(dict.fromkeys(warnings)),
        "notice": IDENTITY_NOTICE,
    }


def _build_region_instance(
    case: Case, source: SourceSeries, dicom_format: str
) -> tuple[Dataset, list[str]]:
    structures = sample_regions(case, source, case.region_names)
    warnings = [warning for structure in structures for warning in structure.warnings]
    for structure in structures:
        warnings += check_shared_contours(case, source.role, structure.name, is_delta=False)
    warnings += [
        f"{name} is not drawn on {source.role}, and is not exported."
        for name in case.region_names
        if not case.find_region_key(name, source.role)
    ]
    return (build_seg if dicom_format == "seg" else build_rtstruct)(source, structures), warnings


def _build_report_instances(
    case: Case, sources: Sequence[SourceSeries], content: ReportContent, output_path: Path
) -> tuple[Mapping[Path, Dataset], list[str]]:
    roles = [source.role for source in sources]
    patient_digests = {hash_patient_id(next(iter(source.headers.values()))) for source in sources}
    patient_digests.update(filter(None, (image.patient_digest for image in case.images.values())))
    if len(patient_digests) > 1:
        raise InputError(
            f"The images {format_list(dict.fromkeys([*roles, *case.images]))} differ in Patient ID, "
            "so one report cannot refer to them; give the series of one patient."
        )
    for source in sources:
        require_rigid(source.case_to_series, f"The transform of the {source.role} volume")
    content = replace(content, protocol=content.protocol.add_derived_regions(case.derived_regions))
    warnings = [
        *content.features.warnings,
        *(content.risk.prediction.warnings if content.risk else ()),
    ]
    seg_roles = {}
    for role, name in content.group_columns():
        if seg_role := _find_seg_role(case, sources, role, name):
            seg_roles[role, name] = seg_role
        elif case.get_region(name, role):
            warnings.append(f"The report omits {role}.{name}, since no scan has that contour.")
    if not seg_roles:
        raise InputError(
            f"The protocol {content.protocol.name} measures no region of a CT, PET or MR series, so "
            "the report would be empty; give a region, or another protocol."
        )
    seg_roles = dict(sorted(seg_roles.items(), key=lambda item: roles.index(item[1])))
    segs = {}
    for source in sources:
        names = [name for (_, name), seg_role in seg_roles.items() if seg_role == source.role]
        if names:
            structures = sample_regions(case, source, list(dict.fromkeys(names)))
            segs[source.role] = build_seg(source, structures)
            warnings += [warning for structure in structures for warning in structure.warnings]
    seg_instances = {
        output_path.with_name(f"{output_path.stem}.{sanitise_file_name(role)}.seg.dcm"): seg
        for role, seg in segs.items()
    }
    report = build_report(case, content, sources, segs, seg_roles)
    return {output_path: report} | seg_instances, warnings


def _find_seg_role(case: Case, sources: Sequence[SourceSeries], role: str, name: str) -> str | None:
    """Return the scan whose SEG holds a measured region: `role`, or for a dose, a scan with it."""
    if (region := case.get_region(name, role)) is None:
        return None
    roles = sorted((source.role for source in sources), key=lambda other: other != role)
    return next((other for other in roles if case.get_region(name, other) is region), None)


def _require_replaceable(path: Path, input_paths: Sequence[Path] = ()) -> None:
    """Of DICOM files, only an earlier export is replaced, and only if no region is read from it."""
    is_export = False
    if path.is_file() and not any(
        map(path.resolve().is_relative_to, map(Path.resolve, input_paths))
    ):
        with suppress(InputError), translate_read_errors(str(path)):
            header = read_dataset(path, pixels=False)
            is_unapproved = get_text(header, "ApprovalStatus") in ("", "UNAPPROVED")
            is_export = is_unapproved and get_text(header, "Manufacturer") == PRODUCT_NAME
    require_writable(path, input_paths, replaces_dicom=is_export)
