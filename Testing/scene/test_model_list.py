"""The model list, the merged clinical form and the comparison, on a real scene and worker."""

import numpy as np
import pytest

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.presenters import clinical_form, commands, result_text
from RadiomicsOutcomeLib.presenters.model_list import group_models, select_model
from RadiomicsOutcomeLib.presenters.panel_state import PanelState
from RadiomicsOutcomeLib.scene.volumes import declare_suv
from support import make_ball

GRID = Grid.from_spacing((30, 30, 30))
NODULE = make_ball(GRID.shape, 6, (15, 15, 15))
CT = (np.where(NODULE, 0, -850) + np.random.default_rng(0).normal(0, 30, GRID.shape)).astype(
    np.int16
)
MAYO_VALUES = {
    "age": "64",
    "ever_smoked": "yes",
    "previous_cancer": "no",
    "upper_lobe": "yes",
    "spiculation": "no",
}


@pytest.fixture
def ct_session(session):
    scene_nodes.create_volume("CT", CT, GRID)
    session.wait_until_idle()
    return session


def get_unmet_need(session, name):
    session.wait_until_idle()
    groups = group_models(session.patient, session.models).values()
    return next(entry.unmet_need for entries in groups for entry in entries if entry.name == name)


def create_input(name, unit="", levels=None):
    return {"name": name, "label": name, "unit": unit, "levels": levels, "optional": False}


def test_models_are_grouped(ct_session):
    ct_session.models["own.romodel"] = ct_session.models["mayo"] | {"group_heading": "Other"}
    groups = group_models(ct_session.patient, ct_session.models)
    names = {heading: [entry.name for entry in entries] for heading, entries in groups.items()}
    assert names["Head and neck: overall survival"][0] == "head-neck-survival"
    assert {"lung-nodule-malignancy", "brock", "mayo"} <= set(names["Lung nodule: malignancy"])
    assert list(names.values())[-1] == ["simulated-head-neck"]


def test_unmet_needs_follow_the_scene(ct_session):
    with ct_session.patient.edit_state() as state:
        state.live = False
    assert get_unmet_need(ct_session, "ang-oropharynx") == ""
    assert get_unmet_need(ct_session, "simulated-head-neck") == "needs PET, GTVp, GTVn"
    scene_nodes.create_segmentation(GRID, {"GTVp": NODULE})
    pet = scene_nodes.create_volume("PET", 8 * NODULE.astype(np.float32), GRID)
    assert get_unmet_need(ct_session, "lung-ct-survival") == ""
    assert get_unmet_need(ct_session, "lung-ct-box-survival") == "needs GTVp as a box"
    assert get_unmet_need(ct_session, "simulated-head-neck") == "needs PET in SUV, GTVn"
    declare_suv(pet)
    ct_session.patient.declare_no_nodes(True)
    assert get_unmet_need(ct_session, "simulated-head-neck") == ""


def test_values_outlive_the_model_but_not_the_patient(ct_session):
    scene_nodes.create_segmentation(GRID, {"GTVp": NODULE})
    with ct_session.patient.edit_state() as state:
        state.model, state.compared, state.values = "brock", ["mayo"], dict(MAYO_VALUES)
    results = ct_session.wait_until_idle()
    mayo_risk = results.compared_risks["mayo"]
    summary = result_text.format_risk_summary(results, ct_session.models, state)
    assert "Enter 5 values" in summary
    assert f"<b>{mayo_risk['card']['probabilities'][0][1]}</b>" in summary
    assert "Enter 5 clinical values</a>: Sex" in result_text.format_headline(results)[0]

    with ct_session.patient.edit_state() as state:
        select_model(state, "mayo")
    assert state.compared == ["brock"]
    assert ct_session.wait_until_idle().risk["score"] == mayo_risk["score"]
    ct_session.patient.assign_image("CT", scene_nodes.create_volume("Next CT", CT, GRID))
    assert ct_session.patient.state.values == {}


def test_clinical_model_needs_no_region(ct_session, tmp_path):
    with ct_session.patient.edit_state() as state:
        state.model = "ang-oropharynx"
        state.values = {"HPV": "negative", "pack_years": "30", "T": "t2", "N": "n1"}
    assert ct_session.wait_until_idle().risk["group"] == "high"
    ct_session.queue_command(commands.export_results(ct_session, str(tmp_path / "p.html"), True))
    ct_session.wait_until_idle()
    assert ct_session.error_message == ""
    assert "54%" in (tmp_path / "p.html").read_text("utf-8")
    scene_nodes.create_segmentation(GRID, {"GTVp": NODULE})
    results = ct_session.wait_until_idle()
    assert (results.notice, results.features["regions"]["CT.GTVp"]["kind"]) == ("", "contour")


def test_value_is_shared_only_between_compatible_units():
    years, months, unitless = (create_input("age", unit) for unit in ("years", "months", ""))
    state = PanelState()
    clinical_form.set_clinical_value(state, unitless, " 61 ")
    clinical_form.record_value_units(state, [years])
    assert clinical_form.get_clinical_value(state, months) == ""
    clinical_form.set_clinical_value(state, months, "700")
    actual = [clinical_form.get_clinical_value(state, item) for item in (years, months, unitless)]
    assert actual == ["61", "700", "61"]


def test_merged_form_unites_levels_and_separates_units():
    first = [create_input("N", levels=["n0", "n2", "unknown"]), create_input("size", "mm")]
    second = [create_input("size", "cm"), create_input("N", levels=["n0", "n2a"])]
    merged = clinical_form.merge_clinical_inputs(
        {"clinical_inputs": inputs} for inputs in (first, second)
    )
    assert list(map(clinical_form.format_field_label, merged)) == ["N", "size (mm)", "size (cm)"]
    assert merged[0]["levels"] == ["n0", "n2", "n2a", "unknown"]
    assert first[0]["levels"] == ["n0", "n2", "unknown"]
    assert clinical_form.list_level_items(["n0"], "n2a")[-1] == ("n2a", "N2a")
