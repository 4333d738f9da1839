"""The examples of docs/api.md run in order, and give the results that the page describes."""

import re
from pathlib import Path

import numpy as np
import pytest

import radiomics_outcome as ro

API_PAGE = Path(__file__).parents[2] / "docs" / "api.md"


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("api_examples")


@pytest.fixture(scope="module")
def variables(output_directory):
    """Execute the page's examples, and return the variables that they define."""
    examples = re.findall(r"```python\n(.*?)```", API_PAGE.read_text("utf-8"), re.S)
    namespace = {}
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.chdir(output_directory)
        for index, example in enumerate(examples):
            exec(compile(example, f"api.md, example {index}", "exec"), namespace)
    return namespace


def test_case_is_scored(variables):
    assert variables["risk"].loc["P001", "group"] in ("low", "high")


def test_extracted_volumes_match_spheres(variables):
    volumes = variables["extracted"]["CT.GTVp.original_shape_VoxelVolume"]
    expected = {"A": 4 / 3 * np.pi * 8**3, "B": 4 / 3 * np.pi * 12**3}
    assert volumes.to_dict() == pytest.approx(expected, rel=0.03)


def test_survival_model_finds_simulated_signal(variables, output_directory):
    assert variables["result"].metrics["c_index"]["low"] > 0.6
    assert variables["validation"].metrics["c_index"]["low"] > 0.6
    assert {"repeat", "fold", "score", "group"} <= set(variables["result"].predictions)
    assert list(variables["risks"].index) == list(variables["features"].index[100:])
    assert (output_directory / "report" / "report.html").is_file()


def test_saved_custom_classifier_keeps_scores(variables, output_directory):
    result, features = variables["custom_result"], variables["features"]
    assert result.metrics["auc"]["low"] > 0.6
    actual = ro.predict_risk(output_directory / "relapse.romodel", features)
    np.testing.assert_allclose(actual["score"], ro.predict_risk(result.model, features)["score"])


def test_comparison_and_rerun(variables):
    assert list(variables["comparison"].concordances) == ["ridge", "lda"]
    assert variables["rerun"].is_identical


def test_pipelines_find_simulated_signal(variables):
    assert variables["c_indices"].mean() > 0.7
    assert variables["aucs"].mean() > 0.7


def test_page_names_every_public_name():
    page = API_PAGE.read_text("utf-8")
    assert [name for name in ro.__all__ if name not in page] == []
