"""Refitting a frozen model's baseline hazard or intercept, and its slope, for another hospital."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..core.parameters import format_parameter
from ..estimators.folds import create_stratified_folds
from ..metrics.calibration_fit import fit_calibration_line
from ..metrics.hazard_ratio import estimate_hazard_ratio
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import estimate_baseline_hazard
from ..model.calibration import Recalibration, ScoreTransform
from ..model.fingerprints import compute_fingerprints
from ..model.model import BaselineSurvival, Model
from ..model.validation import Validation
from .cross_validation import require_sample_size
from .diagnostics import compute_diagnostics
from .evaluation import FoldPrediction, build_plot_fields
from .external_calibration import add_calibration
from .external_validation import ValidationCohort
from .model_builder import check_horizon_support, list_default_horizons

_FOLD_COUNT = 10
# The usual minimum for estimating calibration precisely, in each outcome class.
MIN_RECOMMENDED_EVENTS = 100


@dataclass(frozen=True, eq=False)
class _RecalibrationFit:
    """The new score is `intercept + slope * score`. A survival model also gets a new hazard."""

    intercept: float
    slope: float
    baseline_hazard: tuple[FloatArray, FloatArray] | None

    def transform(self, scores: Any) -> FloatArray:
        return self.intercept + self.slope * np.asarray(scores, np.float64)


def recalibrate_model(
    model: Model, cohort: ValidationCohort, cohort_name: str, refit_slope: bool
) -> Model:
    """Return `model` recalibrated to `cohort`, with a cross-validation of that recalibration.

    Args:
        model: The frozen model. Its last validation must be the external one on `cohort`.
        cohort: The new hospital's patients, with the frozen model's scores.
        cohort_name: The name by which the card refers to them.
        refit_slope: Whether the score is rescaled too.

    Raises:
        InputError: There are too few patients or events, the follow-up supports none of the
            model's horizons, or the slope is not positive.
    """
    outcome, scores = cohort.outcome, cohort.scores
    try:
        require_sample_size(outcome, model.recipe.baseline_recipe)
    except InputError as error:
        raise InputError(f"The model cannot be recalibrated. {error}") from None
    fit = _fit_recalibration(outcome, scores, model.recipe.is_survival, refit_slope)
    if fit is None:
        raise InputError(
            f"The score of {model.name} has no finite positive slope in these patients; refit "
            f"only its {_get_refitted_part(model)}, with {format_parameter('recalibrate')}."
        )
    survival = _build_survival(model, fit, cohort)
    if survival and (rule := model.recipe.risk_groups):
        check_horizon_support(outcome, rule.horizon, survival.time_unit)
    *lower_cut_offs, cut_off = _compute_cut_offs(model, fit)
    record = Recalibration(
        patients=len(outcome),
        events=model.validations[-1].events,
        slope=fit.slope if refit_slope else None,
        percentiles=np.percentile(fit.transform(scores), np.arange(101)).tolist(),
        fingerprints=[
            *(model.recalibration.fingerprints if model.recalibration else ()),
            *compute_fingerprints(model.inputs, cohort.model_inputs.raw),
        ],
    )
    limits = [*model.card.limits, *_describe_recalibration(model, record, survival, cohort_name)]
    fields = {name: getattr(model, name) for name in Model.model_fields} | {
        **_transform_scores(model, fit),
        "card": model.card.model_copy(update={"limits": limits}),
        "survival": survival,
        "competing": outcome.competing is not None,
        "cut_off": cut_off,
        "lower_cut_offs": lower_cut_offs,
        "intervals": None,
        "recalibration": record,
    }
    # Unlike `model_copy`, the constructor does not keep cached coefficients.
    recalibrated = Model(**fields)
    validations = [v.model_copy(update={"calibration_curves": []}) for v in model.validations]
    validations.append(_cross_validate(model, recalibrated, cohort, cohort_name, refit_slope))
    return recalibrated.model_copy(update={"validations": validations})


def _fit_recalibration(
    outcome: Outcome, scores: FloatArray, is_survival: bool, refit_slope: bool
) -> _RecalibrationFit | None:
    """Return None if the slope is refitted and is not finite and positive."""
    if not is_survival:
        line = fit_calibration_line(binarise_at_horizon(outcome), scores, "logit", refit_slope)
        return _RecalibrationFit(*line, None) if line and line[1] > 0 else None
    slope = 1.0
    if refit_slope:
        scale = float(scores.std()) or 1
        hazard_ratio = estimate_hazard_ratio(outcome, scores / scale)
        if hazard_ratio is None or hazard_ratio.value <= 1:
            return None
        slope = float(np.log(hazard_ratio.value)) / scale
    return _RecalibrationFit(0, slope, estimate_baseline_hazard(outcome, slope * scores))


def _build_survival(
    model: Model, fit: _RecalibrationFit, cohort: ValidationCohort
) -> BaselineSurvival | None:
    """Return the new baseline, with those of the model's horizons that the new follow-up supports."""
    if fit.baseline_hazard is None:
        return None
    assert cohort.time_unit
    times, cumulative_hazard = fit.baseline_hazard
    candidates = [time for time in model.horizons if time] or list_default_horizons(
        cohort.time_unit
    )
    first_event_time = times[cumulative_hazard > 0].min(initial=np.inf)
    horizons = [time for time in candidates if first_event_time <= time <= times[-1]]
    if not horizons:
        raise InputError(
            f"The model cannot be recalibrated, because these patients' events and follow-up "
            f"support none of its horizons ({', '.join(f'{time:g}' for time in candidates)} "
            f"{cohort.time_unit}); give patients with longer follow-up."
        )
    return BaselineSurvival(
        time_unit=cohort.time_unit,
        times=times.tolist(),
        cumulative_hazard=cumulative_hazard.tolist(),
        horizons=horizons,
    )


def _compute_cut_offs(model: Model, fit: _RecalibrationFit) -> list[float]:
    """A cut-off that is a stated probability keeps it. Any other keeps its patients."""
    rule = model.recipe.risk_groups
    if rule and rule.probabilities:
        return rule.compute_cut_offs([], fit.baseline_hazard)
    is_probability = model.recipe.cut_off == "half" or model.origin in ("wrapped", "averaged")
    if is_probability and not (rule or model.recipe.is_survival):
        return model.cut_offs
    return list(fit.transform(model.cut_offs).tolist())


def _transform_scores(model: Model, fit: _RecalibrationFit) -> dict[str, Any]:
    """Return the `Model` fields that compute or hold scores, on the recalibrated scale."""
    fields: dict[str, Any] = {
        name: fit.transform(percentiles).tolist()
        for name in ("percentiles", "refitted_percentiles")
        if (percentiles := getattr(model, name))
    }
    if example := model.example:
        score = float(fit.transform(example.score))
        fields["example"] = example.model_copy(update={"score": score})
    if linear := model.linear_predictor:
        coefficients = {name: fit.slope * value for name, value in linear.coefficients.items()}
        intercept = float(fit.transform(linear.intercept))
        predictor = linear.model_copy(update={"coefficients": coefficients, "intercept": intercept})
        return fields | {"predictor": predictor}
    earlier = model.score_transform or ScoreTransform()
    transform = ScoreTransform(
        intercept=float(fit.transform(earlier.intercept)), slope=fit.slope * earlier.slope
    )
    return fields | {"score_transform": transform}


def _cross_validate(
    model: Model, recalibrated: Model, cohort: ValidationCohort, cohort_name: str, refit_slope: bool
) -> Validation:
    """Predict each patient with a recalibration of `model` that was fitted without them."""
    outcome, scores, is_survival = cohort.outcome, cohort.scores, model.recipe.is_survival
    folds = []
    for train, test in create_stratified_folds(outcome, _FOLD_COUNT, 1, model.recipe.seed):
        # Where the slope cannot be refitted, a user would refit only the baseline.
        fit = _fit_recalibration(
            outcome[train], scores[train], is_survival, refit_slope
        ) or _fit_recalibration(outcome[train], scores[train], is_survival, False)
        assert fit
        *lower_cut_offs, cut_off = _compute_cut_offs(model, fit)
        fold_scores = fit.transform(scores[test])
        folds.append(
            FoldPrediction(test, fold_scores, cut_off, fit.baseline_hazard, lower_cut_offs)
        )
    external = model.validations[-1]
    validation = Validation(
        external=False,
        method=f"{len(folds)}-fold cross-validation of the recalibration on {cohort_name}",
        patients=external.patients,
        distinct_patients=external.distinct_patients,
        events=external.events,
        # An increasing transformation of the score leaves the ranking unchanged.
        concordance=external.concordance,
        time_unit=external.time_unit,
        competing=external.competing,
        **build_plot_fields(outcome, folds),
    )
    diagnostics = compute_diagnostics(recalibrated, outcome, folds, scores, {})
    return add_calibration(validation, diagnostics, outcome, folds)


def _get_refitted_part(model: Model) -> str:
    return "baseline hazard" if model.recipe.is_survival else "intercept"


def _describe_recalibration(
    model: Model, record: Recalibration, survival: BaselineSurvival | None, cohort_name: str
) -> list[str]:
    slope_text = f", and the score was multiplied by {record.slope:.3g}" if record.slope else ""
    sentences = [
        f"Recalibrated on {cohort_name} ({record.patients} patients, {record.events} events): the "
        f"{_get_refitted_part(model)} was refitted{slope_text}. Its probabilities are for that "
        "population, and have not been validated externally since. Results from before the "
        "recalibration describe the earlier probabilities."
    ]
    if record.events < MIN_RECOMMENDED_EVENTS:
        sentences.append(
            f"With fewer than {MIN_RECOMMENDED_EVENTS} events, the recalibration is imprecise."
        )
    if model.intervals:
        sentences.append("The confidence intervals from training no longer apply, and are removed.")
    if survival and (lost := [f"{h:g}" for h in model.horizons if h not in survival.horizons]):
        sentences.append(
            f"The new follow-up supports no probability at {', '.join(lost)} {survival.time_unit}."
        )
    return sentences
