"""Further images, their registration and ring stops, on real MRML scenes."""

import numpy as np
import pytest
import SimpleITK as sitk

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters.extra_images import ExtraImagesPresenter
from RadiomicsOutcomeLib.presenters.region_sources import list_region_sources
from RadiomicsOutcomeLib.scene.segments import add_segment, add_segmentation
from support import make_ball, make_texture

SHAPE = (20, 20, 20)
GRID = Grid.from_spacing(SHAPE)
SHIFT_MM = (4.0, -3, 2)
SHIFTED_GRID = GRID.translate(np.array(SHIFT_MM))
CT, TUMOUR, RESIDUE = make_texture(SHAPE), make_ball(SHAPE, 5), make_ball(SHAPE, 3)
MEAN = "GTVp.original_firstorder_Mean"


def find_source(scene, label):
    return next(source for source in list_region_sources(scene) if source.label.startswith(label))


@pytest.fixture
def transform_path(tmp_path):
    sitk.WriteTransform(sitk.TranslationTransform(3, SHIFT_MM), str(tmp_path / "shift.tfm"))
    return str(tmp_path / "shift.tfm")


@pytest.fixture
def patient(session, scene):
    session.patient.assign_image("CT", scene_nodes.create_volume("baseline", CT, GRID))
    scene_nodes.create_volume("mask", TUMOUR.view(np.uint8), GRID)
    session.patient.toggle_source("GTVp", find_source(scene, "mask (import)"))
    return session.patient


def test_own_contour_follows_a_checked_registration(session, scene, patient, transform_path):
    presenter = ExtraImagesPresenter(session)
    follow_up = scene_nodes.create_volume("follow-up", CT - 7, SHIFTED_GRID)
    with pytest.raises(InputError, match="cannot name an image"):
        presenter.add_image("week2", follow_up)
    presenter.add_image("CT_week2", follow_up)
    session.queue_command(presenter.register_image("CT_week2", transform_path))
    assert "Check the registration of CT_week2" in session.wait_until_idle().notice
    presenter.declare_aligned("CT_week2")
    features = session.wait_until_idle().features["features"]
    assert features[f"CT_week2-minus-CT.{MEAN}"] == pytest.approx(-7)

    scene_nodes.create_volume("residue", RESIDUE.view(np.uint8), SHIFTED_GRID)
    presenter.toggle_source("GTVp@week2", find_source(scene, "residue (import)"))
    for _ in ("registered", "unregistered"):
        features = session.wait_until_idle().features["features"]
        assert features[f"CT_week2.{MEAN}"] == pytest.approx(CT[RESIDUE].mean() - 7)
        presenter.reset_alignment("CT_week2")

    patient.assign_image("CT", scene_nodes.create_volume("next patient", CT, GRID))
    assert list(patient.images) == ["CT"]
    assert patient.region_keys == ["GTVp", "GTVn"]


def test_ring_stops_at_a_segment_that_is_not_measured(session, scene, patient):
    wall = np.zeros(SHAPE, np.uint8)
    wall[16] = 1
    add_segment(add_segmentation(scene, "organs", None), "Wall", wall.view(bool), GRID.affine)
    patient.add_ring("GTVp", 4)
    patient.stop_ring_at_segment("GTVp ring 4 mm", find_source(scene, "organs: Wall"))
    results = session.wait_until_idle()
    assert list(results.features["regions"]) == ["CT.GTVp", "CT.GTVp ring 4 mm"]
    outline = results.outlines["GTVp ring 4 mm"]
    assert outline["affine"][2, 3] + len(outline["mask"]) == 16


def test_console_registers_and_derives(logic, transform_path):
    images = {
        "CT": scene_nodes.create_volume("baseline", CT, GRID),
        "CT_week2": scene_nodes.create_volume("follow-up", CT, SHIFTED_GRID),
    }
    mask = scene_nodes.create_volume("mask", TUMOUR.view(np.uint8), GRID)
    regions = {"GTVp": mask, "a": "rim 2 mm inside GTVp", "b": {"of": "GTVp", "rim_mm": 2}}
    expected = logic.extract(images, regions, registrations={"week2": transform_path})["features"]
    assert expected[f"CT_week2.{MEAN}"] == pytest.approx(CT[TUMOUR].mean())
    assert expected["CT.a.original_firstorder_Mean"] == expected["CT.b.original_firstorder_Mean"]
    logic.registerImages(images["CT"], images["CT_week2"], transform_path)
    assert (
        logic.extract(images, regions, registrations={"week2": "aligned"})["features"] == expected
    )
