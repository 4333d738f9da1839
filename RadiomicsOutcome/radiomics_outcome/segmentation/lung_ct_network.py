"""One pass of the lung CT network over a field of view."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ..core.arrays import Array, FloatArray
from ..imaging.grid import Grid
from ..imaging.image import Image
from .lung_ct_inputs import PATCH_SIZE, PromptKind

NETWORK_PATH = Path(__file__).with_name("lung_ct.onnx")
_AIR_HU = -1000.0


@cache
def load_session(path: Path) -> Any:
    """Return the onnxruntime session of the network at `path`, which is created once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    # Spinning threads would slow the feature extraction that follows a segmentation.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])


def predict_logits(
    image: Image, centre: FloatArray, sides: FloatArray, kind: PromptKind
) -> tuple[Array, Grid]:
    """Run the network on a field of view. The image is mirrored beyond its edges, as in training.

    Args:
        image: A CT in Hounsfield units.
        centre: The centre of the field of view, in LPS millimetres.
        sides: A 3 x 3 matrix whose columns are its edge vectors.
        kind: The prompt that the field of view is derived from.

    Returns:
        The lesion's logits on the field of view, and their grid.
    """
    from scipy import ndimage

    affine = np.eye(4)
    affine[:3, :3] = sides / PATCH_SIZE
    affine[:3, 3] = centre - affine[:3, :3].sum(axis=1) * (PATCH_SIZE - 1) / 2
    grid = Grid((PATCH_SIZE,) * 3, affine)
    matrix = grid.compute_index_matrix(image.grid)
    positions = np.indices(grid.shape).reshape(3, -1).T @ matrix[:3, :3].T + matrix[:3, 3]
    hu = ndimage.map_coordinates(image.voxels, positions.T, np.float32, order=1, mode="reflect")
    feed = {
        "hu": np.where(np.isfinite(hu), hu, _AIR_HU).reshape(1, 1, *grid.shape),
        "sides_mm": np.linalg.norm(sides, axis=0)[None].astype(np.float32),
        "prompt_kind": np.eye(len(PromptKind), dtype=np.float32)[[kind]],
    }
    session = load_session(NETWORK_PATH)
    (logits,) = session.run(None, feed)
    if kind == PromptKind.BOX:
        # The mean over a patch and its mirror image is more accurate than either.
        (mirrored_logits,) = session.run(None, feed | {"hu": np.flip(feed["hu"]).copy()})
        logits = (logits + np.flip(mirrored_logits)) / 2
    return logits[0, 0], grid
