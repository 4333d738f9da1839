"""Scoring the same external patients with several frozen models."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, format_list
from ...core.parameters import format_parameter
from ...metrics.time_units import UNITS_PER_YEAR, TimeUnit
from ...model.model import Model
from ...model.prediction import Prediction
from ...reporting.comparison import ComparisonResult
from ...reporting.formatting import UNCHECKED_OVERLAP
from ...training.evaluation import FoldPrediction
from ...training.external_validation import ValidationCohort
from ...training.model_builder import check_horizon_support
from ...training.prediction_tables import NamedPredictions
from ..execution.batches import BatchResult
from ..execution.patient_source import PatientSource
from ..execution.runner import ExecutionOptions
from ..prediction.scoring import list_protocol_warnings
from .comparison import build_comparison_result, require_same_outcomes
from .runs import ProtocolSources, load_optional_protocol, load_validation_tables, predict_patients
from .validate import ValidationConfig, parse_validation_cohort


def compare_frozen_models(
    candidates: Mapping[str, tuple[Model, ValidationConfig]],
    patients: PatientSource,
    protocols: ProtocolSources,
    *,
    horizon: float | None,
    reference: str | None,
    options: ExecutionOptions,
    cache_anchor: Path | None,
) -> ComparisonResult:
    """Compare frozen models on the patients whom all can score, and none was trained on.

    Args:
        candidates: Each model, and the roles of the columns for it, by name.
        patients: A feature table or a cohort.
        protocols: The protocol of a feature table or a model that records none.
        horizon: The time at which the AUC is compared, in the unit of the time column. By default
            it is the classifiers' own horizon; without a classifier, the C-index is compared.
        reference: The name with which all others are compared; by default, every pair is.
        options: How a cohort is processed.
        cache_anchor: The path beside which the patients' results are cached.

    Raises:
        InputError: The models differ in their outcome, or as for an external validation.
    """
    protocol = load_optional_protocol(protocols)
    for model, config in candidates.values():
        tables = load_validation_tables(patients, model, config)
    columns = config.outcome_columns
    time_units = {config.outcome_columns.time_unit for _, config in candidates.values()}
    if columns.time and len(time_units) > 1:
        raise InputError(
            f"The models' times are in {format_list(sorted(time_units))}; state the unit of "
            f"'{columns.time}' with {format_parameter('time_unit')}."
        )
    if horizon is not None and not (columns.time and horizon > 0):
        raise InputError(
            f"{format_parameter('horizon')} must be positive and goes with "
            f"{format_parameter('time')}, got {horizon:g}; correct it or leave it out."
        )

    models: dict[str, Model] = {}
    batches: dict[str, BatchResult[Prediction]] = {}
    cohorts: dict[str, ValidationCohort] = {}
    for index, (name, (model, config)) in enumerate(candidates.items(), 1):
        # A cache keeps the results of one model only.
        anchor = cache_anchor and cache_anchor.with_name(f"{cache_anchor.name}-{index}")
        with _name_errors(name):
            models[name], batches[name], _ = predict_patients(
                patients, model, protocol, options, config.harmonise, anchor
            )
            cohorts[name] = parse_validation_cohort(models[name], batches[name], tables, config)
    notes = _collect_notes(models, cohorts)
    if patients.features:
        protocol_tables = patients.load_tables(protocol)
        for name, model in models.items():
            notes += [f"{name}: {text}" for text in list_protocol_warnings(model, protocol_tables)]
    exclusions = {key: text for c in cohorts.values() for key, text in c.exclusions.items()}
    shared_ids = sorted(set.intersection(*({*c.patient_ids} for c in cohorts.values())))
    if not shared_ids:
        raise InputError("No patient can be scored by every model; validate each model alone.")
    shared_tables = tables.select_patients(shared_ids, "")
    for name, (_, config) in candidates.items():
        if cohorts[name].patient_ids != shared_ids:
            batch = BatchResult({key: batches[name].results[key] for key in shared_ids}, {})
            cohorts[name] = parse_validation_cohort(models[name], batch, shared_tables, config)
    require_same_outcomes({name: cohort.outcome for name, cohort in cohorts.items()})

    cohort = _select_horizon(cohorts, horizon, columns.time_unit)
    is_checked = all(model.can_check_overlap for model in models.values())
    result = build_comparison_result(
        replace(cohort, exclusions=exclusions),
        [_get_predictions(name, model, cohorts[name]) for name, model in models.items()],
        reference,
        "external validation" if is_checked else "presumed external validation",
        cohort.time_unit,
        notes,
    )
    if columns.event_value is None and all(c.high < 0.5 for c in result.concordances.values()):
        raise InputError(
            f"Every model is worse than chance here, so '{columns.status_column}' is probably "
            "coded the other way round; state the value that means the event with "
            f"{format_parameter('event_value')}."
        )
    return result


@contextmanager
def _name_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if name in str(error):
            raise
        raise InputError(f"{name}: {error}") from None


def _collect_notes(
    models: Mapping[str, Model], cohorts: Mapping[str, ValidationCohort]
) -> list[str]:
    notes = [f"{name}: {note}" for name, cohort in cohorts.items() for note in cohort.notes]
    if names := [name for name, model in models.items() if not model.can_check_overlap]:
        notes.append(f"{', '.join(names)}: {UNCHECKED_OVERLAP}")
    if names := [name for name, model in models.items() if model.card.simulated]:
        notes.append(f"Trained on simulated patients: {', '.join(names)}.")
    return notes


def _select_horizon(
    cohorts: Mapping[str, ValidationCohort], horizon: float | None, time_unit: TimeUnit
) -> ValidationCohort:
    """Return a cohort whose outcome has the horizon of the comparison, in its own time unit."""
    cohort = max(cohorts.values(), key=lambda cohort: cohort.outcome.horizon is not None)
    if horizon and cohort.time_unit:
        horizon = horizon * UNITS_PER_YEAR[cohort.time_unit] / UNITS_PER_YEAR[time_unit]
        check_horizon_support(cohort.outcome, horizon, cohort.time_unit)
        return replace(cohort, outcome=replace(cohort.outcome, horizon=horizon))
    horizon_years = {
        name: round(c.outcome.horizon / UNITS_PER_YEAR[c.time_unit], 6)
        for name, c in cohorts.items()
        if c.outcome.horizon and c.time_unit
    }
    if len({*horizon_years.values()}) > 1:
        raise InputError(
            f"{format_list(horizon_years)} predict the event by different times; state the time "
            f"at which to compare them with {format_parameter('horizon')}."
        )
    return cohort


def _get_predictions(name: str, model: Model, cohort: ValidationCohort) -> NamedPredictions:
    hazard = (model.survival.times, model.survival.cumulative_hazard) if model.survival else None
    fold = FoldPrediction(np.arange(len(cohort.scores)), cohort.scores, model.cut_off or 0, hazard)
    return NamedPredictions(name, [fold], dict(zip(model.probability_names, model.horizons)))
