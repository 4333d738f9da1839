"""Runs inside Slicer: a follow-up CT with its registration, its own contour and delta features."""

import driver as ui
import numpy as np
import qt
import slicer

SHIFT_MM = (9, -6, 5)
VOLUME_CHANGE = "CT_followup-relative-to-CT.GTVp.original_shape_VoxelVolume"
MEAN_CHANGE = "CT_followup-minus-CT.GTVp.original_firstorder_Mean"


def click_with_mouse(name):
    ui.scroll_to_widget(name)
    ui.process_events()
    widget = ui.find_widget(name)
    ui.move_mouse(widget.mapToGlobal(qt.QPoint(widget.width // 2, widget.height // 2)))
    ui.run_xdotool("click", 1)
    return ui.wait_until_idle()


def add_simulated_scans():
    offsets = np.moveaxis(np.indices((36, 48, 48)), 0, -1) * 2.0
    tumour = np.linalg.norm(offsets - (36, 40, 56), axis=-1) < 10
    voxels = np.where(
        np.linalg.norm((offsets - (36, 48, 48)) / (34, 36, 44), axis=-1) < 1, 20, -1000
    )
    voxels[tumour], voxels[8:28, 30:35, 20:26], voxels[12:24, 16:23, 34:37] = 90, 700, -1000
    voxels += np.random.default_rng(0).normal(0, 12, voxels.shape).astype(int)
    to_ras = np.diag([2.0, 2, 2, 1])
    baseline = slicer.util.addVolumeFromArray(voxels.astype(np.int16), to_ras, "Baseline CT")
    slicer.util.addVolumeFromArray(
        tumour.astype(np.uint8), to_ras, "mask", "vtkMRMLLabelMapVolumeNode"
    )
    to_ras[:3, 3] = SHIFT_MM
    follow_up = slicer.util.addVolumeFromArray(voxels.astype(np.int16) - 5, to_ras, "Week 2 CT")
    return baseline, follow_up


def scenario_follow_up_image():
    baseline, follow_up = add_simulated_scans()
    ui.select_node("imageCT", baseline)
    ui.trigger_action("sourceGTVp", "mask (import)")
    qt.QTimer.singleShot(500, lambda: slicer.app.activeModalWidget().accept())
    assert "nothing shows that CT_followup" in ui.trigger_action("addImage", "Week 2 CT…").notice

    assert (
        "Check the registration"
        in ui.trigger_action("optionsCT_followup", "Register rigidly").notice
    )
    assert ui.get_axial_composite_node().GetForegroundVolumeID() == follow_up.GetID()
    matrix = slicer.util.arrayFromTransformMatrix(follow_up.GetParentTransformNode())
    assert np.allclose((matrix @ [*np.add(SHIFT_MM, 40), 1])[:3], 40, atol=0.5)
    ui.save_screenshot("registration-check")
    features = click_with_mouse("acceptRegistration").features["features"]
    assert abs(features[MEAN_CHANGE] + 5) < 1

    assert (
        "has not been drawn"
        in ui.trigger_action("optionsCT_followup", "Give it its own GTVp").notice
    )
    assert (
        ui.trigger_action("sourceGTVp@followup", "None").features["features"][VOLUME_CHANGE] == -1
    )
    click_with_mouse("drawGTVp@followup")
    slicer.modules.markups.logic().JumpSlicesToLocation(56, 40, 36, True)
    results = ui.drag_mouse((50, 40, 36), (56, 40, 36), (61, 40, 36))
    assert -1 < results.features["features"][VOLUME_CHANGE] < 0
    click_with_mouse("drawGTVp@followup")

    ring = "CT.GTVp ring 5 mm"
    voxel_count = ui.trigger_action("derived", "Ring around GTVp", "5 mm").features["regions"][
        ring
    ]["voxels"]
    results = ui.trigger_action("derived", "Stop GTVp ring 5 mm at", "air")
    assert 0 < results.features["regions"][ring]["voxels"] < voxel_count
    ui.save_screenshot("follow-up-image")
