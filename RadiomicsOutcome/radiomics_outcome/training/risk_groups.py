"""Fixing the cut-offs between risk groups on training patients."""

from ..metrics.outcome import Outcome, OutcomeColumns
from ..model.recipe import Recipe
from .model_builder import check_horizon_support


def resolve_group_rule(recipe: Recipe, outcome: Outcome, columns: OutcomeColumns) -> Recipe:
    """Return `recipe` with the horizon to which its groups' stated probabilities refer.

    Raises:
        InputError: A survival study has no such horizon, or its follow-up does not support it.
    """
    if recipe.risk_groups is None:
        return recipe
    rule = recipe.risk_groups.resolve_horizon(recipe.is_survival, columns.horizon)
    check_horizon_support(outcome, rule.horizon, columns.time_unit)
    return recipe.model_copy(update={"risk_groups": rule})
