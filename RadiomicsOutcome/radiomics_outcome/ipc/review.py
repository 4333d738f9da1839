"""The requests and replies of a cohort's review."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypedDict

from ..core.arrays import FloatArray
from .messages import WorkerRequest
from .replies import ImportedPatientReply, SerialisedDecision, SerialisedOutline


class SerialisedFindings(TypedDict):
    """One patient of the overview.

    Attributes:
        id: The patient id.
        kind: The kind of the most suspicious finding, or "".
        texts: Every finding.
        is_suspicious: Whether the patient is among those to check.
        groups: The patient's `centre` and `scanner`, or "".
        point: The first two principal components, if the patient has features.
    """

    id: str
    kind: str
    texts: list[str]
    is_suspicious: bool
    groups: dict[str, str]
    point: list[float] | None


class OverviewReply(TypedDict):
    """The patients from most to least suspicious, and the components' fractions of the variance."""

    patients: list[SerialisedFindings]
    summary: str
    variance_fractions: list[float]


class CohortPatientReply(TypedDict):
    """One row of a cohort file, with its corrections.

    Attributes:
        patient: What could be read. If no image could, it has only warnings.
        region_names: The regions that can be corrected.
        version: Identifies the files that were read.
    """

    patient: ImportedPatientReply
    region_names: list[str]
    version: str


class SavedDecisionReply(TypedDict):
    """The decision as it was stored, and the patient's new `CohortPatientReply.version`."""

    decision: SerialisedDecision
    version: str


@dataclass(frozen=True)
class OverviewRequest(WorkerRequest[OverviewReply]):
    """Order a cohort by suspicion, and write its page if there is a `report_directory`."""

    cohort_path: str
    features_path: str
    report_directory: str = ""


@dataclass(frozen=True)
class OpenCohortPatientRequest(WorkerRequest[CohortPatientReply]):
    """Read one row of a cohort file, even an excluded one, with the mask settings of `protocol`."""

    cohort_path: str
    patient_id: str
    protocol: Sequence[str]


@dataclass(frozen=True)
class SaveDecisionRequest(WorkerRequest[SavedDecisionReply]):
    """Save a decision, unless the patient's files are no longer those of `version`.

    Attributes:
        contours: The segments of each corrected region.
        image_grids: The shape and affine of each of the patient's images.
    """

    cohort_path: str
    patient_id: str
    version: str
    decision: str
    reason: str
    note: str
    contours: Mapping[str, Sequence[SerialisedOutline]]
    image_grids: Sequence[tuple[Sequence[int], FloatArray]]
    restore_originals: bool = False
