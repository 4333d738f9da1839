"""DVH metrics, against closed forms, Nelms's analytical phantoms and Eclipse."""

import shutil
from dataclasses import replace
from math import isnan

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.dose import sum_doses
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.reporting.dvh_plot import build_dvh_plot
from support import read_rows, reorder_axes

GRID = Grid.from_spacing((21, 11, 11), (3, 3, 3))
# 1 Gy per mm along z, from 0 to 60 Gy.
RAMP = Image(3.0 * np.indices(GRID.shape)[0], GRID)
PREFIX = "DOSE.GTVp.original_"


def make_box(z_min, z_max, width=10):
    centre = np.array([15, 15, (z_min + z_max) / 2])
    return Region.from_box(centre, np.diag([width, width, z_max - z_min]))


def make_dvh_protocol(names, **document):
    return load_protocol([{"image": "DOSE", "featureClass": {"dvh": list(names)}, **document}])


def extract_dose(region, protocol, dose=RAMP):
    return extract_case_features(Case({"DOSE": dose}, {"GTVp": region}), protocol)


def get_metrics(result):
    return {name.partition("_dvh_")[2]: value for name, value in result.values.items()}


def test_metrics_of_linear_gradient():
    def compute_geud(exponent):
        integral = (50 ** (exponent + 1) - 10 ** (exponent + 1)) / (exponent + 1)
        return (integral / 40) ** (1 / exponent)

    expected = {"Dmean": 30, "Dmin": 10, "Dmax": 50, "D95": 12, "D2": 49.2, "D99p5": 10.2}
    expected |= {"D1cc": 40, "V20": 75, "V12p5cc": 3.75, "V60": 0, "Volume": 4, "D100": 10}
    expected |= {"gEUD": compute_geud(-10), "gEUD8": compute_geud(8), "gEUD1": 30}
    result = extract_dose(make_box(10, 50), make_dvh_protocol(expected))
    assert get_metrics(result) == pytest.approx(expected, abs=0.005)


def test_level_spellings():
    protocol = make_dvh_protocol(["D0.03cc", "V20Gy", "D95%", "gEUD-5", "D9cc"])
    result = extract_dose(make_box(10, 50), protocol)
    assert list(get_metrics(result)) == ["D0p03cc", "V20", "D95", "gEUDm5", "D9cc"]
    assert result.reasons == {f"{PREFIX}dvh_D9cc": "the region has only 4 mL"}
    for name in ("D101", "V", "gEUD0", "Dmedian"):
        with pytest.raises(InputError, match=f"no feature '{name}'"):
            make_dvh_protocol([name])


def test_uniform_dose_reaches_its_level():
    dose = Image(np.full(GRID.shape, 60 - 1e-5, np.float32), GRID)
    metrics = get_metrics(extract_dose(make_box(10, 50), make_dvh_protocol(["V60", "V60.1"]), dose))
    assert metrics == {"V60": 100, "V60p1": 0}


def test_region_between_dose_voxel_centres():
    result = extract_dose(make_box(10, 11), load_protocol("dose"))
    assert result.values[f"{PREFIX}dvh_Dmean"] == pytest.approx(10.5)
    assert "no voxel centre" in result.reasons[f"{PREFIX}glcm_Contrast"]


def test_metrics_are_independent_of_storage_order():
    rng = np.random.default_rng(0)
    voxels, mask = rng.uniform(0, 70, GRID.shape), rng.random((9, 8, 7)) < 0.7
    mask_grid = Grid.from_spacing(mask.shape, (2, 1, 1)).translate(np.full(3, 7.3))
    protocol = make_dvh_protocol(["D95", "Dmax", "V40"])
    expected = extract_dose(Region.from_mask(mask, mask_grid), protocol, Image(voxels, GRID))
    region = Region.from_mask(*reorder_axes(mask, mask_grid, (2, 0, 1), (1, 0, 1)))
    actual = extract_dose(
        region, protocol, Image(*reorder_axes(voxels, GRID, (1, 2, 0), (0, 1, 1)))
    )
    assert actual.values == pytest.approx(expected.values)


def test_region_outside_dose_grid():
    # The grid ends at z = 61.5 mm.
    region = make_box(31.5, 71.5)
    result = extract_dose(region, load_protocol("dose"))
    defined_names = [name for name, value in result.values.items() if not isnan(value)]
    assert defined_names == [f"{PREFIX}dvh_Volume"]
    assert set(result.reasons.values()) == {"25% of the region lies outside the dose grid"}
    assert "are undefined" in result.warnings[0]
    plot = build_dvh_plot(Case({"DOSE": RAMP}, {"GTVp": region}), load_protocol("dose").parts[0])
    assert (plot.series, "without GTVp" in plot.title) == ([], True)
    result = extract_dose(region, make_dvh_protocol(["V5", "D95"], outsideDoseGrid="zero"))
    assert get_metrics(result) == pytest.approx({"V5": 75, "D95": 0}, abs=0.01)
    assert "as 0 Gy" in result.warnings[0]


def test_region_outside_one_summand():
    boost = Image(np.full((8, 11, 11), 10.0), GRID.get_subgrid(np.zeros(3), (8, 11, 11)))
    total, protocol = sum_doses([RAMP, boost], is_concurrent=False), make_dvh_protocol(["Dmean"])
    assert get_metrics(extract_dose(make_box(5, 15), protocol, total))["Dmean"] == pytest.approx(20)
    assert isnan(get_metrics(extract_dose(make_box(15, 35), protocol, total))["Dmean"])


def test_nan_dose_is_unknown():
    dose = replace(RAMP, voxels=np.where(RAMP.voxels == 48, np.nan, RAMP.voxels))
    assert isnan(get_metrics(extract_dose(make_box(10, 46), make_dvh_protocol(["D2"]), dose))["D2"])


def test_metrics_of_each_lesion():
    mask = np.zeros(GRID.shape, bool)
    mask[2:5, 3:6, 3:6] = mask[15, 3:6, 3:6] = True
    protocol = make_dvh_protocol(["Dmean"], lesions="each", lesionColumns=2)
    metrics = get_metrics(extract_dose(Region.from_mask(mask, GRID), protocol))
    assert metrics == pytest.approx({"Dmean_lesion1": 9, "Dmean_lesion2": 45})


def test_eqd2_applies_to_dvh_and_texture():
    protocol = load_protocol(
        [{"extends": "dose", "eqd2": {"alphaBeta": 10, "defaultFractions": 3}}]
    )
    result = extract_dose(make_box(10, 50), protocol, Image(np.full(GRID.shape, 54.0), GRID))
    # 3 x 18 Gy has a BED of 151.2 Gy.
    for feature in ("dvh_D95", "firstorder_Mean"):
        assert result.values[PREFIX + feature] == pytest.approx(151.2 / 1.2)
    assert "3 fractions" in result.regions["DOSE.GTVp"].conversion


@pytest.mark.parametrize(
    ("dose", "message"),
    [
        (replace(RAMP, voxels=RAMP.voxels * 100), "in cGy or unscaled"),
        (replace(RAMP, voxels=RAMP.voxels * 20 - 1000), "as a CT"),
        (replace(RAMP, voxels=RAMP.voxels * 0), "no dose above 0"),
        (replace(RAMP, unit="SUV"), "Gy is needed"),
    ],
)
def test_image_not_in_gray_raises(dose, message):
    with pytest.raises(InputError, match=message):
        extract_dose(make_box(10, 50), load_protocol("dose"), dose)


@pytest.mark.parametrize(("scale", "message"), [(1.8, "in percent"), (1 / 60, "reaches only 1 Gy")])
def test_unusual_maximum_warns(scale, message):
    dose = replace(RAMP, voxels=RAMP.voxels * scale)
    assert message in extract_dose(make_box(10, 50), make_dvh_protocol(["D2"]), dose).warnings[0]


def measure_files(directory, dose_name, structure_source, protocol):
    files = CaseFiles(
        "a", {"DOSE": dose_name}, {"GTVp": structure_source}, base_directory=directory
    )
    return get_metrics(extract_case_features(files.load_case(protocol), protocol))


def test_nelms_phantoms(data, tmp_path):
    shutil.unpack_archive(data / "dose" / "nelms.zip", tmp_path)
    protocol, errors = make_dvh_protocol(["Dmean", "D95"]), []
    for row in read_rows(data / "dose" / "nelms_analytical_cGy.csv"):
        gradient = "AntPost" if "AP" in row["gradient"] else "SupInf"
        dose_name = f"Linear_{gradient}_{row['dose_voxel_mm']}mm_Aligned.dcm"
        metrics = measure_files(tmp_path, dose_name, f"{row['structure']}.dcm#2", protocol)
        errors.append([100 * value / float(row[name]) - 1 for name, value in metrics.items()])
    mean_errors, d95_errors = np.abs(errors).T
    assert len(errors) == 30
    assert mean_errors.max() < 0.005
    assert np.median(d95_errors) < 0.01


def test_eclipse_plan(data, tmp_path):
    shutil.unpack_archive(data / "dose" / "ent.zip", tmp_path)
    protocol = make_dvh_protocol(["Dmean"], outsideDoseGrid="zero")
    errors = {}
    for row in read_rows(data / "dose" / "ent_eclipse.csv"):
        metrics = measure_files(tmp_path, "dose.nrrd", f"RS.ent.dcm#{row['structure']}", protocol)
        errors[row["structure"]] = abs(metrics["Dmean"] - float(row["mean_Gy"]))
    # docs/dose.md explains the exception, a 0.1 mL structure in a steep gradient.
    assert errors.pop("Dose 5200[cGy]") < 0.5
    assert len(errors) == 15
    assert all(error < 0.3 for error in errors.values())
