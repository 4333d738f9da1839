"""Reviewing a cohort on a real scene: corrections reach the right patient, and none is lost."""

from pathlib import Path

import numpy as np
import pytest
import slicer

import radiomics_outcome as ro
import scene_nodes
from radiomics_outcome.io.images.volumes import read_volume
from RadiomicsOutcomeLib.presenters import commands
from RadiomicsOutcomeLib.presenters.cohort import CohortPresenter
from RadiomicsOutcomeLib.scene.segments import replace_segment_mask
from review_cohorts import GRID, make_lesion_mask, write_review_cohort
from support import read_rows


@pytest.fixture
def execute(session):
    def execute_command(command):
        session.queue_command(command)
        session.wait_until_idle()
        return session.error_message

    return execute_command


@pytest.fixture
def cohort(session, execute, tmp_path):
    with session.patient.edit_state() as state:
        state.live = False
    cohort = CohortPresenter(session)
    path = write_review_cohort(tmp_path, 4, {"p3": np.zeros(GRID.shape)})
    execute(cohort.open_cohort(str(path)))
    execute(cohort.review.open_patient("p0"))
    return cohort


def paint_mask(patient, mask):
    node, segment_ids = patient.prepare_editing("GTVp")
    replace_segment_mask(node, segment_ids[0], mask, GRID.affine)


def read_corrections(directory):
    paths = (directory / "cohort.review" / "contours").glob("*")
    return {path.name.partition("-")[0]: read_volume(path).channels[0] for path in paths}


def list_volume_names(scene):
    return [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLVolumeNode", scene)]


def test_unsaved_edit_blocks_leaving_and_is_saved_to_its_patient(cohort, execute, scene, tmp_path):
    review, mask = cohort.review, make_lesion_mask(2)
    patient = review.patient
    paint_mask(patient, mask)
    for command in (
        review.open_patient("p1"),
        cohort.open_cohort(cohort.cohort_path),
        cohort.extract_features(),
    ):
        assert "GTVp of p0 has unsaved edits" in execute(command)
    # The Patient tab may meanwhile hold someone else, whose contour must not be taken.
    execute(commands.load_sample(cohort.session))
    assert not execute(review.record_decision(patient, "accepted"))
    assert (review.patient.id, cohort.rows[0].decision) == ("p1", "Corrected")
    np.testing.assert_equal(read_corrections(tmp_path), {"p0": mask})
    assert "p0 is no longer open" in execute(review.record_decision(patient, "accepted"))


def test_edit_during_loading_is_kept(cohort, session):
    session.queue_command(cohort.review.open_patient("p2"))
    session.process_events()
    paint_mask(cohort.review.patient, make_lesion_mask(3))
    session.wait_until_idle()
    assert "unsaved edits" in session.error_message
    assert (cohort.review.patient.id, cohort.review.has_unsaved_edits) == ("p0", True)


def test_prefetched_patient_opens_without_worker(cohort, session, scene):
    while cohort.review.is_prefetching:
        session.worker.poll()
    cohort.review.step_to_neighbour(1)
    assert not session.has_commands
    assert list_volume_names(scene) == ["p1 CT"]
    session.wait_until_idle()


def test_discard_and_reset_restore_contours(cohort, execute, scene):
    review = cohort.review
    original_centre = review.patient.locate_region("GTVp")
    paint_mask(review.patient, make_lesion_mask(0))
    assert not review.has_unsaved_edits
    paint_mask(review.patient, make_lesion_mask(3))
    execute(review.discard_edits(review.patient))
    assert review.patient.locate_region("GTVp") == original_centre
    paint_mask(review.patient, make_lesion_mask(3))
    execute(review.record_decision(review.patient, "accepted", advance=False))
    execute(review.discard_edits(review.patient))
    assert review.patient.locate_region("GTVp") != original_centre
    execute(review.reset_patient(review.patient))
    assert review.patient.locate_region("GTVp") == original_centre
    assert (cohort.rows[0].decision, len(list_volume_names(scene))) == ("", 1)


def test_save_refuses_moved_image_and_changed_files(cohort, execute, tmp_path):
    review = cohort.review
    paint_mask(review.patient, make_lesion_mask(3))
    volume = review.patient.get_volume("GTVp")
    scene_nodes.apply_transform(volume, scene_nodes.create_translation(5))
    assert "has been moved" in execute(review.record_decision(review.patient, "accepted"))
    volume.SetAndObserveTransformNodeID(None)
    ro.record_decision(
        cohort.cohort_path, "p0", "accepted", contours={"GTVp": tmp_path / "p1_mask.nii"}
    )
    assert "another reviewer" in execute(review.record_decision(review.patient, "accepted"))
    assert review.has_unsaved_edits


def test_run_measures_only_corrected_patient(cohort, execute, tmp_path):
    review = cohort.review
    (tmp_path / "p1_ct.nii").unlink()
    execute(cohort.extract_features())
    assert [row.patient_id for row in cohort.rows[:2]] == ["p1", "p3"]
    assert "does not exist" in execute(review.open_patient("p1"))
    execute(review.record_decision(review.patient, "excluded", "wrong or unreadable image"))
    assert review.patient.id == "p3"
    paint_mask(review.patient, make_lesion_mask(3))
    review.set_note("drawn anew")
    execute(review.record_decision(review.patient, "flagged"))
    assert cohort.status_text == "1 patient changed; press Run before a study."
    execute(cohort.extract_features())
    assert "Measured 1 anew. Using the review" in cohort.status_text
    assert [row["id"] for row in read_rows(Path(cohort.output_path))] == ["p0", "p2", "p3"]
    assert (cohort.rows[-1].patient_id, cohort.decisions["p3"]["note"]) == ("p1", "drawn anew")
