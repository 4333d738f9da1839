"""The commands that train and validate models. Their shared flags are in study_options.py."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from ..core.study_options import (
    BoxErrorOptions,
    CentreOptions,
    ComparisonOptions,
    OutputOptions,
    TrainingOptions,
    ValidationOptions,
    expand_options,
)
from . import options
from .output import print_findings, print_problems, print_study, print_table
from .study_options import list_flags, parse_flags

app = Typer()

_PRESET_OPTION = Option(metavar="NAME|FILE", help="See the command 'list'.")
_ReportDirectory = Annotated[Path, Option("--report", help="The directory for the report.")]


@app.command("train")
@expand_options(list_flags(TrainingOptions))
def run_train_command(
    model_path: Annotated[
        Path, Option("--out", help="The model file to write, such as m.romodel.")
    ],
    features: options.Features = None,
    cohort: Annotated[
        Path | None, Option(help="In place of --features, for a recipe that learns from images.")
    ] = None,
    **flags: Any,
) -> None:
    """Train a model on a table, and cross-validate it."""
    from ..api.training import train_model
    from ..features.column_names import format_unused_columns

    result = train_model(features, cohort=cohort, model_path=model_path, **parse_flags(flags))
    print_study(result, result.table_warnings)
    if result.fit_summary and result.fit_summary.unused_columns:
        print(format_unused_columns(result.fit_summary.unused_columns))
    _print_output_paths(model_path, flags["report_directory"], flags["predictions_path"])


@app.command("validate")
@expand_options(list_flags(ValidationOptions))
def run_validate_command(
    model: options.ModelName,
    report_directory: _ReportDirectory,
    features: options.Features = None,
    time_unit: Annotated[
        str | None, Option(help="By default, the model's own.", rich_help_panel="Outcome")
    ] = None,
    harmonise: Annotated[
        bool, Option(help="Fit each new centre of a harmonised model, or leave it raw.")
    ] = True,
    model_path: Annotated[
        Path | None, Option("--out", help="Write a copy of the model that records this validation.")
    ] = None,
    **flags: Any,
) -> None:
    """Test a frozen model on patients that it was not trained on."""
    from ..api.validation import validate_model

    result = validate_model(
        model,
        features,
        time_unit=time_unit,
        harmonise=harmonise,
        model_path=model_path,
        report_directory=report_directory,
        **parse_flags(flags),
    )
    print_study(result, result.table_warnings)
    _print_output_paths(model_path, report_directory, flags["predictions_path"])


@app.command("compare")
@expand_options(list_flags(ComparisonOptions))
def run_compare_command(
    report_directory: _ReportDirectory, features: options.Features = None, **flags: Any
) -> None:
    """Compare recipes on the same folds, or frozen models on the same patients."""
    from ..api.comparison import compare_models

    result = compare_models(features, report_directory=report_directory, **parse_flags(flags))
    input_notes = [*result.table_warnings, result.outcome_description]
    print_findings(input_notes, result.exclusions, result.findings)
    print_table(result.table)
    _print_output_paths(None, report_directory, flags["predictions_path"])


@app.command("rerun")
@expand_options(list_flags(OutputOptions))
def run_rerun_command(
    study: Annotated[Path, Argument(help="A study's report directory, or its rerun.json.")],
    model_path: Annotated[Path | None, Option("--out", help="The model file to write.")] = None,
    files: Annotated[
        list[str] | None,
        Option("--file", metavar="INPUT=PATH", help="An input that moved, as in features=f.csv."),
    ] = None,
    **flags: Any,
) -> None:
    """Run a study again, and say what has changed since and whether its numbers are identical."""
    from ..api.rerun import rerun_study

    paths = options.parse_pairs("--file", files)
    rerun = rerun_study(study, model_path=model_path, files=paths, **flags)
    print(*rerun.findings, sep="\n")
    if model_path or any(flags.values()):
        _print_output_paths(model_path, flags["report_directory"], flags["predictions_path"])


@app.command("add-centre")
@expand_options(list_flags(CentreOptions, omitted=["fresh"]))
def run_add_centre_command(
    model: options.ModelName,
    model_path: Annotated[Path, Option("--out", help="The model file to write.")],
    features: options.Features = None,
    **flags: Any,
) -> None:
    """Fit a harmonised model to a new centre, from 20 or more of its patients and no outcomes."""
    from ..api.study import add_centres

    result = add_centres(model, features, model_path=model_path, **flags)
    print_problems(result.failures, {}, model_path)
    print(f"Wrote {model_path}, which also knows {', '.join(result.new_centres)}.")


@app.command("box-errors")
@expand_options(list_flags(BoxErrorOptions))
def run_box_errors_command(
    cohort: Annotated[
        Path, Option(help="A cohort file with tight boxes or contours, and outcomes.")
    ],
    report_directory: _ReportDirectory,
    recipe: Annotated[str, _PRESET_OPTION] = "liu-2021",
    protocol: Annotated[str, _PRESET_OPTION] = "liu-2021",
    boxes: Annotated[
        int, Option(help="The number of boxes for each patient and error level.")
    ] = 100,
    refits: Annotated[int, Option(help="The number of refits for each error level.")] = 1000,
    **flags: Any,
) -> None:
    """Measure what a recipe loses when boxes are drawn 5, 10, 15 or any number of mm too large."""
    from ..api.study import study_box_errors

    result = study_box_errors(
        cohort,
        recipe=recipe,
        protocol=protocol,
        boxes=boxes,
        refits=refits,
        report_directory=report_directory,
        **flags,
    )
    input_notes = [*result.table_warnings, result.outcome_description]
    print_findings(input_notes, result.exclusions, result.findings)
    _print_output_paths(None, report_directory)


def _print_output_paths(
    model_path: Path | None, report_directory: Path | None, predictions_path: Path | None = None
) -> None:
    paths = [model_path, report_directory and report_directory / "report.html", predictions_path]
    print(f"Wrote {' and '.join(str(path) for path in paths if path)}.")
