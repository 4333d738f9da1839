"""The lung nodule model. As a script, it compares that model with Garau's two recipes."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.metrics.outcome import Outcome, OutcomeColumns
from radiomics_outcome.model.model import Model
from radiomics_outcome.model.validation import Validation
from radiomics_outcome.reporting.study_result import StudyResult
from radiomics_outcome.training.evaluation import FoldPrediction, summarise_validation
from radiomics_outcome.training.pipeline import TrainingData, fit_pipeline
from radiomics_outcome.workflows.study.columns import ClinicalColumns, parse_dataset
from radiomics_outcome.workflows.study.tables import StudyTables

from ..segmenter.cohorts import DEFAULT_DATA_DIRECTORY
from .common import (
    PRIMARY_VOLUME,
    Definition,
    extract_tables,
    train_from_definition,
)

_RATING_COLUMNS = OutcomeColumns(label="malignant")
_REPEAT_COUNT = 1
_GARAU_RECIPES = ("garau-ann", "garau-svm-lasso")


def _extract_nodules(
    definition: Definition, data_directory: Path, cache_directory: Path
) -> StudyTables:
    cohort_path = data_directory / "nodules" / "cohort.csv"
    tables = extract_tables(cohort_path, definition.protocol, cache_directory)
    return replace(tables, patient_column="patient")


def _get_patients(tables: StudyTables) -> Sequence[str]:
    return tables.find_table_with_column("patient").get_cells("patient")


def _parse_labelled_rows(
    tables: StudyTables, column: str, feature_names: Sequence[str]
) -> tuple[TrainingData, Sequence[str]]:
    """Return the nodules that have a label in `column`, and the patient of each."""
    labels = tables.find_table_with_column(column).parse_numbers(column)
    rows = np.flatnonzero(np.isfinite(labels))
    patients = np.take(_get_patients(tables), rows)
    clusters = np.unique(patients, return_inverse=True)[1]
    has_repeats = clusters.max() + 1 < len(rows)
    outcome = Outcome(labels[rows] == 1, clusters=clusters if has_repeats else None)
    dataset = parse_dataset(tables, feature_names, ClinicalColumns())[rows]
    return TrainingData(dataset, outcome), patients.tolist()


def validate_on_diagnoses(study: StudyResult, tables: StudyTables) -> Validation:
    """Score each diagnosed nodule with the fold's model that saw no nodule of its patient."""
    recipe = study.model.recipe
    rated, rated_patients = _parse_labelled_rows(tables, "malignant", recipe.features)
    diagnosed, patients = _parse_labelled_rows(tables, "diagnosed_malignant", recipe.features)
    patient_by_id = dict(zip(tables.ids, _get_patients(tables)))
    # A patient with no rated nodule is in no fold, and can be scored in any.
    unrated_patients = sorted({*patients} - {*rated_patients})
    volumes = diagnosed.dataset.select_columns([PRIMARY_VOLUME]).raw[:, 0]
    folds, volume_folds = [], []
    for fold_index, fold in enumerate(study.fold_predictions):
        test_patients = [patient_by_id[study.patient_ids[index]] for index in fold.indices]
        test_patients += unrated_patients[fold_index % recipe.folds :: recipe.folds]
        train_indices = np.flatnonzero(~np.isin(rated_patients, test_patients))
        indices = np.flatnonzero(np.isin(patients, test_patients))
        scores = fit_pipeline(rated[train_indices], recipe).predict_scores(diagnosed[indices])
        folds.append(FoldPrediction(indices, scores, fold.cut_off))
        volume_folds.append(FoldPrediction(indices, volumes[indices], 0))
    method = "the same folds, against the patients' diagnoses"
    baselines = {"volume alone": volume_folds}
    validation = summarise_validation(diagnosed.outcome, folds, baselines, {}, method, recipe.seed)
    # The plots of a card show the outcome that the probability is of, which is the rating.
    return validation.model_copy(update={"histogram": None})


def train_model(definition: Definition, data_directory: Path, cache_directory: Path) -> Model:
    """Train on the radiologists' ratings, and append the validation against diagnoses."""
    tables = _extract_nodules(definition, data_directory, cache_directory)
    study = train_from_definition(definition, tables, _RATING_COLUMNS)
    method = f"{study.validation.method}, against radiologists' ratings"
    ratings = study.validation.model_copy(update={"method": method})
    diagnoses = validate_on_diagnoses(study, tables)
    card = definition.format_card(
        ratings=ratings,
        diagnoses=diagnoses,
        nodule_count=len(study.patient_ids),
        patient_count=len({*_get_patients(tables.select_patients(study.patient_ids, ""))}),
    )
    return study.model.model_copy(update={"card": card, "validations": [ratings, diagnoses]})


def main() -> None:
    """Print the AUC of the model and of Garau's recipes, with their features, on the same folds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DEFAULT_DATA_DIRECTORY)
    data_directory = parser.parse_args().data
    shipped = Definition.from_name("lung-nodule-malignancy")
    settings = {
        "folds": shipped.recipe.folds,
        "seed": shipped.recipe.seed,
        "repeats": _REPEAT_COUNT,
    }
    settings |= {"feature_tests": False, "network_sizes": 0}
    definitions = [replace(shipped, recipe=shipped.recipe.model_copy(update=settings))] + [
        Definition(name, {}, load_recipe(name).model_copy(update=settings), "garau-2020")
        for name in _GARAU_RECIPES
    ]
    fold_ids = None
    for definition in definitions:
        with TemporaryDirectory() as directory:
            tables = _extract_nodules(definition, data_directory, Path(directory))
        study = train_from_definition(definition, tables, _RATING_COLUMNS)
        previous_fold_ids, fold_ids = fold_ids, study.predictions["fold"]
        if previous_fold_ids is not None and not fold_ids.equals(previous_fold_ids):
            raise ValueError(f"The folds of {definition.name} differ from the model's.")
        print(definition.name, study.validation.concordance, flush=True)


if __name__ == "__main__":
    main()
