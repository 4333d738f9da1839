"""The built-in head and neck model: unknown values, absent nodes and its fit."""

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter

import radiomics_outcome as ro
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.metrics.survival_curves import evaluate_hazard
from radiomics_outcome.model.inputs import Dataset
from radiomics_outcome.model.prediction import compute_contributions
from support import ROOT, make_ball, make_texture, score_loaded_case

MODEL = ro.load_model("head-neck-survival")
GRID = Grid.from_spacing((40, 40, 40))
CT = {"CT": Image(make_texture(GRID.shape), GRID)}
TUMOUR = make_ball(GRID.shape, 12)
VALUES = {
    "age": "61",
    "sex": "M",
    "ECOG": "1",
    "tumour_site": "Oropharynx",
    "T": "T4a",
    "N": "N0",
    "HPV": "positive",
}


def score_patient(values, mask=TUMOUR):
    case = Case(CT, {"GTVp": Region.from_mask(mask, GRID), "GTVn": None}, values)
    return score_loaded_case(MODEL, case)[0]


@pytest.fixture
def radcure(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from Tools.models.head_neck import load_radcure

    return load_radcure(data)


def test_patient_without_nodes_has_intervals_and_no_warning():
    prediction = score_patient(VALUES)
    assert prediction.raw[:2] == [TUMOUR.sum(), 0]
    assert not prediction.warnings
    for horizon in (365, 730, 1095, 1825):
        low, high = prediction.intervals[horizon]
        assert low < prediction.probabilities[horizon] < high
    assert sum(compute_contributions(MODEL, prediction).values()) == pytest.approx(prediction.score)


def test_speck_is_removed():
    speckled = TUMOUR.copy()
    speckled[2, 2, 2] = True
    assert score_patient(VALUES, speckled).score == score_patient(VALUES).score


def test_omitted_empty_and_unknown_values_agree():
    known = {name: value for name, value in VALUES.items() if name not in ("age", "ECOG")}
    omitted = score_patient(known)
    assert omitted.score == score_patient(known | {"age": "", "ECOG": "unknown"}).score
    assert omitted.warnings == [
        "Unknown, so the probability is an average over its values: age, ECOG."
    ]
    assert omitted.intervals
    table = pd.DataFrame(known | dict(zip(MODEL.features, omitted.raw)), ["p1"])
    assert ro.predict_risk(MODEL, table)["score"].item() == pytest.approx(omitted.score)


@pytest.mark.parametrize(
    ("site", "has_effect"), [("oropharynx", True), ("unknown", True), ("larynx", False)]
)
def test_hpv_depends_on_site(site, has_effect):
    positive, negative = (
        score_patient(VALUES | {"tumour_site": site, "HPV": status}).score
        for status in ("positive", "negative")
    )
    assert positive < negative - 0.5 if has_effect else positive == negative


def test_clinical_part_matches_lifelines(radcure):
    dataset, outcome = radcure
    table = pd.DataFrame(dataset.raw, columns=[source.name for source in dataset.inputs])
    # Level 0 of the site is the oropharynx, and level 2 of HPV is unknown.
    tested_hpv = table["HPV"][(table["tumour_site"] == 0) & (table["HPV"] < 2)]
    table["HPV"] = (tested_hpv - tested_hpv.mean()).reindex(table.index, fill_value=0)
    design = pd.get_dummies(
        table,
        columns=["sex", "ECOG", "tumour_site", "T", "N"],
        drop_first=True,
        dtype=float,
    )
    fitter = CoxPHFitter().fit(design.assign(days=outcome.time, died=outcome.event), "days", "died")
    expected = 1 - fitter.predict_survival_function(design, [730]).iloc[0]
    scores = MODEL.clinical_rival.score_inputs(dataset.raw)
    actual = 1 - MODEL.survival.predict_survival(0, [730]) ** np.exp(scores)
    # The coefficient of unknown HPV is calibrated after the fit.
    is_known = (table["tumour_site"] != 0) | (table["HPV"] != 0)
    np.testing.assert_allclose(actual[is_known], expected[is_known], atol=0.01)


@pytest.mark.parametrize(
    "names",
    [["ECOG"], ["HPV"], ["age"], ["T", "N"], ["tumour_site"], ["tumour_site", "HPV"], list(VALUES)],
)
def test_masked_inputs_keep_calibration(radcure, names):
    dataset, outcome = radcure
    masked = Dataset(dataset.inputs, dataset.raw.copy())
    for index in dataset.get_column_indices(names):
        masked.raw[:, index] = dataset.inputs[index].parse_value("")
    scores = MODEL.clinical_rival.score_inputs(masked.raw)
    predicted = 1 - MODEL.survival.predict_survival(0, [730]) ** np.exp(scores)
    survival = KaplanMeierFitter().fit(outcome.time, outcome.event).predict(730)
    assert predicted.mean() == pytest.approx(1 - survival, abs=0.015)
    hazards = evaluate_hazard(MODEL.survival.times, MODEL.survival.cumulative_hazard, outcome.time)
    for rows in np.array_split(np.argsort(scores, kind="stable"), 3 if np.ptp(scores) else 1):
        expected_count = hazards[rows] @ np.exp(scores[rows])
        assert abs(outcome.event[rows].sum() - expected_count) < 3 * np.sqrt(expected_count)
