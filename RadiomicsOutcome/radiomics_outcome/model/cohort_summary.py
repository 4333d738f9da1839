"""The aggregate characteristics of a cohort, which a model file keeps for its training patients."""

from ..core.schema import Schema


class Characteristic(Schema):
    """One variable in one group of patients.

    Attributes:
        name: The column's name.
        unit: The unit of a numeric variable, if it is known.
        level_counts: The number of patients at each level of a category; None for a number.
        quartiles: A number's lower quartile, median and upper quartile, to three digits. None if
            so few patients have a value that it could identify them.
        missing_count: The number of patients who lack the number.
    """

    name: str
    unit: str = ""
    level_counts: dict[str, int] | None = None
    quartiles: tuple[float, float, float] | None = None
    missing_count: int = 0


class CohortSummary(Schema):
    """The characteristics of one group of patients.

    Attributes:
        row_count: The number of rows, which the other counts refer to.
        patient_count: The number of distinct patients.
        outcome_counts: The number of rows with each kind of outcome, by its label.
        median_follow_up: By the reverse Kaplan-Meier method, if it is reached.
        characteristics: The variables.
    """

    row_count: int
    patient_count: int
    outcome_counts: dict[str, int]
    median_follow_up: float | None = None
    characteristics: list[Characteristic] = []
