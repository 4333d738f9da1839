"""Expansion of each entry of a protocol's `imageType` into named filters."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product

from .settings import ProtocolSettings


@dataclass(frozen=True, eq=False)
class FilterSpec:
    """One filtered image that features are computed on.

    Attributes:
        name: The prefix of its feature names, such as `wavelet-LLH`.
        image_type: Its key in `IMAGE_TYPES`.
        settings: The part's settings, with the overrides of the image type.
        sigma: The width of a LoG or Gabor filter, in mm.
        level: The decomposition level of a wavelet or Simoncelli filter.
        variant: A wavelet band, a Laws kernel or an LBP3D map.
    """

    name: str
    image_type: str
    settings: ProtocolSettings
    sigma: float = 0
    level: int = 0
    variant: str = ""


def _format_number(value: float) -> str:
    return str(value).replace(".", "-")


def _format_dimensions(settings: ProtocolSettings) -> str:
    return "2D" if settings.force_2d else "3D"


def _format_riesz_prefix(settings: ProtocolSettings) -> str:
    return f"riesz{''.join(map(str, settings.riesz))}-" if settings.riesz else ""


def _get_sigmas(image_type: str, settings: ProtocolSettings) -> list[float]:
    if not settings.sigma:
        raise ValueError(f"{image_type} needs a list of widths in mm, such as 'sigma: [1.0, 3.0]'")
    return list(dict.fromkeys(settings.sigma))


def _iter_laplacian_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    # pyradiomics skips a LoG that has no sigma.
    if not (is_ibsi or settings.sigma):
        return
    dimensions = _format_dimensions(settings) if is_ibsi else "3D"
    for sigma in _get_sigmas("LoG", settings):
        name = f"{_format_riesz_prefix(settings)}log-sigma-{_format_number(sigma)}-mm-{dimensions}"
        yield FilterSpec(name, "LoG", settings, sigma)


def _iter_wavelet_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    axis_count = 2 if settings.force_2d else 3
    low_band, *high_bands = ("".join(band) for band in product("LH", repeat=axis_count))
    for level in range(1, settings.level + 1):
        bands = [*high_bands, low_band] if level == settings.level else high_bands
        for band in bands:
            name = f"wavelet{level if level > 1 else ''}-{band}"
            yield FilterSpec(
                name, "Wavelet", settings, level=settings.start_level + level, variant=band
            )


def _iter_laws_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    axis_count = 2 if settings.force_2d else 3
    if not settings.kernels or any(len(kernel) != 2 * axis_count for kernel in settings.kernels):
        example = "E5L5S5"[: 2 * axis_count]
        raise ValueError(
            f"Laws needs kernels with a filter for each axis, such as 'kernels: [{example}]'"
        )
    suffix = "" if settings.energy_distance is None else "-energy"
    for kernel in dict.fromkeys(settings.kernels):
        yield FilterSpec(f"laws-{kernel}{suffix}", "Laws", settings, variant=kernel)


def _iter_gabor_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    if settings.wavelength is None:
        raise ValueError("Gabor needs a wavelength in mm, such as 'wavelength: 2'")
    if bool(settings.angle_step) != bool(settings.rotation_pooling):
        raise ValueError("Gabor needs angleStep and rotationPooling together, or neither")
    for sigma in _get_sigmas("Gabor", settings):
        yield FilterSpec(f"gabor-sigma-{_format_number(sigma)}-mm", "Gabor", settings, sigma)


def _iter_simoncelli_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    for level in range(1, settings.level + 1):
        yield FilterSpec(
            f"{_format_riesz_prefix(settings)}simoncelli{level}",
            "Simoncelli",
            settings,
            level=level,
        )


def _iter_lbp_3d_filters(settings: ProtocolSettings, is_ibsi: bool) -> Iterator[FilterSpec]:
    for variant in [*(f"m{n + 1}" for n in range(settings.lbp_3d_levels)), "k"]:
        yield FilterSpec(f"lbp-3D-{variant}", "LBP3D", settings, variant=variant)


def _make_single_filter_factory(
    image_type: str, name: str = ""
) -> Callable[[ProtocolSettings, bool], Iterator[FilterSpec]]:
    return lambda settings, is_ibsi: iter(
        [FilterSpec(name or image_type.lower(), image_type, settings)]
    )


# For each image type, a function of the settings and `is_ibsi` that yields its filters.
IMAGE_TYPES: dict[str, Callable[[ProtocolSettings, bool], Iterator[FilterSpec]]] = {
    **{
        name: _make_single_filter_factory(name)
        for name in ("Original", "Square", "SquareRoot", "Logarithm", "Exponential")
    },
    "Wavelet": _iter_wavelet_filters,
    "LoG": _iter_laplacian_filters,
    "Gradient": _make_single_filter_factory("Gradient"),
    "LBP2D": _make_single_filter_factory("LBP2D", "lbp-2D"),
    "LBP3D": _iter_lbp_3d_filters,
    "Mean": _make_single_filter_factory("Mean"),
    "Laws": _iter_laws_filters,
    "Gabor": _iter_gabor_filters,
    "Simoncelli": _iter_simoncelli_filters,
}
IBSI_IMAGE_TYPES = ("Mean", "Laws", "Gabor", "Simoncelli")
# The keys that only some image types read, except `NAMING_KEYS`.
KEYS_BY_IMAGE_TYPE = {
    "Wavelet": {"wavelet", "start_level", "boundary", "rotationPooling"},
    "LoG": {"boundary", "riesz"},
    "Gradient": {"gradientUseSpacing"},
    "LBP2D": {"lbp2DRadius", "lbp2DSamples", "lbp2DMethod"},
    "LBP3D": {"lbp3DLevels", "lbp3DIcosphereRadius", "lbp3DIcosphereSubdivision"},
    "Mean": {"support", "boundary"},
    "Laws": {"energyDistance", "boundary", "rotationPooling"},
    "Gabor": {
        "wavelength",
        "ellipticity",
        "angle",
        "angleStep",
        "orthogonalPlanes",
        "boundary",
        "rotationPooling",
    },
    "Simoncelli": {"boundary", "riesz"},
}
# The keys whose values are part of a filter's name, with the image types that read them.
NAMING_KEYS = {"sigma": ("LoG", "Gabor"), "kernels": ("Laws",), "level": ("Wavelet", "Simoncelli")}
FILTER_KEYS = frozenset(NAMING_KEYS).union(*KEYS_BY_IMAGE_TYPE.values())
