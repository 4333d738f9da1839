"""Runs inside Slicer: reviewing a cohort by mouse and keyboard."""

import driver as ui
import numpy as np
import qt
import slicer
from helpers import PROFILE, get_region_centre, read_rows

from review_cohorts import make_lesion_mask, write_review_cohort

VOLUME_FEATURE = "CT.GTVp.original_shape_VoxelVolume"


def get_review_section():
    return slicer.util.getModuleWidget("RadiomicsOutcome").panel.cohort_tab.review


def get_open_id():
    return ui.get_axial_composite_node().GetNodeReference("backgroundVolume").GetName().split()[0]


def click_with_mouse(name):
    ui.scroll_to_widget(name)
    widget = ui.find_widget(name)
    assert widget.visible, f"{name} is hidden"
    assert widget.enabled, f"{name} is disabled"
    ui.move_mouse(widget.mapToGlobal(widget.rect.center()))
    ui.run_xdotool("click", 1)
    ui.wait_until_idle()


def press_key(key):
    # Xvfb has no window manager to give the window the focus.
    slicer.util.mainWindow().activateWindow()
    ui.process_events()
    ui.run_xdotool("key", key)
    ui.wait_until_idle()


def click_plot_point(patient_id):
    x, y = get_review_section().plot.get_screen_positions()[patient_id]
    view = (
        slicer.app.layoutManager()
        .viewWidget(
            slicer.mrmlScene.GetSingletonNode("RadiomicsOutcomeReview", "vtkMRMLPlotViewNode")
        )
        .plotView()
    )
    ui.move_mouse(view.mapToGlobal(qt.QPoint(round(x), round(y))))
    ui.run_xdotool("click", 1)
    ui.wait_until_idle()


def scenario_review_and_correct_cohort():
    directory = PROFILE / "review"
    path = write_review_cohort(directory, 6, {"p4": make_lesion_mask(4)[:, :, ::-1]})
    ui.show_tab("Cohort")
    try:
        ui.click_and_select_file("cohort file", path)
        ui.click_button("runCohort")
        volumes = {
            row["id"]: row[VOLUME_FEATURE] for row in read_rows("review/cohort-features.csv")
        }
        click_with_mouse("reviewNext")
        assert get_open_id() == "p4"
        assert "flipped left to right" in ui.find_widget("cohortRemark").text
        ui.select_item("reviewReason", "unusable contour")
        click_with_mouse("reviewExclude")
        corrected_id = get_open_id()

        centre = get_region_centre("GTVp")
        slice_node = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
        slice_centre = slicer.util.arrayFromVTKMatrix(slice_node.GetSliceToRAS())[:3, 3]
        np.testing.assert_allclose(slice_centre, centre, atol=2)
        click_with_mouse("reviewCorrect")
        ui.drag_mouse(centre, centre + np.array([-14, 0, 0]))
        press_key("Next")
        assert "unsaved edits" in ui.get_text("message")
        ui.save_screenshot("review-editor")
        click_with_mouse("reviewSave")
        press_key("Next")
        assert get_open_id() not in ("p4", corrected_id)
        press_key("Prior")
        assert ui.find_widget("reviewPosition").text == f"{corrected_id} (2 of 6), corrected"

        clicked_id = ui.find_widget("cohortPatients").topLevelItem(5).text(0)
        click_plot_point(clicked_id)
        assert get_open_id() == clicked_id
        ui.click_button("runCohort")
        assert "Measured 1 anew" in ui.find_widget("cohortStatus").text
        rows = {row["id"]: row[VOLUME_FEATURE] for row in read_rows("review/cohort-features.csv")}
        assert float(rows.pop(corrected_id)) > float(volumes[corrected_id])
        assert rows == {key: volumes[key] for key in volumes.keys() - {"p4", corrected_id}}
        ui.save_screenshot("review")
    finally:
        ui.show_tab("Patient")
