"""Tables as cBioPortal, pandas, pyradiomics and other programs export them."""

import numpy as np
import pandas as pd
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.column_names import is_feature_name
from radiomics_outcome.io.tables.table_files import get_output_format, read_table
from radiomics_outcome.workflows.study.tables import read_study_tables
from support import write_table


def read_lines(tmp_path, *lines):
    (tmp_path / "t.csv").write_text("\n".join(lines), "utf-8")
    return read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "header",
    [
        ["#Patient\tAge", "#Who\tYears", "#STRING\tNUMBER", "#1\t1", "PATIENT_ID\tAGE"],
        ["#version 2", "#Patient\tAge", "barcode\tAGE"],
        ["barcode\tAGE", "barcode\tage_at_diagnosis", "CDE_ID:2003301\tCDE_ID:2006657"],
        ["#\tAGE"],
    ],
)
def test_metadata_rows_are_skipped(tmp_path, header):
    table = read_lines(tmp_path, *header, "P1\t[Not Available]", "P2\t58", "P3\t61")
    assert table.ids == ["P1", "P2", "P3"]
    np.testing.assert_array_equal(table.parse_numbers("AGE"), [np.nan, 58, 61])


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("level_names", [None, ["family", "feature"]])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([("a", "Mean"), ("a", "Skewness"), ("b", "Id")], ["Mean", "Skewness", "Id"]),
        ([("CT", "Mean"), ("CT", "Id"), ("PET", "Mean")], ["CT_Mean", "CT_Id", "PET_Mean"]),
    ],
)
def test_pandas_column_levels_are_merged(tmp_path, suffix, level_names, columns, expected):
    frame = pd.DataFrame(
        np.random.default_rng(0).normal(size=(4, 3)),
        pd.Index(["p0", "p1", "p2", "p3"], name="PatientID"),
        pd.MultiIndex.from_tuples(columns, names=level_names),
    )
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path := tmp_path / f"t{suffix}")
    table = read_table(path)
    assert (table.id_column, table.ids) == ("PatientID", frame.index.tolist())
    assert list(table.columns) == expected
    np.testing.assert_allclose(
        np.transpose(list(map(table.parse_numbers, expected))), frame, rtol=1e-14
    )


@pytest.mark.parametrize(
    "rows",
    [
        ['a,"46,3",2.467', 'b,"62,7",1.020', 'c,"68,0",76'],
        ["a,46,2.467", "b,62,581", "c,68,762"],
    ],
)
def test_thousands_point_is_refused(tmp_path, rows):
    with pytest.raises(InputError, match=r"'2\.467', which is not plainly a number"):
        read_lines(tmp_path, "id,age,days", *rows).parse_numbers("days")


def test_three_decimals_are_read(tmp_path):
    table = read_lines(tmp_path, "id,age,size", "a,46.3,2.467", "b,62,1.020", "c,68,3")
    assert table.parse_numbers("size").tolist() == [2.467, 1.02, 3]


def test_complex_cell_is_read_only_if_real(tmp_path):
    table = read_lines(tmp_path, "id,a,b", "p,(41.25+0j),(1+2j)", "q,(3-1e-14j),2", "r,0j,3")
    assert table.parse_numbers("a").tolist() == [41.25, 3, 0]
    with pytest.raises(InputError, match="imaginary part"):
        table.parse_numbers("b")


def test_other_output_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot be written"):
        get_output_format(tmp_path / "x.dcm")


def join_tables(tmp_path, features, clinical, id_column=None):
    paths = write_table(tmp_path / "f.csv", features), write_table(tmp_path / "c.csv", clinical)
    return read_study_tables(*paths, id_column, None)


ROW_NUMBERS = np.arange(1, 31)
SHUFFLED = np.random.default_rng(0).permutation(ROW_NUMBERS)


@pytest.mark.parametrize(
    ("counter", "numbers", "id_heading"),
    [
        ("No.", ROW_NUMBERS, "Patient ID"),
        ("#", ROW_NUMBERS + (ROW_NUMBERS > 9), "MRN"),
        ("Zeile", ROW_NUMBERS - 1, "Kennung"),
    ],
)
def test_row_counter_join_is_refused(tmp_path, counter, numbers, id_heading):
    features = {"id": ROW_NUMBERS, "x": ROW_NUMBERS / 2}
    clinical = {counter: numbers, id_heading: SHUFFLED, "y": SHUFFLED / 2}
    with pytest.raises(InputError, match=f"'{id_heading}', which looks like the real id"):
        join_tables(tmp_path, features, clinical)
    tables = join_tables(tmp_path, features, clinical, id_heading)
    np.testing.assert_array_equal(
        tables.features.parse_numbers("x"), tables.clinical.parse_numbers("y")
    )
    assert tables.warnings == [f"'id' of f.csv is joined to '{id_heading}' of c.csv."]


def test_consecutive_ids_are_joined(tmp_path):
    clinical = {"id": ROW_NUMBERS, "MRN": SHUFFLED + 7000, "age": SHUFFLED + 20}
    assert len(join_tables(tmp_path, {"id": SHUFFLED, "x": SHUFFLED / 2}, clinical).ids) == 30


@pytest.mark.parametrize(
    "name",
    [
        *("DWI_original_glrlm_RunLengthNonUniformity", "T1_Gd_original_shape_Sphericity"),
        *("original.firstorder.Mean", "wavelet_LLH_glcm_Idn", "CT-original-shape-Flatness"),
        *("GLCM_Homogeneity", "CONVENTIONAL_SUVmax", "MORPHOLOGICAL_Volume(IBSI:RNU0)[mm3]"),
        *("morph_volume", "stat_mean", "cm_joint_max_d1_3d_avg_fbs_w25.0", "szm_sze_3d"),
    ],
)
def test_feature_spellings_are_recognised(name):
    assert is_feature_name(name)


@pytest.mark.parametrize(
    "name",
    ["age", "tumour_shape", "loc_recurrence", "histology", "diagnostics_Image-original_Mean"],
)
def test_other_columns_are_not_features(name):
    assert not is_feature_name(name)


def read_stated_settings(tmp_path, settings):
    columns = {
        "id": ["a", "b"],
        "diagnostics_Configuration_Settings": [settings] * 2,
        "diagnostics_Configuration_EnabledImageTypes": ["{'Original': {}}"] * 2,
        "original_firstorder_Mean": [1.5, 2.5],
    }
    return read_study_tables(write_table(tmp_path / "f.csv", columns), None, None, None)


@pytest.mark.parametrize(
    "settings",
    [
        "{'interpolator': 23, 'binWidth': 10}",
        "{'labelInterpolator': 1, 'binStart': 0, 'binWidth': np.float64(10.0)}",
    ],
)
def test_stated_settings_give_pyradiomics_protocol(tmp_path, settings):
    expected = read_stated_settings(tmp_path, "{'interpolator': 'sitkBSpline', 'binWidth': 10}")
    assert read_stated_settings(tmp_path, settings).protocol.document == expected.protocol.document


def test_unusable_setting_is_named(tmp_path):
    tables = read_stated_settings(tmp_path, "{'weightingNorm': 'cosine'}")
    assert tables.protocol is None
    assert "cannot be followed" in tables.warnings[0]
    assert "weightingNorm" in tables.warnings[0]
