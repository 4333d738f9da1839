"""Specks in the panel and the console, and in scenes that predate their removal."""

import json

import pytest

import scene_nodes
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.presets import list_presets, load_protocol
from RadiomicsOutcomeLib.presenters.panel_state import get_parameter_node
from RadiomicsOutcomeLib.presenters.protocol_versions import pin_version_1
from support import make_ball, make_texture

GRID = Grid.from_spacing((24, 24, 64))
LESION = make_ball(GRID.shape, 6, (12, 12, 12))
WITH_SPECK = LESION | make_ball(GRID.shape, 0, (12, 12, 55))


@pytest.mark.parametrize("name", sorted(list_presets("protocol").keys() - {"dose"}))
def test_pinned_protocol_has_old_behaviour(name):
    pinned = load_protocol([pin_version_1(name)])
    behaviours = {(part.setting.remove_specks, part.collapsed_texture) for part in pinned.parts}
    assert behaviours == {(False, "compute")}
    assert pinned.is_compatible_with(load_protocol(name))


def test_pinned_document_computes_collapsed_texture():
    document = {"parts": [{"conventions": "ibsi", "imageType": {"Wavelet": {}}}]}
    assert load_protocol([document]).parts[0].collapsed_texture == "undefined"
    assert load_protocol([pin_version_1(document)]).parts[0].collapsed_texture == "compute"


def test_old_scene_keeps_speck(session, scene):
    scene_nodes.create_volume("CT", make_texture(GRID.shape), GRID)
    scene_nodes.create_segmentation(GRID, {"GTVp": WITH_SPECK})
    volume = "CT.GTVp.original_shape_VoxelVolume"
    assert session.wait_until_idle().features["features"][volume] == LESION.sum()

    saved = json.loads(get_parameter_node(scene).GetParameter("choices"))
    del saved["protocol_version"]
    get_parameter_node(scene).SetParameter("choices", json.dumps(saved))
    session.recompute_results()
    assert session.wait_until_idle().features["features"][volume] == LESION.sum() + 1


def test_ring_ignores_speck(logic):
    ct = scene_nodes.create_volume("CT", make_texture(GRID.shape), GRID)
    ring = {"of": "GTVp", "ring_mm": 3}
    actual, expected = (
        logic.extract(
            ct, {"GTVp": scene_nodes.create_segmentation(GRID, {"GTVp": mask}), "ring": ring}
        )
        for mask in (WITH_SPECK, LESION)
    )
    assert actual["features"] == expected["features"]
