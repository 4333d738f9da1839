"""The overview of a cohort for its reviewer: what looks wrong in each patient, and why."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, get_args

from ..core.arrays import FloatArray
from ..core.errors import format_count
from ..core.review import ReviewStatus
from ..metrics.outliers import PrincipalComponents

# From most to least suspicious.
FindingKind = Literal["failure", "mismatch", "warning", "outlier", "volume", "common warning"]
FINDING_KINDS: tuple[FindingKind, ...] = get_args(FindingKind)
_KIND_LABELS: dict[FindingKind, str] = {
    "failure": "failed",
    "mismatch": "with a contour that does not fit the image",
    "warning": "with an unusual warning",
    "outlier": "with outlying features",
    "volume": "with an outlying volume",
}


@dataclass(frozen=True)
class Finding:
    """A reason to check a patient. `severity` orders findings of one kind."""

    kind: FindingKind
    text: str
    severity: float = 1


@dataclass
class PatientOverview:
    """One patient of the overview.

    Attributes:
        id: The patient id.
        status: The review status.
        comment: The reason and the note of the decision.
        centre: The centre, or "" if it is unknown.
        scanner: The scanner, or "" if it is unknown.
        is_stale: Whether the feature table predates a correction or the lifting of an exclusion.
        findings: From most to least suspicious.
        volumes: In mL, or in the table's unit without images, by region.
        tiles: The key slice of each region, as base64 JPEG.
    """

    id: str
    status: ReviewStatus = "unreviewed"
    comment: str = ""
    centre: str = ""
    scanner: str = ""
    is_stale: bool = False
    findings: list[Finding] = field(default_factory=list)
    volumes: dict[str, float] = field(default_factory=dict)
    tiles: dict[str, str] = field(default_factory=dict)

    @property
    def is_suspicious(self) -> bool:
        """Whether the patient is included, and has a finding other than a common warning."""
        return self.status != "excluded" and any(f.kind != "common warning" for f in self.findings)


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    """The included patients' features, as clipped robust z-scores, and their components."""

    patient_ids: list[str]
    feature_names: list[str]
    z_scores: FloatArray
    components: PrincipalComponents


@dataclass(frozen=True, eq=False)
class ReviewOverview:
    """A cohort's overview.

    Attributes:
        patients: From most to least suspicious, with the excluded ones last.
        feature_space: None with fewer than three patients or two varying features.
        notes: Sentences on how the inputs were read, and on checks that could not be made.
    """

    patients: list[PatientOverview]
    feature_space: FeatureSpace | None
    notes: list[str]

    @property
    def suspicious_patients(self) -> list[PatientOverview]:
        """The patients to check first."""
        return [patient for patient in self.patients if patient.is_suspicious]

    @property
    def summary(self) -> str:
        """A sentence that counts the suspicious patients by their first finding."""
        counts = Counter(patient.findings[0].kind for patient in self.suspicious_patients)
        details = ", ".join(
            f"{counts[kind]} {label}" for kind, label in _KIND_LABELS.items() if counts[kind]
        )
        total = format_count(len(self.patients), "patient")
        return (
            f"Check {counts.total()} of {total}: {details}."
            if counts
            else f"{total}; none stands out."
        )
