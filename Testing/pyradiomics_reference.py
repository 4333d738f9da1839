"""Reference values from pyradiomics on float64 images, and comparisons against them."""

import logging
import warnings
from contextlib import nullcontext
from copy import deepcopy
from unittest.mock import Mock, patch

import numpy as np
import radiomics
import scipy.special
import SimpleITK as sitk
from radiomics.featureextractor import RadiomicsFeatureExtractor

from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.io.cases import CaseFiles
from support import make_protocol

radiomics.logger.setLevel(logging.CRITICAL)

# pyradiomics' placeholders for values that are 0 / 0.
PLACEHOLDERS = {
    "glcm_Correlation": 1,
    "glcm_MCC": 1,
    "glcm_Imc1": 0,
    "firstorder_Skewness": 0,
    "firstorder_Kurtosis": 0,
    "ngtdm_Coarseness": 1e6,
    "ngtdm_Contrast": 0,
    "ngtdm_Busyness": 0,
    "ngtdm_Strength": 0,
}
# pyradiomics' entropies of zero come out as -3e-16.
ZERO_TOLERANCE = 1e-12


def compute_legacy_sph_harm(order, degree, azimuth, polar):
    """Replace scipy's removed `sph_harm`, which used only the cosine of the polar angle."""
    ratio = scipy.special.factorial(degree - order) / scipy.special.factorial(degree + order)
    legendre = scipy.special.lpmv(order, degree, np.cos(polar))
    return np.sqrt((2 * degree + 1) / (4 * np.pi) * ratio) * legendre * np.exp(1j * order * azimuth)


def extract_reference_features(image, mask, document):
    """Return pyradiomics' feature values for an image file and a mask file."""
    extractor = RadiomicsFeatureExtractor(deepcopy(document), additionalInfo=False)
    with warnings.catch_warnings(action="ignore"):
        values = extractor.execute(sitk.ReadImage(image, sitk.sitkFloat64), sitk.ReadImage(mask))
    return {name: float(value) for name, value in values.items()}


def extract_reference_maps(volumes, document):
    """Return pyradiomics' voxel-based map of each feature."""
    # pyradiomics' own silent progress reporter crashes in voxel mode.
    with patch("radiomics.base.getProgressReporter", lambda *_, **__: nullcontext(Mock())):
        extractor = RadiomicsFeatureExtractor(deepcopy(document), additionalInfo=False)
        with warnings.catch_warnings(action="ignore"):
            return extractor.execute(*volumes, voxelBased=True)


def extract_actual_features(image, mask, document):
    """Return each feature's value from `radiomics_outcome`, or the reason why it is undefined."""
    parsed_protocol = make_protocol(document)
    extraction = extract_case_features(
        CaseFiles("case", {"I": str(image)}, {"R": str(mask)}).load_case(parsed_protocol),
        parsed_protocol,
    )
    return {
        name[4:]: extraction.reasons.get(name, value) for name, value in extraction.values.items()
    }


def compute_relative_errors(actual, reference):
    """Return relative errors; an undefined value is compared as pyradiomics' placeholder."""
    errors = {}
    for name, expected in reference.items():
        value = actual[name]
        if isinstance(value, str):
            value = PLACEHOLDERS[name.split("_", 1)[1]]
        both_zero = max(abs(value), abs(expected)) < ZERO_TOLERANCE
        errors[name] = (
            0 if both_zero else abs(value - expected) / max(abs(expected), ZERO_TOLERANCE)
        )
    return errors


def find_mismatches(actual, reference):
    """Return (actual, reference) for each feature with a relative error above 1e-6."""
    errors = compute_relative_errors(actual, reference)
    return {
        name: (actual[name], reference[name]) for name, error in errors.items() if not error <= 1e-6
    }
