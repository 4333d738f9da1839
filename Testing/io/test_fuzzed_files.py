"""Files corrupted at random, from fixed seeds. A reader must succeed or raise InputError."""

import gzip
import io
import json
import os
import zipfile
from copy import deepcopy
from pathlib import Path
from random import Random

import pytest
import yaml

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from radiomics_outcome.io.cases import parse_cohort_table
from radiomics_outcome.io.tables.table_files import open_table_writer, read_table
from radiomics_outcome.workflows.execution.patient_source import PatientSource

ROUND_COUNT = int(os.environ.get("FUZZ_ROUNDS", "300"))
FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\xff\n\r\t\"',;|#:[]{}&*!-. "),
    *(b"&a ", b"*a", b"<<: ", b"? ", b"!!int ", b"!!set ", b"!!binary ", b"!!timestamp "),
    *(b"2024-13-45", b"1e999", b"9" * 5000, b"[" * 2000, b"\\ud800", "肺".encode(), b"../"),
]
VALUES = [
    *(None, True, 0, -1, 2, 10**400, 1e308, -1e-308, float("nan"), float("inf")),
    *(
        "",
        "x",
        "all",
        "\0",
        "\ud800",
        [],
        [[]],
        [None],
        [0],
        [1, 2, 3],
        ["x"],
        {},
        {"x": 1},
        {1: 2},
    ),
]
COHORT = [
    ["id", "image:CT", "region:GTVp", "age", "hpv", "scan", "seen"],
    ["007", "a/ct.mhd", "a/mask.nrrd#1", 61.5, "Positive", "13/01/2020", "2021-02-03"],
    ["008", "b\\ct.nii.gz", "none", "N/A", "neg", "1 Feb 2020", "2020-12-30"],
    ["* A note, with a comma."],
]
COLUMNS = {
    "days": {"days": {"from": "scan", "to": ["seen"], "order": "day-first"}},
    "recode": {"HPV": {"from": "hpv", "levels": {"positive": "pos*", "negative": ["neg*", ""]}}},
}


def corrupt_bytes(random, content):
    content = bytearray(content)
    for _ in range(random.randint(1, 3)):
        start = random.randrange(len(content) + 1)
        copied = content[random.randrange(len(content) + 1) :][:30]
        fragment = random.choice([b"", random.randbytes(1), copied, *random.sample(FRAGMENTS, 2)])
        content[start : start + random.choice([0, 1, len(fragment), 20])] = fragment
    return bytes(content)


def corrupt_document(random, document):
    """One value is replaced, removed or renamed, at any depth."""
    document = parent = deepcopy(document)
    while True:
        key = random.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], dict | list)) or random.random() < 0.15:
            break
        parent = parent[key]
    value, choice = parent[key], random.random()
    parent[key] = deepcopy(random.choice(VALUES))
    if choice < 0.2:
        del parent[key]
    if choice < 0.05 and isinstance(parent, dict):
        parent[random.choice([1, None, True, "", "extends", "parts"])] = value
    return document


def create_zip(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def read_zip(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def fuzz_reader(path, corrupt_file, read_file):
    unexpected_errors, refused_count = {}, 0
    for seed in range(ROUND_COUNT):
        path.write_bytes(corrupt_file(Random(seed)))
        try:
            read_file(path)
        except InputError:
            refused_count += 1
        except Exception as error:
            unexpected_errors.setdefault(ascii(error)[:60], f"seed {seed}")
    assert unexpected_errors == {}
    # Otherwise the corruption is too weak or too strong to test anything.
    assert 0 < refused_count < ROUND_COUNT


def load_and_dump_protocol(path):
    protocol = load_protocol(str(path))
    return [part.features for part in protocol.parts], protocol.model_dump()


def test_corrupt_protocol_text(tmp_path):
    texts = [path.read_bytes() for path in list_presets("protocol").values()]
    fuzz_reader(
        tmp_path / "p.yaml",
        lambda random: corrupt_bytes(random, random.choice(texts)),
        load_and_dump_protocol,
    )


def test_corrupt_protocol_values(tmp_path):
    documents = [
        yaml.safe_load(path.read_text("utf-8")) for path in list_presets("protocol").values()
    ]
    documents += [load_protocol(name).model_dump() for name in ("ct", "pyradiomics-wavelet")]

    def corrupt_file(random):
        return yaml.safe_dump(
            corrupt_document(random, random.choice(documents)), sort_keys=False
        ).encode()

    fuzz_reader(tmp_path / "p.yaml", corrupt_file, load_and_dump_protocol)


def make_alias_bomb(depth=7):
    """Return a few hundred bytes of YAML that expand to millions of values."""
    text = "x"
    for level in range(depth):
        text = f"[&a{level} {text}{f', *a{level}' * 8}]"
    return text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        *(
            (template % make_alias_bomb(), "aliases repeat")
            for template in (
                "description: %s",
                "voxelSetting: {initValue: %s}",
                "setting: {sigma: %s}",
            )
        ),
        ("extends: " + make_alias_bomb(6), "aliases repeat"),
        ("setting: &a {sigma: *a}", "not YAML"),
        ("name: 2024-13-45", "Line 1 .* in quotes"),
        ("setting: {binWidth: " + "9" * 5000 + "}", "Line 1 .* in quotes"),
        *((f"name: !!{tag} x", "Line 1") for tag in ("int", "bool", "set", "timestamp")),
    ],
    ids=lambda text: text[:24],
)
def test_expanding_or_invalid_yaml_is_refused(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_protocol(str(tmp_path / "p.yaml"))


def test_alias_shares_settings(tmp_path):
    text = "parts:\n- {tag: a, setting: &s {binWidth: 5}}\n- {tag: b, setting: {<<: *s, gldm_a: 1}}"
    (tmp_path / "p.yaml").write_text(text)
    assert [part.setting.bin_width for part in load_protocol(str(tmp_path / "p.yaml")).parts] == [
        5,
        5,
    ]


def write_cohort(path):
    with open_table_writer(path) as write_row:
        for row in COHORT:
            write_row(row)
    return path


@pytest.mark.parametrize("name", ["c.csv", "c.tsv", "c.csv.gz", "c.xlsx"])
def test_corrupt_cohort_files(tmp_path, name):
    path = write_cohort(tmp_path / name)
    original_bytes, text = path.read_bytes(), write_cohort(tmp_path / "plain.csv").read_bytes()
    members = read_zip(path) if name == "c.xlsx" else {}

    def corrupt_file(random):
        if name in ("c.csv", "c.tsv") or random.random() < 0.3:
            return corrupt_bytes(random, original_bytes)
        if not members:
            return gzip.compress(corrupt_bytes(random, text))
        member = random.choice(["xl/worksheets/sheet1.xml", "xl/workbook.xml", *members])
        return create_zip(members | {member: corrupt_bytes(random, members[member])})

    fuzz_reader(path, corrupt_file, lambda path: parse_cohort_table(read_table(path)))


def test_corrupt_dates_and_column_rules(tmp_path):
    cohort = write_cohort(tmp_path / "c.csv")
    original_bytes, rules = cohort.read_bytes(), tmp_path / "columns.yaml"
    rules.write_text(yaml.safe_dump(COLUMNS))

    def read_file(_):
        return PatientSource(cohort=cohort, columns=rules).list_cases()

    fuzz_reader(cohort, lambda random: corrupt_bytes(random, original_bytes), read_file)
    cohort.write_bytes(original_bytes)
    fuzz_reader(
        rules,
        lambda random: yaml.safe_dump(corrupt_document(random, COLUMNS), sort_keys=False).encode(),
        read_file,
    )


def test_corrupt_model_files(tmp_path):
    # Files of versions 1 and 2 have no checksum, so their corruptions reach the parser.
    stored_paths = sorted((Path(__file__).parents[1] / "formats").glob("[12]/*.romodel"))
    paths = [*list_presets("model").values(), *stored_paths]
    models = [(path.read_bytes(), read_zip(path)) for path in paths]

    def corrupt_file(random):
        original_bytes, members = random.choice(models)
        if (choice := random.random()) < 0.15:
            return corrupt_bytes(random, original_bytes)
        if choice < 0.3:
            return create_zip(
                members | {"model.json": corrupt_bytes(random, members["model.json"])}
            )
        document = corrupt_document(random, json.loads(members["model.json"]))
        return create_zip(members | {"model.json": json.dumps(document)})

    fuzz_reader(tmp_path / "m.romodel", corrupt_file, lambda path: load_model(str(path)))
