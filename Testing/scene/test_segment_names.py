"""Selecting segments by name or id."""

import pytest

import scene_nodes
from radiomics_outcome.core.errors import InputError
from radiomics_outcome.imaging.grid import Grid
from RadiomicsOutcomeLib.scene.cases import serialise_region
from RadiomicsOutcomeLib.scene.segments import get_segment_names
from support import make_ball

GRID = Grid.from_spacing((12, 12, 24))


def test_duplicate_segment_names_require_ids(scene):
    masks = {"a": make_ball(GRID.shape, 4, (6, 6, 6)), "b": make_ball(GRID.shape, 2, (6, 6, 18))}
    node = scene_nodes.create_segmentation(GRID, masks)
    ids = list(get_segment_names(node))
    for segment_id in ids:
        node.GetSegmentation().GetSegment(segment_id).SetName("GTV")
    counts = [serialise_region((node, segment_id))["masks"][0][0].sum() for segment_id in ids]
    assert counts == [mask.sum() for mask in masks.values()]
    with pytest.raises(InputError, match="several segments named 'GTV'"):
        serialise_region((node, "GTV"))
