"""The data that training or validating a model produces."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..core.arrays import FloatArray
from ..core.study_call import StudyCall
from ..metrics.concordance import Estimate
from ..model.model import Model
from ..model.validation import Validation
from .cohort_statistics import FeatureSplit, FeatureTest
from .diagnostics import ModelDiagnostics
from .evaluation import FoldPrediction, tabulate_predictions
from .report_statistics import ReportStatistics
from .sample_size import SampleSize

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class StabilityRanks:
    """The stability of each feature in one kind of repeated measurement.

    Attributes:
        kind: The repeated measurement, such as `test-retest scans`.
        patient_count: The number of patients who were measured repeatedly.
        ranks: Each feature's stability rank; 1 is the most stable.
        concordances: Each feature's univariate concordance, oriented to be at least 0.5.
        iccs: Each feature's ICC by name, in the order of `ranks`; None where it is undefined.
    """

    kind: str
    patient_count: int
    ranks: list[float]
    concordances: list[float]
    iccs: dict[str, Estimate | None]


@dataclass(frozen=True, eq=False)
class FitSummary:
    """Results of training that the model does not store.

    Attributes:
        candidate_count: The number of features before selection.
        dropped_columns: The reason for which each column was dropped.
        unused_columns: Table columns that were not candidates.
        selection_steps: `(input_count, selected_count, none_passed)` for each selection step.
        selection_frequencies: The fraction of folds that used each input.
        stability_ranks: The ranks from each kind of repeated measurement.
        auc_by_size: The cross-validated AUC by hidden unit count and feature count, if computed.
        favours_clinical: Whether the clinical terms had a fixed low penalty.
        fold_settings: The settings that the fit determined in each outer fold.
        sample_size: The cohort against Riley's criteria; None for an image network.
    """

    candidate_count: int
    dropped_columns: dict[str, str]
    unused_columns: list[str]
    selection_steps: list[tuple[int, int, bool]]
    selection_frequencies: dict[str, float]
    stability_ranks: list[StabilityRanks]
    auc_by_size: FloatArray | None
    favours_clinical: bool
    fold_settings: list[dict[str, int | float | str]]
    sample_size: SampleSize | None


@dataclass(frozen=True, repr=False)
class StudyData:
    """The data of a study's result. `reporting.study_result.StudyResult` adds its text.

    Attributes:
        model: The trained or validated model.
        validation: Its out-of-fold or external performance.
        diagnostics: Calibration, classification and subgroup metrics.
        outcome_description: How the outcome columns were read, with counts.
        exclusions: The reason for each excluded patient, by id.
        statistics: Table 1, hazard or odds ratios, and the other statistics of a paper.
        splits: Survival curves of single features that were split at their median.
        feature_tests: The univariate test of each feature, if the recipe asks for them.
        correlations_with_volume: Each input's Spearman correlation with the tumour's size.
        fit_summary: None for a validation.
        notes: Sentences about how the study was run.
        size_measure: What `correlations_with_volume` refers to, such as `volume`.
        patient_ids: The ids of the analysed patients. Reports never hold them.
        fold_predictions: The scores of each fold, with indices into `patient_ids`.
        table_warnings: Warnings from reading the tables. Reports never hold them.
        recalibration: The cross-validation of a recalibration. `model` is then the recalibrated
            model, and all other fields describe the frozen one.
        frozen_model: The model before that recalibration.
        call: What reruns the study.
    """

    model: Model
    validation: Validation
    diagnostics: ModelDiagnostics
    outcome_description: str
    exclusions: dict[str, str]
    statistics: ReportStatistics
    splits: list[FeatureSplit]
    feature_tests: list[FeatureTest]
    correlations_with_volume: dict[str, float]
    fit_summary: FitSummary | None = None
    notes: list[str] = field(default_factory=list)
    size_measure: str = "volume"
    patient_ids: list[str] = field(default_factory=list)
    fold_predictions: list[FoldPrediction] = field(default_factory=list)
    table_warnings: list[str] = field(default_factory=list)
    recalibration: Validation | None = None
    frozen_model: Model | None = None
    call: StudyCall | None = None

    def __repr__(self) -> str:
        # A notebook prints this, so it is short and holds no patient id.
        return (
            f"<{type(self).__name__} {self.model.name!r}: {self.model.metric} "
            f"{self.validation.concordance}, {self.validation.patients} patients>"
        )

    @property
    def predictions(self) -> "pandas.DataFrame":
        """Out-of-fold or external scores by id, with columns `repeat`, `fold`, `score`, `group`."""
        import pandas

        columns = tabulate_predictions(self.patient_ids, self.fold_predictions)
        return pandas.DataFrame(columns).set_index("id")

    @property
    def has_selection(self) -> bool:
        """Whether a selection step, or the estimator itself, chose the model's inputs."""
        if self.fit_summary is None:
            return False
        recipe = self.model.recipe
        has_steps = bool(self.fit_summary.selection_steps)
        return has_steps or recipe.estimator_class.has_embedded_selection(recipe)
