"""Scaling of extraction time and peak memory with the cohort size."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from radiomics_outcome.core.parallel import map_in_parallel
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_texture, write_table

from .timing import measure_command, print_table

PATIENT_COUNTS = (200, 2000)
GRID = Grid.from_spacing((48, 48, 48))


def measure_extraction(directory, patient_count):
    """Return the seconds and peak megabytes of extracting one cohort."""
    files = "--cohort", f"{patient_count}.csv", "--out", f"features-{patient_count}.csv"
    *cost, output = measure_command(
        directory, "extract", "--protocol", "pyradiomics-wavelet", *files
    )
    assert f"Wrote {patient_count} rows of 851 features" in output, output
    return cost


def benchmark_cohort_scaling():
    """Time a first extraction and a cached rerun at each of `PATIENT_COUNTS`."""
    with TemporaryDirectory() as directory_name:
        directory = Path(directory_name)

        # No two patients share an image, or all but one would be cache hits.
        def write_image(seed):
            write_volume(
                directory / f"{seed}.nrrd", make_texture(GRID.shape, seed).astype(np.int16), GRID
            )

        map_in_parallel(write_image, range(max(PATIENT_COUNTS)), threaded=True)
        write_volume(directory / "mask.nrrd", make_ball(GRID.shape, 18).view(np.uint8), GRID)
        for patient_count in (2, *PATIENT_COUNTS):
            files = {
                "image:CT": [f"{n}.nrrd" for n in range(patient_count)],
                "region:GTVp": ["mask.nrrd"] * patient_count,
            }
            write_table(
                directory / f"{patient_count}.csv",
                {"id": [f"p{n}" for n in range(patient_count)], **files},
            )
        # The first run ever also compiles the engine.
        measure_extraction(directory, 2)
        first_runs = [
            measure_extraction(directory, patient_count) for patient_count in PATIENT_COUNTS
        ]
        rerun_times = [
            measure_extraction(directory, patient_count)[0] for patient_count in PATIENT_COUNTS
        ]
    print_table(
        "Extracting 851 features from simulated cohorts, start-up included",
        ["Patients", "Time", "Times the first", "Peak memory", "Rerun, with nothing changed"],
        (
            (
                f"{patient_count:,}",
                f"{seconds:.1f} s",
                f"{seconds / first_runs[0][0]:.1f}",
                f"{peak_megabytes:.0f} MB",
                f"{rerun_seconds:.1f} s",
            )
            for patient_count, (seconds, peak_megabytes), rerun_seconds in zip(
                PATIENT_COUNTS, first_runs, rerun_times
            )
        ),
    )
