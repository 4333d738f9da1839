"""The built-in published models against their test values."""

import numpy as np
import pandas as pd
import pytest
import scipy.special
import SimpleITK as sitk
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.special import expit, logit

import radiomics_outcome as ro
from pyradiomics_reference import compute_legacy_sph_harm, extract_reference_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.presets import read_mapping
from radiomics_outcome.model.prediction import compute_contributions, predict
from radiomics_outcome.reporting.risk_card import build_risk_card
from support import ROOT, make_texture, read_rows, reorder_axes, score_loaded_case

DIAMETER = "CT.GTVp.original_shape_LongAxisDiameter"
MAYO = {
    DIAMETER: 10,
    "age": 62,
    **dict.fromkeys(["ever_smoked", "previous_cancer", "upper_lobe", "spiculation"], "no"),
}
BROCK = {
    DIAMETER: 4,
    "age": 62,
    "sex": "male",
    "nodule_type": "solid",
    "nodule_count": 1,
    **dict.fromkeys(["family_history", "emphysema", "upper_lobe", "spiculation"], "no"),
}
# Each of the authors' inputs, with our name, our value and their code for it.
INTEGRAL_INPUTS = {
    "epi_age": ("age", 66, 66),
    "epi_female": ("sex", "female", 1),
    "epi_fhlc": ("family_history", "no", 0),
    "epi_copdemph": ("COPD_or_emphysema", "yes", 1),
    "epi_formersmk": ("smoking_status", "former", 1),
    "epi_duration": ("smoking_years", 35, 35),
    "epi_cigday": ("cigarettes_per_day", 20, 20),
    "epi_bmi": ("BMI", 24, 24),
}


def predict_values(name, values):
    model = ro.load_model(name)
    raw = [source.parse_value(str(values[source.name])) for source in model.inputs]
    return predict(model, np.array(raw, dtype=float))


@pytest.mark.parametrize(
    "name", ["brock", "mayo", "herder", "integral-radiomics", "ang-oropharynx"]
)
def test_built_in_model_matches_signature_file(name):
    shipped, typed = map(ro.load_model, [name, ROOT / "Tools" / "models" / f"{name}.yaml"])
    for key in ("inputs", "terms", "predictor", "protocol", "survival", "cut_offs"):
        assert getattr(shipped, key) == getattr(typed, key)
    assert shipped.card.model_copy(update={"performance": typed.card.performance}) == typed.card
    assert all(source.label for source in shipped.entered_inputs)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [({}, 0.00144), ({"sex": "F", "age": 70, "upper_lobe": "yes"}, 0.00635)],
)
def test_brock_test_values(changes, expected):
    probability = predict_values("brock", BROCK | changes).probabilities[None]
    assert probability == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(
    ("nodule_type", "weight"), [("part-solid", 0.3769578), ("non-solid", -0.1276173)]
)
def test_brock_remaining_terms(nodule_type, weight):
    values = BROCK | dict.fromkeys(["family_history", "emphysema", "spiculation"], "yes")
    values |= {DIAMETER: 22.5, "nodule_type": nodule_type, "nodule_count": 4}
    expected = -6.78917 + 0.296109 + 0.2953112 + 0.7729335 + weight
    expected -= 5.385484 * (1 / 1.5 - 1.58113883)
    assert predict_values("brock", values).score == pytest.approx(expected)


def test_mayo_reproduces_table_3(data):
    names = {"diameter_mm": DIAMETER, "smoker": "ever_smoked", "cancer": "previous_cancer"}
    table = pd.read_csv(data / "published" / "mayo_table3.csv").rename(columns=names)
    risks = ro.predict_risk("mayo", table.rename_axis("id"), progress=False)
    assert len(risks) == 144
    np.testing.assert_allclose(risks["event_probability"], table["published"], atol=0.0055)


@pytest.mark.parametrize(
    ("mayo_probability", "uptake", "expected"),
    [(0.1636, "moderate", 0.6182), (0.187, "intense", 0.673)],
)
def test_herder_test_values(mayo_probability, uptake, expected):
    diameter = (logit(mayo_probability) + 6.8272 - 0.0391 * 62) / 0.1274
    prediction = predict_values("herder", MAYO | {DIAMETER: diameter, "FDG_uptake": uptake})
    assert prediction.probabilities[None] == pytest.approx(expected, abs=5e-4)
    contributions = compute_contributions(ro.load_model("herder"), prediction)
    assert {name for name, value in contributions.items() if abs(value) > 1e-12} == {
        DIAMETER,
        "FDG_uptake",
    }


@pytest.mark.parametrize(
    ("changes", "error_message"),
    [
        ({"age": 620}, r"age is far outside the valid range \(30 to 90 years\) at 620 years"),
        ({DIAMETER: 200}, "Diameter is far outside .* accepts 1 to 60 mm"),
        ({"age": ""}, "needs age, which is missing"),
        ({"spiculation": ""}, "spiculation as a missing value.* enter one of no.* yes"),
    ],
)
@pytest.mark.parametrize("name", ["mayo", "herder"])
def test_invalid_value_is_refused(name, changes, error_message):
    with pytest.raises(ro.InputError, match=error_message):
        predict_values(name, MAYO | {"FDG_uptake": "faint"} | changes)


def test_mayo_warns_past_30_mm():
    assert predict_values("mayo", MAYO | {DIAMETER: 30}).warnings == []
    assert predict_values("mayo", MAYO | {DIAMETER: 35}).warnings == [
        "Outside the valid range, and extrapolated: Diameter is 35 mm (4 to 30 mm)."
    ]


@pytest.mark.parametrize("slice_count", [1, 25])
@pytest.mark.parametrize("axis_order", [(0, 1, 2), (2, 0, 1)])
def test_diameter_is_axial_long_axis(slice_count, axis_order):
    """An elliptic cylinder of 15 by 9 mm, which may be longer than that from head to foot."""
    grid = Grid.from_spacing((31, 21, 21))
    z, y, x = np.indices(grid.shape)
    mask = (np.hypot((x - 10) / 7.1, (y - 10) / 4.1) <= 1) & (z > 1) & (z <= slice_count + 1)
    image = Image(*reorder_axes(make_texture(grid.shape), grid, axis_order, (0, 0, 0)))
    region = Region.from_mask(*reorder_axes(mask, grid, axis_order, (0, 0, 0)))
    values = {name: str(value) for name, value in MAYO.items()}
    prediction, _ = score_loaded_case(
        ro.load_model("mayo"), Case({"CT": image}, {"GTVp": region}, values)
    )
    assert prediction.score == pytest.approx(-6.8272 + 0.0391 * 62 + 0.1274 * 15)


def test_integral_reproduces_example(data):
    """The example has fractional codes, so each categorical input's score is interpolated."""
    model = ro.load_model("integral-radiomics")
    example = pd.read_csv(data / "published" / "integral" / "weights.csv")["example"].to_numpy()
    raw, score_changes = example.copy(), []
    categories = [(index, source) for index, source in enumerate(model.inputs) if source.levels]
    for index, source in categories:
        raw[index] = source.levels.index(
            {"sex": "male", "smoking_status": "current"}.get(source.name, "no")
        )
    (reference_score,) = model.score_inputs(raw[None])
    for index, _ in categories:
        changed = raw.copy()
        changed[index] = 1 - raw[index]
        score_changes.append(
            example[index] * (model.score_inputs(changed[None])[0] - reference_score)
        )
    assert expit(reference_score + sum(score_changes)) == pytest.approx(0.001029327111, rel=1e-7)


@pytest.mark.parametrize("nodule", ["0008_R_2", "0061_R_3"], ids=["one-level", "one-slice"])
def test_integral_matches_pyradiomics_on_small_nodule(data, tmp_path, monkeypatch, nodule):
    """The crop is padded to a scan, with a bright voxel near the nodule and metal far from it."""
    pytest.importorskip("trimesh")
    monkeypatch.setattr(scipy.special, "sph_harm", compute_legacy_sph_harm, raising=False)
    paths = []
    for kind in ("image", "mask"):
        crop = sitk.ReadImage(data / "nodules" / kind / f"LIDC-IDRI-{nodule}.nii.gz")
        voxels = np.pad(
            sitk.GetArrayFromImage(crop), 20, "reflect" if kind == "image" else "constant"
        )
        if kind == "image":
            voxels[0, 0, 0], voxels[tuple(np.array(voxels.shape) // 2 + [0, 0, 12])] = 3071, 1800
        scan = sitk.GetImageFromArray(voxels)
        scan.SetSpacing(crop.GetSpacing())
        sitk.WriteImage(scan, path := str(tmp_path / f"{kind}.nrrd"))
        paths.append(path)
    directory = data / "published" / "integral"
    parameters = read_mapping(directory / "protocol.yaml")
    del parameters["image"]
    values = extract_reference_features(*paths, parameters)
    values |= {name: code for name, (_, _, code) in INTEGRAL_INPUTS.items()}
    weights = pd.read_csv(directory / "weights.csv")
    standardised = (weights["input"].map(values) - weights["centre"]) / weights["scale"]
    expected = -5.81818207612 + np.dot(weights["weight"], standardised)
    clinical = {name: value for name, value, _ in INTEGRAL_INPUTS.values()}
    case = ro.load_case(images={"CT": paths[0]}, regions={"GTVp": paths[1]}, clinical=clinical)
    risks = ro.predict_risk("integral-radiomics", case, progress=False)
    assert risks["score"].iloc[0] == pytest.approx(expected, abs=1e-5)


def test_ang_reproduces_radcure(data, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "Tools")
    from build_published_models import read_radcure_oropharynx

    patients = read_radcure_oropharynx(data)
    patients = patients.join(ro.predict_risk("ang-oropharynx", patients, progress=False))
    expected = {"low": (637, 0.893), "intermediate": (413, 0.807), "high": (302, 0.493)}
    (validation,) = ro.load_model("ang-oropharynx").validations
    for curve, (name, (count, survival)) in zip(validation.curves, expected.items(), strict=True):
        group = patients[patients["group"] == name]
        actual = KaplanMeierFitter().fit(group["os_days"], group["died"]).predict(1095)
        assert (curve.group, curve.patients, len(group)) == (name, count, count)
        assert actual == pytest.approx(survival, abs=5e-4)
    c_index = concordance_index(patients["os_days"], -patients["score"], patients["died"])
    assert c_index == pytest.approx(0.696, abs=5e-4)
    assert validation.concordance.value == pytest.approx(c_index)


@pytest.mark.parametrize(
    ("values", "group", "survival"),
    [
        (("positive", 10, "T4b", "N3"), "low", 0.930),
        (("positive", 10.5, "T2", "N2a"), "low", 0.930),
        (("positive", 10.5, "T2", "N2b"), "intermediate", 0.708),
        (("negative", 0, "T1", "N0"), "intermediate", 0.708),
        (("negative", 0, "T4a", "N0"), "high", 0.462),
        (("negative", 11, "T1", "N0"), "high", 0.462),
    ],
)
def test_ang_gives_group_and_published_survival(values, group, survival):
    prediction = predict_values(
        "ang-oropharynx", dict(zip(["HPV", "pack_years", "T", "N"], values))
    )
    assert (prediction.group, prediction.probabilities) == (group, {3: pytest.approx(1 - survival)})
    assert group in build_risk_card(ro.load_model("ang-oropharynx"), prediction).group.label.lower()


def test_ang_needs_no_image(run):
    values = ("HPV=negative", "pack_years=30", "T=T2", "N=N1")
    options = [argument for value in values for argument in ("--value", value)]
    run("predict", "--model", "ang-oropharynx", *options, "--out", "risk.csv")
    assert read_rows("risk.csv")[0]["group"] == "high"
