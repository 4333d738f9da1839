"""Evaluate the recipe `auto` on the public data, for the tables of docs/recipes.md.

Run it with `python -m Tools.evaluate_auto [real] [binary]`. The comparators do not depend on
`auto`, so their results are cached in build/recipes/comparators.
"""

import argparse
import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import process_time
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from radiomics_outcome.core.parallel import limit_blas_threads
from radiomics_outcome.estimators.folds import Split, create_stratified_folds
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.io.files import write_files
from radiomics_outcome.metrics.outcome import OutcomeColumns
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.training.cross_validation import (
    BaselineSpec,
    cross_validate_recipe,
    fit_and_predict_fold,
)
from radiomics_outcome.training.development import TrainingCohort
from radiomics_outcome.training.evaluation import FoldPrediction, compute_fold_concordance
from radiomics_outcome.training.pipeline import TrainingData
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from radiomics_outcome.workflows.study.columns import (
    ClinicalColumns,
    find_volume_column,
    parse_dataset,
    parse_study_outcome,
)
from radiomics_outcome.workflows.study.train import TrainingConfig, parse_training_cohort

from .run_recipes import (
    LUNG,
    OUTPUT_DIRECTORY,
    TABLES,
    extract_cohort,
    write_centre_table,
)

FOLD_COUNT = 5
SKLEARN_PIPELINE = "scikit-learn"
COMPARATORS = ("logistic", "forest", SKLEARN_PIPELINE)
BINARY_TABLES = sorted((TABLES / "binary").glob("*.csv.gz"))


def parse_cohort(
    patients: PatientSource,
    recipe: Recipe,
    outcome: dict[str, Any],
    inputs: Sequence[str] = (),
    harmonise: str | None = None,
) -> TrainingCohort:
    """Parse a study as `train` does. `outcome` holds the arguments of `OutcomeColumns`."""
    columns = OutcomeColumns.from_arguments(**outcome)
    config = TrainingConfig("", recipe, columns, ClinicalColumns(inputs), harmonise=harmonise)
    return parse_training_cohort(patients.load_tables(), config, lambda *_: None)


def parse_binary_table(path: Path) -> TrainingData:
    """Parse a radMLBench table, with every column as a feature and without duplicate rows."""
    tables = PatientSource(features=path, id_column="ID").load_tables()
    tables, outcome, _ = parse_study_outcome(tables, tables.ids, OutcomeColumns(label="Target"))
    names = [name for name in tables.features.columns if name != "Target"]
    dataset = parse_dataset(tables, names, ClinicalColumns())
    rows = np.sort(np.unique(dataset.raw, axis=0, return_index=True)[1])
    return TrainingData(dataset, outcome, volume_column=find_volume_column(tables))[rows]


def predict_with_grid_search(data: TrainingData, split: Split) -> FoldPrediction:
    """Choose a univariate selection and a classifier among 18 candidates, in five inner folds."""
    steps = [("impute", SimpleImputer(strategy="median")), ("scale", StandardScaler())]
    selection = {"select__k": [10, 30, 100]}
    search = GridSearchCV(
        Pipeline([("select", SelectKBest()), ("classify", SVC())]),
        [
            selection
            | {"classify": [LogisticRegression(max_iter=1000)], "classify__C": [0.01, 0.1, 1]},
            selection | {"classify": [SVC()], "classify__C": [1, 10]},
            selection | {"classify": [RandomForestClassifier(random_state=0)]},
        ],
        scoring="roc_auc",
        cv=StratifiedKFold(FOLD_COUNT, shuffle=True, random_state=0),
    )
    train_indices, test_indices = split
    pipeline = Pipeline([*steps, ("search", search)])
    pipeline.fit(data.dataset.raw[train_indices], data.outcome.event[train_indices])
    test_rows = data.dataset.raw[test_indices]
    if hasattr(pipeline, "decision_function"):
        return FoldPrediction(test_indices, pipeline.decision_function(test_rows), 0)
    return FoldPrediction(test_indices, pipeline.predict_proba(test_rows)[:, 1], 0)


def measure_method(data: TrainingData, method: str, repeat_count: int) -> dict[str, float]:
    """Return the cross-validated AUC of a recipe or of the grid search, and its CPU seconds."""
    splits = create_stratified_folds(data.outcome, FOLD_COUNT, repeat_count, 0)

    def predict_fold(split: Split) -> FoldPrediction:
        if method == SKLEARN_PIPELINE:
            return predict_with_grid_search(data, split)
        return fit_and_predict_fold(data, load_recipe(method), split)[1]

    start_seconds = process_time()
    with limit_blas_threads():
        folds = [predict_fold(split) for split in splits]
    seconds = process_time() - start_seconds
    return {"auc": compute_fold_concordance(data.outcome, folds).value, "seconds": seconds}


def measure_comparator(
    name: str, data: TrainingData, method: str, repeat_count: int
) -> dict[str, float]:
    """Return the result of `measure_method` on the table `name`, from the cache if it is there."""
    path = OUTPUT_DIRECTORY / "comparators" / f"{name}-{method}-{repeat_count}.json"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_files({path: json.dumps(measure_method(data, method, repeat_count))})
    return dict(json.loads(path.read_text("utf-8")))


def print_row(*cells: object) -> None:
    """Print a Markdown table row, with three decimals for each float."""
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print(f"| {' | '.join(texts)} |", flush=True)


def evaluate_binary_tables(repeat_count: int = 2) -> None:
    """Print the AUC of `auto` and of each comparator in the same folds, and their CPU times."""
    print_row("Table", "Patients x features", "auto", *COMPARATORS)
    results: list[list[list[float]]] = []
    for path in BINARY_TABLES:
        name, data = path.name.partition(".")[0], parse_binary_table(path)
        if not results:
            # Loads the compiled kernels, which is not part of a fit's time.
            measure_method(data, "auto", 1)
        row = [measure_method(data, "auto", repeat_count)]
        row += [measure_comparator(name, data, method, repeat_count) for method in COMPARATORS]
        results.append([[result["auc"], result["seconds"]] for result in row])
        shape = " x ".join(map(str, data.dataset.raw.shape))
        print_row(name, shape, *(result["auc"] for result in row))
    aucs, seconds = np.transpose(results, (2, 0, 1))
    gains = aucs[:, :1] - aucs
    print_row("Mean", "", *aucs.mean(axis=0))
    print_row("Gain of auto", "", *gains.mean(axis=0))
    print_row("Its standard error", "", *gains.std(axis=0, ddof=1) / np.sqrt(len(gains)))
    print_row("CPU seconds", "", *seconds.sum(axis=0).round().astype(int))


def iter_real_studies(recipe: Recipe) -> Iterator[tuple[str, TrainingCohort, Recipe]]:
    """Yield each real data set of docs/recipes.md that has 100 patients or more."""
    survival, binary = (recipe.adapt_to_outcome(has_times) for has_times in (True, False))
    for name, time, event, inputs in (
        ("Lung1", "Survival.time", "deadstatus.event", ["age", "Overall.Stage"]),
        (
            "HN1",
            "overall_survival_in_days",
            "event_overall_survival",
            ["age_at_diagnosis", "ajcc_stage"],
        ),
    ):
        directory = TABLES / name.lower()
        patients = PatientSource(
            features=directory / "features.csv", clinical=directory / "clinical.csv"
        )
        yield (
            name,
            parse_cohort(patients, survival, {"time": time, "event": event}, inputs),
            survival,
        )
    for protocol, horizon in (("aerts-2014", None), ("garau-2020", 730), ("liu-2021", 730)):
        features = OUTPUT_DIRECTORY / str(extract_cohort(LUNG, protocol)[1])
        patients, form = (
            PatientSource(features=features, clinical=LUNG),
            binary if horizon else survival,
        )
        outcome = {"time": "days", "event": "died", "horizon": horizon}
        cohort = parse_cohort(patients, form, outcome, ["age", "T", "N", "M"])
        yield f"lung images, {'2 years, ' if horizon else ''}`{protocol}`", cohort, form
    for name in ("LNDb", "WORC-Lipo"):
        patients = PatientSource(features=TABLES / "binary" / f"{name}.csv.gz", id_column="ID")
        yield name, parse_cohort(patients, binary, {"label": "Target"}), binary
    patients = PatientSource(features=Path(str(write_centre_table("Maastro", "Radboud")[1])))
    for name, column in (("raw", None), ("harmonised", "centre")):
        cohort = parse_cohort(patients, binary, {"label": "surv2yr", "event_value": 0}, (), column)
        yield f"two centres, {name}", cohort, binary


def evaluate_real_studies(repeat_count: int = 10) -> None:
    """Print the mean over repeats of `auto` and of the volume and volume + clinical baselines."""
    print_row(
        "Data", "Patients", "auto", "Volume", "Volume and clinical", "Difference", "Baseline alone"
    )
    recipe = load_recipe("auto").model_copy(update={"repeats": repeat_count})
    for name, cohort, form in iter_real_studies(recipe):
        volume = [cohort.volume_column or ""]
        baselines = {"volume": volume}
        if cohort.clinical_inputs:
            baselines["both"] = volume + cohort.clinical_inputs
        result = cross_validate_recipe(
            cohort.data, cohort.radiomic_features, form, BaselineSpec(baselines), lambda *_: None
        )
        value = result.validation.concordance.value
        references = {c.name: c.concordance.value for c in result.validation.comparisons}
        alone = [settings["baseline_weight"] == 1 for settings in result.fold_settings]
        print_row(
            name,
            len(cohort.outcome),
            value,
            references["volume"],
            references.get("both", ""),
            f"{value - max(references.values()):+.4f}",
            f"{np.mean(alone):.0%}",
        )


PARTS: dict[str, Callable[[], None]] = {
    "real": evaluate_real_studies,
    "binary": evaluate_binary_tables,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for part_name in parser.parse_args().parts:
        PARTS[part_name]()
