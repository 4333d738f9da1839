"""The Study tab's presenter, with a real worker."""

import json

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from RadiomicsOutcomeLib.presenters.study import StudyPresenter
from RadiomicsOutcomeLib.presenters.study_form import get_visible_rows, list_combo_box_items
from studies import write_discs
from support import simulate_survival_columns, write_table

OUTCOME = {"time": "days", "time_unit": "days", "status": "state"}


@pytest.fixture
def study(session, tmp_path):
    columns = simulate_survival_columns(60, 0)
    ids, signal = {"id": columns["id"]}, {"original_firstorder_Mean": columns["signal"]}
    clinical = {"days": columns["days"], "state": np.where(columns["died"], "Dead", "Alive")}
    clinical["<b>age"] = 60 + np.arange(60) % 17
    study = StudyPresenter(session)
    study.update_settings(
        recipe="cox",
        features=str(write_table(tmp_path / "features.csv", ids | signal)),
        clinical=str(write_table(tmp_path / "clinical.csv", {"id": ids["id"][:58]} | clinical)),
    )
    session.wait_until_idle()
    return study


def run_task(study, path, **changes):
    for name, value in changes.items():
        study.update_settings(**{name: value})
    study.session.queue_command(study.run_task(str(path)))
    study.session.wait_until_idle()
    return study.result


def read_metrics(result):
    return json.loads((result.report_directory / "metrics.json").read_text("utf-8"))


def test_tables_summary(study):
    assert study.cohort_text == "58 patients, 1 radiomic features; 2 not in clinical.csv."
    assert [name for name, column in study.columns.items() if column["values"]] == ["state"]
    assert study.columns["state"]["values"].keys() == {"alive", "dead"}


def test_event_and_time_unit_are_required(study, tmp_path):
    assert not run_task(study, tmp_path / "m.romodel", time="days", status="state")
    assert study.session.error_message == "Choose the unit of time."
    assert not run_task(study, tmp_path / "m.romodel", time_unit="days")
    assert study.session.error_message == "Choose the value that means the event."


def test_training_metrics_match_cli(study, run, tmp_path):
    result = run_task(
        study, tmp_path / "m.romodel", **OUTCOME, event_value="dead", inputs=["<b>age"]
    )
    run(
        *("train", "--features", "features.csv", "--clinical", "clinical.csv", "--recipe", "cox"),
        *("--time", "days", "--event", "state", "--event-value", "Dead", "--input", "<b>age"),
        *("--out", "other.romodel", "--report", "other"),
    )
    assert read_metrics(result) == json.loads((tmp_path / "other" / "metrics.json").read_text())
    assert (result.report_directory / "report.html").is_file()
    assert "Inputs: 1 radiomic features, &lt;b&gt;age." in study.result_html


def test_change_clears_result_and_outcome_is_not_input(study, tmp_path):
    assert run_task(study, tmp_path / "m.romodel", inputs=["days"], **OUTCOME, event_value="dead")
    assert study.settings.inputs == []
    study.update_settings(event_value="alive")
    assert study.result is None


def test_classifier_needs_no_time(study, tmp_path):
    result = run_task(
        study, tmp_path / "m.romodel", recipe="logistic", status="state", event_value="dead"
    )
    assert 0.5 < read_metrics(result)["auc"]["value"] < 1


def test_default_recipe_takes_either_outcome(study):
    study.update_settings(recipe=type(study.settings)().recipe, status="state")
    study.update_settings(event_value="dead")
    assert (study.settings.recipe, study.has_times, study.missing_input) == ("auto", False, "")
    study.update_settings(time="days", time_unit="days")
    assert (study.has_times, study.missing_input) == (True, "")


def test_reopened_recipe_is_reloaded(study, tmp_path):
    for estimator in ("logistic", "cox"):
        (path := tmp_path / "recipe.yaml").write_text(f"learner: {estimator}")
        study.update_settings(recipe=str(path))
        study.session.wait_until_idle()
        assert study.has_times == (estimator == "cox")


def test_classifier_with_time_requires_horizon(study, tmp_path):
    assert not run_task(
        study, tmp_path / "m.romodel", recipe="liu-2021", **OUTCOME, event_value="dead"
    )
    assert study.session.error_message == "Choose the prediction horizon."
    assert "Horizon" in get_visible_rows(study)
    result = run_task(study, tmp_path / "m.romodel", horizon="700", inputs=["<b>age"])
    assert "Compared with, but not in the model: &lt;b&gt;age." in study.result_html
    assert (read_metrics(result)["horizons"][0]["time"], result.plot["y_label"]) == (
        700,
        "Event-free (%)",
    )


def write_centre_table(directory, name, seed):
    columns = simulate_survival_columns(60, 0, seed=seed)
    columns |= {"site": [name] * 60, "original_glcm_Id": columns.pop("signal") + 5 * seed}
    return str(write_table(directory / f"{name}.csv", columns))


def test_validation_and_new_centre_match_console(study, logic, tmp_path):
    outcome = {"time": "days", "time_unit": "days", "status": "died", "event_value": "1"}
    study.update_settings(features=write_centre_table(tmp_path, "home", 0), clinical="")
    study.session.wait_until_idle()
    model = run_task(study, tmp_path / "m.romodel", **outcome, harmonise="site").model_path
    study.update_settings(
        task="validate",
        model=model,
        features=(external_path := write_centre_table(tmp_path, "away", 1)),
    )
    study.session.wait_until_idle()
    result = run_task(study, tmp_path / "copy.romodel", **outcome, split="original_glcm_Id")
    arguments = {"time": "days", "event": "died", "splits": ["original_glcm_Id"]}
    assert read_metrics(result) == logic.validate(model, features=external_path, **arguments)
    assert "external" in result.plot["title"]
    run_task(study, tmp_path / "more.romodel", task="add_centre")
    assert study.result_html == "<b>Added away, from 60 patients.</b>"
    reply = logic.addCentre(model, tmp_path / "same.romodel", features=external_path)
    assert reply["centres"] == ["away"]
    assert (tmp_path / "more.romodel").read_bytes() == (tmp_path / "same.romodel").read_bytes()
    assert logic.loadModel(tmp_path / "more.romodel")["clinical_inputs"][0]["levels"] == [
        "home",
        "away",
    ]


def test_box_error_study_matches_console(study, logic, tmp_path):
    assert not run_task(study, tmp_path / "boxes.study", task="box_errors")
    assert study.session.error_message == "Choose a cohort file."
    study.update_settings(features=str(cohort := write_discs(tmp_path, 24)), clinical="")
    study.session.wait_until_idle()
    result = run_task(
        study, tmp_path / "boxes.study", status="ill", event_value="1", box_study="quick"
    )
    assert read_metrics(result) == logic.boxErrors(cohort, label="ill", boxes=10, refits=30)
    assert (tmp_path / "boxes-report" / "coverage.png").exists()


def test_sheet_and_competing_event(study, tmp_path):
    from openpyxl import Workbook

    columns, book = simulate_survival_columns(60, 0), Workbook()
    statuses = np.where(columns["died"], ["relapse", "relapse", "death"] * 20, "well").tolist()
    for sheet in (book.active, book.create_sheet("Follow-up")):
        for row in [("id", "days", "state"), *zip(columns["id"], columns["days"], statuses)]:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    study.update_settings(clinical=str(tmp_path / "book.xlsx"))
    study.session.wait_until_idle()
    assert "Follow-up" in study.session.error_message
    study.update_settings(sheet="Follow-up")
    study.session.wait_until_idle()
    result = run_task(
        study, tmp_path / "m.romodel", **OUTCOME, event_value="relapse", competing="state=death"
    )
    assert "state=death" in list_combo_box_items(study)["competing"]
    assert result.plot["y_label"] == "Cumulative incidence (%)"


def test_errors_use_interface_spellings(study, logic, tmp_path):
    study.update_settings(
        clinical=str(write_table(tmp_path / "other.csv", {"id": ["x"], "age": [1]}))
    )
    study.session.wait_until_idle()
    assert "name the right column with ‘ID column’," in study.session.error_message
    with pytest.raises(InputError, match="name the right column with `idColumn`,"):
        logic.train(study.settings.features, clinical=tmp_path / "other.csv", label="age")


def test_non_numeric_horizon_is_refused(study, tmp_path):
    assert not run_task(study, tmp_path / "m.romodel", **OUTCOME, event_value="dead", horizon="2y")
    assert study.session.error_message == "‘Horizon’ must be a number of days, got '2y'."
