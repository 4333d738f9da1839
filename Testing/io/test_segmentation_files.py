"""Slicer's layered segmentation files."""

import numpy as np
import pytest
import SimpleITK as sitk

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.io.images.regions import read_region
from support import make_ball, make_protocol

SHAPE = (14, 14, 24)
CTV, GTV, NODE = (
    make_ball(SHAPE, 6, (7, 7, 7)),
    make_ball(SHAPE, 3, (7, 7, 7)),
    make_ball(SHAPE, 2, (7, 7, 19)),
)


def test_segments_by_layer_label_and_name(tmp_path):
    layers = np.stack([CTV + 2 * NODE, 1 * GTV + 2 * NODE], axis=-1).astype(np.uint8)
    image = sitk.GetImageFromArray(layers, isVector=True)
    segments = [("肺", 0, 1), ("node", 0, 2), ("Sättiger", 1, 1), ("node", 1, 2)]
    for number, segment in enumerate(segments):
        for key, value in zip(("Name", "Layer", "LabelValue"), segment):
            image.SetMetaData(f"Segment{number}_{key}", str(value))
    sitk.WriteImage(image, tmp_path / "s.seg.nrrd")

    def count_voxels(name):
        return read_region(
            f"s.seg.nrrd#{name}", tmp_path, make_protocol().parts[0].setting
        ).mask.sum()

    assert (count_voxels("肺"), count_voxels("Sättiger")) == (CTV.sum(), GTV.sum())
    with pytest.raises(InputError, match="several segments"):
        count_voxels("node")
