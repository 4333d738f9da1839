"""Runs inside Slicer: a mask that was saved without its geometry."""

import driver as ui
import numpy as np
import slicer


def scenario_mask_alignment():
    voxels = np.random.default_rng(0).normal(40, 60, (20, 40, 40)).round()
    mask = np.zeros(voxels.shape, np.uint8)
    mask[8:14, 10:25, 10:25] = 1
    volume = slicer.util.addVolumeFromArray(voxels, np.diag([1.0, 1, 3, 1]), "CT")
    slicer.util.addVolumeFromArray(mask, name="mask", nodeClassName="vtkMRMLLabelMapVolumeNode")
    ui.select_node("imageCT", volume)
    ui.trigger_action("sourceGTVp", "mask (import)")
    assert "array size but another extent" in ui.wait_until_idle().notice
    ui.save_screenshot("mask-alignment")
    for entry, slice_thickness in (("Align by voxel index", 3), ("Keep physical coordinates", 1)):
        ui.trigger_action("sourceGTVp", entry)
        actual = ui.wait_until_idle().features["regions"]["CT.GTVp"]["millilitres"]
        assert actual == mask.sum() * slice_thickness / 1000
