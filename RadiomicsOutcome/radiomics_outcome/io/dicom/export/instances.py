"""The attributes that every exported instance shares: patient, study, equipment and encoding."""

import logging
from copy import deepcopy
from io import BytesIO
from typing import Any

from highdicom import UID
from pydicom import Dataset
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from .... import __version__
from .sources import SourceSeries

# highdicom's log messages quote header values, which may identify the patient.
logging.getLogger("highdicom").setLevel(logging.CRITICAL)

PRODUCT_NAME = "RadiomicsOutcome"
# highdicom requires these, and rejects or quotes values that real headers have, such as the sex
# `U`. It gets them empty, and `copy_identity` then copies them unchanged.
_IDENTITY_KEYWORDS = (
    *("PatientName", "PatientID", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
# Past the numbers of a scanner's series, so that viewers list an export after them.
_SERIES_NUMBER = 9001


def create_item(**attributes: object) -> Dataset:
    """Return a sequence item with `attributes`, given by keyword."""
    item = Dataset()
    item.update(attributes)  # type: ignore[arg-type]
    return item


def create_instance_arguments(description: str) -> dict[str, Any]:
    """Return highdicom's arguments for the only instance of a new series with `description`."""
    return {
        "series_instance_uid": UID(),
        "series_number": _SERIES_NUMBER,
        "series_description": f"{PRODUCT_NAME} {description} (research use only)",
        "sop_instance_uid": UID(),
        "instance_number": 1,
        "manufacturer": PRODUCT_NAME,
        "manufacturer_model_name": PRODUCT_NAME,
        "software_versions": __version__,
        "device_serial_number": "none",
        "specific_character_set": "ISO_IR 192",
    }


def mask_identity(header: Dataset) -> Dataset:
    """Return a copy of `header` in which each of `_IDENTITY_KEYWORDS` is present and empty."""
    masked_header = deepcopy(header)
    for keyword in _IDENTITY_KEYWORDS:
        masked_header.pop(keyword, None)
        setattr(masked_header, keyword, None)
    return masked_header


def copy_identity(instance: Dataset, source: SourceSeries) -> None:
    """Copy the attributes that `mask_identity` empties from `source` to `instance`."""
    header = next(iter(source.headers.values()))
    for keyword in _IDENTITY_KEYWORDS:
        instance.pop(keyword, None)
        setattr(instance, keyword, header.get(keyword))


def encode_instance(instance: Dataset) -> bytes:
    """Return the file's content, in Latin-1 if that suffices, since older systems lack UTF-8."""
    text = "".join(
        str(element.value)
        for element in instance.iterall()
        if element.VR in CUSTOMIZABLE_CHARSET_VR
    )
    instance.SpecificCharacterSet = "ISO_IR 100" if max(text) <= "\xff" else "ISO_IR 192"
    stream = BytesIO()
    instance.save_as(stream, enforce_file_format=True)
    return stream.getvalue()
