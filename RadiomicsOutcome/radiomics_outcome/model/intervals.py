"""The stored data from which a linear model's probabilities get 95% confidence intervals."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from ..core.arrays import FloatArray
from ..core.schema import Schema
from ..metrics.concordance import Z_95
from .predictors import compute_probability


class IntervalReference(Schema):
    """The terms at which the estimate at one horizon is uncorrelated with the coefficients.

    Attributes:
        terms: The value of each standardised term.
        value: The log odds there, or the log cumulative hazard for a survival model.
        variance: The variance of `value`.
    """

    terms: list[float]
    value: float
    variance: float = Field(ge=0)


class IntervalModel(Schema):
    """A nearly unpenalised fit of a model's terms, with its sampling covariance.

    Shrinkage biases a ridge estimate, so an interval centred on it would have too little coverage.

    Attributes:
        coefficients: The coefficient of each of the model's terms.
        covariance: The covariance matrix of `coefficients`.
        references: One for each of the model's horizons.
    """

    coefficients: list[float]
    covariance: list[list[float]]
    references: list[IntervalReference]

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        rows = [*self.covariance, *(reference.terms for reference in self.references)]
        if {len(self.covariance), *map(len, rows)} != {len(self.coefficients)}:
            raise ValueError("the covariance and the references do not match the coefficients")
        return self

    def compute_intervals(self, terms: FloatArray, is_survival: bool) -> FloatArray:
        """Return the Wald interval of the probability at each horizon, as rows of low and high.

        Args:
            terms: One patient's standardised terms.
            is_survival: Whether the scale is the log cumulative hazard, and not the log odds.
        """
        bounds = np.empty((len(self.references), 2))
        for row, reference in zip(bounds, self.references):
            offsets = terms - reference.terms
            value = reference.value + offsets @ self.coefficients
            variance = reference.variance + offsets @ np.asarray(self.covariance) @ offsets
            row[:] = value + Z_95 * np.sqrt(max(variance, 0)) * np.array([-1, 1])
        if is_survival:
            return np.asarray(-np.expm1(-np.exp(np.minimum(bounds, 700))))
        return compute_probability(bounds)
