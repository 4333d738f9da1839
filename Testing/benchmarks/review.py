"""A cohort's review: the page, the step to the next patient, and the detection of planted masks."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from desktop.launch import SLICER, run_in_slicer
from radiomics_outcome.features.settings import ProtocolSettings
from radiomics_outcome.imaging.contour_fit import measure_contour_fit
from radiomics_outcome.imaging.phantom import SAMPLE_SEED, simulate_patient
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from radiomics_outcome.workflows.review.findings import find_mismatches
from radiomics_outcome.workflows.segmentation_files import rasterise_region
from support import DATA, ROOT, write_table

from .panel import NUMBA_CACHE_DIRECTORY
from .timing import measure_command, print_table

LUNG_COHORT = DATA / "lung" / "cohort.csv"


def benchmark_review():
    """Time the page of the lung cohort, and Next in desktop Slicer."""
    with TemporaryDirectory() as name:
        directory, cohort = Path(name), ("--cohort", LUNG_COHORT)
        measure_command(directory, "extract", *cohort, "--protocol", "ct", "--out", "f.csv")
        print_table(
            "The review page of 199 lung patients, from a new process",
            ["Features", "Time"],
            (
                [label, f"{measure_command(directory, 'review', *cohort, *options)[0]:.1f} s"]
                for label, options in (
                    ("extracted by the command", ("--report", "first")),
                    ("from a table", ("--features", "f.csv", "--report", "second")),
                )
            ),
        )
        if not SLICER:
            print("\nNext is skipped: desktop Slicer is neither on PATH nor in SLICER_EXECUTABLE.")
            return
        write_full_size_cohort(directory)
        run_in_slicer(
            "benchmarks.live_review.measure_next_patient",
            directory,
            *("--additional-module-paths", str(ROOT / "RadiomicsOutcome")),
            RADIOMICS_OUTCOME_PYTHON=sys.executable,
            NUMBA_CACHE_DIR=str(NUMBA_CACHE_DIRECTORY),
            LUNG_COHORT=str(LUNG_COHORT),
        )
        print_table(
            "From a press of Next to the rendered patient",
            ["Cohort", "Median", "Slowest", "CPU in Slicer, median"],
            json.loads((directory / "live.json").read_text()),
        )


def write_full_size_cohort(directory, patient_count=6):
    """Write a cohort whose rows share one simulated 512 x 512 x 200 CT."""
    case = simulate_patient(SAMPLE_SEED, (200, 512, 512), (1.0, 0.8, 0.8)).case
    image = case.images["CT"]
    write_volume(directory / "ct.nrrd", image.voxels, image.grid)
    write_volume(
        directory / "mask.nrrd", rasterise_region(case.regions["GTVp"], image.grid), image.grid
    )
    columns = {
        "id": [f"p{index}" for index in range(patient_count)],
        "image:CT": ["ct.nrrd"] * patient_count,
        "region:GTVp": ["mask.nrrd"] * patient_count,
    }
    write_table(directory / "full-size.csv", columns)


def measure_planted_masks():
    """Count the planted masks that are found, in the lung patients who set no threshold."""
    random, settings, fits = np.random.default_rng(2), ProtocolSettings.model_validate({}), {}
    # The even rows were used to choose the measure and its thresholds.
    for case in PatientSource(cohort=LUNG_COHORT).list_cases()[1::2]:
        image = case.load_image("CT").canonical
        region = case.load_region("GTVp", settings, case.get_scans([image]))
        if region.is_empty:
            continue
        variants = {"none": region}
        for axis, name in enumerate(("head to foot", "front to back", "left to right")):
            mask = np.flip(rasterise_region(region, image.grid), axis)
            variants[f"flipped {name}"] = Region.from_mask(mask, image.grid)
        for distance in (6, 10, 20):
            direction = random.normal(size=3)
            offset = distance * direction / np.linalg.norm(direction)
            variants[f"shifted by {distance} mm"] = region.translate(offset)
        for name, variant in variants.items():
            fit = measure_contour_fit(image, variant.resample_to_grid(image.grid))
            fits.setdefault(name, {})[case.id] = fit
    severities = {
        name: [
            finding.severity
            for _, finding in find_mismatches("GTVp", {k: fit for k, fit in by_id.items() if fit})
        ]
        for name, by_id in fits.items()
    }
    print_table(
        "Planted masks that are reported as a mismatch",
        ["Change", "Found", "Patients"],
        ([name, len(severities[name]), len(by_id)] for name, by_id in fits.items()),
    )
