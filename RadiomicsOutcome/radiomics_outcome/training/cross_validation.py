"""Cross-validating a recipe, with every step fitted inside the folds."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import call
from typing import Any

import numpy as np

from ..core.arrays import FloatArray, IntArray
from ..core.errors import InputError
from ..core.parallel import iter_parallel_results, limit_blas_threads
from ..core.progress import Progress
from ..estimators.folds import Split, create_stratified_folds
from ..metrics.clusters import draw_patient_permutation, splits_patient
from ..metrics.concordance import compute_concordance
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import compute_log_rank_statistic, estimate_baseline_hazard
from ..model.predictors import pool_log_odds
from ..model.recipe import Recipe
from ..model.validation import Validation
from .evaluation import (
    FoldPrediction,
    LevelMasks,
    collect_out_of_fold_values,
    compute_fold_concordance,
    summarise_validation,
)
from .model_builder import estimate_cut_offs
from .network_sizes import predict_by_network_size
from .pipeline import FittedPipeline, TrainingData, fit_pipeline

_MIN_PATIENTS = 20
_MIN_EVENTS = 8


@dataclass(frozen=True)
class BaselineSpec:
    """The baseline models with which a recipe is compared.

    Attributes:
        baselines: The inputs of each baseline, by name.
        augmented_baselines: The baselines that are also fitted with radiomics added.
    """

    baselines: Mapping[str, Sequence[str]] = field(default_factory=dict)
    augmented_baselines: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class CrossValidationResult:
    """A cross-validated recipe.

    Attributes:
        pipeline: The fit to the whole cohort.
        validation: The out-of-fold performance.
        fold_predictions: The test scores of each fold, one repeat after another.
        selection_frequencies: The fraction of folds that used each input.
        auc_by_network_size: The AUC of each network size, if the recipe asks for it.
        baseline_predictions: Each baseline's test scores in the same folds.
        fold_settings: The settings that each fold's fit determined.
    """

    pipeline: FittedPipeline
    validation: Validation
    fold_predictions: list[FoldPrediction]
    selection_frequencies: dict[str, float]
    auc_by_network_size: FloatArray | None
    baseline_predictions: dict[str, list[FoldPrediction]] = field(default_factory=dict)
    fold_settings: list[dict[str, Any]] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class _FoldResult:
    """One fold's test scores, for the model and for each baseline by name."""

    prediction: FoldPrediction
    input_names: list[str]
    baselines: dict[str, FoldPrediction]
    augmented_baselines: dict[str, FoldPrediction]
    same_estimator_baselines: dict[str, FoldPrediction]
    scores_by_network_size: FloatArray | None
    settings: dict[str, Any]


def require_sample_size(outcome: Outcome, recipe: Recipe) -> None:
    """Refuse an outcome with too few patients, events or non-events for `recipe`'s folds."""
    binary_outcome = binarise_at_horizon(outcome)
    min_event_count = max(_MIN_EVENTS, recipe.folds)
    min_patient_count = max(_MIN_PATIENTS, 2 * recipe.folds)
    patient_count = outcome.count_patients()
    event_count = outcome.count_patients(binary_outcome.event)
    non_event_count = outcome.count_patients(
        ~binary_outcome.event & (binary_outcome.sample_weights > 0)
    )
    qualifier = " by the horizon" if outcome.horizon else ""
    if binary_outcome.time is None and non_event_count < min_event_count:
        raise InputError(
            f"Only {non_event_count} patients are known to be without the event{qualifier}; "
            f"a validated model needs at least {min_event_count}."
        )
    if patient_count < min_patient_count or event_count < min_event_count:
        raise InputError(
            f"There are {patient_count} patients and {event_count} events{qualifier}; a validated "
            f"model needs at least {min_patient_count} patients and {min_event_count} events."
        )


def cross_validate_recipe(
    data: TrainingData,
    radiomics: Sequence[str],
    recipe: Recipe,
    baseline_spec: BaselineSpec,
    progress: Progress,
    centres: LevelMasks | None = None,
) -> CrossValidationResult:
    """Cross-validate `recipe` and its baselines, and fit it to the whole cohort.

    Args:
        data: Every input of the model or of a baseline, and the outcome.
        radiomics: The model's candidate features. It also gets `data.clinical_covariates`.
        recipe: Preprocessing, selection, estimator and validation settings.
        baseline_spec: The baselines, which are fitted in the same folds.
        progress: Receives the completed and total fits, or epochs for an image network.
        centres: Centres to leave out in turn, instead of the recipe's folds.
    """
    outcome = data.outcome
    require_centre_sample_sizes(outcome, recipe, centres or {})
    splits = create_splits(outcome, recipe, recipe.repeats, centres)
    folds_per_repeat = len(centres) if centres else recipe.folds
    rng = np.random.default_rng(recipe.seed)
    permutations = [_draw_permutation(outcome, centres, rng) for _ in range(recipe.permutations)]
    if data.workspace:
        fit_count = len(splits) + 1 + folds_per_repeat * len(permutations)
        on_epoch_end = _create_epoch_counter(progress, fit_count * recipe.epochs_per_fit)
        data = replace(data, workspace=replace(data.workspace, on_epoch_end=on_epoch_end))
    model_data = data.select_inputs(radiomics, data.clinical_covariates)

    evaluate_fold = partial(_evaluate_fold, data, model_data, recipe, baseline_spec)
    evaluate_permutation = partial(_compute_permuted_statistic, model_data, recipe, centres)
    jobs: list[Callable[[], Any]] = [
        *(partial(evaluate_fold, s, index < folds_per_repeat) for index, s in enumerate(splits)),
        partial(fit_pipeline, model_data, recipe),
        *(partial(evaluate_permutation, permutation) for permutation in permutations),
    ]
    with limit_blas_threads():
        results = run_jobs(jobs, progress, is_image_network=data.workspace is not None)
        folds: list[_FoldResult] = results[: len(splits)]
        pipeline, *permuted_statistics = results[len(splits) :]
        validation = _summarise_folds(outcome, folds, describe_scheme(recipe, centres), recipe.seed)
    predictions = [fold.prediction for fold in folds]
    if permuted_statistics:
        statistic = _compute_test_statistic(outcome, predictions[:folds_per_repeat])
        exceedance_count = np.greater_equal(permuted_statistics, statistic).sum()
        p_value = float(exceedance_count + 1) / (len(permuted_statistics) + 1)
        validation = validation.model_copy(update={"p_value": p_value, "p_method": "permutation"})
    use_counts = Counter(name for fold in folds for name in fold.input_names)
    return CrossValidationResult(
        pipeline=pipeline,
        validation=validation,
        fold_predictions=predictions,
        fold_settings=[fold.settings for fold in folds],
        baseline_predictions={
            name: [fold.baselines[name] for fold in folds] for name in baseline_spec.baselines
        },
        selection_frequencies={name: n / len(folds) for name, n in use_counts.most_common()},
        auc_by_network_size=_compute_auc_by_network_size(outcome, folds[:folds_per_repeat]),
    )


def fit_and_predict_fold(
    data: TrainingData, recipe: Recipe, split: Split
) -> tuple[FittedPipeline, FoldPrediction]:
    """Fit `recipe` on one fold's training rows and score its test rows.

    Args:
        data: Features and outcomes of the whole cohort.
        recipe: Preprocessing, selection and estimator settings.
        split: `(train_indices, test_indices)` into `data`.

    Returns:
        The pipeline and its test scores. The cut-offs and the baseline hazard are estimated from
        the training rows only.
    """
    train_indices, test_indices = split
    pipeline = fit_pipeline(data[train_indices], recipe)
    baseline_hazard = None
    if recipe.is_survival:
        train_outcome = data.outcome[train_indices]
        baseline_hazard = estimate_baseline_hazard(train_outcome, pipeline.training_scores)
    scores = pipeline.predict_scores(data[test_indices])
    *lower_cut_offs, cut_off = estimate_cut_offs(pipeline, recipe, baseline_hazard)
    return pipeline, FoldPrediction(test_indices, scores, cut_off, baseline_hazard, lower_cut_offs)


def require_centre_sample_sizes(outcome: Outcome, recipe: Recipe, centres: LevelMasks) -> None:
    """Refuse a centre that shares a patient, or without which too few patients are left."""
    for name, mask in centres.items():
        if splits_patient(outcome, mask):
            raise InputError(
                f"The centre {name} cannot be left out, because one of its patients has a row in "
                "another centre; give all the rows of a patient the same centre."
            )
        try:
            require_sample_size(outcome[~mask], recipe)
        except InputError as error:
            raise InputError(f"The centre {name} cannot be left out. {error}") from None


def create_splits(
    outcome: Outcome, recipe: Recipe, repeat_count: int, centres: LevelMasks | None
) -> list[Split]:
    """Return the folds of `recipe`, or a split that leaves out each of `centres`."""
    if centres:
        return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in centres.values()]
    return create_stratified_folds(outcome, recipe.folds, repeat_count, recipe.seed)


def describe_scheme(recipe: Recipe, centres: LevelMasks | None) -> str:
    """Return the name of the validation scheme of `create_splits`."""
    if centres:
        return f"leaving out each of {len(centres)} centres"
    if recipe.repeats > 1:
        return f"{recipe.folds}-fold cross-validation, {recipe.repeats} repeats"
    return f"{recipe.folds}-fold cross-validation"


def _create_epoch_counter(progress: Progress, total_count: int) -> Callable[[int], None]:
    completed_count = 0

    def add_epochs(epoch_count: int) -> None:
        nonlocal completed_count
        completed_count += epoch_count
        progress(completed_count, total_count)

    return add_epochs


def run_jobs(
    jobs: Sequence[Callable[[], Any]], progress: Progress, is_image_network: bool
) -> list[Any]:
    """Run the fits in parallel, or one at a time for an image network, and return their results."""
    progress(0, len(jobs))
    if is_image_network:
        # Each fit uses all the cores or the GPU, and reports its progress in epochs.
        return [job() for job in jobs]
    results = []
    for result in iter_parallel_results(call, jobs):
        results.append(result)
        progress(len(results), len(jobs))
    return results


def _evaluate_fold(
    data: TrainingData,
    model_data: TrainingData,
    recipe: Recipe,
    baseline_spec: BaselineSpec,
    split: Split,
    is_first_repeat: bool,
) -> _FoldResult:
    """Fit the model to `model_data`, and the baselines to their inputs in `data`."""
    pipeline, prediction = fit_and_predict_fold(model_data, recipe, split)
    active_inputs = (
        [] if pipeline.is_constant else pipeline.get_source_inputs(pipeline.active_indices)
    )
    clinical_covariates = set(model_data.clinical_covariates)
    selected_inputs = pipeline.get_source_inputs(pipeline.selected_indices)
    selected_features = {source.name for source in selected_inputs} - clinical_covariates
    recipe_without_selection = recipe.model_copy(
        update={"selection": [], "select_clinical": False, "risk_groups": None}
    )

    def predict_baseline(
        name: str, baseline_recipe: Recipe, added_features: Collection[str] = ()
    ) -> FoldPrediction:
        baseline_data = data.select_inputs(added_features, baseline_spec.baselines[name])
        return fit_and_predict_fold(baseline_data, baseline_recipe, split)[1]

    baselines = {
        name: predict_baseline(name, recipe.baseline_recipe) for name in baseline_spec.baselines
    }
    # Such an estimator treats its volume alike as a feature and as a baseline's input.
    volumes = (
        selected_features & {data.volume_column}
        if pipeline.estimator.starts_from_baseline
        else set()
    )
    augmented_baselines, same_estimator_baselines = {}, {}
    for name in baseline_spec.augmented_baselines:
        if recipe.crop:
            pooled_scores = pool_log_odds([prediction.scores, baselines[name].scores])
            augmented_baselines[name] = FoldPrediction(prediction.indices, pooled_scores, 0)
        elif {
            *baseline_spec.baselines[name]
        } - volumes == clinical_covariates and not recipe.select_clinical:
            # The model already is this baseline with radiomics added.
            augmented_baselines[name] = prediction
        else:
            augmented_baselines[name] = predict_baseline(
                name, recipe_without_selection, selected_features
            )
        if recipe.estimator_class.needs_same_estimator_baseline:
            same_estimator_baselines[name] = predict_baseline(name, recipe_without_selection)

    scores_by_network_size = None
    if is_first_repeat and recipe.network_sizes:
        train_data, test_data = model_data[split[0]], model_data[split[1]]
        scores_by_network_size = predict_by_network_size(pipeline, train_data, test_data, recipe)
    return _FoldResult(
        prediction,
        [source.name for source in active_inputs],
        baselines,
        augmented_baselines,
        same_estimator_baselines,
        scores_by_network_size,
        pipeline.estimator.fitted_settings,
    )


def _summarise_folds(
    outcome: Outcome, folds: Sequence[_FoldResult], method: str, seed: int
) -> Validation:
    def group_by_name(
        predictions: Sequence[Mapping[str, FoldPrediction]],
    ) -> dict[str, list[FoldPrediction]]:
        return {name: [fold[name] for fold in predictions] for name in predictions[0]}

    return summarise_validation(
        outcome,
        [fold.prediction for fold in folds],
        group_by_name([fold.baselines for fold in folds]),
        group_by_name([fold.augmented_baselines for fold in folds]),
        method,
        seed,
        group_by_name([fold.same_estimator_baselines for fold in folds]),
    )


def _compute_auc_by_network_size(
    outcome: Outcome, folds: Sequence[_FoldResult]
) -> FloatArray | None:
    """Return the AUC of each network size, or NaN for a size that some fold could not fit."""
    fold_scores = [
        (fold.prediction.indices, fold.scores_by_network_size)
        for fold in folds
        if fold.scores_by_network_size is not None
    ]
    if not fold_scores:
        return None
    binary_outcome = binarise_at_horizon(outcome)
    aucs = np.full(fold_scores[0][1].shape[:2], np.nan)
    for size in np.ndindex(aucs.shape):
        score_blocks = [(indices, scores[size]) for indices, scores in fold_scores]
        if not any(np.isnan(scores).any() for _, scores in score_blocks):
            aucs[size] = compute_concordance(binary_outcome, score_blocks).value
    return aucs


def _draw_permutation(
    outcome: Outcome, centres: LevelMasks | None, rng: np.random.Generator
) -> IntArray:
    """Permute within each centre, so that a difference between centres is not read as signal."""
    permutation = np.arange(len(outcome))
    masks = list(centres.values()) if centres else [np.ones(len(outcome), bool)]
    for mask in masks:
        permutation[mask] = permutation[mask][draw_patient_permutation(outcome[mask], rng)]
    return permutation


def _compute_permuted_statistic(
    data: TrainingData, recipe: Recipe, centres: LevelMasks | None, permutation: IntArray
) -> float:
    """Return the test statistic of one whole cross-validation on permuted outcomes."""
    data = replace(data, outcome=data.outcome[permutation])
    splits = create_splits(data.outcome, recipe, 1, centres)
    predictions = [fit_and_predict_fold(data, recipe, split)[1] for split in splits]
    return _compute_test_statistic(data.outcome, predictions)


def _compute_test_statistic(outcome: Outcome, folds: Sequence[FoldPrediction]) -> float:
    """Return the AUC or, with times, the log-rank statistic of the highest risk group."""
    if outcome.time is None:
        return compute_fold_concordance(outcome, folds).value
    is_high_risk = collect_out_of_fold_values(len(outcome), folds, FoldPrediction.is_high_risk)
    return compute_log_rank_statistic(outcome, is_high_risk)
