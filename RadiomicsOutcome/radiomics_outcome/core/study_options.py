"""The options of the studies, declared once for the Python API, the command line and Slicer.

To add an option, add its key here, read it in the study's function in `api`, and give it a flag in
cli/study_options.py. The console and the worker then accept it too. An absent key and None both
mean the default. `train_model` and `validate_model` document the keys.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from inspect import Parameter, signature
from os import PathLike
from typing import Any, ParamSpec, TypeAlias, TypedDict, TypeVar

FilePath: TypeAlias = str | PathLike[str]
ColumnNames: TypeAlias = str | Sequence[str] | None
# A name or a path; in the Python API also an object, such as a DataFrame or a `Recipe`.
Source: TypeAlias = Any

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")


class TableOptions(TypedDict, total=False):
    """The tables that go with a study's feature table or cohort."""

    clinical: Source
    id_column: str | None
    columns: FilePath | None
    rename: Mapping[str, str] | None
    filters: str | Sequence[str] | None


class OutcomeOptions(TypedDict, total=False):
    """The outcome's columns, the meaning of their values, and the patient of each row."""

    time: str | None
    event: str | None
    label: str | None
    event_value: object
    no_event_value: object
    missing_value: object
    censoring_time: str | None
    time_unit: str | None
    competing: str | None
    patient_column: str | None


class PatientOptions(TableOptions, total=False):
    """The patients, other than a feature table, and the protocol of a table that records none."""

    cohort: Source
    protocol: Source


class FittingOptions(TypedDict, total=False):
    """The inputs and the validation scheme of a recipe."""

    horizon: float | None
    inputs: ColumnNames
    categories: ColumnNames
    units: Mapping[str, str] | None
    use: str | None
    harmonise: Any
    retest: Source
    delineations: Source
    contours: FilePath | None
    centre: str | None


class ScoringOptions(TypedDict, total=False):
    """How a cohort's images are processed."""

    engine: str | None
    jobs: int | None
    scheduler: str | None
    fresh: bool | None


class OutputOptions(TypedDict, total=False):
    """A study's outputs, other than a model. The name of an output ends in `_path` or `_directory`."""

    report_directory: FilePath | None
    predictions_path: FilePath | None


class EvaluationOptions(PatientOptions, OutcomeOptions, OutputOptions, total=False):
    """What training, validation and comparison share."""


class SingleModelOptions(EvaluationOptions, total=False):
    """What training and validation share."""

    subgroups: ColumnNames
    splits: ColumnNames
    model_path: FilePath | None


class TrainingOptions(SingleModelOptions, FittingOptions, total=False):
    """The options of `train_model`."""

    recipe: Source
    risk_groups: object
    card: Source
    name: str | None


class ValidationOptions(SingleModelOptions, ScoringOptions, total=False):
    """The options of `validate_model`."""

    compare: ColumnNames
    harmonise: bool | None
    risk_groups: object
    recalibrate: bool | None
    recalibrate_slope: bool | None


class ComparisonOptions(EvaluationOptions, FittingOptions, ScoringOptions, total=False):
    """The options of `compare_models`."""

    recipes: Source
    models: Source
    reference: str | None


class RerunOptions(OutputOptions, total=False):
    """The options of `rerun_study`."""

    model_path: FilePath | None
    files: Mapping[str, FilePath] | None


class StackingOptions(TableOptions, total=False):
    """The options of `stack_tables`. `clinical` maps a centre to its clinical table."""

    protocol: Source
    centre: str
    prefix_ids: bool


class CentreOptions(PatientOptions, ScoringOptions, total=False):
    """The options of `add_centres`."""

    model_path: FilePath | None


class BoxErrorOptions(TableOptions, OutcomeOptions, total=False):
    """The options of `study_box_errors`."""

    horizon: float | None
    recipe: Source
    protocol: Source
    boxes: int | None
    refits: int | None
    held_out: str | None
    report_directory: FilePath | None


def expand_options(
    options: Iterable[Parameter],
) -> Callable[[Callable[_Parameters, _Result]], Callable[_Parameters, _Result]]:
    """Return a decorator that replaces `**options` in a function's signature by `options`.

    `help`, completion and typer then list each option, and an unknown one raises TypeError. The
    function's own parameters take precedence over options of the same name.
    """

    def decorate(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
        own_signature = signature(function)
        parameters = {
            p.name: p for p in own_signature.parameters.values() if p.kind != p.VAR_KEYWORD
        }
        parameters |= {option.name: option for option in options if option.name not in parameters}
        full_signature = own_signature.replace(parameters=list(parameters.values()))

        @wraps(function)
        def call_function(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
            if unknown_names := kwargs.keys() - parameters.keys():
                raise TypeError(
                    f"{function.__name__}() got an unexpected keyword argument "
                    f"{min(unknown_names)!r}"
                )
            return function(*args, **kwargs)

        vars(call_function)["__signature__"] = full_signature
        return call_function

    return decorate


def list_options(schema: type, rename: Callable[[str], str] = str) -> list[Parameter]:
    """Return a keyword parameter, with the default None, for each key of the TypedDict `schema`."""
    return [
        Parameter(rename(key), Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for key, annotation in schema.__annotations__.items()
    ]
