"""Switching patients or restarting the worker, without stale results."""

import numpy as np
import pytest

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters import commands
from RadiomicsOutcomeLib.presenters.region_sources import list_region_sources
from RadiomicsOutcomeLib.scene.segments import get_segment_names
from support import make_ball, make_texture

GRID = Grid.from_spacing((30, 30, 30))
CT, TUMOUR = make_texture(GRID.shape).astype(np.int16), make_ball(GRID.shape, 9)


@pytest.fixture
def first_segmentation(session):
    scene_nodes.create_volume("First CT", CT, GRID)
    structures = scene_nodes.create_segmentation(GRID, {"GTV-1": TUMOUR})
    with session.patient.edit_state() as state:
        state.model = "lung-ct-survival"
    assert session.wait_until_idle().risk
    return structures


def test_second_patient_clears_auto_assignment(session, first_segmentation):
    scene_nodes.create_volume("Second CT", CT + 5, GRID)
    assert session.wait_until_idle().risk is None
    assert session.patient.get_node("GTVp") is None


def test_previous_segment_is_not_suggested(session, first_segmentation):
    session.patient.assign_region(
        "GTVp", first_segmentation, list(get_segment_names(first_segmentation))
    )
    second_ct = scene_nodes.create_volume("Second CT", CT + 5, GRID)
    session.wait_until_idle()
    assert session.patient.is_unassigned_volume(second_ct)
    session.patient.assign_image("CT", second_ct)
    scene_nodes.create_volume("PET", np.abs(CT) / 20, GRID)
    assert session.wait_until_idle().risk is None
    assert [source.suggested_region for source in list_region_sources(session.patient.scene)] == [
        None
    ]


def test_new_contour_uses_separate_segmentation(session, first_segmentation):
    for _ in range(2):
        session.patient.add_contour("GTVp")
    assert list(get_segment_names(first_segmentation).values()) == ["GTV-1"]
    assert list(get_segment_names(session.patient.get_node("GTVp")).values()) == [
        "GTVp",
        "GTVp (2)",
    ]


def test_pet_assigned_as_ct_is_refused(session):
    session.queue_command(commands.load_sample(session))
    session.wait_until_idle()
    patient = session.patient
    segmentation, segment_ids = patient.get_node("GTVp"), patient.get_segment_ids("GTVp")
    patient.assign_image("CT", patient.get_node("PET"))
    patient.assign_region("GTVp", segmentation, segment_ids)
    assert "is recorded as PET, not CT" in session.wait_until_idle().notice


def test_session_recovers_from_worker_crash(session, first_segmentation):
    expected_score = session.results.risk["score"]
    session.restart_worker()
    while not session.worker.is_running:
        session.process_events()
    session.worker._process.kill()
    assert session.wait_until_idle().risk["score"] == expected_score
    assert "has been started again" in session.error_message
