"""The kernels that the worker compiles in advance."""

import subprocess
import sys


def test_precompilation_covers_presets():
    program = """
import sys
from dataclasses import replace
from threading import Event
from numba.core.registry import CPUDispatcher
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.phantom import simulate_patient
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from radiomics_outcome.model.case_scoring import score_case
from radiomics_outcome.worker.precompilation import compile_kernels
compile_kernels(Event())
CPUDispatcher.compile = lambda kernel, types: sys.exit(f"{kernel} compiles for {types}")
case = simulate_patient(3).case
score_case(load_model("simulated-head-neck"), lambda _: case, "builtin", threaded=False)
score_case(load_model("lung-ct-survival"), lambda _: case, "builtin")
case = replace(case, images={**case.images, "DOSE": replace(case.images["PET"], unit="Gy")})
for name in list_presets("protocol").keys() - {"mr"}:
    extract_case_features(case, load_protocol(name))
"""
    process = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (process.returncode, process.stderr) == (0, "")
