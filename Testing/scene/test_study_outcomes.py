"""Assigning outcome values and joining time columns, in the Study tab and the console."""

import json

import numpy as np

from RadiomicsOutcomeLib.presenters.study import StudyPresenter
from RadiomicsOutcomeLib.presenters.study_form import (
    get_visible_rows,
    list_combo_box_items,
    list_value_choices,
)
from support import simulate_survival_columns, write_table


def test_tab_and_console_apply_assignments(session, logic, tmp_path):
    columns = simulate_survival_columns(60, 0)
    died, days = columns.pop("died"), columns.pop("days").astype(str)
    columns["state"] = np.where(died, ["DOD", "DOC"] * 30, "AWD")
    columns["state"][:3] = "LFU"
    columns |= {"death": np.where(died, days, "--"), "visit": np.where(died, "--", days)}
    table, model = write_table(tmp_path / "t.csv", columns), tmp_path / "m.romodel"
    study = StudyPresenter(session)
    study.update_settings(features=str(table))
    study.update_settings(time="death", time_unit="days", status="state", event_value="dod")
    session.wait_until_idle()
    session.queue_command(study.run_task(str(model)))
    session.wait_until_idle()
    assert "their meaning is not known" in session.error_message
    assert {"Values", "Censoring"} <= get_visible_rows(study)
    assert "visit" in list_combo_box_items(study)["censoring_time"]

    for choice in (("doc", "event"), ("awd", "no_event"), ("lfu", "missing")):
        assert choice in list_value_choices(study)
        study.update_settings(value_meanings=study.settings.toggle_meaning(*choice))
    study.update_settings(censoring_time="visit", recipe="cox")
    session.queue_command(study.run_task(str(model)))
    session.wait_until_idle()
    metrics = json.loads((study.result.report_directory / "metrics.json").read_text("utf-8"))
    assert metrics["events"] == died[3:].sum()
    assert metrics == logic.train(
        table,
        model,
        time="death",
        recipe="cox",
        censoringTime="visit",
        event="state",
        eventValue=["DOD", "DOC"],
        noEventValue="AWD",
        missingValue="LFU",
    )
