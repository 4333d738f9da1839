"""A DICOM series, or one volume of it, as its headers describe it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from pathlib import Path

from ...core.arrays import FloatArray
from ...core.errors import InputError, format_count
from .geometry import SeriesGeometry, build_series_geometry

ROLE_BY_MODALITY = {"CT": "CT", "PT": "PET", "MR": "MR"}
STRUCTURE_MODALITIES = ("RTSTRUCT", "SEG")
DOSE_MODALITY, PLAN_MODALITY = "RTDOSE", "RTPLAN"
# Some scanners derive a longer SeriesNumber from the date, which could identify the patient.
_MAX_SERIES_NUMBER_DIGITS = 5


@dataclass(frozen=True, eq=False)
class DicomSeries:
    """The files and plane geometry of a series, without its pixels.

    A series with several phases, echoes or time frames becomes one instance for each volume.

    Attributes:
        modality: The DICOM Modality.
        number: The SeriesNumber, as stored.
        scanner: Manufacturer and model name.
        is_uncorrected: Whether it is a PET without attenuation correction.
        directories: The directories that hold its files.
        files: The file of each plane. A series without a `role` has one entry per file.
        frames: The frame index of each plane in its file.
        planes: A row of `read_planes` for each plane; no columns without a `role`.
        is_projection: Whether it is a MIP or a scout, which is read only if selected explicitly.
        omitted_image_count: Omitted images that are no slices, such as localizers.
        overlap_count: Omitted slices where two acquisitions meet.
        header_errors: A message for each of its files that cannot be read.
        unassigned_count: Unreadable files of no known series in its directories.
        volume_number: From 1, or 0 if the series holds a single volume.
        volume_count: The number of volumes in the series.
        volume_label: What distinguishes this volume from the others, such as `EchoTime 80`.
    """

    modality: str
    number: str
    scanner: str
    is_uncorrected: bool
    uid: str = field(repr=False)
    study_uid: str = field(repr=False)
    frame_of_reference: str = field(repr=False)
    patient_id: str = field(repr=False)
    patient_name: str = field(repr=False)
    birth_date: str = field(repr=False)
    directories: list[Path] = field(repr=False)
    files: list[str] = field(repr=False)
    frames: list[int] = field(repr=False)
    planes: FloatArray = field(repr=False)
    is_projection: bool = False
    omitted_image_count: int = 0
    overlap_count: int = 0
    header_errors: tuple[str, ...] = ()
    unassigned_count: int = 0
    volume_number: int = 0
    volume_count: int = 1
    volume_label: str = ""

    @property
    def role(self) -> str | None:
        """`CT`, `PET` or `MR`, or None for structures, a dose or a plan."""
        return ROLE_BY_MODALITY.get(self.modality)

    @property
    def title(self) -> str:
        """The subject of an error message, without any identifier."""
        return f"The {self.role} series"

    @property
    def volume_description(self) -> str:
        """Which volume of its series this is, or an empty string for the only one."""
        if not self.volume_number:
            return ""
        return (
            f"volume {self.volume_number} of {self.volume_count} in its series "
            f"({self.volume_label})"
        )

    @property
    def notes(self) -> list[str]:
        """What was selected or omitted, for `ImageMetadata.notes`."""
        notes = []
        if self.is_projection:
            notes.append("is a projection (MIP) or a scout, and not a diagnostic volume.")
        if self.volume_number:
            notes.append(f"is {self.volume_description}.")
        if self.omitted_image_count:
            notes.append(
                f"was read without {format_count(self.omitted_image_count, 'non-volume image')} in "
                "its series (a localizer, a reference image or a projection)."
            )
        if self.overlap_count:
            notes.append(
                f"was read without {format_count(self.overlap_count, 'repeated slice')} where two "
                "acquisitions meet; the thinner or earlier slice was kept."
            )
        if self.unassigned_count:
            notes.append(
                f"has {format_count(self.unassigned_count, 'DICOM file')} with an unreadable "
                "header in its directory."
            )
        return notes

    @property
    def hash_key(self) -> str:
        """A selector that distinguishes series with one number, without disclosing a UID."""
        # Cohort files store the key, so the hashed text must not change.
        identity: tuple[object, ...] = (self.uid, (self.patient_id, self.patient_name))
        if self.is_projection:
            identity += ("picture",)
        digest = blake2b(repr(identity).encode(), digest_size=5).hexdigest()
        return f"s{digest}{self._volume_suffix}"

    @property
    def number_key(self) -> str:
        """A selector from the series number, such as `2`, or `2.1` for one of several volumes."""
        return self.number + self._volume_suffix

    def get_selector(self, all_series: Iterable["DicomSeries"]) -> str:
        """Return the text after `#` that selects this series.

        Args:
            all_series: The series at the same path, including this one.

        Returns:
            `number_key` if it is short and unique, and else `hash_key`.
        """
        match_count = sum(
            other.role == self.role and other.number_key == self.number_key
            for other in all_series
            if self.is_projection or not other.is_projection
        )
        is_short_number = self.number.isdecimal() and len(self.number) <= _MAX_SERIES_NUMBER_DIGITS
        return self.number_key if is_short_number and match_count < 2 else self.hash_key

    def get_geometry(self) -> SeriesGeometry:
        """Return the order and the grid of the planes.

        Raises:
            InputError: A header is unreadable, or the planes form no volume.
        """
        if self.header_errors:
            raise InputError(describe_header_errors(self.title, self.header_errors))
        return self._geometry

    @property
    def _volume_suffix(self) -> str:
        return f".{self.volume_number}" if self.volume_number else ""

    @cached_property
    def _geometry(self) -> SeriesGeometry:
        return build_series_geometry(self.planes, self.title)


def describe_header_errors(subject: str, errors: Sequence[str]) -> str:
    """Return a message that counts the unreadable files of `subject`, and quotes the first error."""
    return f"{subject} has {format_count(len(errors), 'unreadable file')}. {errors[0]}"
