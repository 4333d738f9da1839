"""`scan` assigns each image and structure to one patient, and reports possible duplicates."""

from pathlib import Path

import numpy as np
import pytest

import simulated_dicom as dicom
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.workflows.discovery.scan import scan_directory
from support import read_rows

ONES = np.ones((6, 8, 8))


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_patient(directory, patient_id, names=("GTVp",), series_names=("ct",), **tags):
    study_tags = dicom.create_study_tags(patient_id) | tags
    series_by_name = {
        "ct": dicom.create_series(ONES, study_tags),
        "pet": dicom.create_pet_series(2500 * ONES, study_tags),
    }
    for name in series_names:
        dicom.save_datasets(series_by_name[name], Path("x", directory, name))
    if names:
        contours = dict.fromkeys(
            names, dicom.create_rectangles(series_by_name["ct"][1:4], (2, 6), (2, 6))
        )
        dicom.save_datasets(
            [dicom.create_structure_set(series_by_name["ct"], contours)],
            Path("x", directory, "rt"),
            "RS",
        )
    return series_by_name["ct"]


def write_nifti_files(*names):
    for name in names:
        write_volume(Path("x", f"{name}.nii"), ONES.astype(np.uint8), Grid.from_spacing(ONES.shape))


def scan_cohort(ids="folder"):
    scan_directory(Path("x"), Path("c.csv"), ids)
    return {row["id"]: row for row in read_rows("c.csv")}


def get_column(rows, column):
    return {name: row[column] for name, row in rows.items()}


@pytest.mark.parametrize("prefix", ["A/p2/", "A/p2_"])
def test_nifti_patient_is_not_merged_with_dicom_patient(prefix):
    write_patient("A/p1", "a")
    write_patient("B/p3", "b", series_names=("ct", "pet"))
    write_nifti_files(*(prefix + name for name in ("ct", "pet", "mask")))
    assert get_column(scan_cohort(), "image:PET") == {
        "p1": "",
        "p2": f"x/{prefix}pet.nii",
        "p3": "x/B/p3/pet",
    }


def test_mask_is_assigned_by_patient_directory():
    write_patient("a/2019/study", "1", names=())
    write_patient("centre/b", "2", names=())
    write_nifti_files("a/GTVp", "centre/c/GTVp")
    assert sorted(get_column(scan_cohort(), "region:GTVp").values()) == ["", "x/a/GTVp.nii"]


def test_id_directory_takes_precedence_over_centre():
    write_patient("A/p1", "1")
    write_patient("B/p3", "3")
    assert list(scan_cohort()) == ["p1", "p3"]


@pytest.mark.parametrize("tags", [{"PatientName": "Case^2"}, {"PatientBirthDate": "19500101"}])
def test_name_or_birth_date_separates_patients(tags):
    write_patient("p1", "ANON")
    write_patient("p2", "ANON", names=(), series_names=("pet",), **tags)
    assert get_column(scan_cohort(), "image:PET") == {"p1": "", "p2": "x/p2/pet"}


def test_identical_headers_are_split_at_any_depth():
    for directory in ("export/A/p0", "export/A/p1", "export/B/p2"):
        write_patient(directory, "ANON")
    assert [row["image:CT"][-5:] for row in scan_cohort().values()] == ["p0/ct", "p1/ct", "p2/ct"]


def test_structure_set_name_variant_is_same_patient():
    slices = write_patient("p1", "1", names=())
    structure_set = dicom.create_structure_set(
        slices, {"GTVp": dicom.create_rectangles(slices[1:4], (2, 6), (2, 6))}
    )
    structure_set.PatientName, structure_set.PatientBirthDate = "Quillfeather^Z", ""
    dicom.save_datasets([structure_set], "x/p1/rt", "RS")
    assert get_column(scan_cohort(), "region:GTVp") == {"p1": "x/p1/rt/RS0#GTVp"}


@pytest.mark.parametrize("name", [dicom.NAME, "Married^Zebedee"])
def test_possible_duplicate_is_flagged_in_both_rows(name):
    write_patient("2019/p1", "1")
    write_patient("2021/p1", "1", PatientName=name)
    write_patient("2021/p2", "2")
    reviews = {
        row["image:CT"]: (patient_id, row["review"])
        for patient_id, row in scan_cohort("safe").items()
    }
    first_row, second_row, other_row = (
        reviews[f"x/{p}/ct"] for p in ("2019/p1", "2021/p1", "2021/p2")
    )
    assert f"same patient as {second_row[0]};" in first_row[1]
    assert f"same patient as {first_row[0]};" in second_row[1]
    assert other_row[1] == ""


def test_nifti_mask_does_not_pair_two_examinations():
    write_patient("p1/2019", "1", names=())
    write_patient("p1/2021", "1", names=(), series_names=("pet",))
    write_nifti_files("p1/2019/GTVp")
    row = scan_cohort()["p1"]
    assert row["image:CT"] == row["image:PET"] == ""
    assert "other scans' frame of reference" in row["review"]


def test_regions_come_from_one_structure_set():
    slices = write_patient("p1", "1")
    nodes = {"GTVn": dicom.create_rectangles(slices[1:4], (2, 6), (2, 6))}
    dicom.save_datasets([dicom.create_structure_set(slices, nodes)], "x/p1/rt2", "RS")
    row = scan_cohort()["p1"]
    assert (row["region:GTVn"], row["review"]) == (
        "",
        "GTVn is in another file than GTVp, as 'GTVn'.",
    )


def test_ambiguous_node_adds_empty_gtvn_column():
    write_patient("p1", "1", names=("GTVp", "LN1"))
    row = scan_cohort()["p1"]
    assert (row["region:GTVn"], row["review"]) == ("", "GTVn may be 'LN1'.")


@pytest.mark.parametrize(
    ("images", "mask", "roles"),
    [
        (["{}_CT_T1"], "{}_mask", ["CT"]),
        (["CT/{}_T1"], "masks/{}", ["CT"]),
        (["{}_T1"], "{}_mask", ["MR"]),
        (["{}_CT_on_PET"], "{}_on_mask", ["unknown"]),
        (["pt_{}_image"], "pt_{}_mask", ["unknown"]),
        (["pt_{}"], "pt_{}_mask", ["unknown"]),
        (["pt_{}_CT", "pt_{}_PT"], "pt_{}_mask", ["CT", "PET"]),
        (["ct_{}", "pt_{}"], "mask_{}", ["CT", "PET"]),
        (["PT_{}"], "mask_{}", ["PET"]),
    ],
)
def test_modality_from_file_name(images, mask, roles):
    write_nifti_files(*(name.format(p) for name in (*images, mask) for p in ("001", "002")))
    first_row, _ = scan_cohort().values()
    assert [column[6:] for column in first_row if column.startswith("image:")] == roles
    assert first_row["region:GTVp"] == f"x/{mask.format('001')}.nii"


def test_node_number_is_not_patient_id():
    write_nifti_files(
        *(f"{p}_{name}" for p in (1, 2, 12) for name in ("CT", "GTVp")), "1_GTVn_12", "3_GTVn_2"
    )
    assert get_column(scan_cohort(), "region:GTVn") == {"1": "x/1_GTVn_12.nii", "12": "", "2": ""}
