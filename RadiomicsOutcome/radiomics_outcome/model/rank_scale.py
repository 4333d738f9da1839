"""The stored rank normalisation of one input."""

from itertools import pairwise
from typing import Self

from pydantic import Field, model_validator

from ..core.schema import Schema


class RankScale(Schema):
    """A piecewise linear map from an input to its normal score among the training patients.

    Attributes:
        quantiles: Increasing training values, from the minimum to the maximum.
        normal_scores: The standard normal quantile of each one's training rank.
    """

    quantiles: list[float] = Field(min_length=2)
    normal_scores: list[float]

    @model_validator(mode="after")
    def _check_knots(self) -> Self:
        if len(self.quantiles) != len(self.normal_scores):
            raise ValueError("quantiles and normal_scores differ in length")
        for values in (self.quantiles, self.normal_scores):
            if any(first >= second for first, second in pairwise(values)):
                raise ValueError("quantiles and normal_scores must be increasing")
        return self
