"""The named structures of a file in any format: their selection and their conversion to a region."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError, format_list, format_suggestion
from ...core.structure_names import (
    REGIONS,
    NameMatches,
    is_compatible_name,
    is_possible_node_name,
    match_names,
    resolve_name,
)
from ...imaging.derived_regions import merge_segments
from ...imaging.grid import Grid
from ...imaging.image import Image
from ...imaging.regions import Region

CONTOUR_METHOD = "RTSTRUCT: the voxels whose centres are inside the contours, holes kept"
# Two slices with this Dice coefficient are sections of one lesion, not the ends of two.
_MIN_CONTINUOUS_DICE = 0.7


@dataclass(frozen=True)
class ReferenceImages:
    """The images on which a case's contours may have been drawn.

    Attributes:
        paths: The path of each of the case's images, loaded or not.
        images: The images that are loaded.
        memory_grids: The grids of the case's SimpleITK images, loaded or not.
        has_only_doses: Whether every image of the case is a dose, on which nothing was drawn.
    """

    paths: Sequence[Path] = ()
    images: Sequence[Image] = ()
    memory_grids: Sequence[Grid] = ()
    has_only_doses: bool = False


@dataclass(frozen=True, eq=False)
class Structure:
    """One ROI or segment of a file, not yet converted to voxels.

    Attributes:
        name: As stored. It may contain patient identifiers.
        display_name: `name` with identifiers redacted.
        number: The ROI number, segment number or label value.
        file: The file that holds it.
        rasterise: Converts it to a region.
        is_empty: Whether it has no contour or frame.
        frame_of_reference: The stated FrameOfReferenceUID.
        series_uids: The UIDs of the series that it refers to.
        patient_hash: From `hash_patient_id`.
        coded_name: The meaning of its coded type, as `resolve_name` takes it.
    """

    name: str
    display_name: str
    number: int
    file: Path
    rasterise: Callable[[ReferenceImages], Region]
    is_empty: bool = False
    frame_of_reference: str = field(default="", repr=False)
    series_uids: frozenset[str] = field(default=frozenset(), repr=False)
    patient_hash: str = field(default="", repr=False)
    coded_name: str = ""

    @property
    def resolved_name(self) -> str:
        """The name by which it is matched to a region."""
        return resolve_name(self.name, self.coded_name)


def rasterise_structures(
    structures: Sequence[Structure], reference_images: ReferenceImages, region_name: str
) -> Region:
    """Convert the union of `structures` to a region.

    Args:
        structures: At least one structure of one file.
        reference_images: The case's images.
        region_name: The region's name. Lymph nodes may have empty slices between them.

    Returns:
        The region. Its `method` names the structures, so that the notes show what was measured.

    Raises:
        InputError: A contour is missing between two similar ones.
    """
    regions = [structure.rasterise(reference_images) for structure in structures]
    for index, (structure, region) in enumerate(zip(structures, regions)):
        # Only DICOM structures have a method, and only they can lose the contour of a slice.
        if not region.method or region_name == "GTVn":
            continue
        if not is_possible_node_name(structure.resolved_name):
            _require_no_missing_contour(region, structure.display_name)
            regions[index] = replace(region, notes=region.notes + _describe_gaps(region))
    union = merge_segments(regions)
    names = " + ".join(f"'{structure.display_name}'" for structure in structures)
    method = f"{union.method or 'Segmentation'}; from {names}"
    return replace(union, method=method, patient_digest=structures[0].patient_hash)


def select_structures(
    path: Path, structures: Sequence[Structure], selector: str | None, region_name: str
) -> list[Structure]:
    """Select the structures that make up a region.

    Args:
        path: The file or directory, for error messages.
        structures: All structures at `path`.
        selector: Names or numbers joined by `+`. None selects by the region's built-in names.
        region_name: The region's name, such as `GTVp`.

    Raises:
        InputError: Nothing matches, the match is ambiguous, or it spans several files.
    """
    if selector is None:
        return _select_by_region_name(path, structures, region_name)
    selected = _parse_selector(path, structures, selector)
    if not selected:
        remedy = format_suggestion(selector, [structure.display_name for structure in structures])
        raise InputError(f"{path} has no segment of the name or number after '#'; {remedy}")
    _require_single_file(path, selected)
    return selected


def _require_no_missing_contour(region: Region, name: str) -> None:
    """A SEG or a traced mask states every voxel, whereas a drawn contour can be forgotten."""
    if region.method != CONTOUR_METHOD:
        return
    areas = region.mask.sum(axis=(1, 2))
    for index in np.flatnonzero(areas == 0):
        overlap = (region.mask[index - 1] & region.mask[index + 1]).sum()
        if overlap and 2 * overlap >= _MIN_CONTINUOUS_DICE * (areas[index - 1] + areas[index + 1]):
            raise InputError(
                f"'{name}' has no contour on slice {index + 1} of its {len(areas)}, between two "
                "similar contours; interpolate it in the planning system, or export it as a mask."
            )


def _describe_gaps(region: Region) -> tuple[str, ...]:
    """Return a note on runs of two or more empty slices within `region`, if there are any."""
    gap_lengths = np.diff(np.flatnonzero(region.mask.any(axis=(1, 2)))) - 1
    empty_count = int(gap_lengths[gap_lengths > 1].sum())
    if not empty_count:
        return ()
    return (
        f"{empty_count} slices within it have no contour; check that it is meant to have several "
        "connected components.",
    )


def _require_single_file(path: Path, structures: Sequence[Structure]) -> None:
    if len({structure.file for structure in structures}) > 1:
        raise InputError(f"{path} has such segments in several files; name one file.")


def _require_unambiguous(path: Path, matches: Sequence[Structure]) -> None:
    if len(matches) < 2:
        return
    _require_single_file(path, matches)
    names = format_list(f"{match.number}: {match.display_name}" for match in matches)
    raise InputError(
        f"{path} has several segments that match ({names}); "
        "select one by a unique name or number, as in PATH#NAME, or join them, as in PATH#A+B."
    )


def _parse_selector(path: Path, structures: Sequence[Structure], selector: str) -> list[Structure]:
    """Return no structure if any term has no match.

    A name may itself contain `+`, so the longest matching prefix is taken first.
    """
    terms = selector.split("+")
    for term_count in range(len(terms), 0, -1):
        prefix = "+".join(terms[:term_count]).strip()
        matches = [structure for structure in structures if structure.name.strip() == prefix]
        if not matches:
            matches = [structure for structure in structures if str(structure.number) == prefix]
        if not matches:
            continue
        _require_unambiguous(path, matches)
        if term_count == len(terms):
            return matches
        remaining_matches = _parse_selector(path, structures, "+".join(terms[term_count:]))
        return matches + remaining_matches if remaining_matches else []
    return []


def _match_structures(structures: Sequence[Structure], patterns: dict[str, str]) -> NameMatches:
    names = [structure.name for structure in structures]
    return match_names(names, patterns, [structure.coded_name for structure in structures])


def _is_compatible_structure(structure: Structure, region_name: str) -> bool:
    if is_compatible_name(structure.resolved_name, region_name):
        return True
    has_specific_code = structure.coded_name in REGIONS and region_name in REGIONS
    return not has_specific_code and is_compatible_name(structure.name, region_name)


def _select_by_region_name(
    path: Path, structures: Sequence[Structure], region_name: str
) -> list[Structure]:
    # Structure templates leave empty structures.
    candidates = [structure for structure in structures if not structure.is_empty]
    candidates = candidates or list(structures)
    patterns = {} if region_name in REGIONS else {region_name: region_name}
    if len(candidates) == 1 and _is_compatible_structure(candidates[0], region_name):
        # An empty structure with the region's name means that the region was not drawn.
        has_empty_match = region_name and any(
            region_name in _match_structures([structure], patterns).matched
            for structure in structures
            if structure is not candidates[0]
        )
        if not has_empty_match:
            return candidates
    matches = _match_structures(candidates, patterns)
    _require_unambiguous(path, [candidates[i] for i in matches.ambiguous.get(region_name, [])])
    if region_name not in matches.matched:
        names = format_list((structure.display_name for structure in candidates), 12)
        raise InputError(
            f"{path} has no segment whose name matches {region_name or 'the region'}; choose from "
            f"{names}, as in PATH#NAME, or write 'none'."
        )
    selected = [candidates[index] for index in matches.matched[region_name]]
    _require_single_file(path, selected)
    return selected
