"""Text about a model and its performance, shared by the panel, reports and the command line."""

from ..metrics.time_units import UNITS_PER_YEAR, TimeUnit
from ..model.group_rule import GroupRule
from ..model.model import Model
from ..model.risk_groups import format_group
from ..model.validation import Validation
from .validation_findings import (
    describe_calibration,
    describe_null_comparison,
    describe_verdict,
    format_gain,
)

RESEARCH_USE = "For research use only. Not a medical device, and not for clinical decisions."

UNCHECKED_OVERLAP = (
    "Overlap with the model's training patients cannot be checked, because the model holds no "
    "record of them. These figures are an external validation only if none of these patients was "
    "used to develop it."
)

UNVALIDATED_NOTES = {
    "typed": "Typed from a publication, and not validated here.",
    "wrapped": "An externally trained network, not validated here.",
    "averaged": "An ensemble that has not been validated as a whole.",
}


def format_duration(time: float, unit: TimeUnit) -> str:
    """Format `time`, which is in `unit`, as whole years if possible and else in `unit`."""
    years = time / UNITS_PER_YEAR[unit]
    amount, name = (years, "years") if years.is_integer() else (time, unit)
    return f"{amount:g} {name.removesuffix('s') if amount == 1 else name}"


def format_horizon_label(model: Model, horizon: float | None) -> str:
    """Name the model's event by `horizon`, such as `Death within 2 years`."""
    event = model.card.event or "event"
    unit = model.time_unit
    within = f" within {format_duration(horizon, unit)}" if unit and horizon else ""
    return f"{event[0].upper()}{event[1:]}{within}"


def format_p_value(method: str, p_value: float | None) -> str:
    """Format `p_value` after the name of its test `method`; empty if it is None."""
    if p_value is None:
        return ""
    return f"{method} p {'< 0.001' if p_value < 0.001 else f'= {p_value:.2g}'}".strip()


def format_sample_size(validation: Validation, is_simulated: bool = False) -> str:
    """Count the patients of `validation`, such as `516 cases of 337 patients` if they repeat."""
    noun = "simulated patients" if is_simulated else "patients"
    if validation.distinct_patients is None:
        return f"{validation.patients} {noun}"
    return f"{validation.patients} cases of {validation.distinct_patients} {noun}"


def describe_validation(metric: str, validation: Validation) -> list[str]:
    """State a model's performance, and compare it with chance and with the baseline models.

    Args:
        metric: `C-index` or `AUC`.
        validation: The results.

    Returns:
        One paragraph for each finding.
    """
    lines = [
        f"{metric} {validation.concordance}, by {validation.method} "
        f"({format_sample_size(validation)}, {validation.events} events)."
    ]
    if not validation.overlap_checked:
        lines.append(UNCHECKED_OVERLAP)
    if validation.concordance.high < 0.5:
        lines.append("The model is worse than chance; check which value means the event.")
    elif validation.concordance.low <= 0.5:
        lines.append("The model is not significantly better than chance.")
    # The verdict against the baseline with the most inputs comes before the partial baselines.
    combined = next((row for row in validation.comparisons if _is_combined(row.name)), None)
    additions = {}
    if reference := validation.reference:
        lines.append(describe_verdict(metric, validation, reference))
    else:
        names = (row.name for row in validation.additions)
        additions = dict(zip(names, describe_incremental_value(metric, validation)))
        lines += [additions.pop(name) for name in list(additions) if _is_combined(name)]
    for baseline in validation.comparisons:
        is_partial = reference and (reference.missing or baseline.name != reference.name)
        if is_partial and baseline.gain.high >= 0:
            lines.append(
                f"{baseline.name.capitalize()}: {baseline.concordance}. The model's gain over this "
                f"partial baseline ({format_gain(baseline.gain)}) is no measure of radiomics."
            )
            continue
        if baseline.gain.low > 0:
            verdict = "significantly better"
        elif baseline.gain.high < 0:
            verdict = "significantly worse"
        else:
            verdict = "not significantly different"
        qualifier = ""
        if combined and combined.gain.low <= 0 < baseline.gain.low:
            qualifier = f", but not than {combined.name} together"
        lines.append(
            f"{baseline.name.capitalize()}: {baseline.concordance}. "
            f"The model is {verdict} ({format_gain(baseline.gain)}){qualifier}."
        )
    return [*lines, *additions.values(), *describe_probabilities(validation)]


def _is_combined(baseline_name: str) -> bool:
    return baseline_name.endswith(" and clinical inputs")


def describe_probabilities(validation: Validation, prefix: str = "") -> list[str]:
    """State the calibration at the middle horizon, and wherever the null model is more accurate.

    Each sentence starts with `prefix`, if there is one, and its horizon.
    """
    lines, unit = [], validation.time_unit
    for index, calibration in enumerate(validation.calibration):
        time = calibration.horizon
        label = f"At {format_duration(time, unit)}" if time and unit else "Overall"
        label = f"{prefix}, {label.lower()}" if prefix else label
        is_middle = index == (len(validation.calibration) - 1) // 2
        if is_middle:
            lines.append(describe_calibration(calibration, label))
        if is_middle or calibration.brier_difference.value > 0:
            lines.append(describe_null_comparison(calibration, label))
    return lines


def describe_incremental_value(metric: str, validation: Validation) -> list[str]:
    """State for each baseline model whether adding radiomics, or the model's score, improves it."""
    subject = "The model's score" if validation.external else "Radiomics"
    lines = []
    for addition in validation.additions:
        verdict = "significant" if addition.gain.low > 0 else "no significant"
        combined_value = addition.concordance.value
        lines.append(
            f"{subject} has {verdict} incremental value over "
            f"{addition.name.removesuffix(' alone')}: {metric} {combined_value:.3f} combined, "
            f"against {combined_value - addition.gain.value:.3f} in the same folds "
            f"({format_gain(addition.gain)})."
        )
    return lines


def format_probability(probability: float) -> str:
    """Format `probability` as a whole percentage that is never 0% or 100%."""
    if probability < 0.005:
        return "under 1%"
    return "over 99%" if probability > 0.995 else f"{probability:.0%}"


def format_interval(interval: tuple[float, float] | None) -> str:
    """Format a probability's confidence interval, such as `95% CI 31% to 48%`; empty for None."""
    if interval is None:
        return ""
    low, high = map(format_probability, interval)
    return f"95% CI {low}" if low == high else f"95% CI {low} to {high}"


def describe_group_rule(model: Model, rule: GroupRule) -> str:
    """Name the thresholds of `rule`, such as `predicted probabilities of 10% and 30%`."""
    *lower, highest = (f"{100 * value:.3g}%" for value in rule.quantiles or rule.probabilities)
    thresholds = f"{', '.join(lower)} and {highest}" if lower else highest
    if rule.quantiles:
        return f"the {thresholds} quantile{'s' if lower else ''} of the training scores"
    subject = "predicted probabilities" if lower else "a predicted probability"
    unit = model.time_unit
    within = f" within {format_duration(rule.horizon, unit)}" if unit and rule.horizon else ""
    return f"{subject} of {thresholds}{within}"


def _describe_groups(model: Model) -> str:
    if model.cut_off is None:
        return ""
    if rule := model.recipe.risk_groups:
        return (
            f"There are {len(model.group_names)} risk groups, divided at "
            f"{describe_group_rule(model, rule)}. A patient in the {format_group(model, 'low')} "
            "can still have the event. A score near a cut-off is shown as borderline."
        )
    if model.rule_predictor:
        return f"There are {len(model.group_names)} risk groups, which are assigned by rules."
    if model.lower_cut_offs:
        return f"There are {len(model.group_names)} risk groups."
    cohort = "its training cohort" if model.percentiles else "its cut-off"
    return (
        f"The {format_group(model, 'low')} and the {format_group(model, 'high')} are relative to "
        f"{cohort}: a patient in the first can still have a high probability of the event. "
        "A score near the cut-off is shown as borderline."
    )


def _describe_outcome(model: Model) -> list[str]:
    card = model.card
    lines = []
    if card.event or model.deadline or model.competing:
        text = format_horizon_label(model, model.deadline.time if model.deadline else None)
        if card.time_origin:
            text += f", timed from {card.time_origin}"
        if model.competing:
            text += ", with a competing event"
        lines.append(f"{text}.")
    if model.outcome and not card.event:
        event_values = " or ".join(model.outcome.assigned_coding.event) or "1"
        lines.append(f"Trained on {model.outcome.status_column} = {event_values}.")
    return lines


def _describe_performance(model: Model) -> list[str]:
    lines = [
        line
        for validation in model.validations
        for line in describe_validation(model.metric, validation)
    ]
    return [*lines, *model.card.performance] or [UNVALIDATED_NOTES[model.origin]]


def build_card_sections(model: Model) -> list[tuple[str, list[str]]]:
    """Return the model card as `(heading, paragraphs)` pairs, without the empty sections."""
    card = model.card
    simulated_note = "Trained on simulated data: it does not apply to real patients."
    sections = [
        ("Summary", [simulated_note if card.simulated else "", card.summary]),
        ("Outcome", _describe_outcome(model)),
        ("Population", [card.population]),
        ("Risk groups", [_describe_groups(model)]),
        ("Performance", _describe_performance(model)),
        ("Limits", card.limits),
        ("Data", [card.data, card.licence]),
    ]
    return [(heading, list(filter(None, lines))) for heading, lines in sections if any(lines)]
