"""Reading and scanning simulated DICOM, compared with SimpleITK and highdicom."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

import simulated_dicom as dicom
from radiomics_outcome.features.settings import ProtocolSettings
from radiomics_outcome.io.images.regions import read_region
from radiomics_outcome.io.images.structure_sets import ReferenceImages
from radiomics_outcome.io.images.volumes import read_image
from radiomics_outcome.workflows.discovery.scan import scan_directory
from simulated_seg import create_seg, save_seg

SLICE_COUNT, PATIENT_COUNT = 300, 200
# Each prints the CPU seconds of its imports and of reading segment 1, and the voxel count.
SEG_PROGRAM = """
import sys, time
from pathlib import Path
import radiomics_outcome.io.dicom.images, radiomics_outcome.io.images.structure_sets
path, start = Path(sys.argv[1]), time.process_time()
{imports}
imported = time.process_time()
voxel_count = {mask}.sum()
print(imported - start, time.process_time() - imported, voxel_count)
"""
SEG_READERS = {
    "radiomics_outcome": {
        "imports": (
            "from radiomics_outcome.io.dicom.structures import read_dicom_structures\n"
            "from radiomics_outcome.io.images.structure_sets import ReferenceImages"
        ),
        "mask": "read_dicom_structures(path)[0].rasterise(ReferenceImages()).mask",
    },
    "highdicom": {
        "imports": "import highdicom",
        "mask": "highdicom.seg.segread(path).get_volume(segment_numbers=[1]).array",
    },
}


def print_timing(label, function, directory=None):
    """Print the minimum of three times. Touching a file invalidates `directory`'s header cache."""
    seconds = []
    for _ in range(3):
        if directory:
            os.utime(next(directory.iterdir()))
        start = time.perf_counter()
        function()
        seconds.append(time.perf_counter() - start)
    print(f"| {label} | {min(seconds):.2f} s |", flush=True)


def compare_series_readers(label, directory):
    """Check that both readers return the same voxels, and time them."""

    def read_with_sitk():
        return sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(directory)))

    assert np.array_equal(read_image(directory).voxels, sitk.GetArrayFromImage(read_with_sitk()))
    print_timing(label, lambda: read_image(directory), directory)
    print_timing(f"{label}, by SimpleITK", read_with_sitk)


def compare_seg_readers(root):
    """Time one segment in a new process, after the imports that reading the image needs."""
    for shape, segment_count in (((20, 64, 64), 1), ((200, 512, 512), 1), ((200, 512, 512), 5)):
        slices = dicom.create_series(np.zeros((shape[0], 1, 1)))
        mask = np.zeros(shape, bool)
        mask[:, 20:50, 20:50] = True
        path = root / "seg" / "SEG"
        path.parent.mkdir(exist_ok=True)
        save_seg(create_seg(slices, dict.fromkeys("ABCDE"[:segment_count], mask)), path)
        for name in filter(importlib.util.find_spec, SEG_READERS):
            command = [sys.executable, "-c", SEG_PROGRAM.format(**SEG_READERS[name]), str(path)]
            runs = [subprocess.check_output(command, text=True).split() for _ in range(3)]
            import_seconds, read_seconds, voxel_count = np.array(runs, float).min(axis=0)
            assert voxel_count == mask.sum()
            size = " x ".join(map(str, shape[::-1]))
            print(
                f"| One of {segment_count} in a SEG of {size}, by {name} "
                f"| {import_seconds:.3f} s to import, {read_seconds:.3f} s to read |",
                flush=True,
            )


def _run_benchmarks(root):
    pixels = np.random.default_rng(0).normal(1000, 20, (512, 512)).astype(np.int16)
    slices = dicom.create_series([pixels] * SLICE_COUNT, RescaleIntercept=-1024)
    compare_series_readers(
        f"A CT of 512 x 512 x {SLICE_COUNT}", dicom.save_datasets(slices, root / "ct")
    )

    angles = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    ring = np.c_[256 + 40 * np.cos(angles), 256 + 40 * np.sin(angles)]
    contours = [np.c_[ring, np.full(200, 3 * k)] for k in range(40)]
    structures = {"GTV": contours} | {f"Organ {n}": contours for n in range(49)}
    dicom.save_datasets([dicom.create_structure_set(slices, structures)], root, "RS")
    setting, reference_images = ProtocolSettings.model_validate({}), ReferenceImages([root / "ct"])
    print_timing(
        "One of 50 structures", lambda: read_region("RS0", root, setting, "GTVp", reference_images)
    )

    compare_seg_readers(root)

    sitk.WriteImage(sitk.GetImageFromArray(pixels), root / "a.dcm", True, compressor="JPEG")
    compressed = pydicom.dcmread(root / "a.dcm")
    for dataset in slices:
        dataset["PixelData"] = compressed["PixelData"]
        dataset.file_meta.TransferSyntaxUID = compressed.file_meta.TransferSyntaxUID
    compare_series_readers("The same in lossless JPEG", dicom.save_datasets(slices, root / "jpeg"))

    for patient in range(PATIENT_COUNT):
        dicom.write_head_and_neck_patient(root / "cohort" / str(patient), str(patient))
    label = f"Scanning {PATIENT_COUNT} patients, {41 * PATIENT_COUNT:,} files"
    print_timing(
        label, lambda: scan_directory(root / "cohort", root / "cohort.csv", overwrite=True)
    )


def benchmark_dicom():
    """Time reading series, RTSTRUCT and SEG files, and scanning a cohort."""
    print("\n## Reading simulated DICOM\n")
    with tempfile.TemporaryDirectory() as temporary_directory:
        _run_benchmarks(Path(temporary_directory))
