"""The time from releasing a box to the risk, in desktop Slicer."""

import json
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

from desktop.launch import SLICER, run_in_slicer
from radiomics_outcome.imaging.chest_phantom import simulate_chest_patient
from support import ROOT

from .timing import print_table


def benchmark_box_to_risk(cache_directory=ROOT / "build" / "compiled"):
    """Time boxes drawn with the mouse on a simulated 512 x 512 x 200 chest CT."""
    if not SLICER:
        print("\nThe box is skipped: desktop Slicer is neither on PATH nor in SLICER_EXECUTABLE.")
        return
    case = simulate_chest_patient(shape=(200, 512, 512), spacing=(1.0, 0.8, 0.8), radius=19.4)
    image, tumour = case.images["CT"], case.regions["GTVp"]
    corner_indices = np.array([[0, 0, 0, 1], [*np.subtract(tumour.mask.shape, 1), 1]])
    with TemporaryDirectory() as name:
        directory = Path(name)
        np.savez(
            directory / "chest.npz",
            voxels=image.voxels,
            affine=image.grid.affine,
            corners=(corner_indices @ tumour.grid.affine.T)[:, :3],
        )
        run_in_slicer(
            "benchmarks.live_segmentation.measure_box_to_risk",
            directory,
            *("--additional-module-paths", str(ROOT / "RadiomicsOutcome")),
            RADIOMICS_OUTCOME_PYTHON=sys.executable,
            NUMBA_CACHE_DIR=str(cache_directory),
        )
        result = json.loads((directory / "box.json").read_text())
    first, *later = result["seconds"]
    figures = (f"{1000 * seconds:.0f} ms" for seconds in (first, median(later), max(later)))
    print_table(
        "From releasing the box to the risk, on a simulated 512 x 512 x 200 CT (target: 500 ms)",
        ["Tumour", "First box", "Median of later boxes", "Slowest later box"],
        [[f"{result['millilitres']:.0f} mL", *figures]],
    )
