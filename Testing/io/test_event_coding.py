"""Which cells of an outcome column are events, non-events or missing, and their times."""

from pathlib import Path

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.tables.outcomes import read_outcome
from radiomics_outcome.io.tables.table import Table
from radiomics_outcome.metrics.outcome import OutcomeColumns
from radiomics_outcome.workflows.study.outcome_coding import (
    inherit_event_coding,
    resolve_event_coding,
)
from radiomics_outcome.workflows.study.tables import StudyTables


def make_table(**columns):
    cells = {name: list(map(str, values)) for name, values in columns.items()}
    return Table(
        Path("t.csv"), [f"p{row}" for row in range(len(next(iter(cells.values()))))], cells
    )


def read_labels(cells, name="status", **assignments):
    """Return a character for each cell: 1 for an event, 0 for none, and - for missing."""
    columns = OutcomeColumns.from_arguments(label=name, **assignments)
    has_outcome, outcome, _ = read_outcome(make_table(**{name: cells}), columns)
    labels = np.full(len(cells), "-")
    labels[has_outcome] = outcome.event.astype(int).astype(str)
    return "".join(labels)


@pytest.mark.parametrize(
    ("cells", "assignments", "expected"),
    [
        (["TRUE", "FALSE", "NA"], {}, "10-"),
        (["Yes", "no", "Y", "N", "1", "0.0"], {}, "101010"),
        (["1", "0"], {"event_value": True}, "10"),
        (["yes", "no", "0"], {"event_value": "No"}, "011"),
        (["+", "-", ""], {"event_value": "+"}, "10-"),
        (["A", "B", ""], {"event_value": "B"}, "01-"),
        (["A", "B", ""], {"no_event_values": "B"}, "10-"),
        (["A", "B", "[Not Available]", "[Discrepancy]"], {"event_value": "A"}, "10--"),
        (["Dead", "Alive", "Not Reported"], {"event_value": "dead"}, "10-"),
        (["Dead", "Deceased", "Living", "Alive with disease"], {"event_value": "dead"}, "1100"),
        (["0", "1", "9"], {"missing_values": 9}, "01-"),
        (["0", "1", "2"], {"event_value": [1, 2]}, "011"),
        (["0", "1", "2"], {"event_value": 1, "no_event_values": [2]}, "010"),
        (["x", "", ""], {"event_value": "x", "no_event_values": ""}, "100"),
    ],
)
def test_known_values_are_classified(cells, assignments, expected):
    assert read_labels(cells, **assignments) == expected


@pytest.mark.parametrize(
    ("cells", "assignments", "message"),
    [
        (["1", "2"], {}, "say which value is the event"),
        (["0", "1", "9"], {"event_value": 1}, r"holds 9 \(1\) beside"),
        (["0", "1", "2"], {"event_value": 2, "no_event_values": 1}, r"holds 0 \(1\) beside"),
        (["dead", "alive", "lost"], {"event_value": "dead"}, r"holds lost \(1\) beside"),
        (["relapse", "well", "alive with disease"], {"event_value": "relapse"}, "with disease"),
        (["alive", "dead", "censored"], {"event_value": "alive"}, "holds censored"),
        (["dead", "dead of disease"], {"event_value": "dead"}, "holds dead of disease"),
        (["a", "b", "c"], {"event_value": ["a", "d"]}, "is never d"),
        (["a", "b"], {"event_value": "a", "missing_values": "A"}, "two meanings"),
    ],
)
def test_unknown_values_are_refused(cells, assignments, message):
    with pytest.raises(InputError, match=message):
        read_labels(cells, **assignments)


@pytest.mark.parametrize(
    "name",
    ["alive", "IsAlive", "censored", "CNSR", "survived", "Survival", "event_free", "no_relapse"],
)
def test_inverted_column_name_requires_event_value(name):
    with pytest.raises(InputError, match="its name suggests"):
        read_labels(["1", "0"], name)
    assert read_labels(["1", "0"], name, event_value=0) == "01"


@pytest.mark.parametrize("name", ["died", "liver_metastasis", "event_disease_free_survival"])
def test_conventional_column_name_defaults_to_one(name):
    assert read_labels(["1", "0"], name) == "10"


def test_blank_statuses_do_not_leave_only_events():
    table = make_table(days=[5, 6, 7], died=["1", "", "1"])
    with pytest.raises(InputError, match="`no_event_value`"):
        read_outcome(table, OutcomeColumns.from_arguments("days", "died"))


def test_competing_value_counts_as_assigned():
    table = make_table(days=[5, 6, 7], state=[0, 1, 2])
    columns = OutcomeColumns.from_arguments("days", "state", competing="state=2")
    outcome = read_outcome(table, columns)[1]
    assert (outcome.event.tolist(), outcome.competing.tolist()) == ([0, 1, 0], [0, 0, 1])


@pytest.mark.parametrize(
    ("event_times", "other_times", "message"),
    [
        ([90] * 40, ["--"] * 40, "40 of the 40 patients without"),
        ([90] * 40, [0] * 40, "40 of the 40 patients without"),
        ([90] * 40, [""] * 30 + [400] * 10, "30 of the 40 patients without"),
        ([""] * 30 + [90] * 10, [400] * 40, "30 of the 40 patients with the"),
    ],
)
def test_times_missing_by_status_are_refused(event_times, other_times, message):
    table = make_table(days=event_times + other_times, died=[1] * 40 + [0] * 40)
    with pytest.raises(InputError, match=f"{message}.*`censoring_time`"):
        read_outcome(table, OutcomeColumns.from_arguments("days", "died"))


def test_censoring_time_is_used_only_without_event():
    table = make_table(death=[84, "--", "--", 30], visit=[50, 400, 70, "--"], died=[1, 0, 1, 0])
    columns = OutcomeColumns.from_arguments("death", "died", censoring_time="visit")
    has_outcome, outcome, _ = read_outcome(table, columns)
    assert (has_outcome.tolist(), outcome.time.tolist()) == ([1, 1, 0, 1], [84, 400, 30])


def test_time_columns_in_different_units_are_refused():
    with pytest.raises(InputError, match="one unit"):
        OutcomeColumns.from_arguments(
            "days_to_death", "died", time_unit="days", censoring_time="fu_months"
        )


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("Follow up duration (month)", "months"),
        ("survmonth", "months"),
        ("MonthsToDeath", "months"),
        ("OS (mo)", "months"),
        ("OS_m", "months"),
        ("survyear", "years"),
        ("FU_yrs", "years"),
        ("PFS [wk]", "weeks"),
    ],
)
def test_time_unit_in_heading_must_be_stated(heading, unit):
    with pytest.raises(InputError, match=f"its name says {unit}"):
        OutcomeColumns.from_arguments(heading, "died")
    assert OutcomeColumns.from_arguments(heading, "died", model_time_unit=unit).time_unit == unit


@pytest.mark.parametrize("heading", ["time", "5-year OS time", "two_year_time", "OS (day)"])
def test_other_headings_default_to_days(heading):
    assert OutcomeColumns.from_arguments(heading, "died").time_unit == "days"


def read_validation_labels(training_cells, event_value, cells, name="status"):
    columns = OutcomeColumns.from_arguments(label="status", event_value=event_value)
    if training_cells:
        columns = resolve_event_coding(StudyTables(make_table(status=training_cells)), columns)
    table = make_table(**{name: cells})
    inherited = inherit_event_coding(
        columns, OutcomeColumns.from_arguments(label=name), StudyTables(table)
    )
    return read_outcome(table, inherited)[1].event.tolist()


@pytest.mark.parametrize(
    ("training_cells", "event_value", "cells"),
    [
        ([1, 2], 2, [2, 1]),
        ([0, 1], 0, [0, 1]),
        (None, 0, [0, 1]),
        (["dead", "alive"], "dead", ["Dead", "Living"]),
        (["dead", "alive"], "dead", [1, 0]),
    ],
)
def test_validation_inherits_known_coding(training_cells, event_value, cells):
    assert read_validation_labels(training_cells, event_value, cells) == [True, False]


@pytest.mark.parametrize(
    ("training_cells", "event_value", "cells", "name"),
    [
        ([0, 1], 1, [1, 2], "status"),
        (None, 1, [1, 2], "status"),
        ([1, 2], 2, [2, 3], "status"),
        ([1, 2], 2, [0, 1], "status"),
        ([0, 1], 0, [0, 1], "state"),
        (["yes", "no"], "no", [0, 1], "status"),
    ],
)
def test_validation_refuses_other_coding(training_cells, event_value, cells, name):
    with pytest.raises(InputError, match="say which value is the event"):
        read_validation_labels(training_cells, event_value, cells, name)
