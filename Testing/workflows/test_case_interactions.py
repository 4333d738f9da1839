"""Doses, time points, derived regions, reviews and exports in combination."""

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import radiomics_outcome as ro
import simulated_dicom as dicom
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.progress import ignore_progress
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.itk import to_itk
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.workflows.dicom_export import export_case_files
from radiomics_outcome.workflows.registration import list_moving_qualifiers, register_case
from radiomics_outcome.workflows.segmentation_files import segment_cohort_file
from simulated_dose import create_rtdose, save_dataset
from simulated_export import create_case, create_ct, create_masks
from support import make_ball, make_protocol, make_texture, read_rows, write_table

DVH = {"image": "DOSE", "featureClass": {"dvh": ["D99", "V47.5"]}}


def create_dose_case(directory, is_same_frame):
    """Return a DICOM CT with a mask that has no frame of reference, and a uniform dose of 60 Gy."""
    tags = dicom.create_study_tags()
    ct = dicom.save_datasets(create_ct(study_tags=tags), directory / "ct")
    dose_tags = tags if is_same_frame else dicom.create_study_tags()
    dose = save_dataset(create_rtdose(np.full((10, 17, 17), 60.0), dose_tags), directory / "RD.dcm")
    regions = create_case(ct, {"GTVp": create_masks()["GTVp"]}).regions
    return CaseFiles("case", {"CT": str(ct), "DOSE": dose}, regions)


def test_finer_dose_does_not_change_a_derived_region():
    grid = Grid.from_spacing((12, 12, 12), (3, 3, 3))
    dose = to_itk(np.full((20, 20, 20), 60.0), Grid.from_spacing((20, 20, 20), (2, 2, 2)))
    images = {"CT": to_itk(make_texture(grid.shape), grid)}
    mask = to_itk(make_ball(grid.shape, 2).astype(np.uint8), grid)
    regions = {"GTVp": mask, "ring": "ring 4 mm around GTVp"}
    expected, actual = (
        ro.load_case(sources, regions).load_case(make_protocol("ct")).get_region("ring", "CT")
        for sources in (images, images | {"DOSE": dose})
    )
    np.testing.assert_array_equal(actual.grid.affine, expected.grid.affine)
    np.testing.assert_array_equal(actual.mask, expected.mask)


@pytest.mark.parametrize("is_same_frame", [True, False])
def test_dose_alone_is_checked_against_the_frame_of_the_scan(tmp_path, is_same_frame):
    protocol = make_protocol(DVH)
    case = create_dose_case(tmp_path, is_same_frame).load_case(protocol)
    warnings = " ".join(extract_case_features(case, protocol).warnings)
    assert ("frame of reference is not that of DOSE" in warnings) != is_same_frame


def test_report_has_dvh_metrics_of_any_level(tmp_path):
    export_case_files(create_dose_case(tmp_path, True), "sr", tmp_path / "a.dcm", protocols=[DVH])
    measurements = {
        (item.MeasurementUnitsCodeSequence[0].CodeValue, round(float(item.NumericValue), 3))
        for element in pydicom.dcmread(tmp_path / "a.dcm").iterall()
        if element.keyword == "MeasuredValueSequence"
        for item in element.value
    }
    assert measurements == {("Gy", 60), ("%", 100)}


def test_export_refuses_a_contour_of_another_examination(tmp_path):
    baseline = dicom.save_datasets(create_ct(), tmp_path / "baseline")
    follow_up = dicom.save_datasets(create_ct(origin=(0.5, 0, 4)), tmp_path / "week2")
    regions = create_case(baseline, {"GTVp": create_masks()["GTVp"]}).regions
    case = ro.load_case({"CT": baseline, "CT_week2": follow_up}, regions)
    with pytest.raises(InputError, match="frame of reference is not that of CT_week2"):
        export_case_files(case, "rtstruct", tmp_path / "a.dcm", series="CT_week2")


def test_dose_is_not_registered_by_its_values(tmp_path):
    roles = "CT", "PET", "DOSE", "DOSE_replan"
    assert list_moving_qualifiers(CaseFiles("case", dict.fromkeys(roles, "a.nii"), {})) == ["PET"]
    with pytest.raises(InputError, match="DOSE is a dose"):
        register_case(create_dose_case(tmp_path, True), "DOSE", None, None)


def test_own_contour_is_segmented_on_its_own_image(tmp_path):
    grid = Grid.from_spacing((21, 21, 21), (2, 2, 2))
    balls = {"GTVp": make_ball(grid.shape, 6), "GTVp@week2": make_ball(grid.shape, 3)}
    columns = {"id": ["p0"]}
    for role, (key, ball) in zip(("PET", "PET_week2"), balls.items()):
        sitk.WriteImage(to_itk(np.where(ball, 10.0, 1.0), grid), tmp_path / f"{role}.nrrd")
        columns |= {f"image:{role}": [f"{role}.nrrd"], f"point:{key}": ["20 20 20"]}
    batch, _ = segment_cohort_file(
        write_table(tmp_path / "points.csv", columns),
        tmp_path / "out",
        method="pet-40",
        threshold=None,
        id_column=None,
        jobs=1,
        progress=ignore_progress,
    )
    for key, ball in balls.items():
        mask = sitk.GetArrayFromImage(sitk.ReadImage(batch.results["p0"][key].path))
        np.testing.assert_array_equal(mask, ball)


def test_stack_keeps_optional_columns_of_one_cohort(tmp_path):
    shared = {"image:PET": ["a.nii"], "image:PET_week2": ["b.nii"], "region:GTVp": ["c.nii"]}
    optional = {"registration:week2": "a.tfm", "region:GTVp@week2": "d.nii", "suv:weight_kg": "70"}
    own = {heading: [cell] for heading, cell in optional.items()}
    own |= {"image:CT_week9": ["e.nii"], "registration:week9": ["b.tfm"]}
    cohorts = {
        "north": write_table(tmp_path / "north.csv", {"id": ["p0"]} | shared),
        "south": write_table(tmp_path / "south.csv", {"id": ["p1"]} | shared | own),
    }
    ro.stack_tables(cohorts, tmp_path / "all.csv")
    north, south = read_rows(tmp_path / "all.csv")
    assert set(north) == {"id", *shared, *optional, "centre"}
    assert [(north[key], south[key]) for key in optional] == [("", c) for c in optional.values()]


def test_stack_rebases_paths_from_a_clinical_cohort_file(tmp_path):
    (tmp_path / "data").mkdir()
    features, cohorts = {}, {}
    for name in ("north", "south"):
        features[name] = write_table(tmp_path / f"{name}.csv", {"id": [name], "size": [1]})
        columns = {"id": [name], "image:CT": ["ct.nii"], "region:GTVp": ["mask.nii"]}
        cohorts[name] = write_table(tmp_path / "data" / f"{name}.csv", columns)
    ro.stack_tables(features, tmp_path / "all.csv", clinical=cohorts)
    assert [row["image:CT"] for row in read_rows(tmp_path / "all.csv")] == ["data/ct.nii"] * 2


def test_derived_region_cannot_be_corrected(tmp_path):
    columns = {"id": ["p0"], "image:CT": [""], "region:ring": ["ring 3 mm around GTVp"]}
    cohort = write_table(tmp_path / "cohort.csv", columns)
    with pytest.raises(InputError, match="ring is derived"):
        ro.record_decision(cohort, "p0", "accepted", contours={"ring": None})
