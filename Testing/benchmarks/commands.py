"""End-to-end times of commands, and a Cox fit compared with lifelines."""

import shutil
import subprocess
import sys
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from lifelines import CoxPHFitter

from radiomics_outcome.core.parallel import limit_blas_threads
from radiomics_outcome.estimators.linear import LinearModel
from radiomics_outcome.metrics.outcome import Outcome
from support import DATA, get_lung_paths, simulate_survival_columns, write_table

from .timing import measure_seconds, print_table


def benchmark_commands():
    """Time each command in a new process, start-up and file I/O included."""
    cohort_path, (image, mask) = DATA / "lung" / "cohort.csv", get_lung_paths(14)
    case, outcome = (
        ["--image", f"CT={image}", "--region", f"GTVp={mask}"],
        ["--time", "days", "--event", "died"],
    )
    train_arguments = [
        "train",
        *outcome,
        "--recipe",
        "cox",
        "--out",
        "m.romodel",
        "--report",
        "report",
        "--features",
    ]
    commands = {
        "extract, one lung case, 851 features": [
            "extract",
            *case,
            "--protocol",
            "pyradiomics-wavelet",
            "--out",
            "one.csv",
        ],
        "predict, one lung case": [
            "predict",
            *case,
            "--model",
            "lung-ct-survival",
            "--out",
            "risk.csv",
        ],
        "extract, 199 lung patients, 851 features": [
            "extract",
            "--cohort",
            cohort_path,
            "--protocol",
            "pyradiomics-wavelet",
            "--out",
            "lung.csv",
        ],
        "train, 196 patients by 851 features": [
            *train_arguments,
            "lung.csv",
            "--clinical",
            cohort_path,
        ],
        "train, 3,000 simulated patients by 851": [*train_arguments, "large.csv"],
        "predict, that table": [
            "predict",
            "--features",
            "large.csv",
            "--model",
            "m.romodel",
            "--out",
            "risk.csv",
        ],
        "demo": ["demo"],
    }
    with TemporaryDirectory() as directory:
        write_table(Path(directory) / "large.csv", simulate_survival_columns(3000, 850))

        def measure_command_seconds(arguments):
            command = [sys.executable, "-m", "radiomics_outcome", *arguments]

            def run_without_cache():
                # Otherwise the second run would resume from the results of the first.
                for cache_directory in list(Path(directory).rglob(".*.resume")):
                    shutil.rmtree(cache_directory)
                subprocess.run(command, cwd=directory, check=True, capture_output=True)

            return measure_seconds(run_without_cache, 2)

        print_table(
            "The command line",
            ["Command", "Time"],
            (
                (name, f"{measure_command_seconds(arguments):.2f} s")
                for name, arguments in commands.items()
            ),
        )


def compare_cox_with_lifelines():
    """Time one ridge Cox fit with the same penalty in both libraries."""

    def generate_rows():
        for patient_count, feature_count in ((200, 107), (400, 851)):
            frame = pd.DataFrame(simulate_survival_columns(patient_count, feature_count - 1)).drop(
                columns="id"
            )
            inputs = frame.iloc[:, :feature_count].to_numpy()
            inputs, outcome = (
                (inputs - inputs.mean(0)) / inputs.std(0),
                Outcome(frame["died"].to_numpy() == 1, frame["days"].to_numpy()),
            )
            with warnings.catch_warnings(action="ignore"):
                peer_seconds = measure_seconds(
                    lambda f=frame, n=patient_count: CoxPHFitter(penalizer=100 / n).fit(
                        f, "days", "died"
                    ),
                    2,
                )
            with limit_blas_threads():
                builtin_seconds = measure_seconds(
                    lambda x=inputs, y=outcome: LinearModel(100).fit(x, y)
                )
            yield (
                f"{patient_count} by {feature_count}",
                f"{1000 * peer_seconds:.0f} ms",
                f"{1000 * builtin_seconds:.1f} ms",
                f"{peer_seconds / builtin_seconds:.0f}",
            )

    print_table(
        "One ridge Cox fit, simulated table",
        ["Patients by features", "lifelines", "Ours", "Times faster"],
        generate_rows(),
    )
