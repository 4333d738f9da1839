"""Runs inside Slicer: a patient with an RTDOSE, whose DVH follows the brush."""

import driver as ui
import numpy as np
from helpers import PROFILE, get_legend, get_region_centre

from simulated_dicom import write_head_and_neck_patient
from simulated_dose import add_head_and_neck_dose

_D95 = "DOSE.GTVp.original_dvh_D95"


def scenario_dvh_follows_the_brush():
    ui.click_button("chestSample")
    assert list(ui.get_session().patient.images) == ["CT"]
    assert not ui.find_widget("imageDOSE").visible
    ui.select_item("model", "")
    directory = write_head_and_neck_patient(PROFILE / "patient-with-dose")
    add_head_and_neck_dose(directory)
    before = ui.click_and_select_file("openFolder", directory).features["features"][_D95]
    dose = ui.get_session().patient.get_node("DOSE")
    assert ui.get_axial_composite_node().GetForegroundVolumeID() == dose.GetID()
    assert f"D95 {before:.1f} Gy" in get_legend()[0]

    ui.click_button("drawGTVp")
    centre = get_region_centre("GTVp")
    results = ui.drag_mouse(*(centre + np.array([1, 1, 0]) * step for step in (0, 10, 20)))
    after = results.features["features"][_D95]
    assert after < before - 0.1
    assert f"D95 {after:.1f} Gy" in get_legend()[0]
    ui.save_screenshot("dose-painted")
    ui.click_button("drawGTVp")

    assert ui.click_button("showDose").dvh_plot is None
    assert ui.get_axial_composite_node().GetForegroundVolumeID() != dose.GetID()
