"""`scan` writes N0 only when no structure could be a node."""

import csv

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.workflows.discovery.scan import scan_directory
from simulated_seg import create_seg, save_seg


def save_patient(directory, patient_id, names, roi_types=()):
    slices = dicom.create_series(np.zeros((4, 8, 8)), dicom.create_study_tags(patient_id))
    contours = dicom.create_rectangles(slices[1:3], (2, 6), (2, 6))
    structure_set = dicom.create_structure_set(slices, dict.fromkeys(names, contours))
    structure_set.RTROIObservationsSequence.extend(
        dicom.create_item(ReferencedROINumber=number, RTROIInterpretedType=roi_type)
        for number, roi_type in enumerate(roi_types, 1)
    )
    dicom.save_datasets([*slices, structure_set], directory / "export" / patient_id)


def scan_patient(directory, patterns=None):
    """Return the row of patient `a`, in a cohort whose other patient has a GTVn."""
    save_patient(directory, "b", ["GTVp", "GTVn"])
    scan_directory(directory / "export", directory / "cohort.csv", "patient-id", patterns)
    return next(csv.DictReader((directory / "cohort.csv").read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize(
    "name", ["IIG2", "G3", "Level II", "Segment_2", "neck mass", "LN parotid", "Lymphadenopathy"]
)
def test_unrecognised_structure_prevents_n0(tmp_path, name):
    save_patient(tmp_path, "a", ["GTVp", "BODY", name])
    row = scan_patient(tmp_path)
    assert row["region:GTVp"].endswith("#GTVp")
    assert (row["region:GTVn"], f"'{name}'" in row["review"]) == ("", True)


def test_organs_and_planning_volumes_allow_n0(tmp_path):
    names = ["GTVp", "BODY", "Parotid_L", "SpinalCord", "Brainstem", "Oesophagus", "CTV54", "Eye_R"]
    save_patient(tmp_path, "a", names)
    assert scan_patient(tmp_path)["region:GTVn"] == "none"


def test_listed_node_names_allow_n0(tmp_path):
    save_patient(tmp_path, "a", ["GTVp", "Segment_2"])
    assert scan_patient(tmp_path, {"GTVn": "GTVn"})["region:GTVn"] == "none"


@pytest.mark.parametrize(
    ("roi_types", "expected"),
    [(["GTV", "ORGAN"], "none"), (["ORGAN", "ORGAN"], ""), (["GTV", "GTV", "ORGAN"], "")],
)
def test_interpreted_type_counts_only_if_informative(tmp_path, roi_types, expected):
    save_patient(tmp_path, "a", ["GTVp", "xy", "BODY"], roi_types)
    assert scan_patient(tmp_path)["region:GTVn"] == expected


def test_coded_types_fill_cohort_file(tmp_path):
    slices = dicom.create_series(np.zeros((4, 8, 8)), dicom.create_study_tags("a"))
    codes = {"S1": [("130051", "GTV Nodal")], "S2": [("130052", "GTV Primary")]}
    seg = create_seg(slices, dict.fromkeys(codes, np.ones((4, 8, 8))), codes=codes)
    save_seg(seg, dicom.save_datasets(slices, tmp_path / "export" / "a") / "SEG")
    row = scan_patient(tmp_path)
    assert (row["region:GTVp"], row["region:GTVn"]) == ("export/a/SEG#S2", "export/a/SEG#S1")
