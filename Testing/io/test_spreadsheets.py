"""Common sheet layouts, in text files and in workbooks."""

import csv
import gzip
import re
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from radiomics_outcome.core import limits
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.tables.outcomes import read_outcome
from radiomics_outcome.io.tables.table_files import open_table_writer, read_table
from radiomics_outcome.ipc.requests import DescribeTablesRequest
from radiomics_outcome.metrics.outcome import OutcomeColumns
from radiomics_outcome.worker.studies import StudyHandlers
from radiomics_outcome.workflows.study.tables import read_study_tables
from support import simulate_survival_columns, write_table

HEADER = ["id", "age", "days", "status"]
BODY = [["007", 61.5, 845, "Dead"], ["010", "N/A", 120, "Alive"], ["011", 70, 1500, " dead "]]
CLEAN = [HEADER, *BODY]
LAYOUTS = {
    "clean": CLEAN,
    "title": [["Cohort of 2024"], [], *CLEAN],
    "title of several cells": [["Cohort", "all sites"], ["Exported", "2024-01-31"], *CLEAN],
    "title as wide as the table": [["Site:", "CHUM", "export", "final"], *CLEAN],
    "wide title with a date": [["Exported", "2024-01-31", "by", "us"], [], *CLEAN],
    "headings over groups": [["", "Patient", "Survival", ""], *CLEAN],
    "headings merged down": [["id", "age", "Survival", ""], ["", "", "days", "status"], *BODY],
    "units": [HEADER, ["", "years", "(d)", ""], *BODY],
    "ruled": [HEADER, ["", "-", "---", ""], *BODY],
    "invisible characters": [HEADER, ["\ufeff007", "61.5\xa0", 845, "Dead\u200b"], *BODY[1:]],
    "margin": [[], *(["", *row] for row in CLEAN)],
    "empty rows": [HEADER, BODY[0], [], ["", "", "", ""], *BODY[1:]],
    "header again": [HEADER, BODY[0], HEADER, *BODY[1:]],
    "footnote": [*CLEAN, ["* Ages are at diagnosis."]],
    "footnotes": [*CLEAN, [], ["NOTES"], ["N/A: not available"], ["", "010 moved abroad in 2021"]],
    "footnote with commas": [*CLEAN, ["Status: Dead", "Alive", "or lost", "in 2020", "or later"]],
}


def write_workbook(path, edit_sheet=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    if edit_sheet:
        edit_sheet(book.worksheets[0])
    book.save(path)
    return path


def write_rows(path, rows):
    if path.suffix == ".xlsx":
        return write_workbook(path, only=rows)
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",").writerows(rows)
    return path


def edit_sheet_xml(path, old, new):
    """Replace the pattern `old` by `new` in the XML of the first sheet."""
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, re.sub(old, new, part) if "sheet1" in name else part)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.xlsx"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_matches_clean_table(tmp_path, name, layout):
    table = read_table(write_rows(tmp_path / name, LAYOUTS[layout]))
    assert (table.ids, [table.id_column, *table.columns]) == (["007", "010", "011"], HEADER)
    np.testing.assert_array_equal(table.parse_numbers("age"), [61.5, np.nan, 70])
    _, outcome, _ = read_outcome(
        table, OutcomeColumns.from_arguments("days", "status", event_value="Dead")
    )
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([845, 120, 1500], [1, 0, 1])
    assert any("holds notes" in warning for warning in table.warnings) == ("footnote" in layout)


@pytest.mark.parametrize(
    "last_row",
    [
        ["012", "", "", ""],
        ["012", "", "", "moved to another city"],
        ["x 12", "", "", "Dead"],
        ["*12", 50, 9, "Dead"],
    ],
)
def test_sparse_last_patient_is_not_footnote(tmp_path, last_row):
    table = read_table(write_rows(tmp_path / "t.xlsx", [*CLEAN, [], last_row, ["* A note."]]))
    assert table.ids == ["007", "010", "011", last_row[0]]


@pytest.mark.parametrize("name", ["Total", "Mean age", "Age (median)", "SD", "n", "n = 3", "Max"])
def test_summary_row_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="not a patient; remove it"):
        read_table(write_rows(tmp_path / "t.xlsx", [*CLEAN, [name, 60, 800, 0.5]]))


@pytest.mark.parametrize("ids", [["M", "N", "SD"], ["N-1", "SD_02", "HN-CHUM-3"]])
def test_id_resembling_statistic_is_kept(tmp_path, ids):
    assert (
        read_table(write_rows(tmp_path / "t.csv", [["id", "x"], *([i, 1] for i in ids)])).ids == ids
    )


def test_text_only_patient_is_not_header(tmp_path):
    rows = [["who", "age"], ["pilot", "pending"], ["007", 60], ["010", 70]]
    assert read_table(write_rows(tmp_path / "t.csv", rows)).ids == ["pilot", "007", "010"]


def test_ambiguous_workbook_text_is_refused(tmp_path):
    rows = [["id", "days", "dose"], ["a", 845, "0.5"], ["b", "1.203", "1.203"], ["c", 2.41, 2.411]]
    path = write_workbook(tmp_path / "t.xlsx", A=rows, B=[rows[0], ["d", 1, 1]])
    for table in (read_table(Path(f"{path}#{sheets}")) for sheets in ("A", "A,B")):
        assert table.parse_numbers("dose")[:3].tolist() == [0.5, 1.203, 2.411]
        with pytest.raises(InputError, match=r"'1\.203', which is not plainly a number"):
            table.parse_numbers("days")


def test_units_row_gives_warning(tmp_path):
    (warning,) = read_table(write_rows(tmp_path / "t.csv", LAYOUTS["units"])).warnings
    assert warning.endswith("is part of its header: years, (d).")


def test_patient_without_id_is_not_header(tmp_path):
    with pytest.raises(InputError, match=r"Line 2 .* has no id"):
        read_table(write_rows(tmp_path / "t.csv", [HEADER, ["", "N/A", "", "Dead"], *BODY]))


def test_repeated_headings_are_merged(tmp_path):
    rows = [["id", "Survival", "", "Relapse", ""], ["", "days", "event", "days", "event"]]
    path = write_workbook(
        tmp_path / "t.xlsx",
        lambda sheet: [sheet.merge_cells(span) for span in ("A1:A2", "B1:C1", "D1:E1", "E3:E4")],
        only=[*rows, ["a", 9, 1, 5, 1], ["b", 8, 0, 4, ""]],
    )
    assert read_table(path).columns == {
        "Survival days": ["9", "8"],
        "Survival event": ["1", "0"],
        "Relapse days": ["5", "4"],
        "Relapse event": ["1", "1"],
    }


def test_workbook_ids_use_number_format(tmp_path):
    def set_number_formats(sheet):
        for cell, number_format in {
            "A2": "000",
            "A3": '"P-"0000',
            "B2": "0.0",
            "B3": "#,##0",
        }.items():
            sheet[cell].number_format = number_format

    day = datetime(2024, 2, 1)
    rows = [["id", "dose\n(Gy)", "seen", "ok"], [7, 1.234, day, True], [8, 1234, day, False]]
    table = read_table(write_workbook(tmp_path / "t.xlsx", set_number_formats, only=rows))
    assert (table.ids, table.parse_numbers("dose (Gy)").tolist()) == (
        ["007", "P-0008"],
        [1.234, 1234],
    )
    assert (table.get_cells("seen")[0], table.get_cells("ok")) == ("2024-02-01", ["TRUE", "FALSE"])


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        (b'<c r="B2"><f>1+1</f><v>2</v></c>', "2"),
        (b'<c r="B2" t="str"><f>""</f><v></v></c>', ""),
        (b'<c r="B2"><f>1+1</f><v></v></c>', None),
        (b'<c r="B2"><f>1+1</f><v>0</v></c>', None),
    ],
)
def test_formula_requires_saved_result(tmp_path, stored, value):
    path = write_workbook(tmp_path / "t.xlsx", only=[["id", "x"], ["a", "=1+1"]])
    edit_sheet_xml(path, rb'<c r="B2".*?</c>', stored)
    if value is None:
        with pytest.raises(InputError, match=r"Cell B2 .* never saved"):
            read_table(path)
    else:
        assert read_table(path).get_cells("x") == [value]


def test_rows_beyond_stated_dimension_are_read(tmp_path):
    edit_sheet_xml(write_rows(tmp_path / "t.xlsx", CLEAN), rb'ref="A1:D4"', b'ref="A1:B2"')
    assert read_table(tmp_path / "t.xlsx").get_cells("days") == ["845", "120", "1500"]


@pytest.fixture
def book(tmp_path):
    south = [["id", "Status", "age ", "days"], ["s1", "Alive", 50, 9]]
    sheets = {"North": CLEAN, "South #2.1": south, "Key": [["code", "means"], ["D", "dead"]]}
    return write_workbook(tmp_path / "b.xlsx", **sheets, Blank=[])


def test_sheet_selection_and_stacking(book):
    assert read_table(Path(f"{book}#south #2.1")).ids == ["s1"]
    stacked = read_table(Path(f"{book}#North,South #2.1"))
    assert (stacked.ids[-1], stacked.get_cells("status")[-1], stacked.get_cells("age")[-1]) == (
        "s1",
        "Alive",
        "50",
    )
    assert stacked.get_cells("sheet") == ["North"] * 3 + ["South #2.1"]


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ("", "has the sheets North, South #2.1, Key; choose one as in 'b.xlsx#North'"),
        ("#Nort", "has no sheet 'Nort'; did you mean 'North'"),
        ("#*", "Of the sheets North and Key .* only one has the column 'age'"),
        ("#Blank", "holds no table"),
    ],
)
def test_invalid_sheet_choice_is_refused(book, choice, message):
    with pytest.raises(InputError, match=message):
        read_table(Path(f"{book}{choice}"))


def test_worker_accepts_sheet_choice(book):
    request = DescribeTablesRequest({"features": f"{book}#North"})
    summary = StudyHandlers(lambda done, total: None).describe_tables(request)
    assert summary["columns"]["status"]["values"] == {"alive": 1, "dead": 2}


def test_duplicate_id_across_sheets_is_refused(tmp_path):
    with pytest.raises(InputError, match="repeats the id 010"):
        read_table(Path(f"{write_workbook(tmp_path / 'b.xlsx', A=CLEAN, B=[HEADER, BODY[1]])}#*"))


def test_workbook_trains_like_csv_and_is_kept(run, tmp_path):
    columns = {
        name: list(np.round(values, 6) if name != "id" else values)
        for name, values in simulate_survival_columns(60).items()
    }
    write_table(tmp_path / "t.csv", columns)

    def get_rows(*names):
        return [names, *zip(*(columns[name] for name in names))]

    features = get_rows("id", "signal", "noise0", "noise1", "noise2")
    write_workbook(tmp_path / "b.xlsx", features=features, outcomes=get_rows("id", "days", "died"))
    train = ("train", "--time", "days", "--event", "died", "--recipe", "cox", "--features")
    sheets = ("b.xlsx#features", "--clinical", "b.xlsx#outcomes")
    assert run(*train, *sheets, "--out", "m.romodel") == run(*train, "t.csv", "--out", "m.romodel")
    assert "cannot be written" in run(*train, *sheets, "--out", "b.xlsx", succeeds=False)
    extract = ("extract", "--protocol", "ct", "--cohort", "b.xlsx#outcomes", "--out")
    assert "would be lost" in run(*extract, "b.xlsx", succeeds=False)
    for name in ("b.xlsx#new", "f.xls", "f.ods"):
        assert "end its name in one of .csv" in run(*extract, name, succeeds=False)


def test_join_reports_unmatched_ids(tmp_path):
    features = write_table(tmp_path / "f.csv", {"id": ["007", "100", "x"], "a": [1, 2, 3]})
    clinical = write_workbook(tmp_path / "c.xlsx", only=[["id", "b"], [7, 1], [100, 2], ["y", 3]])
    tables = read_study_tables(features, clinical, None, None)
    zeros_hint = ", which has that id with other leading zeros or capitals"
    assert (tables.ids, tables.clinical.get_cells("b")) == (["100"], ["2"])
    assert tables.exclusions == {
        "007": f"not in c.xlsx{zeros_hint}",
        "x": "not in c.xlsx",
        "7": f"not in f.csv{zeros_hint}",
        "y": "not in f.csv",
    }


def test_unicode_paths_sheets_and_cells(tmp_path):
    (directory := tmp_path / "肺" / "Sättiger").mkdir(parents=True)
    (directory / "表.csv").write_bytes("\ufeff患者;Größe\r\nMüller;1,75\r\n".encode())
    write_workbook(directory / "表.xlsx", 肺=[["患者", "Größe"], ["Müller", 1.75]], Übrige=CLEAN)
    with open_table_writer(directory / "aus.csv") as write_row:
        write_row(["患者", "Größe"])
        write_row(["Müller", 1.75])
    assert (directory / "aus.csv").read_bytes() == "患者,Größe\nMüller,1.75\n".encode()
    for name in ("表.csv", "表.xlsx#肺", "aus.csv"):
        table = read_table(directory / name, "患者")
        assert (table.ids, table.parse_numbers("Größe").tolist()) == (["Müller"], [1.75])


def test_workbook_writer_keeps_text_and_precision(tmp_path):
    rows = [("id", "=x"), ("=1+1", 0.1 + 0.2), ("007", -1e-300), ("#N/A", np.nan)]
    with open_table_writer(tmp_path / "t.xlsx") as write_row:
        for row in rows:
            write_row(row)
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert list(sheet.values) == [*rows[:3], ("#N/A", None)]
    assert [cell.data_type for cell in (*sheet["A"], sheet["B1"], sheet["B2"])] == [*"sssssn"]


@pytest.mark.parametrize(
    ("name", "limit", "message"),
    [
        ("t.csv", "MAX_TABLE_BYTES", "is past the limit of 20,000 bytes"),
        ("t.csv.gz", "MAX_TABLE_BYTES", "unpacks past the limit of 20,000 bytes"),
        ("t.xlsx", "MAX_TABLE_BYTES", "unpacks past the limit of 20,000 bytes"),
        ("t.csv", "MAX_TABLE_CELLS", "past the limit of 20,000 cells"),
        ("t.xlsx", "MAX_TABLE_CELLS", "past the limit of 20,000 cells"),
    ],
)
def test_size_limits(tmp_path, monkeypatch, name, limit, message):
    rows = [
        ["id", "x", *[""] * 998, "last"],
        *([f"p{index}", 1, *[""] * 998, 1] for index in range(100)),
    ]
    assert len(read_table(write_rows(tmp_path / name, rows)).ids) == 100
    monkeypatch.setattr(limits, limit, 20_000)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.xlsx", "not an XLSX workbook"), ("t.csv.gz", "not gzip"), ("t.xls", "save it as XLSX")],
)
def test_wrong_file_format_is_refused(tmp_path, name, message):
    (tmp_path / name).write_text("id,x\na,1\n")
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name)


HEAD_AND_NECK = "INFOclinical_HN_Version2_30may2018.xlsx"
CENTRES = {"HGJ": 91, "CHUS": 101, "HMR": 41, "CHUM": 65}
PUBLISHED = [
    *((f"INFO_GTVcontours_HN_original.xlsx#{name}", count, {}) for name, count in CENTRES.items()),
    *(
        (f"{HEAD_AND_NECK}#{name}", count, {"Death": 1, "Locoregional": 1, "Distant": 1})
        for name, count in (CENTRES | {"Excluded": 2}).items()
    ),
    ("INFOclinical_STS.xlsx#Clinical Information", 51, {"Status (NED, AWD, D)": "D"}),
    ("INFOclinical_STS.xlsx#Outcome vector", 51, {"LungMets": 1}),
    ("clin-cal.csv", 298, {"d": 1, "lr": 1, "dm": 1}),
]


@pytest.mark.parametrize(
    ("name", "patient_count", "events"), PUBLISHED, ids=[row[0] for row in PUBLISHED]
)
def test_published_sheet_matches_pandas(data, name, patient_count, events):
    directory = data / "tables" / "as-published"
    file, _, sheet = name.partition("#")
    frame = (
        pd.read_excel(directory / file, sheet) if sheet else pd.read_csv(directory / file, sep=";")
    )
    frame = frame[frame.iloc[:, 0].str.fullmatch(r"(HN-[A-Z]+-|STS_)\d{3}", na=False)]
    table = read_table(directory / name)
    assert (len(table.ids), table.ids) == (patient_count, frame.iloc[:, 0].tolist())
    for column, value in events.items():
        if (expected_events := frame[column] == value).any():
            columns = OutcomeColumns.from_arguments(
                label=column, event_value=value, no_event_values="AWD"
            )
            outcome = read_outcome(table, columns)[1]
            assert outcome.event.tolist() == expected_events.tolist()


def test_stacked_centres_match_published_csv(data):
    directory = data / "tables" / "as-published"
    text = pd.read_csv(directory / "clin-cal.csv", sep=";", decimal=",", index_col=0)
    stacked = read_table(directory / f"{HEAD_AND_NECK}#{','.join(CENTRES)}").select_rows(text.index)
    columns = OutcomeColumns.from_arguments("Time – diagnosis to last follow-up(days)", "Death")
    outcome = read_outcome(stacked, columns)[1]
    assert (len(outcome), outcome.event.sum()) == (298, text["d"].sum())
    assert outcome.time.tolist() == text["d_days"].tolist()
    volumes = read_table(directory / "clin-cal.csv").parse_numbers("vol")
    np.testing.assert_allclose(volumes, text["vol"], rtol=1e-15)


@pytest.mark.parametrize("name", ["Head-Neck-PET-CT", "LNDb", "WORC-Lipo"])
def test_published_gzip_table_matches_pandas(data, name):
    path = data / "tables" / "binary" / f"{name}.csv.gz"
    table, frame = read_table(path, "ID"), pd.read_csv(path)
    assert table.ids == frame["ID"].astype(str).tolist()
    assert table.parse_numbers("Target").tolist() == frame["Target"].tolist()
