"""A small M7 on a simulated cohort, through the commands that every model uses."""

import json
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.api.study import train_model
from radiomics_outcome.deep import training_loop
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.training import development
from simulated_pet_ct import SMALL_M7, build_case_options, write_pet_ct_cohort
from studies import read_metrics, read_report_page
from support import read_rows, run_without_modules


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("lesions")
    write_pet_ct_cohort(directory / "cohort.csv", 176)
    write_pet_ct_cohort(directory / "new.csv", 30, seed=1)
    (directory / "small.yaml").write_text(SMALL_M7 + "epochs: 16")
    (directory / "coarse.yaml").write_text(
        SMALL_M7.replace("[24, 32, 32], spacing: 4", "[12, 16, 16], spacing: 8").replace(
            "batch: 8", "batch: 32\nepochs: 16"
        )
    )
    return directory


def train_image_model(directory, label, progress=lambda *_: None, recipe="small.yaml"):
    return train_model(
        cohort=directory / "cohort.csv",
        label=label,
        inputs=["age"],
        recipe=directory / recipe,
        model_path=directory / f"{label}.romodel",
        report_directory=directory / f"{label}-report",
        progress=progress,
    )


@pytest.fixture(scope="module")
def torch_scores(directory):
    """The training scores of ill.romodel, whose training is interrupted once and resumed."""

    def interrupt(epoch_count, total):
        if (epoch_count, total) == (20, 48):
            raise KeyboardInterrupt

    def record_scores(pipeline, *arguments, original=development.build_model_fields):
        scores.extend(pipeline.training_scores)
        return original(pipeline, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training_loop, "CHECKPOINT_INTERVAL_SECONDS", 0)
        with pytest.raises(KeyboardInterrupt):
            train_image_model(directory, "ill", interrupt)
    scores, steps = [], []

    def record_progress(epoch_count, total):
        if total == 48:
            steps.append(epoch_count)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(development, "build_model_fields", record_scores)
        train_image_model(directory, "ill", record_progress)
    assert steps == [16, 20, *range(21, 33), 32, *range(33, 49)]
    return scores


@pytest.fixture
def model_path(directory, torch_scores):
    return directory / "ill.romodel"


# It comes first, so that the later tests check a graph whose weights were replaced.
def test_shuffled_labels_give_auc_of_half(directory):
    result = train_image_model(directory, "shuffled", recipe="coarse.yaml")
    assert result.metrics["auc"]["value"] == pytest.approx(0.5, abs=0.12)


def test_finds_signal_and_removes_crops(directory, model_path):
    actual = read_metrics(directory / "ill-report")
    assert actual["auc"]["value"] > 0.9
    assert actual["additions"]["clinical inputs alone"]["gain"]["low"] > 0
    assert "in a crop of 24 x 32 x 32 voxels of 4 mm" in read_report_page(directory / "ill-report")
    assert not list(directory.glob(".*training"))
    assert b"site-packages" not in model_path.read_bytes()


def test_onnx_matches_torch_scores(directory, model_path, torch_scores):
    predict_arguments = [
        "predict",
        "--cohort",
        "cohort.csv",
        "--model",
        model_path,
        "--out",
        "risk.csv",
    ]
    run_without_modules(["torch", "onnx"], *predict_arguments, check=True, cwd=directory)
    actual = [float(row["score"]) for row in read_rows(directory / "risk.csv")]
    assert actual == pytest.approx(torch_scores, abs=1e-4)


def test_validation_needs_new_images(directory, model_path, run):
    options = ("--model", model_path, "--label", "ill", "--report", "report")
    run("validate", "--cohort", directory / "new.csv", *options)
    assert read_metrics()["auc"]["value"] > 0.9
    assert "was trained on" in run(
        "validate", "--cohort", directory / "cohort.csv", *options, succeeds=False
    )
    assert "takes images" in run(
        "validate", "--features", directory / "new.csv", *options, succeeds=False
    )


def test_attention_localises_signal(directory, model_path, run):
    for name in ("simulated-1-001", "simulated-1-003", "simulated-1-005"):
        output = run(
            "attention",
            *build_case_options(directory, name),
            "--model",
            model_path,
            "--out",
            "maps",
        )
        actual = json.loads(Path("maps/attention.json").read_text())
        assert f"{actual['shares']['GTVp']:.0%} in GTVp" in output
        assert sum(actual["shares"].values()) == pytest.approx(1)
        assert actual["shares"]["GTVp"] > max(
            10 * actual["volume_shares"]["GTVp"], 2 * actual["shares"]["GTVn"]
        )
        attention, labels = (
            sitk.ReadImage("maps/attention-PET.nii.gz"),
            sitk.ReadImage(directory / f"{name}-labels.nrrd"),
        )
        peak = np.unravel_index(
            sitk.GetArrayViewFromImage(attention).argmax(), attention.GetSize()[::-1]
        )
        point = attention.TransformIndexToPhysicalPoint([int(n) for n in peak[::-1]])
        assert labels[labels.TransformPhysicalPointToIndex(point)] == 1


def test_ensemble_with_clinical_model(directory, model_path, run):
    Path("clinical.yaml").write_text("learner: logistic\nfeatures: []")
    table = ("--features", directory / "cohort.csv", "--label", "ill", "--input", "age")
    run("train", *table, "--recipe", "clinical.yaml", "--out", "age.romodel")
    run("ensemble", "--model", model_path, "--model", "age.romodel", "--out", "both.romodel")

    def predict_probabilities(name):
        run("predict", "--cohort", directory / "new.csv", "--model", name, "--out", "risk.csv")
        return np.array([float(row["event_probability"]) for row in read_rows("risk.csv")])

    assert predict_probabilities("both.romodel") == pytest.approx(
        (predict_probabilities(model_path) + predict_probabilities("age.romodel")) / 2, abs=2e-6
    )
    assert [source.name for source in load_model("both.romodel").entered_inputs] == ["age"]
    run(
        "validate",
        "--cohort",
        directory / "new.csv",
        "--model",
        "both.romodel",
        "--label",
        "ill",
        "--report",
        "report",
    )
    assert "The model was the mean of ill, age." in read_report_page()


@pytest.mark.parametrize(
    ("options", "error_message"),
    [
        (("--features", "new.csv", "--recipe", "huynh-m7"), "learns from images; give a --cohort"),
        (("--cohort", "new.csv", "--recipe", "huynh-m3"), "learns from a table"),
        (
            ("--cohort", "new.csv", "--recipe", "small.yaml", "--harmonise", "shuffled"),
            "cannot harmonise",
        ),
    ],
)
def test_invalid_input_writes_no_file(directory, run, monkeypatch, options, error_message):
    monkeypatch.chdir(directory)
    assert error_message in run(
        "train", *options, "--label", "ill", "--out", "x.romodel", succeeds=False
    )
    assert not list(directory.glob("*x.romodel*"))
