"""A study's patients as typed arrays: what training and external validation have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from ..model.inputs import Dataset
from .cohort_statistics import SplitVariable
from .evaluation import LevelMasks


@dataclass(frozen=True, eq=False)
class StudyCohort:
    """The parsed and validated patients of a study. Every array follows `patient_ids`.

    Attributes:
        patient_ids: The ids, sorted.
        outcome: The outcome, with the horizon of a classifier that is trained on times.
        outcome_description: A sentence on how the outcome was read.
        exclusions: The reason for each patient who is not in the study, by id.
        characteristics: The columns of the report's Table 1, apart from the volume.
        subgroups: The patients at each level of the centre and subgroup columns, by column.
        split_variables: The variables at whose medians survival curves are drawn.
        volumes: The primary tumour's volume, or NaN.
        size_measure: "volume", or "area" for features of one slice.
        baseline_input_names: The `characteristics` that are inputs of the clinical baseline.
        cubic_mm_per_volume_unit: 1,000 if `volumes` are in mL.
        extraction_warnings: The number of patients with each kind of warning; None if unknown.
        review_counts: The number of patients with each review status; empty without a review.
    """

    patient_ids: list[str]
    outcome: Outcome
    outcome_description: str
    exclusions: dict[str, str]
    characteristics: Dataset
    subgroups: Mapping[str, LevelMasks]
    split_variables: Sequence[SplitVariable]
    volumes: FloatArray
    size_measure: str
    _: KW_ONLY
    baseline_input_names: Sequence[str] = ()
    cubic_mm_per_volume_unit: float = 1
    extraction_warnings: dict[str, int] | None = None
    review_counts: dict[str, int] = field(default_factory=dict)
