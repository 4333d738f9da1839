"""The disk cache of compiled kernels."""

import os
import subprocess
import sys

from support import ROOT

HEADER = "from radiomics_outcome.core.jit import compile_kernel\n"
MODULES = {
    "__init__": "",
    "constants": "FACTOR = 2",
    "unrelated": "",
    "parts/__init__": "",
    "parts/inner": f"""{HEADER}from .. import constants
@compile_kernel
def scale_value(x):
    return x * constants.FACTOR""",
    "outer": f"""{HEADER}from .parts.inner import (
    scale_value,
)
@compile_kernel
def compute_total(x):
    return scale_value(x) + 1""",
}
PROGRAM = """
from made.outer import compute_total
print(compute_total(10), len(compute_total.stats.cache_hits))
"""


def test_kernel_cache_follows_imports(tmp_path):
    def write_and_run(**modules):
        for name, text in modules.items():
            (tmp_path / "made" / f"{name}.py").write_text(text)
        environment = {
            "PYTHONPATH": str(ROOT / "RadiomicsOutcome"),
            "NUMBA_CACHE_DIR": str(tmp_path),
        }
        command = [sys.executable, "-B", "-c", PROGRAM]
        output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | environment)
        return tuple(map(int, output.split()))

    (tmp_path / "made" / "parts").mkdir(parents=True)
    assert write_and_run(**MODULES) == (21, 0)
    assert write_and_run(unrelated="FACTOR = 5") == (21, 1)
    assert write_and_run(constants="FACTOR = 3") == (31, 0)


def test_unwritable_cache_error_names_variable(tmp_path):
    (tmp_path / "file").touch()
    environment = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(tmp_path / "file" / "folder"),
    }
    process = subprocess.run(
        [sys.executable, "-m", "radiomics_outcome", "list"],
        cwd=ROOT / "RadiomicsOutcome",
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert process.stderr.startswith("Error: Compiled code cannot be cached")
