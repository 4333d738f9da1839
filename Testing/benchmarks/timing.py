"""Timers, input data and table output that the benchmarks share."""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import DATA, make_ball, make_texture

# Runs a command and prints its peak memory. On Linux, ru_maxrss is inherited from the parent.
_MEASURED_PROGRAM = """
import atexit, pathlib, re, resource
from radiomics_outcome.cli.main import main

def get_peak_bytes():
    if not (status := pathlib.Path("/proc/self/status")).exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1])

atexit.register(lambda: print(get_peak_bytes()))
main()
"""


def measure_command(directory, *arguments):
    """Run a command in a new process; return its seconds, peak megabytes and output."""
    command, start = (
        [sys.executable, "-c", _MEASURED_PROGRAM, *map(str, arguments)],
        time.perf_counter(),
    )
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert not process.returncode, process.stderr
    return time.perf_counter() - start, int(process.stdout.split()[-1]) / 1e6, process.stdout


def measure_seconds(function, repeats=3):
    """Return the minimum time of `repeats` calls, which other processes affect least."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def list_public_cohorts(stride=1):
    """Return (image, mask) paths by cohort: every 8th lung and every 3rd sarcoma patient.

    A `stride` of 0 selects all patients.
    """
    empty_mask_ids = ("003", "263", "327")
    lung = [
        path
        for path in sorted(DATA.glob("lung/images/*_CT.nii.gz"))
        if path.name[8:11] not in empty_mask_ids
    ]
    files_by_cohort = {
        "lung CT": [
            (path, path.with_name(path.name.replace("_CT", "_mask")))
            for path in lung[7 * stride :: 8 * stride or 1]
        ]
    }
    for role in ("CT", "PET"):
        images = sorted(DATA.glob(f"sarcoma/*/{role}_image.nii.gz"))[2 * stride :: 3 * stride or 1]
        files_by_cohort[f"sarcoma {role}"] = [
            (path, path.with_name(f"{role}_mask.nii.gz")) for path in images
        ]
    return files_by_cohort


def write_simulated_patients(directory, voxel_count, patient_count=3):
    """Write balls of about `voxel_count` voxels in smoothed noise; return (image, mask) paths."""
    spacing = (2, 0.8, 0.8)
    radius = (3 * voxel_count * np.prod(spacing) / (4 * np.pi)) ** (1 / 3)
    shape = tuple(int(2 * radius / size) + 16 for size in spacing)
    grid, patients = Grid.from_spacing(shape, spacing), []
    for seed in range(patient_count):
        files = [Path(directory) / f"{voxel_count}-{seed}-{name}.nii" for name in ("image", "mask")]
        image = gaussian_filter(make_texture(shape, seed, 300), 1).round().astype(np.int16)
        write_volume(files[0], image, grid)
        write_volume(files[1], make_ball(shape, radius, None, spacing).astype(np.uint8), grid)
        patients.append(files)
    return patients


def print_table(title, headings, rows):
    """Print a Markdown table, each row as soon as `rows` yields it."""
    print(f"\n## {title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
