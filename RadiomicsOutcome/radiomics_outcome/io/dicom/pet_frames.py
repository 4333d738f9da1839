"""The frames of classic, Enhanced and Legacy Converted PET files, as classic single-frame headers."""

from dataclasses import dataclass
from math import isclose

from pydicom import Dataset

from ...core.errors import InputError
from .datasets import get_frame_attributes, get_frame_count, get_number, get_text

_SUV_TYPES = {
    "bw": "BW",
    "lbm": "LBM",
    "lbm(james128)": "LBMJAMES128",
    "lbm(janma)": "LBMJANMA",
    "ibw": "IBW",
}
# The UCUM codes of DICOM CID 84 as `(Units, SUVType)`, in order of preference.
_UCUM_UNITS = {
    "bq/ml": ("BQML", ""),
    **{
        spelling: ("GML", suv_type)
        for name, suv_type in _SUV_TYPES.items()
        for spelling in (f"g/ml{{suv{name}}}", f"{{suv{name}}}g/ml")
    },
    **dict.fromkeys(("cm2/ml{suvbsa}", "{suvbsa}cm2/ml"), ("CM2ML", "BSA")),
}
_CALIBRATED_UNITS = ("BQML", "GML", "CM2ML")
_FUNCTIONAL_GROUPS = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
_CONVERTED_GROUPS = (
    "UnassignedSharedConvertedAttributesSequence",
    "UnassignedPerFrameConvertedAttributesSequence",
)


@dataclass(frozen=True)
class PetFrame:
    """One frame of a PET.

    Attributes:
        header: Its attributes, under the keywords of the classic PET Image IOD.
        scale: Converts its rescaled values to the header's `Units`.
    """

    header: Dataset
    scale: float = 1


def create_suv_error(
    cause: str, remedy: str = "export it again with complete headers"
) -> InputError:
    """Return the error for a PET whose SUV is not determined."""
    return InputError(
        f"The PET cannot be converted to SUV, as {cause}; {remedy}, "
        "or give a NIfTI file that is in SUV."
    )


def lacks_attenuation_correction(header: Dataset) -> bool:
    """Return whether a PET header shows that attenuation was not corrected."""
    corrections = get_text(header, "CorrectedImage")
    method = get_text(header, "AttenuationCorrectionMethod").upper().strip(", ")
    is_declared = method == "NONE" or get_text(header, "AttenuationCorrected") == "NO"
    return is_declared or (bool(corrections) and "ATTN" not in corrections)


def list_pet_frames(dataset: Dataset) -> list[PetFrame]:
    """Return the frames of one PET file in stored order. `dataset` is not modified."""
    is_multiframe = any(key in dataset for key in _FUNCTIONAL_GROUPS)
    if not is_multiframe and get_text(dataset, "Units") in _CALIBRATED_UNITS:
        return [PetFrame(dataset)] * get_frame_count(dataset)
    return [_flatten_frame(dataset, index) for index in range(get_frame_count(dataset))]


def _flatten_frame(dataset: Dataset, frame_index: int) -> PetFrame:
    header = Dataset(dict(dataset.items()))
    for key in _CONVERTED_GROUPS:
        if (attributes := get_frame_attributes(dataset, frame_index, key)) is not dataset:
            header = Dataset(dict(header.items()) | dict(attributes.items()))
    content = get_frame_attributes(dataset, frame_index, "FrameContentSequence")
    if timestamp := get_text(content, "FrameAcquisitionDateTime"):
        header.add_new("AcquisitionDateTime", "DT", timestamp)
        if "DecayCorrected" in dataset:
            header.add_new("AcquisitionTime", "TM", "")
    if duration := content.get("FrameAcquisitionDuration"):
        header.add_new("ActualFrameDuration", "IS", round(duration))
    if (is_corrected := get_text(header, "DecayCorrected")) and not get_text(
        header, "DecayCorrection"
    ):
        if is_corrected == "YES" and not get_text(header, "DecayCorrectionDateTime"):
            raise create_suv_error("its DecayCorrectionDateTime is missing")
        header.add_new("DecayCorrection", "CS", "START" if is_corrected == "YES" else "NONE")
    if get_text(header, "Units") in _CALIBRATED_UNITS:
        return PetFrame(header)
    return PetFrame(header, _set_mapped_units(header, dataset, frame_index))


def _set_mapped_units(header: Dataset, dataset: Dataset, frame_index: int) -> float:
    """Set `Units` from the real-world value mapping or `RescaleType`, and return the scale."""
    rescaling = get_frame_attributes(dataset, frame_index, "PixelValueTransformationSequence")
    mappings = {
        get_text(unit, "CodeValue").lower(): mapping
        for mapping in _list_mappings(dataset, frame_index)
        for unit in mapping.get("MeasurementUnitsCodeSequence") or []
    }
    if (ucum_code := next((key for key in _UCUM_UNITS if key in mappings), None)) is None:
        rescale_type = get_text(rescaling, "RescaleType").upper()
        if rescale_type in _CALIBRATED_UNITS:
            header.add_new("Units", "CS", rescale_type)
        elif mappings and not get_text(header, "Units"):
            raise create_suv_error(f"its unit is {min(mappings)}, with no calibration")
        return 1
    for key, value in zip(("Units", "SUVType"), _UCUM_UNITS[ucum_code], strict=True):
        header.add_new(key, "CS", value)
    # The mapping applies to stored values, and the reader has already rescaled them.
    mapping = mappings[ucum_code]
    scale = float(mapping.get("RealWorldValueSlope") or 0) / get_number(
        rescaling, "RescaleSlope", 1
    )
    expected_intercept = scale * get_number(rescaling, "RescaleIntercept", 0)
    intercept = mapping.get("RealWorldValueIntercept") or 0
    if not (scale > 0 and isclose(intercept, expected_intercept, rel_tol=1e-5)):
        raise create_suv_error(
            "its real-world value mapping is not proportional to its rescaled values"
        )
    return scale


def _list_mappings(dataset: Dataset, frame_index: int) -> list[Dataset]:
    shared_groups, frame_groups = (dataset.get(key) or [] for key in _FUNCTIONAL_GROUPS)
    for group in (*frame_groups[frame_index : frame_index + 1], *shared_groups, dataset):
        if mappings := group.get("RealWorldValueMappingSequence"):
            return list(mappings)
    return []
