"""The command `register`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..api.progress import show_progress
from ..core.errors import InputError, format_count, format_list
from . import options
from .output import print_warning

app = Typer()


@app.command("register")
def run_register_command(
    output_path: Annotated[
        Path,
        Option(
            "--out",
            help="The transform (.tfm), with its figure beside it; for a cohort, a directory.",
        ),
    ],
    images: options.Images = None,
    regions: options.Regions = None,
    registrations: options.Registrations = None,
    moving: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="An image or time point; by default, all other time points."),
    ] = None,
    cohort: options.Cohort = None,
    id_column: options.IdColumn = None,
    jobs: options.Jobs = None,
) -> None:
    """Register images rigidly to the first one, and draw a figure to check each result."""
    from ..workflows import registration as workflow
    from ..workflows.execution.patient_source import PatientSource

    case = options.parse_case_options(images, regions, None, registrations)
    patients = PatientSource(case, cohort, id_column=id_column)
    if case is None:
        with show_progress("Registering") as progress:
            batch = workflow.register_cohort(patients, moving or [], output_path, jobs, progress)
        for patient_id, reason in batch.failures.items():
            print_warning(f"{patient_id} was not registered: {reason}")
        print(
            f"Registered {format_count(len(batch.results), 'patient')}. Check each figure in "
            f"{output_path}, then use {output_path / workflow.COHORT_FILE_NAME}."
        )
        return
    if not case.images:
        raise InputError("Give two images with --image, or give --cohort.")
    qualifiers = moving or workflow.list_moving_qualifiers(case)
    if len(qualifiers) > 1:
        raise InputError(f"Choose one of {format_list(qualifiers)} with --moving.")
    check_path = output_path.with_suffix(".png")
    print(workflow.register_case(case, qualifiers[0], output_path, check_path).description)
    print(f"Check {check_path}, then add --registration {qualifiers[0]}={output_path}.")
