"""A protocol's image processing in words, for the methods section of a paper."""

from collections.abc import Iterable, Iterator

from ..features.binning import get_fixed_first_edge
from ..features.dvh_names import DVH_FAMILY
from ..features.protocol import Protocol
from ..features.protocol_part import ProtocolPart
from ..features.settings import ProtocolSettings

_INTERPOLATION_NAMES = {
    "sitkNearestNeighbor": "nearest-neighbour",
    "sitkLinear": "linear",
    "sitkBSpline": "cubic B-spline",
    "sitkGaussian": "Gaussian",
    "sitkLabelGaussian": "label Gaussian",
}
_FILTER_NAMES = {"LoG": "Laplacian of Gaussian", "LBP2D": "2D LBP", "LBP3D": "3D LBP"}
_TEXTURE_FAMILIES = frozenset({"glcm", "glrlm", "glszm", "gldm", "gldzm", "ngtdm"})


def describe_protocol(protocol: Protocol) -> str:
    """State the voxel size, interpolation, re-segmentation, binning and filters of `protocol`."""
    descriptions: dict[tuple[str, str], list[str]] = {}
    for part in protocol.parts:
        key = f"{part.image} images" if part.image else "images", _describe_part(part)
        tag = f" ({part.tag})" if part.tag else ""
        descriptions.setdefault(key, []).extend(
            f"{column.family}{tag}" for column in part.features.values()
        )
    subjects = [subject for subject, _ in descriptions]
    sentences = []
    for (subject, text), families in descriptions.items():
        if subjects.count(subject) > 1:
            subject = f"For the classes {_join_words(dict.fromkeys(families))}, {subject}"
        sentences.append(f"{subject[0].upper()}{subject[1:]} {text}")
    sentences += [
        f"The region {name} was derived as the {text}."
        for name, text in protocol.derived_regions.items()
    ]
    for delta in protocol.delta_names:
        divisor = ", divided by the magnitude of the latter" if delta.kind == "relative" else ""
        sentences.append(
            f"{delta.kind.capitalize()} delta features were the value on {delta.follow_up} minus "
            f"that on {delta.baseline}{divisor}."
        )
    return " ".join(sentences)


def _describe_part(part: ProtocolPart) -> str:
    """Return sentences, of which the first lacks its subject."""
    setting = part.setting
    unit = f" {part.unit}" if part.unit and not setting.normalize else ""
    if part.feature_classes.keys() == {DVH_FAMILY}:
        sentences = ["were interpolated trilinearly at quasi-random points within each region"]
        return " ".join(f"{text}." for text in (*sentences, *_describe_dose(part)))
    sentences = [
        _describe_resampling(part),
        *_describe_dose(part),
        "The bias field was first corrected with N4" if part.bias_correction else "",
        _describe_normalisation(setting),
        _describe_resegmentation(setting, unit),
        _describe_filters(part),
    ]
    families = {column.family for column in part.features.values()}
    if families & _TEXTURE_FAMILIES:
        dimensions = "2D" if setting.force_2d else "3D"
        sentences += [_describe_binning(part, unit), f"Texture was computed in {dimensions}"]
    elif families & {"firstorder", "histogram"}:
        sentences.append(_describe_binning(part, unit))
    elif any(family.startswith("itk") for family in part.feature_classes):
        sentences.append("ITK's texture features used 64 bins")
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _describe_dose(part: ProtocolPart) -> Iterator[str]:
    if part.eqd2:
        yield f"Dose was first converted to EQD2 with α/β = {part.eqd2.alpha_beta:g} Gy"
    if part.outside_dose_grid == "zero" and DVH_FAMILY in part.feature_classes:
        yield "Dose outside the calculation grid was taken as 0 Gy"


def _describe_resampling(part: ProtocolPart) -> str:
    setting = part.setting
    if not (setting.resampled_pixel_spacing and setting.interpolator):
        return "kept their original voxel size, without interpolation"
    spacing = [*setting.resampled_pixel_spacing, 0][:3]
    size = " × ".join(f"{value:g}" for value in spacing if value)
    target = f"voxels of {size} mm"
    if not all(spacing):
        axes = " and ".join(axis for axis, value in zip("xyz", spacing) if value)
        target = f"{size} mm along {axes} only" if axes else "their own voxel size"
    mask_interpolator = setting.mask_interpolator if part.is_ibsi else "sitkNearestNeighbor"
    text = (
        f"were resampled to {target} by {_get_interpolation_name(setting.interpolator)} "
        f"interpolation, and masks by {_get_interpolation_name(mask_interpolator)} interpolation"
    )
    return f"{text}; intensities were rounded to integers" if setting.round_intensities else text


def _get_interpolation_name(interpolator: str) -> str:
    window = interpolator.removeprefix("sitk").removesuffix("WindowedSinc")
    return _INTERPOLATION_NAMES.get(interpolator, f"{window}-windowed sinc")


def _describe_normalisation(setting: ProtocolSettings) -> str:
    if not setting.normalize:
        return ""
    source = setting.normalize_region or "the whole image"
    text = f"Before that, intensities were standardised by the mean and SD of {source}"
    if setting.remove_outliers:
        text += f", clipped at {setting.remove_outliers:g} SD"
    if setting.normalize_scale != 1:
        text += f", and multiplied by {setting.normalize_scale:g}"
    return text


def _describe_resegmentation(setting: ProtocolSettings, unit: str) -> str:
    ranges = []
    if bounds := sorted(setting.resegment_range or ()):
        suffix = {
            "absolute": unit,
            "relative": " times the region's maximum",
            "sigma": " SD from the region's mean",
        }[setting.resegment_mode]
        limits = " to ".join(f"{bound:g}" for bound in bounds)
        ranges.append(f"{'at least ' if len(bounds) == 1 else ''}{limits}{suffix}")
    if setting.resegment_sigma:
        ranges.append(f"within {setting.resegment_sigma:g} SD of the region's mean")
    if not ranges:
        return "Regions were not re-segmented"
    return f"Regions were re-segmented to {', and then to '.join(ranges)}"


def _describe_filters(part: ProtocolPart) -> str:
    names = []
    for image_type in dict.fromkeys(spec.image_type for spec in part.filters):
        specs = [spec for spec in part.filters if spec.image_type == image_type]
        name = _FILTER_NAMES.get(image_type, image_type)
        if image_type == "Wavelet":
            name = f"{specs[0].settings.wavelet} wavelet"
        elif sigmas := dict.fromkeys(f"{spec.sigma:g}" for spec in specs if spec.sigma):
            name += f" (sigma {_join_words(sigmas)} mm)"
        if image_type != "Original":
            names.append(name)
    return f"The image filters were: {'; '.join(names)}" if names else ""


def _describe_binning(part: ProtocolPart, unit: str) -> str:
    image_types: dict[str, list[str]] = {}
    for spec in part.filters:
        # A filter changes the unit, but the same bins are described once.
        has_unit = spec.image_type == "Original" or not part.image_types[spec.image_type]
        bins = _describe_bins(spec.settings, part, unit if has_unit else "")
        image_types.setdefault(bins, []).append(_FILTER_NAMES.get(spec.image_type, spec.image_type))
    clauses = [
        f"{bins} ({', '.join(dict.fromkeys(names))})" if len(image_types) > 1 else bins
        for bins, names in image_types.items()
    ]
    return f"Intensities were discretised into {_join_words(clauses)}"


def _describe_bins(setting: ProtocolSettings, part: ProtocolPart, unit: str) -> str:
    if setting.bin_count:
        return f"{setting.bin_count} bins over the region's range"
    text = f"bins with a fixed width of {setting.bin_width:g}{unit}"
    if not part.is_ibsi:
        return f"{text}, with edges at its multiples"
    start = get_fixed_first_edge(setting)
    return f"{text}, from " + ("the region's minimum" if start is None else f"{start:g}{unit}")


def _join_words(words: Iterable[str]) -> str:
    *leading, last = words
    return f"{', '.join(leading)} and {last}" if leading else last
