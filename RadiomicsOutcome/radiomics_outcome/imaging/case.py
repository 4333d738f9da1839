"""The images, regions and clinical values of one patient."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from ..core.errors import InputError
from ..core.image_names import find_region_key, get_modality, parse_delta_name, split_region_key
from ..core.region_definitions import RegionDefinition
from .grid import Grid
from .image import Image
from .regions import Region


def require_valid_name(name: str) -> None:
    """Raise InputError if `name` cannot be the image or region part of a feature column name."""
    if not re.fullmatch(r"\w[^.\n]*", name):
        raise InputError(
            f"'{name}' cannot name an image or a region, since it becomes part of a "
            "column's name; start with a letter and use no full stop."
        )


@dataclass(frozen=True, eq=False)
class Case:
    """The inputs of one patient.

    Attributes:
        images: Images by role, such as `CT`.
        regions: Regions by name. None marks a region that is known to be absent, as GTVn is in an
            N0 patient. A region that has not been drawn yet has no key. A key such as
            `GTVp@week2` replaces `GTVp` on the images of that name or time point.
        clinical_values: Clinical values by name, as text.
        aligned_images: The images that were registered to `reference_role`, or declared aligned.
        derived_regions: The definitions of those `regions` that are derived from others.
        derives_without_specks: Whether they are derived from contours without their specks.
    """

    images: Mapping[str, Image]
    regions: Mapping[str, Region | None]
    clinical_values: Mapping[str, str] = field(default_factory=dict)
    aligned_images: frozenset[str] = frozenset()
    derived_regions: Mapping[str, RegionDefinition] = field(default_factory=dict)
    derives_without_specks: bool = False

    def __post_init__(self) -> None:
        for name in (*self.images, *self.regions):
            require_valid_name(name)
        for role in filter(parse_delta_name, self.images):
            raise InputError(f"'{role}' is the name of a delta feature's images; rename the image.")

    @property
    def region_names(self) -> list[str]:
        """The keys of `regions` without their qualifiers."""
        return list(dict.fromkeys(split_region_key(key)[0] for key in self.regions))

    @property
    def reference_role(self) -> str:
        """The image to which the others are registered: the first that has no registration."""
        return next(role for role in self.images if role not in self.aligned_images)

    def find_region_key(self, name: str, role: str) -> str | None:
        """Return the key of the region `name` on the image `role`, or None if it is not drawn."""
        return find_region_key(name, role, self.regions)

    def get_region(self, name: str, role: str) -> Region | None:
        """Return the region `name` on the image `role`, or None if it is absent or not drawn."""
        return self.regions.get(self.find_region_key(name, role) or "")

    @property
    def finest_grid(self) -> Grid:
        """The image grid with the smallest voxels, on which margins are built."""
        if not self.images:
            raise InputError("Regions need an image to be drawn on; choose one.")
        # Adding a dose must not change the regions that are measured on a scan.
        scan_roles = [role for role in self.images if get_modality(role) != "DOSE"]
        grids = (self.images[role].grid for role in scan_roles or self.images)
        return min(grids, key=lambda grid: grid.spacing.prod())
