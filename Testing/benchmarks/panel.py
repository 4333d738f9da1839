"""The panel in desktop Slicer."""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from desktop.launch import SLICER, run_in_slicer
from radiomics_outcome.imaging.phantom import SAMPLE_SEED, simulate_patient
from radiomics_outcome.imaging.regions import paste_into_box
from support import ROOT

from .scaling import write_feature_table
from .timing import print_table

NUMBA_CACHE_DIRECTORY = ROOT / "build" / "compiled"
# The radii of a tumour of about 32 mL, and of one ten times as large.
_RADII_MM = 19.4, 41.8


def run_with_patient(function, prepare=lambda directory: None, radius=_RADII_MM[0]):
    """Run `function` in Slicer with a full-size simulated patient, and return its live.json.

    Returns None if Slicer is not installed.
    """
    if not SLICER:
        print("\nThe panel is skipped: desktop Slicer is neither on PATH nor in SLICER_EXECUTABLE.")
        return None
    case = simulate_patient(SAMPLE_SEED, (200, 512, 512), (1.0, 0.8, 0.8), radius=radius).case
    grid, arrays = case.images["CT"].grid, {"radius": radius}
    for role, image in case.images.items():
        arrays |= {role: image.voxels, f"{role} affine": image.grid.affine}
    for name, region in case.regions.items():
        resampled = region.resample_to_grid(grid)
        arrays[name] = paste_into_box(
            resampled.mask, resampled.start, np.zeros(3, int), np.array(grid.shape)
        )
    for marker in NUMBA_CACHE_DIRECTORY.glob("*.done"):
        marker.unlink()
    with TemporaryDirectory() as directory:
        np.savez(Path(directory) / "patient.npz", **arrays)
        prepare(Path(directory))
        module = ("--additional-module-paths", str(ROOT / "RadiomicsOutcome"))
        run_in_slicer(
            function,
            Path(directory),
            *module,
            RADIOMICS_OUTCOME_PYTHON=sys.executable,
            NUMBA_CACHE_DIR=str(NUMBA_CACHE_DIRECTORY),
        )
        return json.loads((Path(directory) / "live.json").read_text())


def benchmark_panel():
    """Time live updates, console methods, training and the module's load."""

    def write_tables(directory):
        for size in (100, 1000):
            write_feature_table(directory / f"{size}.csv", size)

    runs = [
        run_with_patient("benchmarks.live.measure_live_updates", radius=radius)
        for radius in _RADII_MM
    ]
    if all(runs):
        for title, key, headings in (
            (
                "From a brush stroke",
                "panel",
                ["To the new", "Median", "Slowest", "Debounce", "Redraw"],
            ),
            ("In the console, after an edit", "console", ["Call", "Time"]),
        ):
            print_table(
                f"{title}, on a simulated 512 x 512 x 200 CT",
                ["Tumour", *headings],
                ([run["tumour"], *row] for run in runs for row in run[key]),
            )
        print_table(
            "Training `cox` on 300 features, report included",
            ["Interface", "100 patients", "1,000 patients"],
            run_with_patient("benchmarks.live.measure_training", write_tables),
        )
        with TemporaryDirectory() as directory:
            module = str(ROOT / "RadiomicsOutcome" / "RadiomicsOutcome.py")
            run_in_slicer("benchmarks.loading.measure_module_load", Path(directory), MODULE=module)
            seconds = float((Path(directory) / "seconds.txt").read_text())
        print(f"\nThe module adds {1000 * seconds:.0f} ms to Slicer's start.")
