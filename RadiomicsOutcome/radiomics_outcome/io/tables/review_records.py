"""What a feature table's notes record about the review of its cohort, to detect later changes."""

import os
from pathlib import Path
from typing import Self

from ...core.review import ExclusionReason, ReviewStatus
from ...core.schema import Schema
from ..paths import format_relative_path


class PatientRecord(Schema):
    """A patient's review status, with the SHA-256 of each corrected mask by region."""

    status: ReviewStatus = "unreviewed"
    reason: ExclusionReason | None = None
    corrections: dict[str, str] = {}


class ReviewRecord(Schema):
    """The state of one cohort's review.

    Attributes:
        cohort: The cohort file: relative to the table in a notes file, and otherwise absolute.
        id_column: Its id column.
        id_prefix: What stacking has put before its ids.
        is_ignored: Whether the features were extracted without the review, at the user's request.
        patients: Every patient, by their id in the feature table, even if they have no row.
    """

    cohort: str
    id_column: str
    id_prefix: str = ""
    is_ignored: bool = False
    patients: dict[str, PatientRecord]

    def add_id_prefix(self, prefix: str) -> Self:
        """Return a copy in which every id starts with `prefix`."""
        patients = {prefix + key: patient for key, patient in self.patients.items()}
        return self.model_copy(update={"id_prefix": prefix + self.id_prefix, "patients": patients})

    def make_relative(self, directory: Path) -> Self:
        """Return a copy for a notes file in `directory`."""
        return self.model_copy(
            update={"cohort": format_relative_path(Path(self.cohort), directory)}
        )

    def make_absolute(self, directory: Path) -> Self:
        """Return a copy of a record that was read from a notes file in `directory`."""
        cohort = os.path.normpath(directory.resolve() / self.cohort)
        return self.model_copy(update={"cohort": cohort})
