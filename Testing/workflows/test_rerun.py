"""Rerunning a study from its configuration."""

import json
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

import radiomics_outcome as ro
from comparison_tables import OUTCOME, WEAK, simulate_table
from studies import SURVIVAL


def test_rerun_reports_changes(run):
    table = simulate_table(0)
    table.to_csv("t.csv")
    Path("r.yaml").write_text("extends: cox\nseed: 7\nrepeats: 1")
    run(
        "train",
        "--features",
        "t.csv",
        *SURVIVAL,
        "--recipe",
        "r.yaml",
        "--risk-groups",
        3,
        "--out",
        "m.romodel",
    )
    configuration = json.loads(Path("m.rerun.json").read_text())
    assert configuration["seeds"] == {"r": 7}
    output = run("rerun", "m.romodel", "--out", "again.romodel")
    assert "unchanged" in output
    assert Path("again.romodel").read_bytes() == Path("m.romodel").read_bytes()

    configuration["versions"]["numpy"] = "1.0"
    configuration["options"]["model_path"] = "unrequested.romodel"
    Path("m.rerun.json").write_text(json.dumps(configuration))
    Path("r.yaml").write_text("extends: cox\nseed: 8")
    output = run("rerun", "m.rerun.json")
    for text in ("recipe r has changed", "numpy was 1.0", "numbers are identical"):
        assert text in output
    assert not Path("unrequested.romodel").exists()

    Path("t.csv").unlink()
    assert "--file, as in features=PATH" in run("rerun", "m.romodel", succeeds=False)
    table[1:].to_csv("moved.csv")
    output = run("rerun", "m.romodel", "--file", "features=moved.csv")
    for text in ("'features' has changed", "numbers differ", "C-index: was"):
        assert text in output


def test_in_memory_inputs_stay_outside_report(tmp_path):
    model = ro.train_model(simulate_table(0), recipe=WEAK, **OUTCOME).model
    table = simulate_table(1)
    result = ro.validate_model(
        model,
        table.iloc[:, :3],
        clinical=table.iloc[:, 3:],
        filters="id != ZQ1005",
        recalibrate=True,
        **OUTCOME,
    )
    ro.write_report(result, tmp_path / "study" / "report")
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    for path in (moved / "report").iterdir():
        assert path.suffix in (".png", ".html") or b"ZQ1" not in path.read_bytes(), path
    assert "ZQ1005" not in (moved / "report" / "report.html").read_text("utf-8")
    rerun = ro.rerun_study(moved / "report", progress=False)
    assert rerun.is_identical
    assert not rerun.changes
    assert rerun.result.metrics == result.metrics


def test_rerun_ensemble(run):
    for name, recipe in (("a", WEAK), ("b", "cox")):
        ro.train_model(simulate_table(0), recipe=recipe, model_path=f"{name}.romodel", **OUTCOME)
    run("ensemble", "--model", "a.romodel", "--model", "b.romodel", "--out", "mean.romodel")
    assert "numbers are identical" in run("rerun", "mean.romodel")
    ro.train_model(simulate_table(1), recipe="cox", model_path="b.romodel", **OUTCOME)
    assert "'models-2' has changed" in run("rerun", "mean.romodel")


def test_rerun_sklearn_classifier(tmp_path):
    options = {"label": "died", "predictions_path": tmp_path / "p.csv", "progress": False}
    table = simulate_table(0).drop(columns="days")
    classifier = LogisticRegression(C=0.3, class_weight={0: 2, 1: 1})
    ro.train_model(table, estimator=make_pipeline(MinMaxScaler(), classifier), **options)
    assert ro.rerun_study(tmp_path / "p.csv", progress=False).is_identical

    estimator = make_pipeline(FunctionTransformer(abs), classifier)
    ro.train_model(table, estimator=estimator, **options)
    with pytest.raises(ro.InputError, match="rerun it in Python"):
        ro.rerun_study(tmp_path / "p.csv")
    assert ro.rerun_study(tmp_path / "p.csv", estimator=estimator, progress=False).is_identical


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ("[1]", "not the configuration"),
        ('{"command": "train", "format_version": 2}', "newer release"),
        ('{"command": "delete", "format_version": 1}', "command"),
    ],
)
def test_invalid_configuration(tmp_path, text, message):
    (tmp_path / "rerun.json").write_text(text)
    with pytest.raises(ro.InputError, match=message):
        ro.rerun_study(tmp_path)
