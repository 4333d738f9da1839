"""Export as DICOM."""

import warnings
from os import fspath
from pathlib import Path

from ..core.dicom_export import DicomExport
from ..core.errors import InputError
from ..io.cases import CaseFiles
from ..model.model import Model
from .arguments import FilePath, ProtocolArgument, parse_protocols


def export_dicom(
    case: CaseFiles,
    output_path: FilePath,
    format: str = "seg",
    *,
    series: str | None = None,
    protocol: ProtocolArgument | None = None,
    model: Model | FilePath | None = None,
    engine: str = "builtin",
) -> DicomExport:
    """Write a case's regions, or its features and risk, as DICOM that refers to its series.

    Unlike every other output, these files carry the patient's name, ID and dates. Each call says
    so in a `UserWarning`, together with any warnings about the regions and the risk.

    Args:
        case: The result of `load_case`. Its images must be DICOM; its regions may be any masks.
        output_path: The `.dcm` file to write.
        format: `seg` or `rtstruct` for the regions, or `sr` for a TID 1500 measurement report. A
            report refers to a SEG for each image, which is written as `NAME.IMAGE.seg.dcm`.
        series: The name of the image that the file refers to; by default, the first CT.
        protocol: The features of a report; by default, the model's protocol, or else the built-in
            one for each image's modality.
        model: A model, a built-in name or a file, whose risk the report includes.
        engine: `builtin`, or `pyradiomics` where it is installed.

    Returns:
        The `paths` that were written, the `warnings`, and the `notice` on the patient's identity.

    Raises:
        InputError: If an image is not DICOM, or a region cannot be placed on its slices.
    """
    from ..workflows.dicom_export import export_case_files

    if not isinstance(case, CaseFiles):
        raise InputError(f"`case` must be the result of load_case, got {type(case).__name__}.")
    export = export_case_files(
        case,
        format,
        Path(output_path),
        series=series,
        protocols=parse_protocols(protocol),
        model=model if model is None or isinstance(model, Model) else fspath(model),
        engine=engine,
    )
    warnings.warn("\n".join([export["notice"], *export["warnings"]]), stacklevel=2)
    return export
