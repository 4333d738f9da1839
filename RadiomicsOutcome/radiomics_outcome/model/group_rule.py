"""The rule that divides patients into risk groups, and the cut-offs that it gives."""

import re
from itertools import pairwise
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from ..core.errors import InputError
from ..core.parameters import format_parameter
from ..core.schema import Schema
from ..metrics.survival_curves import evaluate_hazard

# The names of the groups in order of rising risk, by group count.
GROUP_NAMES = {
    2: ("low", "high"),
    3: ("low", "intermediate", "high"),
    4: ("low", "low-intermediate", "high-intermediate", "high"),
}
_RULE_TEXT = re.compile(r"(quantiles|probabilities)\s*[=:]([^@]+)(?:@(.+))?")
_SYNTAX = "give 2, 3 or 4, or for example quantiles=0.25,0.75 or probabilities=0.1,0.3"


class GroupRule(Schema):
    """One to three thresholds, either `quantiles` or `probabilities`.

    It is also parsed from a count of equal groups, and from text such as `quantiles=0.25,0.75` or
    `probabilities=0.1,0.3@730`.

    Attributes:
        quantiles: Quantiles of the training scores.
        probabilities: Predicted probabilities of the event.
        horizon: For a survival model, the time to which `probabilities` refer.
    """

    quantiles: list[float] = []
    probabilities: list[float] = []
    horizon: float | None = Field(None, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _expand_shorthand(cls, document: Any) -> Any:
        if isinstance(document, dict | cls):
            return document
        if isinstance(document, str) and (match := _RULE_TEXT.fullmatch(document.strip())):
            return {match[1]: match[2].replace(",", " ").split(), "horizon": match[3]}
        if isinstance(document, str | Integral) and str(document).strip() in map(str, GROUP_NAMES):
            count = int(document)
            return {"quantiles": [index / count for index in range(1, count)]}
        raise ValueError(f"{_SYNTAX}, got {document!r}")

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if bool(self.quantiles) == bool(self.probabilities):
            raise ValueError("give either quantiles or probabilities")
        thresholds = self.quantiles or self.probabilities
        is_increasing = all(a < b for a, b in pairwise([0, *thresholds, 1]))
        if len(thresholds) + 1 not in GROUP_NAMES or not is_increasing:
            raise ValueError(f"give 1 to 3 increasing values between 0 and 1, got {thresholds}")
        if self.horizon and self.quantiles:
            raise ValueError("a horizon goes with probabilities, not with quantiles")
        return self

    def resolve_horizon(self, is_survival: bool, default_horizon: float | None) -> Self:
        """Return the rule with the horizon that a model's probabilities refer to.

        Args:
            is_survival: Whether the model has a baseline hazard, and so any horizon.
            default_horizon: The study's or the model's only horizon, if it has one.

        Raises:
            InputError: A survival model has no horizon, or a binary model has another.
        """
        name = format_parameter("risk_groups")
        if not is_survival and self.horizon not in (None, default_horizon):
            raise InputError(
                f"The model gives no probability at the horizon {self.horizon:g}; remove that "
                f"from {name}."
            )
        if not (is_survival and self.probabilities) or self.horizon:
            return self
        if default_horizon is None:
            example = ",".join(f"{probability:g}" for probability in self.probabilities)
            raise InputError(
                f"The probabilities of {name} need a horizon in the model's unit of time; "
                f"write for example probabilities={example}@730."
            )
        return self.model_copy(update={"horizon": default_horizon})

    def compute_cut_offs(
        self, training_scores: ArrayLike, baseline_hazard: tuple[ArrayLike, ArrayLike] | None
    ) -> list[float]:
        """Return the score at each threshold.

        Args:
            training_scores: The scores of which `quantiles` are taken.
            baseline_hazard: A survival model's times and cumulative hazard; None for log odds.

        Raises:
            InputError: The baseline hazard is 0 at `horizon`.
        """
        if self.quantiles:
            return list(np.quantile(np.asarray(training_scores, float), self.quantiles).tolist())
        probabilities = np.array(self.probabilities)
        if baseline_hazard is None:
            return list(np.log(probabilities / (1 - probabilities)).tolist())
        assert self.horizon
        hazard = float(evaluate_hazard(*baseline_hazard, self.horizon))
        if not hazard:
            raise InputError(
                f"Too few training patients have the event by {self.horizon:g}; give "
                f"{format_parameter('risk_groups')} a later horizon."
            )
        return list(np.log(-np.log1p(-probabilities) / hazard).tolist())


def parse_group_rule(risk_groups: object) -> GroupRule | None:
    """Parse the value of the option `risk_groups`; None stays None."""
    if risk_groups is None:
        return None
    return GroupRule.parse(risk_groups, format_parameter("risk_groups"))
