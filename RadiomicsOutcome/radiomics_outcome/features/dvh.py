"""The cumulative dose-volume histogram of a region, and its metrics."""

from dataclasses import dataclass

import numpy as np

from ..core.arrays import FloatArray
from ..imaging.dose import list_source_grids
from ..imaging.dose_sampling import sample_dose
from ..imaging.image import Image
from ..imaging.regions import Region
from .dvh_names import parse_dvh_name

# An RTDOSE stores 60 Gy as an integer times a rounded factor, which must still reach 60 Gy.
_RELATIVE_DOSE_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class DoseVolumeHistogram:
    """The distribution of dose over a region.

    Attributes:
        doses: Ascending doses in Gy, which each represent the same volume. May be empty.
        millilitres: The region's volume.
        fraction_outside: The fraction of the region in which the dose is not fully known.
        dose_range: The lowest and highest dose of `doses` and of the dose voxels in the region.
    """

    doses: FloatArray
    millilitres: float
    fraction_outside: float
    dose_range: tuple[float, float]

    @classmethod
    def from_region(cls, dose: Image, region: Region, fill_zero: bool) -> "DoseVolumeHistogram":
        """Sample `dose` over a non-empty `region`.

        Args:
            dose: The dose in Gy. Voxels that are not finite count as outside its grid.
            region: The region on its own grid.
            fill_zero: Whether points outside the dose grid get 0 Gy. Otherwise they are omitted.
        """
        samples = sample_dose(dose.voxels, dose.grid, region.mask, region.grid)
        is_known = np.isfinite(samples)
        fraction_outside = max(1 - is_known.mean(), compute_fraction_outside_sum(dose, region))
        if not is_known.all():
            samples = np.where(is_known, samples, 0) if fill_zero else samples[is_known]
        np.maximum(samples, 0, out=samples).sort()
        # An interpolated dose peaks at a voxel centre, which the samples miss.
        aligned_mask = region.resample_to_grid(dose.grid)
        centres = dose.voxels[aligned_mask.slices][aligned_mask.mask]
        extremes = np.r_[samples[:1], samples[-1:], centres[np.isfinite(centres)].clip(0)]
        voxel_millilitres = abs(np.linalg.det(region.grid.affine)) / 1000
        return cls(
            samples,
            float(np.count_nonzero(region.mask) * voxel_millilitres),
            float(fraction_outside),
            (float(extremes.min(initial=np.inf)), float(extremes.max(initial=0))),
        )

    def compute_volume_fractions(self, levels: FloatArray) -> FloatArray:
        """Return the fraction of the volume that receives at least each of `levels` Gy."""
        lower_counts = np.searchsorted(self.doses, levels * (1 - _RELATIVE_DOSE_TOLERANCE))
        return np.asarray(1 - lower_counts / len(self.doses))

    def compute_metric(self, name: str) -> float | str:
        """Return the metric `name` of the `dvh` family, or the reason why it is undefined."""
        metric = parse_dvh_name(name)
        assert metric
        kind, level = metric.kind, metric.level
        if kind in ("V", "Vcc"):
            fraction = float(self.compute_volume_fractions(np.array([level]))[0])
            return fraction * (100 if kind == "V" else self.millilitres)
        if kind == "Dcc" and level > self.millilitres * (1 + 1e-9):
            return f"the region has only {self.millilitres:.3g} mL"
        if kind in ("D", "Dcc"):
            return self._compute_dose_at(level / (100 if kind == "D" else self.millilitres))
        if kind == "gEUD":
            return self._compute_geud(level)
        if kind == "Dmean":
            return float(self.doses.mean())
        minimum, maximum = self.dose_range
        return {"Dmin": minimum, "Dmax": maximum, "Volume": self.millilitres}[kind]

    def _compute_dose_at(self, volume_fraction: float) -> float:
        if not 0 < volume_fraction < 1:
            return self.dose_range[0 if volume_fraction else 1]
        return float(self.doses[int((1 - volume_fraction) * (len(self.doses) - 0.5))])

    def _compute_geud(self, exponent: float) -> float:
        """Doses are divided by the one that dominates the sum, so that no power overflows."""
        scale = self.doses[-1 if exponent > 0 else 0]
        if not scale:
            return 0.0
        return float(scale * np.mean((self.doses / scale) ** exponent) ** (1 / exponent))


def compute_fraction_outside_sum(dose: Image, region: Region) -> float:
    """Return the largest fraction of `region` outside the grid of any summand of `dose`."""
    grids = list_source_grids(dose) if dose.metadata.summed_grids else []
    return max((region.resample_to_grid(grid).fraction_outside for grid in grids), default=0.0)
