"""The baseline models with which an external validation compares a frozen model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ..core.arrays import FloatArray
from ..core.errors import InputError, format_list
from ..estimators.folds import create_stratified_folds
from ..metrics.concordance import compute_column_concordances
from ..metrics.horizon import binarise_at_horizon
from ..metrics.outcome import Outcome
from ..model.inputs import Dataset, Input
from ..model.model import Model
from ..model.validation import ReferenceBaseline
from ..preprocessing.preprocessor import impute_medians
from .cross_validation import fit_and_predict_fold, require_sample_size
from .evaluation import FoldPrediction
from .pipeline import TrainingData
from .study_cohort import StudyCohort

# A key of metrics.json, and a name in model files.
CLINICAL_BASELINE = "clinical inputs alone"
# No column can have these names, because table headers are stripped of outer spaces.
_SCORE_INPUT, _VOLUME_INPUT = " score", " volume"
# Imputing more volumes weakens the volume baseline, and its loss is attributed to the model.
_MAX_IMPUTED_VOLUME_FRACTION = 0.05
_SIZE_FEATURE = re.compile(
    r"shape(2D)?_\w*(Volume|Diameter\w*|AxisLength|SurfaceArea|PixelSurface|PhysicalSize)$"
)


@dataclass(frozen=True, eq=False)
class ClinicalBaselineInputs:
    """What an external cohort provides for the clinical baseline.

    Attributes:
        dataset: The clinical inputs.
        missing_names: The clinical inputs of training that are not in `dataset`.
        frozen: The predictions of training's baseline models that score every patient, by name.
        other_inputs: The model's inputs that are not clinical.
    """

    dataset: Dataset
    missing_names: Sequence[str]
    frozen: Mapping[str, FoldPrediction]
    other_inputs: Dataset


@dataclass(frozen=True)
class BaselineScores:
    """Scores of the baseline models, by name.

    Attributes:
        alone: Each baseline's scores, for comparison with the model's.
        augmented: Out-of-fold scores of each baseline with the model's score as one more input.
        same_folds: Each baseline's scores in the folds of `augmented`.
        notes: Where a baseline differs from that of training.
        reference: The baseline on which the verdict on incremental value rests, if there is any.
    """

    alone: dict[str, list[FoldPrediction]] = field(default_factory=dict)
    augmented: dict[str, list[FoldPrediction]] = field(default_factory=dict)
    same_folds: dict[str, list[FoldPrediction]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reference: ReferenceBaseline | None = None


def get_combined_name(size_measure: str, clinical_label: str = "clinical inputs") -> str:
    """Return the name of the baseline model of the tumour's size with the clinical inputs."""
    return f"{size_measure} and {clinical_label}"


def has_enough_volumes(volumes: FloatArray) -> bool:
    """Return whether few enough `volumes` are NaN for an unbiased volume baseline."""
    return bool(np.isnan(volumes).mean() <= _MAX_IMPUTED_VOLUME_FRACTION)


def describe_missing_volumes(volumes: FloatArray) -> list[str]:
    """Return a note on how NaN among `volumes` are handled, unless none or all are NaN."""
    missing_count = int(np.isnan(volumes).sum())
    if missing_count in (0, len(volumes)):
        return []
    if has_enough_volumes(volumes):
        return [f"The median volume is imputed for {missing_count} patients who have none."]
    return [
        f"There is no volume baseline, because {missing_count} of {len(volumes)} patients have "
        "no volume."
    ]


def orient_volumes(volumes: FloatArray, outcome: Outcome) -> FloatArray:
    """Return `volumes`, negated if small tumours have more events, as with a treatment response."""
    concordance = compute_column_concordances(binarise_at_horizon(outcome), volumes[:, None])[0]
    return -volumes if concordance < 0.5 else volumes


def compute_baselines(
    model: Model, scores: FloatArray, cohort: StudyCohort, clinical: ClinicalBaselineInputs
) -> BaselineScores:
    """Score the baselines. Those that need a fit are cross-validated, given enough patients.

    Args:
        model: The frozen model.
        scores: Its score for each patient.
        cohort: The patients, with their outcomes and volumes.
        clinical: The inputs of the clinical baseline.
    """
    outcome, volumes, all_indices = cohort.outcome, cohort.volumes, np.arange(len(scores))
    baselines = BaselineScores(notes=describe_missing_volumes(volumes))
    volume_name, clinical_name = f"{cohort.size_measure} alone", CLINICAL_BASELINE
    clinical_inputs = [source.name for source in clinical.dataset.inputs]
    clinical_label = "clinical inputs"
    if clinical.missing_names:
        missing_names = format_list(clinical.missing_names)
        baselines.notes.append(
            f"Training compared the model with {missing_names}, which these tables lack."
        )
        # The model's gain over an incomplete baseline must not read as a gain over the full one.
        clinical_name = clinical_label = f"clinical inputs except {missing_names}"

    inputs_by_name = {}
    if has_enough_volumes(volumes):
        volumes = impute_medians(volumes[:, None])[0][:, 0]
        oriented_volumes = orient_volumes(volumes, outcome)
        baselines.alone[volume_name] = [FoldPrediction(all_indices, oriented_volumes, 0)]
        inputs_by_name[volume_name] = [_VOLUME_INPUT]
    if clinical_inputs:
        inputs_by_name[clinical_name] = clinical_inputs
        if volume_name in inputs_by_name and not _contains_volume(clinical.dataset, volumes):
            combined_name = get_combined_name(cohort.size_measure, clinical_label)
            inputs_by_name[combined_name] = [_VOLUME_INPUT, *clinical_inputs]
    for name, prediction in clinical.frozen.items():
        if name in inputs_by_name:
            baselines.alone[name] = [prediction]
    if inputs_by_name:
        reference = _select_reference([*inputs_by_name], volume_name, cohort, clinical)
        baselines = replace(baselines, reference=reference)

    recipe = model.recipe.baseline_recipe
    try:
        require_sample_size(outcome, recipe)
    except InputError:
        return baselines
    dataset = Dataset(
        [Input(name=_SCORE_INPUT), Input(name=_VOLUME_INPUT)], np.column_stack([scores, volumes])
    )
    data = TrainingData(dataset.concat_columns(clinical.dataset), outcome)
    splits = create_stratified_folds(outcome, recipe.folds, recipe.repeats, recipe.seed)

    def cross_validate_inputs(input_names: Sequence[str]) -> list[FoldPrediction]:
        selected_data = data.select_inputs([], input_names)
        return [fit_and_predict_fold(selected_data, recipe, split)[1] for split in splits]

    for name, input_names in inputs_by_name.items():
        baselines.augmented[name] = cross_validate_inputs([*input_names, _SCORE_INPUT])
        if name == volume_name:
            # Volume needs no fit, but must be evaluated on the same pairs of patients.
            baselines.same_folds[name] = [
                FoldPrediction(indices, oriented_volumes[indices], 0) for _, indices in splits
            ]
        else:
            baselines.same_folds[name] = cross_validate_inputs(input_names)
    if clinical_inputs and clinical_name not in clinical.frozen:
        baselines.alone[clinical_name] = baselines.same_folds[clinical_name]
        baselines.notes.append(
            "The clinical baseline was cross-validated on these patients, which can understate its "
            "performance."
        )
    return baselines


def _select_reference(
    names: Sequence[str], volume_name: str, cohort: StudyCohort, clinical: ClinicalBaselineInputs
) -> ReferenceBaseline:
    """Describe the last of the baselines `names`, which has the inputs of all the others."""
    name = names[-1]
    has_radiomics = any(
        not _SIZE_FEATURE.search(source.name) for source in clinical.other_inputs.inputs
    )
    return ReferenceBaseline(
        name=name,
        fit="frozen" if name in clinical.frozen else "none" if name == volume_name else "refitted",
        missing=[*clinical.missing_names, *([] if volume_name in names else [cohort.size_measure])],
        has_radiomics=has_radiomics,
    )


def _contains_volume(clinical: Dataset, volumes: FloatArray) -> bool:
    """Return whether a column of `clinical` is `volumes`, in any unit."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = clinical.raw / volumes[:, None]
    return any(
        np.allclose(column[np.isfinite(column)], np.nanmedian(column), rtol=1e-3, atol=0)
        for column in ratios.T
        if np.isfinite(column).any() and np.nanmedian(column) > 0
    )
