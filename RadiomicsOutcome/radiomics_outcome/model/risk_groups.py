"""Risk groups: assignment by the cut-offs, the borderline interval, and the names that users read."""

from math import sqrt

import numpy as np

from ..core.errors import InputError
from ..core.parameters import format_parameter
from ..metrics.concordance import Z_95
from .group_rule import GroupRule
from .model import Model, compute_group_indices, is_high

# Minimum half-width of the borderline interval, in percentiles.
_MIN_PERCENTILE_MARGIN = 5
# Half-widths for a cut-off that was not estimated from the training scores: a hazard ratio of 1.1,
# and a probability of 45% to 55% around a cut-off of 50%.
_LOG_HAZARD_MARGIN = 0.1
_LOG_ODDS_MARGIN = 0.2
_GROUP_ADJECTIVES = {"low": "lower", "high": "higher"}


def assign_group(model: Model, score: float) -> str | None:
    """Return the one of `model.group_names` that has `score`, or None if there are no groups."""
    if not model.cut_offs:
        return None
    return model.group_names[int(compute_group_indices(np.array(score), model.cut_offs))]


def set_risk_groups(model: Model, rule: GroupRule) -> Model:
    """Return a copy of a finished model with the cut-offs of `rule`. Its curves are not changed.

    Quantiles are read from the stored percentiles of the training scores.

    Raises:
        InputError: The model stores no training scores, or gives no probability at the horizon.
    """
    name, survival, horizons = format_parameter("risk_groups"), model.survival, model.horizons
    if model.rule_predictor:
        raise InputError(f"The risk groups of {model.name} are rules; leave {name} out.")
    if rule.quantiles and not model.percentiles:
        raise InputError(
            f"{model.name} stores no training scores, so it has no quantiles; give {name} as "
            "probabilities, such as probabilities=0.1,0.3."
        )
    if rule.probabilities and model.recipe.is_survival and not survival:
        raise InputError(f"{model.name} gives no probabilities; leave {name} out.")
    rule = rule.resolve_horizon(bool(survival), horizons[0] if len(horizons) == 1 else None)
    if survival and rule.horizon:
        # A typed baseline has a few points, between which nothing is known.
        is_known = model.origin != "typed" or model.recalibration or rule.horizon in survival.times
        if rule.horizon > survival.times[-1] or not is_known:
            raise InputError(
                f"{model.name} gives no probability at {rule.horizon:g} {survival.time_unit}; "
                f"give {name} one of its horizons."
            )
    *lower_cut_offs, cut_off = rule.compute_cut_offs(
        model.percentiles or [], (survival.times, survival.cumulative_hazard) if survival else None
    )
    recipe = model.recipe.model_copy(update={"risk_groups": rule})
    return model.model_copy(
        update={"recipe": recipe, "cut_off": cut_off, "lower_cut_offs": lower_cut_offs}
    )


def compute_percentile(model: Model, score: float) -> float | None:
    """Return the percentile of `score` among the training scores, or None if none are stored.

    Tied scores get their middle rank.
    """
    if model.percentiles is None:
        return None
    scores, score_indices = np.unique(np.round(model.percentiles, 12), return_inverse=True)
    ranks = np.bincount(score_indices, np.arange(101)) / np.bincount(score_indices)
    return float(np.interp(round(score, 12), scores, ranks, left=0, right=100))


def is_borderline(model: Model, score: float) -> bool:
    """Return whether `score` is too close to one of the model's cut-offs to assign a group.

    Args:
        model: The model. If its cut-off is a quantile of the training scores, the borderline
            interval is that quantile's 95% confidence interval (normal approximation to the
            binomial), and at least 5 percentiles on each side. Otherwise it has a fixed width.
        score: A patient's score.

    Returns:
        False if the model has no cut-off, or assigns its groups by rules.
    """
    if model.rule_predictor:
        return False
    return any(_is_near_cut_off(model, score, cut_off) for cut_off in model.cut_offs)


def _is_near_cut_off(model: Model, score: float, cut_off: float) -> bool:
    percentile, cut_off_percentile = (compute_percentile(model, s) for s in (score, cut_off))
    rule = model.recipe.risk_groups
    is_stated = bool(rule.probabilities) if rule else model.recipe.cut_off == "half"
    if percentile is None or cut_off_percentile is None or is_stated:
        margin = _LOG_HAZARD_MARGIN if model.recipe.is_survival else _LOG_ODDS_MARGIN
        return abs(score - cut_off) <= margin
    patient_count = model.validations[0].distinct_patients or model.validations[0].patients
    variance = cut_off_percentile * (100 - cut_off_percentile) / patient_count
    margin = max(Z_95 * sqrt(variance), _MIN_PERCENTILE_MARGIN)
    return abs(percentile - cut_off_percentile) <= margin


def format_group(model: Model, group: str) -> str:
    """Name a risk group relative to the model's cohort.

    Args:
        model: The model whose cut-off defines the groups.
        group: One of `model.group_names`.

    Returns:
        For example `"lower-risk half"` if the cut-off splits the training patients evenly, and
        `"lower-risk group"` or `"intermediate-risk group"` otherwise.
    """
    is_half = False
    rule = model.recipe.risk_groups
    is_median = rule.quantiles == [0.5] if rule else model.recipe.cut_off == "median"
    if model.percentiles and model.cut_off is not None and is_median:
        # Tied scores can put most patients on one side of their median.
        high_fraction = is_high(np.array(model.percentiles), model.cut_off).mean()
        is_half = abs(high_fraction - 0.5) <= 0.05
    return f"{_GROUP_ADJECTIVES.get(group, group)}-risk {'half' if is_half else 'group'}"
