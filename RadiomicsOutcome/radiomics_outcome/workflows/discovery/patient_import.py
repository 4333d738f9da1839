"""Loading of one patient for the panel. Whatever cannot be read becomes a warning."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...core.errors import InputError
from ...core.image_names import has_only_doses
from ...core.structure_names import is_possible_node_name, is_tumour_name
from ...features.region_checks import require_same_examination
from ...features.settings import ProtocolSettings
from ...imaging.image import Image
from ...imaging.regions import Region
from ...io.cases import CaseFiles
from ...io.dicom.pet_overrides import NO_OVERRIDES, PetOverrides
from ...io.discovery.scan_results import DiscoveredPatient, DiscoveredStructure
from ...io.images.regions import read_region
from ...io.images.structure_sets import ReferenceImages
from ...io.images.volumes import is_dicom_source, read_image
from .patient_search import find_patients
from .scan import format_region_source
from .series_selection import PatientSelection, select_patient_inputs

# These limit memory, since every image and structure is sent to Slicer in full.
_MAX_CANDIDATE_IMAGES = 4
_MAX_UNASSIGNED_STRUCTURES = 20


class ImportedImage(NamedTuple):
    """A loaded image.

    Attributes:
        role: Its name in the case, such as `CT`.
        is_selected: False for a candidate that the user must choose or register first.
        image: The voxels and geometry.
        label: Its echo, phase or time frame, if its DICOM series holds several volumes.
        dicom_source: `PATH[#CHOICE]` of its series, or an empty string if it is not DICOM.
    """

    role: str
    is_selected: bool
    image: Image
    label: str = ""
    dicom_source: str = ""


class ImportedStructure(NamedTuple):
    """A loaded structure. `region_name` is empty if it is assigned to no region."""

    name: str
    region_name: str
    region: Region


@dataclass
class ImportedPatient:
    """The images and structures of one patient that could be read.

    Attributes:
        no_nodes: Whether the cohort file states that the patient has no GTVn.
        warnings: What is ambiguous or unreadable.
    """

    images: list[ImportedImage] = field(default_factory=list)
    structures: list[ImportedStructure] = field(default_factory=list)
    no_nodes: bool = False
    warnings: list[str] = field(default_factory=list)


def import_patient_directory(
    directory: Path, patterns: Mapping[str, str], overrides: PetOverrides = NO_OVERRIDES
) -> ImportedPatient:
    """Load the selected images and structures of a patient, and candidates for unresolved ones.

    Args:
        directory: The directory of one patient.
        patterns: The structure names of each region, as `match_names` takes them.
        overrides: A weight or dose for the SUV of a DICOM PET.

    Raises:
        InputError: `directory` holds several patients, or no readable image.
    """
    patients, _ = find_patients(directory, patterns, lambda completed, total: None)
    if len(patients) > 1:
        raise InputError(
            f"That directory holds {len(patients)} patients; open the directory of one, or scan "
            "it in the Cohort tab."
        )
    selection = select_patient_inputs(patients[0], patterns)
    imported = ImportedPatient(warnings=selection.messages)
    _load_images(imported, patients[0], selection, overrides)
    _load_structures(imported, patients[0], selection, directory.resolve())
    _unassign_incomplete_regions(imported, selection)
    return _finalise_import(imported)


def import_case(case: CaseFiles, settings: ProtocolSettings) -> ImportedPatient:
    """Load the images and regions of one row of a cohort file.

    Args:
        case: The row.
        settings: The protocol settings with which its masks are read.

    Raises:
        InputError: The row has no readable image.
    """
    imported = ImportedPatient()
    dicom_sources = {
        role: _format_dicom_source(path, choice) for role, path, choice in case.image_paths
    }
    for role, source in case.images.items():
        if source:
            with _collect_errors(imported.warnings):
                image = case.load_image(role)
                imported.images.append(
                    ImportedImage(role, True, image, "", dicom_sources.get(role, ""))
                )
    reference_images = case.get_scans(item.image for item in imported.images)
    for name, source in case.regions.items():
        if not source or name in case.derived_regions:
            continue
        with _collect_errors(imported.warnings):
            if region := case.load_region(name, settings, reference_images):
                imported.structures.append(ImportedStructure(name, name, region))
            elif name == "GTVn":
                imported.no_nodes = True
    return _finalise_import(imported)


def _format_dicom_source(path: Path, choice: str | None) -> str:
    if not is_dicom_source(path):
        return ""
    return f"{path.absolute()}#{choice}" if choice else str(path.absolute())


@contextmanager
def _collect_errors(warnings: list[str], prefix: str = "") -> Iterator[None]:
    """Append the message of an `InputError` in the block to `warnings`, and continue."""
    try:
        yield
    except InputError as error:
        warnings.append(f"{prefix}{error}")


def _load_images(
    imported: ImportedPatient,
    patient: DiscoveredPatient,
    selection: PatientSelection,
    overrides: PetOverrides,
) -> None:
    # The warnings already have the error message of a selected image.
    selected = [source for source in selection.images.values() if not source.error_message]
    candidates = [source for source in patient.images if source.role in selection.unresolved]
    for source in (*selected, *candidates[:_MAX_CANDIDATE_IMAGES]):
        with _collect_errors(imported.warnings):
            image = read_image(source.path, source.choice or None, source.role, overrides)
            is_selected = source not in candidates
            dicom_source = _format_dicom_source(source.path, source.choice)
            imported.images.append(
                ImportedImage(source.role, is_selected, image, source.volume_label, dicom_source)
            )


def _load_structures(
    imported: ImportedPatient, patient: DiscoveredPatient, selection: PatientSelection, root: Path
) -> None:
    region_names = {
        structure: region_name
        for region_name, members in selection.structures.items()
        for structure in members
    }
    reference_images = ReferenceImages(
        [source.path for source in patient.images],
        [item.image for item in imported.images],
        has_only_doses=has_only_doses(source.role for source in patient.images),
    )
    settings = ProtocolSettings.model_validate({})
    for structure in (*region_names, *_select_unassigned_structures(patient, selection)):
        name, region_name = structure.display_name, region_names.get(structure, "")
        with _collect_errors(imported.warnings, f"{name}: "):
            source = format_region_source([structure], root)
            region = read_region(source, root, settings, region_name, reference_images)
            assert region
            imported.structures.append(ImportedStructure(name, region_name, region))


def _select_unassigned_structures(
    patient: DiscoveredPatient, selection: PatientSelection
) -> list[DiscoveredStructure]:
    """Return the possible lesions or, without any of them and without a GTVp, all structures."""
    assigned = set(selection.assigned_structures)
    unassigned = [structure for structure in patient.structures if structure not in assigned]
    possible_lesions = [
        structure
        for structure in unassigned
        if structure.is_unnamed
        or structure in selection.possible_nodes
        or is_tumour_name(structure.resolved_name)
        or is_possible_node_name(structure.resolved_name)
    ]
    if possible_lesions or "GTVp" in selection.structures:
        return possible_lesions[:_MAX_UNASSIGNED_STRUCTURES]
    return unassigned[:_MAX_UNASSIGNED_STRUCTURES]


def _unassign_incomplete_regions(imported: ImportedPatient, selection: PatientSelection) -> None:
    """Otherwise a GTVn with an unreadable node would appear complete."""
    loaded_counts = Counter(structure.region_name for structure in imported.structures)
    for index, structure in enumerate(imported.structures):
        expected_count = len(selection.structures.get(structure.region_name, []))
        if loaded_counts[structure.region_name] < expected_count:
            imported.structures[index] = structure._replace(region_name="")


def _finalise_import(imported: ImportedPatient) -> ImportedPatient:
    """Deselect images of another examination, which stay loaded so that they can be registered."""
    assigned = [structure for structure in imported.structures if structure.region_name]
    for index, item in enumerate(imported.images):
        if not item.is_selected:
            continue
        try:
            for _, region_name, region in assigned:
                require_same_examination(item.role, item.image, region_name, region)
        except InputError as error:
            imported.warnings.append(str(error))
            imported.images[index] = item._replace(is_selected=False)
    imported.warnings = list(dict.fromkeys(imported.warnings))
    if not imported.images:
        raise InputError(" ".join(imported.warnings) or "The patient has no image; name one.")
    return imported
