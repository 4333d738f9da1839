"""The commands `scan` and `describe`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from ..api.progress import show_progress
from .options import parse_pairs
from .output import print_warning

app = Typer()

_MAX_PRINTED_REVIEWS = 5


@app.command("scan")
def run_scan_command(
    directory: Annotated[
        Path, Argument(help="DICOM, or NIfTI files as HECKTOR or nnU-Net has them.")
    ],
    output_path: Annotated[Path, Option("--out", help="The cohort file to write.")] = Path(
        "cohort.csv"
    ),
    ids: Annotated[
        str,
        Option(
            metavar="safe|folder|patient-id",
            help="safe gives DICOM patients a pseudonym; the others may put identifiers in the results.",
        ),
    ] = "safe",
    names: Annotated[
        list[str] | None,
        Option(metavar="REGION=NAMES", help="Its structures, such as 'GTVn=usual,GTV2,LN*'."),
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the cohort file.")] = False,
) -> None:
    """Find the patients in a directory, and write a cohort file to review."""
    from ..workflows.discovery.scan import scan_directory

    with show_progress("Scanning") as progress:
        result = scan_directory(
            directory, output_path, ids, parse_pairs("--names", names), overwrite, progress
        )
    for patient_id, review in list(result.review.items())[:_MAX_PRINTED_REVIEWS]:
        print_warning(f"Review {patient_id}: {review}")
    for warning in result.remarks:
        print_warning(f"Note: {warning}")
    hint = " Its last column says why." if result.review else ""
    print(f"Wrote {output_path}. {result.summary}{hint}")


@app.command("describe")
def run_describe_command(
    path: Annotated[Path, Argument(help="A patient's DICOM directory, or a file of structures.")],
) -> None:
    """List a patient's series and structures, with the inputs to each PET's SUV."""
    from ..workflows.discovery.describe import describe_path

    for line in describe_path(path):
        print(line)
