"""Masks that lost their geometry, in the console and the panel."""

import numpy as np
import pytest
import slicer

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from RadiomicsOutcomeLib.presenters.region_sources import RegionSource
from support import make_ball, make_texture

SHAPE = (20, 30, 32)
GRID = Grid.from_spacing(SHAPE, (3, 1, 1))
SHIFTED_GRID = GRID.translate(np.array([2.0, 0, 0]))
VOXELS, MASK = make_texture(SHAPE), make_ball(SHAPE, 4, (12, 14, 16))
PROTOCOL = {"image": "CT", "featureClass": {"firstorder": ["Mean"]}}
MEAN, CONFLICT = "CT.GTVp.original_firstorder_Mean", "array size but another extent"
EXPECTED = {"index": VOXELS[MASK].mean(), "physical": VOXELS[np.roll(MASK, 2, axis=2)].mean()}


@pytest.fixture
def ct(scene):
    return scene_nodes.create_volume("CT", VOXELS, GRID)


@pytest.fixture(params=["label map", "segmentation"])
def mask_node(request, scene, tmp_path):
    if request.param == "label map":
        return scene_nodes.create_volume("mask", MASK.view(np.uint8), SHIFTED_GRID)
    write_volume(path := tmp_path / "mask.nii.gz", MASK.view(np.uint8), SHIFTED_GRID)
    logic = slicer.vtkSlicerSegmentationsModuleLogic()
    logic.SetMRMLScene(scene)
    return logic.LoadSegmentationFromFile(str(path))


def test_console_alignment(logic, ct, mask_node):
    with pytest.raises(InputError, match=CONFLICT):
        logic.extract(ct, mask_node, PROTOCOL)
    for alignment, expected in EXPECTED.items():
        features = logic.extract(ct, (mask_node, f"align={alignment}"), PROTOCOL)["features"]
        assert features[MEAN] == pytest.approx(expected)


def test_shared_transform_is_no_alignment(logic, ct, mask_node):
    transform = scene_nodes.apply_transform(ct, scene_nodes.create_translation(right=7))
    mask_node.SetAndObserveTransformNodeID(transform.GetID())
    with pytest.raises(InputError, match=CONFLICT):
        logic.extract(ct, mask_node, PROTOCOL)


def test_panel_alignment(session, scene, ct, mask_node, tmp_path):
    patient = session.patient
    patient.assign_image("CT", ct)
    with patient.edit_state() as state:
        state.edited_protocol = PROTOCOL
    if mask_node.IsA("vtkMRMLVolumeNode"):
        patient.toggle_source("GTVp", RegionSource("mask", mask_node))
    else:
        patient.assign_region("GTVp", mask_node, list(mask_node.GetSegmentation().GetSegmentIDs()))
    assert CONFLICT in session.wait_until_idle().notice
    assert patient.has_geometry_conflict("GTVp")
    for alignment in ("physical", "index", "physical", "index"):
        patient.align_region("GTVp", alignment)
        assert session.wait_until_idle().features["features"][MEAN] == pytest.approx(
            EXPECTED[alignment]
        )

    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    scene.Clear(False)
    assert session.wait_until_idle().features is None
    assert scene.ReadFromMRB(str(tmp_path / "scene.mrb"), True)
    assert session.wait_until_idle().features["features"][MEAN] == pytest.approx(EXPECTED["index"])


def test_scaled_label_map(logic, ct):
    labels = MASK * 1.004
    labels[2], labels[4] = 1.992, 4
    features = logic.extract(ct, (scene_nodes.create_volume("mask", labels, GRID), 1), PROTOCOL)[
        "features"
    ]
    assert features[MEAN] == pytest.approx(EXPECTED["index"])
