"""Dispatch from a protocol's filters to their implementations in `imaging.filters`."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import groupby
from math import radians
from typing import NamedTuple

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.parallel import map_in_parallel
from ..imaging.filters import (
    gabor,
    gradient,
    laplacian,
    laws,
    lbp_2d,
    lbp_3d,
    mean,
    pointwise,
    spectral,
    wavelets,
)
from ..imaging.resampling import Patch
from .image_types import FilterSpec
from .settings import ProtocolSettings

# The values at the usable voxels, or the reason why there are none.
FilterOutput = FloatArray | str
_POINTWISE_FUNCTIONS = {
    "Square": pointwise.apply_square,
    "SquareRoot": pointwise.apply_square_root,
    "Logarithm": pointwise.apply_logarithm,
    "Exponential": pointwise.apply_exponential,
}


class _BoundFilter(NamedTuple):
    """A filter implementation with its settings bound.

    Attributes:
        compute_radius: Maps a spacing to the number of voxels read around the region, per axis.
        apply: Returns the values at the usable voxels, or None if the image is too small.
    """

    compute_radius: Callable[[FloatArray], IntArray]
    apply: Callable[[Patch], FloatArray | None]


def _get_riesz_orders(settings: ProtocolSettings) -> list[int]:
    """Return the orders along x, y and z, without that of the slice axis of a 2D filter."""
    orders = zip((2, 1, 0), settings.riesz or ())
    return [order for axis, order in orders if axis != settings.slice_axis]


def _bind_original(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    return _BoundFilter(lambda _: np.zeros(3, np.int64), lambda patch: patch.values)


def _bind_laplacian(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    sigma, boundary, slice_axis = spec.sigma, spec.settings.boundary, spec.settings.slice_axis
    if not is_ibsi:
        return _BoundFilter(
            lambda spacing: laplacian.compute_recursive_laplacian_radius(sigma, spacing),
            lambda patch: laplacian.apply_recursive_laplacian(patch, sigma),
        )
    if spec.settings.riesz:
        orders = _get_riesz_orders(spec.settings)
        return _BoundFilter(
            lambda spacing: spectral.compute_riesz_laplacian_radius(sigma, spacing, slice_axis),
            lambda patch: spectral.apply_riesz_laplacian(
                patch, sigma, orders, boundary, slice_axis
            ),
        )
    return _BoundFilter(
        lambda spacing: laplacian.compute_laplacian_radius(sigma, spacing, slice_axis),
        lambda patch: laplacian.apply_sampled_laplacian(patch, sigma, boundary, slice_axis),
    )


def _bind_gabor(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    settings, sigma = spec.settings, spec.sigma
    slice_axis = None if settings.orthogonal_planes else settings.force_2d_dimension
    return _BoundFilter(
        lambda spacing: gabor.compute_gabor_radius(
            sigma, settings.ellipticity, spacing, slice_axis
        ),
        lambda patch: gabor.apply_gabor(
            patch,
            sigma,
            settings.wavelength or 0,
            settings.ellipticity,
            radians(settings.angle),
            radians(settings.angle_step) if settings.angle_step else None,
            settings.boundary,
            slice_axis,
            settings.rotation_pooling,
        ),
    )


def _bind_simoncelli(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    level, boundary, slice_axis = spec.level, spec.settings.boundary, spec.settings.slice_axis

    def apply_filter(patch: Patch) -> FloatArray:
        if spec.settings.riesz:
            orders = _get_riesz_orders(spec.settings)
            return spectral.apply_riesz_simoncelli(patch, level, orders, boundary, slice_axis)
        return spectral.apply_simoncelli(patch, level, boundary, slice_axis)

    return _BoundFilter(
        lambda _: spectral.compute_simoncelli_radius(level, slice_axis), apply_filter
    )


def _bind_laws(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    settings, kernel = spec.settings, spec.variant
    distance, slice_axis = settings.energy_distance, settings.slice_axis
    return _BoundFilter(
        lambda _: laws.compute_laws_radius(kernel, distance, slice_axis),
        lambda patch: laws.apply_laws(
            patch, kernel, distance, settings.boundary, slice_axis, settings.rotation_pooling
        ),
    )


def _bind_mean(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    support, slice_axis = spec.settings.support, spec.settings.slice_axis
    return _BoundFilter(
        lambda _: mean.compute_mean_radius(support, slice_axis),
        lambda patch: mean.apply_mean(patch, support, spec.settings.boundary, slice_axis),
    )


def _bind_gradient(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    use_spacing = spec.settings.gradient_use_spacing
    return _BoundFilter(
        lambda _: gradient.compute_gradient_radius(),
        lambda patch: gradient.compute_gradient_magnitude(patch, use_spacing),
    )


def _bind_lbp_2d(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    settings = spec.settings
    radius, slice_axis = settings.lbp_2d_radius, settings.force_2d_dimension
    return _BoundFilter(
        lambda _: lbp_2d.compute_lbp_2d_radius(radius, slice_axis),
        lambda patch: lbp_2d.apply_lbp_2d(
            patch, radius, settings.lbp_2d_samples, settings.lbp_2d_method, slice_axis
        ),
    )


def _bind_pointwise(spec: FilterSpec, is_ibsi: bool) -> _BoundFilter:
    def apply_filter(patch: Patch) -> FloatArray:
        # The scale is the region's under IBSI conventions, and the whole image's in pyradiomics.
        if is_ibsi:
            max_magnitude = float(np.abs(patch.values).max())
        else:
            max_magnitude = patch.intensities.compute_max_magnitude()
        return _POINTWISE_FUNCTIONS[spec.image_type](patch, max_magnitude)

    return _BoundFilter(lambda _: np.zeros(3, np.int64), apply_filter)


# `Wavelet` and `LBP3D` are not here: their outputs share passes, in `_apply_filter_group`.
_BINDERS: dict[str, Callable[[FilterSpec, bool], _BoundFilter]] = {
    "Original": _bind_original,
    "LoG": _bind_laplacian,
    "Gabor": _bind_gabor,
    "Simoncelli": _bind_simoncelli,
    "Laws": _bind_laws,
    "Mean": _bind_mean,
    "Gradient": _bind_gradient,
    "LBP2D": _bind_lbp_2d,
    **dict.fromkeys(_POINTWISE_FUNCTIONS, _bind_pointwise),
}


def compute_filter_radius(
    filters: Iterable[FilterSpec], is_ibsi: bool, spacing: FloatArray
) -> IntArray:
    """Return the largest kernel radius of `filters` along each axis, in voxels of `spacing`."""

    def compute_radius(spec: FilterSpec) -> IntArray:
        settings = spec.settings
        if spec.image_type == "Wavelet":
            return wavelets.compute_dilated_radius(
                settings.wavelet, spec.level, settings.slice_axis
            )
        if spec.image_type == "LBP3D":
            return lbp_3d.compute_lbp_3d_radius(settings.lbp_3d_radius)
        return _BINDERS[spec.image_type](spec, is_ibsi).compute_radius(spacing)

    return reduce(np.maximum, map(compute_radius, filters), np.zeros(3, np.int64))


def apply_filters(
    patch: Patch, filters: list[FilterSpec], is_ibsi: bool, threaded: bool
) -> dict[str, FilterOutput]:
    """Apply filters to a region.

    Args:
        patch: The preprocessed region, padded by `compute_filter_radius`.
        filters: The filters, in the order of `ProtocolPart.filters`.
        is_ibsi: Whether IBSI conventions apply.
        threaded: Whether to use several threads.

    Returns:
        By filter name, the values at the usable voxels, or the reason why there are none.
    """

    def apply_single_filter(spec: FilterSpec) -> FilterOutput:
        values = _BINDERS[spec.image_type](spec, is_ibsi).apply(patch)
        return "the image is too small for this filter" if values is None else values

    single_filters = [spec for spec in filters if spec.image_type in _BINDERS]
    single_outputs = map_in_parallel(
        apply_single_filter, single_filters, threaded and len(single_filters) > 1
    )
    outputs = {spec.name: output for spec, output in zip(single_filters, single_outputs)}
    grouped_filters = (spec for spec in filters if spec.image_type not in _BINDERS)
    for _, group in groupby(grouped_filters, key=lambda spec: (spec.image_type, spec.level)):
        variants = {spec.variant: spec for spec in group}
        group_outputs = _apply_filter_group(patch, variants, is_ibsi, threaded)
        outputs |= {spec.name: group_outputs[variant] for variant, spec in variants.items()}
    return outputs


def _apply_filter_group(
    patch: Patch, variants: dict[str, FilterSpec], is_ibsi: bool, threaded: bool
) -> dict[str, FilterOutput]:
    """Compute the bands of one wavelet level, or the LBP3D maps, by `FilterSpec.variant`."""
    spec = next(iter(variants.values()))
    settings, slice_axis = spec.settings, spec.settings.slice_axis
    if spec.image_type == "LBP3D":
        sphere = settings.lbp_3d_levels, settings.lbp_3d_radius, settings.lbp_3d_subdivision
        return {**lbp_3d.apply_lbp_3d(patch, *sphere, threaded)}
    if 1 in patch.intensities.shape and slice_axis is None:
        return dict.fromkeys(variants, "the image is one slice, whose wavelets need force2D")
    arguments = patch, settings.wavelet, spec.level, variants
    if is_ibsi:
        options = settings.boundary, slice_axis, settings.rotation_pooling, threaded
        return {**wavelets.compute_dilated_bands(*arguments, *options)}
    return {**wavelets.compute_undilated_bands(*arguments, slice_axis, threaded)}
