"""Helpers for the ITK-style families of Garau et al. (2020), which are not IBSI features."""

from collections.abc import Iterable, Mapping

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...imaging.grid import crop_to_bounding_box, make_slices
from .connected_components import label_components
from .values import FeatureValues

BIN_COUNT = 64


def select_largest_component(mask: BoolArray) -> BoolArray:
    """Select the largest connected component of a mask.

    Args:
        mask: Boolean mask of the region.

    Returns:
        A mask of the same shape.
    """
    return np.asarray(label_components(mask) == 1)


def crop_to_largest_component(box: FloatArray, mask: BoolArray) -> tuple[FloatArray, BoolArray]:
    """Crop to the bounding box of the largest connected component.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.

    Returns:
        The cropped intensities and the component's mask.
    """
    start, component = crop_to_bounding_box(select_largest_component(mask))
    return box[make_slices(start, start + component.shape)], component


def number_features(name: str, values: Iterable[float | str]) -> FeatureValues:
    """Name the components of a vector feature.

    Args:
        name: Prefix of the feature names.
        values: Components, or the reasons why they are undefined.

    Returns:
        The values keyed by `name` and an index from 1.
    """
    return {
        f"{name}{number}": value if isinstance(value, str) else float(value)
        for number, value in enumerate(values, 1)
    }


def summarise_directions(features: Mapping[str, FloatArray | str]) -> FeatureValues:
    """Compute each feature's mean and population standard deviation over directions.

    Args:
        features: Values per direction, or the reason why they are undefined.

    Returns:
        The `MeanOf` and `StandardDeviationOf` features; a reason is copied to both.
    """
    return {
        f"{prefix}{name}": values if isinstance(values, str) else float(statistic(values))
        for prefix, statistic in (("MeanOf", np.mean), ("StandardDeviationOf", np.std))
        for name, values in features.items()
    }
