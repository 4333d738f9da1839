"""Renaming columns, filtering rows and stacking centres, with pandas as the reference."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import radiomics_outcome as ro
from radiomics_outcome.io.tables.feature_tables import read_features
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from simulated_pet_ct import write_pet_ct_cohort
from studies import read_metrics, read_report_page
from support import read_rows, simulate_survival_columns, write_table

COLUMNS = {
    "id": ["p1", "p2", "p3", "p4", "p5"],
    "site": ["Oropharynx", "larynx", "oropharynx", "", "oral cavity, NOS"],
    "age in years": ["61", "70.5", "NA", "18", "2"],
    "T": ["2", "2.0", "3", "4", "not reported"],
}


def load_tables(tmp_path, **options):
    return PatientSource(features=write_table(tmp_path / "t.csv", COLUMNS), **options).load_tables()


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        (["site == oropharynx"], "p1 p3"),
        (["site='Oropharynx'"], "p1 p3"),
        (["site != larynx"], "p1 p3 p5"),
        (['site in [larynx, "oral cavity, NOS"]'], "p2 p5"),
        (["site not in [larynx, oropharynx]"], "p5"),
        (["site is missing"], "p4"),
        (["age in years is not missing"], "p1 p2 p4 p5"),
        (["age in years >= 18"], "p1 p2 p4"),
        (["age in years > 18", "T == 2", "id != p1"], "p2"),
        (["T != 2"], "p3 p4"),
    ],
)
def test_filter_keeps_rows(tmp_path, filters, expected):
    tables = load_tables(tmp_path, filters=filters)
    assert tables.ids == expected.split()
    assert sorted([*tables.ids, *tables.exclusions]) == COLUMNS["id"]
    assert "p1" not in str([*tables.warnings, *tables.exclusions.values()])


@pytest.mark.parametrize(
    ("options", "error_message"),
    [
        ({"filters": ["site != laryx"]}, "did you mean 'larynx'"),
        ({"filters": ["stie == larynx"]}, "did you mean 'site'"),
        ({"filters": ["site larynx"]}, "is not a condition"),
        ({"filters": ["site > 2"]}, "not plainly a number"),
        ({"filters": ["T > 2 and T < 4"]}, "each condition as a filter"),
        ({"filters": ["T > __import__('os').getpid()"]}, "is not a number"),
        ({"filters": ["T > 4"]}, "No row of"),
        ({"rename": {"age": "Age"}}, "no column 'Age'"),
        ({"rename": {"T": "site"}}, "two columns 'T'"),
    ],
)
def test_invalid_rule_is_refused(tmp_path, options, error_message):
    with pytest.raises(ro.InputError, match=error_message):
        load_tables(tmp_path, **options)


def test_columns_file_renames_then_filters_then_recodes(tmp_path):
    (rules := tmp_path / "columns.yaml").write_text(
        "rename: {age: [Age, age in years]}\nfilter: [age > 10, site != larynx, early == yes]\n"
        "recode: {early: {from: T, levels: {yes: 2, no: 4}}}"
    )
    tables = load_tables(tmp_path, columns=rules)
    assert (tables.ids, tables.features.columns["age"]) == (["p1"], ["61"])
    assert tables.exclusions["p3"] == "no 'age', which the filter 'age > 10' needs"


def test_filtered_study_equals_study_of_subset(train):
    columns = simulate_survival_columns(90) | {"site": ["a", "b", "a"] * 30}
    options = ("--filter", "centre == a", "--rename", "centre=site")
    recipe = "extends: cox\nrepeats: 1\nfeatures: [signal]"
    assert "keeps 60 of 90 rows" in train(columns, *options, recipe=recipe)
    actual = read_metrics()["c_index"]
    assert "centre == a" in read_report_page()
    train(pd.DataFrame(columns).query("site == 'a'").to_dict("list"), recipe=recipe)
    assert actual == read_metrics()["c_index"]


@pytest.mark.parametrize(
    ("name", "heading", "error_message"),
    [("days", "OS_months", "give months as --time-unit"), ("died", "alive", "--event-value")],
)
def test_renamed_outcome_keeps_its_checks(train, name, heading, error_message):
    columns = simulate_survival_columns(40)
    columns[heading] = columns.pop(name)
    assert error_message in train(columns, "--rename", f"{name}={heading}", succeeds=False)


def test_stack_matches_pandas_on_real_tables(data, run):
    paths = {name: data / "tables" / name / "features.csv" for name in ("hn1", "lung1")}
    paths["again"] = paths["hn1"]
    options = [text for name, path in paths.items() for text in ("--table", f"{name}={path}")]
    assert "--prefix-ids" in run("stack", *options, "--out", "all.csv", succeeds=False)
    assert not Path("all.csv").exists()
    run("stack", *options, "--out", "all.csv", "--prefix-ids")
    frames = {name: pd.read_csv(path, index_col=0) for name, path in paths.items()}
    expected, actual = pd.concat(frames, join="inner"), pd.read_csv("all.csv", index_col=0)
    assert list(actual.index) == [f"{centre}-{patient}" for centre, patient in expected.index]
    assert list(actual.pop("centre")) == [centre for centre, _ in expected.index]
    np.testing.assert_allclose(actual[expected.columns], expected, rtol=1e-14)


def test_stack_reads_each_file_in_its_own_format(run):
    Path("a.csv").write_text("id,Age,code,note,extra\n007,61.5,010,=1+1,x\n008,-2,020,,y\n")
    Path("b.csv").write_text("id;note;Alter;Code\n1;ok;1,234;030\n2;ok;70,25;040\n")
    Path("columns.yaml").write_text("rename: {age: [Age, Alter]}")
    tables = ("--table", "A=a.csv", "--table", "B=b.csv", "--columns", "columns.yaml")
    assert "1 column that some centres lack: extra" in run("stack", *tables, "--out", "all.csv")
    assert Path("all.csv").read_text().splitlines() == [
        "id,age,code,note,centre",
        *("007,61.5,010,'=1+1,A", "008,-2,020,,A", "1,1.234,030,ok,B", "2,70.25,040,ok,B"),
    ]
    assert "a.csv" in run("stack", *tables, "--out", "a.csv", succeeds=False)


@pytest.mark.parametrize("headings", [("OS_days", "OS_months"), ("dead", "alive")])
def test_stack_refuses_columns_of_other_meaning(tmp_path, headings):
    (rules := tmp_path / "columns.yaml").write_text(f"rename: {{x: [{', '.join(headings)}]}}")
    frames = {name: pd.DataFrame({name: [0, 1]}, [f"{name}1", f"{name}2"]) for name in headings}
    with pytest.raises(ro.InputError, match="other units or opposite codes"):
        ro.stack_tables(frames, tmp_path / "all.csv", columns=rules)


def test_stack_keeps_paths_and_protocol_for_pack(run, tmp_path):
    protocol = {"featureClass": {"firstorder": ["Mean"]}}
    cohorts, features = {}, {}
    for name in ("A", "B"):
        (tmp_path / name).mkdir()
        cohorts[name], features[name] = (
            write_pet_ct_cohort(tmp_path / name / "cohort.csv", 2),
            tmp_path / f"{name}.csv",
        )
        cohort = ro.load_cohort(cohorts[name])
        ro.extract_features(cohort, protocol, output_path=features[name], jobs=1, progress=False)
    ro.stack_tables(cohorts, "cohort.csv", prefix_ids=True)
    ro.stack_tables(features, "all.csv", prefix_ids=True)
    column = "CT.GTVp.original_firstorder_Mean"
    Path("mean.yaml").write_text(f"learner: cox\nweights: {{{column}: 1}}")
    run("pack", "--model", "mean.yaml", "--protocol", "all.notes.json", "--out", "mean.romodel")
    risks = ro.predict_risk("mean.romodel", ro.load_cohort("cohort.csv"), jobs=1, progress=False)
    assert list(risks.index) == [f"{name}-simulated-0-00{n}" for name in "AB" for n in (0, 1)]
    expected = [float(row[column]) for row in read_rows("all.csv")]
    np.testing.assert_allclose(risks["score"], expected)
    assert len(read_features(Path("all.csv")).patients["B-simulated-0-001"].regions) == 4
    Path("B.notes.json").unlink()
    with pytest.raises(ro.InputError, match="only A records the protocol"):
        ro.stack_tables(features, "all.csv", prefix_ids=True)
    with pytest.raises(ro.InputError, match="different protocols"):
        ro.stack_tables(features, "all.csv", prefix_ids=True, protocol="ct")


def test_pack_takes_several_protocols(run):
    text = "learner: cox\nweights: {CT.GTVp.X: 1, PET.GTVp.X: 1}".replace(
        "X", "original_firstorder_Mean"
    )
    Path("bare.yaml").write_text(text)
    Path("listed.yaml").write_text(text + "\nprotocol: [ct, pet]")
    run(
        "pack",
        "--model",
        "bare.yaml",
        "--protocol",
        "ct",
        "--protocol",
        "pet",
        "--out",
        "a.romodel",
    )
    assert ro.load_model("a.romodel").protocol == ro.load_model("listed.yaml").protocol
    options = ("--model", "bare.yaml", "--protocol", "ct", "--out", "b.romodel")
    assert "does not make PET" in run("pack", *options, succeeds=False)
