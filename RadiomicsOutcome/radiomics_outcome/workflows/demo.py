"""The demo: simulate a cohort, extract its features, train a model and score a new patient."""

from collections.abc import Callable
from pathlib import Path

from ..core.errors import InputError
from ..core.parallel import map_in_parallel
from ..core.parameters import format_parameter
from ..core.progress import ignore_progress
from ..imaging.phantom import SAMPLE_SEED, simulate_patient
from ..io.artifacts.presets import load_recipe
from ..io.files import write_files
from ..io.images.volumes import write_volume
from ..io.tables.table_files import format_csv
from ..metrics.outcome import OutcomeColumns
from ..model.model import Model, ModelCard
from ..model.prediction import Prediction
from ..reporting.study_result import StudyResult
from .execution.patient_source import PatientSource
from .execution.runner import ExecutionOptions
from .extraction.features import run_extraction
from .prediction.runs import run_prediction
from .study import runs
from .study.outputs import StudyOutputs
from .study.train import TrainingConfig

CARD = ModelCard(
    title="Simulated head and neck PET/CT",
    summary="Shows the whole flow on phantoms, from CT and PET features of GTVp and GTVn.",
    population="Computer-made neck phantoms, whose hazard rises with the tumour's size, "
    "heterogeneity and uptake and with the number of nodes.",
    event="death",
    time_origin="the simulated scan",
    data="Simulated by RadiomicsOutcome.",
    limits=["Never use it on a real patient."],
    simulated=True,
)
OUTCOME = OutcomeColumns(time="simulated_days", event="simulated_death")
_MARKER_FILE_NAME = "SIMULATED.txt"
_COHORT_COLUMNS = [
    "id",
    "image:CT",
    "image:PET",
    "region:GTVp",
    "region:GTVn",
    *OUTCOME.column_names,
]


def write_cohort(cohort_path: Path, seeds: range) -> None:
    """Write a cohort file of simulated patients, one for each seed, and their images beside it."""

    def write_patient(seed: int) -> list[str]:
        patient, patient_id = simulate_patient(seed), f"simulated_{seed:03}"
        volumes = {name: (image.voxels, image.grid) for name, image in patient.case.images.items()}
        for name, region in patient.case.regions.items():
            if region:
                volumes[name] = region.mask.view("uint8"), region.grid
        paths = {name: f"images/{patient_id}_{name}.nrrd" for name in volumes}
        for name, (voxels, grid) in volumes.items():
            write_volume(cohort_path.parent / paths[name], voxels, grid)
        cells = [paths.get(column.partition(":")[2], "none") for column in _COHORT_COLUMNS[1:5]]
        return [patient_id, *cells, str(patient.days), str(int(patient.died))]

    rows = map_in_parallel(write_patient, seeds, threaded=True)
    write_files({cohort_path: format_csv(_COHORT_COLUMNS, rows)})


def run_demo(
    output_directory: Path, patient_count: int, on_step: Callable[[str], None]
) -> tuple[StudyResult, Model, Prediction]:
    """Run the demo.

    Args:
        output_directory: Must be absent, empty or from an earlier demo.
        patient_count: The size of the simulated cohort.
        on_step: Called with the description of each step before it starts.

    Returns:
        The training result, the saved model, and its prediction for a new patient.
    """
    marker_path = output_directory / _MARKER_FILE_NAME
    if (
        output_directory.exists()
        and not marker_path.exists()
        and (output_directory.is_file() or any(output_directory.iterdir()))
    ):
        raise InputError(
            f"{output_directory} already holds other files; choose a new directory with "
            f"{format_parameter('output_path')}."
        )
    write_files({marker_path: "Every image and outcome in this directory is simulated.\n"})
    cohort_path = output_directory / "cohort.csv"
    features_path = output_directory / "features.csv"
    model_path = output_directory / "demo.romodel"

    on_step(f"Simulating {patient_count} PET/CT patients and their outcomes.")
    write_cohort(cohort_path, range(1, patient_count + 1))

    on_step("Extracting their features (the first run ever also compiles the engine).")
    cohort = PatientSource(cohort=cohort_path)
    run_extraction(cohort, ["ct", "pet"], features_path, ExecutionOptions())

    on_step("Training and cross-validating a Cox model.")
    config = TrainingConfig("demo", load_recipe("cox"), OUTCOME, card=CARD)
    tables = PatientSource(features=features_path, clinical=cohort_path)
    study = runs.run_training(
        tables, config, [], StudyOutputs(model_path, output_directory / "report"), ignore_progress
    )

    on_step("Scoring a new simulated patient.")
    new_patient_path = output_directory / "new-patient.csv"
    write_cohort(new_patient_path, range(SAMPLE_SEED, SAMPLE_SEED + 1))
    new_patient = PatientSource(cohort=new_patient_path)
    model, batch = run_prediction(
        new_patient, str(model_path), [], output_directory / "risk.csv", ExecutionOptions()
    )
    return study, model, next(iter(batch.results.values()))
