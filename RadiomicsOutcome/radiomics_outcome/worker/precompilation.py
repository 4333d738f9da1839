"""Compiles the numba kernels in the background, before the first request needs them.

This runs in a thread of the worker, because two processes must not write numba's cache at once.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event, Thread

from ..core.child_process import COMPILATION_LOCK
from ..features.extraction import extract_case_features
from ..io.artifacts.digests import compute_digest, compute_software_digest
from ..io.artifacts.presets import list_presets, load_protocol
from ..ipc.requests import CompileKernelsRequest

_COMMON_PROTOCOLS = ("ct", "pet", "pyradiomics-wavelet")


class BackgroundCompiler:
    """Owns the compilation thread, which runs at most once in a process."""

    def __init__(self) -> None:
        self._common_kernels_ready = Event()
        self._thread = Thread(target=self._compile_unless_cached, daemon=True)

    def start_compilation(self, request: CompileKernelsRequest) -> None:
        """Start the thread, and with `request.wait` block until the common kernels are ready."""
        if not self._thread.ident:
            self._thread.start()
        if request.wait:
            self._common_kernels_ready.wait()

    def _compile_unless_cached(self) -> None:
        try:
            digest = compute_digest(compute_software_digest("builtin"), sys.version, __file__)
            marker_path = Path(os.environ["NUMBA_CACHE_DIR"]) / f"{digest[:16]}.done"
            if not marker_path.exists():
                with COMPILATION_LOCK:
                    compile_kernels(self._common_kernels_ready)
                marker_path.parent.mkdir(parents=True, exist_ok=True)
                marker_path.touch()
        finally:
            self._common_kernels_ready.set()


def compile_kernels(common_kernels_ready: Event) -> None:
    """Compile every kernel by running the built-in protocols and the estimators on simulated data.

    Args:
        common_kernels_ready: Set once the kernels that a first patient needs are compiled.
    """
    from ..features.maps import compute_feature_maps
    from ..imaging.phantom import SAMPLE_SEED, simulate_patient
    from ..model.contour_sensitivity import PERTURBATIONS, perturb_regions

    case = simulate_patient(SAMPLE_SEED, (28, 64, 64), (4.0, 2.5, 2.5), radius=9).case
    for name in _COMMON_PROTOCOLS:
        extract_case_features(case, load_protocol(name), threaded=False)
    for perturbation in PERTURBATIONS:
        perturbed_case = perturb_regions(case, perturbation)
        extract_case_features(perturbed_case, load_protocol("ct"), threaded=False)
    common_kernels_ready.set()
    dose = replace(case.images["PET"], unit="Gy")
    single_region_case = replace(
        case,
        images={**case.images, "MR": case.images["CT"], "DOSE": dose},
        regions={"GTVp": case.regions["GTVp"]},
    )
    for name in sorted(list_presets("protocol").keys() - {*_COMMON_PROTOCOLS}):
        extract_case_features(single_region_case, load_protocol(name), threaded=False)
    list(compute_feature_maps(single_region_case, load_protocol("ct"), None))

    # This import is slow, so it must not delay `common_kernels_ready`.
    from ..training.tuning import compile_estimator_kernels

    compile_estimator_kernels()
