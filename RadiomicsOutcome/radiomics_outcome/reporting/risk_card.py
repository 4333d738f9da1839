"""One patient's result as text and bars, shared by the panel and the printed report."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..core.errors import format_list
from ..features.labels import format_input_label
from ..model.model import Model
from ..model.prediction import Prediction, compute_contributions
from ..model.risk_groups import assign_group, compute_percentile, format_group, is_borderline
from .formatting import (
    format_horizon_label,
    format_interval,
    format_probability,
)
from .plots import COLOURS

_MAX_NAMED_BARS = 6


@dataclass(frozen=True)
class ContributionBar:
    """An input's contribution. `length` is relative to the longest bar, from -1 to 1."""

    label: str
    contribution: float
    length: float
    colour: str


@dataclass(frozen=True)
class GroupDisplay:
    """The text of a patient's risk group, and the colour behind it."""

    label: str
    colour: str


@dataclass(frozen=True)
class RiskCard:
    """`headline` is a probability if the model gives any, and else the score.

    `group` has no label if the model has no cut-off. `unstable_group` replaces it once a small
    change of the contours is found to change the group. `intervals` has the confidence interval
    of each of `probabilities`, and `headline_interval` that of `headline`; each may be empty.
    """

    model: str
    headline: str
    group: GroupDisplay
    unstable_group: GroupDisplay
    standing: str
    score: str
    probabilities: list[tuple[str, str]]
    bars: list[ContributionBar]
    warnings: list[str]
    intervals: list[str]
    headline_interval: str


@dataclass(frozen=True)
class ContourStability:
    """A score's sensitivity to the contours, and whether a perturbation changes the risk group."""

    text: str
    group_changes: bool


def build_risk_card(model: Model, prediction: Prediction) -> RiskCard:
    """Format `prediction`, which `model` made, for display."""
    score_scale = "log hazard ratio" if model.recipe.is_survival else "log odds"
    cut_off_text = ", and ".join(
        f"the {format_group(model, group)} is above {cut_off:+.3f}"
        for group, cut_off in zip(model.group_names[1:], model.cut_offs)
    )
    if model.rule_predictor:
        cut_off_text = "its groups are assigned by rules"
    probabilities = [
        (format_horizon_label(model, horizon), format_probability(probability))
        for horizon, probability in prediction.probabilities.items()
    ]
    intervals = [format_interval(prediction.intervals.get(h)) for h in prediction.probabilities]
    # The second of the default horizons is two years.
    headline = (
        ": ".join(probabilities[:2][-1]) if probabilities else f"Score {prediction.score:+.4g}"
    )
    return RiskCard(
        model.title,
        f"{headline} (simulated)" if model.card.simulated else headline,
        get_group_display(model, prediction),
        get_group_display(model, prediction, is_unstable=True),
        format_percentile(prediction.percentile),
        f"Score {prediction.score:+.3f} ({score_scale}); {cut_off_text or 'it has no cut-off'}.",
        probabilities,
        _build_bars(model, compute_contributions(model, prediction)),
        prediction.warnings,
        intervals,
        intervals[:2][-1] if intervals else "",
    )


def get_group_display(
    model: Model, prediction: Prediction, is_unstable: bool = False
) -> GroupDisplay:
    """Choose the label and colour of a patient's risk group.

    Args:
        model: The model that made `prediction`.
        prediction: The patient's result.
        is_unstable: Whether a small change of the contours changes the group.

    Returns:
        A neutral colour if the patient is borderline, or if the model has no groups.
    """
    if prediction.group is None:
        return GroupDisplay("", COLOURS["ungrouped"])
    if is_unstable or is_borderline(model, prediction.score):
        return GroupDisplay("Borderline between the risk groups", COLOURS["ungrouped"])
    label = format_group(model, prediction.group).capitalize()
    return GroupDisplay(label, COLOURS[prediction.group])


def format_percentile(percentile: float | None) -> str:
    """Format a patient's `percentile` among the training scores, or say that there is none."""
    if percentile is None:
        return "no reference cohort"
    return f"{_format_ordinal(percentile)} percentile of the training cohort"


def describe_contour_stability(
    model: Model, score: float, perturbed_scores: Mapping[str, float | None]
) -> ContourStability:
    """Describe how far the score moves when the contours are perturbed.

    Args:
        model: The model.
        score: The score with the original contours.
        perturbed_scores: The score after each perturbation, or None where scoring failed.
    """
    scores = {name: value for name, value in perturbed_scores.items() if value is not None}
    if not scores:
        return ContourStability(
            "The region is too small to be scored after a change of 1 to 2 mm.", False
        )
    extremes = min(score, *scores.values()), max(score, *scores.values())
    span = f"{extremes[0]:+.2f} to {extremes[1]:+.2f}"
    text = "If the contour grows, shrinks or shifts by 1 to 2 mm, the "
    if model.percentiles:
        low, high = (_format_ordinal(compute_percentile(model, value) or 0) for value in extremes)
        movement = f"stays at the {low}" if low == high else f"moves from the {low} to the {high}"
        text += f"risk {movement} percentile (score {span})."
    else:
        text += f"score ranges from {span}."
    group = assign_group(model, score)
    group_changes = [name for name, value in scores.items() if assign_group(model, value) != group]
    if group_changes:
        text += f" The risk group changes when the contour is {format_list(group_changes, 3)}."
    elif model.cut_off is not None:
        text += " The risk group does not change."
    if unscored := [name for name in perturbed_scores if name not in scores]:
        text += f" The contour cannot be scored when {format_list(unscored, 3)}."
    return ContourStability(text, bool(group_changes))


def _build_bars(model: Model, contributions: Mapping[str, float]) -> list[ContributionBar]:
    labels = {source.name: source.label for source in model.inputs}
    ranked = sorted(contributions.items(), key=lambda item: -abs(item[1]))
    entries = [
        (labels[name] or format_input_label(name), value)
        for name, value in ranked[: _MAX_NAMED_BARS + 1]
    ]
    if len(ranked) > len(entries):
        entries[-1] = (
            f"{len(ranked) - _MAX_NAMED_BARS} other inputs",
            sum(value for _, value in ranked[_MAX_NAMED_BARS:]),
        )
    max_magnitude = max(abs(value) for _, value in entries) or 1
    return [
        ContributionBar(
            label, value, value / max_magnitude, COLOURS["high" if value > 0 else "low"]
        )
        for label, value in entries
    ]


def _format_ordinal(percentile: float) -> str:
    rank = round(percentile)
    return f"{rank}{'th' if 10 < rank < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(rank % 10, 'th')}"
