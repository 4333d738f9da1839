"""An image: its voxels, geometry and metadata as one object."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.arrays import Array, BoolArray, IntArray
from ..core.errors import InputError
from .coverage import Coverage
from .grid import Grid, reorient_to_canonical


@dataclass(frozen=True)
class ImageMetadata:
    """Information from an image's headers. Scenes store it by field name.

    Attributes:
        scanner: Description of the scanner.
        conversion: The inputs to the SUV conversion, or the sources of a dose.
        notes: Warnings from reading. Each continues a sentence that starts "The CT image".
        frame_of_reference: The DICOM Frame of Reference UID. It is never written to an output.
        coverage: None unless resampling added voxels for which no data was acquired.
        fraction_counts: For each plan that a dose comprises, its number of fractions, or 0.
        summed_grids: For each summand of a dose that covers less than the sum, its shape and the
            4 x 4 matrix from its indices to those of the sum.
    """

    scanner: str = ""
    conversion: str = ""
    notes: tuple[str, ...] = ()
    frame_of_reference: str = field(default="", repr=False)
    coverage: Coverage | None = None
    fraction_counts: Sequence[int] = ()
    summed_grids: Sequence[tuple[Sequence[int], Sequence[Sequence[float]]]] = ()

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], grid: Grid) -> "ImageMetadata":
        """Restore the output of `dataclasses.asdict` for a volume that is now on `grid`."""
        coverage = fields.get("coverage")
        return replace(
            cls(**fields),
            notes=tuple(fields.get("notes", ())),
            coverage=Coverage.from_dict(coverage, grid) if coverage else None,
            fraction_counts=tuple(fields.get("fraction_counts", ())),
            summed_grids=tuple(fields.get("summed_grids", ())),
        )


@dataclass(frozen=True, eq=False)
class Image:
    """A 3D image on an orthogonal grid.

    Attributes:
        voxels: Values in their stored dtype. Only the box that is measured is cast to float64.
        grid: Geometry of `voxels`.
        unit: None if the source format has no field for a unit, as in NIfTI.
        result_cache: If not None, holds the most recent extraction results, so that an edit to one
            region does not recompute the others.
        metadata: Information from the headers.
        normalisation_values: The values that `mean_and_std` uses, or None for all voxels.
        patient_digest: A digest of the DICOM Patient ID. It is never written to an output.
    """

    voxels: Array
    grid: Grid
    unit: str | None = None
    result_cache: dict[object, Any] | None = None
    metadata: ImageMetadata = ImageMetadata()
    normalisation_values: Array | None = None
    patient_digest: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.grid.is_sheared:
            raise InputError(
                "The image's axes are not at right angles (a gantry tilt or a shearing transform); "
                "resample it onto a regular grid first."
            )

    def require_data(self, start: IntArray, mask: BoolArray, region_name: str, role: str) -> None:
        """Raise an InputError if data is missing inside a region.

        Args:
            start: Index in this image of the first voxel of `mask`.
            mask: The region on this image's lattice.
            region_name: Name of the region, for the error message.
            role: Name of this image, for the error message.
        """
        if self.metadata.coverage:
            mask_grid = self.grid.get_subgrid(start, mask.shape)
            self.metadata.coverage.require_data(mask, mask_grid, region_name, role)

    @cached_property
    def canonical(self) -> "Image":
        """A view of this image whose axes run superior, posterior and left."""
        voxels, grid = reorient_to_canonical(self.voxels, self.grid)
        return replace(self, voxels=voxels, grid=grid)

    @cached_property
    def has_negatives(self) -> bool:
        """Whether any voxel is negative."""
        return any((plane < 0).any() for plane in self.voxels)

    @cached_property
    def mean_and_std(self) -> tuple[float, float]:
        """The mean and sample standard deviation of the finite values, for normalisation."""
        # Accumulating by slice avoids a copy of the whole image.
        values = self.normalisation_values
        planes = self.voxels if values is None else values[None]
        count, total = 0, 0.0
        for plane in planes:
            finite_values = plane[np.isfinite(plane)]
            count += finite_values.size
            total += finite_values.sum(dtype=np.float64)
        mean = np.float64(total / max(count, 1))
        sum_of_squares = sum(np.square(plane[np.isfinite(plane)] - mean).sum() for plane in planes)
        return float(mean), float(np.sqrt(sum_of_squares / max(count - 1, 1)))
