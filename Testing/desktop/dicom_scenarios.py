"""Runs inside Slicer: scenarios that start from a DICOM export."""

import zipfile

import driver as ui
import numpy as np
import slicer
from DICOMLib import DICOMUtils
from helpers import DATA_DIRECTORY, PROFILE, ScenarioSkipped, parse_features, read_rows, run_cli

import simulated_dicom as dicom
from RadiomicsOutcomeLib.scene.geometry import read_vtk_matrix

SUV_MAX_FEATURE = "PET.GTVp.original_firstorder_Maximum"


def scenario_dicom_export_matches_cli():
    directory = dicom.write_head_and_neck_patient(PROFILE / "肺 Sättiger")
    case_options = [f"--image={role}={directory}" for role in ("CT", "PET")]
    case_options += [f"--region={name}={directory}" for name in ("GTVp", "GTVn")]
    run_cli(
        "extract", *case_options, "--protocol", "ct", "--protocol", "pet", "--out", "export.csv"
    )
    features = ui.click_and_select_file("openFolder", directory).features["features"]
    assert features == parse_features(read_rows("export.csv")[0])
    assert "70 kg, 350.0 MBq" in ui.find_widget("petConversion").text
    assert ui.find_widget("sourceGTVn").text == "GTVn L + GTVn R"
    assert not ui.find_widget("isSuv").visible
    ui.save_screenshot("export")


def load_with_dicom_module(directory, database):
    DICOMUtils.importDicom(str(directory), database)
    (study,) = database.studiesForPatient(database.patients()[-1])
    node_ids = DICOMUtils.loadSeriesByUID(list(database.seriesForStudy(study)))
    ui.wait_until_idle()
    (volume_id,) = [
        node_id for node_id in node_ids if node_id.startswith("vtkMRMLScalarVolumeNode")
    ]
    return slicer.mrmlScene.GetNodeByID(volume_id)


def scenario_oblique_series_matches_slicer_loader():
    from RadiomicsOutcome import RadiomicsOutcomeLogic

    voxels = np.random.default_rng(0).integers(0, 2000, (9, 14, 18))
    geometry = {
        "orientation": (1, 0, 0, 0, 0.8, 0.6),
        "spacing": (2.5, 0.7, 0.9),
        "origin": (5, -7, 9),
    }
    directory = dicom.save_datasets(
        dicom.create_series(voxels, RescaleIntercept=-1024, **geometry), PROFILE / "oblique"
    )
    with DICOMUtils.TemporaryDICOMDatabase(str(PROFILE / "database-ct")) as database:
        expected = load_with_dicom_module(directory, database)
    actual = RadiomicsOutcomeLogic().openPatient(directory)["images"]["CT"]
    np.testing.assert_array_equal(*map(slicer.util.arrayFromVolume, (actual, expected)))
    np.testing.assert_allclose(
        *(read_vtk_matrix(node.GetIJKToRASMatrix) for node in (actual, expected)), atol=1e-4
    )


def scenario_convert_dicom_module_pet_once():
    from RadiomicsOutcome import RadiomicsOutcomeLogic

    directory = dicom.write_head_and_neck_patient(PROFILE / "module")
    logic = RadiomicsOutcomeLogic()
    with DICOMUtils.TemporaryDICOMDatabase(str(PROFILE / "database-pet")) as database:
        raw = load_with_dicom_module(directory / "pet", database)
        assert ui.get_session().patient.get_node("PET") is raw
        ui.save_screenshot("raw-pet")
        ui.click_button("convertToSuv")
        suv = ui.get_session().patient.get_node("PET")
        np.testing.assert_allclose(
            slicer.util.arrayFromVolume(suv), slicer.util.arrayFromVolume(raw) / 2500, rtol=1e-6
        )
        assert not ui.find_widget("convertToSuv").visible
        assert "70 kg" in ui.find_widget("petConversion").text
        assert "another patient" not in ui.get_text("headline")
        raw.SetOrigin(np.add(raw.GetOrigin(), 5))
        for volume, message in ((suv, "not converted twice"), (raw, "has been moved")):
            with np.testing.assert_raises_regex(ValueError, message):
                logic.convertToSUV(volume)


def scenario_real_pet_suv_max():
    from RadiomicsOutcome import RadiomicsOutcomeLogic

    if not DATA_DIRECTORY.is_dir():
        raise ScenarioSkipped("the public test data are not at ../shared/data")
    with zipfile.ZipFile(DATA_DIRECTORY / "sarcoma" / "STS_001_PET_DICOM.zip") as archive:
        archive.extractall(PROFILE)
    directory, logic = PROFILE / "raw_pet_dicom_STS_001", RadiomicsOutcomeLogic()
    ui.click_and_select_file("openFolder", directory)
    features = ui.select_item("protocol", "pyradiomics").features["features"]
    assert round(features[SUV_MAX_FEATURE], 4) == 7.9107
    ui.save_screenshot("real-pet")
    with DICOMUtils.TemporaryDICOMDatabase(str(PROFILE / "database-real")) as database:
        suv = logic.convertToSUV(load_with_dicom_module(directory / "image", database))
    result = logic.extract({"PET": suv}, directory, "pyradiomics")
    assert round(result["features"][SUV_MAX_FEATURE], 4) == 7.9107


def double_click_row(row):
    table = ui.find_widget("cohortPatients")
    # Given the table itself, Qt scrolls only as far as its current row.
    ui.find_widget("sections").ensureWidgetVisible(table.viewport(), 0, 30)
    ui.process_events(0.2)
    ui.move_mouse(
        table.viewport().mapToGlobal(table.visualItemRect(table.topLevelItem(row)).center())
    )
    ui.run_xdotool("click", "--repeat", 2, "--delay", 60, 1)
    return ui.wait_until_idle()


def scenario_extract_cohort_and_open_patient():
    for number in range(1, 7):
        names = ["GTV1", "GTV2"] if number == 2 else ["GTV-1", "GTVn"]
        dicom.write_head_and_neck_patient(
            PROFILE / "patients" / f"HN-{number:03}", f"id{number}", names
        )
    corrupted = PROFILE / "patients" / "HN-004" / "pet" / "IM0"
    corrupted.write_bytes(corrupted.read_bytes().replace(b"2.0\\2.0", b"2,0\\2,0"))
    ui.show_tab("Cohort")
    try:
        assert not ui.find_widget("runCohort").enabled
        ui.save_screenshot("cohort-empty")
        ui.select_item("cohort ids", "folder")
        ui.type_text("cohort names GTVn", "usual, GTV2")
        ui.answer_file_dialogs(PROFILE / "patients", PROFILE / "hn.csv")
        ui.click_button("scan")
        assert ui.find_widget("cohortScanned").text.startswith("6 patients: 6 with CT")

        ui.find_widget("runCohort").click()
        ui.find_widget("cancel").click()
        ui.wait_until_idle()
        assert not (PROFILE / "hn-features.csv").exists()
        ui.click_button("runCohort")
        assert (
            ui.find_widget("cohortStatus").text
            == "Wrote 5 of 6 patients to hn-features.csv; 1 failed."
        )
        table = ui.find_widget("cohortPatients")
        first_item = table.topLevelItem(0)
        assert (first_item.text(0), first_item.text(1)) == ("HN-004", "Failed")
        table.setCurrentItem(first_item)
        assert "decimal comma" in ui.find_widget("cohortRemark").text

        for row in (1, 2):
            ui.show_tab("Cohort")
            patient_id = table.topLevelItem(row).text(0)
            actual = double_click_row(row).features["features"]
            rows_by_id = {cells["id"]: cells for cells in read_rows("hn-features.csv")}
            assert actual == parse_features(rows_by_id[patient_id])
            assert ui.find_widget("imageCT").visible
            composite = ui.get_axial_composite_node()
            assert composite.GetNodeReference("backgroundVolume").GetName() == f"{patient_id} CT"
        assert not slicer.mrmlScene.GetFirstNodeByName(f"{table.topLevelItem(1).text(0)} CT")
        ui.save_screenshot("cohort-patient")
        ui.show_tab("Cohort")
        table.setCurrentItem(table.topLevelItem(0))
        ui.save_screenshot("cohort")
    finally:
        ui.show_tab("Patient")
