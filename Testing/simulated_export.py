"""Simulated series and masks for the DICOM export, and the other programs that read its files."""

import shutil
import subprocess
import sysconfig

import numpy as np
import pytest
import SimpleITK as sitk

import simulated_dicom as dicom
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import read_image

SHAPE = (10, 32, 32)


def create_masks():
    """Return a primary with an island in a hole, nodes that overlap it, and a speckled region."""
    primary, nodes, speckles = np.zeros((3, *SHAPE), bool)
    primary[2:7, 6:22, 7:24] = True
    primary[3:6, 9:18, 10:20] = False
    primary[3:5, 12:14, 13:16] = True
    nodes[1:4, 19:25, 20:27] = nodes[7:9, 5:8, 5:9] = True
    speckles[2:5, 6:26, 6:26] = np.random.default_rng(0).random((3, 20, 20)) < 0.7
    return {"GTVp": primary, "GTVn": nodes, "speckles": speckles}


def create_ct(shape=SHAPE, **tags):
    """Return the slices of a CT in which neighbouring voxels differ."""
    stored = np.random.default_rng(1).integers(1000, 1200, shape)
    return dicom.create_series(stored, RescaleIntercept=-1024, **tags)


def create_case(directory, masks, role="CT", **fields):
    """Return a case with in-memory `masks` on the grid of the series in `directory`."""
    grid = read_image(directory).grid
    regions = {name: to_itk(mask.astype(np.uint8), grid) for name, mask in masks.items()}
    return CaseFiles("case", {role: str(directory)}, regions, **fields)


def run_program(name, *arguments):
    """Return the output of a program of this environment or on PATH, or skip the test."""
    program = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if not program:
        pytest.skip(f"{name} is not installed")
    result = subprocess.run([program, *map(str, arguments)], capture_output=True, check=False)
    output = (result.stdout + result.stderr).decode(errors="replace")
    assert result.returncode == 0, output
    return output


def list_validation_errors(path):
    """Return the errors that dciodvfy finds in a file."""
    return [line for line in run_program("dciodvfy", path).splitlines() if line.startswith("Error")]


def read_with_dcmqi(path, reference):
    """Return the segments of a SEG as dcmqi converts them, on the SimpleITK image `reference`."""
    directory = path.with_suffix("")
    directory.mkdir()
    run_program("segimage2itkimage", "--inputDICOM", path, "--outputDirectory", directory)
    images = map(sitk.ReadImage, sorted(directory.glob("*.nrrd")))
    return [
        sitk.GetArrayFromImage(
            sitk.Resample(image, reference, interpolator=sitk.sitkNearestNeighbor)
        )
        > 0
        for image in images
    ]
