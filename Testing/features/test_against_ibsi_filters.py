"""Filters configured by protocol against the response maps of IBSI chapter 2."""

import numpy as np
import pytest

from radiomics_outcome.features.filtering import apply_filters
from radiomics_outcome.imaging.intensities import Intensities
from radiomics_outcome.imaging.resampling import Patch
from radiomics_outcome.io.images.volumes import read_image
from support import make_protocol

ZERO, PERIODIC, FORCE_2D = {"boundary": "zero"}, {"boundary": "periodic"}, {"force2D": True}
MEAN, MAX = {"rotationPooling": "mean"}, {"rotationPooling": "max"}
FINE_GABOR = ZERO | {"sigma": [10], "wavelength": 4, "ellipticity": 0.5}
COARSE_GABOR = {"sigma": [20], "wavelength": 8, "ellipticity": 2.5}
IN_THREE_PLANES = MEAN | {"orthogonalPlanes": True}
HAAR = MEAN | {"wavelet": "haar", "level": 2}


def build_laws_cases(map_id, phantom, kernel, settings):
    settings = settings | {"kernels": [kernel]}
    return {
        f"{map_id}_1": (phantom, "Laws", settings),
        f"{map_id}_2": (phantom, "Laws", settings | MAX),
        f"{map_id}_3": (phantom, "Laws", settings | MAX | {"energyDistance": 7}),
    }


# (phantom, image type, settings), plus the filter name if the image type has several outputs.
RESPONSE_MAPS = {
    **{
        f"1_a_{n}": ("checkerboard", "Mean", {"support": 15, "boundary": rule})
        for n, rule in enumerate(("zero", "nearest", "periodic", "mirror"), 1)
    },
    "1_b_1": ("impulse", "Mean", ZERO | FORCE_2D | {"support": 15}),
    "2_a": ("impulse", "LoG", ZERO | {"sigma": [3]}),
    "2_b": ("checkerboard", "LoG", {"sigma": [5]}),
    "2_c": ("checkerboard", "LoG", FORCE_2D | {"sigma": [5]}),
    **build_laws_cases("3_a", "impulse", "E5L5S5", ZERO),
    **build_laws_cases("3_b", "checkerboard", "E3W5R5", {}),
    **build_laws_cases("3_c", "checkerboard", "L5S5", FORCE_2D),
    "4_a_1": ("impulse", "Gabor", FINE_GABOR | {"angle": 60}),
    "4_a_2": ("impulse", "Gabor", FINE_GABOR | IN_THREE_PLANES | {"angleStep": 45}),
    "4_b_1": ("sphere", "Gabor", COARSE_GABOR | {"angle": 225}),
    "4_b_2": ("sphere", "Gabor", COARSE_GABOR | IN_THREE_PLANES | {"angleStep": 22.5}),
    "5_a_1": ("impulse", "Wavelet", ZERO | {"wavelet": "db2"}, "wavelet-LHL"),
    "5_a_2": ("impulse", "Wavelet", ZERO | MEAN | {"wavelet": "db2"}, "wavelet-LHL"),
    "6_a_1": ("sphere", "Wavelet", PERIODIC, "wavelet-HHL"),
    "6_a_2": ("sphere", "Wavelet", PERIODIC | MEAN, "wavelet-HHL"),
    "7_a_1": ("checkerboard", "Wavelet", HAAR, "wavelet2-LLL"),
    "7_a_2": ("checkerboard", "Wavelet", HAAR, "wavelet2-HHH"),
    **{
        f"8_a_{n}": ("checkerboard", "Simoncelli", PERIODIC | {"level": 3}, f"simoncelli{n}")
        for n in (1, 2, 3)
    },
    "9_a": ("impulse", "LoG", ZERO | {"sigma": [3], "riesz": [1, 0, 0]}),
    "9_b_1": ("sphere", "LoG", ZERO | {"sigma": [3], "riesz": [0, 2, 0]}),
    "10_b_1": ("pattern_1", "Simoncelli", {"boundary": "nearest", "riesz": [0, 2, 0]}),
}


def test_all_response_maps_are_covered(data):
    maps = (data / "ibsi2" / "reference_response_maps").glob("*-ValidCRM.nii.gz")
    assert {path.name.split("-")[0] for path in maps} == RESPONSE_MAPS.keys()


@pytest.mark.parametrize("map_id", RESPONSE_MAPS)
def test_filter_matches_response_map(data, map_id):
    phantom, image_type, settings, *name = RESPONSE_MAPS[map_id]
    image = read_image(data / f"ibsi2/digital_phantom/nifti/{phantom}/image/{phantom}.nii.gz")
    expected = read_image(data / f"ibsi2/reference_response_maps/{map_id}-ValidCRM.nii.gz").voxels
    (part,) = make_protocol({"conventions": "ibsi", "imageType": {image_type: settings}}).parts
    full_mask = np.ones(image.grid.shape, bool)
    patch = Patch(
        Intensities(image.voxels, image.grid.spacing), np.zeros(3, int), full_mask, full_mask
    )
    (selected_filter,) = [spec for spec in part.filters if [spec.name] == name or not name]
    actual = apply_filters(patch, [selected_filter], True, False)[selected_filter.name]
    assert np.abs(actual - expected.ravel()).max() / np.ptp(expected) <= 0.01
