"""The schemas of a recipe's selection steps. docs/recipes.md explains each.

A step's `str` follows "We kept" in the methods paragraph.
"""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ..core.schema import Schema

UnitInterval = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10_000)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]


class _BaseStep(Schema):
    supports_survival: ClassVar[bool] = True


class StabilityStep(_BaseStep):
    """Keeps the features that are most stable across repeated measurements.

    Attributes:
        keep: The largest number of features; by default 100, or no limit with a `threshold`.
        threshold: The lowest ICC, in every kind of repeated measurement.
        by: Whether `threshold` applies to the ICC or to its lower 95% confidence limit.
    """

    method: Literal["stability"] = "stability"
    keep: Count | None = None
    threshold: UnitInterval | None = None
    by: Literal["estimate", "lower-limit"] = "estimate"

    @model_validator(mode="after")
    def _require_threshold(self) -> Self:
        if self.by != "estimate" and self.threshold is None:
            raise ValueError(f"by: {self.by} needs a threshold, such as 0.75")
        return self

    @property
    def max_count(self) -> int | None:
        """The largest number of features that the step keeps, or None for no limit."""
        return self.keep or (100 if self.threshold is None else None)

    def __str__(self) -> str:
        if self.threshold is None:
            return f"the {self.max_count} most stable"
        subject = f"the {self.keep} most stable of those" if self.keep else "those"
        statistic = "ICC" if self.by == "estimate" else "ICC's lower 95% confidence limit"
        return f"{subject} whose {statistic} was at least {self.threshold:g}"


class BestOfGroupStep(_BaseStep):
    """Keeps one feature for each pattern in `groups`, and one of those that match none."""

    method: Literal["best-of-group"] = "best-of-group"
    groups: list[str] = ["*wavelet*", "*_shape_*", "*_firstorder_*"]

    def __str__(self) -> str:
        return "the feature of each group with the best univariate concordance"


class MannWhitneyStep(_BaseStep):
    """Keeps the features with a Mann-Whitney p below `alpha`."""

    supports_survival = False
    method: Literal["mann-whitney"] = "mann-whitney"
    alpha: UnitInterval = 0.05

    def __str__(self) -> str:
        return f"those with a Mann-Whitney p below {self.alpha:g}"


class CorrelationStep(_BaseStep):
    """Drops the weaker of any two features whose |r| exceeds `threshold`."""

    method: Literal["correlation"] = "correlation"
    threshold: UnitInterval = 0.8

    def __str__(self) -> str:
        return f"the stronger of any two with a Pearson correlation above {self.threshold:g}"


class BorutaStep(_BaseStep):
    """Keeps the features that Boruta confirms."""

    supports_survival = False
    method: Literal["boruta"] = "boruta"
    rounds: Count = 100
    trees: Count = 100
    alpha: UnitInterval = 0.05

    def __str__(self) -> str:
        return (
            f"those that Boruta confirms ({self.rounds} rounds of {self.trees} trees, "
            f"alpha {self.alpha:g})"
        )


class ClusterStep(_BaseStep):
    """Keeps one feature of each cluster of correlated features."""

    method: Literal["clusters"] = "clusters"
    threshold: UnitInterval = 0.85
    by: Literal["concordance", "relieff"] = "concordance"
    neighbours: Count = 10

    def __str__(self) -> str:
        criterion = "ReliefF" if self.by == "relieff" else self.by
        return f"the best by {criterion} of each cluster that correlates at {self.threshold:g}"


class ReliefFStep(_BaseStep):
    """Keeps the `keep` features with the highest ReliefF scores."""

    supports_survival = False
    method: Literal["relieff"] = "relieff"
    keep: Count = 3
    neighbours: Count = 10

    def __str__(self) -> str:
        return f"the best {self.keep} by ReliefF ({self.neighbours} neighbours)"


class MrmrStep(_BaseStep):
    """Keeps `keep` features by minimum redundancy and maximum relevance."""

    method: Literal["mrmr"] = "mrmr"
    keep: Count = 10

    def __str__(self) -> str:
        return f"the first {self.keep} by minimum redundancy and maximum relevance (mRMR)"


class LassoStep(_BaseStep):
    """Keeps the features with a non-zero lasso coefficient."""

    method: Literal["lasso"] = "lasso"
    folds: int = Field(10, ge=2, le=20)

    def __str__(self) -> str:
        return f"those that LASSO keeps, with its penalty chosen by {self.folds} folds"


class RentStep(_BaseStep):
    """Keeps the features that RENT selects. `c` is the inverse penalty, as in scikit-learn."""

    supports_survival = False
    method: Literal["rent"] = "rent"
    runs: Count = 100
    models: int = Field(100, ge=2, le=10_000)
    frequency: UnitInterval = 0.5
    c: list[Positive] = Field([0.1, 1, 10], min_length=1)
    l1_ratio: list[UnitInterval] = Field([0, 0.1, 0.25, 0.5, 0.75, 0.9, 1], min_length=1)
    cut_offs: tuple[UnitInterval, UnitInterval, UnitInterval] = (0.9, 0.9, 0.975)

    def __str__(self) -> str:
        return (
            f"those that RENT selects in at least {self.frequency:.0%} of {self.runs} runs of "
            f"{self.models} elastic nets"
        )


SelectionStep = Annotated[
    StabilityStep
    | BestOfGroupStep
    | MannWhitneyStep
    | CorrelationStep
    | BorutaStep
    | ClusterStep
    | ReliefFStep
    | MrmrStep
    | LassoStep
    | RentStep,
    Field(discriminator="method"),
]


def requires_binary_outcome(step: SelectionStep) -> bool:
    """Return whether `step` cannot be fitted to survival times."""
    return step.by == "relieff" if isinstance(step, ClusterStep) else not step.supports_survival
