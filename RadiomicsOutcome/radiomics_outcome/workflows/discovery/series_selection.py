"""Selection of the images and structures to measure. An ambiguous choice is left to the user."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from ...core.errors import format_list
from ...core.structure_names import is_unrecognised, match_names, uses_builtin_names
from ...io.discovery.file_layouts import is_volume_or_box
from ...io.discovery.scan_results import DiscoveredImage, DiscoveredPatient, DiscoveredStructure
from ...io.images.volumes import get_volume_suffix


@dataclass
class PatientSelection:
    """The inputs selected for one patient.

    Attributes:
        images: The image of each role.
        structures: The structures of each region.
        unresolved: For each role or region without a selection, the reason.
        warnings: Other messages for review.
        possible_nodes: The unrecognised structures of a patient without a GTVn.
    """

    images: dict[str, DiscoveredImage] = field(default_factory=dict)
    structures: dict[str, list[DiscoveredStructure]] = field(default_factory=dict)
    unresolved: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    possible_nodes: list[DiscoveredStructure] = field(default_factory=list)

    @property
    def messages(self) -> list[str]:
        """The warnings, followed by the reasons in `unresolved`."""
        return [*self.warnings, *self.unresolved.values()]

    @property
    def assigned_structures(self) -> list[DiscoveredStructure]:
        """The structures of all regions."""
        return [structure for members in self.structures.values() for structure in members]

    def has_candidates(self, region: str) -> bool:
        """Return whether `region` is either selected or unresolved."""
        return region in self.structures or region in self.unresolved


def select_patient_inputs(
    patient: DiscoveredPatient, patterns: Mapping[str, str]
) -> PatientSelection:
    """Assign a patient's structures to regions, and select an image for each role.

    Args:
        patient: The images and structures that were discovered.
        patterns: The structure names of each region, as `match_names` takes them.
    """
    selection = PatientSelection(warnings=list(patient.warnings))
    _select_structures(patient.structures, patterns, selection)
    _find_possible_nodes(patient.structures, patterns, selection)
    _select_images(patient.images, selection)
    return selection


def _format_names(structures: Iterable[DiscoveredStructure], max_count: int = 8) -> str:
    return format_list((f"'{structure.display_name}'" for structure in structures), max_count)


def _select_structures(
    structures: list[DiscoveredStructure], patterns: Mapping[str, str], selection: PatientSelection
) -> None:
    matched, ambiguous = _match_regions(structures, patterns)
    for region, indices in (matched | ambiguous).items():
        members = [structures[index] for index in indices]
        names = _format_names(members)
        files = {member.path for member in members}
        # Nodes may have a NIfTI file each, but two structure sets are two versions of the patient.
        has_unique_names = len({member.name for member in members}) == len(members)
        if len(files) > 1 and not (has_unique_names and all(map(get_volume_suffix, files))):
            selection.unresolved[region] = f"{region} is in {len(files)} files, as {names}."
        elif region in ambiguous:
            selection.unresolved[region] = f"{region} may be {names}."
        else:
            selection.structures[region] = members
    _deselect_other_structure_sets(selection)
    if selection.has_candidates("GTVp"):
        return
    if structures:
        selection.unresolved["GTVp"] = f"GTVp is none of {_format_names(structures, 12)}."
    else:
        selection.unresolved["GTVp"] = "There is no segmentation."


def _match_regions(
    structures: list[DiscoveredStructure], patterns: Mapping[str, str]
) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
    """Return the matched and the ambiguous indices. GTVp defaults to an unnamed structure."""
    names = [structure.name for structure in structures]
    matches = match_names(names, patterns, [structure.coded_name for structure in structures])
    matched, ambiguous = matches.matched, matches.ambiguous
    if "GTVp" not in matched | ambiguous and uses_builtin_names(patterns, "GTVp"):
        assigned_indices = {index for indices in matched.values() for index in indices}
        unnamed_indices = [
            index
            for index, structure in enumerate(structures)
            if structure.is_unnamed and index not in assigned_indices
        ]
        if len(unnamed_indices) == 1:
            matched["GTVp"] = unnamed_indices
        elif unnamed_indices:
            ambiguous["GTVp"] = unnamed_indices
    return matched, ambiguous


def _find_possible_nodes(
    structures: list[DiscoveredStructure], patterns: Mapping[str, str], selection: PatientSelection
) -> None:
    """N0 is known only if every other structure is recognised, or the user has listed the nodes."""
    if selection.has_candidates("GTVn") or "GTVp" not in selection.structures:
        return
    if not uses_builtin_names(patterns, "GTVn"):
        return
    assigned = set(selection.assigned_structures)
    selection.possible_nodes = [
        structure
        for structure in structures
        if structure not in assigned and is_unrecognised(structure.resolved_name)
    ]
    if selection.possible_nodes:
        names = _format_names(selection.possible_nodes, 12)
        selection.warnings.append(
            f"Unrecognised structures may be nodes: {names}; give them as GTVn, or none for N0."
        )


def _deselect_other_structure_sets(selection: PatientSelection) -> None:
    """Keep one structure set, since another may be a different version or examination."""
    regions = sorted(selection.structures, key=lambda region: region != "GTVp")
    for region in regions[1:]:
        members = selection.structures[regions[0]] + selection.structures[region]
        files = {member.path for member in members}
        if len(files) > 1 and not all(is_volume_or_box(file.name) for file in files):
            names = _format_names(selection.structures.pop(region))
            selection.unresolved[region] = (
                f"{region} is in another file than {regions[0]}, as {names}."
            )


def _select_images(images: list[DiscoveredImage], selection: PatientSelection) -> None:
    """Select the series that the structures refer to, and those in its frame of reference."""
    structures = selection.assigned_structures
    referenced = [
        image for image in images if any(image.uid in structure.series for structure in structures)
    ]
    frames = {item.frame_of_reference for item in referenced or structures} - {""}
    for role in sorted({image.role for image in images}):
        aligned = [
            image
            for image in images
            if image.role == role and (not frames or image.frame_of_reference in {*frames, ""})
        ]
        candidates = [image for image in referenced if image.role == role] or aligned
        if len(candidates) == 1:
            selection.images[role] = candidates[0]
            if candidates[0].error_message:
                selection.warnings.append(candidates[0].error_message)
        elif candidates and role == "DOSE":
            selection.unresolved[role] = (
                f"There are {len(candidates)} doses; choose one, or join the files of the "
                "delivered plans with ' + '."
            )
        elif candidates:
            selection.unresolved[role] = f"There are {len(candidates)} {role} scans to choose from."
        else:
            selection.unresolved[role] = f"The {role} is not in the structures' frame of reference."
    _deselect_unaligned_images(selection, referenced)
    if not images:
        selection.warnings.append("There is no image.")


def _deselect_unaligned_images(
    selection: PatientSelection, referenced: list[DiscoveredImage]
) -> None:
    """A NIfTI mask does not state in which of several frames of reference it was drawn."""
    images = {role: image for role, image in selection.images.items() if image.frame_of_reference}
    if len({image.frame_of_reference for image in images.values()}) < 2:
        return
    for role, image in images.items():
        if image not in referenced:
            del selection.images[role]
            selection.unresolved[role] = (
                f"The {role} is not in the other scans' frame of reference."
            )
