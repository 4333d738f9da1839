"""The panel's session after a replaced file or an unexpected exception."""

import shutil

import numpy as np
import pytest

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.presets import list_presets
from RadiomicsOutcomeLib.presenters import commands
from support import make_ball, make_texture

GRID = Grid.from_spacing((40, 40, 40))


@pytest.fixture(autouse=True)
def _add_patient(session):
    scene_nodes.create_volume("CT", make_texture(GRID.shape).astype(np.int16), GRID)
    scene_nodes.create_segmentation(GRID, {"GTVp": make_ball(GRID.shape, 12)})
    session.wait_until_idle()


def reopen_scene(session, path):
    assert session.patient.scene.ReadFromMRB(str(path), True)
    return session.wait_until_idle()


def test_reopened_scene_refuses_replaced_model(session, scene, tmp_path):
    original_path = list_presets("model")["lung-ct-survival"]
    model_path = shutil.copy(original_path, tmp_path / "m.romodel")
    session.queue_command(commands.open_model(session, str(model_path)))
    expected_score = session.wait_until_idle().risk["score"]
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))

    model_path = shutil.copy(list_presets("model")["oropharynx-survival"], model_path)
    results = reopen_scene(session, tmp_path / "scene.mrb")
    assert results.risk is None
    assert "m.romodel has changed" in results.notice
    session.queue_command(
        commands.export_results(session, str(tmp_path / "report.html"), as_report=True)
    )
    session.wait_until_idle()
    assert "m.romodel has changed" in session.error_message

    shutil.copy(original_path, model_path)
    assert reopen_scene(session, tmp_path / "scene.mrb").risk["score"] == expected_score


def test_apply_accepts_replaced_protocol(session, scene, tmp_path):
    (path := tmp_path / "p.yaml").write_text("featureClass: {firstorder: [Mean]}")
    session.queue_command(commands.open_protocol(session, str(path)))
    session.wait_until_idle()
    assert scene.WriteToMRB(str(tmp_path / "scene.mrb"))
    path.write_text("featureClass: {firstorder: [Median]}")
    assert "p.yaml has changed" in reopen_scene(session, tmp_path / "scene.mrb").notice
    session.recompute_results()
    assert list(session.wait_until_idle().features["features"]) == [
        "CT.GTVp.original_firstorder_Median"
    ]


@pytest.mark.parametrize("method", ["get_input_version", "serialise_case"])
def test_unexpected_exception_is_shown(session, monkeypatch, method):
    def raise_error(*arguments, **keywords):
        raise KeyError("segment")

    with monkeypatch.context() as patch:
        patch.setattr(session.patient, method, raise_error)
        session.recompute_results()
        results = session.wait_until_idle()
    assert results.features is None
    assert "Unexpected error (KeyError: 'segment')" in results.notice
    session.recompute_results()
    assert session.wait_until_idle().features
