"""The full names of features that reports and warnings show."""

import pytest

from radiomics_outcome.features.catalogue import load_catalogue
from radiomics_outcome.features.labels import format_input_label


@pytest.mark.parametrize(
    ("input_name", "expected"),
    [
        ("CT.GTVp.original_glcm_Idm", "GTVp CT GLCM inverse difference moment"),
        ("CT.GTVp.original_shape_VoxelVolume", "GTVp CT volume"),
        ("PET.GTVn.original_pet_TLG", "GTVn PET total lesion glycolysis"),
        ("original_shape_Maximum3DDiameter", "maximum 3D diameter"),
        ("wavelet-HLH_firstorder_10Percentile", "wavelet HLH intensity 10th percentile"),
        ("original_glszm_ZoneEntropy_c16", "GLSZM zone entropy (c16)"),
        ("age", "age"),
    ],
)
def test_input_label(input_name, expected):
    assert format_input_label(input_name) == expected


def test_catalogue_labels_are_unique():
    # A nomogram keys its scales by label.
    labels = [
        format_input_label(f"original_{family}_{name}")
        for family, entries in load_catalogue().items()
        for name in entries
    ]
    assert len(set(labels)) == len(labels)
