"""Run the benchmark parts named on the command line, or all except `SLOW_PARTS`."""

import platform
import sys

from radiomics_outcome.core.parallel import CORE_COUNT
from support import DATA

from . import (
    api,
    auto,
    cohorts,
    commands,
    dicom,
    dicom_export,
    dose,
    engines,
    estimators,
    gpu,
    networks,
    panel,
    peers,
    protocols,
    review,
    scaling,
    segmentation,
    start_up,
    studies,
)

PARTS = {
    "pyradiomics": engines.compare_with_pyradiomics,
    "maps": engines.compare_maps_with_pyradiomics,
    "pictologics": peers.compare_with_pictologics,
    "files": peers.compare_cohort_extraction,
    "start": start_up.benchmark_start_up,
    "protocols": protocols.benchmark_protocols,
    "commands": commands.benchmark_commands,
    "api": api.benchmark_api,
    "cohorts": cohorts.benchmark_cohort_scaling,
    "cox": commands.compare_cox_with_lifelines,
    "rent": studies.compare_rent_with_saga,
    "estimators": estimators.compare_with_libraries,
    "studies": studies.benchmark_studies,
    "auto": auto.benchmark_auto,
    "tables": scaling.benchmark_table_scaling,
    "dicom": dicom.benchmark_dicom,
    "export": dicom_export.benchmark_dicom_export,
    "dose": dose.benchmark_dose,
    "network": networks.benchmark_network,
    "gpu": gpu.benchmark_gpu_training,
    "panel": panel.benchmark_panel,
    "segmentation": segmentation.benchmark_box_to_risk,
    "review": review.benchmark_review,
}
# These take many minutes, so they run only when named.
SLOW_PARTS = {
    "agreement": engines.measure_agreement,
    "noise": studies.measure_false_positive_rates,
    "auto-signal": auto.measure_planted_signal,
    "auto-noise": auto.measure_auto_error_rates,
    "recipes": scaling.benchmark_recipe_scaling,
    "review-plants": review.measure_planted_masks,
    "boxes": scaling.benchmark_box_errors,
}
PUBLIC_DATA_PARTS = {
    *("pyradiomics", "maps", "pictologics", "files", "start", "commands"),
    *("review", "review-plants"),
    *("rent", "studies", "agreement", "dose"),
}

print(f"Python {platform.python_version()}, {platform.machine()}, {CORE_COUNT} cores")
for name in sys.argv[1:] or PARTS:
    if DATA.is_dir() or name not in PUBLIC_DATA_PARTS:
        (PARTS | SLOW_PARTS)[name]()
    else:
        print(f"\n'{name}' is skipped: the public test data are not at ../shared/data.")
