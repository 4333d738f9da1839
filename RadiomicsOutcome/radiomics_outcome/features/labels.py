"""Full names of features, for text that a person reads."""

import re

from ..core.image_names import parse_delta_name
from .catalogue import FeatureColumn, find_catalogue_entry, parse_column
from .dvh_names import DVH_FAMILY, format_dvh_label

_WORD = re.compile(r"[23]D|[A-Z][a-z]+|[A-Z]+(?![a-z])|\d+")
# Catalogue names that are abbreviations, or that do not split into words at their capitals.
_FULL_NAMES = {
    "10Percentile": "10th percentile",
    "90Percentile": "90th percentile",
    "AreaDensityAABB": "area density (axis-aligned bounding box)",
    "AreaDensityAEE": "area density (approximate enclosing ellipsoid)",
    "GearysC": "Geary's C",
    "I10": "intensity at 10% of the volume",
    "I10MinusI90": "intensity difference between 10% and 90% of the volume",
    "I90": "intensity at 90% of the volume",
    "Id": "inverse difference",
    "Idm": "inverse difference moment",
    "Idmn": "normalised inverse difference moment",
    "Idn": "normalised inverse difference",
    "Imc1": "informational measure of correlation 1",
    "Imc2": "informational measure of correlation 2",
    "MCC": "maximal correlation coefficient",
    "MTV": "metabolic tumour volume",
    "MoransI": "Moran's I",
    "SUVmax": "SUVmax",
    "SUVmean": "SUVmean",
    "SUVpeak": "SUVpeak",
    "SumSquares": "sum of squares",
    "SurfaceVolumeRatio": "surface to volume ratio",
    "TLG": "total lesion glycolysis",
    "V10": "volume fraction at 10% of the intensity",
    "V10MinusV90": "volume fraction difference between 10% and 90% of the intensity",
    "V90": "volume fraction at 90% of the intensity",
    "VolumeDensityAABB": "volume density (axis-aligned bounding box)",
    "VolumeDensityAEE": "volume density (approximate enclosing ellipsoid)",
    "VoxelVolume": "volume",
}
_PROPER_NAMES = ("Feret", "Haralick")
# Any other family is a texture matrix, and is shown as its acronym.
_FAMILY_LABELS = {
    DVH_FAMILY: "",
    "firstorder": "intensity",
    "histogram": "histogram",
    "itkglcm": "ITK GLCM",
    "itkglrlm": "ITK GLRLM",
    "itkshape": "ITK",
    "itkslice": "ITK 2D",
    "ivh": "",
    "lbp": "local binary pattern",
    "lesions": "lesion",
    "pet": "",
    "shape": "",
    "shape2D": "2D",
    "spatial": "",
}


def format_input_label(input_name: str) -> str:
    """Format the name of a model input for a person to read.

    Args:
        input_name: A feature column such as `CT.GTVp.original_glcm_Idm`, or any other column.

    Returns:
        The region, image, filter and full feature name, such as
        `GTVp CT GLCM inverse difference moment`. Any other column keeps its name.
    """
    column = parse_column(input_name)
    if column is None:
        return input_name
    filter_label = (
        column.filter.replace("wavelet-", "wavelet ") if column.filter != "original" else None
    )
    family_label = _FAMILY_LABELS.get(column.family, column.family.upper())
    tag_label = column.tag and f"({column.tag[1:].replace('_', ' ')})"
    image_label = column.image
    if delta := parse_delta_name(column.image):
        change = "change" if delta.kind == "absolute" else "relative change"
        image_label = f"{delta.baseline} to {delta.follow_up} {change} in"
    labels = [column.region, image_label, filter_label, family_label]
    return " ".join(filter(None, [*labels, _format_feature_name(column), tag_label]))


def get_feature_unit(column: FeatureColumn) -> str:
    """Return the catalogue's unit of `column`, or "" if it has none or depends on the image's."""
    if (delta := parse_delta_name(column.image)) and delta.kind == "relative":
        return ""
    entry = find_catalogue_entry(column.family, column.name)
    return entry.unit if entry and "{}" not in entry.unit else ""


def _format_feature_name(column: FeatureColumn) -> str:
    if column.family == DVH_FAMILY:
        return format_dvh_label(column.name)
    if column.name in _FULL_NAMES:
        return _FULL_NAMES[column.name]
    words = _WORD.findall(column.name)
    if "".join(words) != column.name:
        return column.name
    return " ".join(
        word if word.isupper() or word in _PROPER_NAMES else word.lower() for word in words
    )
