"""Grey-level size zone (GLSZM) and distance zone (GLDZM) features.

A zone is a connected set of voxels with the same grey level.
"""

from collections.abc import Collection
from functools import cache

import numpy as np

from ...core.arrays import Array, FloatArray, IntArray
from ...core.jit import compile_kernel
from ..settings import ProtocolSettings
from .emphasis import build_emphasis_names, compute_emphasis_features
from .lattice import GreyLevels, match_preceding_neighbours
from .values import FeatureValues

SIZE_NAMES = build_emphasis_names("SmallArea", "LargeArea", "Zone", "SizeZone", "Zone")
DISTANCE_NAMES = build_emphasis_names(
    "SmallDistance", "LargeDistance", "ZoneDistance", "ZoneDistance", "Zone"
)


def compute_glszm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the GLSZM features.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        The value of each feature.
    """
    zone_levels, sizes, _, _ = _find_region_zones(levels, settings)
    return _compute_zone_features(SIZE_NAMES, levels, zone_levels, sizes)


def compute_gldzm_features(
    levels: GreyLevels, settings: ProtocolSettings, ibsi: bool, requested_features: Collection[str]
) -> FeatureValues:
    """Compute the GLDZM features.

    Args:
        levels: The discretised region.
        settings: Extraction settings.
        ibsi: Whether to follow IBSI's conventions instead of pyradiomics'.
        requested_features: Names of the features to compute; others may be returned too.

    Returns:
        The value of each feature.
    """
    zone_levels, sizes, labels, zone_of_label = _find_region_zones(levels, settings)
    positions = levels.lattice.positions
    distances = levels.lattice.get_distance_map(settings.slice_axis)[positions].astype(np.uint32)
    min_distances = np.full(len(sizes), distances.max())
    np.minimum.at(min_distances, zone_of_label[labels[positions]], distances)
    values = _compute_zone_features(DISTANCE_NAMES, levels, zone_levels, min_distances)
    return values | {"ZonePercentage": len(sizes) / len(positions)}


def _find_region_zones(
    levels: GreyLevels, settings: ProtocolSettings
) -> tuple[Array, Array, Array, Array]:
    steps = levels.lattice.get_neighbour_steps((1,), settings.slice_axis)
    return find_zones(
        levels.volume,
        levels.lattice.positions,
        steps.offsets,
        get_neighbour_groups(steps.directions),
    )


def _compute_zone_features(
    names: tuple[str, ...], levels: GreyLevels, zone_levels: Array, measures: Array
) -> FeatureValues:
    matrices, distinct_measures = build_zone_matrix(
        zone_levels, measures, levels.level_rows, len(levels.present_levels)
    )
    return compute_emphasis_features(names, matrices, levels.present_levels, distinct_measures)


def get_neighbour_groups(directions: IntArray) -> Array:
    """Return the cached table that splits sets of preceding neighbours into connected groups.

    Args:
        directions: One (z, y, x) step per row.

    Returns:
        One row per bit set of neighbours: the index of one member, and the bit set of the members
        that are not connected to it within the set.
    """
    return _build_neighbour_groups(directions.tobytes())


@cache
def _build_neighbour_groups(direction_bytes: bytes) -> Array:
    directions = np.frombuffer(direction_bytes, np.int64).reshape(-1, 3)
    adjacency = np.abs(directions[:, None] - directions).max(axis=2) <= 1
    # Each neighbour doubles the bit sets: first those without it, then those with it.
    adjacent_bits = np.zeros(1, np.int64)
    last_member = np.full(1, len(directions))
    for n, bits in enumerate(adjacency @ 2 ** np.arange(len(directions))):
        adjacent_bits = np.append(adjacent_bits, adjacent_bits | bits)
        last_member = np.append(last_member, np.full_like(last_member, n))
    bit_sets = np.arange(len(last_member))
    connected_bits = bit_sets & 1 << last_member
    for _ in directions:
        connected_bits = bit_sets & adjacent_bits[connected_bits]
    return np.stack([last_member, bit_sets & ~connected_bits], axis=1).astype(np.uint16)


@compile_kernel
def find_root(parents: Array, label: int) -> int:
    """Find a label's root in a union-find forest.

    Args:
        parents: Parent of each label; paths are halved in place.
        label: Label to look up.

    Returns:
        The root label.
    """
    while parents[label] != label:
        parents[label] = parents[parents[label]]
        label = parents[label]
    return label


@compile_kernel
def find_zones(
    volume: Array, positions: IntArray, offsets: IntArray, neighbour_groups: Array
) -> tuple[Array, Array, Array, Array]:
    """Label the zones of a region by union-find.

    A voxel takes the label of a preceding neighbour with the same level, or else a new label. Such
    neighbours that are adjacent already share a zone, so one union per group is enough.

    Args:
        volume: Flat padded array of grey levels, 0 outside the region.
        positions: Ascending indices of the region's voxels in `volume`.
        offsets: Flat index offset of each direction.
        neighbour_groups: Result of `get_neighbour_groups`.

    Returns:
        Each zone's grey level, each zone's size, each voxel's label, and each label's zone.
    """
    match_bits = match_preceding_neighbours(volume, positions, offsets)
    labels = np.empty(len(volume), np.uint32)
    parents = np.empty(len(positions), np.uint32)
    sizes = np.empty(len(positions), np.uint32)
    levels = np.empty(len(positions), np.uint16)
    # Without a matching neighbour the offset is 0, so the voxel keeps its new label.
    backward_offsets = np.zeros(len(offsets) + 1, np.int64)
    for n in range(len(offsets)):
        backward_offsets[n] = offsets[n]
    next_label = np.uintp(0)
    for position in positions:
        index = np.uintp(position)
        labels[index] = next_label
        parents[next_label] = next_label
        sizes[next_label] = 0
        levels[next_label] = volume[index]
        next_label += np.uintp(match_bits[index] == 0)
        remaining_bits = neighbour_groups[match_bits[index], 1]
        offset = backward_offsets[neighbour_groups[match_bits[index], 0]]
        label = labels[index] = labels[np.uintp(position - offset)]
        sizes[label] += 1
        while remaining_bits:
            offset = backward_offsets[neighbour_groups[remaining_bits, 0]]
            neighbour_label = labels[np.uintp(position - offset)]
            root = find_root(parents, label)
            neighbour_root = find_root(parents, neighbour_label)
            parents[max(root, neighbour_root)] = labels[index] = min(root, neighbour_root)
            remaining_bits = neighbour_groups[remaining_bits, 1]
    # A parent label precedes its children, so its zone is assigned before they read it.
    zone_count = np.uintp(0)
    for label in range(next_label):
        if parents[label] == label:
            parents[label] = zone_count
            sizes[zone_count] = sizes[label]
            levels[zone_count] = levels[label]
            zone_count += np.uintp(1)
        else:
            parents[label] = parents[parents[label]]
            sizes[parents[label]] += sizes[label]
    return levels[:zone_count], sizes[:zone_count], labels, parents


@compile_kernel
def build_zone_matrix(
    zone_levels: Array, measures: Array, level_rows: Array, level_count: int
) -> tuple[FloatArray, FloatArray]:
    """Count zones by grey level and by size or distance.

    Args:
        zone_levels: Grey level of each zone.
        measures: Size or distance of each zone.
        level_rows: Matrix row of each grey level.
        level_count: Number of grey levels present.

    Returns:
        A stack of one matrix, and the distinct measures that its columns represent.
    """
    max_measure = 0
    for measure in measures:
        max_measure = max(max_measure, int(measure))
    columns = np.zeros(max_measure + 1, np.int32)
    column_count = 0
    for measure in measures:
        columns[measure] = 1
    distinct_measures = np.empty(min(max_measure, len(measures)))
    for size in range(max_measure + 1):
        if columns[size]:
            columns[size], distinct_measures[column_count] = column_count, size
            column_count += 1
    matrices = np.zeros((1, level_count, column_count))
    for zone in range(len(measures)):
        matrices[0, level_rows[zone_levels[zone]], np.uintp(columns[measures[zone]])] += 1
    return matrices, distinct_measures[:column_count]
