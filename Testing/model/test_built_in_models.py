"""The shipped models: their reproducibility, their scores and the inputs that they refuse."""

from dataclasses import replace
from math import exp, log

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.phantom import simulate_patient
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.model.prediction import compute_contributions
from support import ROOT, get_lung_paths, make_ball, make_protocol, make_texture, score_loaded_case

GRID = Grid.from_spacing((40, 40, 40))
CT = {"CT": Image(make_texture(GRID.shape), GRID)}
CONTOUR = Region.from_mask(make_ball(GRID.shape, 12), GRID)
BOX = Region.from_box(np.full(3, 20.0), np.eye(3) * 25)


@pytest.mark.parametrize(
    "name",
    ["lung-ct-survival", "lung-ct-box-survival", "head-neck-survival", "oropharynx-survival"],
)
def test_training_script_reproduces_shipped_model(data, tmp_path, monkeypatch, name):
    monkeypatch.syspath_prepend(ROOT)
    from Tools.models.train import TRAINERS, Definition

    definition = Definition.from_name(name)
    definition = replace(
        definition, recipe=definition.recipe.model_copy(update={"permutations": 0})
    )
    retrained, shipped = TRAINERS[name](definition, data, tmp_path), load_model(name)
    np.testing.assert_allclose(retrained.coefficients, shipped.coefficients, atol=1e-6)
    for actual, expected in zip(retrained.validations, shipped.validations, strict=True):
        assert actual.concordance.value == pytest.approx(expected.concordance.value, abs=1e-4)
    assert retrained.card == shipped.card


def test_card_metrics_match_independent_analysis():
    """The expected values are lifelines' unpenalised in-sample ones, hence the tolerances."""
    (lung,) = load_model("lung-ct-survival").validations
    assert (lung.patients, lung.comparisons[0].concordance.value) == (
        196,
        pytest.approx(0.6053, abs=0.005),
    )
    internal, external = load_model("oropharynx-survival").validations
    assert internal.concordance.value == pytest.approx(0.7294, abs=0.01)
    assert (external.patients, external.concordance.value) == (79, pytest.approx(0.7082, abs=0.005))
    assert external.comparisons[0].concordance.value == pytest.approx(0.6099, abs=5e-5)


@pytest.mark.parametrize("name", ["lung-ct-survival", "lung-ct-box-survival"])
def test_lung_model_is_not_below_volume(name):
    model = load_model(name)
    (volume,) = model.validations[0].comparisons
    assert round(volume.gain.value, 3) >= 0
    assert list(model.features) == ["CT.GTVp.original_shape_VoxelVolume"]
    assert model.coefficients[0] > 0
    assert not model.entered_inputs


def test_lung_score_is_invariant_to_axis_order(data):
    image, mask = get_lung_paths(5)
    case = CaseFiles("5", {"CT": image}, {"GTVp": mask}).load_case(make_protocol("ct"))
    voxels, aligned = (
        case.images["CT"].voxels,
        case.regions["GTVp"].resample_to_grid(case.images["CT"].grid),
    )
    full_mask = np.pad(
        aligned.mask,
        np.transpose([aligned.start, voxels.shape - aligned.start - aligned.mask.shape]),
    )
    grid = Grid.from_spacing(voxels.T.shape)
    reoriented = Case(
        {"CT": Image(voxels.T[::-1], grid)}, {"GTVp": Region.from_mask(full_mask.T[::-1], grid)}
    )
    model = load_model("lung-ct-survival")
    assert score_loaded_case(model, reoriented)[0].score == pytest.approx(
        score_loaded_case(model, case)[0].score, abs=1e-12
    )


def test_score_matches_manual_calculation():
    model = load_model("oropharynx-survival")
    prediction, _ = score_loaded_case(
        model, Case(CT, {"GTVp": CONTOUR}, {"HPV": "Positive", "age": "61"})
    )
    term_values = {
        "CT.GTVp.original_shape_VoxelVolume": log(CONTOUR.mask.sum()),
        "age": 61,
        "HPV=positive": 1,
    }
    score = sum(
        model.predictor.coefficients[t.name] * (term_values.get(t.name, 0) - t.centre) / t.scale
        for t in model.terms
    )
    hazard = max(
        h for t, h in zip(model.survival.times, model.survival.cumulative_hazard) if t <= 730
    )
    assert (
        prediction.score
        == pytest.approx(score)
        == sum(compute_contributions(model, prediction).values())
    )
    assert prediction.probabilities[730] == pytest.approx(1 - exp(-hazard * exp(score)))
    assert compute_contributions(model, prediction)["HPV"] < 0


@pytest.mark.parametrize(
    ("name", "region", "values", "error_message"),
    [
        ("lung-ct-survival", BOX, {}, "trained on a contour for GTVp, and this is a box"),
        ("lung-ct-box-survival", CONTOUR, {}, "trained on a box for GTVp, and this is a contour"),
        (
            "lung-ct-box-survival",
            Region.from_box(np.full(3, 20.0), np.diag([25, 25, 1])),
            {},
            "needs it in 3D",
        ),
        (
            "oropharynx-survival",
            Region.from_mask(CONTOUR.mask[12:13], CONTOUR.grid),
            {"HPV": "", "age": "60"},
            "needs it in 3D",
        ),
        ("oropharynx-survival", CONTOUR, {"age": "60"}, "needs a value for HPV"),
        (
            "oropharynx-survival",
            CONTOUR,
            {"HPV": "postive", "age": "60"},
            "did you mean 'positive'",
        ),
        (
            "oropharynx-survival",
            CONTOUR,
            {"HPV": "positive", "age": ""},
            "needs age, which is missing",
        ),
        ("oropharynx-survival", None, {"HPV": "positive", "age": "60"}, "needs GTVp"),
    ],
)
def test_model_refuses_unsupported_input(name, region, values, error_message):
    with pytest.raises(InputError, match=error_message):
        score_loaded_case(load_model(name), Case(CT, {"GTVp": region}, values))


def test_input_outside_range_is_flagged_and_cut_region_is_refused():
    model, values = load_model("oropharynx-survival"), {"HPV": "unknown", "age": "120"}
    warnings = " ".join(score_loaded_case(model, Case(CT, {"GTVp": CONTOUR}, values))[0].warnings)
    assert "Outside the training range, and clipped to it: age is 120" in warnings
    with pytest.raises(InputError, match="50% of GTVp lies outside"):
        score_loaded_case(
            model, Case(CT, {"GTVp": CONTOUR.translate(np.array([0, 0, 20.0]))}, values)
        )


@pytest.mark.parametrize(
    ("unit", "error_message"),
    [("unknown", "unit of the PET image is not known"), ("Bq/ml", "is in Bq/ml")],
)
def test_suv_model_refuses_other_units(unit, error_message):
    case = simulate_patient(1001).case
    pet = case.images["PET"]
    with pytest.raises(InputError, match=error_message):
        score_loaded_case(
            load_model("simulated-head-neck"),
            Case({**case.images, "PET": Image(pet.voxels, pet.grid, unit)}, case.regions),
        )


def test_simulated_model_warns_and_scores_without_nodes():
    case = simulate_patient(1000).case
    assert case.regions["GTVn"] is None
    prediction, _ = score_loaded_case(load_model("simulated-head-neck"), case)
    assert "simulated" in prediction.warnings[0]
    assert (
        compute_contributions(load_model("simulated-head-neck"), prediction)[
            "CT.GTVn.original_shape_VoxelVolume"
        ]
        < 0
    )
