"""The definition of a ring, a rim or a union, and its text in protocols and cohort files."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .errors import InputError

_MAX_WIDTH_MM = 1000
_TISSUE_THRESHOLDS = {"air": "below -900 HU", "bone": "above 200 HU"}
_THRESHOLD = re.compile(r"(below|above) (-?\d+(?:\.\d+)?) ?HU", re.IGNORECASE)
# A path has a directory separator or a suffix, and a definition has neither.
_DEFINITION_START = re.compile(r"(?i)(?!.*(/|\\|\.[a-z]))((ring|rim) \S+ |union of )")
_WIDTH = r"(?P<width>-?\d+(?:\.\d+)?) ?mm"
_PATTERNS = {
    "ring": rf"ring {_WIDTH} around (?P<sources>.+?)(?: stopping at (?P<stops>.+))?",
    "rim": rf"rim {_WIDTH} inside (?P<sources>(?!.* stopping at ).+)",
    "union": r"union of (?P<sources>(?!.* stopping at ).+)",
}


@dataclass(frozen=True)
class RegionDefinition:
    """The union of other regions, or a ring around that union, or a rim inside it.

    Attributes:
        sources: The names of the regions that are joined.
        ring_mm: The width of a ring.
        rim_mm: The width of a rim.
        stops: What a ring stops at: `air`, `bone`, `below -500 HU`, `above 300 HU` or a region.
    """

    sources: tuple[str, ...]
    ring_mm: float | None = None
    rim_mm: float | None = None
    stops: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for shape, width in (("ring", self.ring_mm), ("rim", self.rim_mm)):
            if width is not None and not (
                isinstance(width, int | float) and 0 < width <= _MAX_WIDTH_MM
            ):
                raise InputError(
                    f"A {shape} cannot be {width} mm wide; give it a width above zero and up to "
                    f"{_MAX_WIDTH_MM} mm."
                )
        if self.ring_mm and self.rim_mm:
            raise InputError("ring_mm and rim_mm exclude each other; define two regions.")
        if self.stops and not self.ring_mm:
            raise InputError(f"Only a ring can stop at {self.stops[0]}; give ring_mm too.")
        if not self.sources or not all((*self.sources, *self.stops)):
            raise InputError(f"'{self}' lacks a region's name; add it.")

    def __str__(self) -> str:
        sources = " + ".join(self.sources)
        if self.ring_mm:
            stops = f" stopping at {' + '.join(self.stops)}" if self.stops else ""
            return f"ring {self.ring_mm:.10g} mm around {sources}{stops}"
        if self.rim_mm:
            return f"rim {self.rim_mm:.10g} mm inside {sources}"
        return f"union of {sources}"

    @property
    def stop_regions(self) -> list[str]:
        """The `stops` that name regions."""
        return [stop for stop in self.stops if not _match_threshold(stop)]

    @property
    def stop_thresholds(self) -> list[tuple[bool, float]]:
        """For each CT threshold in `stops`, whether higher values stop the ring, and its HU."""
        matches = filter(None, map(_match_threshold, self.stops))
        return [(match[1].lower() == "above", float(match[2])) for match in matches]


def is_region_definition(source: object) -> bool:
    """Return whether `source` starts as a definition does, and so is not a path."""
    return isinstance(source, str) and bool(_DEFINITION_START.match(" ".join(source.split())))


def parse_region_definition(text: str) -> RegionDefinition:
    """Parse what `str` gives for a `RegionDefinition`, or raise InputError."""
    for shape, pattern in _PATTERNS.items():
        if match := re.fullmatch(pattern, " ".join(text.split()), re.IGNORECASE):
            fields = match.groupdict()
            return RegionDefinition(
                _split_names(fields["sources"]),
                float(fields["width"]) if shape == "ring" else None,
                float(fields["width"]) if shape == "rim" else None,
                _split_names(fields.get("stops")),
            )
    raise InputError(
        f"'{text}' does not define a region; write 'ring 5 mm around GTVp', with an optional "
        "'stopping at air + bone', or 'rim 3 mm inside GTVp', or 'union of GTVp + GTVn'."
    )


def merge_definitions(*groups: Mapping[str, RegionDefinition]) -> dict[str, RegionDefinition]:
    """Join definitions by region name, and raise InputError if a name has two."""
    merged: dict[str, RegionDefinition] = {}
    for group in groups:
        for name, definition in group.items():
            if merged.setdefault(name, definition) != definition:
                raise InputError(
                    f"The region {name} is defined both as '{merged[name]}' and as "
                    f"'{definition}'; keep one definition, or use two names."
                )
    return merged


def list_required_regions(
    names: Iterable[str], definitions: Mapping[str, RegionDefinition]
) -> list[str]:
    """Return `names` and all that they are derived from, each region after its dependencies.

    Raises:
        InputError: A region is derived from itself.
    """
    ordered_names: dict[str, None] = {}

    def add_region(name: str, dependants: tuple[str, ...]) -> None:
        if name in dependants:
            raise InputError(f"The region {name} is derived from itself; give it another name.")
        if name not in ordered_names and (definition := definitions.get(name)):
            for dependency in (*definition.sources, *definition.stop_regions):
                add_region(dependency, (*dependants, name))
        ordered_names[name] = None

    for name in names:
        add_region(name, ())
    return list(ordered_names)


def _match_threshold(stop: str) -> re.Match[str] | None:
    return _THRESHOLD.fullmatch(_TISSUE_THRESHOLDS.get(stop.lower(), stop))


def _split_names(text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split("+")) if text else ()
