"""The C-indices that lifelines gives for plain Cox models on the public tables."""

from pathlib import Path

import pytest
from lifelines.utils import concordance_index

from studies import read_metrics
from support import read_rows, write_table

SIGNATURE = [
    "original_firstorder_Energy",
    "original_shape_Sphericity",
    "original_glrlm_GrayLevelNonUniformity",
    "wavelet-HLH_glrlm_GrayLevelNonUniformity",
]
VOLUME = ["original_shape_VoxelVolume"]
FOLLOW_UP = "Time.interval.from.the.date.of.diagnosis.to.the.date.of.last.FU...days."
# Time, event, HPV, age and site.
COLUMNS = {
    "lung1": ["Survival.time", "deadstatus.event"],
    "oropharynx": [FOLLOW_UP, "Status", "HPV_p16_status", "Age.at.diagnosis"],
    "hn1": [
        *("overall_survival_in_days", "event_overall_survival", "overall_hpv_p16_status"),
        *("age_at_diagnosis", "index_tumour_location"),
    ],
}


def write_public_table(data, name):
    directory, _, site = name.partition(" ")
    features = {
        row["PatientID"]: row for row in read_rows(data / "tables" / directory / "features.csv")
    }
    rows = []
    for row in read_rows(data / "tables" / directory / "clinical.csv"):
        patient, (days, event, *covariates) = (
            next(iter(row.values())),
            map(row.get, COLUMNS[directory]),
        )
        if not site or covariates[2] == site:
            hpv = next(
                (s for s in ("positive", "negative") if s in "".join(covariates[:1]).lower()), ""
            )
            values = [features[patient][column] for column in (*SIGNATURE, *VOLUME)]
            rows.append(
                [
                    patient,
                    days,
                    int(event in ("1", "Dead")),
                    hpv,
                    covariates and covariates[1],
                    *values,
                ]
            )
    headings = ["id", "days", "died", "HPV", "age", *SIGNATURE, *VOLUME]
    return write_table(Path(f"{name}.csv"), dict(zip(headings, zip(*rows))))


def compute_training_c_index(run, tables, features, *inputs):
    recipe = f"learner: cox\npenalty: 0\nclamp: false\nrepeats: 1\nfeatures: {features}\n"
    Path("plain.yaml").write_text(recipe + ("logarithms: false" if features == SIGNATURE else ""))
    outcome = ("--time", "days", "--event", "died")
    run("train", *tables, *outcome, *inputs, "--recipe", "plain.yaml", "--out", "m.romodel")
    run("predict", *tables, "--model", "m.romodel", "--out", "risk.csv")
    outcomes = {row["id"]: row for row in read_rows(tables[-1])}
    rows = [(outcomes[row["id"]], -float(row["score"])) for row in read_rows("risk.csv")]
    return concordance_index(*zip(*((float(r["days"]), s, int(r["died"])) for r, s in rows)))


@pytest.mark.parametrize(
    ("training", "features", "inputs", "expected"),
    [
        ("lung1", SIGNATURE, [], {"lung1": 0.5775, "hn1": 0.6244, "oropharynx": 0.6664}),
        ("oropharynx", VOLUME, [], {"oropharynx": 0.6494, "hn1 oropharynx": 0.6099}),
        ("oropharynx", [], ["HPV", "age"], {"oropharynx": 0.6872, "hn1 oropharynx": 0.6983}),
        ("oropharynx", VOLUME, ["HPV", "age"], {"oropharynx": 0.7294, "hn1 oropharynx": 0.7082}),
    ],
)
def test_public_tables_match_reference_c_index(data, run, training, features, inputs, expected):
    input_options = [word for name in inputs for word in ("--input", name)]
    actual = {
        training: compute_training_c_index(
            run, ("--features", write_public_table(data, training)), features, *input_options
        )
    }
    for name in expected.keys() - {training}:
        arguments = (
            "--features",
            write_public_table(data, name),
            "--time",
            "days",
            "--event",
            "died",
        )
        run("validate", *arguments, "--model", "m.romodel", "--report", "report")
        actual[name] = read_metrics()["c_index"]["value"]
    assert actual == pytest.approx(expected, abs=0.002)


def test_lung_volume_matches_reference_c_index(data, run):
    cohort = data / "lung" / "cohort.csv"
    Path("volume.yaml").write_text("featureClass: {shape: [VoxelVolume]}")
    run("extract", "--cohort", cohort, "--protocol", "volume.yaml", "--out", "f.csv")
    actual = compute_training_c_index(run, ("--features", "f.csv", "--clinical", cohort), ["*"])
    assert actual == pytest.approx(0.6053, abs=0.002)
