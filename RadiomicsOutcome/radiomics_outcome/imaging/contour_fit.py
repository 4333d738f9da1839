"""How well a contour follows the edges of an image, in place and after a shift or a flip."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from .grid import make_slices
from .image import Image
from .regions import AlignedMask

_MIN_VOXEL_COUNT = 27
_MAX_BOUNDARY_POINTS = 400
# The image is compared at this distance inside and outside the contour.
_PROBE_DISTANCE_MM = 1.5
_SHIFTS_MM = np.arange(-15, 16, 3)
# A smaller shift is within the variation between readers.
_MIN_SHIFT_MM = 5
# The difference that counts as an edge, as a fraction of the range of the nearby values.
_EDGE_FRACTION = 0.25
# By the mirrored axes of a canonical image. The last is a mix-up of RAS and LPS.
_FLIP_NAMES = {
    (0,): "head to foot",
    (1,): "front to back",
    (2,): "left to right",
    (1, 2): "left to right and front to back",
}


@dataclass(frozen=True)
class ContourFit:
    """The agreement of a contour with an image's edges.

    An agreement is the fraction of the boundary at which the image is brighter inside, minus the
    fraction at which it is brighter outside, with weak edges weighted less.

    Attributes:
        agreement: That of the contour as it is, from -1 to 1.
        shifted_agreement: The highest of any shifted copy.
        shift_mm: The length of that shift.
        flipped_agreement: The highest of any flipped copy.
        flip_name: The direction of that flip, such as `left to right`.
    """

    agreement: float
    shifted_agreement: float
    shift_mm: float
    flipped_agreement: float
    flip_name: str


def measure_contour_fit(image: Image, aligned_mask: AlignedMask) -> ContourFit | None:
    """Compare a contour with its shifts of up to 15 mm along each axis, and with its flips.

    Args:
        image: An image in the canonical orientation. Flips are about its centre.
        aligned_mask: The contour on that image's grid.

    Returns:
        None if the contour is too small, or the image around it is constant.
    """
    if np.count_nonzero(aligned_mask.mask) < _MIN_VOXEL_COUNT:
        return None
    spacing, shape = image.grid.spacing, np.array(image.grid.shape)
    probes = aligned_mask.start + _place_probes(aligned_mask.mask, spacing)
    shifts = np.array([*product(*(np.unique(np.rint(_SHIFTS_MM / s)) for s in spacing))], np.int64)
    distances = np.linalg.norm(shifts * spacing, axis=1)
    shifted_values = _sample_shifted(image.voxels, probes, shifts)
    sample = shifted_values[::7][np.isfinite(shifted_values[::7])]
    edge_height = (
        _EDGE_FRACTION * float(np.ptp(np.percentile(sample, [1, 99]))) if sample.size else 0
    )
    if not edge_height:
        return None

    def compute_agreement(values: Array) -> FloatArray:
        edges = np.clip((values[..., 0, :] - values[..., 1, :]) / edge_height, -1, 1)
        return np.asarray(np.nansum(edges, axis=-1) / edges.shape[-1])

    agreements = compute_agreement(shifted_values)
    best_index = np.where(distances >= _MIN_SHIFT_MM, agreements, -np.inf).argmax()
    flips = {}
    for axes, name in _FLIP_NAMES.items():
        flipped = np.where(np.isin(range(3), axes), shape - 1 - probes, probes)
        flips[name] = float(compute_agreement(_sample_voxels(image.voxels, flipped)))
    flip_name = max(flips, key=flips.__getitem__)
    return ContourFit(
        agreement=float(agreements[distances.argmin()]),
        shifted_agreement=float(agreements[best_index]),
        shift_mm=float(distances[best_index]),
        flipped_agreement=flips[flip_name],
        flip_name=flip_name,
    )


def _place_probes(mask: BoolArray, spacing: FloatArray) -> IntArray:
    """Return voxel indices inside and outside the boundary, with the shape (2, points, 3)."""
    padded = np.pad(mask, 3)
    is_interior = padded.copy()
    for axis, step in product(range(3), (-1, 1)):
        is_interior &= np.roll(padded, step, axis)
    points = np.argwhere(padded & ~is_interior)
    points = points[np.random.default_rng(0).permutation(len(points))[:_MAX_BOUNDARY_POINTS]]
    # The outward normal points away from the centroid of the mask in a 5 x 5 x 5 window.
    offsets = np.array([*product(range(-2, 3), repeat=3)])
    windows = padded[tuple(np.moveaxis(points[:, None] + offsets, -1, 0))]
    normals = -(windows @ offsets) / spacing
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    steps = normals * np.maximum(_PROBE_DISTANCE_MM / spacing, 1)
    # A boundary voxel's centre is half a voxel inside the surface.
    surface = points - 3 + 0.49 * normals
    return np.rint([surface - steps, surface + steps]).astype(np.int64)


def _sample_voxels(voxels: Array, indices: IntArray) -> Array:
    """Return the values at `indices`, and NaN outside the array."""
    clipped = np.clip(indices, 0, np.subtract(voxels.shape, 1))
    values = voxels[tuple(np.moveaxis(clipped, -1, 0))].astype(np.float32)
    return np.where((clipped == indices).all(axis=-1), values, np.nan)


def _sample_shifted(voxels: Array, probes: IntArray, shifts: IntArray) -> Array:
    """Return `_sample_voxels` for each of `shifts`, from flat indices into a padded crop."""
    start = probes.min(axis=(0, 1)) + shifts.min(axis=0)
    stop = probes.max(axis=(0, 1)) + shifts.max(axis=0) + 1
    low, high = np.clip([start, stop], 0, voxels.shape)
    box = np.full(stop - start, np.nan, np.float32)
    box[make_slices(low - start, high - start)] = voxels[make_slices(low, high)]
    strides = np.array(box.strides) // box.itemsize
    flat_indices = (shifts @ strides)[:, None, None] + (probes - start) @ strides
    return np.asarray(box.ravel().take(flat_indices))
