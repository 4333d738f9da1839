"""Runs inside Slicer: the Study tab's other tasks, published signatures and networks."""

import os
import subprocess

import driver as ui
import slicer
from helpers import PROFILE, ScenarioSkipped, get_legend, read_rows, run_cli, use_external_python

OUTCOME = {"time": "simulated_days", "time_unit": "days", "status": "simulated_death"}


def select_outcome():
    for name, value in (OUTCOME | {"event_value": "1"}).items():
        ui.select_item(f"study {name}", value)


def scenario_validate_published_signature():
    (signature_path := PROFILE / "typed.yaml").write_text(
        "learner: cox\nprotocol: ct\ncard: {simulated: true}\n"
        "weights: {CT.GTVp.original_shape_VoxelVolume: 1e-4}"
    )
    volume = ui.click_button("sample").features["features"]["CT.GTVp.original_shape_VoxelVolume"]
    assert (
        abs(ui.click_and_select_file("openModel", signature_path).risk["score"] - volume / 1e4)
        < 1e-9
    )
    assert "no reference cohort" in ui.get_text("headline")
    assert get_legend() == []
    ui.save_screenshot("typed")
    ui.show_tab("Study")
    try:
        ui.select_item("study task", "validate")
        ui.select_item("study model", str(signature_path))
        ui.click_and_select_file("study features", PROFILE / "demo" / "cohort.csv")
        select_outcome()
        ui.click_and_select_file("train", PROFILE / "typed-and-tested.romodel")
        assert "by presumed external validation (60 patients" in ui.get_text("studyResult")
        assert "training patients cannot be checked" in ui.get_text("studyResult")
        ui.save_screenshot("study-validation")
        assert ui.click_button("useModel").risk["group"]
        assert len(get_legend()) == 2
    finally:
        ui.show_tab("Study")
        ui.select_item("study task", "train")
        ui.show_tab("Patient")


def scenario_train_with_horizon_and_stability_selection():
    ui.click_button("sample")
    ui.show_tab("Study")
    advanced_section = ui.find_widget("study centre").parent().parent()
    try:
        ui.click_and_select_file("study features", PROFILE / "demo" / "features.csv")
        ui.click_and_select_file("study clinical", PROFILE / "demo" / "cohort.csv")
        (PROFILE / "stable-liu.yaml").write_text(
            "extends: liu-2021\nrepeats: 1\nfeatures: [CT.GTVp.*]\n"
            "selection: [{method: stability, keep: 30}, {method: mann-whitney}, {method: correlation}]"
        )
        ui.click_and_select_file("openRecipe", PROFILE / "stable-liu.yaml")
        select_outcome()
        assert "Choose the prediction horizon" in ui.get_text("studyResult")
        ui.submit_text("study horizon", "730")
        advanced_section.collapsed = False
        ui.select_item("study split", "CT.GTVp.original_shape_Sphericity")
        ui.save_screenshot("study-choices")
        ui.click_and_select_file("train", PROFILE / "liu.romodel")
        assert "incremental value" in ui.get_text("studyResult")
        figures = {path.stem for path in (PROFILE / "liu-report").glob("*.png")}
        assert figures > {"stability", "selection", "split-1", "nomogram"}
        assert list(ui.click_button("useModel").risk["probabilities"]) == [
            "event_probability_730_days"
        ]
    finally:
        advanced_section.collapsed = True
        ui.show_tab("Patient")


def scenario_network_prediction_and_attention_map():
    external_python, environment = os.environ["OUTSIDE_PYTHON"], slicer.util.startupEnvironment()
    script = "import importlib.util; assert importlib.util.find_spec('torch')"
    if subprocess.run([external_python, "-c", script], env=environment).returncode:
        raise ScenarioSkipped("the extra 'deep' is not installed")
    (PROFILE / "tiny-m7.yaml").write_text(
        "extends: huynh-m7\ncrop: {masks: [GTVp, GTVn], size: [20, 24, 32], spacing: 4}\n"
        "base: b0\nwidth: 0.25\nfolds: 2\nmembers: 1\nepochs: 6\nlearning_rate: 0.002"
    )
    (PROFILE / "simulated.yaml").write_text("simulated: true")
    run_cli(
        *("train", "--cohort", "demo/cohort.csv", "--label", "simulated_death"),
        *("--recipe", "tiny-m7.yaml", "--card", "simulated.yaml", "--out", "m7.romodel"),
    )
    run_cli(
        "predict", "--cohort", "demo/new-patient.csv", "--model", "m7.romodel", "--out", "m7.csv"
    )
    ui.click_button("sample")
    score = ui.click_and_select_file("openModel", PROFILE / "m7.romodel").risk["score"]
    assert abs(score - float(read_rows("m7.csv")[0]["score"])) < 1e-4
    ui.click_button("attention")
    assert "install the extra" in ui.get_text("message")
    with use_external_python():
        ui.click_button("attention")
        assert "in GTVp" in ui.get_text("message")
        composite = ui.get_axial_composite_node()
        overlay = slicer.mrmlScene.GetNodeByID(composite.GetForegroundVolumeID())
        assert overlay.GetName() == "Attention (VarGrad)"
        ui.scroll_to_widget("attention")
        ui.save_screenshot("attention")
