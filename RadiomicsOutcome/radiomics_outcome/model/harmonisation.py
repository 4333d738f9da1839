"""ComBat (Johnson, Li and Rabinovic, 2007) against a frozen reference, with no covariates."""

from collections.abc import Collection
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import Array, FloatArray
from ..core.errors import InputError
from ..core.schema import Schema

MIN_NEW_CENTRE_SIZE = 20
# With fewer features the empirical Bayes prior is unreliable, so no shrinkage is applied.
_MIN_POOLED_FEATURES = 10
_MAX_ITERATIONS = 1000
# In interquartile ranges beyond a quartile: 7.4 standard deviations from a normal mean.
_OUTLIER_FENCE_WIDTH = 5
# A feature whose spread exceeds this multiple of the centre's median spread is not pooled.
_MAX_POOLED_SPREAD_RATIO = 10


class FeatureReference(Schema):
    """A feature's mean and within-centre deviation in training, after its logarithm if `log`."""

    log: bool
    mean: float
    deviation: float = Field(gt=0)


class Harmonisation(Schema):
    """A fitted ComBat transform.

    Attributes:
        input: The input that names a patient's centre.
        references: The training distribution of each feature.
        centres: Each centre's shift and spread of each feature, in reference standard deviations.
    """

    input: str
    references: dict[str, FeatureReference]
    centres: dict[str, dict[str, tuple[float, Annotated[float, Field(gt=0)]]]]

    @model_validator(mode="after")
    def _check_features_match(self) -> Self:
        if any(effects.keys() != self.references.keys() for effects in self.centres.values()):
            raise ValueError("a centre's effects do not match the features")
        return self

    def select_features(self, names: Collection[str]) -> "Harmonisation":
        """Return a copy that harmonises only the features in `names`."""
        selected_names = [name for name in self.references if name in names]
        return Harmonisation(
            input=self.input,
            references={name: self.references[name] for name in selected_names},
            centres={
                centre: {name: effects[name] for name in selected_names}
                for centre, effects in self.centres.items()
            },
        )

    def _standardise(self, values: FloatArray) -> tuple[FloatArray, Array, FloatArray, FloatArray]:
        rows = [(r.log, r.mean, r.deviation) for r in self.references.values()]
        log, mean, deviation = np.array(rows, dtype=np.float64).reshape(-1, 3).T
        return (apply_log(values, log > 0) - mean) / deviation, log > 0, mean, deviation

    def __call__(self, values: FloatArray, centres: Array) -> FloatArray:
        """Remove the centre effects.

        Args:
            values: A row for each patient, and a column for each reference. A non-positive value
                of a log-transformed feature is returned unchanged.
            centres: Each patient's centre, which must be in `self.centres`.
        """
        standardised, log, mean, deviation = self._standardise(values)
        for centre in np.unique(centres):
            effects = [self.centres[centre][name] for name in self.references]
            shift, spread = np.reshape(effects, (-1, 2)).T
            standardised[centres == centre] = (standardised[centres == centre] - shift) / spread
        harmonised = standardised * deviation + mean
        np.exp(np.minimum(harmonised, 700), out=harmonised, where=log)
        return np.where(np.isnan(harmonised), values, harmonised)

    def fit_centre(self, centre: str, values: FloatArray) -> "Harmonisation":
        """Return a copy that also holds the shifts and spreads of `centre`.

        Args:
            centre: The centre's name.
            values: Its patients' features, with a column for each reference. Outliers are
                excluded from the estimates.
        """
        counts, shift, variance = compute_moments(mask_outliers(self._standardise(values)[0]))
        usable = (counts > 1) & (variance > 1e-12)
        # The prior is fitted by moments, so one extreme variance would inflate all the others.
        median_variance = np.median(variance[usable]) if usable.any() else 0
        pooled = usable & (variance <= _MAX_POOLED_SPREAD_RATIO**2 * median_variance)
        if pooled.sum() >= _MIN_POOLED_FEATURES:
            shift[pooled], variance[pooled] = _shrink_effects(
                counts[pooled], shift[pooled], variance[pooled]
            )
        effects = zip(shift.tolist(), np.sqrt(np.where(usable, variance, 1)).tolist())
        centres = self.centres | {centre: dict(zip(self.references, effects))}
        return self.model_copy(update={"centres": centres})

    def fit_new_centres(self, values: FloatArray, centres: Array) -> "Harmonisation":
        """Return a copy with each unknown one of `centres` fitted from its rows of `values`.

        Raises:
            InputError: A new centre has fewer than `MIN_NEW_CENTRE_SIZE` patients.
        """
        extended = self
        for centre in sorted(set(centres.tolist()) - self.centres.keys()):
            if (count := np.count_nonzero(centres == centre)) < MIN_NEW_CENTRE_SIZE:
                raise InputError(
                    f"The new {self.input} '{centre}' has {count} patients; harmonising it takes at "
                    f"least {MIN_NEW_CENTRE_SIZE}, with or without outcomes."
                )
            extended = extended.fit_centre(centre, values[centres == centre])
        return extended


def apply_log(values: FloatArray, log: Array) -> FloatArray:
    """Log-transform the columns of `values` where `log` is set; a non-positive value gives NaN."""
    return np.asarray(np.log(values, out=np.where(log, np.nan, values), where=log & (values > 0)))


def mask_outliers(values: FloatArray) -> FloatArray:
    """Replace extreme values by NaN, so that they do not enter a mean or a variance.

    Args:
        values: One centre's patients, with a column for each feature. NaN is missing.

    Returns:
        A copy without the values beyond each column's quartile fences. Where both quartiles are
        equal only that value remains, so the feature counts as constant in this centre.
    """
    # Sorting puts NaN last, and is much faster than `np.nanquantile` on wide tables.
    sorted_values = np.sort(values, axis=0)
    last_indices = np.maximum(np.count_nonzero(~np.isnan(values), axis=0) - 1, 0)
    quartile_indices = np.stack([last_indices // 4, last_indices - last_indices // 4])
    lower, upper = np.take_along_axis(sorted_values, quartile_indices, axis=0)
    margin = _OUTLIER_FENCE_WIDTH * (upper - lower)
    return np.where((values < lower - margin) | (values > upper + margin), np.nan, values)


def compute_moments(values: FloatArray) -> tuple[Array, FloatArray, FloatArray]:
    """Return each column's count, mean and sample variance, ignoring NaN."""
    counts = np.count_nonzero(~np.isnan(values), axis=0)
    mean = np.nansum(values, axis=0) / np.maximum(counts, 1)
    return counts, mean, np.nansum(np.square(values - mean), axis=0) / np.maximum(counts - 1, 1)


def _shrink_effects(
    counts: Array, shift: FloatArray, variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Apply empirical Bayes: a normal prior on the shifts, an inverse gamma on the variances."""
    mean_shift, shift_variance = shift.mean(), shift.var(ddof=1)
    shape = variance.mean() ** 2 / max(variance.var(ddof=1), 1e-12) + 2
    scale = variance.mean() * (shape - 1)
    new_shift, new_variance = shift, variance
    for _ in range(_MAX_ITERATIONS):
        previous_variance = new_variance
        data_weight = counts * shift_variance
        new_shift = (data_weight * shift + previous_variance * mean_shift) / (
            data_weight + previous_variance
        )
        sum_of_squares = (counts - 1) * variance + counts * np.square(shift - new_shift)
        new_variance = (sum_of_squares / 2 + scale) / (counts / 2 + shape - 1)
        if np.allclose(new_variance, previous_variance, rtol=1e-10, atol=0):
            break
    return new_shift, new_variance
