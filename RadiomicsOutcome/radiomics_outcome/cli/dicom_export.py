"""The command that writes DICOM."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..core.errors import InputError
from . import options

app = Typer()


@app.command("export")
def run_export_command(
    dicom_format: Annotated[
        str,
        Option(
            "--format",
            metavar="seg|rtstruct|sr",
            help="seg or rtstruct for the regions; sr for a TID 1500 report, with its SEG beside it.",
        ),
    ],
    output_path: Annotated[Path, Option("--out", help="The .dcm file to write.")],
    images: options.Images = None,
    regions: options.Regions = None,
    values: options.Values = None,
    registrations: options.Registrations = None,
    series: Annotated[
        str | None,
        Option(
            metavar="IMAGE", help="The image that the file refers to; by default, the first CT."
        ),
    ] = None,
    protocol: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="The features of a report; by default, the model's or each modality's protocol.",
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Add this model's risk to a report.")
    ] = None,
    engine: options.Engine = "builtin",
) -> None:
    """Write regions, or features and risk, as DICOM. The files carry the patient's identity."""
    from ..workflows.dicom_export import export_case_files

    if (case := options.parse_case_options(images, regions, values, registrations)) is None:
        raise InputError("An export needs a case; give --image and --region.")
    export = export_case_files(
        case,
        dicom_format,
        output_path,
        series=series,
        protocols=protocol or [],
        model=model,
        engine=engine,
    )
    for warning in export["warnings"]:
        print(f"Warning: {warning}")
    print(f"Wrote {', '.join(export['paths'])}.", export["notice"], sep="\n")
