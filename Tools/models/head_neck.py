"""The head and neck survival model: its cohorts, its validation and its model file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from radiomics_outcome import __version__
from radiomics_outcome.core.arrays import FloatArray
from radiomics_outcome.estimators.folds import create_stratified_folds
from radiomics_outcome.io.artifacts.presets import load_protocol, read_mapping
from radiomics_outcome.metrics.horizon import HorizonOutcome
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.cohort_summary import CohortSummary
from radiomics_outcome.model.fingerprints import compute_fingerprints
from radiomics_outcome.model.inputs import Dataset, Input
from radiomics_outcome.model.model import Model, ModelCard, WorkedExample
from radiomics_outcome.model.predictors import LinearPredictor
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.model.validation import Validation
from radiomics_outcome.training.cohort_table import summarise_cohort
from radiomics_outcome.training.diagnostics import add_calibration_curves, compute_diagnostics
from radiomics_outcome.training.evaluation import (
    FoldPrediction,
    collect_out_of_fold_values,
    compute_fold_concordance,
    summarise_validation,
)
from radiomics_outcome.training.external_baselines import CLINICAL_BASELINE
from radiomics_outcome.training.study_cohort import StudyCohort

from .common import PRIMARY_VOLUME, SURVIVAL_COLUMNS, Definition
from .head_neck_design import (
    NODE_VOLUME,
    VOLUME_PENALTY,
    LinearFit,
    add_volumes,
    fit_clinical_part,
    mask_inputs,
)

VOLUMES = [PRIMARY_VOLUME, NODE_VOLUME]
_CARD_HORIZON = 730
_MM3_PER_ML = 1000
# Each table's column for each input, in the order of the definition, then the days and the event.
_RADCURE_COLUMNS = ["age", "sex", "ecog", "site", "T", "N", "hpv", "os_days", "died"]
_HN1_COLUMNS = [
    *("age_at_diagnosis", "biological_sex", "performance_status_ecog", "index_tumour_location"),
    *("clin_t", "clin_n", "overall_hpv_p16_status"),
    *("overall_survival_in_days", "event_overall_survival"),
]


def read_clinical_inputs() -> list[Input]:
    """Return the clinical inputs of the model's definition. Each may be unknown."""
    document = read_mapping(Path(__file__).with_name("head-neck-survival.yaml"))
    return [
        Input(name=name, clinical=True, optional=True, may_be_omitted=True, **fields)
        for name, fields in document["inputs"].items()
    ]


def _parse_table(table: pd.DataFrame, columns: Sequence[str]) -> tuple[Dataset, Outcome]:
    inputs, (*input_columns, time_column, event_column) = read_clinical_inputs(), columns
    raw = np.column_stack(
        [table[column].map(source.parse_value) for source, column in zip(inputs, input_columns)]
    )
    outcome = Outcome(np.array(table[event_column] == "1"), np.array(table[time_column], float))
    return Dataset(inputs, raw.astype(float)), outcome


def load_radcure(data_directory: Path) -> tuple[Dataset, Outcome]:
    """Load the M0 patients with an invasive tumour at a listed site, and known T, N and ECOG."""
    table = pd.read_csv(data_directory / "tables" / "radcure.csv", dtype=str).fillna("")
    # A number in brackets counts multiple primary tumours.
    table["T"] = table["T"].str.partition(" ")[0]
    sites = ["Oropharynx", "Larynx", "Hypopharynx", "Nasopharynx", "Lip & oral cavity"]
    is_staged = table["T"].str.match("T[1-4]") & table["N"].str.match("N[0-3]")
    is_included = table["site"].isin(sites) & is_staged & (table["M"] == "M0")
    return _parse_table(table[is_included & (table["ecog"] != "")], _RADCURE_COLUMNS)


def load_hn1(data_directory: Path) -> tuple[Dataset, Outcome]:
    """Load the HN1 patients with their volumes. One without a node contour has a volume of 0."""
    table = pd.read_csv(data_directory / "tables" / "hn1-nodes.csv", dtype=str).fillna("")
    clinical, outcome = _parse_table(table, _HN1_COLUMNS)
    volumes = _MM3_PER_ML * np.array(table[["GTVp_volume_ml", "GTVn_volume_ml"]], float)
    return Dataset([Input(name=n) for n in VOLUMES], volumes).concat_columns(clinical), outcome


def _predict_fold(
    fit: LinearFit, dataset: Dataset, indices: Any, cut_off: float = 0
) -> FoldPrediction:
    hazard = fit.survival.times, fit.survival.cumulative_hazard
    return FoldPrediction(indices, fit.predict_scores(dataset[indices]), cut_off, hazard)


def _compare_event_rates(outcome: Outcome, folds: Sequence[FoldPrediction]) -> tuple[float, float]:
    """Return the mean predicted and the observed probability of death by `_CARD_HORIZON`."""
    probabilities = collect_out_of_fold_values(
        len(outcome), folds, lambda fold: fold.compute_probabilities(_CARD_HORIZON)
    )
    observed = HorizonOutcome.from_outcome(outcome, _CARD_HORIZON).event_rate
    return float(probabilities.mean()), observed


def _cross_validate_clinical_part(
    dataset: Dataset, outcome: Outcome, recipe: Recipe
) -> dict[str, object]:
    """Return the card's out-of-fold figures on RADCURE, with and without masked inputs."""
    splits = create_stratified_folds(outcome, recipe.folds, 1, recipe.seed)
    fits = [(fit_clinical_part(dataset[rows], outcome[rows]), test) for rows, test in splits]

    def predict_folds(masked_names: Sequence[str]) -> list[FoldPrediction]:
        masked = mask_inputs(dataset, masked_names)
        return [_predict_fold(fit, masked, test_indices) for fit, test_indices in fits]

    names = [source.name for source in dataset.inputs]
    masked_rates = [_compare_event_rates(outcome, predict_folds([name]))[0] for name in names]
    all_masked_rate, observed_rate = _compare_event_rates(outcome, predict_folds(names))
    folds = predict_folds([])
    probabilities = collect_out_of_fold_values(
        len(outcome), folds, lambda fold: fold.compute_probabilities(_CARD_HORIZON)
    )
    horizon = HorizonOutcome.from_outcome(outcome, _CARD_HORIZON)
    return {
        "thirds": horizon.compute_calibration(probabilities, 3),
        "radcure_count": len(outcome),
        "radcure_deaths": int(outcome.event.sum()),
        "radcure_c_index": compute_fold_concordance(outcome, folds).estimate,
        "radcure_observed": observed_rate,
        "min_masked": min(masked_rates),
        "max_masked": max(masked_rates),
        "all_masked": all_masked_rate,
    }


def _cross_validate_volumes(
    clinical: LinearFit, dataset: Dataset, outcome: Outcome, recipe: Recipe
) -> tuple[Validation, list[FoldPrediction]]:
    """Cross-validate the volumes' coefficients on HN1, to which the clinical part is external."""
    splits = create_stratified_folds(outcome, recipe.folds, recipe.repeats, recipe.seed)
    folds = []
    for train_indices, test_indices in splits:
        fit = add_volumes(clinical, dataset[train_indices], outcome[train_indices], VOLUMES)
        cut_off = float(np.median(fit.predict_scores(dataset[train_indices])))
        folds.append(_predict_fold(fit, dataset, test_indices, cut_off))

    def split_scores(scores: FloatArray) -> list[FoldPrediction]:
        return [FoldPrediction(indices, scores[indices], 0) for _, indices in splits]

    volumes = dataset.select_columns(VOLUMES).raw
    baselines = {
        "volume alone": split_scores(volumes[:, 0]),
        "total volume of tumour and nodes": split_scores(volumes.sum(axis=1)),
        CLINICAL_BASELINE: split_scores(clinical.predict_scores(dataset)),
    }
    method = (
        f"{recipe.folds}-fold cross-validation on HN1, {recipe.repeats} repeats, with the clinical "
        "part frozen"
    )
    return summarise_validation(outcome, folds, baselines, {}, method, recipe.seed), folds


def _build_model_fields(fit: LinearFit, dataset: Dataset) -> dict[str, Any]:
    """Return the `Model` fields that turn the inputs of `fit` into a score."""
    dataset = dataset.select_columns({term.input for term in fit.terms})
    example = [1.0 if s.levels else 60.0 if s.clinical else 10_000.0 for s in dataset.inputs]
    score = fit.predict_scores(Dataset(dataset.inputs, np.array([example])))[0]
    return {
        "inputs": dataset.inputs,
        "terms": fit.terms,
        "predictor": LinearPredictor(
            coefficients=dict(zip((term.name for term in fit.terms), fit.coefficients.tolist())),
            penalty=VOLUME_PENALTY * len(dataset.raw),
        ),
        "example": WorkedExample(inputs=example, score=score),
    }


def _build_baseline(name: str, fit: LinearFit, dataset: Dataset, recipe: Recipe) -> Model:
    return Model(
        name=name,
        written_by="",
        card=ModelCard(),
        recipe=recipe.baseline_recipe,
        origin="typed",
        protocol=None,
        region_kinds={},
        survival=None,
        cut_off=None,
        **_build_model_fields(fit, dataset),
    )


def _summarise_radcure(dataset: Dataset, outcome: Outcome) -> CohortSummary:
    """Return the aggregates that a validation report compares its patients with."""
    cohort = StudyCohort(
        [], outcome, "", {}, dataset, {}, [], np.full(len(outcome), np.nan), "volume"
    )
    return summarise_cohort(cohort, np.ones(len(outcome), bool))


def train_model(definition: Definition, data_directory: Path, cache_directory: Path) -> Model:
    """Fit the clinical part on RADCURE, and add the two volumes on HN1."""
    recipe, radcure = definition.recipe, load_radcure(data_directory)
    dataset, outcome = load_hn1(data_directory)
    clinical = fit_clinical_part(*radcure)
    fit = add_volumes(clinical, dataset, outcome, VOLUMES)
    validation, folds = _cross_validate_volumes(clinical, dataset, outcome, recipe)
    predicted_rate, observed_rate = _compare_event_rates(outcome, folds)
    card = definition.format_card(
        **_cross_validate_clinical_part(*radcure, recipe),
        validation=validation,
        clinical=validation.comparisons[-1],
        hn1_predicted=predicted_rate,
        hn1_observed=observed_rate,
    )
    scores = fit.predict_scores(dataset)
    with_primary_volume = add_volumes(clinical, dataset, outcome, [PRIMARY_VOLUME])
    model = Model(
        name=definition.name,
        written_by=f"radiomics-outcome {__version__}",
        card=card,
        recipe=recipe,
        outcome=SURVIVAL_COLUMNS,
        protocol=load_protocol([definition.protocol]),
        region_kinds={"GTVn": ["contour"], "GTVp": ["contour"]},
        optional_regions=["GTVn"],
        one_slice_regions=["CT.GTVn"],
        clinical_rival=_build_baseline(CLINICAL_BASELINE, clinical, dataset, recipe),
        combined_baseline=_build_baseline(
            "volume and clinical inputs", with_primary_volume, dataset, recipe
        ),
        survival=fit.survival,
        intervals=fit.intervals,
        cut_off=float(np.median(scores)),
        percentiles=np.percentile(scores, np.arange(101)).tolist(),
        fingerprints=compute_fingerprints(dataset.inputs, dataset.raw),
        validations=[validation],
        training_cohort=_summarise_radcure(*radcure),
        **_build_model_fields(fit, dataset),
    )
    diagnostics = compute_diagnostics(model, outcome, folds, scores, {})
    return model.model_copy(
        update={"validations": [add_calibration_curves(validation, diagnostics)]}
    )
