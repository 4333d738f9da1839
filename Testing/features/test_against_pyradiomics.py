"""Feature values compared with pyradiomics, and the engine that calls it."""

import ast
import csv

import numpy as np
import pytest
import SimpleITK as sitk
import yaml

from pyradiomics_reference import (
    extract_actual_features,
    extract_reference_features,
    find_mismatches,
)
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.catalogue import PYRADIOMICS_FAMILIES
from radiomics_outcome.features.extraction import ENGINES
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.images.volumes import write_volume
from support import (
    DATA,
    WAVELETS,
    get_lung_paths,
    get_sarcoma_paths,
    make_ball,
    make_protocol,
    make_texture,
    measure_features,
)

PYRADIOMICS_DATA = DATA / "pyradiomics"
BRAIN, BREAST = (
    (PYRADIOMICS_DATA / f"{n}_image.nrrd", PYRADIOMICS_DATA / f"{n}_label.nrrd")
    for n in ("brain1", "breast1")
)
PROSTATE = (
    PYRADIOMICS_DATA / "prostate_phantom_subvolume.nrrd",
    PYRADIOMICS_DATA / "prostate_phantom_subvolume-label.nrrd",
)
CASES = {
    "brain": BRAIN,
    "breast": BREAST,
    "prostate": PROSTATE,
    **{f"lung {n}": get_lung_paths(n) for n in (5, 8, 14)},
    **{f"lung {n}, at the edge": get_lung_paths(n) for n in (4, 21)},
    **{
        f"sarcoma {n} {role}": get_sarcoma_paths(n, role)
        for n in (1, 2, 3)
        for role in ("CT", "PET")
    },
}
MESH_FEATURES = {"MeshVolume", "SurfaceArea", "SurfaceVolumeRatio", "Sphericity"}
FAMILIES_3D = {
    "featureClass": {family: None for family in PYRADIOMICS_FAMILIES if family != "shape2D"}
}


@pytest.mark.parametrize("case", CASES)
def test_original_and_wavelet_features_match(data, case):
    document = WAVELETS | {"setting": {"label": 1}}
    actual, expected = (
        extract_actual_features(*CASES[case], document),
        extract_reference_features(*CASES[case], document),
    )
    assert len(actual) == len(expected) == 851
    assert not find_mismatches(actual, expected)


@pytest.mark.parametrize("case", ["brain", "lung 5", "lung 21, at the edge", "sarcoma 2 CT"])
def test_log_features_match(data, case):
    document = {"imageType": {"LoG": {"sigma": [1.0, 2.5, 5.0]}}}
    assert not find_mismatches(
        extract_actual_features(*CASES[case], document),
        extract_reference_features(*CASES[case], document),
    )


@pytest.mark.parametrize(
    "setting",
    [
        {"binCount": 16},
        {"binWidth": 3.3, "voxelArrayShift": 1000},
        {"preCrop": True, "padDistance": 2},
        {"resampledPixelSpacing": [2, 2, 2]},
        {"resampledPixelSpacing": [1.3, 1.3, 0], "interpolator": "sitkLinear"},
        {"resampledPixelSpacing": [1.7, 1.7, 1.7], "interpolator": "sitkLanczosWindowedSinc"},
        {"normalize": True, "normalizeScale": 100, "removeOutliers": 2, "binWidth": 5},
        {"resegmentRange": [-1.5, 1.5], "resegmentMode": "sigma", "resegmentShape": True},
        {
            "resegmentRange": [0.2],
            "resegmentMode": "relative",
            "resegmentShape": True,
            "binWidth": 5,
        },
        {"force2D": True, "force2Ddimension": 1},
        {"distances": [1, 3], "gldm_a": 2, "symmetricalGLCM": False},
        {"weightingNorm": "euclidean"},
        {"weightingNorm": "infinity", "wavelet": "db3", "level": 2, "start_level": 1},
    ],
    ids=str,
)
def test_settings_match_at_image_corner(tmp_path, setting):
    grid = Grid.from_spacing((17, 24, 21), (2.5, 0.9, 0.8))
    paths = tmp_path / "i.nrrd", tmp_path / "m.nrrd"
    write_volume(paths[0], make_texture(grid.shape), grid)
    mask = make_ball(grid.shape, 9, (14, 4, 10), grid.spacing) & (make_texture(grid.shape, 1) > -40)
    write_volume(paths[1], mask.view(np.uint8), grid)
    document = FAMILIES_3D | {
        "setting": setting,
        "imageType": WAVELETS["imageType"] | {"LoG": {"sigma": [2.0]}},
    }
    actual, expected = (
        extract_actual_features(*paths, document),
        extract_reference_features(*paths, document),
    )
    assert actual.keys() == expected.keys()
    assert not find_mismatches(actual, expected)


@pytest.mark.parametrize(
    "name",
    [
        "Params",
        "exampleCT",
        "exampleMR_3mm",
        "exampleMR_5mm",
        "exampleMR_NoResampling",
        "example_allShape",
    ],
)
def test_example_settings_match(data, name):
    document = yaml.safe_load((PYRADIOMICS_DATA / "exampleSettings" / f"{name}.yaml").read_text())
    case = CASES["sarcoma 2 CT"] if "CT" in name else BRAIN
    assert not find_mismatches(
        extract_actual_features(*case, document), extract_reference_features(*case, document)
    )


def read_baselines(family):
    with (PYRADIOMICS_DATA / "baseline" / f"baseline_{family}.csv").open(newline="") as file:
        names, *columns = zip(*csv.reader(file))
    baselines = [dict(zip(names, column)) for column in columns]
    return [
        baseline
        for baseline in baselines
        if baseline["featureName"].startswith(("brain1", "breast1"))
    ]


@pytest.mark.parametrize(
    "family", ["firstorder", "shape", "shape2D", "glcm", "glrlm", "glszm", "gldm", "ngtdm"]
)
def test_stored_baselines_match(data, tmp_path, family):
    baselines = list(read_baselines(family))
    assert len(baselines) >= 2
    for baseline in baselines:
        image, mask = BRAIN if baseline["featureName"].startswith("brain") else BREAST
        setting = ast.literal_eval(baseline["diagnostics_Configuration_Settings"])
        stored = {
            name: float(value) for name, value in baseline.items() if name.startswith("original_")
        }
        if family == "shape2D":
            labels = sitk.ReadImage(mask)
            slice_index = ast.literal_eval(baseline["diagnostics_Mask-corrected_BoundingBox"])[2]
            sitk.WriteImage(
                labels[:, :, slice_index : slice_index + 1], mask := tmp_path / "slice.nrrd"
            )
        document = {"setting": setting, "featureClass": {family: None}}
        if setting["resampledPixelSpacing"] and family == "firstorder":
            # Reproduce the truncation of resampled integer images, which the baselines include.
            from radiomics.imageoperations import resampleImage

            truncated = resampleImage(sitk.ReadImage(image), sitk.ReadImage(mask), **setting)
            image, mask = tmp_path / "image.nrrd", tmp_path / "mask.nrrd"
            for volume, path in zip(truncated, (image, mask)):
                sitk.WriteImage(volume, path)
            setting["resampledPixelSpacing"] = None
        if family == "shape":
            # pyradiomics itself no longer reproduces its stored mesh: expect its current values.
            current = extract_reference_features(image, mask, document)
            outdated = find_mismatches(current, stored).keys()
            assert {name.split("_")[-1] for name in outdated} <= MESH_FEATURES
            assert current == pytest.approx(stored, rel=2e-3)
            stored |= {name: current[name] for name in outdated}
        assert not find_mismatches(extract_actual_features(image, mask, document), stored), (
            baseline["featureName"]
        )


def test_deprecated_features_equal_replacements():
    voxels, mask = make_texture((9, 9, 9)), make_ball((9, 9, 9), 4)
    actual = measure_features(
        voxels, mask, make_protocol({"featureClass": dict.fromkeys(PYRADIOMICS_FAMILIES, "all")})
    )
    for deprecated, replacement in {
        "glcm_Dissimilarity": "glcm_DifferenceAverage",
        "glcm_Homogeneity1": "glcm_Id",
        "glcm_Homogeneity2": "glcm_Idm",
        "glcm_SumVariance": "glcm_ClusterTendency",
        "gldm_GrayLevelNonUniformityNormalized": "firstorder_Uniformity",
    }.items():
        assert actual[f"original_{deprecated}"] == pytest.approx(
            actual[f"original_{replacement}"], rel=1e-12
        )
    assert actual["original_gldm_DependencePercentage"] == 1
    assert actual["original_firstorder_StandardDeviation"] == pytest.approx(voxels[mask].std())


def test_pyradiomics_engine_matches_builtin(monkeypatch):
    from radiomics.featureextractor import RadiomicsFeatureExtractor as Extractor

    calls, execute = [], Extractor.execute
    monkeypatch.setattr(
        Extractor, "execute", lambda *arguments: calls.append(1) or execute(*arguments)
    )
    voxels, mask = make_texture((12, 13, 14)).astype(np.int16), make_ball((12, 13, 14), 5)
    protocol = make_protocol(
        {"imageType": {"Wavelet": {"binWidth": 10}, "LoG": {"sigma": [1]}}},
        resampledPixelSpacing=[1.2, 1.2, 1.2],
    )
    actual = measure_features(voxels, mask, protocol, engine="pyradiomics")
    assert calls
    assert not actual.reasons
    assert actual == pytest.approx(measure_features(voxels, mask, protocol), rel=1e-6)


def test_pyradiomics_engine_rejects_ibsi():
    with pytest.raises(InputError, match="cannot follow IBSI"):
        measure_features(
            make_texture((5, 5, 5)),
            make_ball((5, 5, 5), 2),
            make_protocol("ct"),
            engine="pyradiomics",
        )


@pytest.mark.parametrize(
    "name",
    [
        *("Params", "exampleCT", "exampleVoxel", "example_allShape", "MR_2D_extraction"),
        *("exampleMR_3mm", "exampleMR_5mm", "exampleMR_NoResampling"),
    ],
)
def test_example_parameter_file_matches(data, tmp_path, name):
    path = data / "pyradiomics" / "exampleSettings" / f"{name}.yaml"
    paths = [data / "pyradiomics" / f"brain1_{kind}.nrrd" for kind in ("image", "label")]
    if "2D" in name:
        mask = sitk.ReadImage(paths[1])
        mask[:, :, :12] = mask[:, :, 13:] = 0
        paths[1] = tmp_path / "one-slice.nrrd"
        sitk.WriteImage(mask, paths[1])
    actual, expected = (
        extract_actual_features(*paths, str(path)),
        extract_reference_features(*paths, yaml.safe_load(path.read_text())),
    )
    assert actual.keys() >= expected.keys()
    assert not find_mismatches(actual, expected)


@pytest.mark.parametrize(
    "image_type", ["Square", "SquareRoot", "Logarithm", "Exponential", "Gradient"]
)
def test_other_image_types_match(data, image_type):
    paths = [data / "pyradiomics" / f"brain1_{kind}.nrrd" for kind in ("image", "label")]
    document = {"imageType": {image_type: {}}, "setting": {"binCount": 20}}
    actual, expected = (
        extract_actual_features(*paths, document),
        extract_reference_features(*paths, document),
    )
    assert actual.keys() == expected.keys()
    assert not find_mismatches(actual, expected)


@pytest.mark.parametrize("setting", [{"force2D": True}, {"resampledPixelSpacing": [2, 2]}])
def test_pyradiomics_engine_accepts_2d_settings(setting):
    shape, protocol = (20, 20, 20), make_protocol(**setting)
    expected, actual = (
        measure_features(make_texture(shape), make_ball(shape, 7), protocol, engine=engine)
        for engine in ENGINES
    )
    assert actual == pytest.approx(expected, nan_ok=True)
