"""Each numbered directory holds simulated files of one format version, with the results they gave."""

from pathlib import Path

import pytest

from radiomics_outcome.workflows.demo import write_cohort
from support import read_rows, write_table

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))
pytestmark = pytest.mark.parametrize(
    "version_directory", VERSIONS, ids=lambda directory: directory.name
)


def assert_same_rows(path, expected_path, row_count=None):
    """Compare with the first `row_count` stored rows, or with all of them."""
    expected_rows = read_rows(expected_path)[:row_count]
    assert expected_rows
    for row, expected_row in zip(read_rows(path), expected_rows, strict=True):
        for name in expected_row.keys() - {"warnings"}:
            assert row[name] == expected_row[name] or float(row[name]) == pytest.approx(
                float(expected_row[name])
            )


def test_stored_model_scores_stored_table(run, version_directory):
    model = ("--model", version_directory / "simulated.romodel", "--out", "risk.csv")
    run("predict", "--features", version_directory / "features.csv", *model)
    assert_same_rows("risk.csv", version_directory / "risk.csv")


def test_stored_protocol_and_model_reproduce_results(run, version_directory, tmp_path):
    write_cohort(tmp_path / "cohort.csv", range(1, 4))
    run(
        "extract",
        "--cohort",
        "cohort.csv",
        "--protocol",
        version_directory / "protocol.yaml",
        "--out",
        "f.csv",
    )
    assert_same_rows("f.csv", version_directory / "features.csv", row_count=3)
    run(
        "predict",
        "--cohort",
        "cohort.csv",
        "--model",
        version_directory / "simulated.romodel",
        "--out",
        "r.csv",
    )
    assert_same_rows("r.csv", version_directory / "risk.csv", row_count=3)


def test_other_stored_models_reproduce_scores(run, version_directory, tmp_path):
    model_names = {path.stem for path in version_directory.glob("*.romodel")} - {"simulated"}
    write_cohort(tmp_path / "cohort.csv", range(1, 4))
    cohort = {
        name: [row[name] for row in read_rows("cohort.csv")] for name in read_rows("cohort.csv")[0]
    }
    write_table(tmp_path / "cohort.csv", cohort | {"site": ["A", "B", "A"]})
    assert model_names == (
        set() if version_directory.name == "1" else {"forest", "harmonised", "network"}
    )
    for name in model_names:
        run(
            "predict",
            "--cohort",
            "cohort.csv",
            "--model",
            version_directory / f"{name}.romodel",
            "--out",
            "r.csv",
        )
        actual, expected = (
            [float(row["score"]) for row in read_rows(p)]
            for p in ("r.csv", version_directory / f"{name}.csv")
        )
        assert actual == pytest.approx(expected, abs=1e-4)
