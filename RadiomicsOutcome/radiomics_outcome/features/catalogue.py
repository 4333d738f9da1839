"""Every feature's name, IBSI code, unit and meaning, and the grammar of column names."""

import csv
import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from .dvh_names import DVH_FAMILY, parse_dvh_name

SHAPE_FAMILIES = ("shape", "shape2D")
PYRADIOMICS_FAMILIES = (*SHAPE_FAMILIES, "firstorder", "glcm", "glrlm", "glszm", "gldm", "ngtdm")
# These are measured on every filtered image; the others only once, on the original.
FILTERED_FAMILIES = (
    "firstorder",
    "histogram",
    "ivh",
    "glcm",
    "glrlm",
    "glszm",
    "gldzm",
    "gldm",
    "ngtdm",
)
_COLUMN_PATTERN = re.compile(
    r"(?:(?P<image>[^.]+)\.(?P<region>[^.]+)\.)?(?P<filter>[^_]+)_"
    r"(?P<family>[^\W_]+)_(?P<name>[^\W_]+)(?P<tag>(?:_\w+)?)"
)


class CatalogueEntry(NamedTuple):
    """One row of `catalogue.csv`.

    Attributes:
        ibsi: The IBSI code, or an empty string for a feature that IBSI does not define.
        default: Whether the feature is computed if a protocol names only its family.
        unit: The unit, in which `{}` is a placeholder for the image's unit.
        meaning: A description for users.
    """

    ibsi: str
    default: bool
    unit: str
    meaning: str


class FeatureColumn(NamedTuple):
    """The fields of a column name such as `CT.GTVp.original_glcm_Contrast`.

    `image` and `region` are None in a table made by pyradiomics. `tag` is a suffix, such as `_c16`,
    that distinguishes the same feature under several settings.
    """

    image: str | None
    region: str | None
    filter: str
    family: str
    name: str
    tag: str = ""

    @property
    def feature(self) -> str:
        """The column name without image and region."""
        return f"{self.filter}_{self.family}_{self.name}{self.tag}"

    @property
    def full_name(self) -> str:
        """The column name, with image and region if it has them."""
        return f"{self.image}.{self.region}.{self.feature}" if self.image else self.feature


@cache
def load_catalogue() -> dict[str, dict[str, CatalogueEntry]]:
    """Return the entries of `catalogue.csv`, by family and then by feature name."""
    families: dict[str, dict[str, CatalogueEntry]] = {}
    lines = (files(__package__) / "catalogue.csv").read_text("utf-8").splitlines()
    for row in csv.DictReader(lines):
        entry = CatalogueEntry(row["ibsi"], row["default"] == "yes", row["unit"], row["meaning"])
        families.setdefault(row["family"], {})[row["name"]] = entry
    return families


def find_catalogue_entry(family: str, name: str) -> CatalogueEntry | None:
    """Return a feature's entry. A DVH metric has one at any level, listed or not."""
    if family == DVH_FAMILY and (metric := parse_dvh_name(name)):
        return CatalogueEntry("", name in load_catalogue()[family], metric.unit, metric.meaning)
    return load_catalogue()[family].get(name)


@cache
def parse_column(column: str) -> FeatureColumn | None:
    """Parse a column name, or return None if it does not name a feature of a known family."""
    match = _COLUMN_PATTERN.fullmatch(column)
    return (
        FeatureColumn(**match.groupdict())
        if match and match["family"] in load_catalogue()
        else None
    )
