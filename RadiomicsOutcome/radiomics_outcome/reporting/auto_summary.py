"""What the recipe `auto` chose in the final model and in the outer folds, as text and as JSON."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

from ..model.auto_choice import AutoChoice
from ..training.results import StudyData

INCREMENT_LABELS = {
    "sparse": "an elastic net",
    "dense": "a ridge regression",
    "trees": "extra trees",
}


@dataclass(frozen=True)
class AutoSummary:
    """The choices of one training study.

    Attributes:
        final: That of the model, which is fitted to all patients.
        folds: That of each outer fold.
        size_measure: "volume" or "area".
    """

    final: AutoChoice
    folds: list[AutoChoice]
    size_measure: str

    @classmethod
    def from_study(cls, study: StudyData) -> Self | None:
        """Return the summary, or None for a validation or for another recipe."""
        final = AutoChoice.from_settings(study.model.settings)
        if not (final and study.fit_summary):
            return None
        folds = filter(None, map(AutoChoice.from_settings, study.fit_summary.fold_settings))
        return cls(final, list(folds), study.size_measure)

    @property
    def baseline_label(self) -> str:
        """The baseline model's inputs, as a noun phrase."""
        return {
            "volume and clinical": f"{self.size_measure} and the clinical inputs",
            "volume": self.size_measure,
            "clinical": "the clinical inputs",
        }.get(self.final.baseline_terms, "no input")

    def count_folds(self, name: str) -> int:
        """Return how many folds used the increment `name` or, for "baseline", no increment."""
        if name == "baseline":
            return sum(not fold.increments for fold in self.folds)
        return sum(name in fold.increments for fold in self.folds)

    def compute_mean_weight(self, name: str) -> float:
        """Return the mean over the folds of the weight of "baseline" or of an increment."""
        return fmean(fold.weights[name] for fold in self.folds) if self.folds else 0.0

    def describe_final_model(self) -> str:
        """Return one sentence on the final model's choice."""
        if not self.final.increments:
            return (
                f"The final model uses {self.baseline_label} alone, because the inner folds did "
                "not support adding to it."
            )
        *parts, last_part = (
            f"{INCREMENT_LABELS[name]} (weight {self.final.weights[name]:.2f})"
            for name in self.final.increments
        )
        increments = f"{', '.join(parts)} and {last_part}" if parts else last_part
        if self.final.baseline_terms == "none":
            return (
                f"With no volume or clinical input to start from, the final model is {increments}."
            )
        return f"The final model adds {increments} to the model of {self.baseline_label}."

    def describe(self) -> str:
        """Return the final model's choice, and how often the folds kept the baseline alone."""
        if self.final.baseline_terms == "none":
            return self.describe_final_model()
        return (
            f"{self.describe_final_model()} The baseline model was kept alone in "
            f"{self.count_folds('baseline')} of {len(self.folds)} folds."
        )

    def serialise(self) -> dict[str, Any]:
        """Return the entry `auto` of metrics.json."""
        return {
            "baseline_terms": self.final.baseline_terms,
            "final": _serialise_choice(self.final),
            "mean_weights": {name: self.compute_mean_weight(name) for name in self.final.weights},
            "folds": [_serialise_choice(fold) for fold in self.folds],
        }


def _serialise_choice(choice: AutoChoice) -> dict[str, Any]:
    return {
        "added": choice.increments,
        "weights": choice.weights,
        "log_bayes_factor": choice.log_bayes_factor,
    }
