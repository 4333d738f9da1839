"""Entries of a parameter file that pyradiomics accepts and does not apply."""

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.artifacts.presets import load_protocol
from support import make_ball, make_protocol, make_texture, measure_features

SHAPE = (16, 16, 16)
VOXELS, MASK = make_texture(SHAPE), make_ball(SHAPE, 5)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("imageType: {Original: {}, LoG: {}}", "LoG has no sigma"),
        ("imageType: {LoG: {sigma: []}}", "LoG has no sigma"),
        ("imageType: {Original: {sigma: [2.0]}}", "sigma under Original is ignored"),
        ("imageType: {Square: {normalize: true}}", "normalize under Square is ignored"),
        ("imageType: {Original: {resegmentRange: [0, 50]}}", "resegmentRange under Original"),
        ("imageType: {Original: {resampledPixelSpacing: [2, 2, 2]}}", "Spacing under Original"),
        ("setting: {binCount: 8}\nimageType: {Original: {binWidth: 5}}", "binWidth under Original"),
        ("setting: {normalize: , preCrop: , weightingNorm: }", ""),
    ],
)
def test_values_match_pyradiomics(tmp_path, text, warning):
    featureextractor = pytest.importorskip("radiomics.featureextractor")
    (path := tmp_path / "params.yaml").write_text(text)
    extractor = featureextractor.RadiomicsFeatureExtractor(str(path), additionalInfo=False)
    expected = extractor.execute(*map(sitk.GetImageFromArray, (VOXELS, MASK.view(np.uint8))))
    actual = measure_features(VOXELS, MASK, load_protocol(str(path)))
    assert actual == pytest.approx({name: float(value) for name, value in expected.items()})
    assert warning in actual.warnings if warning else not actual.warnings


@pytest.mark.parametrize(
    "document", [{"conventions": "ibsi"}, {"featureClass": {"glcm": None}}], ids=["ibsi", "empty"]
)
def test_log_without_sigma_is_refused(document):
    with pytest.raises(InputError, match="sigma"):
        make_protocol(document | {"imageType": {"LoG": {}}})


@pytest.mark.parametrize(
    "name", ["sitkNearestNeighbor", "sitkLinear", "sitkBSpline", "sitkGaussian"]
)
def test_interpolator_code(name):
    assert make_protocol(interpolator=getattr(sitk, name)).parts[0].setting.interpolator == name


def test_unsupported_interpolator_code():
    with pytest.raises(InputError, match="interpolator 25 is not supported"):
        make_protocol(interpolator=sitk.sitkBSpline5)
