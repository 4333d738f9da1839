"""Grey-level run length matrix (GLRLM) features."""

from collections.abc import Collection

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.jit import compile_kernel
from ..settings import ProtocolSettings
from .emphasis import build_emphasis_names, compute_emphasis_features
from .lattice import (
    DIRECTION_COUNT,
    GreyLevels,
    Lattice,
    compute_step_lengths,
    match_preceding_neighbours,
)
from .values import NO_NEIGHBOURS_REASON, FeatureValues, mark_undefined

NAMES = build_emphasis_names("ShortRun", "LongRun", "Run", "RunLength", "Run")
# The direction count rounded up to a power of two, so that indexing is a bit shift.
_PADDED_DIRECTION_COUNT = 16
_PLANAR_DIRECTION_COUNT = 4


def compute_glrlm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the GLRLM features, averaged or merged over directions.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        Each feature's value, or the reason why it is undefined.
    """
    directions = levels.lattice.get_neighbour_steps((1,), settings.slice_axis).directions
    matrices = build_region_run_matrices(levels, directions, settings, ibsi)
    if not len(matrices):
        return mark_undefined(requested_features, NO_NEIGHBOURS_REASON)
    return compute_emphasis_features(
        NAMES, matrices, levels.present_levels, np.arange(1.0, matrices.shape[2] + 1)
    )


def build_region_run_matrices(
    levels: GreyLevels, directions: IntArray, settings: ProtocolSettings, ibsi: bool
) -> FloatArray:
    """Build a region's run length matrices with the weighting in `settings`.

    Args:
        levels: The discretised region.
        directions: One (z, y, x) step per row.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.

    Returns:
        The result of `build_run_matrices`.
    """
    lattice = levels.lattice
    shape = np.array(lattice.padded_shape)
    weights = compute_run_weights(lattice, directions, settings)
    region = levels.volume, shape, lattice.positions, levels.level_rows, len(levels.present_levels)
    return build_run_matrices(*region, directions, weights, ibsi)


def compute_run_weights(
    lattice: Lattice, directions: IntArray, settings: ProtocolSettings
) -> FloatArray:
    """Compute the weights for merging the directions' matrices into one.

    Args:
        lattice: The region's voxel lattice.
        directions: One (z, y, x) step per row.
        settings: Extraction settings.

    Returns:
        One weight per direction, or an empty array if the matrices are not merged.
    """
    if settings.weighting_norm is None:
        return np.empty(0)
    if settings.weighting_norm == "no_weighting":
        return np.ones(len(directions))
    return compute_step_lengths(lattice, directions, settings.weighting_norm)


@compile_kernel
def _has_collinear_voxels(shape: IntArray, positions: IntArray, direction: IntArray) -> bool:
    """Return whether a line along `direction` has two region voxels, as pyradiomics requires."""
    main_axis = 0 if direction[0] else 1 if direction[1] else 2
    first_axis = (main_axis + 1) % 3
    second_axis = (main_axis + 2) % 3
    span = shape[main_axis]
    visited = np.zeros((shape[first_axis] + 2 * span, shape[second_axis] + 2 * span), np.bool_)
    for position in positions:
        point = (
            position // (shape[1] * shape[2]),
            position // shape[2] % shape[1],
            position % shape[2],
        )
        steps = point[main_axis] * direction[main_axis]
        line = (
            point[first_axis] - steps * direction[first_axis] + span,
            point[second_axis] - steps * direction[second_axis] + span,
        )
        if visited[line]:
            return True
        visited[line] = True
    return False


@compile_kernel
def build_run_matrices(
    volume: Array,
    shape: IntArray,
    positions: IntArray,
    level_rows: Array,
    level_count: int,
    directions: IntArray,
    weights: FloatArray,
    include_all_directions: bool,
) -> FloatArray:
    """Count runs by grey level and length.

    To avoid a branch, a run is counted at every length up to its own, and the cumulative counts are
    then differenced.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        shape: Padded 3D shape of `volume`.
        positions: Ascending indices of the region's voxels in `volume`.
        level_rows: Matrix row of each grey level.
        level_count: Number of grey levels present.
        directions: One (z, y, x) step per row.
        weights: Weight of each direction, or empty to keep the directions separate.
        include_all_directions: If false, skip directions in which no line has two region voxels, as
            pyradiomics does.

    Returns:
        A stack with one matrix per direction, or one merged matrix if `weights` is not empty.
    """
    offsets = np.zeros(DIRECTION_COUNT, np.int64)
    buffer_size = 1
    for n in range(len(directions)):
        offsets[n] = (directions[n, 0] * shape[1] + directions[n, 1]) * shape[2] + directions[n, 2]
        while buffer_size <= offsets[n]:
            buffer_size *= 2
    match_bits = match_preceding_neighbours(volume, positions, offsets[: len(directions)])
    # Ring buffer: for each recent voxel, the number of preceding voxels in its run.
    run_offsets = np.empty((buffer_size, _PADDED_DIRECTION_COUNT), np.uint16)
    buffer_mask = buffer_size - 1
    cumulative_counts = np.zeros(
        (level_count, max(shape[0], shape[1], shape[2]) + 1, _PADDED_DIRECTION_COUNT), np.int32
    )
    for position in positions:
        bits = match_bits[np.uintp(position)]
        level_row = level_rows[volume[np.uintp(position)]]
        for n in range(DIRECTION_COUNT):
            if n == _PLANAR_DIRECTION_COUNT and len(directions) <= _PLANAR_DIRECTION_COUNT:
                break
            steps = (run_offsets[np.uintp((position - offsets[n]) & buffer_mask), n] + 1) * (
                bits >> n & 1
            )
            run_offsets[np.uintp(position & buffer_mask), n] = steps
            cumulative_counts[level_row, np.uintp(steps), n] += 1

    selected_indices = np.zeros(len(directions), np.int64)
    selected_count = 0
    max_run_length = 0
    for n in range(len(directions)):
        run_length = 1
        for row in range(level_count):
            while cumulative_counts[row, run_length, n]:
                run_length += 1
        if (
            include_all_directions
            or run_length > 1
            or _has_collinear_voxels(shape, positions, directions[n])
        ):
            selected_indices[selected_count] = n
            selected_count += 1
            max_run_length = max(max_run_length, run_length)
    matrices = np.zeros(
        (min(selected_count, 1) if len(weights) else selected_count, level_count, max_run_length)
    )
    for index in range(selected_count):
        n = selected_indices[index]
        matrix, weight = (matrices[0], weights[n]) if len(weights) else (matrices[index], 1.0)
        for row in range(level_count):
            for steps in range(max_run_length):
                matrix[row, steps] += weight * (
                    cumulative_counts[row, steps, n] - cumulative_counts[row, steps + 1, n]
                )
    return matrices
