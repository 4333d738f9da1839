"""The nonlinear predictors of typed signatures: nested probabilities and rule-based groups."""

from typing import Literal

import numpy as np
from pydantic import Field

from ..core.arrays import BoolArray, FloatArray
from ..core.schema import Schema
from .predictors import compute_probability


class NestedProbability(Schema):
    """`weight` times the probability of a logistic model, which has a coefficient for each term."""

    name: str
    weight: float
    coefficients: list[float]
    intercept: float


class NestedPredictor(Schema):
    """A linear predictor, with a coefficient for each term, plus the `nested` probabilities."""

    kind: Literal["nested"] = "nested"
    coefficients: list[float]
    intercept: float
    nested: list[NestedProbability] = Field(min_length=1)

    def accepts_term_count(self, term_count: int) -> bool:
        """Return whether it can score a matrix of `term_count` columns."""
        lengths = {len(self.coefficients), *(len(model.coefficients) for model in self.nested)}
        return lengths == {term_count}

    def __call__(self, terms: FloatArray) -> FloatArray:
        """Return the score of each row of `terms`."""
        scores = terms @ self.coefficients + self.intercept
        for model in self.nested:
            scores += model.weight * compute_probability(
                terms @ model.coefficients + model.intercept
            )
        return np.asarray(scores)


class Interval(Schema):
    """The numbers that meet each of the given bounds."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None

    @property
    def bounds(self) -> list[float]:
        return list(self.model_dump(exclude_none=True).values())

    def contains(self, values: FloatArray) -> BoolArray:
        """Return which of `values` are in the interval."""
        is_inside = np.ones(len(values), bool)
        for bound, compare in (
            (self.above, np.greater),
            (self.at_least, np.greater_equal),
            (self.below, np.less),
            (self.at_most, np.less_equal),
        ):
            if bound is not None:
                is_inside &= compare(values, bound)
        return is_inside


class Condition(Schema):
    """A test of one input, whose terms are the columns `term_indices`.

    A number must lie in `interval`, and a category's index must be in `level_indices`. Terms that
    are all 0 stand for the first level, which is the reference of the contributions.
    """

    term_indices: list[int] = Field(min_length=1)
    interval: Interval | None = None
    level_indices: list[int] = []

    def __call__(self, terms: FloatArray) -> BoolArray:
        """Return which rows of `terms` pass the test."""
        values = terms[:, self.term_indices]
        if self.interval:
            return self.interval.contains(values[:, 0])
        return np.isin(values.argmax(axis=1), self.level_indices)


class RuleGroup(Schema):
    """A risk group and its `score`. Its patients meet every condition of one of `rules`."""

    name: str
    score: float
    rules: list[list[Condition]] = Field(min_length=1)

    def contains(self, terms: FloatArray) -> BoolArray:
        """Return which rows of `terms` meet one of the rules."""
        matches = [np.all([test(terms) for test in rule], axis=0) for rule in self.rules]
        return np.asarray(np.any(matches, axis=0))


class RulePredictor(Schema):
    """Mutually exclusive and exhaustive `groups`, by increasing score."""

    kind: Literal["rules"] = "rules"
    groups: list[RuleGroup] = Field(min_length=2)

    def accepts_term_count(self, term_count: int) -> bool:
        """Return whether it can score a matrix of `term_count` columns."""
        conditions = (test for group in self.groups for rule in group.rules for test in rule)
        return all(0 <= index < term_count for test in conditions for index in test.term_indices)

    def __call__(self, terms: FloatArray) -> FloatArray:
        """Return the score of the group of each row of `terms`."""
        memberships = [group.contains(terms) for group in self.groups]
        return np.select(memberships, [group.score for group in self.groups], np.nan)
