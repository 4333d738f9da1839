"""Applying a model."""

import warnings
from collections.abc import Mapping, Sequence
from os import fspath
from pathlib import Path

from pandas import DataFrame

from ..core.errors import InputError
from ..core.progress import Progress
from ..io.cases import CaseFiles
from ..io.tables.risk_tables import build_risk_table
from ..model.model import Model
from ..reporting.batch_problems import format_batch_problems
from ..workflows.execution.patient_source import PatientSource
from ..workflows.execution.runner import ExecutionOptions
from ..workflows.prediction.runs import run_prediction
from .arguments import (
    FilePath,
    ProtocolArgument,
    TableArgument,
    create_patient_source,
    parse_protocols,
)
from .progress import show_progress


def predict_risk(
    model: Model | FilePath,
    patients: "CaseFiles | PatientSource | TableArgument",
    *,
    clinical: "TableArgument | None" = None,
    id_column: str | None = None,
    columns: FilePath | None = None,
    rename: Mapping[str, str] | None = None,
    filters: str | Sequence[str] | None = None,
    protocol: ProtocolArgument | None = None,
    engine: str = "builtin",
    jobs: int | None = None,
    scheduler: str | None = None,
    output_path: FilePath | None = None,
    fresh: bool = False,
    progress: bool | Progress = True,
) -> DataFrame:
    """Score a case, a cohort or a feature table.

    Args:
        model: A model, a built-in name or a file.
        patients: The result of `load_case` or `load_cohort`, or a feature table.
        clinical: A table of clinical values, joined to a cohort or a feature table by id.
        id_column: The id column, if it is neither a file's first column nor a DataFrame's index.
        columns: A YAML file of renamed and derived columns, and of filters.
        rename: A column's heading, by its new name.
        filters: Conditions that every row must meet, such as `site == oropharynx`.
        protocol: The protocol of a model or a table that records none.
        engine: `builtin`, or `pyradiomics` where it is installed.
        jobs: The number of patients processed at once; by default, one for each core.
        scheduler: The address of a Dask scheduler.
        output_path: Also write the table as CSV. A cohort's results are then cached beside it.
        fresh: Discard those cached results.
        progress: Whether to display progress, or a function of the completed and total counts.

    Returns:
        The columns of `risk.csv`, indexed by id. A higher score is worse. A patient who cannot be
        scored has no row, and is named in a `UserWarning` and in `attrs["failed"]`.

    Raises:
        InputError: If an argument is invalid, or no patient can be scored.
    """
    if isinstance(patients, CaseFiles):
        if clinical is not None or columns is not None or rename or filters:
            raise InputError(
                "`clinical` and column options go with a cohort or a table; give one case's clinical "
                "values to load_case."
            )
        source = PatientSource(patients)
    else:
        source = create_patient_source(
            patients,
            clinical=clinical,
            id_column=id_column,
            columns=columns,
            rename=rename,
            filters=filters,
        )
    with show_progress("Scoring", progress) as callback:
        loaded_model, batch = run_prediction(
            source,
            model if isinstance(model, Model) else fspath(model),
            parse_protocols(protocol),
            Path(output_path) if output_path else None,
            ExecutionOptions(engine, jobs, callback, scheduler, fresh),
        )
    if messages := [*source.review_summaries, *format_batch_problems(batch.failures, {}, "")]:
        warnings.warn("\n".join(messages), stacklevel=2)
    header, rows = build_risk_table(loaded_model, batch.results)
    risks = DataFrame(rows, columns=header).set_index("id")
    risks.attrs["failed"] = batch.failures
    return risks
