"""An edited model file is refused: by its checksum, or by cross-checks in formats 1 and 2."""

import json
import zipfile
from functools import reduce
from operator import getitem

import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.model_files import load_model, serialise_model
from radiomics_outcome.io.artifacts.presets import list_presets
from support import simulate_survival_columns


def read_document(path):
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read("model.json"))


def write_document(directory, document):
    with zipfile.ZipFile(directory / "edited.romodel", "w") as archive:
        archive.writestr("model.json", json.dumps(document))
    return str(directory / "edited.romodel")


def convert_to_format_2(document):
    del document["checksum"]
    return document | {"format_version": 2}


def edit_value(document, keys, edit):
    parent = reduce(getitem, keys[:-1], document)
    parent[keys[-1]] = edit(parent[keys[-1]])
    return document


def iter_leaf_keys(value, keys=()):
    """Yield the key path of each scalar, with only the ends of long lists."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from iter_leaf_keys(item, (*keys, key))
    elif isinstance(value, list):
        end_indices = {0, len(value) - 1} if value else set()
        for index in end_indices:
            yield from iter_leaf_keys(value[index], (*keys, index))
    elif value is not None:
        yield keys


def perturb_scalar(value):
    if isinstance(value, bool):
        return not value
    return value + ("x" if isinstance(value, str) else 1 if isinstance(value, int) else 1e-3)


@pytest.fixture
def document(train, tmp_path):
    train(simulate_survival_columns(90), recipe="learner: cox\nrepeats: 1")
    return read_document(tmp_path / "m.romodel")


def test_edit_of_any_value_is_refused(document, tmp_path):
    assert serialise_model(load_model(write_document(tmp_path, document))) == serialise_model(
        load_model("m.romodel")
    )
    leaves = [keys for keys in iter_leaf_keys(document) if keys != ("format_version",)]
    assert len(leaves) > 100
    for keys in leaves:
        edited = edit_value(json.loads(json.dumps(document)), keys, perturb_scalar)
        with pytest.raises(InputError, match="altered or damaged"):
            load_model(write_document(tmp_path, edited))


def test_removed_checksum_or_lowered_version_is_refused(document, tmp_path):
    without_checksum = {key: value for key, value in document.items() if key != "checksum"}
    for edited in (without_checksum, document | {"format_version": 2}):
        with pytest.raises(InputError, match="does not match its checksum"):
            load_model(write_document(tmp_path, edited))


def test_format_2_edits_are_refused(document, tmp_path):
    document = convert_to_format_2(document)
    assert load_model(write_document(tmp_path, document)).format_version == 2
    hazard, curve = ("survival", "cumulative_hazard"), ("validations", 0, "curves", 0)
    edits = [
        (hazard, lambda values: [-1] * len(values)),
        (hazard, lambda values: [0] * len(values)),
        (hazard, lambda values: [1.2 * value for value in values]),
        (hazard, lambda values: [0.8 * value for value in values]),
        (hazard, lambda values: [value + 0.1 for value in values]),
        ((*hazard, -1), lambda value: 2 * value),
        (("survival", "times"), lambda values: [2 * value for value in values]),
        (("survival", "time_unit"), lambda _: "months"),
        (("cut_off",), lambda value: value + 0.01),
        (("percentiles",), lambda values: [value + 0.1 for value in values]),
        (("percentiles",), lambda values: values[::-1]),
        (("terms", 0, "high"), lambda value: 100 * value),
        (("terms", 0, "fill"), lambda _: 50),
        (("competing",), lambda _: True),
        ((*curve, "survival"), lambda values: [value**1.01 for value in values]),
        ((*curve, "high"), lambda values: [1] * len(values)),
        ((*curve, "at_risk"), lambda values: values[:-1]),
        ((*curve, "group"), lambda _: "high"),
        (("validations", 0, "patients"), lambda value: value + 1),
        (("validations", 0, "concordance", "value"), lambda _: 0.99),
    ]
    for keys, edit in edits:
        edited = edit_value(json.loads(json.dumps(document)), keys, edit)
        with pytest.raises(InputError, match="altered or damaged"):
            load_model(write_document(tmp_path, edited))


def test_format_2_ensemble_edits_are_refused(document, run, tmp_path):
    run(
        "ensemble",
        "--model",
        "m.romodel",
        "--model",
        write_signature(tmp_path),
        "--out",
        "e.romodel",
    )
    ensemble = convert_to_format_2(read_document("e.romodel"))
    assert len(load_model(write_document(tmp_path, ensemble)).members) == 2
    for keys in (("cut_off",), ("survival", "cumulative_hazard", -1), ("members", 0, "cut_off")):
        edited = edit_value(json.loads(json.dumps(ensemble)), keys, perturb_scalar)
        with pytest.raises(InputError, match="altered or damaged"):
            load_model(write_document(tmp_path, edited))


def write_signature(directory):
    (directory / "signature.yaml").write_text(
        "learner: cox\nweights: {signal: 1}\ncut_off: 0\ntime_unit: days\n"
        "baseline_survival: {365: 0.8, 730: 0.6}"
    )
    return "signature.yaml"


@pytest.mark.parametrize("name", list_presets("model"))
def test_built_in_model_has_checksum_and_consistent_values(name, tmp_path):
    document = read_document(list_presets("model")[name])
    assert document["format_version"] == 3
    assert load_model(name).name == name
    # Format 2's checks assume one training cohort, two risk groups, and a plot for each validation.
    if name not in ("ang-oropharynx", "head-neck-survival", "lung-nodule-malignancy"):
        assert load_model(write_document(tmp_path, convert_to_format_2(document))).name == name
