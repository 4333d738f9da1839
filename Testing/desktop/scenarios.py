"""Runs inside Slicer: the main scenarios. Each starts from an empty scene, in this order."""

import importlib.util
import json
import os
import re
from pathlib import Path

import driver as ui
import numpy as np
import qt
import slicer
from helpers import (
    COMPILATION_TIMEOUT_SECONDS,
    PROFILE,
    ROOT,
    get_legend,
    get_lung_paths,
    get_region_centre,
    get_table_rows,
    open_lung_patient,
    read_rows,
    run_cli,
    use_external_python,
)

VOLUME_FEATURE = "CT.GTVp.original_shape_VoxelVolume"


def scenario_install_packages_with_consent():
    assert Path(slicer.modules.radiomicsoutcome.path).is_relative_to(PROFILE)
    assert "no patient data ever leaves" in ui.get_text("setupText")
    assert not ui.find_widget("apply").visible
    assert not (PROFILE / "home").exists()
    ui.save_screenshot("setup")
    ui.find_widget("install").click()
    ui.process_events(1)
    ui.save_screenshot("installing")
    session, install_button = ui.get_session(), ui.find_widget("install")
    ui.wait_until(lambda: session.worker.environment.is_ready or install_button.visible, 900)
    results = ui.wait_until_idle(COMPILATION_TIMEOUT_SECONDS)
    assert ui.find_widget("apply").visible, ui.get_text("setupText")
    assert results.notice == "Load a scan and choose it under Images."
    assert importlib.util.find_spec("numba") is None
    ui.save_screenshot("empty")


def scenario_panel_and_console_match_cli():
    image_path, mask_path = get_lung_paths()
    case_options = ("--image", f"CT={image_path}", "--region", f"GTVp={mask_path}")
    run_cli("predict", *case_options, "--model", "lung-ct-survival", "--out", "risk.csv")
    run_cli("extract", *case_options, "--protocol", "ct", "--out", "features.csv")
    (risk,), (features,) = read_rows("risk.csv"), read_rows("features.csv")
    features = {name: float(cell) for name, cell in features.items() if name != "id"}

    volume, segmentation = open_lung_patient()
    ui.click_button("live")
    ui.select_node("imageCT", volume)
    ui.trigger_action("sourceGTVp", segmentation.GetSegmentation().GetNthSegment(0).GetName())
    assert ui.select_item("model", "lung-ct-survival").risk is None
    panel_results = ui.click_button("apply")
    ui.save_screenshot("lung")

    from RadiomicsOutcome import RadiomicsOutcomeLogic

    logic = RadiomicsOutcomeLogic()
    for actual in (panel_results.risk, logic.predict(volume, segmentation, "lung-ct-survival")):
        assert abs(actual["score"] - float(risk["score"])) < 1e-12
        assert actual["group"] == risk["group"]
    for actual in (panel_results.features, logic.extract(volume, segmentation, "ct")):
        assert actual["features"].keys() == features.keys()
        np.testing.assert_allclose(
            list(actual["features"].values()), list(features.values()), rtol=1e-11
        )
    group = f"{risk['group'].capitalize()}er-risk half"
    is_borderline = panel_results.risk["borderline"] or panel_results.stability["group_changes"]
    assert ui.get_text("headline").strip().startswith(panel_results.risk["card"]["headline"])
    assert ("Borderline" if is_borderline else group) in ui.get_text("headline")
    assert f"{float(risk['score']):+.3f}" in ui.get_text("riskDetails")
    assert (group if is_borderline else f"{group} (this patient)") in get_legend()
    assert ["★ CT volume", f"{features[VOLUME_FEATURE]:.0f}", "mm³"] in get_table_rows()


def scenario_sample_patient_is_fused_and_scored():
    results = ui.click_button("sample")
    composite = ui.get_axial_composite_node()
    images = ui.get_session().patient.images
    assert composite.GetBackgroundVolumeID() == images["CT"].GetID()
    assert composite.GetForegroundVolumeID() == images["PET"].GetID()
    assert "(simulated)" in ui.get_text("headline")
    assert "simulated" in results.risk["plot"]["title"]
    assert len(get_table_rows()) == 2 * 851
    ui.save_screenshot("overview")
    ui.find_widget("headline").linkActivated("details")
    assert "grows, shrinks or shifts" in ui.get_text("riskDetails")
    ui.save_screenshot("result")
    ui.click_button("showCard")
    assert "Volume alone" in ui.get_text("modelCard")
    ui.scroll_to_widget("modelCard")
    ui.save_screenshot("card")
    ui.click_button("showCard")


def scenario_risk_updates_on_paint_and_undo():
    before = ui.click_button("sample").risk
    gtvn_volume = before["features"]["CT.GTVn.original_shape_VoxelVolume"]
    ui.click_button("drawGTVp")
    ui.scroll_to_widget("drawGTVp")
    centre = get_region_centre("GTVp")
    after = ui.drag_mouse(
        centre, centre + np.array([-15, -20, 0]), centre + np.array([-27, -36, 0])
    ).risk
    assert after["features"][VOLUME_FEATURE] > before["features"][VOLUME_FEATURE]
    assert after["features"]["CT.GTVn.original_shape_VoxelVolume"] == gtvn_volume
    assert after["score"] != before["score"]
    assert f"{after['score']:+.3f}" in ui.get_text("riskDetails")
    ui.save_screenshot("drawing")
    ui.find_widget("editor").undo()
    assert ui.wait_until_idle().risk["score"] == before["score"]
    ui.click_button("drawGTVp")
    assert not ui.find_widget("editor").visible


def scenario_single_slice_contour_is_not_scored():
    ui.click_button("sample")
    centre = get_region_centre("GTVp")
    slicer.mrmlScene.RemoveNode(ui.get_session().patient.get_node("GTVp"))
    assert ui.select_item("model", "lung-ct-survival").notice.startswith("Draw GTVp")
    ui.click_button("drawGTVp")
    results = ui.drag_mouse(centre, centre + np.array([8, 5, 0]))
    segment = ui.get_session().patient.get_node("GTVp").GetSegmentation().GetNthSegment(0)
    assert (segment.GetName(), round(255 * segment.GetColor()[1])) == ("GTVp", 0x4F)
    assert "needs it in 3D" in ui.get_text("headline")
    assert results.features["features"][VOLUME_FEATURE] > 0
    ui.save_screenshot("one-slice")


def scenario_place_and_contour_box_region():
    true_volume = ui.click_button("sample").risk["features"][VOLUME_FEATURE]
    centre = get_region_centre("GTVp")
    ui.select_item("model", "lung-ct-survival")
    ui.trigger_action("sourceGTVp", "New box region")
    ui.click_in_slice(centre + np.array([19, 19, 0]), centre - np.array([19, 19, 0]))
    assert "this is a box" in ui.get_text("headline")
    assert ui.select_item("model", "lung-ct-box-survival").risk
    ui.save_screenshot("box")
    contoured = ui.click_button("contourGTVp")
    assert 0.7 < contoured.features["features"][VOLUME_FEATURE] / true_volume < 1.3
    assert "this is a contour" in ui.get_text("headline")
    ui.trigger_action("sourceGTVp", "GTVp box")
    assert ui.click_button("flattenGTVp").features["regions"]["CT.GTVp"]["on_one_slice"]


def scenario_no_nodes_rings_and_unions():
    ui.click_button("sample")
    assert "GTVn has not been drawn" in ui.trigger_action("sourceGTVn", "Not drawn yet").notice
    assert ui.trigger_action("sourceGTVn", "No nodes (N0)").risk
    ui.trigger_action("sourceGTVn", "GTVn (suggested)")
    ui.select_item("model", "")
    ui.trigger_action("derived", "Ring around GTVp", "5 mm")
    ui.trigger_action("derived", "Union of GTVp and GTVn")
    ui.type_text("search", "ct voxelvolume")
    ((_, gtvp, gtvn, ring, union, _),) = get_table_rows()
    assert abs(float(union) - float(gtvp) - float(gtvn)) < 10
    assert float(ring) > float(gtvp)
    ui.type_text("search", "")
    ui.save_screenshot("rings")


def scenario_clinical_form_and_model_comparison():
    ui.click_button("sample")
    assert "needs a value for HPV, age" in ui.select_item("model", "oropharynx-survival").notice
    ui.save_screenshot("form")
    ui.select_item("value HPV", "negative")
    assert "not a number" in ui.type_text("value age", "sixty").notice
    assert "Outside the training range" in ui.type_text("value age", "104").risk["warnings"][0]
    results = ui.type_text("value age", "66")
    assert "log-rank p" in results.risk["plot"]["title"]
    models = ui.get_session().models
    ui.trigger_action("compare", models["lung-ct-survival"]["title"])
    box_label = f"{models['lung-ct-box-survival']['title']} — needs GTVp as a box"
    assert len(ui.trigger_action("compare", box_label).compared_risks) == 2
    ui.find_widget("headline").linkActivated("details")
    assert "Other models" in ui.get_text("riskDetails")
    ui.save_screenshot("compare")


def scenario_table_tooltips():
    ui.click_button("sample")
    ui.trigger_action("sourceGTVn", "No nodes (N0)")
    ui.type_text("search", "ct original_glcm_contrast")
    table = ui.get_view_widget("vtkMRMLTableViewNode").tableView()
    for column, expected in (
        (0, "Mean squared difference"),
        (2, "because the patient has no such region"),
    ):
        position = table.visualRect(table.model().index(0, column)).center()
        event = qt.QHelpEvent(qt.QEvent.ToolTip, position, table.viewport().mapToGlobal(position))
        slicer.app.sendEvent(table.viewport(), event)
        assert expected in qt.QToolTip.text()
    qt.QToolTip.hideText()
    ui.type_text("search", "")


def scenario_open_binary_model_file():
    run_cli("demo", "--patients", "60", "--out", "demo")
    (PROFILE / "logistic.yaml").write_text("learner: logistic\nrepeats: 1")
    run_cli(
        *("train", "--features", "demo/features.csv", "--clinical", "demo/cohort.csv"),
        *("--label", "simulated_death", "--recipe", "logistic.yaml"),
        *("--out", "simulated-binary.romodel"),
    )
    ui.click_button("sample")
    results = ui.click_and_select_file("openModel", PROFILE / "simulated-binary.romodel")
    assert list(results.risk["probabilities"]) == ["event_probability"]
    assert get_legend() == ["No event", "Event", "This patient"]
    ui.save_screenshot("binary-model")
    (PROFILE / "broken.romodel").write_text("not a model")
    ui.click_and_select_file("openModel", PROFILE / "broken.romodel")
    assert "is not a model file" in ui.get_text("message")
    ui.save_screenshot("error-message")


def scenario_train_cancel_and_use_model():
    ui.click_button("sample")
    ui.show_tab("Study")
    try:
        ui.save_screenshot("study-empty")
        ui.click_and_select_file("study features", PROFILE / "demo" / "features.csv")
        ui.click_and_select_file("study clinical", PROFILE / "demo" / "cohort.csv")
        assert ui.find_widget("studyCohort").text == "60 patients, 442 radiomic features."
        outcome = {"time": "simulated_days", "time_unit": "days", "status": "simulated_death"}
        for name, value in outcome.items():
            assert not ui.find_widget("train").enabled
            ui.select_item(f"study {name}", value)
        (PROFILE / "slow.yaml").write_text("learner: cox\npermutations: 9999")
        ui.click_and_select_file("openRecipe", PROFILE / "slow.yaml")
        ui.answer_file_dialogs(PROFILE / "simulated-study.romodel")
        ui.find_widget("train").click()
        ui.wait_until(
            lambda: ui.find_widget("cancel").visible and ui.find_widget("progress").value > 0
        )
        ui.save_screenshot("study-training")
        ui.click_button("cancel")
        assert not list(PROFILE.glob("simulated-study*"))
        ui.select_item("study recipe", "cox")
        ui.click_and_select_file("train", PROFILE / "simulated-study.romodel")
        expected = json.loads((PROFILE / "demo" / "report" / "metrics.json").read_text())
        assert f"C-index {expected['c_index']['value']:.3f}" in ui.get_text("studyResult")
        assert get_legend() == ["Lower-risk half", "Higher-risk half"]
        ui.save_screenshot("study")
        (risk,) = read_rows("demo/risk.csv")
        assert abs(ui.click_button("useModel").risk["score"] - float(risk["score"])) < 1e-9
        assert ui.find_widget("headline").visible
        assert len(get_legend()) == 3
    finally:
        ui.show_tab("Patient")


def scenario_export_report_and_features():
    features = ui.click_button("sample").features["features"]
    ui.scroll_to_widget("exportReport")
    ui.click_and_select_file("exportFeatures", PROFILE / "exported.csv")
    (row,) = read_rows("exported.csv")
    assert {name: float(row[name]) if row[name] else None for name in features} == features
    report_path = Path(os.environ["SCREENSHOTS"]) / "simulated-patient.html"
    report_path.unlink(missing_ok=True)
    ui.click_and_select_file("exportReport", report_path)
    assert "research use only" in report_path.read_text("utf-8")
    assert ui.get_text("message") == "Saved simulated-patient.html."


def scenario_save_and_reload_scene():
    ui.click_button("sample")
    score = ui.trigger_action("derived", "Ring around GTVp", "3 mm").risk["score"]
    assert slicer.util.saveScene(str(PROFILE / "scene.mrb"))
    slicer.mrmlScene.Clear()
    assert ui.wait_until_idle().risk is None
    assert not get_table_rows()
    slicer.util.loadScene(str(PROFILE / "scene.mrb"))
    assert ui.wait_until_idle().risk["score"] == score
    assert len(get_table_rows()[0]) == 5
    assert len(get_legend()) == 3
    (PROFILE / "score.json").write_text(json.dumps(score))


def scenario_unassigned_volume_warning():
    ui.click_button("sample")
    other = slicer.util.addVolumeFromArray(np.full((20, 20, 20), -1000, np.int16), name="Next CT")
    slicer.util.setSliceViewerLayers(background=other)
    ui.wait_until_idle()
    assert "Next CT" in ui.get_text("headline")
    ui.save_screenshot("unassigned-volume")
    ui.find_widget("headline").linkActivated("switch")
    assert ui.wait_until_idle().risk is None
    assert ui.get_session().patient.images == {"CT": other}
    assert not get_table_rows()


def scenario_sample_data_entry():
    slicer.util.selectModule("SampleData")
    ui.process_events()
    ui.find_widget("SimulatedHeadNeckPETCTPushButton").click()
    assert ui.wait_until_idle().risk
    assert "(simulated)" in ui.get_text("headline")
    slicer.util.selectModule("SampleData")
    ui.find_widget("SimulatedChestCTPushButton").click()
    assert ui.wait_until_idle().notice.startswith("Draw GTVp")
    assert ui.get_session().patient.reference_image.GetName() == "Simulated chest CT"


def scenario_edit_and_save_protocol():
    ui.click_button("sample")
    ui.select_item("model", "")
    ui.select_item("protocol", "ct")
    before = ui.click_button("editProtocol").features["regions"]["CT.GTVp"]["grey_levels"]
    assert f"CT GTVp {before}" in ui.get_text("greyLevels")
    after = ui.submit_text("protocol bin_size", "5").features["regions"]["CT.GTVp"]["grey_levels"]
    assert after > 3 * before
    assert f"CT GTVp {after}" in ui.get_text("greyLevels")
    ui.submit_text("protocol spacing", "two")
    assert "not a list of numbers" in ui.get_text("message")
    assert ui.find_widget("protocol spacing").text == "1 1 1"
    ui.trigger_action("protocol image_types", "LoG")
    edited = ui.trigger_action("protocol families", "gldzm").features["features"]
    assert "CT.GTVp.log-sigma-3-0-mm-3D_gldzm_ZoneDistanceEntropy" in edited
    ui.scroll_to_widget("saveProtocol")
    ui.save_screenshot("editor")
    ui.click_and_select_file("saveProtocol", PROFILE / "edited.yaml")
    assert ui.click_button("editProtocol").features["features"].keys() != edited.keys()
    reopened = ui.click_and_select_file("openProtocol", PROFILE / "edited.yaml")
    assert reopened.features["features"] == edited


def scenario_show_and_hide_feature_map():
    ui.click_button("sample")
    ui.type_text("search", "ct original_glcm_contrast")
    ui.click_button("map")
    composite = ui.get_axial_composite_node()
    overlay = slicer.mrmlScene.GetNodeByID(composite.GetForegroundVolumeID())
    assert "glcm_Contrast" in overlay.GetName()
    patient = ui.get_session().patient
    region = patient.get_node("GTVp"), patient.get_segment_ids("GTVp")[0], overlay
    inside = slicer.util.arrayFromSegmentBinaryLabelmap(*region) > 0
    np.testing.assert_array_equal(np.isfinite(slicer.util.arrayFromVolume(overlay)), inside)
    ui.save_screenshot("map")
    ui.click_button("map")
    assert composite.GetForegroundVolumeID() == ui.get_session().patient.images["PET"].GetID()
    ui.type_text("search", "")


def scenario_console_documentation_examples():
    slicer.util.selectModule("Data")
    os.chdir(PROFILE)
    examples = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "console.md").read_text("utf-8"), re.S
    )
    assert len(examples) >= 4
    namespace = {}
    for example in examples:
        exec(example, namespace)
    assert namespace["risk"]["group"] in ("low", "high")
    assert 0.5 < namespace["figures"]["c_index"]["value"] < 1


def scenario_module_self_test():
    from RadiomicsOutcome import RadiomicsOutcomeTest

    RadiomicsOutcomeTest().runTest()
    assert ui.get_session().worker.is_running


def scenario_external_python_enables_pyradiomics():
    with use_external_python():
        ui.click_button("sample")
        ui.select_item("model", "")
        (PROFILE / "params.yaml").write_text("setting: {binWidth: 0.5}\nfeatureClass: {glrlm: }")
        builtin = ui.click_and_select_file("openProtocol", PROFILE / "params.yaml").features[
            "features"
        ]
        reference = ui.select_item("engine", "pyradiomics").features["features"]
        assert len(builtin) == 4 * 16
        assert builtin != reference
        np.testing.assert_allclose(list(reference.values()), list(builtin.values()), rtol=1e-6)
        ui.save_screenshot("features-only")


def scenario_dark_theme_contrast():
    slicer.app.settingsDialog().findChild("QComboBox", "StyleComboBox").currentText = "Dark Slicer"
    ui.click_button("sample")
    ui.find_widget("headline").linkActivated("details")
    assert slicer.app.palette().color(qt.QPalette.Window).lightness() < 100
    assert ui.find_widget("headline").palette.color(qt.QPalette.WindowText).name() == "#ffffff"
    plot = ui.get_view_widget("vtkMRMLPlotViewNode").plotView()
    assert plot.grab().toImage().pixelColor(2, 2).lightness() < 100
    ui.save_screenshot("dark")
    ui.trigger_action("sourceGTVn", "Not drawn yet")
    ui.click_button("drawGTVp")
    ui.scroll_to_widget("drawGTVp")
    assert ui.find_widget("headline").palette.color(qt.QPalette.WindowText).lightness() > 150
    ui.save_screenshot("dark-drawing")
    ui.click_button("drawGTVp")
    ui.select_item("model", "")
    ui.click_button("editProtocol")
    ui.type_text("search", "pet original_firstorder_mean")
    ui.click_button("map")
    ui.scroll_to_widget("saveProtocol")
    ui.save_screenshot("dark-editor")
    ui.type_text("search", "")


def verify_reopened_sample():
    slicer.util.loadScene(str(PROFILE / "scene.mrb"))
    ui.process_events(0.5)
    assert slicer.app.layoutManager().sliceWidget("Red").visible
    ui.open_module()
    assert ui.wait_until_idle().risk["score"] == json.loads((PROFILE / "score.json").read_text())
    assert len(get_legend()) == 3
    ui.save_screenshot("reopened")
