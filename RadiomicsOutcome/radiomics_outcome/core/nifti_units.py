"""NIfTI's spatial units. Slicer's process, which has no nibabel, imports this module too."""

_METRE = 1
_MICROMETRE = 3
_SPATIAL_BITS = 0b111


def get_millimetres_per_unit(xyzt_units: int) -> float:
    """Return the scale of a header's coordinates. An unknown unit means millimetres."""
    return {_METRE: 1e3, _MICROMETRE: 1e-3}.get(xyzt_units & _SPATIAL_BITS, 1)
