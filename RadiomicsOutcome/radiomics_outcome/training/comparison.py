"""Paired comparison of recipes on the same folds, or of frozen models on the same patients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

from ..core.parallel import limit_blas_threads
from ..core.progress import Progress
from ..estimators.folds import Split
from ..metrics.concordance import Estimate
from ..metrics.multiplicity import adjust_holm
from ..metrics.outcome import Outcome
from ..model.recipe import Recipe
from .cross_validation import fit_and_predict_fold, run_jobs
from .evaluation import FoldPrediction, PredictionsByName, compute_fold_concordance
from .pipeline import TrainingData

# The factor on a cross-validated difference's standard error. With the square root of 2, which
# allows only for the folds' overlap, a 5% test of two AUCs rejects 6.5% of the time on noise.
CROSS_VALIDATION_INFLATION = 1.5


@dataclass(frozen=True)
class PairedDifference:
    """The concordance of `name` minus that of `reference`, on the same pairs of patients.

    Attributes:
        difference: With its 95% confidence interval, which is not adjusted for multiplicity.
        p_value: Two-sided.
        adjusted_p_value: By Holm's method, over all the differences of the comparison.
    """

    name: str
    reference: str
    difference: Estimate
    p_value: float
    adjusted_p_value: float


def cross_validate_on_splits(
    candidates: Mapping[str, tuple[TrainingData, Recipe]],
    splits: Sequence[Split],
    progress: Progress,
) -> dict[str, list[FoldPrediction]]:
    """Fit every step of each recipe, by name, in each of `splits`, and score the test rows."""

    def predict_fold(data: TrainingData, recipe: Recipe, split: Split) -> FoldPrediction:
        # No risk group is compared, so a rule's horizon need not be resolved or supported.
        return fit_and_predict_fold(data, recipe.model_copy(update={"risk_groups": None}), split)[1]

    jobs = [partial(predict_fold, *pair, split) for pair in candidates.values() for split in splits]
    has_image_network = any(recipe.crop for _, recipe in candidates.values())
    with limit_blas_threads():
        folds = iter(run_jobs(jobs, progress, has_image_network))
    return {name: [next(folds) for _ in splits] for name in candidates}


def compare_predictions(
    outcome: Outcome, predictions: PredictionsByName, reference: str | None = None
) -> tuple[dict[str, Estimate], list[PairedDifference]]:
    """Estimate each concordance, and test the paired differences.

    A difference's variance is the sum of squares of the patients' differences in influence, which
    for AUCs is DeLong's test. It is inflated for cross-validated scores, because the folds' training
    sets overlap.

    Args:
        outcome: The outcome of the patients, with a horizon if the AUC at that time is compared.
        predictions: The scores by name, all in the same folds.
        reference: The name with which all others are compared; by default, every pair is.

    Returns:
        The concordances by name, and the differences.
    """
    concordances = {
        name: compute_fold_concordance(outcome, folds) for name, folds in predictions.items()
    }
    pairs = list(combinations(concordances, 2))
    if reference:
        pairs = [(reference, name) for name in concordances if name != reference]
    is_cross_validated = any(value.cross_validated for value in concordances.values())
    inflation = CROSS_VALIDATION_INFLATION if is_cross_validated else 1
    gains = [concordances[name].compute_gain(concordances[base], inflation) for base, name in pairs]
    adjusted_p_values = adjust_holm([gain.p_value for gain in gains])
    return {name: concordance.estimate for name, concordance in concordances.items()}, [
        PairedDifference(name, base, gain.estimate, gain.p_value, adjusted_p_value)
        for (base, name), gain, adjusted_p_value in zip(pairs, gains, adjusted_p_values)
    ]
