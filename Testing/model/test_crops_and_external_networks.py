"""Network crops, external ONNX graphs and ensembles, none of which needs PyTorch."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy.special import expit

from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.artifacts.presets import load_recipe
from radiomics_outcome.model.crops import Crop
from simulated_pet_ct import build_case_options, write_patient
from studies import SURVIVAL, read_metrics
from support import (
    make_ball,
    read_rows,
    reorder_axes,
    run_without_modules,
    simulate_survival_columns,
    write_table,
)

GRID = Grid.from_spacing((30, 40, 50), (3, 2, 2))
PRIMARY, NODE = make_ball(GRID.shape, 3, (15, 20, 20)), make_ball(GRID.shape, 2, (15, 20, 35))
RAMP = np.broadcast_to(np.arange(50.0) * 10 - 200, GRID.shape)


def make_case(ct=RAMP, grid=GRID, node=NODE):
    pet_grid = Grid.from_spacing((12, 12, 12), (8, 8, 8))
    return Case(
        {"CT": Image(ct, grid), "PET": Image(np.full(pet_grid.shape, 5.0), pet_grid)},
        {
            "GTVp": Region.from_mask(PRIMARY, GRID),
            "GTVn": None if node is None else Region.from_mask(node, GRID),
        },
    )


def test_huynh_crop_is_windowed_centred_and_zero_padded():
    ct, pet, primary, node = load_recipe("huynh-m7").crop.extract_array(make_case())
    assert ct.shape == (173, 191, 265)
    # The masks run from column 17 to column 37, so the centre is at column 27, which holds 70 HU.
    assert ct[86, 95, 132 + np.array([0, 10, 20, 30, -20])].tolist() == [0.5, 0.75, 1, 1, 0]
    assert (pet[86, 95, 132], pet[0, 0, 0], ct[86, 95, 250]) == (np.float16(0.2), 0, 0)
    assert [np.count_nonzero(mask) for mask in (primary, node)] == [
        12 * PRIMARY.sum(),
        12 * NODE.sum(),
    ]


def test_crop_is_invariant_to_axis_order():
    crop, ct = (
        Crop(masks=["GTVp", "GTVn"], size=(20, 24, 28), spacing=1.7),
        np.random.default_rng(0).normal(70, 40, GRID.shape),
    )
    np.testing.assert_allclose(
        crop.extract_array(make_case(*reorder_axes(ct, GRID, (2, 0, 1), (1, 0, 1)))),
        crop.extract_array(make_case(ct)),
        atol=1e-3,
    )
    assert not crop.extract_array(make_case(node=None))[3].any()
    assert crop.collect_warnings(make_case(node=None)) == []
    assert "of GTVp lies outside the crop" in Crop(size=(8, 8, 8)).collect_warnings(make_case())[0]


def save_graph(text):
    header = '<ir_version: 9, opset_import: ["": 17]>'
    onnx.save(onnx.parser.parse_model(header + text), "mine.onnx")


def predict_column(run, *patient_options, model="mine.yaml", column="score"):
    run("predict", *patient_options, "--model", model, "--out", "risk.csv")
    return np.array([float(row[column]) for row in read_rows("risk.csv")])


def test_external_image_network_axis_order(run, tmp_path):
    save_graph("""g (float[1, 12, 10, 8, 2] x) => (float[1, 2] y) {
        y = ReduceMax<axes = [1, 2, 3], keepdims = 0>(x) }""")
    write_patient(tmp_path, "a", True, np.random.default_rng(0))
    description = "network: mine.onnx\noutput: probability\naxes: xyzc\n"
    description += "crop: {images: {PET: [0, 50]}, masks: [GTVp], size: [8, 10, 12], spacing: 4}\n"
    arguments = (
        "predict",
        *build_case_options(tmp_path, "a"),
        "--model",
        "mine.yaml",
        "--out",
        "risk.csv",
    )
    for invalid_description, error_message in (
        (description, "name the event's 'column'"),
        (
            description.replace("xyzc", "czyx") + "column: 0",
            "takes no single input of shape [1, 2, 8, 10, 12]",
        ),
        (description.replace(", spacing: 4", ""), "give its spacing"),
    ):
        Path("mine.yaml").write_text(invalid_description)
        assert error_message in run(*arguments, succeeds=False)
    Path("mine.yaml").write_text(description + "column: 0")
    run("pack", "--model", "mine.yaml", "--out", "mine.romodel")
    Path("mine.onnx").unlink()
    (probability,) = predict_column(
        run, *build_case_options(tmp_path, "a"), model="mine.romodel", column="event_probability"
    )
    assert 17 < 50 * probability < 26


def test_external_table_network_input_scaling(run, tmp_path):
    save_graph(
        """g (float[N, 3] x) => (float[N, 1] y) <float[3, 1] w = {2, 10, 20}> { y = MatMul(x, w) }"""
    )
    inputs = "inputs: {age: {centre: 60, scale: 10}, sex: {levels: [M, F]}}"
    Path("mine.yaml").write_text(f"network: mine.onnx\noutput: log odds\n{inputs}")
    table = write_table(
        tmp_path / "two.csv", {"id": ["a", "b"], "sex": ["f", "m"], "age": [65, 40]}
    )
    assert predict_column(run, "--features", table).tolist() == [21, 6]
    Path("mine.yaml").write_text(f"network: mine.onnx\noutput: probability\n{inputs}")
    assert "is no probability" in run("list", "mine.yaml", succeeds=False)


def train_two_models(run, tmp_path, recipes, *options):
    write_table(tmp_path / "table.csv", simulate_survival_columns(120))
    for name, recipe in zip("ab", recipes):
        Path("recipe.yaml").write_text(f"{recipe}\nrepeats: 1")
        run(
            "train",
            "--features",
            "table.csv",
            "--recipe",
            "recipe.yaml",
            "--out",
            f"{name}.romodel",
            *SURVIVAL,
            *options,
        )
    return "--model", "a.romodel", "--model", "b.romodel", "--out", "both.romodel"


def test_binary_ensemble_averages_probabilities(run, tmp_path):
    run(
        "ensemble",
        *train_two_models(
            run, tmp_path, ["learner: logistic", "learner: forest"], "--horizon", 700
        ),
    )
    table = "--features", write_table(tmp_path / "new.csv", simulate_survival_columns(60, seed=1))
    member_probabilities = np.array(
        [expit(predict_column(run, *table, model=f"{name}.romodel")) for name in "ab"]
    )
    for name in "ab":
        Path(f"{name}.romodel").unlink()
    actual = predict_column(run, *table, model="both.romodel", column="event_probability_700_days")
    assert actual == pytest.approx(member_probabilities.mean(axis=0), abs=2e-6)
    validate = ("validate", "--model", "both.romodel", *SURVIVAL, "--report", "report")
    run(*validate, *table, "--out", "tested.romodel")
    assert (
        load_model("tested.romodel").validations[0].concordance.value
        == read_metrics()["auc"]["value"]
    )
    assert "was trained on" in run(*validate, "--features", "table.csv", succeeds=False)


def test_cox_ensemble_averages_log_cumulative_hazards(run, tmp_path):
    recipes = ["learner: cox\nfeatures: [signal]", "learner: cox\nfeatures: [noise*]"]
    run("ensemble", *train_two_models(run, tmp_path, recipes))
    a, b, both = (
        np.log(
            -np.log1p(
                -predict_column(
                    run,
                    "--features",
                    "table.csv",
                    model=f"{name}.romodel",
                    column="event_probability_730_days",
                )
            )
        )
        for name in ("a", "b", "both")
    )
    assert both == pytest.approx((a + b) / 2)


def test_ensemble_refuses_different_outcomes(run, tmp_path):
    arguments = train_two_models(
        run, tmp_path, ["learner: logistic", "learner: cox"], "--horizon", 700
    )
    assert "differ in the kind of outcome" in run("ensemble", *arguments, succeeds=False)
    columns = simulate_survival_columns(120)
    write_table(
        tmp_path / "table.csv",
        {"relapse" if name == "died" else name: cells for name, cells in columns.items()},
    )
    Path("recipe.yaml").write_text("learner: logistic\nfeatures: [signal]")
    run(
        "train",
        "--features",
        "table.csv",
        "--recipe",
        "recipe.yaml",
        "--out",
        "b.romodel",
        "--time",
        "days",
        "--event",
        "relapse",
        "--horizon",
        700,
    )
    assert "differ in the outcome's columns" in run("ensemble", *arguments, succeeds=False)


def test_missing_torch_error_names_extra(tmp_path):
    write_table(tmp_path / "table.csv", simulate_survival_columns(60))
    options = ["--features", "table.csv", "--label", "died", "--recipe", "huynh-m3"]
    process = run_without_modules(["torch"], "train", *options, "--out", "m.romodel", cwd=tmp_path)
    assert "install the extra 'deep'" in process.stderr


def test_two_logit_outputs_and_label_output(run, tmp_path):
    save_graph("""g (float[N, 2] x) => (int64[N, 1] label, float[N, 2] y) {
        label = ArgMax<axis = 1>(x)
        y = Identity(x) }""")
    table = "--features", write_table(tmp_path / "one.csv", {"id": ["a"], "a": [3], "b": [1]})
    description = "network: mine.onnx\ninputs: {a: , b: }\ncolumn: 1\noutput: "
    for output, expected in (("before softmax", -2), ("before sigmoid", 1)):
        Path("mine.yaml").write_text(description + output)
        assert predict_column(run, *table).tolist() == [expected]
    Path("mine.yaml").write_text(description + "log odds")
    assert "no single log odds" in run("list", "mine.yaml", succeeds=False)


def test_crop_override_keeps_recipe_masks(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: huynh-m7\ncrop: {size: [24, 32, 32]}")
    assert load_recipe(str(tmp_path / "mine.yaml")).crop.masks == ["GTVp", "GTVn"]


def test_ensemble_member_uses_its_protocol(run, tmp_path):
    write_patient(tmp_path, "a", True, np.random.default_rng(0))
    for label in (1, 2):
        Path(f"{label}.yaml").write_text(
            f"learner: cox\nprotocol: {{setting: {{label: {label}}}}}\n"
            "weights: {CT.GTVp.original_shape_VoxelVolume: 1e-4}"
        )
    run("ensemble", "--model", "1.yaml", "--model", "2.yaml", "--out", "both.romodel")
    case_arguments = "--image", "CT=a-CT.nrrd", "--region", "GTVp=a-labels.nrrd"
    first_score, second_score, ensemble_score = (
        predict_column(run, *case_arguments, model=m)[0]
        for m in ("1.yaml", "2.yaml", "both.romodel")
    )
    assert first_score != second_score
    assert ensemble_score == pytest.approx((first_score + second_score) / 2)


def test_ensemble_keeps_overlap_check_and_baselines(run, tmp_path):
    def write_features(name, seed):
        rng = np.random.default_rng(seed)
        age, stage = rng.integers(40, 80, 90), rng.integers(1, 5, 90)
        ill = 1 * (age + 5 * stage + rng.normal(0, 10, 90) > 72)
        return "--features", write_table(
            tmp_path / name, {"id": range(90), "age": age, "stage": stage, "ill": ill}
        )

    training_options, inputs = (
        write_features("old.csv", 0),
        ("--label", "ill", "--input", "age", "--input", "stage"),
    )
    run("train", *training_options, *inputs, "--recipe", "forest", "--out", "a.romodel")
    run("train", *training_options, *inputs, "--recipe", "mlp", "--out", "b.romodel")
    ensemble_arguments = (
        "ensemble",
        "--model",
        "a.romodel",
        "--model",
        "b.romodel",
        "--out",
        "both.romodel",
    )
    run(*ensemble_arguments)
    validate = "validate", "--label", "ill", "--report", "report", "--model"
    for model in ("a.romodel", "both.romodel"):
        assert "was trained on" in run(*validate, model, *training_options, succeeds=False)
    assert "Clinical inputs alone" in run(*validate, "both.romodel", *write_features("new.csv", 1))
    run(
        "train",
        *training_options,
        *inputs,
        "--event-value",
        0,
        "--recipe",
        "logistic",
        "--out",
        "b.romodel",
    )
    assert "differ in the value that means the event" in run(*ensemble_arguments, succeeds=False)
