"""Automatic contours in the panel's presenter and in the console, on a real scene and worker."""

import numpy as np
import pytest
import slicer

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters import commands
from RadiomicsOutcomeLib.presenters.lesions import LesionPresenter
from RadiomicsOutcomeLib.presenters.node_list import format_nodes
from RadiomicsOutcomeLib.scene.prompt_box import build_planar_box
from RadiomicsOutcomeLib.scene.segments import extract_segment_mask
from RadiomicsOutcomeLib.scene.volumes import declare_suv, get_initial_position
from support import make_ball

GRID = Grid.from_spacing((40, 40, 90))
TUMOUR, CORE, NODE, OTHER_NODE = (
    make_ball(GRID.shape, radius, (20, 20, x)) for radius, x in ((9, 18), (6, 18), (5, 50), (4, 72))
)
PET = np.select([CORE, TUMOUR, NODE, OTHER_NODE], [12, 7, 8, 6], 0.5).astype(np.float32)
# Aerated lung without a lesion, beside soft tissue.
LUNG = np.where(np.indices(GRID.shape)[2] < 45, -880, 40).astype(np.int16)
TUMOUR_POINT, NODE_POINT, OTHER_NODE_POINT = ([x, 20.0, 20.0] for x in (18.0, 50.0, 72.0))


@pytest.fixture
def presenter(session):
    declare_suv(scene_nodes.create_volume("PET", PET, GRID))
    session.wait_until_idle()
    return LesionPresenter(session)


@pytest.fixture
def tumour(presenter, session):
    presenter.add_lesion("GTVp", {"point": TUMOUR_POINT})
    session.wait_until_idle()
    return presenter.selected_lesion


def count_voxels(session, region="GTVp"):
    return session.wait_until_idle().features["regions"][f"PET.{region}"]["voxels"]


def get_method_text(session):
    return session.wait_until_idle().features["regions"]["PET.GTVp"]["method"]


def test_planar_box_gives_risk_and_follows_drag(session, tmp_path):
    session.queue_command(commands.load_chest_sample(session))
    assert not session.wait_until_idle().risk
    centre = np.array(get_initial_position(session.patient.get_node("CT"))) * (-1, -1, 1)
    presenter, offset = LesionPresenter(session), np.array([22, 22, 0])
    box = build_planar_box(centre - offset, centre + offset, np.eye(3))
    presenter.add_lesion("GTVp", {"box": box})
    risk = session.wait_until_idle().risk
    assert presenter.selected_lesion.contains_point(centre)
    presenter.refresh_box()
    roi = presenter.box_node.roi
    assert min(roi.GetSize()) > 10
    assert not session.is_busy
    roi.SetSize(*roi.GetSize()[:2], 10)
    dragged_risk = session.wait_until_idle().risk
    assert dragged_risk["regions"]["CT.GTVp"]["voxels"] < risk["regions"]["CT.GTVp"]["voxels"]
    presenter.undo()
    assert session.wait_until_idle().risk["score"] == risk["score"]
    session.queue_command(commands.export_results(session, str(tmp_path / "p.html"), True))
    session.wait_until_idle()
    assert "lung CT network" in (report := (tmp_path / "p.html").read_text("utf-8"))
    assert "not edited" in report

    with session.patient.edit_state() as state:
        state.model = "lung-ct-box-survival"
    session.wait_until_idle()
    presenter.add_lesion("GTVp", {"box": box})
    assert session.wait_until_idle().risk["regions"]["CT.GTVp"]["kind"] == "box"


def test_threshold_changes_are_undone_together(presenter, session, tumour):
    assert (count_voxels(session), presenter.threshold) == (TUMOUR.sum(), 0.4)
    for threshold in (0.7, 0.5, 0.8):
        presenter.set_threshold(threshold)
        session.process_events()
    assert (count_voxels(session), presenter.threshold) == (CORE.sum(), 0.8)
    presenter.undo()
    assert (count_voxels(session), presenter.threshold) == (TUMOUR.sum(), 0.4)
    presenter.undo()
    assert not tumour.exists
    assert not session.patient.get_node("GTVp")


def test_manual_edit_is_overwritten_only_on_request(presenter, session, tumour):
    assert get_method_text(session).endswith("not edited")
    scene_nodes.erase_slices(tumour.segmentation, tumour.segment_id, slice(0, 3))
    edited_count = count_voxels(session)
    assert get_method_text(session).endswith("edited manually")
    assert not presenter.can_undo
    for overwrite_edits, expected in ((False, edited_count), (True, CORE.sum())):
        presenter.set_threshold(0.8)
        assert (count_voxels(session), presenter.needs_confirmation) == (edited_count, True)
        presenter.resolve_confirmation(overwrite_edits)
        assert (count_voxels(session), presenter.needs_confirmation) == (expected, False)
    presenter.undo()
    assert count_voxels(session) == edited_count
    assert get_method_text(session).endswith("edited manually")


def test_edit_during_request_is_kept(presenter, session, tumour):
    presenter.set_threshold(0.8)
    session.process_events()
    scene_nodes.erase_slices(tumour.segmentation, tumour.segment_id, slice(0, 3))
    assert CORE.sum() < count_voxels(session) < TUMOUR.sum()
    assert presenter.needs_confirmation


def test_points_add_and_remove_parts(presenter, session, tumour):
    presenter.add_point(NODE_POINT, is_included=True)
    assert count_voxels(session) == TUMOUR.sum() + NODE.sum()
    presenter.add_point(NODE_POINT, is_included=False)
    assert count_voxels(session) == TUMOUR.sum()
    presenter.add_point(NODE_POINT, is_included=True)
    assert count_voxels(session) == TUMOUR.sum() + NODE.sum()


def test_nodes_are_added_listed_and_removed(presenter, session):
    for point in (NODE_POINT, OTHER_NODE_POINT):
        presenter.add_lesion("GTVn", {"point": point})
    results = session.wait_until_idle()
    (first,), (second,) = results.nodes.values()
    assert format_nodes([first]).startswith(f"{NODE.sum() / 1000:.2f} mL, short axis 1")
    assert (first["suv_max"], second["suv_max"]) == (8, 6)
    assert not [text for text in results.features["warnings"] if "connected" in text]
    with pytest.raises(InputError, match="already in GTVn"):
        presenter.add_lesion("GTVn", {"point": NODE_POINT})
    presenter.remove_node(presenter.list_node_rows()[0])
    assert count_voxels(session, "GTVn") == OTHER_NODE.sum()
    presenter.undo()
    assert count_voxels(session, "GTVn") == NODE.sum() + OTHER_NODE.sum()


def test_component_of_loaded_segment_is_removed(presenter, session):
    node = scene_nodes.create_segmentation(GRID, {"GTVn": NODE | OTHER_NODE})
    session.wait_until_idle()
    (segment_id,) = session.patient.get_segment_ids("GTVn")
    largest, smallest = presenter.list_node_rows()
    assert smallest.text.endswith("SUVmax 6.0")
    presenter.remove_node(largest)
    assert count_voxels(session, "GTVn") == OTHER_NODE.sum()
    assert extract_segment_mask(node, segment_id)[0].sum() == NODE.sum() + OTHER_NODE.sum()


def test_prompt_survives_save_and_reopen(presenter, session, tumour, scene, tmp_path):
    presenter.add_lesion("GTVn", {"point": NODE_POINT})
    presenter.set_threshold(0.8)
    method_text = get_method_text(session)
    presenter.refresh_box()
    assert scene.WriteToMRB(path := str(tmp_path / "scene.mrb"))
    scene.Clear(True)
    assert scene.ReadFromMRB(path)
    assert get_method_text(session) == method_text
    assert presenter.threshold == 0.8
    presenter.set_threshold(0.4)
    assert (count_voxels(session), count_voxels(session, "GTVn")) == (TUMOUR.sum(), NODE.sum())


def test_invalid_prompt_shows_message(presenter, session):
    presenter.add_lesion("GTVp", {"point": [500.0, 0.0, 0.0]})
    session.wait_until_idle()
    assert "outside" in session.error_message
    assert not session.patient.get_node("GTVp")
    with pytest.raises(InputError, match="on one slice"):
        build_planar_box([0, 0, 0], [9, 9, 5], np.eye(3))


@pytest.mark.parametrize(
    ("name", "voxels", "centre", "expected"),
    [
        ("CT", LUNG, TUMOUR_POINT, "found no lesion"),
        ("CT", LUNG, [500, 20, 20], "outside the CT image"),
        ("PET", 5000 * PET, TUMOUR_POINT, "convert it to SUV"),
    ],
    ids=["empty result", "box outside the image", "PET without SUV"],
)
def test_failed_segmentation_shows_message(session, name, voxels, centre, expected):
    scene_nodes.create_volume(name, voxels, GRID)
    session.wait_until_idle()
    presenter, offset = LesionPresenter(session), np.array([12, 12, 0])
    box = build_planar_box(centre - offset, centre + offset, np.eye(3))
    presenter.add_lesion("GTVp", {"box": box})
    session.wait_until_idle()
    assert expected in session.error_message
    assert not session.patient.get_node("GTVp")
    assert not presenter.can_undo


def test_box_is_written_only_when_it_changes(presenter, tumour):
    mirrored_box = {
        "centre": TUMOUR_POINT,
        "sides": np.diag([9, 9, -9]).tolist(),
        "depth_axis": None,
    }
    presenter.box_node.show(mirrored_box, "GTVp")
    modified_time = presenter.box_node.roi.GetObjectToNodeMatrix().GetMTime()
    presenter.box_node.show(mirrored_box, "GTVp")
    assert presenter.box_node.roi.GetObjectToNodeMatrix().GetMTime() == modified_time


def test_result_for_previous_patient_is_discarded(presenter, session):
    presenter.add_lesion("GTVp", {"point": TUMOUR_POINT})
    session.patient.assign_image("PET", scene_nodes.create_volume("Other PET", PET, GRID))
    declare_suv(session.patient.get_node("PET"))
    session.wait_until_idle()
    assert not session.patient.get_node("GTVp")


def test_external_segment_is_offered(presenter, session):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.GetSegmentation().AddEmptySegment("first", "lung")
    node.GetSegmentation().AddEmptySegment("second", "liver")
    assert session.patient.find_external_segment() is None
    node.GetSegmentation().AddEmptySegment("third", "lung_nodules")
    assert session.patient.find_external_segment().segment_id == "third"


def test_console_segments_lesion(logic):
    declare_suv(pet := scene_nodes.create_volume("PET", PET, GRID))
    for arguments, expected in (
        ({"point": TUMOUR_POINT}, TUMOUR),
        ({"point": TUMOUR_POINT, "method": "pet-suv-4", "threshold": 9}, CORE),
        ({"box": scene_nodes.create_box((-50, -20, 20), (16, 16, 16))}, NODE),
        ({"box": ((42, 12, 20), (58, 28, 20))}, NODE),
    ):
        node = logic.segmentLesion(pet, **arguments)
        mask, _ = extract_segment_mask(node, node.GetSegmentation().GetNthSegmentID(0))
        assert mask.sum() == expected.sum()
    with pytest.raises(InputError, match=r"got \(1, 2\)"):
        logic.segmentLesion(pet, point=(1, 2))
