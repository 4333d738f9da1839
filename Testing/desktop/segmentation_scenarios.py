"""Runs inside Slicer: from a box or a click to a contour and a risk, with the real mouse."""

import driver as ui
import numpy as np
import slicer
from helpers import DATA_DIRECTORY, PROFILE, get_lung_paths, get_region_centre

import simulated_dicom as dicom
from RadiomicsOutcomeLib.scene.geometry import RAS_TO_LPS
from RadiomicsOutcomeLib.scene.volumes import get_initial_position, get_volume_array
from RadiomicsOutcomeLib.views.layout import jump_to_point


def read_mask_points(path):
    """Return the RAS centres of a mask file's voxels, and its volume in mL."""
    node = slicer.util.loadVolume(str(path), {"show": False})
    voxels, affine = get_volume_array(node)
    indices = np.argwhere(voxels)
    slicer.mrmlScene.RemoveNode(node)
    points = np.c_[indices, np.ones(len(indices))] @ (RAS_TO_LPS @ affine).T
    return points[:, :3], len(indices) * abs(np.linalg.det(affine)) / 1000


def get_volume_ml(results, key="CT.GTVp"):
    assert results.features, (results.notice, ui.get_session().error_message)
    return results.features["regions"][key]["millilitres"]


def drag_box_side(distance_mm):
    """Drag the handle of the box's first side inwards, in the axial view."""
    roi = slicer.mrmlScene.GetFirstNodeByName("Lesion box")
    centre = np.array(roi.GetCenterWorld())
    jump_to_point(centre, should_centre=False)
    axis = slicer.util.arrayFromVTKMatrix(roi.GetObjectToWorldMatrix())[:3, 0]
    handle = centre + axis * roi.GetSize()[0] / 2
    return ui.drag_mouse(*(handle - axis * distance_mm * step for step in (0, 0.5, 1)))


def scenario_outline_simulated_chest_with_box():
    ui.click_button("chestSample")
    centre = np.array(get_initial_position(ui.get_session().patient.get_node("CT")))
    ui.click_button("boxGTVp")
    offset = np.array([20, 20, 0])
    results = ui.click_in_slice(centre + offset, centre - offset)
    assert results.risk, ui.get_session().error_message
    assert not ui.find_widget("boxGTVp").checked
    ui.save_screenshot("chest-box")


def scenario_outline_lung_tumour():
    image_path, mask_path = get_lung_paths()
    points, expected_ml = read_mask_points(mask_path)
    slicer.util.loadVolume(str(image_path))
    ui.select_item("model", "lung-ct-survival")
    centre = points.mean(axis=0)
    jump_to_point(centre, should_centre=False)
    corners = np.array([points.min(axis=0) - 2, points.max(axis=0) + 2])
    corners[:, 2] = centre[2]
    ui.click_button("boxGTVp")
    results = ui.click_in_slice(*corners)
    volume_ml, score = get_volume_ml(results), results.risk["score"]
    assert 0.6 < volume_ml / expected_ml < 1.5
    ui.save_screenshot("lung-box")

    assert get_volume_ml(drag_box_side(np.ptp(points[:, 0]) / 2)) < 0.8 * volume_ml
    assert ui.click_button("undoLesion").risk["score"] == score

    ui.click_button("drawGTVp")
    edited_ml = get_volume_ml(ui.drag_mouse(centre, corners[0]))
    assert edited_ml > volume_ml
    ui.click_button("drawGTVp")
    results = drag_box_side(10)
    assert get_volume_ml(results) == edited_ml
    assert results.risk["regions"]["CT.GTVp"]["method"].endswith("edited manually")
    ui.save_screenshot("lung-edited")
    assert get_volume_ml(ui.click_button("overwriteEdits")) < edited_ml

    ui.click_button("clickGTVp")
    click_ml = get_volume_ml(ui.click_in_slice(centre))
    assert 0.4 < click_ml / expected_ml < 2
    ui.click_button("excludePart")
    edge = centre + (points[abs(points[:, 2] - centre[2]) < 0.6][0] - centre) * (0.6, 0.6, 0)
    assert get_volume_ml(ui.click_in_slice(edge)) < click_ml
    ui.run_xdotool("click", 3)
    ui.wait_until_idle()
    assert not ui.find_widget("excludePart").checked


def scenario_outline_sarcoma_on_pet():
    get_lung_paths()
    directory = DATA_DIRECTORY / "sarcoma" / "STS_002"
    points, expected_ml = read_mask_points(directory / "CT_mask.nii.gz")
    pet = slicer.util.loadVolume(str(directory / "PET_image.nii.gz"))
    ui.select_item("model", "")
    assert pet.GetDisplayNode().GetColorNodeID() == "vtkMRMLColorTableNodeInvertedGrey"
    ui.click_button("isSuv")
    centre = points.mean(axis=0)
    jump_to_point(centre, should_centre=True)
    ui.click_button("clickGTVp")
    volume_ml = get_volume_ml(ui.click_in_slice(centre), "PET.GTVp")
    assert 0.1 < volume_ml / expected_ml < 1.5
    ui.save_screenshot("pet-click")
    ui.find_widget("lesionThreshold").value = 60
    assert get_volume_ml(ui.wait_until_idle(), "PET.GTVp") < volume_ml
    assert ui.get_text("lesionLevel") == "60% of SUVmax"
    results = ui.select_item("lesionMethod", "pet-suv-2.5")
    assert "SUV 2.5" in results.features["regions"]["PET.GTVp"]["method"]


def scenario_add_and_remove_node_by_click():
    ui.click_button("sample")
    presenter = slicer.util.getModuleWidget("RadiomicsOutcome").panel._regions.lesions.presenter
    centres = [row.centre_ras for row in presenter.list_node_rows()]
    assert len(centres) == 2
    assert ui.click_button("removeNode0").risk
    assert ui.click_button("removeNode0").risk is None
    ui.click_button("clickGTVn")
    for centre in reversed(centres):
        jump_to_point(centre, should_centre=False)
        assert ui.click_in_slice(centre).risk
    assert "SUVmax" in ui.find_widget("node1").text
    assert ui.find_widget("clickGTVn").checked
    ui.click_in_slice(centre)
    assert "already in GTVn" in ui.get_text("message")
    ui.click_button("clickGTVn")
    ui.save_screenshot("nodes")


def scenario_use_external_segment():
    image_path, mask_path = get_lung_paths()
    slicer.util.loadVolume(str(image_path))
    segmentation = slicer.util.loadSegmentation(str(mask_path))
    segmentation.GetSegmentation().GetNthSegment(0).SetName("Segment_1")
    ui.select_item("model", "lung-ct-survival")
    assert ui.click_button("externalGTVp").risk
    assert not ui.find_widget("externalGTVn").visible


def scenario_opened_patient_is_centred():
    directory = dicom.write_head_and_neck_patient(PROFILE / "centred")
    assert ui.click_and_select_file("openFolder", directory).features
    manager = slicer.app.layoutManager()
    for name in ("Red", "Green", "Yellow"):
        node = manager.sliceWidget(name).mrmlSliceNode()
        width, height, _ = node.GetDimensions()
        view_centre = node.GetXYToRAS().MultiplyPoint([width / 2, height / 2, 0, 1])[:3]
        np.testing.assert_allclose(view_centre, get_region_centre("GTVp"), atol=0.5)


def scenario_box_outside_image_shows_message():
    ui.click_button("chestSample")
    jump_to_point((900, 0, 0), should_centre=True)
    ui.click_button("boxGTVp")
    assert not ui.click_in_slice((880, -20, 0), (920, 20, 0)).risk
    assert "outside the CT image" in ui.get_text("message")
    assert not slicer.mrmlScene.GetFirstNodeByName("Lesion box").GetDisplayVisibility()
