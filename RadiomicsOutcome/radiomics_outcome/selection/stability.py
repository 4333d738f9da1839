"""The stability of features across repeated measurements of the same patients."""

from dataclasses import dataclass, replace
from math import isfinite
from typing import Literal

import numpy as np
from scipy.stats import f as f_distribution
from scipy.stats import rankdata

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..metrics.concordance import Estimate

MIN_REPEATED_PATIENTS = 5
NO_COHORT_ROW = -1


@dataclass(frozen=True, eq=False)
class RepeatedMeasurements:
    """Features that were measured several times in each patient.

    Attributes:
        kind: Delineations are ranked by Friedman's statistic, and the other kinds by the ICC.
        names: The features' names.
        values: By patient, measurement and feature.
        rows: Each patient's row in the training cohort, or `NO_COHORT_ROW`.
    """

    kind: Literal["test-retest scans", "delineations", "contour perturbations"]
    names: list[str]
    values: FloatArray
    rows: IntArray

    def select_training_rows(self, train_indices: IntArray) -> "RepeatedMeasurements":
        """Return a copy without the cohort's patients who are not in `train_indices`."""
        is_included = np.isin(self.rows, [NO_COHORT_ROW, *train_indices])
        return replace(self, values=self.values[is_included], rows=self.rows[is_included])

    def rank_features(self) -> dict[str, float]:
        """Return each feature's rank: 1 is the most stable, and one with any NaN is last."""
        if len(self.values) < MIN_REPEATED_PATIENTS:
            raise InputError(
                f"A fold is left with {len(self.values)} patients who have {self.kind}; "
                f"ranking stability takes at least {MIN_REPEATED_PATIENTS}."
            )
        if self.kind == "delineations":
            instability = compute_friedman_statistic(self.values)
        else:
            instability = -compute_icc(self.values)
        return dict(zip(self.names, rankdata(np.nan_to_num(instability, nan=np.inf)).tolist()))

    def estimate_iccs(self) -> dict[str, Estimate | None]:
        """Return each feature's ICC(2,1), or None if it is constant or has a NaN."""
        rows = zip(compute_icc(self.values).tolist(), *compute_icc_limits(self.values).tolist())
        return {
            name: Estimate(value=value, low=low, high=high)
            if isfinite(value + low + high)
            else None
            for name, (value, low, high) in zip(self.names, rows)
        }


def compute_icc(values: FloatArray) -> FloatArray:
    """Return each feature's ICC(2,1) (Shrout and Fleiss): two-way, absolute, single measurement.

    Args:
        values: By patient, measurement and feature.
    """
    return _compute_icc(values, *_compute_mean_squares(values))


def compute_icc_limits(values: FloatArray) -> FloatArray:
    """Return two rows: the 95% confidence limits of `compute_icc` (McGraw and Wong, 1996).

    They assume normally distributed values, and use Satterthwaite's degrees of freedom.
    """
    n, k = values.shape[:2]
    patients, measurements, errors = _compute_mean_squares(values)
    icc = _compute_icc(values, patients, measurements, errors)
    measurement_part = k * icc * measurements
    error_part = (n * (1 - icc) + k * icc * (n - 1)) * errors
    with np.errstate(invalid="ignore", divide="ignore"):
        degrees = (measurement_part + error_part) ** 2 / (
            measurement_part**2 / (k - 1) + error_part**2 / ((n - 1) * (k - 1))
        )
        limits = np.array(
            [
                _compute_icc(values, patients / ratio, measurements, errors)
                for ratio in f_distribution.ppf([[0.975], [0.025]], n - 1, degrees)
            ]
        )
    # Measurements that agree exactly leave no degrees of freedom to estimate.
    return np.where(icc > 1 - 1e-12, icc, limits)


def _compute_icc(
    values: FloatArray, patients: FloatArray, measurements: FloatArray, errors: FloatArray
) -> FloatArray:
    """Combine the three mean squares of `values`."""
    n, k = values.shape[:2]
    denominator = patients + (k - 1) * errors + k * (measurements - errors) / n
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray((patients - errors) / denominator)


def _compute_mean_squares(values: FloatArray) -> list[FloatArray]:
    """Return the mean squares of the patients, the measurements and the errors."""
    n, k = values.shape[:2]
    centred = values - values.mean(axis=(0, 1))
    patient_effects = centred.mean(axis=1, keepdims=True)
    measurement_effects = centred.mean(axis=0, keepdims=True)
    return [
        np.square(effects).sum(axis=(0, 1)) * factor
        for effects, factor in (
            (patient_effects, k / (n - 1)),
            (measurement_effects, n / (k - 1)),
            (centred - patient_effects - measurement_effects, 1 / ((n - 1) * (k - 1))),
        )
    ]


def compute_friedman_statistic(values: FloatArray) -> FloatArray:
    """Return each feature's Friedman statistic, corrected for ties; 0 if all measurements agree.

    Args:
        values: By patient, measurement and feature.
    """
    ranks = rankdata(values, axis=1) - (values.shape[1] + 1) / 2
    between_squares = np.square(ranks.sum(axis=0)).sum(axis=0)
    total_squares = np.square(ranks).sum(axis=(0, 1))
    return np.asarray((values.shape[1] - 1) * between_squares / np.maximum(total_squares, 1e-12))
