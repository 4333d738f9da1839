"""Conversion of a fitted pipeline to the stored fields of a `Model`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..core.errors import InputError
from ..metrics.outcome import Outcome, OutcomeColumns
from ..metrics.survival_curves import MIN_PATIENTS_AT_RISK, estimate_baseline_hazard
from ..metrics.time_units import UNITS_PER_YEAR, TimeUnit
from ..model.crops import Crop
from ..model.external_networks import build_network_fields
from ..model.model import BaselineSurvival, Model, ModelCard, PredictionHorizon, WorkedExample
from ..model.predictors import GraphPredictor, ImageNetwork, OnnxGraph, pool_log_odds
from ..model.recipe import Recipe
from .intervals import build_interval_model
from .pipeline import FittedPipeline, TrainingData, fit_pipeline

_DEFAULT_HORIZON_YEARS = (1, 2, 3, 5)


def list_default_horizons(unit: TimeUnit) -> list[float]:
    """Return the times, in `unit`, at which a survival model gives probabilities by default."""
    return [years * UNITS_PER_YEAR[unit] for years in _DEFAULT_HORIZON_YEARS]


def check_horizon_support(outcome: Outcome, horizon: float | None, unit: str) -> None:
    """Raise InputError if `horizon`, in `unit`, is past the follow-up or before the first event."""
    if not horizon or outcome.time is None:
        return
    max_horizon = np.sort(outcome.time)[-MIN_PATIENTS_AT_RISK:][0]
    if horizon > max_horizon:
        raise InputError(
            f"Fewer than {MIN_PATIENTS_AT_RISK} patients are followed past {max_horizon:g} "
            f"{unit}, so a horizon of {horizon:g} has no support."
        )
    if not (outcome.event & (outcome.time <= horizon)).any():
        raise InputError(
            f"No patient has the event within {horizon:g} {unit}; give the horizon in {unit}."
        )


def select_horizons(outcome: Outcome, columns: OutcomeColumns) -> list[float]:
    """Return the stated horizon, or else the default ones that the follow-up supports."""
    if columns.horizon:
        return [columns.horizon]
    supported_times, _ = estimate_baseline_hazard(outcome, np.zeros(len(outcome)))
    horizons = list_default_horizons(columns.time_unit)
    return [horizon for horizon in horizons if horizon <= supported_times[-1]]


def estimate_cut_offs(
    pipeline: FittedPipeline, recipe: Recipe, baseline_hazard: tuple[ArrayLike, ArrayLike] | None
) -> list[float]:
    """Return the scores between the risk groups, in increasing order.

    Args:
        pipeline: The fit to a fold's training rows, or to the whole cohort.
        recipe: Its `risk_groups`, if it has any, replace the pipeline's single cut-off.
        baseline_hazard: A survival model's times and cumulative hazard, from the same rows.
    """
    if recipe.risk_groups is None:
        return [pipeline.cut_off]
    cut_offs = recipe.risk_groups.compute_cut_offs(pipeline.training_scores, baseline_hazard)
    return [pipeline.estimator.adjust_cut_off(cut_off) for cut_off in cut_offs]


def build_model_fields(
    pipeline: FittedPipeline, data: TrainingData, recipe: Recipe, columns: OutcomeColumns
) -> dict[str, Any]:
    """Return the keyword arguments of `Model` that the fit determines.

    Args:
        pipeline: The fit to the whole cohort.
        data: The patients and inputs that `pipeline` was fitted to.
        recipe: The recipe that it was fitted with.
        columns: The outcome's columns, time unit and horizon.
    """
    settings = {key: value for key, value in pipeline.settings.items() if value is not None}
    if recipe.crop:
        fields = _build_image_fields(pipeline, recipe.crop)
    else:
        fields = _build_table_fields(pipeline, data)
    survival, horizon = None, None
    if recipe.is_survival:
        survival = _build_baseline_survival(data.outcome, pipeline, columns)
    elif columns.horizon:
        horizon = PredictionHorizon(time=columns.horizon, time_unit=columns.time_unit)
    *lower_cut_offs, cut_off = estimate_cut_offs(
        pipeline, recipe, (survival.times, survival.cumulative_hazard) if survival else None
    )
    # These differ from the training scores where those are out of bag or out of fold.
    in_sample_scores = pipeline.predict_scores(data)
    is_in_sample = np.allclose(in_sample_scores, pipeline.training_scores)
    return fields | {
        "settings": settings | pipeline.estimator.fitted_settings,
        "outcome": columns,
        "survival": survival,
        "deadline": horizon,
        "intervals": build_interval_model(pipeline, data, survival.horizons if survival else ()),
        "competing": data.outcome.competing is not None,
        "cut_off": cut_off,
        "lower_cut_offs": lower_cut_offs,
        "percentiles": _compute_percentiles(pipeline.training_scores),
        "refitted_percentiles": None if is_in_sample else _compute_percentiles(in_sample_scores),
    }


def build_baseline_model(
    name: str, data: TrainingData, recipe: Recipe, columns: OutcomeColumns
) -> Model | None:
    """Fit and freeze the baseline ridge model of `data`, for comparison in external validation.

    Returns:
        The model, or None if every input is constant or mostly missing.
    """
    pipeline = fit_pipeline(data, recipe.baseline_recipe)
    if not len(pipeline.selected_indices):
        return None
    fields = _build_table_fields(pipeline, data)
    fields["inputs"] = [source.model_copy(update={"optional": True}) for source in fields["inputs"]]
    return Model(
        name=name,
        written_by="",
        card=ModelCard(),
        recipe=recipe.baseline_recipe,
        origin="typed",
        protocol=None,
        region_kinds={},
        survival=_build_baseline_survival(data.outcome, pipeline, columns)
        if recipe.is_survival
        else None,
        cut_off=None,
        **fields,
    )


def _compute_percentiles(scores: FloatArray) -> list[float]:
    return list(np.percentile(scores, np.arange(101)).tolist())


def _build_image_fields(pipeline: FittedPipeline, crop: Crop) -> dict[str, Any]:
    members = pipeline.estimator.members
    graphs = [OnnxGraph(onnx=member.export_onnx()) for member in members]
    network = ImageNetwork(crop=crop, members=graphs)
    member_scores = [member.predict_crop(network.example_crop) for member in members]
    torch_score = float(pool_log_odds(member_scores)[0])
    network = network.model_copy(update={"example": torch_score})
    if not network.verify_example():
        raise InputError(
            f"ONNX export check failed: onnx_score={network.score_crop(network.example_crop):.4g}, "
            f"torch_score={torch_score:.4g}. Check the torch and onnxscript versions."
        )
    fields = build_network_fields(network, float(np.median(pipeline.training_scores)))
    return fields | {"example": WorkedExample(inputs=[1.0] * len(fields["inputs"]), score=1)}


def _build_table_fields(pipeline: FittedPipeline, data: TrainingData) -> dict[str, Any]:
    terms = pipeline.preprocessor.build_terms(pipeline.active_indices)
    if not terms:
        raise InputError("Every input is constant or mostly missing; check the table.")
    predictor = pipeline.estimator.to_predictor([term.name for term in terms])
    input_names, example = {term.input for term in terms}, _create_example_patient(data)
    dataset, harmonisation = example.dataset.select_columns(input_names), None
    harmonised_names = pipeline.harmonisation.references.keys() if pipeline.harmonisation else set()
    if example.centre and pipeline.harmonisation and input_names & harmonised_names:
        dataset = dataset.concat_columns(example.centre)
        harmonisation = pipeline.harmonisation.select_features(input_names)
    if isinstance(predictor, GraphPredictor) and predictor.output == "probability":
        # Such a graph may be float32, so it only approximates the estimator's float64 score.
        example_terms = pipeline.transform(example, pipeline.active_indices)
        example_score = predictor(example_terms[:, pipeline.active_indices])[0]
    else:
        example_score = pipeline.predict_scores(example)[0]
    return {
        "inputs": dataset.inputs,
        "harmonisation": harmonisation,
        "terms": terms,
        "predictor": predictor,
        "example": WorkedExample(inputs=dataset.raw[0].tolist(), score=example_score),
    }


def _create_example_patient(data: TrainingData) -> TrainingData:
    """Return a synthetic patient with each number's upper quartile and each category's first level."""
    example, raw = data[np.zeros(1, np.int64)], data.dataset.raw
    quartiles = np.nanquantile(np.where(np.isnan(raw).all(axis=0), 0, raw), 0.75, axis=0)
    is_categorical = [bool(source.levels) for source in example.dataset.inputs]
    example.dataset.raw[0] = np.where(is_categorical, 0, quartiles)
    if example.centre:
        example.centre.raw[0] = 0
    return example


def _build_baseline_survival(
    outcome: Outcome, pipeline: FittedPipeline, columns: OutcomeColumns
) -> BaselineSurvival:
    times, cumulative_hazard = estimate_baseline_hazard(outcome, pipeline.training_scores)
    return BaselineSurvival(
        time_unit=columns.time_unit,
        times=times.tolist(),
        cumulative_hazard=cumulative_hazard.tolist(),
        horizons=select_horizons(outcome, columns),
    )
