"""Recognition of DICOM images that are not slices of a volume."""

import re

from pydicom import Dataset

from .datasets import get_text

_SECONDARY_CAPTURE = "1.2.840.10008.5.1.4.1.1.7"
_SCOUT_OR_REPORT = re.compile(
    r"LOCALIZER|SCOUT|SURVIEW|TOPOGRAM|SCREEN[ _]?(SAVE|SHOT)|DOSE[ _-]?(INFO|REPORT)|SOM\d PROT"
)
_PROJECTION = re.compile(
    r"(?<![A-Z])(MIP|MINIP|MAX_IP|MIN_IP|PJN|VRT|COLLAPSE|(RE)?PROJECTION)(?![A-Z])"
)
_MR_SCOUT_DESCRIPTION = re.compile(r"LOCALI[SZ]ER|SCOUT|SURVEY|3.?PL(ANE)?.?LOC")


def is_annotation(header: Dataset) -> bool:
    """Return whether a file is a localizer, a screen save, a dose report or a colour rendering."""
    image_type = get_text(header, "ImageType").upper()
    is_capture = get_text(header, "SOPClassUID").startswith(_SECONDARY_CAPTURE)
    is_colour = get_text(header, "PhotometricInterpretation").startswith(("RGB", "YBR", "PALETTE"))
    if is_colour or _SCOUT_OR_REPORT.search(image_type):
        return True
    is_secondary = is_capture or "SECONDARY" in image_type or "DERIVED" in image_type
    return (
        is_secondary
        and "PerFrameFunctionalGroupsSequence" not in header
        and not all(
            get_text(header, k) for k in ("ImagePositionPatient", "ImageOrientationPatient")
        )
    )


def is_projection(header: Dataset) -> bool:
    """Return whether a file is a MIP, another projection or a multi-slice MR scout.

    These may have the geometry of a volume, so they can still be read by name.
    """
    description = get_text(header, "SeriesDescription").upper()
    if _MR_SCOUT_DESCRIPTION.search(description) and get_text(header, "Modality") == "MR":
        return True
    text = f"{get_text(header, 'ImageType')} {get_text(header, 'SeriesType')}"
    if text.startswith("DERIVED"):
        text += f" {description}"
    return bool(_PROJECTION.search(text.upper()))
