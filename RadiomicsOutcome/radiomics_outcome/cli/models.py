"""The commands that apply, combine or inspect existing models."""

from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from ..api.progress import show_progress
from ..core.errors import InputError, format_count
from . import options
from .output import print_batch_summary, print_prediction, print_problems

app = Typer()

_ModelPath = Annotated[Path, Option("--out", help="The model file to write.")]


@app.command("predict")
def run_predict_command(
    model: options.ModelName,
    output_path: Annotated[Path, Option("--out", help="The table of risks to write.")],
    images: options.Images = None,
    regions: options.Regions = None,
    values: options.Values = None,
    registrations: options.Registrations = None,
    cohort: options.Cohort = None,
    features: options.Features = None,
    clinical: options.Clinical = None,
    id_column: options.IdColumn = None,
    columns: options.Columns = None,
    rename: options.Rename = None,
    filters: options.Filters = None,
    protocol: options.TableProtocol = None,
    engine: options.Engine = "builtin",
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
) -> None:
    """Score a case, a cohort or a table."""
    from ..workflows.execution.patient_source import PatientSource
    from ..workflows.execution.runner import ExecutionOptions
    from ..workflows.prediction.runs import run_prediction

    case = options.parse_case_options(images, regions, values, registrations)
    patients = PatientSource(
        case,
        cohort,
        features,
        clinical,
        id_column,
        columns,
        rename=options.parse_pairs("--rename", rename),
        filters=filters or (),
    )
    with show_progress("Scoring") as progress:
        execution = ExecutionOptions(engine, jobs, progress, scheduler, fresh)
        loaded_model, batch = run_prediction(
            patients, model, protocol or [], output_path, execution
        )
    print_batch_summary(patients, batch)
    warnings = {patient_id: result.warnings for patient_id, result in batch.results.items()}
    print_problems(batch.failures, warnings, output_path)
    if case:
        print_prediction(loaded_model, next(iter(batch.results.values())))
    print(f"Wrote {format_count(len(batch.results), 'row')} to {output_path}.")


@app.command("ensemble")
def run_ensemble_command(
    models: Annotated[
        list[str], Option("--model", metavar="NAME|FILE", help="Repeat it for each member.")
    ],
    output_path: _ModelPath,
    card: Annotated[Path | None, Option(help="A YAML file with the text of its card.")] = None,
) -> None:
    """Average models of the same outcome into one model file."""
    from ..io.artifacts.presets import read_mapping
    from ..model.model import ModelCard
    from ..workflows.prediction.packing import pack_models

    model_card = ModelCard.parse(read_mapping(card), str(card)) if card else ModelCard()
    pack_models(models, output_path, model_card)
    print(f"Wrote {output_path}. It has no performance estimates until 'validate --out' adds them.")


@app.command("pack")
def run_pack_command(
    model: options.ModelName,
    output_path: _ModelPath,
    protocol: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="The protocol of a model that has none, or a table's notes; may be repeated.",
        ),
    ] = None,
) -> None:
    """Make one model file of a signature, an ONNX network, or a model and its protocol."""
    from ..workflows.prediction.packing import pack_models

    pack_models([model], output_path, protocols=protocol or [])
    print(f"Wrote {output_path}.")


@app.command("attention")
def run_attention_command(
    model: options.ModelName,
    output_directory: Annotated[Path, Option("--out", help="The directory for the maps.")],
    images: options.Images = None,
    regions: options.Regions = None,
) -> None:
    """Write the VarGrad attention maps of a model's image network for one case."""
    from ..workflows.prediction.attention import write_attention

    if (case := options.parse_case_options(images, regions)) is None:
        raise InputError("A map needs a case; give --image and --region.")
    with show_progress("Mapping") as progress:
        print(write_attention(case, model, output_directory, progress))
    print(f"Wrote the maps to {output_directory}.")
