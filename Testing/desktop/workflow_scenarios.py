"""Runs inside Slicer: the clinician's and the researcher's end-to-end workflows from the manual."""

import json
import os
import shutil
from pathlib import Path

import driver as ui
import numpy as np
import slicer
from helpers import PROFILE, get_legend, read_rows

import simulated_dicom as dicom

_WHEEL_UP = 4


def paint_slices(corners, slice_offsets):
    """Paint one stroke through `corners`, the CT's (row, column), on each of `slice_offsets`."""
    points = [np.array([-column, -row, 0.0]) for row, column in corners]
    slice_node = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
    slice_node.JumpSliceByOffsetting(0, 0, slice_offsets[0])
    for offset in slice_offsets:
        assert abs(slice_node.GetSliceOffset() - offset) < 0.01
        ui.drag_mouse(*(point + np.array([0, 0, offset]) for point in points))
        ui.run_xdotool("click", _WHEEL_UP)


def get_displayed_results():
    results = ui.wait_until_idle()
    return [
        results.risk["score"],
        results.features["features"],
        ui.get_text("headline"),
        get_legend(),
    ]


def scenario_clinician_workflow():
    directory = dicom.write_head_and_neck_patient(PROFILE / "clinic")
    shutil.rmtree(directory / "rt")
    assert ui.click_and_select_file("openFolder", directory).notice.startswith("Draw GTVp")
    ui.save_screenshot("workflow-opened")
    ui.select_item("model", "simulated-head-neck")
    ui.click_button("drawGTVp")
    ui.find_widget("editor").activeEffect().setCommonParameter("BrushRelativeDiameter", 12)
    paint_slices([(24, 27), (24, 35), (32, 35), (32, 27)], (21, 24, 27, 30))
    assert "GTVn has not been drawn" in ui.get_text("headline")
    ui.save_screenshot("workflow-primary")
    ui.click_button("drawGTVn")
    paint_slices([(42, 45), (43, 47)], (24, 27))
    paint_slices([(41, 16), (42, 18)], (24, 27))
    ui.click_button("drawGTVn")
    results = ui.wait_until_idle()
    assert "percentile" in ui.get_text("headline")
    features = ui.select_item("model", "").features["features"]
    assert round(features["PET.GTVp.original_pet_SUVmax"], 4) == 4
    assert features["PET.GTVn.original_lesions_Count"] == 2
    assert ui.select_item("model", "simulated-head-neck").risk["score"] == results.risk["score"]
    ui.find_widget("headline").linkActivated("details")
    ui.save_screenshot("workflow-result")
    report_path = Path(os.environ["SCREENSHOTS"]) / "workflow-report.html"
    report_path.unlink(missing_ok=True)
    ui.click_and_select_file("exportReport", report_path)
    html = report_path.read_text("utf-8")
    assert f"{results.risk['score']:+.3f}" in html
    assert not [identifier for identifier in dicom.IDENTIFIERS if identifier in html.lower()]
    (PROFILE / "clinic.json").write_text(json.dumps(get_displayed_results()))
    assert slicer.util.saveScene(str(PROFILE / "clinic.mrb"))
    shutil.rmtree(directory)


def verify_reopened_clinical_scene():
    slicer.mrmlScene.Clear()
    slicer.util.loadScene(str(PROFILE / "clinic.mrb"))
    ui.open_module()
    assert get_displayed_results() == json.loads((PROFILE / "clinic.json").read_text())
    assert "70 kg, 350.0 MBq" in ui.find_widget("petConversion").text
    ui.save_screenshot("workflow-reopened")


def write_centre_export(name, patients):
    """Write a directory of simulated scans, and a clinical CSV with semicolons and decimal commas."""
    lines = ["Simulated follow-up;;;", "Patient;Age;Months;Status"]
    for row in patients:
        (patient_directory := PROFILE / name / row["id"]).mkdir(parents=True)
        for column, cell in row.items():
            if cell.endswith(".nrrd"):
                shutil.copy(
                    PROFILE / "demo" / cell, patient_directory / f"{column.partition(':')[2]}.nrrd"
                )
        months = f"{float(row['simulated_days']) * 12 / 365:.1f}".replace(".", ",")
        status = "Dead" if float(row["simulated_death"]) else "Alive"
        lines.append(f"{row['id']};{45 + 7 * len(lines) % 31};{months};{status}")
    (PROFILE / f"{name}-sheet.csv").write_text("\n".join(lines), "utf-8-sig")


def select_tables(name):
    ui.click_and_select_file("study features", PROFILE / f"{name}-features.csv")
    ui.click_and_select_file("study clinical", PROFILE / f"{name}-sheet.csv")
    outcome = {"time": "Months", "time_unit": "months", "status": "Status", "event_value": "dead"}
    for field, value in outcome.items():
        ui.select_item(f"study {field}", value)


def scenario_researcher_workflow():
    patients = read_rows("demo/cohort.csv")
    try:
        ui.show_tab("Cohort")
        # An earlier review may have collapsed the section.
        ui.find_widget("scan").parent().collapsed = False
        for name, centre_patients in {"north": patients[:40], "south": patients[40:]}.items():
            write_centre_export(name, centre_patients)
            ui.answer_file_dialogs(PROFILE / name, PROFILE / f"{name}.csv")
            ui.click_button("scan")
            # A missing GTVn file may mean N0 or a lost file, so the cohort file must say which.
            cohort = PROFILE / f"{name}.csv"
            cohort.write_text(cohort.read_text().replace("GTVp.nrrd,,", "GTVp.nrrd,none,"))
            ui.click_button("runCohort")
            row_count = len(read_rows(f"{name}-features.csv"))
            assert row_count == len(centre_patients), ui.get_text("message")
        ui.show_tab("Study")
        for recipe in ("liu-2021", "aerts-2014", "cox"):
            ui.select_item("study recipe", recipe)
            select_tables("north")
            if recipe == "liu-2021":
                ui.submit_text("study horizon", "24")
            ui.click_and_select_file("train", PROFILE / f"north-{recipe}.romodel")
            assert "cross-validation" in ui.get_text("studyResult"), ui.get_text("message")
            ui.save_screenshot(f"workflow-{recipe}")
        ui.select_item("study task", "validate")
        ui.select_item("study model", str(PROFILE / "north-cox.romodel"))
        select_tables("south")
        ui.click_and_select_file("train", PROFILE / "tested.romodel")
        result_text = ui.get_text("studyResult")
        assert "external validation (20 patients" in result_text, ui.get_text("message")
        ui.save_screenshot("workflow-validated")
        ui.click_button("useModel")
        ui.click_and_select_file("openFolder", PROFILE / "south" / patients[-1]["id"])
        if patients[-1]["region:GTVn"] == "none":
            ui.trigger_action("sourceGTVn", "No nodes (N0)")
        ui.click_button("isSuv")
        ui.save_screenshot("workflow-patient")
        assert ui.wait_until_idle().risk, ui.get_text("headline")
        assert "external" in ui.wait_until_idle().risk["plot"]["title"].lower()
    finally:
        ui.show_tab("Study")
        ui.select_item("study task", "train")
        ui.show_tab("Patient")
