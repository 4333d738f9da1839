"""Conversion of a frame's stored pixels to physical values, and detection of lossy compression."""

import numpy as np
from pydicom import Dataset, uid

from ...core.arrays import Array
from ...core.errors import InputError
from .datasets import get_frame_attributes, get_number, get_text

_MAPPING_KEYWORD = "RealWorldValueMappingSequence"
_LOSSY_SYNTAXES = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLSNearLossless)
_OPTIONALLY_LOSSY_SYNTAXES = (uid.JPEG2000, uid.JPEG2000MC, uid.HTJ2K)
# ISO 15444-1 A.6.1: the wavelet is this many bytes after the COD marker, and 0 is irreversible.
_COD_MARKER, _WAVELET_OFFSET = b"\xff\x52", 13


def describe_lossy_compression(dataset: Dataset) -> str:
    """Return a note for `ImageMetadata.notes`, which is empty if the file's pixels are lossless."""
    syntax, lossy_flag = (
        dataset.file_meta.TransferSyntaxUID,
        get_text(dataset, "LossyImageCompression"),
    )
    is_lossy = lossy_flag == "01" or syntax in _LOSSY_SYNTAXES
    if not is_lossy and syntax in _OPTIONALLY_LOSSY_SYNTAXES:
        codestream = dataset.PixelData
        offset = codestream.find(_COD_MARKER, codestream.find(b"\xff\x4f\xff\x51"))
        is_lossy = offset > 0 and codestream[offset + _WAVELET_OFFSET] == 0
        if not is_lossy and lossy_flag != "00":
            return f"may have been stored with lossy compression ({syntax.name})."
    return "was stored with lossy compression, which changes its texture." if is_lossy else ""


def convert_frame(
    stored_values: Array, dataset: Dataset, frame: int, role: str | None, factor: float = 1
) -> tuple[Array, str]:
    """Apply a frame's rescale or its real-world value mapping (PS3.3 C.7.6.16.2.11).

    The mapping takes precedence for MR, and for a CT whose rescale is absent or the identity.
    A PET's mapping is part of its `factor`.

    Args:
        stored_values: The frame's stored pixels.
        dataset: The file that holds the frame.
        frame: Index of the frame in the file.
        role: "CT", "PET" or "MR".
        factor: Multiplies the rescaled values.

    Returns:
        The values, and the unit of the mapping if one was applied. Integers stay 16-bit where
        they fit, which halves a CT's memory.
    """
    if "ModalityLUTSequence" in dataset:
        raise InputError("The series gives its values by a look-up table; convert it to NIfTI.")
    scaling = get_frame_attributes(dataset, frame, "PixelValueTransformationSequence")
    slope, intercept = (
        get_number(scaling, "RescaleSlope", 1),
        get_number(scaling, "RescaleIntercept", 0),
    )
    mappings = _get_mappings(dataset, frame)
    if mappings and (role == "MR" or (role == "CT" and (slope, intercept) == (1, 0))):
        return _apply_mappings(stored_values, mappings)
    # An MR has no physical unit, so it needs neither a rescale nor a mapping.
    if role != "MR" and not mappings:
        _require_rescale(scaling, role)
    if not (slope and np.isfinite(slope + intercept)):
        raise InputError("A slice has no usable rescale slope; export the series again.")
    if slope == factor == 1 and intercept.is_integer() and stored_values.dtype.itemsize <= 2:
        values = np.add(stored_values, int(intercept), dtype=np.int32)
        fits_int16 = -(2**15) <= values.min() <= values.max() < 2**15
        return values.astype(np.int16) if fits_int16 else values, ""
    return ((stored_values * np.float64(slope) + intercept) * factor).astype(np.float32), ""


def _require_rescale(scaling: Dataset, role: str | None) -> None:
    for key in ("RescaleSlope", "RescaleIntercept"):
        if not get_text(scaling, key):
            raise InputError(
                f"A slice of the {role} series has no {key}, so its values have no known unit; "
                "export the series again with complete headers."
            )


def _get_mappings(dataset: Dataset, frame: int) -> list[Dataset]:
    for key, index in (
        ("PerFrameFunctionalGroupsSequence", frame),
        ("SharedFunctionalGroupsSequence", 0),
    ):
        if (groups := dataset.get(key)) and (mappings := groups[index].get(_MAPPING_KEYWORD)):
            return list(mappings)
    return list(dataset.get(_MAPPING_KEYWORD) or ())


def _get_unit(mapping: Dataset) -> str:
    units = mapping.get("MeasurementUnitsCodeSequence")
    unit = get_text(units[0], "CodeValue") if units else ""
    return {"[hnsf'U]": "HU", "": "no unit", "1": "no unit"}.get(unit, unit)


def _apply_mappings(stored_values: Array, mappings: list[Dataset]) -> tuple[Array, str]:
    """Stored values outside every mapping's range have no physical value, and become NaN."""
    values, units = np.full(stored_values.shape, np.nan), sorted(set(map(_get_unit, mappings)))
    for mapping in mappings:
        first_mapped, last_mapped = (
            mapping.get(f"RealWorldValue{end}ValueMapped") for end in ("First", "Last")
        )
        # An implicit VR leaves the sign of these open, so 65535 may be read as -1.
        first_mapped = -np.inf if first_mapped is None else first_mapped
        last_mapped = np.inf if last_mapped is None or last_mapped < first_mapped else last_mapped
        is_mapped = (stored_values >= first_mapped) & (stored_values <= last_mapped)
        inputs = stored_values[is_mapped].astype(np.float64)
        if "RealWorldValueLUTData" in mapping:
            table = np.atleast_1d(mapping.RealWorldValueLUTData)
            outputs = table[(inputs - first_mapped).astype(np.intp)]
        elif slope := mapping.get("RealWorldValueSlope"):
            outputs = inputs * slope + (mapping.get("RealWorldValueIntercept") or 0)
        else:
            raise InputError(
                f"The series' {_MAPPING_KEYWORD} has no usable RealWorldValueSlope; export it again."
            )
        previous = values[is_mapped]
        if len(units) > 1 or not (np.isnan(previous) | np.isclose(previous, outputs)).all():
            raise InputError(
                f"The series' {_MAPPING_KEYWORD} has {len(mappings)} conflicting mappings "
                f"({', '.join(units)}); convert it to NIfTI with the one to measure."
            )
        values[is_mapped] = outputs
    return values.astype(np.float32), units[0]
