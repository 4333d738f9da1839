"""The names of dose-volume metrics, which state their own level, as in `D95` and `V20`."""

import re
from functools import cache
from typing import NamedTuple

DVH_FAMILY = "dvh"
# The exponent of a plain `gEUD`, which weights a tumour's cold spots.
_DEFAULT_GEUD_EXPONENT = -10
_MAX_GEUD_EXPONENT = 100
_NUMBER = r"(?:0|[1-9]\d{0,4})(?:p\d{0,3}[1-9])?"
_LEVEL_PATTERN = re.compile(rf"(D|V|gEUDm?)({_NUMBER})(cc)?", re.ASCII)
_FIXED_METRICS = {
    "Dmean": ("Gy", "Mean dose."),
    "Dmin": ("Gy", "Lowest dose."),
    "Dmax": ("Gy", "Highest dose."),
    "Volume": ("mL", "Volume of the region on its own grid."),
}


class DvhMetric(NamedTuple):
    """A parsed name.

    Attributes:
        kind: `D`, `Dcc`, `V`, `Vcc`, `gEUD`, or the whole name of a metric without a level.
        level: The percentage, volume in mL, dose in Gy or exponent that the name states.
        unit: The unit of the value.
        meaning: A description for users.
    """

    kind: str
    level: float
    unit: str
    meaning: str


@cache
def parse_dvh_name(name: str) -> DvhMetric | None:
    """Parse a name such as `D95`, `D0p03cc`, `V20` or `gEUDm10`, or return None if it is none."""
    if name in _FIXED_METRICS:
        return DvhMetric(name, 0, *_FIXED_METRICS[name])
    match = _LEVEL_PATTERN.fullmatch(f"gEUDm{-_DEFAULT_GEUD_EXPONENT}" if name == "gEUD" else name)
    if not match:
        return None
    kind, level = match[1] + (match[3] or ""), float(match[2].replace("p", "."))
    if kind == "Dcc" or (kind == "D" and level <= 100):
        volume_text = f"{level:g} mL" if kind == "Dcc" else f"{level:g}% of the volume"
        return DvhMetric(kind, level, "Gy", f"Lowest dose in the hottest {volume_text}.")
    if kind in ("V", "Vcc"):
        subject, unit = ("Volume", "mL") if kind == "Vcc" else ("Percentage of the volume", "%")
        return DvhMetric(kind, level, unit, f"{subject} that receives at least {level:g} Gy.")
    if kind in ("gEUD", "gEUDm") and 0 < level <= _MAX_GEUD_EXPONENT:
        exponent = level if kind == "gEUD" else -level
        meaning = f"Generalised equivalent uniform dose with a = {exponent:g}."
        return DvhMetric("gEUD", exponent, "Gy", meaning)
    return None


def normalise_dvh_name(name: str) -> str:
    """Return the column spelling of a name that may be written as in `D0.03cc` or `V20Gy`.

    Raises:
        ValueError: `name` is not a dose-volume metric.
    """
    column_name = re.sub(r"^(D[\d.]+)%$|^(V[\d.]+)Gy$", r"\1\2", name)
    column_name = column_name.replace(".", "p").replace("-", "m")
    if not parse_dvh_name(column_name):
        raise ValueError(
            f"dvh has no feature '{name}'; write Dmean, Dmin, Dmax, Volume, or a level as in D95, "
            "D0.03cc, V20, V20cc or gEUD8"
        )
    return column_name


def format_dvh_label(name: str) -> str:
    """Return a metric's name for a person to read, such as `V20Gy` or `gEUD (a = -10)`."""
    metric = parse_dvh_name(name)
    if metric is None:
        return name
    templates = {
        "D": "D{:g}%",
        "Dcc": "D{:g}cc",
        "V": "V{:g}Gy",
        "Vcc": "V{:g}Gy (mL)",
        "gEUD": "gEUD (a = {:g})",
        "Volume": "DVH volume",
    }
    return templates.get(metric.kind, name).format(metric.level)
