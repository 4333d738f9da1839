"""Fitting a recipe: harmonisation, preprocessing, selection and the estimator, in that order."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..core.arrays import BoolArray, FloatArray, IntArray
from ..core.errors import InputError
from ..estimators.base import Estimator, Hyperparameters
from ..estimators.workspace import TrainingWorkspace
from ..metrics.classification import find_youden_cut_off
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..model.harmonisation import Harmonisation
from ..model.inputs import Dataset, Input
from ..model.recipe import Recipe
from ..preprocessing.combat import ComBat
from ..preprocessing.preprocessor import Preprocessor
from ..selection.selector import FeatureSelector, create_selector
from ..selection.stability import RepeatedMeasurements
from .tuning import tune_hyperparameters

_MIN_TRAINING_CENTRE_SIZE = 10


@dataclass(frozen=True, eq=False)
class TrainingData:
    """Everything that a fit may use. Indexing it selects patients.

    Attributes:
        dataset: The raw inputs.
        outcome: One entry for each row of `dataset`.
        clinical_covariates: The names of the inputs that are not radiomic features, such as age.
        centre: The category by which features are harmonised, as a dataset of one input.
        repeats: The measurements from which stability is ranked.
        workspace: An image network's files. The input that is `from_network` then holds each
            patient's index in `workspace.crop_paths`.
        volume_column: The name of the input that holds the primary tumour's volume.
    """

    dataset: Dataset
    outcome: Outcome
    clinical_covariates: Collection[str] = ()
    centre: Dataset | None = None
    repeats: Sequence[RepeatedMeasurements] = ()
    workspace: TrainingWorkspace | None = None
    volume_column: str | None = None

    def __getitem__(self, rows: IntArray) -> "TrainingData":
        return replace(
            self,
            dataset=self.dataset[rows],
            outcome=self.outcome[rows],
            centre=self.centre and self.centre[rows],
            repeats=[measurements.select_training_rows(rows) for measurements in self.repeats],
        )

    def select_inputs(
        self, radiomics: Collection[str], clinical_covariates: Collection[str]
    ) -> "TrainingData":
        """Return the same patients with only these radiomic features and clinical covariates."""
        dataset = self.dataset.select_columns({*radiomics, *clinical_covariates})
        return replace(self, dataset=dataset, clinical_covariates=clinical_covariates)


@dataclass(frozen=True, eq=False)
class FittedPipeline:
    """Every fitted step of a recipe. All indices refer to the preprocessor's output terms.

    Attributes:
        selected_indices: The estimator's terms.
        ranked_indices: The terms that the last selector scored, best first.
        settings: The estimator's selected hyperparameters.
        training_scores: The scores from which `cut_off` was estimated.
    """

    harmonisation: Harmonisation | None
    preprocessor: Preprocessor
    selectors: list[FeatureSelector]
    selected_indices: IntArray
    ranked_indices: IntArray
    estimator: Estimator
    settings: Hyperparameters
    training_scores: FloatArray
    cut_off: float

    @property
    def active_indices(self) -> IntArray:
        """The terms that affect the score, or all selected terms if none does."""
        active_mask = self.estimator.active_mask
        if active_mask is None or not active_mask.any():
            return self.selected_indices
        return np.asarray(self.selected_indices[active_mask])

    @property
    def is_constant(self) -> bool:
        """Whether the estimator dropped every term, as a strong lasso does."""
        active_mask = self.estimator.active_mask
        return active_mask is not None and not active_mask.any()

    def get_source_inputs(self, term_indices: IntArray) -> list[Input]:
        """Return the inputs from which these terms are computed, each once."""
        columns = np.unique(self.preprocessor.encoder_.columns[term_indices].astype(int))
        return [self.preprocessor.inputs_[column] for column in columns]

    def transform(self, data: TrainingData, required_indices: IntArray) -> FloatArray:
        """Return all preprocessed terms of `data`.

        Args:
            data: Patients with the inputs of the training data.
            required_indices: The terms that the caller reads. Only their inputs are harmonised, so
                a new centre is fitted exactly as a saved model would fit it.
        """
        raw = data.dataset.raw
        if self.harmonisation and data.centre:
            names = {source.name for source in self.get_source_inputs(required_indices)}
            harmonisation = self.harmonisation.select_features(names)
            columns = data.dataset.get_column_indices(harmonisation.references)
            centres = data.centre.get_level_names(0)
            harmonisation = harmonisation.fit_new_centres(raw[:, columns], centres)
            raw = raw.copy()
            raw[:, columns] = harmonisation(raw[:, columns], centres)
        return self.preprocessor.encoder_(raw)

    def predict_scores(self, data: TrainingData) -> FloatArray:
        """Return the score of each patient in `data`."""
        terms = self.transform(data, self.active_indices)
        return self.estimator.predict_scores(terms[:, self.selected_indices])


def fit_pipeline(data: TrainingData, recipe: Recipe) -> FittedPipeline:
    """Fit every step of `recipe`, the cut-off included, to all of `data`.

    Patients censored before a horizon take part in harmonisation, preprocessing and the median
    cut-off, but not in selection or in the estimator's fit.
    """
    harmonisation, raw = _fit_harmonisation(data, recipe)
    inputs = data.dataset.inputs
    volume_column = data.volume_column if recipe.estimator_class.starts_from_baseline else None
    preprocessor = _create_preprocessor(data, recipe, volume_column)
    terms = preprocessor.fit_validated(raw).encoder_(raw)
    outcome = binarise_at_horizon(data.outcome)
    has_status = outcome.sample_weights > 0
    names = np.array([inputs[int(column)].name for column in preprocessor.encoder_.columns], str)
    is_volume = names == (volume_column or "")
    is_clinical = np.isin(names, list(data.clinical_covariates)) & ~is_volume
    is_exempt = (is_clinical | is_volume) & (not recipe.select_clinical)

    candidate_indices = ranked_indices = np.flatnonzero(~is_exempt)
    selectors = []
    for step in recipe.selection:
        if not len(candidate_indices):
            break
        candidate_names = names[candidate_indices].tolist()
        selector = create_selector(step, candidate_names, data.repeats, recipe.seed)
        selector.fit_validated(terms[has_status][:, candidate_indices], outcome[has_status])
        selectors.append(selector)
        ranked_indices = candidate_indices[np.argsort(-selector.scores_, kind="stable")]
        candidate_indices = candidate_indices[selector.support_]
    selected_indices = np.union1d(candidate_indices, np.flatnonzero(is_exempt))

    # A penalty that is tuned for hundreds of features would shrink age or stage to zero.
    is_mostly_radiomics = len(candidate_indices) > is_exempt.sum()
    low_penalty_indices = np.flatnonzero(is_exempt[selected_indices] & is_mostly_radiomics).tolist()
    estimator, settings = tune_hyperparameters(
        recipe if len(selected_indices) else recipe.baseline_recipe,
        terms[has_status][:, selected_indices],
        outcome[has_status],
        low_penalty_indices,
        data.workspace,
        np.flatnonzero(is_volume[selected_indices]).tolist(),
        np.flatnonzero(is_clinical[selected_indices]).tolist(),
    )
    training_scores = estimator.predict_scores(terms[:, selected_indices])
    training_scores[has_status] = estimator.training_scores_
    cut_off = _estimate_cut_off(recipe, outcome, training_scores, has_status)
    return FittedPipeline(
        harmonisation=harmonisation,
        preprocessor=preprocessor,
        selectors=selectors,
        selected_indices=selected_indices,
        ranked_indices=ranked_indices,
        estimator=estimator,
        settings=settings,
        training_scores=training_scores,
        cut_off=estimator.adjust_cut_off(cut_off),
    )


def check_centre_sizes(centre: Dataset | None) -> None:
    """Raise InputError if a centre has too few patients to be harmonised in training."""
    if centre is None:
        return
    for level, patient_count in Counter(centre.get_level_names(0).tolist()).items():
        if patient_count < _MIN_TRAINING_CENTRE_SIZE:
            raise InputError(
                f"The centre '{level}' has {patient_count} patients; harmonising in training takes "
                f"{_MIN_TRAINING_CENTRE_SIZE}, so join it to another or leave it out."
            )


def _create_preprocessor(
    data: TrainingData, recipe: Recipe, volume_column: str | None
) -> Preprocessor:
    """Create a preprocessor that keeps the clinical covariates and `volume_column` in their units."""
    inputs, raw = data.dataset.inputs, data.dataset.raw
    names = [source.name for source in inputs]
    is_preferred = [name == volume_column or name in data.clinical_covariates for name in names]
    is_ranked = [recipe.ranks and not preferred for preferred in is_preferred]
    if volume_column in names:
        index = names.index(volume_column)
        # A volume that is already z-scored is skewed, but has no logarithm.
        is_ranked[index] = recipe.ranks and bool((raw[:, index] <= 0).any())
    return Preprocessor(inputs, recipe.logarithms, recipe.clamp, is_preferred, is_ranked)


def _fit_harmonisation(
    data: TrainingData, recipe: Recipe
) -> tuple[Harmonisation | None, FloatArray]:
    """Return the fitted ComBat, if there is a centre column, and the harmonised raw inputs."""
    dataset = data.dataset
    names = [
        source.name for source in dataset.inputs if source.name not in data.clinical_covariates
    ]
    if not (data.centre and names):
        return None, dataset.raw
    (centre,) = data.centre.inputs
    raw, columns = dataset.raw.copy(), dataset.get_column_indices(names)
    combat = ComBat(names, centre.levels, centre.name, recipe.logarithms)
    table = np.column_stack([raw[:, columns], data.centre.raw])
    raw[:, columns] = combat.fit_validated(table).transform_validated(table)
    return combat.harmonisation_, raw


def _estimate_cut_off(
    recipe: Recipe, outcome: Outcome, scores: FloatArray, has_status: BoolArray
) -> float:
    if recipe.cut_off == "youden":
        return find_youden_cut_off(outcome[has_status], scores[has_status])
    return float(np.median(scores)) if recipe.cut_off == "median" else 0.0
