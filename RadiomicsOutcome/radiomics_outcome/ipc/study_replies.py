"""The worker's replies to the requests of a study."""

from typing import NotRequired, TypedDict

from .replies import SerialisedEstimate, SerialisedPlot


class RecipeSummary(TypedDict):
    """The properties of a recipe that decide which controls the Study tab shows."""

    label: str
    use: str
    has_times: bool
    adapts_to_outcome: bool
    takes_images: bool
    ranks_stability: bool


class ColumnSummary(TypedDict):
    """A clinical column.

    Attributes:
        values: The count of each value; empty if there are many.
        default_event_value: The value that means the event without being named, or "".
    """

    is_numeric: bool
    values: dict[str, int]
    default_event_value: str


class TablesSummary(TypedDict):
    """The joined feature and clinical tables.

    Attributes:
        features: The names of the radiomic feature columns.
        is_cohort: Whether the first table lists images instead of features.
        excluded_counts: The number of excluded patients for each reason.
        columns: The columns that are neither features nor paths.
    """

    patient_count: int
    id_column: str
    features: list[str]
    warnings: list[str]
    is_cohort: bool
    excluded_counts: dict[str, int]
    columns: dict[str, ColumnSummary]


class StudyMetrics(TypedDict):
    """The keys that the panel reads of a study's `metrics.json`. The report defines the rest."""

    findings: list[str]
    outcome: str
    left_out: dict[str, int]
    unused_columns: NotRequired[list[str]]
    metric: NotRequired[str]
    results: NotRequired[dict[str, dict[str, SerialisedEstimate]]]


class ValidationReply(TypedDict):
    """The metrics of an external validation, and the plot of its patients."""

    metrics: StudyMetrics
    plot: SerialisedPlot | None


class RerunReply(TypedDict):
    """The fields of `RerunResult`, and the new `metrics.json`, which an ensemble does not have."""

    identical: bool
    changes: list[str]
    findings: list[str]
    metrics: StudyMetrics | None


class AddCentreReply(TypedDict):
    """The centres that were added, the number of patients used, and those that failed."""

    centres: list[str]
    patients: int
    failed: dict[str, str]
