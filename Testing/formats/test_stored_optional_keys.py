"""Model files of version 3 that use its optional keys, with their results for simulated patients."""

from pathlib import Path

import pandas as pd
import pytest

DIRECTORY = Path(__file__).parent / "optional-keys"


@pytest.mark.parametrize(
    "name", ["three-groups", "auto", "recalibrated", "herder", "ang-oropharynx"]
)
def test_stored_model_reproduces_results(run, name):
    model = ("--model", DIRECTORY / f"{name}.romodel", "--out", "risk.csv")
    run("predict", "--features", DIRECTORY / "patients.csv", *model)
    expected = pd.read_csv(DIRECTORY / f"{name}.csv").drop(columns="warnings")
    assert len(expected) == 3
    pd.testing.assert_frame_equal(pd.read_csv("risk.csv")[expected.columns], expected, atol=2e-6)
