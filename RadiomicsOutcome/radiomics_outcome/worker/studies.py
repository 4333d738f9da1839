"""Handlers of the requests about studies, which call the Python API.

The studies take seconds to import, so each handler imports its own on first use.
"""

from pathlib import Path
from typing import cast

from ..api.arguments import create_patient_source
from ..api.tables import stack_tables
from ..core.progress import Progress
from ..io.artifacts.rerun_files import read_rerun_configuration
from ..ipc.requests import (
    AddCentreRequest,
    BoxErrorsRequest,
    CompareRequest,
    DescribeStudyRequest,
    DescribeTablesRequest,
    RerunRequest,
    StackTablesRequest,
    TrainRequest,
    ValidateRequest,
)
from ..ipc.study_replies import (
    AddCentreReply,
    RerunReply,
    StudyMetrics,
    TablesSummary,
    ValidationReply,
)
from ..reporting.plots import build_reference_plot
from .serialisation import serialise_plot, summarise_tables


class StudyHandlers:
    """Serves the requests of the Study tab and of the console's study methods."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def describe_tables(self, request: DescribeTablesRequest) -> TablesSummary:
        """Read and join a study's tables, and summarise their columns."""
        return summarise_tables(create_patient_source(**request.patients).load_tables())

    def stack_tables(self, request: StackTablesRequest) -> list[str]:
        """Write the tables of several centres as one."""
        return stack_tables(request.tables, request.output_path, **request.options)

    def describe_study(self, request: DescribeStudyRequest) -> str:
        """Return the command of a recorded study, which decides the outputs of its rerun."""
        return read_rerun_configuration(Path(request.study))[0].command

    def train_model(self, request: TrainRequest) -> StudyMetrics:
        """Train a model, write its files, and return the content of `metrics.json`."""
        from ..api.training import train_model

        result = train_model(request.features, progress=self._progress, **request.options)
        return cast(StudyMetrics, result.metrics)

    def validate_model(self, request: ValidateRequest) -> ValidationReply:
        """Validate a model externally, and write the requested files."""
        from ..api.validation import validate_model

        result = validate_model(
            request.model, request.features, progress=self._progress, **request.options
        )
        plot = serialise_plot(build_reference_plot(result.model, result.validation))
        return {"metrics": cast(StudyMetrics, result.metrics), "plot": plot}

    def compare_models(self, request: CompareRequest) -> StudyMetrics:
        """Compare recipes or models, and return the content of `metrics.json`."""
        from ..api.comparison import compare_models

        result = compare_models(request.features, progress=self._progress, **request.options)
        return cast(StudyMetrics, result.metrics)

    def rerun_study(self, request: RerunRequest) -> RerunReply:
        """Run a study again, and write the requested files."""
        from ..api.rerun import rerun_study

        rerun = rerun_study(request.study, progress=self._progress, **request.options)
        return {
            "identical": rerun.is_identical,
            "changes": rerun.changes,
            "findings": rerun.findings,
            "metrics": getattr(rerun.result, "metrics", None),
        }

    def add_centres(self, request: AddCentreRequest) -> AddCentreReply:
        """Fit the harmonisation of new centres, and write the extended model."""
        from ..api.study import add_centres

        result = add_centres(
            request.model, request.features, progress=self._progress, **request.options
        )
        return {
            "centres": result.new_centres,
            "patients": result.patient_count,
            "failed": result.failures,
        }

    def study_box_errors(self, request: BoxErrorsRequest) -> StudyMetrics:
        """Run the box-error study, and return the content of its `metrics.json`."""
        from ..api.study import study_box_errors

        result = study_box_errors(request.cohort_path, progress=self._progress, **request.options)
        return cast(StudyMetrics, result.metrics)
