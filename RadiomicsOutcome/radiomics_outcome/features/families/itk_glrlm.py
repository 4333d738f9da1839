"""ITK-style run lengths, which are measured in mm and may extend outside the region."""

from collections.abc import Collection

import numpy as np

from ...core.arrays import Array, BoolArray, FloatArray, IntArray
from ...core.jit import compile_kernel
from .emphasis import compute_emphasis_features
from .glrlm import NAMES
from .itk_common import BIN_COUNT, crop_to_largest_component, summarise_directions
from .lattice import Lattice, compute_step_lengths
from .values import CONSTANT_INTENSITY_REASON, FeatureValues, mark_undefined

_ITK_NAMES = {
    name: name.replace("Gray", "Grey").replace("NonUniformity", "Nonuniformity")
    for name in NAMES
    if name.endswith(("Emphasis", "NonUniformity"))
}
# The bins span twice the region's range, so only its maximum falls in the upper half.
_LEVEL_COUNT = BIN_COUNT // 2 + 1


def compute_itk_glrlm_features(
    box: FloatArray, mask: BoolArray, spacing: FloatArray, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the ITK-style GLRLM features of the largest connected component.

    Args:
        box: Intensities in the bounding box of `mask`.
        mask: Boolean mask of the region.
        spacing: Voxel size in mm, in (z, y, x) order.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    box, mask = crop_to_largest_component(box, mask)
    values = box[mask]
    minimum, span = values.min(), np.ptp(values)
    if not span:
        return mark_undefined(requested_features, CONSTANT_INTENSITY_REASON)
    # Padded even where it is one voxel thick, since ITK counts runs along all thirteen directions.
    padded = np.pad(mask, 1)
    lattice = Lattice(
        padded.shape, spacing, padded.shape, np.flatnonzero(padded), mask, np.full(3, -1)
    )
    scaled_values = np.clip(box - minimum, -span, 2 * span) / span
    volume = np.pad(
        np.floor(scaled_values * (BIN_COUNT // 2)).astype(np.int8), 1, constant_values=-1
    )
    directions = lattice.get_directions((1,), None)
    run_counts = np.zeros((len(directions), _LEVEL_COUNT, max(mask.shape)), np.int32)
    _count_runs(volume.ravel(), lattice.positions, lattice.compute_offsets(directions), run_counts)

    # The published extractor's diagonal overshoots the box by a voxel along each axis.
    max_length = float(np.linalg.norm(np.add(mask.shape, 1) * spacing)) * 2 / 3
    grey_levels = np.arange(1.0, _LEVEL_COUNT + 1)
    sizes = np.arange(1.0, BIN_COUNT + 1)
    rows = []
    for counts, step in zip(run_counts, compute_step_lengths(lattice, directions, "euclidean")):
        matrix = counts @ _encode_length_bins(np.arange(counts.shape[1]) * step, max_length)
        if not matrix.any():
            return mark_undefined(
                requested_features, "along a direction every run is too long to count"
            )
        rows.append(
            compute_emphasis_features(NAMES, matrix[None].astype(np.float64), grey_levels, sizes)
        )
    return summarise_directions(
        {itk_name: np.array([row[name] for row in rows]) for name, itk_name in _ITK_NAMES.items()}
    )


def _encode_length_bins(lengths: FloatArray, max_length: float) -> BoolArray:
    """Return a one-hot bin row per length, all false above `max_length`.

    The edges are float32 as in ITK, since diagonal runs in a cubic box end exactly on them.
    """
    edges = np.arange(BIN_COUNT, dtype=np.float32) * np.float32(max_length / BIN_COUNT)
    bins = edges.astype(np.float64).searchsorted(lengths, side="right") - 1
    return np.asarray((bins[:, None] == np.arange(BIN_COUNT)) & (lengths <= max_length)[:, None])


@compile_kernel
def _count_runs(volume: Array, positions: IntArray, offsets: IntArray, run_counts: Array) -> None:
    """Count runs from their first region voxel to a change of level or the edge of the box."""
    for direction in range(len(offsets)):
        counts, offset = run_counts[direction], offsets[direction]
        visited = np.zeros(len(volume), np.bool_)
        for position in positions:
            if not visited[np.uintp(position)]:
                level = volume[np.uintp(position)]
                next_position = position + offset
                steps = 0
                while volume[np.uintp(next_position)] == level:
                    visited[np.uintp(next_position)] = True
                    next_position += offset
                    steps += 1
                counts[level, steps] += 1
