"""The protocol editor's fields, read from a protocol document and written back to it.

Settings that the form does not show keep their values in the document.
"""

from copy import deepcopy
from dataclasses import dataclass

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.catalogue import PYRADIOMICS_FAMILIES
from radiomics_outcome.ipc.replies import ProtocolDocument

from .assessment import PatientResults

# The initial settings of each image type when it is selected.
IMAGE_TYPES: dict[str, ProtocolDocument] = {
    "Original": {},
    "Wavelet": {},
    "LoG": {"sigma": [1.0, 3.0]},
    "Gradient": {},
    "Square": {},
    "SquareRoot": {},
    "Logarithm": {},
    "Exponential": {},
    "LBP2D": {},
    "LBP3D": {},
    "Mean": {"support": 5},
    "Laws": {"kernels": ["L5E5E5"], "rotationPooling": "max", "energyDistance": 7},
    "Gabor": {
        "sigma": [5.0],
        "wavelength": 2,
        "ellipticity": 1.5,
        "angleStep": 22.5,
        "rotationPooling": "mean",
    },
    "Simoncelli": {},
}
_IMAGE_TYPES_2D = IMAGE_TYPES | {"Laws": IMAGE_TYPES["Laws"] | {"kernels": ["L5E5"]}}
_FILTERED_IMAGE_BINS = {"binCount": 32}
_BIN_KEYS = ("binWidth", "binCount", "binStart")
# The settings that only one of the two conventions accepts.
_KEYS_BY_CONVENTIONS = {
    "ibsi": ("binStart", "roundIntensities", "maskInterpolator"),
    "pyradiomics": ("preCrop", "padDistance"),
}


@dataclass
class ProtocolForm:
    """The fields of one protocol part. Numbers are space-separated text, and "" means unset.

    `bins` is the setting that `bin_size` holds: "binWidth" or "binCount".
    """

    conventions: str
    spacing: str
    interpolator: str
    bins: str
    bin_size: str
    bin_start: str
    intensity_range: str
    sigmas: str
    image_types: list[str]
    families: list[str]


def format_part_labels(document: ProtocolDocument) -> list[str]:
    """Return a label for each part of `document`: its number, image, tag and feature families."""
    labels = []
    for number, part in enumerate(document["parts"], 1):
        families = ", ".join(part.get("featureClass", ()))
        words = [f"{number}:", part.get("image"), part.get("tag"), families]
        labels.append(" ".join(filter(None, words)))
    return labels


def _format_numbers(*numbers: float | None) -> str:
    return " ".join(f"{number:.10g}" for number in numbers if number is not None)


def _parse_numbers(
    text: str, field_label: str, allowed_counts: tuple[int, ...] | None = None
) -> list[float]:
    try:
        numbers = [float(word) for word in text.replace(", ", " ").split()]
    except ValueError:
        raise InputError(
            f"{field_label} '{text}' is not a list of numbers; write it as 1 2.5."
        ) from None
    if allowed_counts and len(numbers) not in allowed_counts:
        counts_text = " or ".join(str(count) for count in allowed_counts if count)
        raise InputError(f"{field_label} takes {counts_text} numbers, not '{text}'.")
    return numbers


def _get_log_sigmas(part: ProtocolDocument) -> list[float]:
    default_sigmas = part.get("setting", {}).get("sigma", [])
    return list(part.get("imageType", {}).get("LoG", {}).get("sigma", default_sigmas))


def read_form(part: ProtocolDocument) -> ProtocolForm:
    """Return the form of one `part` of a protocol, with pyradiomics' defaults for missing keys."""
    image_types = part.get("imageType", {"Original": {}})
    setting = part.get("setting", {}) | image_types.get("Original", {})
    default_families = [
        family for family in PYRADIOMICS_FAMILIES if family != "shape2D" or setting.get("force2D")
    ]
    return ProtocolForm(
        conventions=part.get("conventions", "pyradiomics"),
        spacing=_format_numbers(*setting.get("resampledPixelSpacing", ())),
        interpolator=setting.get("interpolator", "sitkBSpline") or "",
        bins="binCount" if setting.get("binCount") else "binWidth",
        bin_size=_format_numbers(setting.get("binCount") or setting.get("binWidth", 25)),
        bin_start=_format_numbers(setting.get("binStart")),
        intensity_range=_format_numbers(*setting.get("resegmentRange", ())),
        sigmas=_format_numbers(*_get_log_sigmas(part)),
        image_types=list(image_types),
        families=list(part.get("featureClass") or default_families),
    )


def apply_form(document: ProtocolDocument, part_index: int, form: ProtocolForm) -> ProtocolDocument:
    """Return a copy of `document` in which the part at `part_index` has the values of `form`.

    Only the fields that differ from the document are written.

    Raises:
        InputError: A number is invalid, or `form` has no image type or no feature family.
    """
    if not (form.image_types and form.families):
        raise InputError(
            "A protocol needs an image type and a family; select at least one of each."
        )
    document = deepcopy(document) | {"name": "custom", "description": ""}
    part = document["parts"][part_index]
    previous = read_form(part)
    setting = part.get("setting", {})
    initial_settings = _IMAGE_TYPES_2D if setting.get("force2D") else IMAGE_TYPES
    # A filtered image has another intensity scale, which the original's bin width may not suit.
    initial_bins = _FILTERED_IMAGE_BINS if form.conventions == "ibsi" else {}
    image_types = {name: part.get("imageType", {}).get(name) or {} for name in form.image_types}
    for name in image_types.keys() - {"Original", *previous.image_types}:
        image_types[name] = initial_settings[name] | initial_bins
    if form.spacing != previous.spacing:
        spacing = _parse_numbers(form.spacing, "The voxel spacing", (0, 1, 3))
        setting["resampledPixelSpacing"] = spacing * 3 if len(spacing) == 1 else spacing or None
    if form.interpolator != previous.interpolator:
        setting["interpolator"] = form.interpolator
    if _get_bin_fields(form) != _get_bin_fields(previous):
        setting |= _parse_bin_settings(form)
        for key in _BIN_KEYS:
            image_types.get("Original", {}).pop(key, None)
    if form.intensity_range != previous.intensity_range:
        bounds = _parse_numbers(form.intensity_range, "The intensity range", (0, 1, 2))
        setting["resegmentRange"] = bounds or None
    if "LoG" in image_types and form.sigmas != previous.sigmas:
        # Sigmas of 1 and 1.0 give different feature names, so an existing one keeps its type.
        existing_sigmas = {sigma: sigma for sigma in _get_log_sigmas(part)}
        entered_sigmas = _parse_numbers(form.sigmas, "The LoG sigma")
        sigmas = [existing_sigmas.get(sigma, sigma) for sigma in entered_sigmas]
        image_types["LoG"] = image_types["LoG"] | {"sigma": sigmas}
    part |= {
        "conventions": form.conventions,
        "setting": _filter_settings(setting, form.conventions),
        "imageType": image_types,
        "featureClass": {
            family: part.get("featureClass", {}).get(family) for family in form.families
        },
    }
    return document


def _get_bin_fields(form: ProtocolForm) -> tuple[str, str, str]:
    return form.bins, form.bin_size, form.bin_start


def _parse_bin_settings(form: ProtocolForm) -> dict[str, float | None]:
    """Return a value for each of `_BIN_KEYS`, with None for those that `form` leaves unset."""
    settings: dict[str, float | None] = dict.fromkeys(_BIN_KEYS)
    if form.bins == "binWidth" and (
        start := _parse_numbers(form.bin_start, "The bin start", (0, 1))
    ):
        settings["binStart"] = start[0]
    settings[form.bins] = _parse_numbers(form.bin_size, "The bin size", (1,))[0]
    return settings


def _filter_settings(setting: ProtocolDocument, conventions: str) -> ProtocolDocument:
    """Drop the keys of other conventions, and those set to None except `interpolator`."""
    unsupported_keys = [
        key for name, keys in _KEYS_BY_CONVENTIONS.items() if name != conventions for key in keys
    ]
    return {
        key: value
        for key, value in setting.items()
        if key not in unsupported_keys and (value is not None or key == "interpolator")
    }


def format_grey_levels(results: PatientResults) -> str:
    """Return the number of grey levels of each image and region in `results`."""
    summaries = results.features["regions"] if results.features else {}
    counts = [
        f"{key.replace('.', ' ')} {summary['grey_levels']}"
        for key, summary in summaries.items()
        if summary["grey_levels"]
    ]
    if not counts:
        return "Draw a region to see its number of grey levels."
    return f"Grey levels: {', '.join(counts)}."
