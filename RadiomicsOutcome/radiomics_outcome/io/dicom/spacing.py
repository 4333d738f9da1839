"""A regular slice lattice for a series with gaps or mixed slice spacing."""

from dataclasses import dataclass

import numpy as np

from ...core.arrays import BoolArray, FloatArray, IntArray
from ...core.errors import format_count

# How far a plane may lie from its lattice point, in voxels: headers round positions, some to 0.1 mm.
LATTICE_TOLERANCE = 0.1
ROUNDING_MM = 0.11
# This many equal steps in a row are a section with a spacing of its own, and not a gap.
_MIN_SECTION_STEPS = 3
# A step this many times the expected one has room for another slice.
_GAP_RATIO = 1.55


@dataclass(frozen=True, eq=False)
class SliceLattice:
    """Equally spaced slices that span the acquired ones.

    Attributes:
        step_mm: Distance between lattice slices, along the normal.
        positions: Continuous lattice index of each acquired slice.
        end_margin: How far the last acquired slice reaches past its position, in lattice slices.
        gaps: Intervals of that index without data.
        notes: What resampling onto the lattice changes, for `ImageMetadata.notes`.
    """

    step_mm: float
    positions: FloatArray
    end_margin: float = 0.5
    gaps: tuple[tuple[float, float], ...] = ()
    notes: tuple[str, ...] = ()


def fit_lattice(
    heights: FloatArray, thicknesses: FloatArray, instance_numbers: FloatArray
) -> SliceLattice:
    """Choose the lattice of the finest section of a series, and find the gaps.

    Args:
        heights: Ascending distinct distances in mm of the slices from the first, along the normal.
        thicknesses: SliceThickness of each slice, or NaN.
        instance_numbers: InstanceNumber of each slice, or NaN.

    Returns:
        The lattice. It is the slices' own, without notes, if they are equally spaced.
    """
    indices = np.arange(len(heights), dtype=np.float64)
    if len(heights) == 1:
        return SliceLattice(float(thicknesses[0]) if thicknesses[0] > 0 else 1, indices)
    steps = np.diff(heights)
    if np.abs(heights - indices * steps.mean()).max() <= LATTICE_TOLERANCE * steps.min():
        return SliceLattice(float(steps.mean()), indices)
    is_base = _find_base_steps(steps, thicknesses)
    step_mm = float(steps[is_base].mean())
    expected_steps = _estimate_steps(steps, is_base, thicknesses, instance_numbers)
    is_gap = steps > _GAP_RATIO * expected_steps

    positions = np.r_[0, np.cumsum(np.rint(steps / step_mm))]
    fitted_step = heights[-1] / positions[-1]
    if (
        np.diff(positions).all()
        and np.abs(heights / fitted_step - positions).max() <= LATTICE_TOLERANCE
    ):
        step_mm = float(fitted_step)
    else:
        # The longest section at the base spacing keeps its slice positions.
        anchor_index = max((run for run in _split_runs(steps) if is_base[run].any()), key=len)[0]
        positions = (heights - heights[anchor_index]) / step_mm
    margins = expected_steps / step_mm / 2
    positions -= np.ceil(positions[0] - margins[0] - 1e-3)
    gaps = zip((positions[:-1] + margins)[is_gap], (positions[1:] - margins)[is_gap])

    notes = []
    if is_gap.any():
        missing_count = int((np.rint(steps / expected_steps)[is_gap] - 1).sum())
        notes.append(
            f"lacks {format_count(missing_count, 'slice')} ({format_count(int(is_gap.sum()), 'gap')} of up "
            f"to {steps[is_gap].max():.3g} mm among steps of {step_mm:.3g} mm), and was resampled "
            "onto a regular grid with the nearest slices in their place."
        )
    if not np.allclose(np.diff(positions)[~is_gap], 1, atol=1e-6):
        notes.append(
            f"has slices from {steps.min():.3g} to {steps[~is_gap].max():.3g} mm apart, and was "
            f"resampled to a slice spacing of {step_mm:.3g} mm (nearest neighbour)."
        )
    return SliceLattice(step_mm, positions, float(margins[-1]), tuple(gaps), tuple(notes))


def _are_equal(steps: FloatArray, other: FloatArray | float) -> BoolArray:
    return np.asarray(
        np.abs(steps - other) <= np.minimum(ROUNDING_MM, 2 * LATTICE_TOLERANCE * steps)
    )


def _split_runs(steps: FloatArray) -> list[IntArray]:
    """Return the indices of each run of equal steps."""
    return np.split(np.arange(len(steps)), np.flatnonzero(~_are_equal(steps[1:], steps[:-1])) + 1)


def _find_base_steps(steps: FloatArray, thicknesses: FloatArray) -> BoolArray:
    """Select the smallest step that recurs or equals SliceThickness; others join two sections."""
    for index in np.argsort(steps):
        is_equal = _are_equal(steps, steps[index])
        if is_equal.sum() > 1 or _are_equal(steps, thicknesses[index])[index]:
            return is_equal
    return _are_equal(steps, steps.min())


def _estimate_steps(
    steps: FloatArray, is_base: BoolArray, thicknesses: FloatArray, instance_numbers: FloatArray
) -> FloatArray:
    """Estimate what each step would be if no slice were missing."""
    base_step = steps[is_base].mean()
    mean_thicknesses = np.nan_to_num((thicknesses[:-1] + thicknesses[1:]) / 2)
    base_thickness = np.median(mean_thicknesses[is_base])
    expected_steps = np.full(len(steps), base_step)
    if base_thickness > 0:
        # Thicker slices cover a longer step, even if the base section overlaps its slices.
        is_thicker = mean_thicknesses > base_thickness + ROUNDING_MM
        expected_steps[is_thicker] = np.maximum(mean_thicknesses[is_thicker], base_step)
    increments = np.abs(np.diff(instance_numbers))
    skips_instances = increments > np.median(increments[is_base])
    for run in _split_runs(steps):
        if len(run) >= _MIN_SECTION_STEPS and not skips_instances[run].all():
            # The step on either side of a section may be as long as the section's own.
            window = slice(max(run[0] - 1, 0), run[-1] + 2)
            expected_steps[window] = np.maximum(expected_steps[window], steps[run].mean())
    return expected_steps
