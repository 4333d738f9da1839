"""Feature maps from the console."""

import numpy as np
import pytest
import slicer

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from support import make_ball, make_texture

GRID = Grid.from_spacing((30, 30, 30))
CT, TUMOUR = make_texture(GRID.shape).astype(np.int16), make_ball(GRID.shape, 9)


def test_console_feature_map(logic):
    ct, region = (
        scene_nodes.create_volume("CT", CT, GRID),
        scene_nodes.create_segmentation(GRID, {"T": TUMOUR}),
    )
    feature_map = logic.featureMap(ct, region, "original_firstorder_Maximum", "pyradiomics")
    voxels = slicer.util.arrayFromVolume(feature_map)
    assert np.isfinite(voxels).sum() == TUMOUR.sum()
    assert np.nanmax(voxels) == CT[TUMOUR].max()
    with pytest.raises(InputError, match="has no map"):
        logic.featureMap(ct, region, "original_shape_Sphericity")
