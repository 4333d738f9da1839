"""A tilted or incomplete series that the worker opens for the panel."""

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from support import make_texture

VOXELS = make_texture((14, 30, 24)).astype(np.int16)


def save_patient(directory, slices, drawn_slices):
    outlines = dicom.create_rectangles(drawn_slices, (9, 19), (4, 14))
    return dicom.save_datasets(
        [*slices, dicom.create_structure_set(slices, {"GTV": outlines})], directory
    )


def test_tilted_series_matches_files(logic, tmp_path):
    slices = dicom.create_series(VOXELS, step=(0, 0.7, 3))
    directory = save_patient(tmp_path / "export", slices[:11] + slices[12:], slices[3:9])
    patient = logic.openPatient(directory)
    actual = logic.extract(patient["images"], patient["regions"], "ct")["features"]
    assert actual == logic.extract({"CT": directory}, {"GTVp": directory}, "ct")["features"]
    values = logic.extract(patient["images"], patient["regions"], "pyradiomics")["features"]
    expected_mean = VOXELS[3:9, 9:19, 4:14].mean()
    assert values["CT.GTVp.original_firstorder_Mean"] == pytest.approx(expected_mean)


def test_segment_across_gap_is_refused(logic, tmp_path):
    slices = dicom.create_series(VOXELS)
    complete = logic.openPatient(save_patient(tmp_path / "complete", slices, slices[3:9]))
    patient = logic.openPatient(
        save_patient(tmp_path / "gap", slices[:5] + slices[6:], slices[8:12])
    )
    assert logic.extract(patient["images"], patient["regions"], "ct")["features"]
    with pytest.raises(InputError, match="lacks slices inside GTVp"):
        logic.extract(patient["images"], complete["regions"], "ct")
