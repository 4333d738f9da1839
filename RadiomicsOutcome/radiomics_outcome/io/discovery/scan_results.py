"""The images and structures found for each patient in a directory, before any is selected."""

from dataclasses import dataclass, field
from hashlib import blake2b
from pathlib import Path

from ...core.structure_names import resolve_name
from ..images.structure_sets import Structure


@dataclass(frozen=True, eq=False)
class DiscoveredImage:
    """A volume file or a DICOM volume.

    Attributes:
        role: The inferred role, such as `CT`.
        path: Its file or directory.
        choice: The text after the `#` in its source.
        scanner: The scanner's description.
        voxel_mm: The voxel size, formatted.
        error_message: Why it cannot be read, or empty.
        uid: The DICOM series UID.
        frame_of_reference: The DICOM frame of reference UID.
        volume_label: The echo, phase or time frame, if the series holds several volumes.
    """

    role: str
    path: Path
    choice: str = ""
    scanner: str = ""
    voxel_mm: str = ""
    error_message: str = ""
    uid: str = field(default="", repr=False)
    frame_of_reference: str = field(default="", repr=False)
    volume_label: str = ""


@dataclass(frozen=True, eq=False)
class DiscoveredStructure:
    """A named structure, a label or a whole mask file.

    Attributes:
        name: The name as stored.
        display_name: The name without patient identifiers.
        path: Its file.
        choice: The text after the `#` in its source.
        is_unnamed: Whether its name is generic, such as `mask`.
        frame_of_reference: The DICOM frame of reference UID.
        series: The UIDs of the series that it references.
        coded_name: The meaning of its coded type, as `resolve_name` takes it.
    """

    name: str
    display_name: str
    path: Path
    choice: str = ""
    is_unnamed: bool = False
    frame_of_reference: str = field(default="", repr=False)
    series: frozenset[str] = field(default=frozenset(), repr=False)
    coded_name: str = ""

    @property
    def resolved_name(self) -> str:
        """The name by which the structure is matched to a region."""
        return resolve_name(self.name, self.coded_name)


@dataclass(eq=False)
class DiscoveredPatient:
    """One patient's images and structures.

    Attributes:
        name: The name of the patient's directory or files.
        directory: The directory that holds them.
        pseudonym: The id that replaces `name` for a DICOM patient.
        patient_id: The DICOM PatientID.
        images: The candidate images.
        structures: The candidate structures.
        warnings: Sentences for the user.
        has_declared_labels: Whether the data set lists its labels, so that an absent one means
            that the patient has no such region.
        possible_duplicates: All patients, this one included, whose headers may be of one person.
    """

    name: str
    directory: Path
    pseudonym: str = ""
    patient_id: str = field(default="", repr=False)
    images: list[DiscoveredImage] = field(default_factory=list)
    structures: list[DiscoveredStructure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    has_declared_labels: bool = False
    possible_duplicates: list["DiscoveredPatient"] = field(default_factory=list, repr=False)


def compute_pseudonym(*identifiers: str) -> str:
    """Return a stable id, `P` and ten hexadecimal digits, that is a hash of `identifiers`."""
    return "P" + blake2b(repr(identifiers).encode(), digest_size=5).hexdigest()


def to_discovered_structures(structures: list[Structure]) -> list[DiscoveredStructure]:
    """Convert the nonempty `structures` of a file.

    The `choice` is the name, which a person can verify, or the number if the name is not unique,
    holds an identifier or cannot be written in a source.
    """
    names = [structure.name for structure in structures]

    def get_choice(structure: Structure) -> str:
        is_usable = structure.name == structure.display_name == structure.name.strip() and not {
            "+",
            "\\",
        } & set(structure.name)
        return (
            structure.name
            if structure.name and is_usable and names.count(structure.name) == 1
            else str(structure.number)
        )

    return [
        DiscoveredStructure(
            structure.name,
            structure.display_name,
            structure.file,
            get_choice(structure),
            False,
            structure.frame_of_reference,
            structure.series_uids,
            structure.coded_name,
        )
        for structure in structures
        if not structure.is_empty
    ]
