"""A study's result with its findings as sentences, and its `metrics.json`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ..metrics.concordance import Estimate
from ..model.prediction import CONSTANT_MODEL_WARNING
from ..model.validation import Comparison, Validation
from ..training.results import StudyData
from .auto_summary import AutoSummary
from .equation import dump_equation
from .formatting import describe_probabilities, describe_validation
from .sample_size import describe_small_sample, dump_sample_size


class StudyResult(StudyData):
    """The result of training or validating a model. See `StudyData` for its fields."""

    @property
    def exclusion_counts(self) -> dict[str, int]:
        """The number of excluded patients by reason."""
        return count_exclusion_reasons(self.exclusions)

    @property
    def warnings(self) -> list[str]:
        """The study's notes, and each way in which the fit departed from the recipe."""
        model, recipe = self.model, self.model.recipe
        warnings = list(self.notes)
        if not self.fit_summary:
            return warnings
        steps = self.fit_summary.selection_steps
        if recipe.has_stability_step and steps and not self.fit_summary.stability_ranks:
            warnings.append(
                "Stability was not ranked: there were no retest or delineation tables, and no "
                "cohort file whose contours could be perturbed."
            )
        warnings += [
            f"No feature passed the step {step.method}, so its best one was kept."
            for step, (_, _, none_passed) in zip(recipe.selection, steps)
            if none_passed
        ]
        if recipe.settings.get("penalty") == 0 and model.settings.get("penalty"):
            warnings.append(
                "The unpenalised fit has no finite solution, so it has a ridge penalty of 1."
            )
        if model.survival and not model.horizons:
            warnings.append(
                "Too few patients are followed for a year, so the model gives no probability; "
                f"check that the times are in {model.time_unit}, or name a shorter horizon."
            )
        if model.is_constant:
            warnings.append(CONSTANT_MODEL_WARNING)
        if names := ", ".join(model_input.name for model_input in model.compared):
            warnings.append(f"Compared with, but not in the model: {names}.")
        return warnings

    @property
    def findings(self) -> list[str]:
        """The performance and the baseline comparisons, a sample that is too small, then `warnings`."""
        performance = describe_validation(self.model.metric, self.validation)
        if recalibration := self.recalibration:
            prefix = "After recalibration (cross-validated)"
            performance += describe_probabilities(recalibration, prefix) or [
                "The model was recalibrated, but no horizon has enough events to assess that."
            ]
        if auto_summary := AutoSummary.from_study(self):
            performance.append(auto_summary.describe())
        return [*performance, *describe_small_sample(self), *self.warnings]

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`. It holds no patient id."""
        validation, diagnostics = self.validation, self.diagnostics
        fit_summary = self.fit_summary
        metric_key = "c_index" if self.model.recipe.is_survival else "auc"
        return {
            metric_key: validation.concordance.model_dump(),
            "method": validation.method,
            "overlap_checked": validation.overlap_checked,
            "patients": validation.patients,
            "events": validation.events,
            "simulated": self.model.card.simulated,
            "findings": self.findings,
            "comparisons": _dump_comparisons(validation.comparisons, metric_key),
            "additions": _dump_comparisons(validation.additions, metric_key),
            "p_value": validation.p_value,
            "p_method": validation.p_method or None,
            "horizons": [
                {
                    "time": horizon.horizon,
                    "auc": horizon.auc.model_dump(),
                    "brier": horizon.brier.model_dump(),
                    "brier_without_model": horizon.null_brier,
                }
                for horizon in diagnostics.horizons
            ],
            "calibration": _dump_calibration(validation),
            "recalibration": self._dump_recalibration(),
            "reference_baseline": validation.reference and validation.reference.model_dump(),
            "risk_groups": [group.model_dump() for group in diagnostics.risk_groups],
            "subgroups": [subgroup.model_dump() for subgroup in diagnostics.subgroups],
            "confusion_matrix": diagnostics.confusion,
            "classification": {
                name: estimate.model_dump() for name, estimate in diagnostics.classification.items()
            },
            "balanced_bootstrap": {
                name: {"value": value} for name, value in diagnostics.balanced_metrics.items()
            },
            "hazard_ratio": _dump_estimate(diagnostics.hazard_ratio),
            "proportional_hazards_p": diagnostics.proportional_hazards_p,
            "splits": {
                split.name: {
                    "median": split.median,
                    "p_value": split.p_value,
                    "hazard_ratio": _dump_estimate(split.hazard_ratio),
                }
                for split in self.splits
            },
            **_dump_statistics(self),
            "feature_tests": [asdict(test) for test in self.feature_tests],
            "selection_frequencies": (
                fit_summary.selection_frequencies if fit_summary and self.has_selection else {}
            ),
            "correlations_with_volume": self.correlations_with_volume,
            "settings": self.model.settings,
            "auto": summary.serialise() if (summary := AutoSummary.from_study(self)) else None,
            "outcome": self.outcome_description,
            "left_out": self.exclusion_counts,
            "dropped_columns": fit_summary.dropped_columns if fit_summary else {},
            "unused_columns": fit_summary.unused_columns if fit_summary else [],
        }

    def _dump_recalibration(self) -> dict[str, Any] | None:
        if not (self.recalibration and self.model.recalibration):
            return None
        return {
            "method": self.recalibration.method,
            "slope": self.model.recalibration.slope,
            "calibration": _dump_calibration(self.recalibration),
        }


def _dump_calibration(validation: Validation) -> list[dict[str, Any]]:
    return [
        {"time": row.horizon} | row.model_dump(exclude={"horizon"})
        for row in validation.calibration
    ]


def count_exclusion_reasons(exclusions: Mapping[str, str]) -> dict[str, int]:
    """Count the excluded patients by reason, without identifying any.

    Args:
        exclusions: The reason by patient id. A reason that is a whole sentence is an error
            message, which may hold a file name, so it is counted as "could not be scored".
    """
    reasons = (
        "could not be scored" if reason.endswith((".", "?")) else reason
        for reason in exclusions.values()
    )
    return dict(Counter(reasons))


def _dump_statistics(study: StudyData) -> dict[str, Any]:
    statistics, training_cohort = study.statistics, study.model.training_cohort
    stability_ranks = study.fit_summary.stability_ranks if study.fit_summary else []
    return {
        "uno_c_index": [
            {"time": time} | estimate.model_dump()
            for time, estimate in statistics.uno_concordances.items()
        ],
        "predictive_values": [
            {"time": row.time, "ppv": _dump_estimate(row.ppv), "npv": _dump_estimate(row.npv)}
            for row in statistics.predictive_values
        ],
        "baseline_aucs": {
            curves.name: curves.auc.model_dump() for curves in statistics.baseline_curves
        },
        "ratios": statistics.ratios.model_dump(),
        "equation": dump_equation(study.model),
        "shapley": statistics.shapley.mean_absolute_values if statistics.shapley else {},
        "sample_size": dump_sample_size(study),
        "cohort": statistics.cohort.model_dump(mode="json"),
        "training_cohort": training_cohort and training_cohort.model_dump(mode="json"),
        "extraction_warnings": statistics.extraction_warnings,
        **({"review": statistics.review_counts} if statistics.review_counts else {}),
        "stability": {
            ranks.kind: {name: _dump_estimate(icc) for name, icc in ranks.iccs.items()}
            for ranks in stability_ranks
        },
    }


def _dump_comparisons(comparisons: Sequence[Comparison], metric_key: str) -> dict[str, Any]:
    return {
        comparison.name: {metric_key: comparison.concordance.model_dump()}
        | comparison.model_dump(include={"gain", "p_value", "bootstrap_p"})
        for comparison in comparisons
    }


def _dump_estimate(estimate: Estimate | None) -> dict[str, float] | None:
    return estimate.model_dump() if estimate else None
