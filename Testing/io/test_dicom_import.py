"""Import of a patient's DICOM directory for the panel."""

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.workflows.discovery.patient_import import import_patient_directory


@pytest.mark.parametrize(
    ("keyword", "values", "expected_labels"),
    [
        ("EchoTime", (20, 80), ["EchoTime 20", "EchoTime 80"]),
        (
            "AcquisitionTime",
            ("101500", "101730"),
            ["frame 1 by AcquisitionTime", "frame 2 by AcquisitionTime"],
        ),
    ],
)
def test_candidate_volumes_are_labelled(tmp_path, keyword, values, expected_labels):
    study_tags = dicom.create_study_tags()
    for index, value in enumerate(values):
        tags = {"SeriesInstanceUID": "1.2.3", keyword: value}
        slices = dicom.create_series(np.full((4, 8, 8), index), study_tags, "MR", **tags)
        dicom.save_datasets(slices, tmp_path, f"volume{index}_")
    images = import_patient_directory(tmp_path, {}).images
    assert [item.label for item in images] == expected_labels
    assert [item.image.voxels.max() for item in images] == [0, 1]
    assert not any(item.is_selected for item in images)


def test_single_volume_series_has_no_label(tmp_path):
    images = import_patient_directory(dicom.write_head_and_neck_patient(tmp_path), {}).images
    actual = [(item.role, item.is_selected, item.label) for item in images]
    assert actual == [("CT", True, ""), ("PET", True, "")]
