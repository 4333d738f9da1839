"""The reference engine, which computes features with pyradiomics itself."""

import logging
import warnings
from collections.abc import Collection
from dataclasses import replace
from math import isfinite
from types import ModuleType
from typing import Any

import numpy as np

from ..core.errors import InputError, format_list
from ..imaging.image import Image
from ..imaging.itk import to_itk
from ..imaging.regions import AlignedMask, paste_into_box
from .catalogue import FeatureColumn
from .engine import Measurement, compute_features
from .families.values import FeatureValues
from .protocol_part import ProtocolPart
from .settings import REGION_CHOICE_KEYS

# Valid under pyradiomics conventions, but not implemented by pyradiomics.
_UNSUPPORTED_KEYS = frozenset({"bySlice", "sampleVariance", "normalizeRegion"})


def import_pyradiomics() -> ModuleType:
    """Import pyradiomics and silence its logger, or raise InputError if it is not installed."""
    try:
        import radiomics.featureextractor
    except ImportError:
        raise InputError(
            "The pyradiomics engine needs pyradiomics, which this Python cannot import; install "
            "the extra 'pyradiomics', or use the built-in engine."
        ) from None
    radiomics.logger.setLevel(logging.CRITICAL)
    module: ModuleType = radiomics
    return module


def compute_with_pyradiomics(
    image: Image,
    aligned_mask: AlignedMask,
    part: ProtocolPart,
    requested_features: Collection[str],
    threaded: bool,
) -> Measurement:
    """Compute features with pyradiomics. The arguments are those of `compute_features`.

    Returns:
        pyradiomics' values, except where the built-in engine finds a feature undefined or a
        filtered image with a single grey level.

    Raises:
        InputError: pyradiomics does not support the protocol part or the image.
    """
    _require_supported_input(image, part, requested_features)
    # The built-in engine runs first: it enforces the size limits, and identifies the undefined
    # features, for which pyradiomics returns an arbitrary constant.
    builtin = compute_features(image, aligned_mask, part, requested_features, threaded)
    defined_columns = [
        part.features[feature]
        for feature, value in builtin.values.items()
        if not isinstance(value, str)
    ]
    if not defined_columns:
        return builtin
    output = _run_extractor(image, aligned_mask, part, defined_columns)
    values: FeatureValues = {}
    for feature, builtin_value in builtin.values.items():
        column = part.features[feature]
        # pyradiomics would bin the rounding error that resampling adds to a constant region.
        is_constant = builtin.grey_level_counts.get(column.filter) == 1
        if isinstance(builtin_value, str) or is_constant:
            values[feature] = builtin_value
        else:
            value = float(output.get(column._replace(tag="").feature, np.nan))
            values[feature] = value if isfinite(value) else "pyradiomics gives no value"
    return replace(builtin, values=values)


def _require_supported_input(image: Image, part: ProtocolPart, features: Collection[str]) -> None:
    if part.is_ibsi:
        raise InputError(
            "pyradiomics cannot follow IBSI conventions; give it a pyradiomics parameter file, "
            "or use the built-in engine."
        )
    classes = import_pyradiomics().getFeatureClasses()
    unsupported = [
        column.feature
        for column in map(part.features.__getitem__, features)
        if column.family not in classes
        or column.name not in classes[column.family].getFeatureNames()
    ]
    unsupported += sorted(part.changed_keys & _UNSUPPORTED_KEYS)
    if unsupported:
        raise InputError(
            f"pyradiomics does not have {format_list(unsupported, 3)}; use the built-in engine."
        )
    if not np.isfinite(image.voxels).all():
        raise InputError(
            "The image holds NaN or infinite voxels, which pyradiomics misreads; "
            "use the built-in engine."
        )


def _create_extractor(part: ProtocolPart, columns: list[FeatureColumn]) -> Any:
    radiomics = import_pyradiomics()
    extractor = radiomics.featureextractor.RadiomicsFeatureExtractor(additionalInfo=False)
    settings = part.setting.model_dump(exclude_none=True)
    extractor.settings |= {key: settings[key] for key in settings.keys() - REGION_CHOICE_KEYS}
    extractor.settings |= {"interpolator": part.setting.interpolator, "minimumROIDimensions": 1}
    if spacing := part.setting.resampled_pixel_spacing:
        extractor.settings["resampledPixelSpacing"] = [*spacing, 0][:3]
    extractor.enabledImagetypes = part.image_types
    extractor.enabledFeatures = {}
    for family, name in dict.fromkeys((column.family, column.name) for column in columns):
        extractor.enabledFeatures.setdefault(family, []).append(name)
    return extractor


def _run_extractor(
    image: Image, aligned_mask: AlignedMask, part: ProtocolPart, columns: list[FeatureColumn]
) -> dict[str, Any]:
    extractor = _create_extractor(part, columns)
    # A float64 image and a mask on the image's grid avoid pyradiomics' known bugs.
    mask = paste_into_box(
        aligned_mask.mask, aligned_mask.start, np.zeros(3, int), np.array(image.grid.shape)
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            output: dict[str, Any] = extractor.execute(
                to_itk(image.voxels.astype(np.float64), image.grid),
                to_itk(mask.view(np.uint8), image.grid),
            )
    except (ValueError, RuntimeError) as error:
        raise InputError(f"pyradiomics refused the region: {error}") from None
    computed_filters = {name.partition("_")[0] for name, value in output.items() if isfinite(value)}
    if failed_filters := sorted({column.filter for column in columns} - computed_filters):
        raise InputError(
            f"This pyradiomics cannot make {format_list(failed_filters, 3)}; "
            "use the built-in engine."
        )
    return output
