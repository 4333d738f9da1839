"""Studies through the command line, on simulated patients and on ten times as many."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from radiomics_outcome.io.artifacts.presets import load_recipe
from studies import FEATURE_GROUPS, SURVIVAL, TABLE_RECIPES, write_discs
from support import write_table

from .timing import measure_command, print_table

_FEATURE_COUNT, _FACTOR_COUNT = 300, 20
_OUTPUT_ARGUMENTS = "--out", "m.romodel", "--report", "report"


def write_feature_table(path, patient_count):
    """Write correlated features from a latent factor model; two factors determine the hazard."""
    loadings = np.random.default_rng(0).normal(size=(_FACTOR_COUNT, _FEATURE_COUNT))
    loadings *= np.arange(1, _FACTOR_COUNT + 1)[:, None] ** -1.0
    rng = np.random.default_rng(patient_count)
    factors = rng.normal(size=(patient_count, _FACTOR_COUNT))
    values = factors @ loadings + rng.normal(0, 0.3, (patient_count, _FEATURE_COUNT))
    event_times = rng.exponential(900 * np.exp(-0.6 * factors[:, 1] - 0.4 * factors[:, 0]))
    follow_up = rng.uniform(300, 2500, patient_count)
    columns = {f"{FEATURE_GROUPS[n % 4]}_F{n}": column for n, column in enumerate(values.T)}
    columns["original_shape_VoxelVolume"] = np.exp(9 + factors[:, 0])
    columns |= {"age": rng.integers(40, 85, patient_count), "ill": (event_times < 600).astype(int)}
    columns |= {
        "days": np.ceil(np.minimum(event_times, follow_up)),
        "died": (event_times <= follow_up) * 1,
    }
    return write_table(
        path, {"id": [f"p{patient_count}-{n}" for n in range(patient_count)]} | columns
    )


def _print_scaling_table(title, patient_counts, jobs):
    def build_row(name, commands):
        (small_seconds, small_megabytes), (large_seconds, large_megabytes) = (
            measure_command(*command)[:2] for command in commands
        )
        times = (
            f"{small_seconds:.1f} s",
            f"{large_seconds:.1f} s",
            f"{large_seconds / small_seconds:.1f}",
        )
        return name, *times, f"{small_megabytes:.0f} MB", f"{large_megabytes:.0f} MB"

    headings = [
        "Job",
        *(f"{size:,} patients" for size in patient_counts),
        "Times longer",
        "Memory, small",
        "Memory, large",
    ]
    print_table(title, headings, (build_row(*job) for job in jobs))


def _get_outcome_arguments(recipe):
    return SURVIVAL if load_recipe(recipe).is_survival else ("--label", "ill")


def benchmark_recipe_scaling():
    """Time training with each table recipe at two cohort sizes."""
    patient_counts = 50, 500
    with TemporaryDirectory() as directory:
        tables = [
            write_feature_table(Path(directory, f"{size}.csv"), size) for size in patient_counts
        ]

        def build_train_command(recipe, table):
            inputs = "--features", table, "--input", "age", *_get_outcome_arguments(recipe)
            return directory, "train", *inputs, "--recipe", recipe, *_OUTPUT_ARGUMENTS

        jobs = (
            (name, [build_train_command(name, table) for table in tables]) for name in TABLE_RECIPES
        )
        _print_scaling_table(
            f"Training on {_FEATURE_COUNT} features, report included", patient_counts, jobs
        )


def benchmark_table_scaling():
    """Time train, validate and predict at two table sizes."""
    with TemporaryDirectory() as directory:
        patient_counts = 1000, 10_000
        training_table, *tables = (
            write_feature_table(Path(directory, f"{n}.csv"), n) for n in (200, *patient_counts)
        )

        def generate_jobs():
            for recipe in ("cox", "logistic"):
                model, outcome = f"{recipe}.romodel", _get_outcome_arguments(recipe)
                train_arguments = "train", "--input", "age", *outcome, "--recipe", recipe
                measure_command(
                    directory, *train_arguments, "--features", training_table, "--out", model
                )
                for name, command in {
                    f"train `{recipe}`, with its report": (*train_arguments, *_OUTPUT_ARGUMENTS),
                    "validate it, with bootstraps and report": (
                        *("validate", "--model", model, *outcome, "--report", "report"),
                    ),
                    "predict": ("predict", "--model", model, "--out", "risk.csv"),
                }.items():
                    yield name, [(directory, *command, "--features", table) for table in tables]

        _print_scaling_table(
            f"Tables of {_FEATURE_COUNT} features", patient_counts, generate_jobs()
        )


def benchmark_box_errors():
    """Time the box-error study at two cohort sizes."""
    with TemporaryDirectory() as directory:
        patient_counts, commands = (30, 300), []
        for size in patient_counts:
            cohort_directory = Path(directory, str(size))
            cohort_directory.mkdir()
            cohort = "--cohort", write_discs(cohort_directory, size), "--label", "ill"
            commands.append((cohort_directory, "box-errors", *cohort, "--report", "report"))
        _print_scaling_table(
            "Slices of 80 x 80", patient_counts, [("box-errors: 400 boxes, 4,000 refits", commands)]
        )
