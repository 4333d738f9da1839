"""The kinds of extraction warnings, for counting them without quoting a patient's own text."""

from collections import Counter
from collections.abc import Iterable

UNDEFINED_FEATURES = "Some features are undefined"
_OTHER_KIND = "Another note on an image, a contour or the protocol"
# The kind of a warning that contains the phrase. See `region_diagnostics` for the warnings.
_KIND_BY_PHRASE = {
    "grey level": "Too few grey levels for texture features",
    "connected components": "A region has several connected components",
    "removed as a speck": "Stray voxels were removed from a region",
    "measures specks": "A region includes stray voxels",
    "too few for stable features": "A region has too few voxels for stable features",
    "lies on one slice": "A region lies on one slice",
    "NaN or infinite voxels": "A region holds NaN or infinite voxels",
    "holds no negative value": "The image may not be in HU",
    "probably not in HU": "The image may not be in HU",
    "lies outside the grid": "Part of a region lies outside the dose grid",
    "lies outside the": "Part of a region lies outside the image",
    "touches the edge": "A region touches the edge of the image",
    " is air (": "A region includes air",
    "suggests metal": "A region probably includes metal",
    "is measured in both": "Two regions overlap",
    UNDEFINED_FEATURES: UNDEFINED_FEATURES,
}


def get_warning_kind(warning: str) -> str:
    """Return the kind of `warning`, which quotes none of its text."""
    return next((kind for text, kind in _KIND_BY_PHRASE.items() if text in warning), _OTHER_KIND)


def count_warning_kinds(
    warnings_by_patient: Iterable[Iterable[str]], includes_other: bool = True
) -> dict[str, int]:
    """Count the patients who have each kind of warning, with the most frequent kind first.

    Args:
        warnings_by_patient: Each patient's warnings. They may hold names of files and structures.
        includes_other: Whether warnings of no known kind are counted together, or ignored.
    """
    counts: Counter[str] = Counter()
    for warnings in warnings_by_patient:
        kinds = set(map(get_warning_kind, warnings))
        counts.update(sorted(kinds if includes_other else kinds - {_OTHER_KIND}))
    return dict(counts.most_common())
