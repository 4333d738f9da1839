"""The time from a process's start to its first result."""

import os
import subprocess
import sys
from functools import partial
from tempfile import TemporaryDirectory

from support import get_lung_paths

from .timing import measure_seconds, print_table


def benchmark_start_up():
    """Time commands with an empty and with a populated numba cache."""
    image, mask = get_lung_paths(14)
    case = "--image", f"CT={image}", "--region", f"GTVp={mask}", "--out", "out.csv"
    extract_arguments = "extract", *case, "--protocol", "pyradiomics-wavelet"
    predict_arguments = "predict", *case, "--model", "lung-ct-survival"

    def measure_run(arguments, cache_directory):
        command = [sys.executable, "-m", "radiomics_outcome", *arguments]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache_directory}
        # In an empty directory, where there is no result to resume from.
        with TemporaryDirectory() as directory:
            options = {"cwd": directory, "env": environment, "check": True, "capture_output": True}
            return measure_seconds(partial(subprocess.run, command, **options), 1)

    def generate_rows():
        for name, arguments in (
            ("--help", ["--help"]),
            ("extract, 851 features", extract_arguments),
            ("predict", predict_arguments),
        ):
            with TemporaryDirectory() as cache_directory:
                cold, *warm = (measure_run(arguments, cache_directory) for _ in range(6))
            yield name, f"{cold:.2f} s", f"{min(warm):.2f} s"

    print_table(
        "One lung case in a new process", ["Command", "Nothing compiled", "Later"], generate_rows()
    )
