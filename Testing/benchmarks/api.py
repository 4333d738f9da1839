"""The public Python API: import time, and calls that take or return DataFrames."""

import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from radiomics_outcome import extract_features, load_cohort, predict_risk, train_model
from support import write_table

from .scaling import write_feature_table
from .timing import measure_seconds, print_table, write_simulated_patients

COHORT_SIZES = 20, 200
TABLE_SIZES = 200, 2000
REGION_VOXEL_COUNT = 5000
IMPORT_STATEMENTS = (
    "import radiomics_outcome",
    *(
        f"from radiomics_outcome import {name}"
        for name in ("extract_features", "train_model", "predict_risk")
    ),
)


def measure_import(statement):
    """Return the minimum seconds of `statement` in three new processes, excluding start-up."""
    program = f"from time import perf_counter\nstart = perf_counter()\n{statement}\n"
    command = [sys.executable, "-c", program + "print(perf_counter() - start)"]
    return min(float(subprocess.check_output(command)) for _ in range(3))


def generate_call_rows(directory):
    """Yield the name, patient count and seconds of each call. No call uses a result cache."""
    patients = write_simulated_patients(directory, REGION_VOXEL_COUNT, max(COHORT_SIZES))
    for size in COHORT_SIZES:
        images, masks = zip(*patients[:size])
        columns = {"id": [f"p{n}" for n in range(size)], "image:CT": images, "region:GTVp": masks}
        cohort = load_cohort(write_table(directory / "cohort.csv", columns))
        extract = partial(extract_features, cohort, "ct", progress=False)
        yield "extract_features, `ct`", size, measure_seconds(extract)
    for size in TABLE_SIZES:
        frame = pd.read_csv(write_feature_table(directory / "features.csv", size))
        frame = frame.drop(columns=["age", "ill"])
        train = partial(train_model, frame, time="days", event="died", progress=False)
        # The untimed call also imports the libraries.
        predict = partial(predict_risk, train().model, frame, progress=False)
        yield "train_model, `cox`", size, measure_seconds(train, 2)
        yield "predict_risk", size, measure_seconds(predict)


def benchmark_api():
    """Time the imports, and each call at two sizes."""
    print_table(
        "Importing in a new process",
        ["Statement", "Time"],
        ((f"`{line}`", f"{1000 * measure_import(line):.1f} ms") for line in IMPORT_STATEMENTS),
    )
    with TemporaryDirectory() as directory:
        rows = generate_call_rows(Path(directory))
        print_table(
            "The Python API, on simulated patients",
            ["Call", "Patients", "Time"],
            ((name, f"{size:,}", f"{seconds:.3f} s") for name, size, seconds in rows),
        )
