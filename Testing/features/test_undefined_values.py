"""`undefinedValues: pyradiomics`, against pyradiomics on degenerate regions."""

import numpy as np
import pytest
import SimpleITK as sitk

from pyradiomics_reference import (
    extract_actual_features,
    extract_reference_features,
    find_mismatches,
)


@pytest.mark.parametrize("slice_count", [1, 3])
@pytest.mark.parametrize("spread", [0, 20], ids=["constant", "one-level"])
def test_degenerate_region_gets_pyradiomics_values(tmp_path, spread, slice_count):
    voxels = 100 + spread * np.random.default_rng(0).random((7, 8, 9))
    mask = np.zeros(voxels.shape, np.uint8)
    mask[2 : 2 + slice_count, 2:5, 2:7] = 1
    paths = [str(tmp_path / "image.nrrd"), str(tmp_path / "mask.nrrd")]
    for array, path in zip((voxels, mask), paths):
        sitk.WriteImage(sitk.GetImageFromArray(array), path)
    document = {"setting": {"binWidth": 25}}
    assert isinstance(extract_actual_features(*paths, document)["original_glcm_MCC"], str)
    actual = extract_actual_features(*paths, document | {"undefinedValues": "pyradiomics"})
    assert [name for name, value in actual.items() if isinstance(value, str)] == []
    assert find_mismatches(actual, extract_reference_features(*paths, document)) == {}
