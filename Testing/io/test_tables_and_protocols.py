"""Parsing of text tables and protocol files."""

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from radiomics_outcome.io.files import write_files
from radiomics_outcome.io.tables.table_files import format_csv, read_table

CLEAN = "id,age,note\n007,61.5,a\n010,,b\n"


def write_and_read_table(directory, text):
    (directory / "t.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_table(directory / "t.csv")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "id;age;note\n007;61,5;a\n010;;b\n",
        'id,age,note\n007,"61,5",a\n010,N/A,b\n',
        CLEAN.replace(",", "\t"),
        "Cohort of 2024,,\n\n" + CLEAN + ",,\n\n",
        " id , age , note ,\n 007 , 61.5 , a ,\n010, -- ,b,\n",
    ],
)
def test_text_variants_match_clean_table(tmp_path, text):
    table = write_and_read_table(tmp_path, text)
    assert (table.ids, list(table.columns)) == (["007", "010"], ["age", "note"])
    np.testing.assert_array_equal(table.parse_numbers("age"), [61.5, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('id,age\na,"1,234"\nb,5\n', "'age' of a is '1,234'"),
        ("id;age\na;1.234\nb;5,5\n", "'age' of a is '1.234'"),
        ("id;age\na;1.234.567\n", "not plainly a number"),
        ("id,age\na,inf\n", "not plainly a number"),
        ("id,age\na,1\na,2\n", "repeats the id a"),
        ("id,age,age\na,1,2\n", "several columns named age"),
        ("id,age\na,61,5\nb,3\n", "Line 2 .* has 3 cells"),
        ("id,age\n,61\n", "Line 2 .* has no id"),
        (",id,age\n0,a,61\n1,b,62\n", "only numbers the rows"),
        ("id,age\na,61\nTotal,61\n", "is a Total, not a patient"),
        ("id,age\n", "holds no table"),
        ("id,age\nJosé,1\n".encode("cp1252"), "not UTF-8"),
    ],
)
def test_ambiguous_table_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        write_and_read_table(tmp_path, text).parse_numbers("age")


@pytest.mark.parametrize("cell", ["12,345.6", "12.345,6", "12 345,6", "12\xa0345,6", "12'345.6"])
def test_unambiguous_thousands_separators(tmp_path, cell):
    assert write_and_read_table(tmp_path, f"id;x\na;{cell}\nb;7").parse_numbers("x").tolist() == [
        12345.6,
        7,
    ]


def test_wide_table(tmp_path):
    names = [f"CT.GTVp.wavelet-HHH_glcm_AVeryLongFeatureName{n}" for n in range(4000)]
    assert (
        len(
            write_and_read_table(
                tmp_path, format_csv(["id", *names], [["a", *[0.5] * 4000]])
            ).columns
        )
        == 4000
    )


def test_csv_keeps_text_and_precision(tmp_path):
    text = format_csv(["id", "x"], [["=1+1", np.pi], ["'@a", -1 / 3]])
    assert text.splitlines()[1].startswith("'=1+1,")
    table = write_and_read_table(tmp_path, text)
    assert (table.ids, table.parse_numbers("x").tolist()) == (["=1+1", "'@a"], [np.pi, -1 / 3])


def test_failed_write_keeps_old_file(tmp_path):
    (old := tmp_path / "old.csv").write_text("old")
    with pytest.raises(TypeError):
        write_files({old: "new", tmp_path / "other.csv": None})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old.csv", "old")]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("setting:\n  binwidth: 5", "'binwidth' is not a known key; did you mean 'binWidth'"),
        ("settings:\n  binWidth: 5", "did you mean 'setting'"),
        ("setting:\n\tbinWidth: 5", "Line 2 of .* indent with spaces"),
        ("setting:\n  binWidth: 5\n  binWidth: 6", "'binWidth' is given twice"),
        ("setting:\n  binWidth: -5", "setting.binWidth: Input should be greater than 0"),
        ("imageType:\n  Wavelet: {binwidth: 5}", "did you mean 'binWidth'"),
        (
            "extends: ct\nimageType: {Wavelet: {normalize: true}}",
            "normalize cannot differ for Wavelet",
        ),
        ("imageType:\n  Wavelet: {wavelet: coif}", "not a wavelet"),
        ("extends: ct\nimageType: {LoG: {}}", "LoG needs a list of widths"),
        ("imageType:\n  log: {}", "did you mean 'LoG'"),
        ("featureClass:\n  glcm: [Contrst]", "did you mean 'Contrast'"),
        ("setting:\n  binStart: 0", "needs 'conventions: ibsi'"),
        ("imageType:\n  Gabor: {sigma: [2], wavelength: 2}", "needs 'conventions: ibsi'"),
        ("voxelSetting:\n  kernelradius: 2", "did you mean 'kernelRadius'"),
        ("extends: pet\nsetting: {binWidth: 1}", "pet sets bin.* part by part"),
        ("extends: pet\nsetting: {resampledPixelSpacing: [2, 2, 2]}", "part by part"),
        ("extends: huynh-2023\nsetting: {binCount: 64}", "part by part"),
        ("extends: ibsi-full\nfeatureClass: {shape: }", "featureClass part by part"),
        ("extends: mr\nimageType: {Wavelet: {binWidth: 5}}", "overrules Wavelet's binWidth"),
        ("extends: liu-2021\nlesions: largest", "no separate lesions"),
        ("extends: garau-2020\nsetting: {binCount: 16}", "no use for binCount"),
        ("imageType: {Original: {mtvThreshold: 0.5}}", "put it in setting"),
        ("extends: ct\nsetting: {riesz: [0, 0, 2], force2D: true}", "no order across its plane"),
        ("setting: {binCount: yes}", "binCount: this setting is not a boolean"),
        (f"lesions: each\nimageType: {{LoG: {{sigma: {[*range(1, 500)]}}}}}", "limit of 200,000"),
        (f"parts: {[{'tag': f't{n}'} for n in range(101)]}", "limit of 100 parts"),
        ("lesions: biggest", "'largest'"),
        ("just some text", "no 'key: value' settings"),
    ],
    ids=lambda text: text[:60],
)
def test_invalid_protocol_is_refused(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_protocol(str(tmp_path / "p.yaml"))


@pytest.mark.parametrize("name", list_presets("protocol"))
def test_protocol_dump_round_trip(name):
    protocol = load_protocol(name)
    assert Protocol.parse(protocol.model_dump(), "dump").model_dump() == protocol.model_dump()


@pytest.mark.parametrize("name", ["ct", "pet", "mr"])
def test_default_protocols_follow_ibsi(name):
    parts = load_protocol(name).parts
    assert len(parts[0].features) == 107
    assert all(part.is_ibsi for part in parts)


def test_protocol_extends_preset(tmp_path):
    (tmp_path / "p.yaml").write_text("extends: ct\nsetting: {binWidth: 10}")
    (actual,), (base,) = load_protocol(str(tmp_path / "p.yaml")).parts, load_protocol("ct").parts
    assert actual.setting == base.setting.model_copy(update={"bin_width": 10})


@pytest.mark.parametrize(
    "text", ["id;days;kg\na;1.234;70.5\nb;850;81.25", "id;days;kg\na;1,234;70,5\nb;850;81,25"]
)
def test_decimal_mark_is_not_inferred_for_counts(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    table = read_table(tmp_path / "t.csv")
    assert table.parse_numbers("kg").tolist() == [70.5, 81.25]
    with pytest.raises(InputError, match="not plainly a number"):
        table.parse_numbers("days")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",patient,x\n0,a,1\n1,b,2", "only numbers the rows"),
        ("x,id\n1.5830098,a\n-0.0852175,b", "measurements, not ids"),
        ("id,x\na,1\nb,2\nTotal,3", "not a patient"),
    ],
)
def test_index_column_and_summary_row_are_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("base", "change", "bins"),
    [("mr", {"binWidth": 5}, (None, 5, None)), ("ct", {"binCount": 5}, (5, 25, None))],
)
def test_extended_protocol_overrides_binning(base, change, bins):
    setting = load_protocol([{"extends": base, "setting": change}]).parts[0].setting
    assert (setting.bin_count, setting.bin_width, setting.bin_start) == bins
