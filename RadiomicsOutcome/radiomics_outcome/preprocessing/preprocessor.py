"""Imputation, one-hot encoding, log or rank transformation and standardisation of raw inputs."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from ..model.inputs import Input, Term, TermEncoder
from ..model.rank_scale import RankScale
from .ranks import fit_rank_knots

_MAX_MISSING_FRACTION = 0.5
_SKEWNESS_THRESHOLD = 1.0
# The deviation of a balanced indicator. Scaling a rare level by its own would barely penalise it.
_INDICATOR_SCALE = 0.5


class Preprocessor(TransformerMixin, BaseEstimator):
    """Converts raw inputs to standardised terms.

    NaN is replaced by the training median, and a category gets one indicator for each level. Inputs
    that are constant, mostly missing or a duplicate of another are dropped.

    Args:
        inputs: Describes each column of X; a category's column holds its level's index. By default
            every column is numeric.
        logarithms: Whether positive, right-skewed inputs, such as volume, are log-transformed.
        clamp: Whether new values are clipped to the training range.
        is_preferred: For each input, whether to keep it rather than its duplicates.
        ranks: Whether numbers are replaced by the normal scores of their training ranks, which
            also clips them. Preferred inputs, such as clinical covariates, are exempt, unless
            this is a sequence with a value for each input.

    Attributes:
        inputs_: `inputs`, or their default.
        encoder_: The fitted terms. Calling it is `transform` without input checks.
        dropped_: The reason for dropping each input that has no term, by name.
    """

    def __init__(
        self,
        inputs: Sequence[Input] | None = None,
        logarithms: bool = True,
        clamp: bool = True,
        is_preferred: Sequence[bool] | None = None,
        ranks: bool | Sequence[bool] = False,
    ) -> None:
        self.inputs = inputs
        self.logarithms = logarithms
        self.clamp = clamp
        self.is_preferred = is_preferred
        self.ranks = ranks

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the medians, ranges, means and scales. `y` is ignored."""
        raw = validate_data(self, X, dtype=np.float64, ensure_all_finite="allow-nan")
        if self.inputs is not None and len(self.inputs) != raw.shape[1]:
            raise ValueError(
                f"inputs has {len(self.inputs)} entries, but X has {raw.shape[1]} columns."
            )
        return self.fit_validated(raw)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return a column for each term, as named by `get_feature_names_out`."""
        check_is_fitted(self)
        raw = validate_data(self, X, reset=False, dtype=np.float64, ensure_all_finite="allow-nan")
        return self.encoder_(raw)

    def fit_validated(self, raw: FloatArray) -> Self:
        """Fit to a float64 matrix without any check."""
        self.n_features_in_ = raw.shape[1]
        self.inputs_ = self.inputs or [Input(name=name) for name in get_column_names(self)]
        columns, levels = np.array(
            [
                (column, level)
                for column, source in enumerate(self.inputs_)
                for level in (range(len(source.levels)) if source.levels else [np.nan])
            ]
        ).T
        is_numeric = np.isnan(levels)
        values = raw[:, columns.astype(int)]
        values = np.where(is_numeric, values, values == levels)
        is_mostly_missing = np.isnan(values).mean(axis=0) > _MAX_MISSING_FRACTION
        values, medians = impute_medians(np.where(is_mostly_missing, 0, values))
        lows, highs = values.min(axis=0), values.max(axis=0)
        is_constant = highs - lows <= 1e-12 * np.maximum(np.abs(lows), np.abs(highs))
        # A crop index must reach the image network unchanged.
        is_crop_index = np.array([self.inputs_[int(column)].from_network for column in columns])
        is_input_ranked = np.broadcast_to(self.ranks, len(self.inputs_))
        if self.is_preferred is not None and np.ndim(self.ranks) == 0:
            is_input_ranked = is_input_ranked & ~np.array(self.is_preferred, bool)
        is_ranked = (
            is_numeric & ~is_crop_index & ~is_constant & is_input_ranked[columns.astype(int)]
        )
        is_logged = is_numeric & ~is_crop_index & ~is_ranked & is_skewed(values) & self.logarithms
        np.log(values, out=values, where=is_logged)
        knots = dict(zip(np.flatnonzero(is_ranked).tolist(), fit_rank_knots(values[:, is_ranked])))
        for index, (quantiles, normal_scores) in knots.items():
            values[:, index] = np.interp(values[:, index], quantiles, normal_scores)
        scales = np.where(is_numeric, values.std(axis=0), _INDICATOR_SCALE)
        means = values.mean(axis=0)
        means[is_crop_index], scales[is_crop_index] = 0, 1
        is_clamped = (~is_crop_index & self.clamp) | is_ranked

        term_indices, self.dropped_ = self._select_terms(
            values, columns.astype(int).tolist(), is_mostly_missing, is_constant
        )
        parameters = (columns, levels, medians, lows, highs, is_clamped, is_logged, means, scales)
        self._term_parameters = np.array(parameters, dtype=np.float64)[:, term_indices]
        self.encoder_ = TermEncoder(
            *self._term_parameters,
            rank_knots={i: knots[j] for i, j in enumerate(term_indices) if j in knots},
        )
        return self

    def _select_terms(
        self,
        values: FloatArray,
        columns: list[int],
        is_mostly_missing: BoolArray,
        is_constant: BoolArray,
    ) -> tuple[list[int], dict[str, str]]:
        """Return the sorted indices of the usable terms, and the reason for each dropped input."""
        names = [self.inputs_[column].name for column in columns]
        # Adding 0.0 turns -0.0 into 0.0, so that equal columns have equal bytes.
        signatures = standardise_columns(values).round(9).T + 0.0
        is_deferred = [self.is_preferred is None or not self.is_preferred[j] for j in columns]
        index_by_signature: dict[bytes, int] = {}
        term_indices = []
        drop_reasons = {}
        for index in np.argsort(is_deferred, kind="stable").tolist():
            original_index = index_by_signature.setdefault(signatures[index].tobytes(), index)
            if is_mostly_missing[index]:
                drop_reasons[names[index]] = "missing in most patients"
            elif is_constant[index]:
                drop_reasons[names[index]] = "the same in every patient"
            elif original_index != index:
                drop_reasons[names[index]] = f"a copy of {names[original_index]}"
            else:
                term_indices.append(index)
        for index in term_indices:
            drop_reasons.pop(names[index], None)
        return sorted(term_indices), drop_reasons

    def build_terms(self, term_indices: IntArray) -> list[Term]:
        """Return the stored form of these output columns."""
        terms = []
        for index, parameters in zip(term_indices, self._term_parameters.T[term_indices]):
            column, level, median, low, high, is_clamped, is_logged, mean, scale = parameters
            source = self.inputs_[int(column)]
            ranks = None
            if index in self.encoder_.rank_knots:
                quantiles, normal_scores = self.encoder_.rank_knots[index].tolist()
                ranks = RankScale(quantiles=quantiles, normal_scores=normal_scores)
            terms.append(
                Term(
                    input=source.name,
                    level=source.levels[int(level)] if source.levels else None,
                    fill=median,
                    low=low,
                    high=high,
                    clamp=bool(is_clamped),
                    log=bool(is_logged),
                    ranks=ranks,
                    centre=mean,
                    scale=scale,
                )
            )
        return terms

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return each term's name: its input's, followed by `=level` for an indicator."""
        column_names = get_column_names(self, input_features)
        if self.inputs is None:
            return np.array([column_names[int(j)] for j in self.encoder_.columns], object)
        terms = self.build_terms(np.arange(len(self.encoder_.columns)))
        return np.array([term.name for term in terms], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def get_column_names(
    estimator: BaseEstimator, input_features: Sequence[str] | None = None
) -> list[str]:
    """Return the names of the columns that `estimator` was fitted to, by scikit-learn's rules.

    They are `input_features`, which must match the fit; or a DataFrame's; or x0, x1, ...
    """
    return list(OneToOneFeatureMixin.get_feature_names_out(estimator, input_features))


def impute_medians(values: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `values` with NaN replaced by the column's median (0 if it has none), and the medians."""
    is_missing, medians = np.isnan(values), np.median(values, axis=0)
    for column in np.flatnonzero(np.isnan(medians)):
        present_values = values[~is_missing[:, column], column]
        medians[column] = np.median(present_values) if len(present_values) else 0
    return np.where(is_missing, medians, values), medians


def is_skewed(values: FloatArray) -> BoolArray:
    """Return which columns are positive and have a skewness above 1."""
    z_scores = standardise_columns(values)
    skewness = np.mean(z_scores * z_scores * z_scores, axis=0)
    return np.asarray((values.min(axis=0) > 0) & (skewness > _SKEWNESS_THRESHOLD))


def standardise_columns(values: FloatArray) -> FloatArray:
    """Return each column's z-scores. A constant column is only centred."""
    deviations = values.std(axis=0)
    return np.asarray((values - values.mean(axis=0)) / np.where(deviations > 0, deviations, 1))
