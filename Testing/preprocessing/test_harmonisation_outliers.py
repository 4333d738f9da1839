"""ComBat with outlying patients and features, in training centres and in new ones."""

import warnings

import numpy as np
import pandas as pd
import pytest

from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.model.harmonisation import mask_outliers
from radiomics_outcome.preprocessing.combat import ComBat
from studies import read_metrics
from support import read_rows, write_table

CENTRE_INDICES = np.repeat([0, 1, 2], 60)
LABEL = ("--label", "relapse")
RECIPE = "learner: logistic\nrepeats: 1"


def simulate_features(feature_count):
    random = np.random.default_rng(0)
    spreads, shifts = random.uniform(0.5, 2, (2, 3, feature_count))[:, CENTRE_INDICES]
    return random.normal(size=(180, feature_count)) * spreads + shifts


def harmonise(values, training_count):
    """Fit on the first `training_count` rows; any later centre is new."""
    names = [f"feature{index}" for index in range(values.shape[1])]
    table = np.column_stack([values, CENTRE_INDICES])
    return ComBat(names, list("abc"), logarithms=False).fit(table[:training_count]).transform(table)


def simulate_centre(name, seed, shift=0.0, patient_count=100):
    random = np.random.default_rng(seed)
    features = random.normal(size=(12, patient_count))
    relapse = random.logistic(size=patient_count) < 2 * features[0]
    return {
        "id": [f"{name}{index:03}" for index in range(patient_count)],
        "site": [name] * patient_count,
        "relapse": relapse.astype(int),
        **{f"feature{index}": shift + values for index, values in enumerate(features)},
    }


def concatenate_centres(*centres):
    return {name: np.concatenate([centre[name] for centre in centres]) for name in centres[0]}


@pytest.mark.parametrize("outlier", [1e3, -1e6, 1e30])
@pytest.mark.parametrize("outlier_count", [1, 8])
@pytest.mark.parametrize("feature_count", [3, 30])
@pytest.mark.parametrize("training_count", [120, 180], ids=["new centre", "training centre"])
def test_outliers_count_as_missing(outlier, outlier_count, feature_count, training_count):
    corrupted, incomplete = simulate_features(feature_count), simulate_features(feature_count)
    corrupted[-outlier_count:, 0], incomplete[-outlier_count:, 0] = outlier, np.nan
    actual, expected = harmonise(corrupted, training_count), harmonise(incomplete, training_count)
    is_present = ~np.isnan(incomplete)
    np.testing.assert_allclose(actual[is_present], expected[is_present])
    assert np.abs(actual[~is_present]).min() > 100


def test_corrupted_patient_matches_neurocombat_without_that_patient():
    from neuroCombat import neuroCombat

    values = simulate_features(30)
    values[-1] *= 1e6
    centres = pd.DataFrame({"centre": CENTRE_INDICES[:-1]})
    with warnings.catch_warnings(action="ignore"):
        expected = neuroCombat(values[:-1].T, centres, "centre")["data"].T
    np.testing.assert_allclose(harmonise(values, 180)[:-1], expected, atol=1e-4)


def test_features_in_another_unit_do_not_affect_other_features():
    values = simulate_features(30)
    values[120:, :6] *= 1000
    actual = harmonise(values, 120)
    np.testing.assert_allclose(actual[120:, 6:], harmonise(values[:, 6:], 120)[120:])
    np.testing.assert_allclose(actual[120:, :6].std(axis=0), actual[:120, :6].std(axis=0), rtol=0.1)


def test_outliers_in_mostly_constant_feature_leave_its_spread():
    values = simulate_features(30)
    values[120:, 0] = 0
    expected = harmonise(values, 120)
    values[-9:, 0] = np.logspace(-5, 10, 9)
    np.testing.assert_allclose(harmonise(values, 120)[:-9], expected[:-9])


def test_mask_outliers_keeps_normal_constant_and_missing_columns():
    values = np.random.default_rng(0).normal(size=(40, 500))
    values[:, 0], values[:, 1], values[1:, 2] = 7, np.nan, np.nan
    np.testing.assert_array_equal(mask_outliers(values), values)


@pytest.mark.parametrize("command", ["validate", "add-centre"])
def test_new_centre_with_outlier_keeps_probabilities(train, run, tmp_path, command):
    training = concatenate_centres(simulate_centre("a", 0), simulate_centre("b", 1, 2))
    train(training, "--harmonise", "site", outcome=LABEL, recipe=RECIPE)

    options = (*LABEL, "--report", "external") if command == "validate" else ()

    def predict_probabilities(columns):
        files = ("--features", write_table(tmp_path / "new.csv", columns), "--model")
        run(command, *files, "m.romodel", "--out", "new.romodel", *options)
        write_table(tmp_path / "new.csv", {name: cells[1:] for name, cells in columns.items()})
        run("predict", *files, "new.romodel", "--out", "risk.csv")
        return [float(row["event_probability"]) for row in read_rows("risk.csv")]

    centre = simulate_centre("c", 2, 500)
    expected = predict_probabilities(centre)
    centre["feature5"][0] = 1e9
    assert predict_probabilities(centre) == pytest.approx(expected, abs=0.01)
    effects = load_model("new.romodel").harmonisation.centres["c"]
    assert [spread for _, spread in effects.values()] == pytest.approx([1] * 12, abs=0.25)


def test_held_out_centre_with_outlier_keeps_brier_score(train):
    columns = concatenate_centres(*(simulate_centre(c, n, 3 * n) for n, c in enumerate("abc")))

    def compute_brier_score():
        train(columns, "--harmonise", "site", "--centre", "site", outcome=LABEL, recipe=RECIPE)
        return read_metrics()["horizons"][0]["brier"]["value"]

    expected = compute_brier_score()
    columns["feature5"][-1] = -1e9
    assert compute_brier_score() == pytest.approx(expected, abs=0.005)
