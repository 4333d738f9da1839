"""External validation: its baselines, its event value, and what it claims about its patients."""

import numpy as np
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from radiomics_outcome.io.artifacts.model_files import load_model, serialise_model
from radiomics_outcome.model.model import Model
from radiomics_outcome.reporting.plots import build_reference_plot
from radiomics_outcome.workflows.demo import write_cohort
from studies import SURVIVAL, read_metrics, read_report_page
from support import read_rows, write_table

VOLUME, MEAN, CONTRAST = (
    f"original_{name}" for name in ("shape_VoxelVolume", "firstorder_Mean", "glcm_Contrast")
)
COX, LOGISTIC = "learner: cox\nrepeats: 1\n", "learner: logistic\nrepeats: 1\n"
CLINICAL_VOLUME = COX + "clinical_features: ['*VoxelVolume']\n"
LABEL = ("--label", "status")
CLINICAL = "clinical inputs alone"
OVERLAP_WARNING = "cannot be checked"


def simulate_patients(seed=0, patient_count=200):
    """Volume and age raise the hazard. `MEAN` is a noisy copy of volume, and `CONTRAST` is noise."""
    rng = np.random.default_rng(seed)
    size, age, mean, contrast, noise = rng.normal(size=(5, patient_count))
    days = np.ceil(rng.exponential(700 * np.exp(-size - 0.5 * age)))
    return {
        "id": [f"s{seed}-{index:03}" for index in range(patient_count)],
        VOLUME: np.exp(9 + size),
        MEAN: size + 0.5 * mean,
        CONTRAST: contrast,
        "age": (60 + 8 * age).round(),
        "weight": (75 + 8 * noise).round(),
        "days": np.minimum(days, 2000),
        "died": (days <= 2000).astype(int),
        "status": (days > 500).astype(int),
    }


@pytest.fixture
def validate(run, tmp_path):
    def run_validation(columns, *options, outcome=SURVIVAL, model="m.romodel", succeeds=True):
        files = "--features", write_table(tmp_path / "new.csv", columns), "--model", model
        return run("validate", *files, *outcome, "--report", "report", *options, succeeds=succeeds)

    return run_validation


@pytest.fixture
def train_ensemble(train, run, tmp_path):
    def train_members(*member_arguments):
        """Each argument is a member's `(columns, options, outcome, recipe)`."""
        names = []
        for index, (columns, options, outcome, recipe) in enumerate(member_arguments):
            train(columns, *options, outcome=outcome, recipe=recipe)
            member = load_model("m.romodel")
            card = member.card.model_copy(update={"event": "death"})
            member = member.model_copy(update={"name": f"member{index}", "card": card})
            (tmp_path / f"{index}.romodel").write_bytes(serialise_model(member))
            names += ["--model", f"{index}.romodel"]
        run("ensemble", *names, "--out", "m.romodel")

    return train_members


def get_clinical_gain():
    return read_metrics()["additions"][CLINICAL]["gain"]["value"]


@pytest.mark.parametrize("use", ["both", "radiomics"])
@pytest.mark.parametrize("options", [(), ("--compare", "age")], ids=["default", "compare"])
def test_clinical_features_are_in_baseline(train, validate, use, options):
    train(simulate_patients(), "--input", "age", "--use", use, recipe=CLINICAL_VOLUME)
    validate(simulate_patients(1), *options)
    assert get_clinical_gain() == pytest.approx(0, abs=0.01)
    assert list(read_metrics()["additions"]) == ["volume alone", CLINICAL]


def test_clinical_features_of_members_are_in_baseline(train_ensemble, validate):
    member = (simulate_patients(), ("--input", "age"), SURVIVAL, CLINICAL_VOLUME)
    train_ensemble(member, member)
    validate(simulate_patients(1))
    assert get_clinical_gain() == pytest.approx(0, abs=0.01)


def test_clinical_input_removed_by_selection_is_in_baseline(train, validate):
    recipe = COX + "select_clinical: true\nselection: [{method: best-of-group, groups: []}]"
    train(simulate_patients(), "--input", "age", recipe=recipe)
    assert "age" not in [source.name for source in load_model("m.romodel").inputs]
    validate(simulate_patients(1))
    assert CLINICAL in read_metrics()["additions"]


def test_score_is_compared_with_volume_and_clinical_inputs_together(train, validate):
    train(simulate_patients(), "--input", "age", recipe=COX)
    validate(simulate_patients(1))
    assert get_clinical_gain() > 0.1
    gain = read_metrics()["additions"]["volume and clinical inputs"]["gain"]["value"]
    assert gain == pytest.approx(0, abs=0.01)


def test_incomplete_clinical_baseline_is_renamed(train, validate):
    inputs = ("--input", "age", "--input", "weight", "--use", "radiomics")
    train(simulate_patients(), *inputs, recipe=COX)
    columns = simulate_patients(1)
    del columns["age"]
    validate(columns)
    assert list(read_metrics()["comparisons"]) == ["volume alone", "clinical inputs except age"]
    assert CLINICAL not in read_metrics()["additions"]


def test_no_volume_baseline_from_many_imputed_volumes(train, validate):
    training, external, recipe = simulate_patients(), simulate_patients(1), f"features: [{MEAN}]"
    training[VOLUME][:80] = external[VOLUME][:80] = np.nan
    assert "80 of 200 patients have no volume" in train(training, recipe=COX + recipe)
    assert read_metrics()["comparisons"] == read_metrics()["additions"] == {}
    assert "80 of 200 patients have no volume" in validate(external)
    assert read_metrics()["comparisons"] == read_metrics()["additions"] == {}


def test_nodal_model_has_same_volume_baseline_for_images_and_tables(run, tmp_path):
    time, event = "simulated_days", "simulated_death"
    outcome = ("--time", time, "--event", event)
    for name, seeds in (("training", range(40)), ("external", range(40, 80))):
        write_cohort(tmp_path / f"{name}.csv", seeds)
        rows = [row for row in read_rows(f"{name}.csv") if row["region:GTVn"] != "none"]
        rows = [row | {"age": 50 + 7 * index % 30} for index, row in enumerate(rows)]
        write_table(tmp_path / f"{name}.csv", {key: [row[key] for row in rows] for key in rows[0]})
        (tmp_path / "shape.yaml").write_text("featureClass: {shape: [VoxelVolume, Sphericity]}")
        run(
            "extract",
            "--cohort",
            f"{name}.csv",
            "--protocol",
            "shape.yaml",
            "--out",
            f"{name}-f.csv",
        )
    (tmp_path / "recipe.yaml").write_text(COX + "features: ['CT.GTVn.*']")
    tables = ("--features", "training-f.csv", "--clinical", "training.csv")
    run(
        "train",
        *tables,
        *outcome,
        "--input",
        "age",
        "--recipe",
        "recipe.yaml",
        "--out",
        "m.romodel",
    )
    combined_concordances = []
    volumes = [float(row[f"CT.GTVp.{VOLUME}"]) for row in read_rows("external-f.csv")]
    days, died = ([float(row[key]) for row in rows] for key in (time, event))
    expected = concordance_index(days, np.negative(volumes), died)
    for source in (
        ("--cohort", "external.csv"),
        ("--features", "external-f.csv", "--clinical", "external.csv"),
    ):
        run("validate", *source, *outcome, "--model", "m.romodel", "--report", "report")
        actual = read_metrics()["comparisons"]["volume alone"]["c_index"]["value"]
        assert actual == pytest.approx(expected)
        combined = read_metrics()["comparisons"]["volume and clinical inputs"]
        combined_concordances.append(combined["c_index"]["value"])
    assert combined_concordances[0] == pytest.approx(combined_concordances[1])


@pytest.mark.parametrize("stores_outcome", [True, False], ids=["format 3", "format 2"])
def test_ensemble_inherits_event_value(train_ensemble, validate, run, tmp_path, stores_outcome):
    member = (simulate_patients(), ("--event-value", 0), LABEL, LOGISTIC)
    train_ensemble(member, member)
    assert load_model("m.romodel").outcome.event_value == "0"
    if not stores_outcome:
        ensemble = load_model("m.romodel").model_copy(update={"outcome": None})
        (tmp_path / "m.romodel").write_bytes(serialise_model(ensemble))
    columns = simulate_patients(1)
    validate(columns, outcome=LABEL)
    run("predict", "--features", "new.csv", "--model", "m.romodel", "--out", "risk.csv")
    scores = [float(row["score"]) for row in read_rows("risk.csv")]
    assert read_metrics()["auc"]["value"] == pytest.approx(
        roc_auc_score(columns["status"] == 0, scores)
    )


def test_members_with_different_event_values_need_event_value(train_ensemble, validate):
    columns = simulate_patients()
    recoded = columns | {"days2": columns["days"], "died": 1 - columns["died"]}
    train_ensemble(
        (columns, (), SURVIVAL, COX),
        (recoded, ("--event-value", 0), ("--time", "days2", "--event", "died"), COX),
    )
    assert "member0: 1" in validate(simulate_patients(1), succeeds=False)
    validate(simulate_patients(1), "--event-value", 1)
    assert read_metrics()["c_index"]["low"] > 0.65


def test_inverted_outcome_is_refused_unless_event_value_is_stated(train, validate):
    train(simulate_patients(), "--event-value", 0, outcome=LABEL, recipe=LOGISTIC)
    columns = simulate_patients(1)
    columns["status"] = 1 - columns["status"]
    assert "--event-value" in validate(columns, outcome=LABEL, succeeds=False)
    validate(columns, "--event-value", 1, outcome=LABEL)
    assert read_metrics()["auc"]["low"] > 0.7


def test_balanced_bootstrap_has_no_interval(train):
    train(simulate_patients(), "--event-value", 0, outcome=LABEL, recipe=LOGISTIC)
    medians = read_metrics()["balanced_bootstrap"]
    assert {tuple(median) for median in medians.values()} == {("value",)}
    assert (
        f'<td class="number">{medians["sensitivity"]["value"]:.3f}</td></tr>' in read_report_page()
    )


def write_typed_model(directory):
    (directory / "own.yaml").write_text(f"learner: logistic\nintercept: 0\nweights: {{{MEAN}: 1}}")


def write_wrapped_model(directory):
    import onnx

    graph = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> '
        "network (float[N, 1] x) => (float[N, 1] y) { y = Sigmoid(x) }"
    )
    onnx.save(graph, directory / "own.onnx")
    description = f"network: own.onnx\noutput: probability\ninputs: {{{MEAN}: null}}"
    (directory / "own.yaml").write_text(description)


@pytest.mark.parametrize("write_model", [write_typed_model, write_wrapped_model])
def test_unknown_training_patients_are_reported(validate, run, tmp_path, write_model):
    write_model(tmp_path)
    options = ("--event-value", 0, "--out", "tested.romodel")
    output = validate(simulate_patients(), *options, outcome=LABEL, model="own.yaml")
    assert read_metrics()["overlap_checked"] is False
    assert read_metrics()["method"] == "presumed external validation"
    document = load_model("tested.romodel").model_dump()
    del document["validations"][0]["overlap_checked"]
    plot_title = build_reference_plot(Model.model_validate(document)).title
    card, findings = run("list", "tested.romodel"), " ".join(read_metrics()["findings"])
    for text in (output, read_report_page(), findings, card, plot_title):
        assert OVERLAP_WARNING in " ".join(text.split())


def test_ensemble_with_typed_member_reports_unchecked_overlap(train, validate, run, tmp_path):
    train(simulate_patients(), "--event-value", 0, outcome=LABEL, recipe=LOGISTIC)
    assert OVERLAP_WARNING not in validate(simulate_patients(1), outcome=LABEL)
    assert (read_metrics()["overlap_checked"], read_metrics()["method"]) == (
        True,
        "external validation",
    )
    write_typed_model(tmp_path)
    run("ensemble", "--model", "m.romodel", "--model", "own.yaml", "--out", "both.romodel")
    assert OVERLAP_WARNING in validate(simulate_patients(1), outcome=LABEL, model="both.romodel")


def test_unscored_patients_are_counted(train, validate):
    train(simulate_patients(), "--input", "age", recipe=COX)
    columns = simulate_patients(1)
    columns["age"][:4] = 22_000
    assert "no score to 4 of 200 patients" in validate(columns)
    assert (read_metrics()["patients"], read_metrics()["left_out"]) == (
        196,
        {"could not be scored": 4},
    )
    assert "no score to 4 of 200 patients" in read_report_page()
    columns["age"][:60] = 22_000
    assert "60 of 200 patients cannot be scored" in validate(columns, succeeds=False)
