"""The command `segment`."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..api.progress import show_progress
from ..core.errors import InputError, format_count
from ..segmentation.registry import METHODS
from . import options
from .output import print_problems, print_warning

app = Typer()


@app.command("segment")
def run_segment_command(
    output_path: Annotated[
        Path, Option("--out", help="The mask (.nii.gz, .nrrd or .mha); for a cohort, a directory.")
    ],
    images: options.Images = None,
    values: options.Values = None,
    box: Annotated[
        str | None,
        Option(metavar="FILE", help="A Markups ROI, a mask, or the corners X,Y,Z,X,Y,Z."),
    ] = None,
    point: Annotated[
        str | None, Option(metavar="X,Y,Z", help="A point in the lesion, in LPS mm.")
    ] = None,
    include_points: Annotated[
        list[str] | None, Option("--include", metavar="X,Y,Z", help="Add the part at this point.")
    ] = None,
    exclude_points: Annotated[
        list[str] | None,
        Option("--exclude", metavar="X,Y,Z", help="Remove the part at this point."),
    ] = None,
    method: Annotated[
        str | None,
        Option(metavar="NAME", help=f"By default, the first that applies: {', '.join(METHODS)}."),
    ] = None,
    threshold: Annotated[
        float | None, Option(help="Replaces a PET method's level, such as 0.5 for pet-40.")
    ] = None,
    cohort: Annotated[
        Path | None, Option(help="A table with id, image:CT, and box:GTVp or point:GTVp.")
    ] = None,
    id_column: options.IdColumn = None,
    jobs: options.Jobs = None,
) -> None:
    """Outline a lesion from a box or a point, in a case or a cohort."""
    from ..io.paths import split_sources
    from ..io.prompts import load_box, parse_point
    from ..segmentation.prompts import LesionPrompt
    from ..workflows import segmentation_files as workflow

    case = options.parse_case_options(images, None, values)
    if cohort:
        if case or box or point or include_points or exclude_points:
            raise InputError(
                "--cohort gives the images, boxes and points; omit --image, --value, --box, "
                "--point, --include and --exclude."
            )
        with show_progress("Segmenting") as progress:
            batch, table_warnings = workflow.segment_cohort_file(
                cohort,
                output_path,
                method=method,
                threshold=threshold,
                id_column=id_column,
                jobs=jobs,
                progress=progress,
            )
        for warning in table_warnings:
            print(warning)
        warnings = {
            patient_id: list(dict.fromkeys(text for m in masks.values() for text in m.warnings))
            for patient_id, masks in batch.results.items()
        }
        print_problems(batch.failures, warnings, output_path / workflow.LOG_FILE_NAME)
        rows = format_count(len(batch.results), "row")
        print(f"Wrote {rows} to {output_path / workflow.COHORT_FILE_NAME}.")
        return
    if case is None or not (box or point):
        raise InputError("Give --image with --box or --point, or give --cohort.")
    if case.values:
        raise InputError(
            f"--value {min(case.values)} is not used in segmentation; only suv:weight_kg and "
            "suv:dose_mbq are."
        )
    prompt = LesionPrompt(
        load_box(box, "--box") if box else None,
        parse_point(point, "--point") if point else None,
        tuple(parse_point(text, "--include") for text in include_points or ()),
        tuple(parse_point(text, "--exclude") for text in exclude_points or ()),
        threshold,
    )
    box_paths = [path for path, _ in split_sources(box, Path())] if box else []
    mask = workflow.segment_case_file(case, prompt, method, output_path, box_paths)
    for warning in mask.warnings:
        print_warning(warning)
    print(f"Wrote {mask.volume_ml:.4g} mL to {mask.path}: {mask.method}.")
