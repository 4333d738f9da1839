"""ITK-style co-occurrence: eight features, each summarised over the 13 directions."""

from collections.abc import Collection

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from .glcm import NAMES, STAGE_MARGINALS, build_glcm_matrices, compute_direction_features
from .itk_common import BIN_COUNT, crop_to_largest_component, summarise_directions
from .lattice import GreyLevels, Lattice
from .values import ONE_LEVEL_REASON, FeatureValues, mark_undefined

_NO_PAIRS_REASON = "along one of the thirteen directions no two voxels are neighbours"
_MIN_ENTROPY_PROBABILITY = 1e-4


def compute_itk_glcm_features(
    box: FloatArray, mask: BoolArray, spacing: FloatArray, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the ITK-style GLCM features of the largest connected component.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.
        spacing: Voxel size in mm, in (z, y, x) order.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    box, mask = crop_to_largest_component(box, mask)
    if 1 in mask.shape:
        return mark_undefined(requested_features, _NO_PAIRS_REASON)
    values = box[mask]
    shifted_values = values - values.min()
    # ITK's bins end one unit above the maximum, whatever the unit is.
    edges = np.linspace(0, shifted_values.max() + 1, BIN_COUNT + 1)
    levels = GreyLevels.from_values(shifted_values, edges, Lattice.from_mask(mask, spacing, 1))
    matrices = _build_symmetric_matrices(levels)
    if not matrices.any(axis=(1, 2)).all():
        return mark_undefined(requested_features, _NO_PAIRS_REASON)

    direction_features = compute_direction_features(
        matrices, levels.present_levels, int(levels.present_levels[-1]), STAGE_MARGINALS, True
    )
    ibsi_features = dict(zip(NAMES, direction_features.T))
    probabilities = np.where(matrices > _MIN_ENTROPY_PROBABILITY, matrices, 1)
    constant_reason = (
        ONE_LEVEL_REASON
        if len(levels.present_levels) == 1
        else "along a direction only one level occurs"
    )
    variance = ibsi_features["SumSquares"]
    # ITK counts levels from zero.
    product = ibsi_features["Autocorrelation"] - 2 * ibsi_features["JointAverage"] + 1
    marginal_variance = (matrices.sum(axis=2) ** 2).sum(axis=1) / BIN_COUNT - BIN_COUNT**-2
    return summarise_directions(
        {
            "Energy": ibsi_features["JointEnergy"],
            "Entropy": (probabilities * np.log2(1 / probabilities)).sum(axis=(1, 2)),
            # ITK divides the covariance by the variance twice.
            "Correlation": ibsi_features["Correlation"] / variance
            if variance.all()
            else constant_reason,
            "InverseDifferenceMoment": ibsi_features["Idm"],
            "Inertia": ibsi_features["Contrast"],
            "ClusterShade": ibsi_features["ClusterShade"],
            "ClusterProminence": ibsi_features["ClusterProminence"],
            "HaralickCorrelation": (product - BIN_COUNT**-2) / marginal_variance
            if marginal_variance.min() > np.spacing(1)
            else "along a direction all levels are equally common",
        }
    )


def _build_symmetric_matrices(levels: GreyLevels) -> FloatArray:
    lattice = levels.lattice
    offsets = lattice.compute_offsets(lattice.get_directions((1,), None))
    return build_glcm_matrices(
        levels.volume,
        lattice.positions,
        levels.level_rows,
        len(levels.present_levels),
        offsets,
        np.zeros(0),
        True,
    )
