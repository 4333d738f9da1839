"""The panel in desktop Slicer, installed from its archive into an empty profile."""

import json
import re
from pathlib import Path

import pytest

from desktop.launch import SLICER, run_in_slicer

SCENARIOS = [
    name
    for path in sorted(Path(__file__).parent.glob("*scenarios.py"))
    for name in re.findall(r"^def scenario_(\w+)", path.read_text("utf-8"), re.M)
]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    if not SLICER:
        pytest.skip("desktop Slicer is neither on PATH nor in SLICER_EXECUTABLE")
    profile = tmp_path_factory.mktemp("profile")
    run_in_slicer("installer.install_extension", profile)
    return profile


def run_with_extension(function, profile):
    module_paths = json.loads((profile / "module-paths.json").read_text())
    return run_in_slicer(function, profile, "--additional-module-paths", *module_paths)


@pytest.fixture(scope="module")
def outcomes(profile, request):
    selected_names = [
        f"scenario_{item.callspec.params['scenario']}"
        for item in request.session.items
        if item.originalname == "test_scenario"
    ]
    (profile / "selected.json").write_text(json.dumps(selected_names))
    run_with_extension("runner.run_all", profile)
    return json.loads((profile / "outcomes.json").read_text())


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_scenario(outcomes, scenario):
    outcome, details = outcomes[f"scenario_{scenario}"]
    if outcome == "skipped":
        pytest.skip(details)
    assert outcome == "passed", details


def test_saved_scenes_reopen_after_restart(outcomes, profile):
    assert "Traceback" not in run_with_extension("runner.verify_saved_scenes", profile)
