"""Small perturbations of a case's regions, to measure a score's sensitivity to contouring."""

from dataclasses import replace

import numpy as np

from ..features.derivation import derive_regions, remove_derived_regions
from ..imaging.case import Case
from ..imaging.derived_regions import apply_margin
from ..imaging.regions import Region

_MARGINS = {"grown 1 mm": 1, "shrunk 1 mm": -1, "grown 2 mm": 2, "shrunk 2 mm": -2}
_SHIFTS = {
    f"shifted 2 mm {side}": sign * 2 * np.eye(3)[axis]
    for axis, sides in enumerate([("left", "right"), ("back", "forward"), ("up", "down")])
    for side, sign in zip(sides, (1, -1))
}
PERTURBATIONS = (*_MARGINS, *_SHIFTS)


def perturb_regions(case: Case, perturbation: str) -> Case:
    """Return a copy of `case` with its drawn regions changed, and the others derived again.

    `perturbation` is one of `PERTURBATIONS`.
    """

    def perturb_region(region: Region) -> Region:
        if perturbation in _SHIFTS:
            return region.translate(_SHIFTS[perturbation])
        return apply_margin(region, case.finest_grid, _MARGINS[perturbation])

    drawn_case = remove_derived_regions(case)
    regions = {
        name: r if r is None or r.is_empty else replace(perturb_region(r), is_perturbed=True)
        for name, r in drawn_case.regions.items()
    }
    perturbed_case = replace(drawn_case, regions=regions)
    return derive_regions(perturbed_case, case.derived_regions, case.derives_without_specks)
