"""Runs inside Slicer: runs the selected scenarios in order, each from an empty scene."""

import json
import sys
import traceback
from importlib import import_module
from pathlib import Path

import dicom_scenarios
import driver as ui
import scenarios
import slicer
import study_scenarios
import workflow_scenarios
from helpers import PROFILE, ScenarioSkipped


def verify_saved_scenes():
    """Reopen, in a new Slicer process, the scenes that the scenarios saved."""
    scenarios.verify_reopened_sample()
    outcomes = json.loads((PROFILE / "outcomes.json").read_text())
    if outcomes["scenario_clinician_workflow"][0] != "skipped":
        workflow_scenarios.verify_reopened_clinical_scene()


def collect_scenarios():
    """Return the scenarios by name. Later ones read files that earlier ones write."""
    modules = [scenarios, dicom_scenarios, study_scenarios, workflow_scenarios]
    paths = sorted(Path(__file__).parent.glob("*_scenarios.py"))
    modules += [import_module(path.stem) for path in paths]
    return {
        name: function
        for module in modules
        for name, function in vars(module).items()
        if name.startswith("scenario_")
    }


def run_scenario(scenario):
    slicer.mrmlScene.Clear()
    ui.open_module()
    ui.wait_until_idle()
    ui.find_widget("sections").verticalScrollBar().value = 0
    scenario()
    assert slicer.util.mainWindow().width <= ui.SCREEN_SIZE[0], (
        "the window is wider than the screen"
    )


def run_all():
    """Write each scenario's outcome and details to outcomes.json."""
    # An exception in a slot or an observer does not propagate; it only reaches sys.excepthook.
    unhandled_errors = []
    sys.excepthook = lambda *error: unhandled_errors.append(
        "".join(traceback.format_exception(*error))
    )
    selected_names = json.loads((PROFILE / "selected.json").read_text())
    outcomes = {}
    for index, (name, scenario) in enumerate(collect_scenarios().items()):
        # The first scenario installs the packages that the others need.
        if index > 0 and name not in selected_names:
            continue
        try:
            run_scenario(scenario)
            outcomes[name] = ["failed", unhandled_errors[0]] if unhandled_errors else ["passed", ""]
        except ScenarioSkipped as reason:
            outcomes[name] = ["skipped", str(reason)]
        except Exception:
            outcomes[name] = ["failed", "".join([*unhandled_errors[:1], traceback.format_exc()])]
            ui.save_screenshot(f"failed-{name}")
        unhandled_errors.clear()
        (PROFILE / "outcomes.json").write_text(json.dumps(outcomes))
