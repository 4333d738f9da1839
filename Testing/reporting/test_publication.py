"""What a paper takes from a report: its files, Table 1, ratios, equation and methods."""

import csv
import re
from html import unescape
from itertools import permutations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas
import pytest
from lifelines import CoxPHFitter
from PIL import Image

import radiomics_outcome as ro
from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.features.warning_kinds import count_warning_kinds
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol, load_recipe
from radiomics_outcome.io.artifacts.report_files import write_report_files
from radiomics_outcome.metrics.concordance import Estimate
from radiomics_outcome.model.prediction import predict
from radiomics_outcome.model.shapley import compute_shapley_values
from radiomics_outcome.reporting.documents import Column, ReportTable, Section, render_report
from radiomics_outcome.reporting.equation import build_equation_blocks
from radiomics_outcome.reporting.patient_sections import build_patient_section
from radiomics_outcome.reporting.protocol_text import describe_protocol
from radiomics_outcome.training.shapley_summary import summarise_shapley_values
from support import simulate_survival_columns

VOLUME, TEXTURE = "original_shape_VoxelVolume", "original_glcm_Idmn"
OUTCOME = {"time": "days", "event": "died"}
FAST = {"repeats": 1, "folds": 3, "inner_folds": 2}


def simulate_table(patient_count, seed=0):
    table = pandas.DataFrame(simulate_survival_columns(patient_count, seed=seed)).set_index("id")
    rows = np.arange(patient_count)
    return table[["days", "died"]].assign(
        **{TEXTURE: 0.99 + table["signal"] / 1000, VOLUME: 9000 * np.exp(table["noise0"])},
        age=(60 + 8 * table["noise1"]).where(rows % 20 > 0),
        grade=np.where(rows < 3, "low", np.where(rows % 3, "middle", "high")),
        site=np.where(rows < 2, "secret", "a"),
        scanner=np.where(rows % 2, "x", "y"),
    )


def train(table, recipe, **options):
    recipe = load_recipe("cox").parse(FAST | {"name": "test"} | recipe, "test")
    options = {"inputs": ["age", "grade"], "units": {"age": "years"}} | OUTCOME | options
    return ro.train_model(table, recipe=recipe, **options)


@pytest.fixture(scope="module")
def training():
    return train(simulate_table(200), {"learner": "cox", "penalty": 1}, subgroups=["site"])


@pytest.fixture(scope="module")
def validation(training):
    return ro.validate_model(training.model, simulate_table(150, seed=1), **OUTCOME)


@pytest.fixture(scope="module")
def report(validation, tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    ro.write_report(validation, directory)
    return directory


def read_page_table(page, name):
    """Return the rows that a reader sees, with a feature under its column name."""
    figure = re.search(f'<figure id="{name}">.*?</figure>', page, re.DOTALL)
    return [
        [
            unescape(re.sub('.*"quiet">|</span>', "", cell))
            for cell in re.findall("<td.*?>(.*?)</td>", row)
        ]
        for row in re.findall("<tr><td.*", figure[0] if figure else "")
    ]


def render_equation(model):
    sections = [Section("Equation", build_equation_blocks(model))]
    return render_report("", sections, {})["report.html"]


def compute_probability_from_page(page, patient):
    """Follow the page's instructions, with its rounded numbers."""
    patient = dict(patient)
    for name, centre, formula, a, b in read_page_table(page, "harmonisation"):
        if centre == patient["scanner"]:
            value = float(a) + float(b) * (np.log if "log" in formula else float)(patient[name])
            patient[name] = np.exp(value) if "log" in formula else value
    score = 0
    for term, _, x, coefficient, fill, low, high in read_page_table(page, "equation"):
        name, _, level = term.partition("=")
        if x.startswith("1"):
            score += float(coefficient) * (not level or patient[name] == level)
            continue
        value = float(fill) if np.isnan(patient[name]) else patient[name]
        value = np.clip(value, float(low or "-inf"), float(high or "inf"))
        value = np.log(value) if "log" in x else value
        if "normal score" in x:
            knots = [row[1:] for row in read_page_table(page, "normal-scores") if row[0] == term]
            value = np.interp(value, *np.array(knots, float).T)
        score += float(coefficient) * value
    if baseline := read_page_table(page, "baseline-survival"):
        return [1 - float(row[-1]) ** np.exp(score) for row in baseline]
    return [1 / (1 + np.exp(-score))]


def assert_page_reproduces_probabilities(page, model):
    for _, patient in simulate_table(21, seed=2).iterrows():
        raw = np.array([source.parse_value(str(patient[source.name])) for source in model.inputs])
        expected = [*predict(model, raw).probabilities.values()]
        assert compute_probability_from_page(page, patient) == pytest.approx(expected, abs=2e-5)


def test_report_alone_reproduces_probabilities(training, report):
    page = (report / "report.html").read_text("utf-8")
    assert_page_reproduces_probabilities(page, training.model)


@pytest.mark.parametrize(
    ("recipe", "options"),
    [
        ({"learner": "logistic", "penalty": 1}, {"horizon": 730, "harmonise": "scanner"}),
        ({"learner": "cox", "penalty": 1, "ranks": True}, {}),
    ],
)
def test_equation_includes_preprocessing(recipe, options):
    model = train(simulate_table(100), recipe, **options).model
    assert_page_reproduces_probabilities(render_equation(model), model)


def test_every_table_and_figure_has_files(report):
    page = (report / "report.html").read_text("utf-8")
    assert page.count("<table") == len([*report.glob("*.csv")]) > 10
    assert page.count("<img") == len([*report.glob("*.png")]) > 4
    for path in report.glob("*.png"):
        with Image.open(path) as image:
            assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
            assert round(image.width / 300 * 25.4) in (89, 183)
        assert ElementTree.parse(path.with_suffix(".svg")).getroot().tag.endswith("svg")
    for name in ("roc", "decision-curve"):
        labels = "".join(ElementTree.parse(report / f"{name}.svg").getroot().itertext())
        assert all(text in labels for text in ("Model", "Volume alone", "Clinical inputs alone"))
    assert not any(
        re.search(rb"s[01]-\d{3}", path.read_bytes()) for path in report.glob("*.[chjs]*")
    )


def test_checklist_has_every_metrics_item(report):
    items = pandas.read_csv(report / "checklist.csv", dtype=str)["METRICS"].dropna()
    assert {int(item) for cell in items for item in cell.split(",")} == {*range(1, 31)}


def test_cohort_table_has_both_cohorts(training, report, tmp_path):
    table = pandas.read_csv(report / "patients.csv", index_col=0)
    for column, source in {
        "Training cohort": simulate_table(200),
        "Validation cohort": simulate_table(150, seed=1),
    }.items():
        assert table[column]["Patients"] == str(len(source))
        assert table[column]["age (years)"].startswith(f"{source['age'].median():.3g} (")
        assert table[column]["Region volume (mm³)"].startswith(f"{source[VOLUME].median():.0f} (")
        assert table[column]["grade: low"] == f"3 ({3 / len(source):.0%})"
    labels = [row[0] for row in build_patient_section(training).blocks[1].rows]
    assert "site: (levels with under 5 patients, not named for privacy)" in labels
    ro.save_model(training.model, tmp_path / "m.romodel")
    assert ro.load_model(tmp_path / "m.romodel").training_cohort == training.model.training_cohort
    assert "secret" not in training.model.model_dump_json()


def test_cohort_table_of_model_without_training_cohort(training):
    model = training.model.model_copy(update={"training_cohort": None})
    result = ro.validate_model(model, simulate_table(60, seed=1), **OUTCOME)
    table = build_patient_section(result).blocks[1]
    assert table.columns[1].heading == "Validation cohort"
    assert "no characteristics of its training cohort, which had 200 patients" in table.note


def test_external_ratios_match_lifelines(report):
    table = simulate_table(150, seed=1)
    design = table[["days", "died"]].assign(
        age=table["age"] / 10,
        high=table["grade"] == "high",
        volume=np.log2(table[VOLUME]),
        texture=table[TEXTURE] / table[TEXTURE].std(ddof=0),
    )
    expected = CoxPHFitter().fit(design[table["grade"] != "low"].dropna(), "days", "died").summary
    ratios = pandas.read_csv(report / "ratios.csv").dropna(subset="Multivariable, 95% CI low")
    actual = ratios.set_index("Variable")["Multivariable, 95% CI low"][
        ["age", "grade", VOLUME, TEXTURE]
    ]
    assert actual.tolist() == pytest.approx(expected["exp(coef) lower 95%"].tolist(), rel=1e-3)


def test_selected_features_have_no_ratios_in_training():
    recipe = {"learner": "cox", "penalty": 1, "selection": [{"method": "best-of-group"}]}
    ratios = train(simulate_table(100), recipe).metrics["ratios"]
    assert {row["name"] for row in ratios["rows"]} == {"Region volume", "age", "grade"}
    assert "chosen for their association" in ratios["notes"][0]


def test_small_cohort_is_stated_on_the_command_line(run, tmp_path):
    columns = simulate_survival_columns(40, noise_features=220)
    columns["died"] = 1 * (np.arange(40) < 10)
    pandas.DataFrame(columns).to_csv("table.csv", index=False)
    Path("r.yaml").write_text("{learner: cox, penalty: 100, repeats: 1}")
    output = run(
        *("train", "--features", "table.csv", "--time", "days", "--event", "died"),
        *("--recipe", "r.yaml", "--out", "m.romodel", "--report", "report"),
    )
    assert "too small: 10 events for 221 candidate parameters (0.0452 per parameter)" in output


def test_sufficient_cohort_draws_no_comment():
    result = train(
        simulate_table(500)[["days", "died", TEXTURE]],
        {"learner": "cox", "penalty": 1},
        inputs=[],
        units={},
    )
    assert result.metrics["sample_size"]["is_sufficient"]
    assert not any("too small" in line for line in result.findings)


def test_shapley_values_match_enumeration(training):
    result = train(simulate_table(80), {"learner": "svm", "penalty": 1, "gamma": 0.2}, horizon=730)
    for model, tolerance in ((training.model, 1e-9), (result.model, 0.02)):
        terms = np.random.default_rng(0).normal(size=(5, len(model.terms)))
        reference, groups = terms.mean(axis=0), model.encoder.columns.astype(int)
        expected = np.zeros((5, 4))
        for order in permutations(range(4)):
            scores = [
                model.score_terms(np.where(np.isin(groups, order[:count]), terms, reference))
                for count in range(5)
            ]
            expected[:, order] += np.diff(scores, axis=0).T / 24
        actual = compute_shapley_values(model, terms, reference, groups, 400)
        assert actual == pytest.approx(expected, abs=tolerance)
    assert (
        next(iter(training.metrics["shapley"])) == next(iter(result.metrics["shapley"])) == TEXTURE
    )


def test_shapley_summary_adds_up_to_the_score():
    table = pandas.DataFrame(simulate_survival_columns(60, noise_features=20)).set_index("id")
    model = train(table, {"learner": "cox", "penalty": 10}, inputs=[], units={}).model
    raw = table[[source.name for source in model.inputs]].to_numpy()
    summary, scores = summarise_shapley_values(model, raw), model.score_inputs(raw)
    assert (summary.names[0], summary.other_count) == ("signal", 9)
    assert summary.values.sum(axis=1) + summary.other_values == pytest.approx(
        scores - scores.mean()
    )


def test_protocol_in_words():
    assert describe_protocol(load_protocol(["ct"])) == (
        "CT images were resampled to voxels of 1 × 1 × 1 mm by linear interpolation, and masks by "
        "linear interpolation; intensities were rounded to integers. Regions were not "
        "re-segmented. Intensities were discretised into bins with a fixed width of 25 HU, from "
        "-1000 HU. Texture was computed in 3D."
    )
    setting = {"resampledPixelSpacing": [2, 2, 0], "resegmentRange": [-3, 3], "binCount": 16}
    document = {"setting": setting | {"resegmentMode": "sigma", "force2D": True}}
    text = describe_protocol(Protocol.from_document(document, "test", "test"))
    for phrase in ("2 × 2 mm along x and y only by cubic B-spline", "-3 to 3 SD", "16 bins", "2D"):
        assert phrase in text
    for name in list_presets("protocol"):
        assert "re-segmented" in describe_protocol(load_protocol([name]))


def test_extraction_warnings_are_counted_without_their_text():
    warnings = [
        ["GTVp touches the edge of the CT image, which may cut it off."] * 2,
        ["GTVn touches the edge of the PET image, which may cut it off.", "GTVp: from Smith.dcm"],
        [],
    ]
    assert count_warning_kinds(warnings) == {
        "A region touches the edge of the image": 2,
        "Another note on an image, a contour or the protocol": 1,
    }


def test_table_escapes_text_and_keeps_every_digit():
    rows = [["=cmd()<b>", Estimate(value=-1 / 3, low=-1, high=0)], ["b", "too few"]]
    table = ReportTable("t", "Caption", [Column("@name"), Column("Gain", ".2f")], rows)
    files = render_report("", [Section("A", [table])], {})
    assert [*csv.reader(files["t.csv"].splitlines())] == [
        ["'@name", "Gain", "Gain, 95% CI low", "Gain, 95% CI high"],
        ["'=cmd()<b>", repr(-1 / 3), "-1.0", "0.0"],
        ["b", "too few", "", ""],
    ]
    assert "=cmd()&lt;b&gt;" in files["report.html"]
    assert "-0.33 (-1.00 to 0.00)" in files["report.html"]


def test_new_report_replaces_only_its_own_tables(tmp_path):
    def write(*names):
        tables = [ReportTable(name, "Caption", [Column("a")], [["b"]]) for name in names]
        write_report_files(tmp_path, render_report("", [Section("A", tables)], {}), {})

    (tmp_path / "patients.csv").write_text("the user's")
    write("patients", "stale", "edited")
    assert 'href="patients.2.csv"' in (tmp_path / "report.html").read_text()
    (tmp_path / "edited.csv").write_text("changed by the user")
    write("new")
    assert {path.stem for path in tmp_path.glob("*.csv")} == {"patients", "edited", "new"}
    assert (tmp_path / "patients.csv").read_text() == "the user's"
