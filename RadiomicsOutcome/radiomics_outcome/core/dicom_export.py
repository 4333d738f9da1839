"""The formats of a DICOM export, and its result, which every interface shares."""

from pathlib import Path
from typing import TypedDict

from .errors import InputError, format_list, format_suggestion

DICOM_FORMATS = ("seg", "rtstruct", "sr")
IDENTITY_NOTICE = (
    "Unlike every other output, a DICOM export carries the patient's name, ID and dates; store it "
    "as securely as the scans."
)


class DicomExport(TypedDict):
    """The result of an export.

    Attributes:
        paths: The requested file, and then each SEG that a report refers to.
        warnings: Sentences for the user.
        notice: `IDENTITY_NOTICE`.
    """

    paths: list[str]
    warnings: list[str]
    notice: str


def require_known_format(dicom_format: str) -> None:
    """Raise `InputError` unless `dicom_format` is one of `DICOM_FORMATS`."""
    if dicom_format not in DICOM_FORMATS:
        suggestion = format_suggestion(str(dicom_format), DICOM_FORMATS)
        raise InputError(f"There is no DICOM format '{dicom_format}'; {suggestion}")


def format_confirmation(export: DicomExport) -> str:
    """Return the names of the written files, the notice and the warnings, as one paragraph."""
    names = format_list([Path(path).name for path in export["paths"]])
    return " ".join([f"Saved {names}.", export["notice"], *export["warnings"]])
