"""The commands `extract` and `map`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from ..api.progress import show_progress
from ..core.errors import InputError, format_count
from . import options
from .output import print_batch_summary, print_problems, print_warning

if TYPE_CHECKING:
    from ..features.extraction import ExtractionResult
    from ..io.cases import CaseFiles

app = Typer()


@app.command("extract")
def run_extract_command(
    protocol: Annotated[
        list[str], Option(metavar="NAME|FILE", help="Repeat it for several images: ct and pet.")
    ],
    output_path: Annotated[
        Path, Option("--out", help="The table to write: .csv, .tsv, .csv.gz or .xlsx.")
    ],
    images: options.Images = None,
    regions: options.Regions = None,
    values: options.Values = None,
    registrations: options.Registrations = None,
    cohort: options.Cohort = None,
    id_column: options.IdColumn = None,
    engine: options.Engine = "builtin",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    ignore_review: Annotated[
        bool, Option("--ignore-review", help="Use the original contours, and exclude nobody.")
    ] = False,
) -> None:
    """Extract the features of a case or a cohort."""
    from ..io.artifacts.presets import load_protocol
    from ..io.tables.feature_tables import get_notes_path
    from ..workflows.execution.patient_source import PatientSource
    from ..workflows.execution.runner import ExecutionOptions
    from ..workflows.extraction.features import run_extraction

    if any(part.setting.geometry_tolerance for part in load_protocol(protocol).parts):
        print_warning(
            "Note: geometryTolerance is not needed, as masks are resampled in physical coordinates."
        )
    case = _parse_case(images, regions, values, registrations)
    patients = PatientSource(case, cohort, id_column=id_column, ignore_review=ignore_review)
    with show_progress("Extracting") as progress:
        execution = ExecutionOptions(engine, jobs, progress, scheduler, fresh)
        batch = run_extraction(patients, protocol, output_path, execution)
    print_batch_summary(patients, batch)
    # One pass, since each access reads a result from the cache.
    warnings, undefined_count = {}, 0
    for patient_id, result in batch.results.items():
        warnings[patient_id] = result.warnings
        undefined_count += len(result.reasons)
    notes_path = get_notes_path(output_path)
    print_problems(batch.failures, warnings, notes_path)
    first_result = next(iter(batch.results.values()))
    if patients.case:
        _print_regions(first_result)
    rows = format_count(len(batch.results), "row")
    print(f"Wrote {rows} of {len(first_result.values)} features to {output_path}.")
    if undefined_count:
        print(f"{undefined_count} values are undefined and left empty; {notes_path} says why.")


@app.command("map")
def run_map_command(
    protocol: Annotated[
        list[str], Option(metavar="NAME|FILE", help="Its voxelSetting sets the window.")
    ],
    output_directory: Annotated[Path, Option("--out", help="The directory for the maps.")],
    images: options.Images = None,
    regions: options.Regions = None,
    values: options.Values = None,
    registrations: options.Registrations = None,
    features: Annotated[
        list[str] | None,
        Option(
            "--feature", help="Such as original_glcm_Contrast; by default, all that have a map."
        ),
    ] = None,
) -> None:
    """Write voxel-wise feature maps of a case, as NIfTI files on the image's grid."""
    from ..workflows.extraction.maps import write_maps

    if (case := _parse_case(images, regions, values, registrations)) is None:
        raise InputError("A map needs a case; give --image and --region.")
    paths = write_maps(case, protocol, features or [], output_directory)
    if len(paths) == 1:
        print(f"Wrote {paths[0]}.")
    else:
        print(f"Wrote {len(paths)} maps to {output_directory}.")


def _parse_case(
    images: options.Images,
    regions: options.Regions,
    values: options.Values,
    registrations: options.Registrations,
) -> "CaseFiles | None":
    case = options.parse_case_options(images, regions, values, registrations)
    if case and case.values:
        raise InputError(
            f"--value {min(case.values)} is not used in feature extraction; only "
            "suv:weight_kg and suv:dose_mbq are."
        )
    return case


def _print_regions(result: "ExtractionResult") -> None:
    for region_key, region in result.regions.items():
        grey_levels = f", {region.grey_levels} grey levels" if region.grey_levels else ""
        print(f"{region_key}: {region.voxels} voxels, {region.millilitres:.4g} mL{grey_levels}.")
        if region.conversion:
            print(f"  {region.conversion}")
