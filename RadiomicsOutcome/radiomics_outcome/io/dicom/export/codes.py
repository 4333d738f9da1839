"""The coded name and the UCUM unit of each feature in a measurement report."""

from functools import cache

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from ....core.image_names import parse_delta_name
from ....features.catalogue import CatalogueEntry, FeatureColumn, find_catalogue_entry
from ....features.labels import format_input_label
from ....features.protocol_part import ProtocolPart
from .sources import MAX_LABEL_LENGTH

PRIVATE_SCHEME = "99RADOUTCOME"
NO_UNITS = Code("1", "UCUM", "no units")

_ARBITRARY_UNIT = Code("[arb'U]", "UCUM", "arbitrary unit")
_INTENSITY_UNITS = {
    "Gy": Code("Gy", "UCUM", "Gy"),
    "HU": Code("[hnsf'U]", "UCUM", "Hounsfield unit"),
    "SUV": Code("{SUVbw}g/ml", "UCUM", "Standardized Uptake Value body weight"),
}
# The UCUM expression of each intensity unit and of its square, for products with other units.
_INTENSITY_POWERS = {
    "Gy": ("Gy", "Gy2"),
    "HU": ("[hnsf'U]", "[hnsf'U]2"),
    "SUV": ("g/ml", "g2/ml2"),
}
# UCUM has no fractional exponent, and writes whatever is only counted as an annotation.
_UCUM_EXCEPTIONS = {"1/mm": "/mm", "mm^5/3": "{mm^5/3}", "voxels": "{voxels}"}
_UCUM_SYMBOLS = str.maketrans("²³·", "23.")
_VARIANCE_FEATURES = ("Variance", "CoefficientOfVariation")
_SHIFTED_FEATURES = ("Energy", "RootMeanSquared")


def create_private_code(value: str, meaning: str) -> Code:
    """Return a code of this package's scheme, with `meaning` shortened to DICOM's limit."""
    if len(meaning) > MAX_LABEL_LENGTH:
        meaning = f"{meaning[: MAX_LABEL_LENGTH - 3]}..."
    return Code(value, PRIVATE_SCHEME, meaning)


def get_feature_code(column: FeatureColumn, part: ProtocolPart) -> Code:
    """Return IBSI's code if it alone identifies the value, and else the column's private code.

    Args:
        column: The feature, with its image and region.
        part: The protocol part that defines it.
    """
    label = format_input_label(column.feature)
    label = label[0].upper() + label[1:]
    if parse_delta_name(column.image):
        return create_private_code(f"{column.image}.{column.feature}", f"{label} {column.image}")
    ibsi_code = _get_entry(column).ibsi
    if ibsi_code and _follows_ibsi(column, part):
        return Code(ibsi_code, "IBSI", _load_ibsi_meanings().get(ibsi_code, label))
    return create_private_code(column.feature, label)


def _get_entry(column: FeatureColumn) -> CatalogueEntry:
    entry = find_catalogue_entry(column.family, column.name)
    assert entry
    return entry


def _follows_ibsi(column: FeatureColumn, part: ProtocolPart) -> bool:
    """Return whether the value is IBSI's feature of the whole segment on the unfiltered image.

    A tag marks one of several values of a feature, and IBSI's codes for the intensity-volume
    histogram omit the percentage, so a reader could not distinguish those by their codes.
    """
    is_whole_segment = part.outline == "drawn" and part.lesions == "union"
    if not (part.is_ibsi and is_whole_segment) or part.fills_undefined_values:
        return False
    if column.filter != "original" or column.tag or column.family == "ivh":
        return False
    settings = next(
        (spec.settings for spec in part.filters if spec.name == column.filter), part.setting
    )
    is_weighted = settings.weighting_norm not in (None, "no_weighting")
    deviations = (
        settings.sample_variance
        and column.family in ("firstorder", "histogram")
        and column.name in _VARIANCE_FEATURES,
        settings.voxel_array_shift and column.name in _SHIFTED_FEATURES,
        is_weighted and column.family in ("glcm", "glrlm"),
        not settings.symmetrical_glcm and column.family == "glcm",
    )
    return not any(deviations)


@cache
def _load_ibsi_meanings() -> dict[str, str]:
    """DICOM lists a meaning for every IBSI code except those of the intensity statistics."""
    return {code.value: code.meaning for code in codes.IBSI.concepts.values()}


def get_feature_unit_code(
    column: FeatureColumn, part: ProtocolPart, image_unit: str | None
) -> Code:
    """Return the UCUM unit of a feature. Filtered or normalised intensities have an arbitrary one.

    Args:
        column: The feature, with its image and region.
        part: The protocol part that defines it.
        image_unit: The unit of the image, such as `HU`.
    """
    unit = _get_entry(column).unit
    if (delta := parse_delta_name(column.image)) and delta.kind == "relative":
        return NO_UNITS
    if column.family == "ivh" and column.name.startswith("I"):
        # An intensity or a grey level, depending on the binning.
        return _ARBITRARY_UNIT
    if "{}" in unit:
        is_unchanged = column.filter == "original" and not part.setting.normalize
        if not is_unchanged or image_unit not in _INTENSITY_UNITS:
            return _ARBITRARY_UNIT
        if unit == "{}":
            return _INTENSITY_UNITS[image_unit]
        first_power, square = _INTENSITY_POWERS[image_unit]
        expression = unit.replace("{}²", square).replace("{}", first_power)
        meaning = unit.replace("{}", image_unit)
        return Code(expression.translate(_UCUM_SYMBOLS), "UCUM", meaning.translate(_UCUM_SYMBOLS))
    expression = _UCUM_EXCEPTIONS.get(unit, unit.translate(_UCUM_SYMBOLS))
    return Code(expression, "UCUM", expression) if unit else NO_UNITS
