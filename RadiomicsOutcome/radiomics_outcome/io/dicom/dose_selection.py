"""The RTDOSE files at a path: what each one covers, and which of them form a plan's dose."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from itertools import combinations
from pathlib import Path

from pydicom import Dataset

from ...core.errors import InputError, format_count, format_list
from ..files import require_file
from .datasets import get_number, get_text, read_dataset, translate_read_errors
from .rtdose import get_gray_per_stored_value, read_dose_geometry
from .series import DOSE_MODALITY, PLAN_MODALITY, DicomSeries
from .series_listing import check_dicom_readable, list_series, list_sibling_series

_WHOLE_PLAN_TYPES = ("PLAN", "MULTI_PLAN")
# A plan's UID, a fraction group's number and a beam's number, as far as a dose is restricted.
Scope = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class DoseFile:
    """The header of one RTDOSE file.

    Attributes:
        path: The file.
        header: Its attributes, without the pixels.
        summation_type: Its DoseSummationType.
        scopes: The plans, fraction groups or beams whose dose it holds. Empty if not stated.
        identity: Its SOP Instance UID, with a hash of its dose if another file has that UID.
    """

    path: str = field(repr=False)
    header: Dataset = field(repr=False)
    summation_type: str
    scopes: frozenset[Scope] = field(repr=False)
    identity: str = field(repr=False)

    @classmethod
    def from_path(cls, path: str) -> "DoseFile":
        """Read the header of the RTDOSE file `path`."""
        with translate_read_errors("An RTDOSE file"):
            header = read_dataset(path, pixels=False)
            summation_type = get_text(header, "DoseSummationType").upper()[:24]
            scopes = frozenset(_list_scopes(header, summation_type))
        return cls(path, header, summation_type, scopes, get_text(header, "SOPInstanceUID"))

    @property
    def plan_uids(self) -> frozenset[str]:
        """The UIDs of the plans that it refers to."""
        return frozenset(scope[0] for scope in self.scopes)

    @property
    def is_session(self) -> bool:
        """Whether it holds the dose of one treatment session."""
        return self.summation_type.endswith("_SESSION") or self.summation_type == "CONTROL_POINT"

    def includes(self, other: "DoseFile") -> bool:
        """Return whether the dose of `other` is part of this one, or is the same."""
        return bool(other.scopes) and all(map(self._covers, other.scopes))

    def overlaps(self, other: "DoseFile") -> bool:
        """Return whether the sum with `other` would count a plan or a beam twice."""
        return (
            self.path == other.path
            or any(map(self._covers, other.scopes))
            or any(map(other._covers, self.scopes))
        )

    def _covers(self, scope: Scope) -> bool:
        return any(scope[: len(own_scope)] == own_scope for own_scope in self.scopes)


@dataclass(frozen=True, eq=False)
class DoseSet:
    """One file, or the files of a plan's beams or fraction groups, which are added."""

    files: Sequence[DoseFile]

    @property
    def key(self) -> str:
        """The text after `#` that selects it. Cohort files store it, so it must not change."""
        identity = sorted(file.identity for file in self.files)
        return "d" + blake2b(repr(identity).encode(), digest_size=3).hexdigest()

    @property
    def voxel_size_text(self) -> str:
        """The first file's spacing in mm. Raises InputError if any file is no absolute 3D dose."""
        with translate_read_errors("An RTDOSE file"):
            for file in self.files:
                get_gray_per_stored_value(file.header)
            return read_dose_geometry(self.files[0].header)[0].voxel_size_text

    @property
    def description(self) -> str:
        """The number and the type of its files, such as `5 BEAM files`."""
        types = "/".join(sorted({file.summation_type or "RTDOSE" for file in self.files}))
        return format_count(len(self.files), f"{types} file")


@dataclass(frozen=True)
class FractionGroup:
    """A fraction group of an RTPLAN, with the numbers of the beams that deliver dose."""

    number: str
    fraction_count: int
    beam_numbers: frozenset[str]


def list_dose_sets(all_series: Iterable[DicomSeries]) -> list[DoseSet]:
    """Group the RTDOSE files of `all_series` into doses, of which a user may choose one.

    Omitted are copies, files with only a DVH, dose differences, and the beams or fraction groups
    of a plan whose whole dose is present.
    """
    paths = [
        path for series in all_series if series.modality == DOSE_MODALITY for path in series.files
    ]
    files = [
        file
        for file in _remove_copies([DoseFile.from_path(path) for path in sorted(paths)])
        if "Rows" in file.header and get_text(file.header, "DoseType").upper() != "ERROR"
    ]
    groups = defaultdict(list)
    for file in files:
        if file.summation_type in _WHOLE_PLAN_TYPES or not file.scopes:
            groups[file.path, file.plan_uids].append(file)
        elif not any(_is_proper_part(file, other) for other in files):
            groups[file.summation_type, file.plan_uids].append(file)
    dose_sets = []
    for group in groups.values():
        if any(first.overlaps(second) for first, second in combinations(group, 2)):
            dose_sets += [DoseSet([file]) for file in group]
        else:
            dose_sets.append(DoseSet(group))
    return dose_sets


def remove_summands(dose_sets: Sequence[DoseSet]) -> list[DoseSet]:
    """Omit the doses of plans that the planning system has added into another of `dose_sets`."""
    files = [file for dose_set in dose_sets for file in dose_set.files]
    return [
        dose_set
        for dose_set in dose_sets
        if not any(_is_proper_part(dose_set.files[0], other) for other in files)
    ]


def select_dose_files(path: Path, selector: str | None) -> list[DoseFile]:
    """Return the RTDOSE files whose sum a source refers to.

    Args:
        path: An RTDOSE file, or a directory, which is searched recursively.
        selector: Keys of `DoseSet`, joined by `+`. None selects the only dose.

    Raises:
        InputError: There is no such dose, or there are several and `selector` is None.
    """
    if not path.is_dir():
        require_file(path)
        file = DoseFile.from_path(str(path))
        if get_text(file.header, "Modality") != DOSE_MODALITY:
            raise InputError(f"{path} is not an RTDOSE file; check the path.")
        if "Rows" not in file.header:
            raise InputError(f"{path} holds no dose grid; export the dose with its 3D grid.")
        dose_sets = [DoseSet([file])]
    elif not (dose_sets := list_dose_sets(list_series(path))):
        check_dicom_readable(path)
        raise InputError(f"{path} holds no RTDOSE file with a dose grid; check the path.")
    by_key = {dose_set.key: dose_set for dose_set in dose_sets}
    if selector is None:
        keys = [dose_set.key for dose_set in remove_summands(dose_sets)]
        is_valid, cause = len(keys) == 1, "several doses"
    else:
        keys = [key.strip() for key in selector.split("+")]
        is_valid, cause = by_key.keys() >= set(keys), "no such dose"
    if not is_valid:
        options = format_list(
            f"#{key} ({dose_set.description})" for key, dose_set in by_key.items()
        )
        raise InputError(
            f"{path} holds {cause}; name a file, or add one of {options} to the path. Plans that "
            "were all delivered are added with #KEY+KEY."
        )
    return [file for key in keys for file in by_key[key].files]


def find_plan_file(dose_file: DoseFile, path: Path) -> str | None:
    """Find the one RTPLAN that `dose_file` refers to, beside it or under the source's `path`."""
    if len(dose_file.plan_uids) != 1:
        return None
    all_series = list_series(path) if path.is_dir() else list_sibling_series(path)
    for series in all_series:
        for file in series.files if series.modality == PLAN_MODALITY else ():
            # A dose is valid without its plan.
            with suppress(InputError), translate_read_errors("The RTPLAN file"):
                if get_text(read_dataset(file), "SOPInstanceUID") in dose_file.plan_uids:
                    return file
    return None


def read_fraction_groups(plan_file: str) -> list[FractionGroup]:
    """Read the fraction groups of an RTPLAN. Setup beams and beams of 0 MU are omitted."""
    with translate_read_errors("The RTPLAN file"):
        plan = read_dataset(plan_file)
        setup_numbers = {
            _get_integer_text(beam, "BeamNumber")
            for beam in plan.get("BeamSequence") or plan.get("IonBeamSequence") or ()
            if get_text(beam, "TreatmentDeliveryType").upper() not in ("", "TREATMENT")
        }
        return [
            FractionGroup(
                _get_integer_text(group, "FractionGroupNumber"),
                max(int(get_number(group, "NumberOfFractionsPlanned", 0)), 0),
                frozenset(
                    _get_integer_text(beam, "ReferencedBeamNumber")
                    for beam in group.get("ReferencedBeamSequence") or ()
                    if get_number(beam, "BeamMeterset", 1) > 0
                )
                - setup_numbers,
            )
            for group in plan.get("FractionGroupSequence") or ()
        ]


def _remove_copies(files: Sequence[DoseFile]) -> list[DoseFile]:
    """A UID alone does not identify a copy, since scripts that edit a dose often keep it."""
    uid_counts = Counter(file.identity for file in files)
    unique_files: dict[str, DoseFile] = {}
    for file in files:
        identity = file.identity
        if uid_counts[identity] > 1:
            with translate_read_errors("An RTDOSE file"):
                digest = blake2b(read_dataset(file.path).get("PixelData") or b"")
            keywords = "DoseGridScaling", "ImagePositionPatient"
            digest.update(repr([get_text(file.header, key) for key in keywords]).encode())
            identity += digest.hexdigest()
        unique_files.setdefault(identity, replace(file, identity=identity))
    return list(unique_files.values())


def _is_proper_part(part: DoseFile, whole: DoseFile) -> bool:
    return whole.includes(part) and not part.includes(whole)


def _get_integer_text(item: Dataset, keyword: str) -> str:
    return str(int(get_number(item, keyword, 1)))


def _list_scopes(header: Dataset, summation_type: str) -> list[Scope]:
    scopes: list[Scope] = []
    for plan in header.get("ReferencedRTPlanSequence") or ():
        if not (plan_uid := get_text(plan, "ReferencedSOPInstanceUID")):
            continue
        # Some systems also list the beams of a whole plan's dose.
        groups = (
            None
            if summation_type in _WHOLE_PLAN_TYPES
            else plan.get("ReferencedFractionGroupSequence")
        )
        scopes += [] if groups else [(plan_uid,)]
        for group in groups or ():
            scope = plan_uid, _get_integer_text(group, "ReferencedFractionGroupNumber")
            beams = (
                None
                if summation_type.startswith("FRACTION")
                else group.get("ReferencedBeamSequence")
            )
            scopes += [
                (*scope, _get_integer_text(beam, "ReferencedBeamNumber")) for beam in beams or ()
            ] or [scope]
    return scopes
