"""Normalisation by the mean and standard deviation of a reference region."""

import numpy as np
import pytest

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.features.catalogue import parse_column
from radiomics_outcome.features.extraction import extract_case_features
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.cases import CaseFiles
from radiomics_outcome.io.images.volumes import write_volume
from support import make_ball, make_protocol, make_texture

GRID = Grid.from_spacing((14, 14, 30))
TUMOUR, MUSCLE = make_ball(GRID.shape, 4, (7, 7, 7)), make_ball(GRID.shape, 5, (7, 7, 22))
VOXELS = make_texture(GRID.shape) + 300 + 100 * TUMOUR
MEAN = "MR.GTVp.original_firstorder_Mean"
MUSCLE_PROTOCOL = make_protocol(normalize=True, normalizeRegion="muscle")
EXPECTED_Z_SCORE = (VOXELS[TUMOUR].mean() - VOXELS[MUSCLE].mean()) / VOXELS[MUSCLE].std(ddof=1)


def compute_mean_z_score(protocol, padding=0, muscle=MUSCLE, result_cache=None):
    padded = np.pad(VOXELS, padding)
    image = Image(
        padded, GRID.get_subgrid(np.full(3, -padding), padded.shape), result_cache=result_cache
    )
    regions = {"GTVp": Region.from_mask(TUMOUR, GRID), "muscle": Region.from_mask(muscle, GRID)}
    return extract_case_features(
        Case({"MR": image}, regions), protocol, [parse_column(MEAN)]
    ).values[MEAN]


def test_reference_region_ignores_field_of_view():
    assert [compute_mean_z_score(MUSCLE_PROTOCOL, padding) for padding in (0, 9)] == pytest.approx(
        [EXPECTED_Z_SCORE] * 2, rel=1e-12
    )
    assert (
        compute_mean_z_score(make_protocol(normalize=True), 9)
        > compute_mean_z_score(make_protocol(normalize=True)) + 1
    )
    assert "muscle" in str(MUSCLE_PROTOCOL.document)


def test_reference_edit_invalidates_cache():
    result_cache = {}
    assert compute_mean_z_score(MUSCLE_PROTOCOL, result_cache=result_cache) == pytest.approx(
        EXPECTED_Z_SCORE
    )
    assert compute_mean_z_score(
        MUSCLE_PROTOCOL, muscle=TUMOUR, result_cache=result_cache
    ) == pytest.approx(0, abs=1e-12)


def test_reference_loaded_for_selected_columns(tmp_path):
    for name, voxels in (
        ("mr", VOXELS),
        ("t", TUMOUR.view(np.uint8)),
        ("m", MUSCLE.view(np.uint8)),
    ):
        write_volume(tmp_path / f"{name}.nii", voxels, GRID)
    files = CaseFiles("", {"MR": "mr.nii"}, {"GTVp": "t.nii", "muscle": "m.nii"}, {}, tmp_path)
    columns = [parse_column(MEAN)]
    assert extract_case_features(
        files.load_case(MUSCLE_PROTOCOL, columns), MUSCLE_PROTOCOL, columns
    ).values[MEAN] == pytest.approx(EXPECTED_Z_SCORE)


def test_missing_or_unused_reference_is_rejected():
    with pytest.raises(InputError, match="normalises by the region muscle"):
        compute_mean_z_score(MUSCLE_PROTOCOL, muscle=MUSCLE & False)
    with pytest.raises(InputError, match="needs 'normalize: true'"):
        make_protocol(normalizeRegion="muscle")
