"""Columns derived from dates and by recoding."""

from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.tables.derived_columns import add_days_column, add_recoded_column
from radiomics_outcome.io.tables.outcomes import read_outcome
from radiomics_outcome.io.tables.table import Table
from radiomics_outcome.metrics.outcome import OutcomeColumns
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from support import read_rows, write_table

HPV_RULES = """
recode:
  HPV:
    from: HPV_p16_status
    levels:
      positive: positive*
      negative: negative
      unknown: [not tested, ""]
"""


def make_table(**columns):
    row_count = len(next(iter(columns.values())))
    return Table(Path("t.csv"), [f"p{row}" for row in range(row_count)], columns)


def compute_days(starts, ends, order=None):
    return add_days_column(
        make_table(start=starts, end=ends), "days", "start", ["end"], order
    ).get_cells("days")


@pytest.mark.parametrize(
    ("date_format", "order"),
    [
        *(
            (date_format, None)
            for date_format in ("%Y-%m-%d", "%Y/%m/%d %H:%M:%S", "%Y%m%d", "%Y-%m-%dT%H:%MZ")
        ),
        *(
            (date_format, None)
            for date_format in ("%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%Y", "%d%b%Y")
        ),
        *((date_format, None) for date_format in ("%d %B %Y", "%b %d, %Y")),
        *(("%m/%d/%y", "month-first"), ("%d-%b-%y", "day-first")),
    ],
)
def test_days_match_pandas(date_format, order):
    starts = pd.date_range("1998-02-01 23:30", periods=60, freq="37D")
    ends = pd.date_range("2000-03-01 00:30", periods=60, freq="101D")
    actual = compute_days(
        list(starts.strftime(date_format)), list(ends.strftime(date_format)), order
    )
    assert actual == [str(count) for count in (ends.normalize() - starts.normalize()).days]


def test_stated_order_resolves_ambiguous_dates():
    dates = ["01/02/2024"], ["01/04/2024"]
    assert (compute_days(*dates, "day-first"), compute_days(*dates, "month-first")) == (
        ["60"],
        ["2"],
    )


@pytest.mark.parametrize(
    ("starts", "ends", "order", "message"),
    [
        (["01/02/2024"], ["01/04/2024"], None, "01/02/2024 in 'start' could have its day or"),
        (["13/02/2024"], ["03/14/2024"], None, "day first in 13/02/2024 .* month first in 03/14"),
        (["13/02/2024"], ["14/03/2024"], "month-first", "not a valid date when read month-first"),
        (["13/02/24"], ["14/03/24"], None, "year has two digits"),
        (
            ["2024-02-30"],
            ["2024-03-01"],
            None,
            "'start' of p0 is '2024-02-30', which is not a valid date",
        ),
        (["2024-02-01"], ["9999-12-31"], None, "not a valid date"),
        (["1900-01-01"], ["2024-02-01"], None, "not a valid date"),
        (["2024-02-01"], ["45400"], None, "not a valid date"),
        (["2024-02-01"], ["March 2024"], None, "not a valid date"),
        (["2024-02-01"], ["2024-01-31"], None, "'end' is before 'start' for p0"),
        (["2020-03-04", "25/03/2020"], ["", ""], "day-first", "Excel has swapped day and month"),
    ],
)
def test_ambiguous_or_invalid_date_is_refused(starts, ends, order, message):
    with pytest.raises(InputError, match=message):
        compute_days(starts, ends, order)


def test_first_nonempty_end_date_is_used():
    table = make_table(
        start=["2020-01-01"] * 3 + ["--"],
        death=["2020-01-11", "", "N/A", ""],
        visit=["2020-01-05", "2020-01-01", "", "2020-01-05"],
    )
    result = add_days_column(table, "days", "start", ["death", "visit"])
    assert result.get_cells("days") == ["10", "0", "", ""]
    assert result.warnings[0].endswith("2 patients have both dates, and 2 do not.")


def test_only_empty_end_cell_is_skipped():
    def add_days(*deaths):
        table = make_table(start=["2020-01-01"] * 3, death=list(deaths), visit=["2020-01-05"] * 3)
        return add_days_column(table, "days", "start", ["death", "visit"])

    actual = add_days("unknown", "", "2020-01-11")
    assert actual.get_cells("days") == ["", "4", "10"]
    assert "1 end at 'death', 1 end at 'visit'" in actual.warnings[0]
    with pytest.raises(InputError, match="no such date or an unknown one"):
        add_days("N/A", "", "")


def test_patterns_ignore_case_and_missing_values():
    table = make_table(x=["NEG", "not  detected", "N/A", "", "[Not Available]", "?", "+"])
    levels = {"no": ["n*"], "yes": ["+"], "unsure": ["[not available]", "?"]}
    recoded = add_recoded_column(table, "x", "x", levels).get_cells("x")
    assert recoded == ["no", "no", "", "", "unsure", "unsure", "yes"]


@pytest.mark.parametrize(
    ("levels", "message"),
    [
        ({"yes": ["pos*"]}, r"holds 'not positive' \(2\), which no level of 'y' matches"),
        ({"yes": ["*pos*"], "no": ["not*"]}, "'not positive' of 'x' matches the levels yes and no"),
    ],
)
def test_unmatched_or_ambiguous_value_is_refused(levels, message):
    with pytest.raises(InputError, match=message):
        add_recoded_column(
            make_table(x=["positive", "not positive", "not positive"]), "y", "x", levels
        )


@pytest.fixture
def load_tables(tmp_path):
    def load_tables(rules):
        (tmp_path / "columns.yaml").write_text(rules)
        features = write_table(tmp_path / "f.csv", {"id": "abc", "scan": ["2020-01-01"] * 3})
        seen = ["2020-01-04", "2020-01-03", "2020-01-02"]
        clinical = {"id": "cba", "seen": seen, "died": ["Yes", "", "010"]}
        write_table(tmp_path / "c.csv", clinical)
        files = {"clinical": tmp_path / "c.csv", "columns": tmp_path / "columns.yaml"}
        return PatientSource(features=features, **files).load_tables()

    return load_tables


def test_rules_use_both_tables_and_keep_text(load_tables):
    tables = load_tables(
        "days: {t: {from: scan, to: seen}}\nrecode: {died: {levels: {1: Yes, 0: [010, '']}}}"
    )
    outcome = read_outcome(
        tables.find_table_with_column("t"), OutcomeColumns.from_arguments("t", "died")
    )[1]
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([1, 2, 3], [0, 0, 1])
    assert tables.warnings[1] == "'died' is 'died' recoded: 0 (2), 1 (1)."


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ("day: {}", "did you mean 'days'"),
        ("days: {t: {from: scan}}", "days.t.to: Field required"),
        ("days: {t: {from: scan, to: seem}}", "no column 'seem' .* did you mean 'seen'"),
        ("days: {died: {from: scan, to: seen}}", "already has a column 'died'"),
        ("recode: {died: {levels: {1: a, 1: b}}}", "'1' is given twice"),
    ],
)
def test_invalid_rules_are_refused(load_tables, rules, message):
    with pytest.raises(InputError, match=message):
        load_tables(rules)


def test_predict_uses_recoded_levels(run, tmp_path):
    (tmp_path / "columns.yaml").write_text(HPV_RULES)
    common_columns = {
        "id": "abc",
        "CT.GTVp.original_shape_VoxelVolume": [9000] * 3,
        "age": [60] * 3,
    }
    spellings = {"HPV_p16_status": ["Positive -focal", "NEGATIVE", "Not tested"]}
    write_table(tmp_path / "raw.csv", common_columns | spellings)
    write_table(
        tmp_path / "clean.csv", common_columns | {"HPV": ["positive", "negative", "unknown"]}
    )
    predict_command = ("predict", "--model", "oropharynx-survival", "--features")
    output = run(*predict_command, "raw.csv", "--columns", "columns.yaml", "--out", "a.csv")
    run(*predict_command, "clean.csv", "--out", "b.csv")
    assert "recoded: positive (1), negative (1), unknown (1)." in output
    assert read_rows("a.csv") == read_rows("b.csv")
    assert len({row["score"] for row in read_rows("a.csv")}) == 3


def test_published_hpv_spellings_are_recoded(data, tmp_path):
    directory = data / "tables" / "oropharynx"
    assert pd.read_csv(directory / "clinical.csv")["HPV_p16_status"].nunique() == 7
    (tmp_path / "columns.yaml").write_text(HPV_RULES)
    files = {"clinical": directory / "clinical.csv", "columns": tmp_path / "columns.yaml"}
    tables = PatientSource(features=directory / "features.csv", **files).load_tables()
    levels = Counter(tables.find_table_with_column("HPV").get_cells("HPV"))
    assert levels == {"positive": 191, "negative": 86, "unknown": 74}
