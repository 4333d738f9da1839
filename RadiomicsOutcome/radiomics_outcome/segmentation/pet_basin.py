"""The part of a PET that belongs to one lesion, bounded by the uptake valleys around it."""

from heapq import heappop, heappush

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from .basins import label_basins

# Voxels under this SUV are outside the body.
AIR_SUV = 0.05
# Valleys are measured as the saddle's fraction of the lower of two peaks. A shallow valley never
# separates the peaks, a deep one always does, and one in between does if it is a constriction.
_SHALLOW_VALLEY_RATIO = 0.8
_DEEP_VALLEY_RATIO = 0.25
# A saddle under this SUV is normal tissue between two lesions, whatever its width.
_MIN_TUMOUR_SADDLE_SUV = 1.5
# A constriction is measured on the isocontour at this fraction of the saddle.
_CONTACT_LEVEL_RATIO = 0.55
# A contact is a constriction if its radius is under this fraction of the smaller part's. Radii are
# compared instead of areas because the parts of a necrotic tumour's rim touch along thin strips.
_MIN_CONTACT_FRACTION = 0.7


def find_lesion_basin(uptake: Array, spacing: FloatArray, seed: tuple[int, ...]) -> BoolArray:
    """Return the watershed basin at `seed`, joined with those of the same tumour's other peaks.

    The result does not depend on a threshold, so a lower threshold cannot reach another structure.

    Args:
        uptake: Smoothed SUV.
        spacing: Voxel spacing in mm.
        seed: Index of a voxel of the lesion.
    """
    labels = label_basins(uptake, AIR_SUV, _SHALLOW_VALLEY_RATIO)
    if not (seed_label := int(labels[seed])):
        return np.zeros(labels.shape, bool)
    is_avid = uptake >= _CONTACT_LEVEL_RATIO * _MIN_TUMOUR_SADDLE_SUV
    parts = _group_samples(labels[is_avid], np.c_[uptake[is_avid], np.argwhere(is_avid) * spacing])
    contacts = _list_contacts(labels, uptake, is_avid, spacing)
    members = {label: [label] for label in (*parts, seed_label)}
    neighbours: dict[int, set[int]] = {label: set() for label in parts}
    for first, second in contacts:
        neighbours[first].add(second)
        neighbours[second].add(first)
    # Contacts are tested from the highest saddle down, and again after a merge has changed them.
    queue = sorted((-float(faces[:, 0].max()), pair) for pair, faces in contacts.items())
    while queue and -queue[0][0] >= _MIN_TUMOUR_SADDLE_SUV:
        pair = heappop(queue)[1]
        if pair not in contacts or not _is_same_tumour(
            parts[pair[0]], parts[pair[1]], contacts[pair]
        ):
            continue
        kept, merged = sorted(pair, key=lambda label: -len(parts[label]))
        parts[kept] = np.concatenate([parts[kept], parts.pop(merged)])
        members[kept] += members.pop(merged)
        for neighbour in neighbours.pop(merged):
            neighbours[neighbour].remove(merged)
            faces = contacts.pop((min(merged, neighbour), max(merged, neighbour)))
            if neighbour != kept:
                pair = min(kept, neighbour), max(kept, neighbour)
                contacts[pair] = np.concatenate([contacts.get(pair, faces[:0]), faces])
                neighbours[kept].add(neighbour)
                neighbours[neighbour].add(kept)
                heappush(queue, (-float(contacts[pair][:, 0].max()), pair))
    return np.isin(labels, next(group for group in members.values() if seed_label in group))


def _is_same_tumour(first: Array, second: Array, contact: Array) -> bool:
    """Compare two parts and the faces between them. Each row is an SUV and a position in mm."""
    saddle = contact[:, 0].max()
    lower_peak = min(first[:, 0].max(), second[:, 0].max())
    if saddle < _DEEP_VALLEY_RATIO * lower_peak:
        return False

    def compute_rms_radius(samples: Array) -> float:
        positions = samples[samples[:, 0] >= _CONTACT_LEVEL_RATIO * saddle, 1:]
        return float(np.sqrt(positions.var(axis=0).sum()))

    max_part_radius = compute_rms_radius(contact) / _MIN_CONTACT_FRACTION
    parts = sorted((first, second), key=len)
    return any(compute_rms_radius(part) <= max_part_radius for part in parts)


def _list_contacts(
    labels: IntArray, uptake: Array, is_avid: BoolArray, spacing: FloatArray
) -> dict[tuple[int, int], Array]:
    """Return the lower SUV and the position of each avid face, by its sorted pair of labels."""
    keys, samples = [], []
    base = int(labels.max()) + 1
    for axis in range(3):
        before = (*[slice(None)] * axis, slice(None, -1))
        after = (*[slice(None)] * axis, slice(1, None))
        is_face = (labels[before] != labels[after]) & is_avid[before] & is_avid[after]
        lower, higher = np.sort([labels[before][is_face], labels[after][is_face]], axis=0)
        keys.append(lower * base + higher)
        level = np.minimum(uptake[before][is_face], uptake[after][is_face])
        samples.append(np.c_[level, np.argwhere(is_face) * spacing])
    groups = _group_samples(np.concatenate(keys), np.concatenate(samples))
    return {divmod(key, base): faces for key, faces in groups.items()}


def _group_samples(keys: IntArray, samples: Array) -> dict[int, Array]:
    order = np.argsort(keys, kind="stable")
    unique_keys, starts = np.unique(keys[order], return_index=True)
    return dict(zip(unique_keys.tolist(), np.split(samples[order], starts[1:])))
