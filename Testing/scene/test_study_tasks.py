"""Comparing, recalibrating, stacking, ensembles and reruns in the Study tab, with a real worker."""

import csv
import json
from pathlib import Path

import pytest

from radiomics_outcome.core.errors import InputError
from RadiomicsOutcomeLib.presenters.study import StudyPresenter
from RadiomicsOutcomeLib.presenters.study_form import get_visible_rows, list_combo_box_items
from support import simulate_survival_columns, write_table

OUTCOME = {"time": "days", "time_unit": "days", "status": "died"}


def write_centre(directory, name, seed):
    columns = simulate_survival_columns(60, 0, seed=seed)
    columns["original_glcm_Id"] = columns.pop("signal")
    columns |= {"years": [40 + index for index in range(60)], "alive": 1 - columns["died"]}
    return str(write_table(directory / f"{name}.csv", columns))


def update_settings(study, /, **changes):
    for name, value in changes.items():
        study.update_settings(**{name: value})
    study.session.wait_until_idle()


def run_task(study, path, /, **changes):
    update_settings(study, **changes)
    study.session.queue_command(study.run_task(str(path)))
    study.session.wait_until_idle()
    assert study.result, study.session.error_message
    return study.result


def read_metrics(result):
    return json.loads((result.report_directory / "metrics.json").read_text("utf-8"))


def read_rows(path):
    return list(csv.DictReader(Path(path).read_text("utf-8-sig").splitlines()))


@pytest.fixture
def recipe(tmp_path):
    (path := tmp_path / "fast.yaml").write_text("learner: cox\npenalty: 1\nrepeats: 1")
    return str(path)


@pytest.fixture
def study(session, recipe, tmp_path):
    study = StudyPresenter(session)
    update_settings(study, features=write_centre(tmp_path, "north", 0), recipe=recipe, **OUTCOME)
    return study


def test_event_value_is_required_only_if_ambiguous(study):
    assert study.missing_input == ""
    assert list_combo_box_items(study)["event_value"][""] == "default: 1"
    update_settings(study, status="alive")
    assert study.missing_input == "Choose the value that means the event."


def test_renaming_keeps_event_coding_check(study, tmp_path):
    update_settings(study, rename="outcome=alive", status="outcome")
    study.session.queue_command(study.run_task(str(tmp_path / "m.romodel")))
    study.session.wait_until_idle()
    assert "may mean no event" in study.session.error_message


def test_filter_and_rename_keep_other_choices(study):
    update_settings(study, inputs=["years"], filters="years >= 50; years < 90")
    assert (study.tables["patient_count"], study.settings.inputs) == (40, ["years"])
    update_settings(study, filters="", rename="age=years")
    assert (study.settings.inputs, study.settings.time) == ([], "days")
    assert "no column years" in study.session.error_message
    update_settings(study, rename="age")
    assert study.session.error_message == "‘Rename’ has 'age'; write each item like NEW=OLD."


def test_training_reruns_from_cli_and_tab(study, run, tmp_path):
    options = {"rename": "age=years", "filters": "age >= 45", "inputs": ["age"], "risk_groups": "3"}
    result = run_task(study, tmp_path / "m.romodel", **options, predictions="csv")
    assert len(read_metrics(result)["risk_groups"]) == 3
    assert len(read_rows(tmp_path / "m-predictions.csv")) == 55
    assert "numbers are identical" in run("rerun", result.report_directory)

    moved_path = (tmp_path / "north.csv").rename(tmp_path / "moved.csv")
    configuration = str(result.report_directory / "rerun.json")
    changes = {"task": "rerun", "study": configuration, "moved_files": f"features={moved_path}"}
    rerun = run_task(study, tmp_path / "again.romodel", **changes)
    assert study.result_html.startswith("<b>The numbers are identical")
    assert read_metrics(rerun) == read_metrics(result)


def test_recipe_comparison_and_its_rerun(study, recipe, tmp_path):
    update_settings(study, task="compare_recipes", recipes=[recipe], inputs=["years"])
    assert study.missing_input == "Choose at least two recipes."
    (other := tmp_path / "clinical.yaml").write_text("learner: cox\npenalty: 1\nuse: clinical")
    result = run_task(study, tmp_path / "c.study", recipes=[recipe, str(other)], reference=recipe)
    (difference,) = read_metrics(result)["differences"]
    assert (difference["name"], difference["reference"]) == ("clinical", "fast")
    assert f"fast: C-index {read_metrics(result)['c_index']['value']:.3f}" in study.result_html
    configuration = str(result.report_directory / "rerun.json")
    rerun = run_task(study, tmp_path / "again.romodel", task="rerun", study=configuration)
    assert rerun.output_names == ["again-report"]


def test_frozen_models_are_compared_averaged_and_recalibrated(study, logic, tmp_path):
    models = [
        run_task(study, tmp_path / f"{name}.romodel", inputs=inputs).model_path
        for name, inputs in {"a": [], "b": ["years"]}.items()
    ]
    ensemble = run_task(study, tmp_path / "e.romodel", task="ensemble", models=models).model_path
    assert get_visible_rows(study) == {"Task", "Models"}
    external_path = write_centre(tmp_path, "south", 1)
    update_settings(study, task="compare_models", features=external_path)
    result = run_task(study, tmp_path / "c.study", **OUTCOME)
    assert list(read_metrics(result)["results"]) == ["a", "b"]

    update_settings(study, task="validate", model=ensemble, risk_groups="probabilities")
    assert study.missing_input == "Choose the thresholds of the risk groups."
    changes = {"group_thresholds": "0.2, 0.5 @365", "recalibration": "slope"}
    result = run_task(study, tmp_path / "local.romodel", **changes)
    assert "recalibration" in read_metrics(result)
    assert read_metrics(result) == logic.validate(
        ensemble,
        features=external_path,
        time="days",
        event="died",
        riskGroups="probabilities=0.2,0.5@365",
        recalibrateSlope=True,
    )


def test_patient_column_groups_rows(study, tmp_path):
    columns = simulate_survival_columns(60, 0) | {"person": [f"x{n // 2}" for n in range(60)]}
    columns["original_glcm_Id"] = columns.pop("signal")
    update_settings(study, features=str(write_table(tmp_path / "lesions.csv", columns)))
    assert {"id", "person"} < list_combo_box_items(study)["patient_column"].keys()
    run_task(study, tmp_path / "m.romodel", **OUTCOME, patient_column="person", predictions="csv")
    fold_by_id = {row["id"]: row["fold"] for row in read_rows(tmp_path / "m-predictions.csv")}
    folds = [fold_by_id[row_id] for row_id in columns["id"]]
    assert folds[::2] == folds[1::2]


def test_stacking_matches_console(study, logic, tmp_path):
    tables = {"north": study.settings.features, "south": write_centre(tmp_path, "south", 1)}
    for path in tables.values():
        update_settings(study, task="stack", centres=study.settings.add_centre(path))
    with pytest.raises(InputError, match="Another centre is named north"):
        study.rename_centre("south", "north")
    changes = {"id_prefix": "centre", "rename": "age=years", "filters": "age >= 50"}
    result = run_task(study, tmp_path / "all.csv", **changes)
    options = {"prefixIds": True, "rename": {"age": "years"}, "filters": ["age >= 50"]}
    logic.stackTables(tables, tmp_path / "same.csv", **options)
    assert read_rows(result.table_path) == read_rows(tmp_path / "same.csv")
    study.train_on_table(result.table_path)
    study.session.wait_until_idle()
    assert study.columns["centre"]["values"] == {"north": 50, "south": 50}


def test_scene_keeps_settings(study, scene, tmp_path):
    update_settings(study, inputs=["years"], risk_groups="4")
    expected = study.settings
    scene.Commit(path := str(tmp_path / "scene.mrml"))
    scene.Clear(False)
    assert (study.settings, study.tables) == (type(expected)(), None)

    moved_path = (tmp_path / "north.csv").rename(tmp_path / "moved.csv")
    scene.SetURL(path)
    scene.Connect()
    study.follow_scene()
    study.session.wait_until_idle()
    assert study.settings == expected
    assert "north.csv has been moved or deleted" in study.missing_input
    study.select_file("features", str(moved_path))
    study.session.wait_until_idle()
    assert (study.missing_input, study.settings.inputs) == ("", ["years"])
