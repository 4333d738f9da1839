"""ComBat as a scikit-learn transformer, with a reference frozen on the training patients."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..core.arrays import Array, FloatArray
from ..model.harmonisation import (
    FeatureReference,
    Harmonisation,
    apply_log,
    compute_moments,
    mask_outliers,
)
from .preprocessor import get_column_names, impute_medians, is_skewed


class ComBat(TransformerMixin, BaseEstimator):
    """Removes each centre's shift and scale from every feature (Johnson, Li and Rabinovic, 2007).

    The last column of X is each patient's centre, as an integer code; `transform` drops it. The
    outcome is never used. NaN stays NaN, and a feature that does not vary within centres is left
    unchanged. Outliers are excluded from every estimate, and are transformed like any other value.
    `transform` fits an unknown centre from its rows, of which there must be at least 20.

    Args:
        names: The features' names. The default is a DataFrame's columns, or x0, x1, ...
        centres: The centres' names, which the codes index. The default is the codes themselves.
        column: The name of the centre column, for messages and the model file.
        logarithms: Whether positive, right-skewed features are harmonised on the log scale.

    Attributes:
        harmonisation_: The reference and the training centres' effects.
    """

    def __init__(
        self,
        names: Sequence[str] | None = None,
        centres: Sequence[str] | None = None,
        column: str = "centre",
        logarithms: bool = True,
    ) -> None:
        self.names = names
        self.centres = centres
        self.column = column
        self.logarithms = logarithms

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the reference and each centre's effects. `y` is ignored."""
        table = self._validate_table(X, reset=True)
        if self.names is not None and len(self.names) != table.shape[1] - 1:
            raise ValueError(
                f"names has {len(self.names)} entries, but X has {table.shape[1] - 1} columns "
                "before the centre column."
            )
        return self.fit_validated(table)

    def transform(self, X: ArrayLike) -> FloatArray:
        """Return the harmonised features, without the centre column."""
        check_is_fitted(self)
        return self.transform_validated(self._validate_table(X, reset=False))

    def fit_validated(self, table: FloatArray) -> Self:
        """Fit to a float64 matrix without any check."""
        values, centres = self._split_table(table)
        self.n_features_in_ = table.shape[1]
        names = self.get_feature_names_out().tolist() if self.names is None else self.names
        is_logged = is_skewed(impute_medians(values)[0]) & self.logarithms
        scaled = apply_log(values, is_logged)
        residuals = np.empty_like(scaled)
        for centre in np.unique(centres):
            rows = centres == centre
            scaled[rows] = mask_outliers(scaled[rows])
            residuals[rows] = scaled[rows] - compute_moments(scaled[rows])[1]
        counts, means, _ = compute_moments(scaled)
        deviations = np.sqrt(np.nansum(residuals**2, axis=0) / np.maximum(counts, 1))
        self.is_varying_ = deviations > 1e-12 * np.abs(means)
        references = {
            names[j]: FeatureReference(
                log=bool(is_logged[j]), mean=means[j], deviation=deviations[j]
            )
            for j in np.flatnonzero(self.is_varying_).tolist()
        }
        harmonisation = Harmonisation(input=self.column, references=references, centres={})
        for centre in np.unique(centres).tolist():
            centre_values = values[centres == centre][:, self.is_varying_]
            harmonisation = harmonisation.fit_centre(centre, centre_values)
        self.harmonisation_ = harmonisation
        return self

    def transform_validated(self, table: FloatArray) -> FloatArray:
        """Transform a float64 matrix without any check."""
        values, centres = self._split_table(table.copy())
        varying_values = values[:, self.is_varying_]
        harmonisation = self.harmonisation_.fit_new_centres(varying_values, centres)
        values[:, self.is_varying_] = harmonisation(varying_values, centres)
        return values

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> Array:
        """Return the names of the columns of X, without the centre column."""
        return np.array(get_column_names(self, input_features)[:-1], object)

    def _validate_table(self, X: ArrayLike, reset: bool) -> FloatArray:
        table: FloatArray = validate_data(
            self,
            X,
            reset=reset,
            dtype=np.float64,
            ensure_all_finite="allow-nan",
            ensure_min_features=2 if reset else 1,
        )
        codes = table[:, -1]
        is_valid = codes == codes.round()
        if self.centres is not None:
            is_valid &= (codes >= 0) & (codes < len(self.centres))
        if not is_valid.all():
            expected = "an integer code" if self.centres is None else "an index into centres"
            raise ValueError(
                f"The last column of X must hold each row's centre as {expected}, "
                f"got {codes[~is_valid][0]:g}."
            )
        return table

    def _split_table(self, table: FloatArray) -> tuple[FloatArray, Array]:
        """Return the feature columns and each row's centre name."""
        codes = table[:, -1].astype(int)
        centres = codes.astype(str) if self.centres is None else np.take(self.centres, codes)
        return table[:, :-1], centres

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.categorical = True
        return tags
