"""Runs inside Slicer: test data, the command line, and the contents of the table and plot views."""

import csv
import hashlib
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import driver as ui
import numpy as np
import slicer
from driver import ScenarioSkipped

# The temporary directory of Slicer's settings and of every file that a scenario writes.
PROFILE = Path(os.environ["PROFILE"])
ROOT = Path(__file__).parents[2]
DATA_DIRECTORY = ROOT.parent / "shared" / "data"
COMPILATION_TIMEOUT_SECONDS = 400


def run_cli(*arguments):
    command = [os.environ["OUTSIDE_PYTHON"], "-m", "radiomics_outcome", *map(str, arguments)]
    subprocess.run(command, check=True, cwd=PROFILE, env=slicer.util.startupEnvironment())


def get_kernel_cache_directory(source_directory):
    """Return the subdirectory of NUMBA_CACHE_DIR that numba uses for `source_directory`."""
    digest = hashlib.sha1(str(source_directory).encode()).hexdigest()
    return Path(os.environ["NUMBA_CACHE_DIR"], f"{source_directory.name}_{digest}")


def copy_cached_kernels(installed_package):
    """Reuse the kernels that pytest's Python compiled from the source tree, in the installed copy.

    numba locates its cache by the source's path, and validates it by the source's content.
    """
    source_package = ROOT / "RadiomicsOutcome" / "radiomics_outcome"
    for directory in {path.parent for path in source_package.rglob("*.py")}:
        installed_directory = installed_package / directory.relative_to(source_package)
        destination = get_kernel_cache_directory(installed_directory)
        for path in get_kernel_cache_directory(directory).glob("*.nb[ic]"):
            destination.mkdir(exist_ok=True)
            if not (destination / path.name).exists():
                shutil.copy(path, destination)


@contextmanager
def use_external_python():
    """Run the worker in pytest's Python, which has the optional packages."""
    if os.environ.get("NUMBA_CACHE_DIR"):
        copy_cached_kernels(Path(slicer.modules.radiomicsoutcome.path).parent / "radiomics_outcome")
    button = ui.find_widget("choosePython")
    button.parent().collapsed = False
    ui.answer_file_dialogs(os.environ["OUTSIDE_PYTHON"])
    button.click()
    try:
        ui.wait_until_idle(COMPILATION_TIMEOUT_SECONDS)
        yield
    finally:
        button.click()
        ui.wait_until_idle(COMPILATION_TIMEOUT_SECONDS)
        button.parent().collapsed = True


def read_rows(path):
    return list(csv.DictReader((PROFILE / path).read_text("utf-8").splitlines()))


def parse_features(row):
    """Return the features of a CSV row as numbers, with None for an empty cell."""
    return {name: float(cell) if cell else None for name, cell in row.items() if name != "id"}


def get_lung_paths():
    if not DATA_DIRECTORY.is_dir():
        raise ScenarioSkipped("the public test data are not at ../shared/data")
    directory = DATA_DIRECTORY / "lung" / "images"
    return directory / "patient_014_CT.nii.gz", directory / "patient_014_mask.nii.gz"


def open_lung_patient():
    image_path, mask_path = get_lung_paths()
    nodes = slicer.util.loadVolume(str(image_path)), slicer.util.loadSegmentation(str(mask_path))
    ui.wait_until_idle()
    return nodes


def get_table_rows():
    model = ui.get_view_widget("vtkMRMLTableViewNode").tableView().model()
    return [
        [model.index(row, column).data() for column in range(model.columnCount())]
        for row in range(model.rowCount())
    ]


def get_legend():
    chart = ui.get_view_widget("vtkMRMLPlotViewNode").plotView().chart()
    plots = map(chart.GetPlot, range(chart.GetNumberOfPlots()))
    return [plot.GetLabel() for plot in plots if plot.GetLegendVisibility()]


def get_region_centre(region):
    patient = ui.get_session().patient
    segment_id = patient.get_segment_ids(region)[0]
    return np.array(patient.get_node(region).GetSegmentCenterRAS(segment_id))
