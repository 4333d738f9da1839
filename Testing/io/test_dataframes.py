"""DataFrames as tables, and the protocol that a DataFrame of features carries."""

import numpy as np
import pandas as pd
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import ExtractionResult
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.tables.dataframes import (
    NOTES_KEY,
    feature_table_from_dataframe,
    features_to_dataframe,
    table_from_dataframe,
)
from radiomics_outcome.io.tables.derived_columns import add_days_column
from radiomics_outcome.io.tables.feature_tables import read_features, write_features
from radiomics_outcome.io.tables.outcomes import read_outcome
from radiomics_outcome.metrics.outcome import OutcomeColumns

FEATURE_NAMES = [f"CT.GTVp.feature{index}" for index in range(40)]
FAILURES = {"p99": "The mask is empty."}


def to_table(frame, **options):
    return table_from_dataframe(frame, "the DataFrame", **options)


def make_table(**columns):
    frame = pd.DataFrame(columns)
    return to_table(frame.set_axis([f"p{row}" for row in range(len(frame))]))


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float64", object])
def test_floats_are_exact(dtype):
    random = np.random.default_rng(0)
    values = random.normal(size=200) * 10.0 ** random.integers(-30, 30, 200)
    series = pd.Series([*values, -0.0, 3.0, 2.0**53, 0.1], dtype=dtype)
    actual = make_table(x=series).parse_numbers("x")
    assert actual.tobytes() == series.to_numpy(np.float64).tobytes()


def test_three_decimals_are_not_thousands():
    values = [2.467, 581, 762, -1.025]
    assert make_table(x=values, text=["46,3"] * 4).parse_numbers("x").tolist() == values


def test_missing_values_are_empty_cells():
    table = make_table(
        floats=[2.0, np.nan],
        objects=pd.Series(["a", None], dtype=object),
        integers=pd.array([2**62 + 1, pd.NA], "Int64"),
        booleans=pd.array([True, pd.NA], "boolean"),
        strings=pd.array([" b ", pd.NA], "string"),
        levels=pd.Categorical([3, None]),
        dates=pd.to_datetime(["2020-01-31", None]),
    )
    expected = ["2", "a", str(2**62 + 1), "True", "b", "3", "2020-01-31"]
    assert list(table.columns.values()) == [[cell, ""] for cell in expected]


def test_infinity_is_refused():
    with pytest.raises(InputError, match="'x' of p1 is 'inf'"):
        make_table(x=[1, np.inf]).parse_numbers("x")


def test_boolean_outcome():
    table = make_table(days=[5, 7, 9], died=[True, False, True])
    outcome = read_outcome(table, OutcomeColumns.from_arguments("days", "died"))[1]
    assert (outcome.time.tolist(), outcome.event.tolist()) == ([5, 7, 9], [True, False, True])


@pytest.mark.parametrize("time_zone", [None, "UTC"])
def test_datetimes_give_days(time_zone):
    starts = pd.date_range("2020-01-02", periods=2, freq="30h", tz=time_zone)
    table = make_table(start=starts, end=starts + pd.Timedelta(days=40))
    assert add_days_column(table, "days", "start", ["end"]).get_cells("days") == ["40", "40"]


CLINICAL = pd.DataFrame({"id": [11, 25, 7], "mrn": ["a", "b", "c"], "age": [50, 60, 70]})


@pytest.mark.parametrize(
    ("frame", "options", "expected_ids", "expected_columns"),
    [
        (CLINICAL, {}, ["11", "25", "7"], ["mrn", "age"]),
        (CLINICAL.iloc[[2, 0, 1]], {}, ["7", "11", "25"], ["mrn", "age"]),
        (CLINICAL.astype({"id": float}), {}, ["11", "25", "7"], ["mrn", "age"]),
        (CLINICAL.set_index("id"), {}, ["11", "25", "7"], ["mrn", "age"]),
        (CLINICAL.set_index("id", drop=False), {}, ["11", "25", "7"], ["mrn", "age"]),
        (CLINICAL.set_index("id").rename_axis(None), {}, ["11", "25", "7"], ["mrn", "age"]),
        (CLINICAL.set_index("mrn").rename_axis(None), {}, ["a", "b", "c"], ["id", "age"]),
        (CLINICAL[["age"]].rename_axis("number"), {}, ["0", "1", "2"], ["age"]),
        (CLINICAL.set_index("id"), {"id_column": "mrn"}, ["a", "b", "c"], ["id", "age"]),
        (CLINICAL.set_index(["id", "mrn"]), {"id_column": "mrn"}, ["a", "b", "c"], ["id", "age"]),
        (CLINICAL, {"id_column": "x", "id_required": False}, ["11", "25", "7"], ["mrn", "age"]),
    ],
)
def test_id_selection(frame, options, expected_ids, expected_columns):
    table = to_table(frame, **options)
    assert (table.ids, list(table.columns)) == (expected_ids, expected_columns)


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (CLINICAL[["mrn", "age"]], {}, "only numbers the rows"),
        (CLINICAL[["mrn", "age"]].iloc[[2, 0, 1]], {}, "only numbers the rows"),
        (CLINICAL.set_index(["id", "mrn"]), {}, "has 2 levels"),
        (CLINICAL, {"id_column": "MRN"}, "did you mean 'mrn'"),
        (CLINICAL.assign(id=[1, 1, 2]), {}, "repeats the id 1"),
        (CLINICAL.assign(id=[1, None, 2]), {}, "position 1 .* has no id"),
        (CLINICAL.set_axis(["id", "age", "age"], axis=1), {}, "several columns named age"),
        (CLINICAL.rename_axis("age"), {}, "several columns named age"),
        (CLINICAL.iloc[:0], {}, "no rows"),
    ],
)
def test_invalid_frame_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        to_table(frame, **options)


def test_column_levels_are_merged():
    columns = pd.MultiIndex.from_tuples([("CT", "Mean"), ("CT", "Id"), ("PET", "Mean")])
    frame = pd.DataFrame([[1, 2, 3]], ["a"], columns)
    assert list(to_table(frame).columns) == ["CT_Mean", "CT_Id", "PET_Mean"]
    assert list(to_table(frame.iloc[:, :2]).columns) == ["Mean", "Id"]


def test_pyradiomics_results_state_their_protocol():
    result = {
        "diagnostics_Configuration_Settings": {"binWidth": 10},
        "diagnostics_Configuration_EnabledImageTypes": {"Original": {}},
        "original_firstorder_Mean": np.array(1 / 3),
    }
    features = feature_table_from_dataframe(pd.DataFrame([result] * 2, ["a", "b"]))
    assert features.protocol.parts[0].setting.bin_width == 10
    assert features.table.parse_numbers("original_firstorder_Mean").tolist() == [1 / 3] * 2


@pytest.fixture(scope="module")
def extractions():
    rows = np.random.default_rng(0).normal(50, 10, (30, len(FEATURE_NAMES))).tolist()
    results = {
        f"p{index}": ExtractionResult(dict(zip(FEATURE_NAMES, row)))
        for index, row in enumerate(rows)
    }
    results["p0"].values[FEATURE_NAMES[1]] = np.nan
    results["p0"].reasons[FEATURE_NAMES[1]] = "The region is flat."
    return results


@pytest.fixture
def features(extractions):
    return features_to_dataframe(extractions, FAILURES, load_protocol("ct"), "builtin")


def test_frame_matches_file(extractions, features, tmp_path):
    write_features(tmp_path / "f.csv", extractions, FAILURES, load_protocol("ct"), "builtin")
    expected = read_features(tmp_path / "f.csv")
    actual = feature_table_from_dataframe(features)
    assert (features.index.name, features.attrs["failed"]) == ("id", FAILURES)
    assert (actual.table.ids, actual.table.columns) == (expected.table.ids, expected.table.columns)
    assert actual.protocol.document == expected.protocol.document
    assert actual.patients["p0"].undefined == {FEATURE_NAMES[1]: "The region is flat."}


def test_selection_keeps_protocol(features):
    edited = features.copy()
    edited.iloc[0, 0] = 1
    selections = [features.iloc[::-3, 2:5], features[FEATURE_NAMES[:2]], features.dropna()]
    for frame in (*selections, features.reset_index(), features.assign(age=60), edited):
        assert feature_table_from_dataframe(frame).protocol.name == "ct"


@pytest.mark.parametrize(
    "transform",
    [
        np.log,
        lambda frame: frame.iloc[1:4] * 2,
        lambda frame: frame[FEATURE_NAMES[1:3]] * 2,
        lambda frame: frame.assign(**{FEATURE_NAMES[2]: frame[FEATURE_NAMES[2]] - 50}),
        lambda frame: frame.set_axis(frame.index[::-1]),
    ],
)
def test_transformed_values_are_refused(features, transform):
    frame = transform(features)
    with pytest.raises(InputError, match="changed after extraction"):
        feature_table_from_dataframe(frame)
    frame.attrs.clear()
    assert feature_table_from_dataframe(frame).protocol is None


@pytest.mark.parametrize("notes", ["{", None, "[]", '{"format_version": 2}'])
def test_corrupt_notes_are_refused(features, notes):
    features.attrs[NOTES_KEY] = notes
    with pytest.raises(InputError, match=NOTES_KEY):
        feature_table_from_dataframe(features)


def test_frame_without_results_keeps_failures():
    frame = features_to_dataframe({}, FAILURES, load_protocol("ct"), "builtin")
    assert (frame.shape, frame.attrs["failed"]) == ((0, 0), FAILURES)
