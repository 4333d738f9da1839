"""The published models from the console, on MRML nodes and a real worker."""

import numpy as np
import pytest

import scene_nodes
from radiomics_outcome.imaging.case import Case
from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.imaging.image import Image
from radiomics_outcome.imaging.regions import Region
from radiomics_outcome.io.artifacts.model_files import load_model
from support import make_ball, make_texture, score_loaded_case


@pytest.mark.parametrize("name", ["herder", "integral-radiomics"])
def test_console_matches_whole_image_score(logic, scene, name):
    """The bright voxel, 9 mm from the nodule, sets the scale of four of INTEGRAL's filters."""
    grid = Grid.from_spacing((40, 60, 60), (1.25, 0.7, 0.7))
    voxels = make_texture(grid.shape).astype(np.int16)
    voxels[20, 30, 47] = 3000
    mask = make_ball(grid.shape, 3, (20, 30, 30), grid.spacing)
    model = load_model(name)
    values = {
        source.name: source.levels[-1] if source.levels else str(source.valid_range.high - 10)
        for source in model.entered_inputs
    }
    case = Case({"CT": Image(voxels, grid)}, {"GTVp": Region.from_mask(mask, grid)}, values)
    images = {"CT": scene_nodes.create_volume("CT", voxels, grid)}
    result = logic.predict(
        images, scene_nodes.create_segmentation(grid, {"GTVp": mask}), name, values
    )
    assert result["score"] == pytest.approx(score_loaded_case(model, case)[0].score)


def test_console_scores_clinical_model_without_nodes(logic):
    values = {"HPV": "positive", "pack_years": 20, "T": "T2", "N": "N2c"}
    assert logic.predict({}, {}, "ang-oropharynx", values)["group"] == "intermediate"
