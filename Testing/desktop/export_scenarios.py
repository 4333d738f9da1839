"""Runs inside Slicer: DICOM export by mouse, and from a volume of Slicer's DICOM module."""

import driver as ui
import numpy as np
import pydicom
import qt
import slicer
from dicom_scenarios import load_with_dicom_module
from DICOMLib import DICOMUtils
from helpers import PROFILE

import simulated_dicom as dicom


def export_by_mouse(action_text, path):
    """Open the DICOM menu, click `action_text`, and answer the file dialog with `path`."""
    ui.scroll_to_widget("exportDicom")
    ui.process_events(0.2)
    button = ui.find_widget("exportDicom")
    menu, clicked_texts = button.menu(), []

    def click_action():
        if not menu.visible:
            return
        timer.stop()
        (action,) = [action for action in menu.actions() if action.text == action_text]
        ui.move_mouse(menu.mapToGlobal(menu.actionGeometry(action).center()))
        ui.save_screenshot("dicom-export-menu")
        ui.answer_file_dialogs(path)
        clicked_texts.append(action.text)
        ui.run_xdotool("click", 1)

    # The menu runs its own event loop, so a timer continues the input.
    timer = qt.QTimer()
    timer.timeout.connect(click_action)
    timer.start(200)
    ui.move_mouse(button.mapToGlobal(button.rect.center()))
    ui.run_xdotool("click", 1)
    ui.wait_until(lambda: clicked_texts and (path.exists() or ui.get_session().error_message))
    ui.wait_until_idle()


def scenario_dicom_export_refers_to_source_series():
    directory = dicom.write_head_and_neck_patient(PROFILE / "export-patient")
    ui.click_and_select_file("openFolder", directory)
    path = PROFILE / "export" / "report.dcm"
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    export_by_mouse("Features and risk as SR…", path)
    assert "carries the patient's name" in ui.get_text("message"), ui.get_text("message")
    ui.save_screenshot("dicom-export")
    assert pydicom.dcmread(path).PatientID == dicom.PATIENT_ID

    slicer.mrmlScene.Clear()
    logic = slicer.util.getModuleLogic("RadiomicsOutcome")
    stored = np.random.default_rng(0).integers(0, 200, (6, 12, 16))
    slices = dicom.create_series(stored, orientation=(0.8, 0.6, 0, -0.6, 0.8, 0), step=(0, 0, -2))
    with DICOMUtils.TemporaryDICOMDatabase(str(PROFILE / "export-database")) as database:
        volume = load_with_dicom_module(
            dicom.save_datasets(slices, PROFILE / "export-ct"), database
        )
        mask = slicer.modules.volumes.logic().CloneVolume(volume, "mask")
        slicer.util.updateVolumeFromArray(mask, np.uint8(slicer.util.arrayFromVolume(volume) > 50))
        export = logic.exportDICOM(volume, mask, path.with_name("regions.dcm"))
    assert export["warnings"] == []
    np.testing.assert_array_equal(pydicom.dcmread(export["paths"][0]).pixel_array, stored > 50)
