"""Runs inside Slicer: a PET whose header lacks the patient's weight."""

import driver as ui
import numpy as np
import slicer
from dicom_scenarios import load_with_dicom_module
from DICOMLib import DICOMUtils
from helpers import PROFILE

import simulated_dicom as dicom


def scenario_supplied_weight_converts_pet():
    directory = dicom.write_head_and_neck_patient(PROFILE / "no-weight", PatientWeight=None)
    assert not ui.find_widget("petWeight").visible
    ui.click_and_select_file("openFolder", directory)
    assert "weight is missing" in ui.get_session().error_message
    assert ui.find_widget("petWeight").visible
    ui.save_screenshot("pet-weight")
    ui.find_widget("petWeight").value = 84
    ui.click_and_select_file("openFolder", directory)
    assert "84 kg (supplied" in ui.find_widget("petConversion").text
    assert ui.find_widget("petWeight").value == 0
    assert not ui.find_widget("petWeight").visible
    ui.find_widget("petConversion").linkActivated("inputs")
    assert ui.find_widget("petWeight").visible

    slicer.mrmlScene.Clear()
    slices = dicom.create_pet_series(np.full((4, 8, 8), 2500), PatientWeight=None)
    with DICOMUtils.TemporaryDICOMDatabase(str(PROFILE / "no-weight-database")) as database:
        load_with_dicom_module(dicom.save_datasets(slices, PROFILE / "no-weight-pet"), database)
        ui.find_widget("petWeight").value = 140
        ui.click_button("convertToSuv")
        voxels = slicer.util.arrayFromVolume(ui.get_session().patient.get_node("PET"))
        np.testing.assert_allclose(voxels, 2, rtol=1e-6)
