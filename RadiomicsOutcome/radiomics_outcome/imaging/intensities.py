"""Reading part of an image as finite float64 values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import Array, BoolArray, FloatArray, IntArray
from .grid import make_slices


@dataclass(frozen=True)
class Normalisation:
    """Z-score normalisation: clipped to +/- `outlier_limit`, then multiplied by `scale`."""

    mean: float
    deviation: float
    scale: float
    outlier_limit: float | None

    def __call__(self, block: FloatArray) -> FloatArray:
        scores = (block - self.mean) * (1 / self.deviation)
        if self.outlier_limit is not None:
            scores = np.clip(scores, -self.outlier_limit, self.outlier_limit)
        return scores * self.scale


@dataclass(frozen=True, eq=False)
class Intensities:
    """An image array that is converted to float64 and normalised only where it is read.

    A NaN or infinite voxel reads as its nearest finite neighbour, so that filters cannot propagate
    it.
    """

    voxels: Array
    spacing: FloatArray
    normalisation: Normalisation | None = None

    @property
    def shape(self) -> IntArray:
        return np.array(self.voxels.shape)

    def crop_to_box(self, start: IntArray, stop: IntArray) -> "Intensities":
        """Crop the image without copying it.

        Args:
            start: First index of the box on each axis.
            stop: Exclusive end index of the box on each axis.

        Returns:
            The intensities in the box.
        """
        return replace(self, voxels=self.voxels[make_slices(start, stop)])

    def compute_max_magnitude(self) -> float:
        """Return the largest absolute finite intensity, after normalisation."""
        finite = np.isfinite(self.voxels)
        initial_value = self.voxels.flat[finite.argmax()]
        extrema = [
            reduction(self.voxels, where=finite, initial=initial_value)
            for reduction in (np.min, np.max)
        ]
        return float(np.abs(self._convert_block(np.array(extrema))).max())

    def get_finite_mask(self, start: IntArray, stop: IntArray) -> BoolArray:
        """Find the finite voxels of a box.

        Args:
            start: First index of the box on each axis.
            stop: Exclusive end index of the box on each axis.

        Returns:
            A mask of the box.
        """
        return np.asarray(np.isfinite(self.voxels[make_slices(start, stop)]))

    def read_box(self, start: IntArray, stop: IntArray) -> FloatArray:
        """Read a box of voxels.

        Args:
            start: First index of the box on each axis.
            stop: Exclusive end index of the box on each axis.

        Returns:
            A new float64 array.
        """
        return self._convert_block(self.voxels[make_slices(start, stop)])

    def read_masked(self, start: IntArray, usable: BoolArray) -> FloatArray:
        """Read selected voxels of a box.

        Args:
            start: First index of the box on each axis.
            usable: Mask of the box, which must select only finite voxels.

        Returns:
            The selected intensities in C order.
        """
        stored = self.voxels[make_slices(start, start + usable.shape)][usable]
        values = stored.astype(np.float64, copy=False)
        return self.normalisation(values) if self.normalisation else values

    def gather_block(self, indices: Sequence[IntArray]) -> FloatArray:
        """Read the block at the outer product of per-axis indices.

        Args:
            indices: Voxel indices on each axis, which may wrap around or repeat.

        Returns:
            A new float64 array.
        """
        block, irregular = self.voxels, []
        for axis, line in enumerate(indices):
            index_list = line.tolist()
            low, stop = min(index_list), max(index_list) + 1
            block = block[(slice(None),) * axis + (slice(low, stop),)]
            if index_list != list(range(low, stop)):
                irregular.append((axis, line - low))
        for axis, line in irregular:
            block = block[(slice(None),) * axis + (line,)]
        return self._convert_block(block)

    def _convert_block(self, stored: Array) -> FloatArray:
        block = np.array(stored, dtype=np.float64, order="C")
        if stored.dtype.kind == "f" and not (finite := np.isfinite(block)).all():
            from scipy.ndimage import distance_transform_edt

            nearest = distance_transform_edt(~finite, return_distances=False, return_indices=True)
            block = block[tuple(nearest)] if finite.any() else np.zeros_like(block)
        return self.normalisation(block) if self.normalisation else block
