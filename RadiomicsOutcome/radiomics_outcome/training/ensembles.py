"""Ensembles: one model that averages the predictions of several."""

from collections.abc import Callable, Sequence
from itertools import combinations

import numpy as np

from .. import __version__
from ..core.errors import InputError, format_list
from ..core.parameters import format_parameter
from ..metrics.outcome import OutcomeColumns
from ..metrics.survival_curves import evaluate_hazard
from ..model.group_rule import GroupRule
from ..model.inputs import Input, Term
from ..model.model import BaselineSurvival, Model, ModelCard
from ..model.predictors import MeanPredictor
from ..model.recipe import Recipe


def build_ensemble(name: str, members: Sequence[Model], card: ModelCard) -> Model:
    """Build a model that averages `members`.

    Binary models are averaged by their probabilities, with the cut-off at 0.5, as in Huynh et al.
    Cox models are averaged by their scores, cut-offs and log baseline hazards, which gives a Cox
    model again.

    Args:
        name: The ensemble's name.
        members: 2 to 20 models of the same outcome, with different names.
        card: Fields that override those inherited from the members' cards.

    Raises:
        InputError: The members cannot be averaged.
    """
    first_member = members[0]
    names = [member.name for member in members]
    if not 2 <= len(members) <= 20 or len(set(names)) < len(names):
        raise InputError(
            f"An ensemble takes 2 to 20 models of different names, not {format_list(names)}."
        )
    if nested := next((member for member in members if member.members), None):
        raise InputError(f"{nested.name} is an ensemble itself; give its members instead.")
    for pair in combinations(members, 2):
        _require_compatible(*pair)
    is_survival = first_member.recipe.is_survival
    rule, cut_offs = _average_cut_offs(members)
    inherited_fields = {
        "summary": f"The mean of {'; '.join(member.title for member in members)}.",
        "event": max(member.card.event for member in members),
        "time_origin": max(member.card.time_origin for member in members),
        "data": " ".join(dict.fromkeys(member.card.data for member in members)).strip(),
        "licence": " ".join(dict.fromkeys(member.card.licence for member in members)).strip(),
    }
    limits = [
        limit for source in (card, *(member.card for member in members)) for limit in source.limits
    ]
    simulated = card.simulated or any(member.card.simulated for member in members)
    clinical_inputs = {
        model_input.name: model_input
        for member in members
        for model_input in (*member.compared, *member.entered_inputs)
        if model_input.clinical and not model_input.harmonises
    }
    explicit_fields = card.model_dump(exclude_defaults=True)
    return Model(
        name=name,
        written_by=f"radiomics-outcome {__version__}",
        card=ModelCard(
            **inherited_fields
            | explicit_fields
            | {"limits": [*dict.fromkeys(limits)], "simulated": simulated}
        ),
        recipe=Recipe(
            name="ensemble", learner="cox" if is_survival else "logistic", risk_groups=rule
        ),
        origin="averaged",
        outcome=_get_common_outcome(members),
        members=list(members),
        compared=list(clinical_inputs.values()),
        protocol=next((member.protocol for member in members if member.protocol), None),
        region_kinds={
            key: kinds for member in members for key, kinds in member.region_kinds.items()
        },
        inputs=[Input(name=member.name) for member in members],
        terms=[
            Term(
                input=member.name,
                centre=member.percentiles[50] if member.percentiles else 0,
                scale=1,
            )
            for member in members
        ],
        predictor=MeanPredictor(),
        survival=_average_baselines([member.survival for member in members]),
        deadline=first_member.deadline,
        competing=first_member.competing,
        cut_off=cut_offs[-1] if cut_offs else None,
        lower_cut_offs=cut_offs[:-1],
    )


def get_training_outcome(model: Model, status_column: str) -> OutcomeColumns | None:
    """Return the training outcome from which a validation inherits its event value.

    Args:
        model: The model. An ensemble's outcome is that of its members.
        status_column: The event or label column of the validation table. Members that were
            trained on a column of this name take precedence.

    Returns:
        None if no outcome is recorded.

    Raises:
        InputError: The members were trained on different event values.
    """
    members = [member for member in model.members or [model] if member.outcome]
    same_column = [m for m in members if m.outcome and m.outcome.status_column == status_column]
    members = same_column or members
    if len({*map(_get_event_value, members)}) > 1:
        values = format_list(f"{member.name}: {_get_event_value(member)}" for member in members)
        raise InputError(
            f"The members of {model.name} differ in the value that means the event ({values}); "
            f"state that of '{status_column}' with {format_parameter('event_value')}."
        )
    return members[0].outcome if members else None


def _average_cut_offs(members: Sequence[Model]) -> tuple[GroupRule | None, list[float]]:
    """Return the ensemble's cut-offs, with the members' rule if it holds for the ensemble too.

    Stated probabilities hold, because log baseline hazards are averaged as the scores are. The mean
    of the members' quantiles is not a quantile of the mean score.
    """
    rules = [member.recipe.risk_groups for member in members]
    is_shared = all(rule == rules[0] for rule in rules)
    rule = rules[0] if is_shared and rules[0] and rules[0].probabilities else None
    if not (members[0].recipe.is_survival or rule):
        return None, [0]
    if not all(member.cut_offs for member in members):
        return None, []
    if not is_shared or len({len(member.cut_offs) for member in members}) > 1:
        raise InputError(
            f"{format_list(member.name for member in members)} cannot be averaged: they differ in "
            f"their risk groups; train them with the same {format_parameter('risk_groups')}."
        )
    return rule, np.mean([member.cut_offs for member in members], axis=0).tolist()


def _get_event_value(model: Model) -> str | None:
    if model.outcome is None:
        return None
    return " or ".join(sorted(model.outcome.assigned_coding.event)) or "1"


def _get_common_outcome(members: Sequence[Model]) -> OutcomeColumns | None:
    """Return the first recorded outcome if all of them share a status column and event value."""
    outcomes = {
        (member.outcome.status_column, _get_event_value(member)): member.outcome
        for member in reversed(members)
        if member.outcome
    }
    return next(iter(outcomes.values())) if len(outcomes) == 1 else None


def _require_compatible(first: Model, second: Model) -> None:
    def has_conflict(get_value: Callable[[Model], object]) -> bool:
        """Return whether both models state the value and it differs."""
        return bool(
            get_value(first) and get_value(second) and get_value(first) != get_value(second)
        )

    def get_outcome_columns(model: Model) -> list[str] | None:
        return model.outcome.column_names if model.outcome else None

    first_inputs = {model_input.name: model_input for model_input in first.entered_inputs}
    both_name_event = first.card.event and second.card.event
    no_common_horizon = has_conflict(lambda m: m.horizons) and {*first.horizons}.isdisjoint(
        second.horizons
    )
    differences = {
        "kind of outcome": first.recipe.is_survival != second.recipe.is_survival,
        "horizon": first.deadline != second.deadline or no_common_horizon,
        "unit of time": has_conflict(lambda model: model.time_unit),
        "origin of time": has_conflict(lambda model: model.card.time_origin.casefold()),
        "competing event": first.competing != second.competing,
        "event": has_conflict(lambda model: model.card.event.casefold()),
        "outcome's columns, and their cards name no common event": has_conflict(get_outcome_columns)
        and not both_name_event,
        "value that means the event": has_conflict(_get_event_value)
        and not has_conflict(get_outcome_columns),
        "unit of a clinical input": any(
            first_inputs.get(model_input.name, model_input).unit != model_input.unit
            for model_input in second.entered_inputs
        ),
    }
    if difference := next((name for name, differs in differences.items() if differs), None):
        raise InputError(
            f"{first.name} and {second.name} cannot be averaged: they differ in the {difference}."
        )


def _average_baselines(baselines: Sequence[BaselineSurvival | None]) -> BaselineSurvival | None:
    """Return the geometric mean of the cumulative hazards, or None if a member has none."""
    present_baselines = list(filter(None, baselines))
    if len(present_baselines) < len(baselines):
        return None
    end_time = min(baseline.times[-1] for baseline in present_baselines)
    times = sorted(
        {time for baseline in present_baselines for time in baseline.times if time <= end_time}
    )
    hazards = [
        evaluate_hazard(baseline.times, baseline.cumulative_hazard, times)
        for baseline in present_baselines
    ]
    return BaselineSurvival(
        time_unit=present_baselines[0].time_unit,
        times=times,
        cumulative_hazard=(np.prod(hazards, axis=0) ** (1 / len(present_baselines))).tolist(),
        horizons=[
            h
            for h in present_baselines[0].horizons
            if all(h in other.horizons for other in present_baselines)
        ],
    )
