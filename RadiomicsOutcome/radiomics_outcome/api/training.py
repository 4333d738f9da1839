"""Training a model on a cohort."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

from ..core.study_options import (
    TrainingOptions,
    expand_options,
    list_options,
)
from .arguments import TableArgument, parse_protocols
from .progress import show_progress
from .study_arguments import (
    parse_card,
    parse_names,
    parse_outcome_columns,
    parse_outputs,
    parse_path,
    parse_patients,
    parse_recipe,
    parse_training_config,
)

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..reporting.study_result import StudyResult
    from ..workflows.execution.patient_source import PatientSource


@expand_options(list_options(TrainingOptions))
def train_model(
    features: TableArgument | PatientSource | None = None,
    *,
    estimator: Any = None,
    progress: bool | Progress = True,
    **options: Unpack[TrainingOptions],
) -> StudyResult:
    """Fit a recipe to a cohort, and cross-validate it with every step inside the folds.

    The outcome is either `time` and `event`, or `label`. Nothing is written unless `model_path`
    or `report_directory` is given.

    Args:
        features: The feature table: a path, or a DataFrame indexed by patient id.
        cohort: A cohort or its file, instead of `features`, for a recipe that learns from images.
        clinical: A table of outcomes and clinical columns, joined to the features by id.
        id_column: The id column, if it is not the first column or the index.
        columns: A YAML file of renamed and derived columns, and of filters.
        rename: A column's heading, by its new name.
        filters: Conditions that every row must meet, such as `site == oropharynx`.
        time: The column of follow-up times.
        event: The column that says whether the event occurred at `time`.
        label: The column of a binary outcome.
        event_value: The value or values that mean the event; by default 1.
        no_event_value: Values that mean no event, where that is not evident.
        missing_value: Values that mean an unknown outcome.
        censoring_time: The time column of patients without the event, if `time` lacks them.
        time_unit: "days" (the default), "weeks", "months" or "years".
        horizon: The time at which probabilities are given, and at which a classifier's outcome
            is binarised.
        competing: `COLUMN[=VALUE]`, which marks a competing event.
        patient_column: The column that says which rows are one patient, such as the nodules of
            one person. By default it is detected; the id column makes every row independent.
        recipe: A built-in recipe's name, a file or a `Recipe`. By default "auto", or
            "logistic" with `estimator`.
        estimator: An unfitted scikit-learn classifier that replaces the recipe's estimator.
        inputs: The clinical columns to use as inputs.
        categories: Clinical inputs whose numbers are category codes.
        units: The unit of each clinical input, by column.
        use: "both", "radiomics" or "clinical": the inputs to fit. By default, the recipe's.
        harmonise: The column of centres or scanners whose effects ComBat removes.
        retest: Feature tables of repeated scans, for the recipe's stability step.
        delineations: Feature tables of different readers' contours, for the same step.
        contours: A cohort file whose contours are perturbed, for the same step.
        centre: The column for leave-one-centre-out validation.
        risk_groups: 2, 3 or 4 groups of equal size, or a rule such as "quantiles=0.25,0.75" or
            "probabilities=0.1,0.3@730", where 730 is the horizon. By default, the recipe's.
        subgroups: Columns in whose levels the performance is also reported.
        splits: Numeric columns at whose medians survival curves are also drawn.
        protocol: The protocol of a feature table that records none.
        card: The text of the model card: a mapping or a YAML file.
        name: The model's name; by default the stem of `model_path`, or "model".
        model_path: The `.romodel` file to write.
        report_directory: The directory for the report.
        predictions_path: The table of each patient's out-of-fold scores and probabilities.
        progress: Whether to show a progress bar, or a callback of the completed and total steps.

    Returns:
        The result, with `model`, `metrics` (as in metrics.json) and out-of-fold `predictions`.

    Raises:
        InputError: An argument or a table is invalid, or `model_path` is given and `estimator`
            cannot be exported to ONNX. In the latter case the report is still written.
    """
    from ..workflows.study.recording import record_call
    from ..workflows.study.runs import run_training

    model_path = parse_path(options.get("model_path"))
    default_recipe = "auto" if estimator is None else "logistic"
    recipe = parse_recipe(options.get("recipe") or default_recipe, estimator)
    outcome_columns = parse_outcome_columns(options, options.get("horizon"))
    recipe = recipe.override_risk_groups(options.get("risk_groups"))
    config = parse_training_config(recipe, outcome_columns, options, options.get("id_column"))
    config = replace(
        config,
        name=options.get("name") or (model_path.stem if model_path else "model"),
        card=parse_card(options.get("card")),
        grouping=replace(
            config.grouping,
            subgroups=parse_names(options.get("subgroups")),
            splits=parse_names(options.get("splits")),
        ),
    )
    patients = parse_patients(features, options)
    arguments = {**options, "name": config.name, "card": config.card}
    call = record_call("train", arguments, [patients], {config.recipe.name: recipe})
    with show_progress("Cross-validating", progress) as callback:
        return run_training(
            patients,
            config,
            parse_protocols(options.get("protocol")),
            parse_outputs(options),
            callback,
            call,
        )
