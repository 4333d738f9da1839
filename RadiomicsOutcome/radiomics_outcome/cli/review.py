"""The command `review`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..api.progress import show_progress
from . import options

app = Typer()
_MAX_PRINTED_PATIENTS = 10


@app.command("review")
def run_review_command(
    report_directory: Annotated[Path, Option("--report", help="The directory for the page.")],
    cohort: options.Cohort = None,
    features: options.Features = None,
    id_column: options.IdColumn = None,
    centre: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, a column named centre.")
    ] = None,
    scanner: Annotated[
        str | None, Option(metavar="COLUMN", help="By default, one named scanner, or DICOM's.")
    ] = None,
    protocol: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help="Without --features; by default, each image's own."),
    ] = None,
    jobs: options.Jobs = None,
) -> None:
    """Write a page of a cohort's contours and outliers, with the most suspicious patients first."""
    from ..io.artifacts.report_files import REPORT_PAGE
    from ..workflows.execution.runner import ExecutionOptions
    from ..workflows.review.overview import OverviewSources
    from ..workflows.review.page import run_review

    sources = OverviewSources(cohort, features, id_column, centre, scanner, protocol or ())
    with show_progress("Inspecting") as progress:
        execution = ExecutionOptions(jobs=jobs, progress=progress)
        overview = run_review(sources, report_directory, execution)
    print(*overview.notes, overview.summary, sep="\n")
    for patient in overview.suspicious_patients[:_MAX_PRINTED_PATIENTS]:
        print(f"  {patient.id}: {patient.findings[0].text}")
    print(f"Wrote {report_directory / REPORT_PAGE}, which names patients.")
