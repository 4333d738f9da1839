"""Writing SEG, RTSTRUCT and a report for a simulated CT of 512 x 512 x 200."""

import tempfile
import time
from pathlib import Path

import numpy as np

import simulated_dicom as dicom
from radiomics_outcome.core.dicom_export import DICOM_FORMATS
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.workflows.dicom_export import export_case_files
from support import make_ball

SPACING = (2, 1, 1)


def _create_ball_mask(radius_mm, start):
    shape = tuple(2 * radius_mm // step + 1 for step in SPACING)
    grid = Grid.from_spacing(shape, SPACING).get_subgrid(np.array(start), shape)
    return to_itk(make_ball(shape, radius_mm, spacing=SPACING).astype(np.uint8), grid)


def benchmark_dicom_export():
    """Time each format, from the DICOM directory to the written files."""
    print("\n## Exporting a CT of 512 x 512 x 200, a 60 mm tumour and a 20 mm node\n")
    pixels = np.random.default_rng(0).normal(1064, 40, (512, 512)).astype(np.int16)
    pixels[:100] = 24
    slices = dicom.create_series([pixels] * 200, spacing=SPACING, RescaleIntercept=-1024)
    regions = {
        "GTVp": _create_ball_mask(30, (80, 220, 220)),
        "GTVn": _create_ball_mask(10, (120, 300, 200)),
    }
    with tempfile.TemporaryDirectory() as directory:
        case = CaseFiles(
            "case", {"CT": str(dicom.save_datasets(slices, f"{directory}/ct"))}, regions
        )
        for dicom_format in DICOM_FORMATS:
            timings = []
            for _ in range(3):
                start = time.perf_counter(), time.process_time()
                export = export_case_files(case, dicom_format, Path(directory, "export.dcm"))
                timings.append(np.subtract((time.perf_counter(), time.process_time()), start))
            seconds, cpu_seconds = np.min(timings, axis=0)
            megabytes = sum(Path(path).stat().st_size for path in export["paths"]) / 1e6
            print(
                f"| {dicom_format} | {seconds:.2f} s | {cpu_seconds:.2f} s of CPU | {megabytes:.2f} MB |",
                flush=True,
            )
