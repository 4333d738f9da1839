"""Sums of dose distributions on different grids, and their conversion to EQD2."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import prod

import numpy as np
import SimpleITK as sitk

from ..core import limits
from ..core.arrays import Array
from ..core.errors import InputError
from .alignment import has_same_extent
from .grid import Grid
from .image import Image
from .itk import to_itk

DOSE_UNIT = "Gy"


@dataclass(frozen=True, eq=False)
class DoseSum(Image):
    """The sum of doses that are delivered in separate fractions.

    Attributes:
        plan_voxels: The summands on `grid`, in the order of `metadata.fraction_counts`.
    """

    plan_voxels: tuple[Array, ...] = ()


def sum_doses(doses: Sequence[Image], is_concurrent: bool) -> Image:
    """Add doses in physical coordinates, on the finest lattice among them.

    Args:
        doses: One or more doses in Gy.
        is_concurrent: Whether they are delivered in the same fractions, as a plan's beams are.

    Returns:
        The sum over the union of their extents. Each dose is 0 outside its own grid, and
        `metadata.summed_grids` records those grids.

    Raises:
        InputError: The doses are not of one patient and frame of reference, or two are equal.
    """
    if len(doses) == 1:
        return doses[0]
    frames = {dose.metadata.frame_of_reference for dose in doses} - {""}
    patient_digests = {dose.patient_digest for dose in doses} - {""}
    if len(frames) > 1 or len(patient_digests) > 1:
        raise InputError(
            "The doses are of different patients or frames of reference, so they cannot be added; "
            "register and accumulate them in the planning system."
        )
    grid = _build_union_grid([dose.grid for dose in doses])
    summands = [_resample_dose(dose, grid) for dose in doses]
    if any(np.array_equal(a, b) and a.any() for a, b in combinations(summands, 2)):
        raise InputError("Two of the doses to be added are identical; give each dose once.")
    source_grids = [source for dose in doses for source in list_source_grids(dose)]
    fraction_counts = [count for dose in doses for count in dose.metadata.fraction_counts or [0]]
    metadata = replace(
        doses[0].metadata,
        notes=tuple(dict.fromkeys(note for dose in doses for note in dose.metadata.notes)),
        frame_of_reference="".join(frames),
        fraction_counts=tuple(fraction_counts[:1] if is_concurrent else fraction_counts),
        summed_grids=tuple(
            (list(source.shape), source.compute_index_matrix(grid).tolist())
            for source in source_grids
            if not has_same_extent(source, grid)
        ),
    )
    return DoseSum(
        np.sum(summands, axis=0),
        grid,
        DOSE_UNIT if all(dose.unit == DOSE_UNIT for dose in doses) else None,
        metadata=metadata,
        patient_digest="".join(patient_digests),
        plan_voxels=() if is_concurrent else tuple(summands),
    )


def list_source_grids(dose: Image) -> list[Grid]:
    """Return the grids on which `dose` was calculated. It is complete only inside all of them."""
    return [
        Grid(tuple(shape), dose.grid.affine @ np.array(matrix))
        for shape, matrix in dose.metadata.summed_grids
    ] or [dose.grid]


def compute_eqd2(dose: Array, fraction_count: int, alpha_beta: float) -> Array:
    """Return the equivalent dose in 2 Gy fractions under the linear-quadratic model.

    Args:
        dose: The total dose in Gy.
        fraction_count: The number of equal fractions in which it is delivered.
        alpha_beta: The tissue's alpha/beta ratio in Gy.
    """
    dose = dose.astype(np.float64)
    return dose * (dose / fraction_count + alpha_beta) / (2 + alpha_beta)


def _build_union_grid(grids: Sequence[Grid]) -> Grid:
    """Ties are broken by the affine, so that the order of `grids` has no effect."""
    finest = min(grids, key=lambda grid: (round(grid.spacing.prod(), 6), grid.affine.tolist()))
    corners = np.concatenate([grid.compute_corners_in(finest) for grid in grids]).round(3)
    start, last_index = np.ceil(corners.min(axis=0)), np.floor(corners.max(axis=0))
    shape = tuple(int(size) for size in last_index - start + 1)
    if prod(shape) > limits.MAX_IMAGE_VOXELS:
        raise InputError(
            f"The sum of the doses would have {prod(shape):,} voxels, past the limit of "
            f"{limits.MAX_IMAGE_VOXELS:,}; export them on a common grid."
        )
    return finest.get_subgrid(start, shape)


def _resample_dose(dose: Image, grid: Grid) -> Array:
    voxels = dose.voxels.astype(np.float32)
    if dose.grid.shape == grid.shape and np.allclose(dose.grid.affine, grid.affine, atol=1e-4):
        return voxels
    reference = to_itk(np.zeros(grid.shape, np.uint8), grid)
    return np.asarray(sitk.GetArrayFromImage(sitk.Resample(to_itk(voxels, dose.grid), reference)))
