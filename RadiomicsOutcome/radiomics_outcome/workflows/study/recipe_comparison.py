"""Cross-validating several recipes on the same patients and folds."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.errors import format_count, format_list
from ...core.progress import Progress
from ...metrics.outcome import OutcomeColumns
from ...model.model import format_probability_name
from ...model.recipe import Recipe
from ...reporting.comparison import ComparisonResult
from ...training.comparison import cross_validate_on_splits
from ...training.cross_validation import create_splits, describe_scheme, require_centre_sample_sizes
from ...training.development import TrainingCohort
from ...training.model_builder import select_horizons
from ...training.prediction_tables import NamedPredictions
from ..execution.patient_source import PatientSource
from ..extraction.crops import crop_cohort
from .comparison import build_comparison_result, require_same_outcomes
from .runs import ProtocolSources, load_optional_protocol, load_training_tables
from .tables import StudyTables
from .train import TrainingConfig, parse_training_cohort, parse_training_outcome

_SCHEME_KEYS = ("folds", "repeats", "seed")


def compare_recipes(
    candidates: Mapping[str, tuple[PatientSource, TrainingConfig]],
    protocols: ProtocolSources,
    reference: str | None,
    progress: Progress,
) -> ComparisonResult:
    """Cross-validate recipes on the folds of the first, and compare them.

    A classifier has an AUC at a horizon but no C-index, so survival recipes that are compared with
    one are also evaluated by that AUC. They are still fitted to the whole follow-up.

    Args:
        candidates: The patients and the configuration of each recipe, by name. Only the patients
            whom all have are analysed.
        protocols: The protocol of a feature table that records none.
        reference: The name with which all others are compared; by default, every pair is.
        progress: Receives the completed and total fits.
    """
    configs = {name: config for name, (_, config) in candidates.items()}
    first_config = next(iter(configs.values()))
    with ExitStack() as stack:
        inputs = {
            name: _load_inputs(patients, config, protocols, stack, progress)
            for name, (patients, config) in candidates.items()
        }
        shared_ids = set.intersection(*({*tables.ids} for tables, _ in inputs.values()))
        cohorts = {
            name: parse_training_cohort(
                tables.select_patients(sorted(shared_ids), "not available to every recipe"),
                configs[name],
                progress,
                crop_paths,
            )
            for name, (tables, crop_paths) in inputs.items()
        }
        cohort = max(cohorts.values(), key=lambda cohort: cohort.outcome.horizon is not None)
        require_same_outcomes({name: cohort.outcome for name, cohort in cohorts.items()})
        scheme, centres = first_config.recipe, cohort.validation_centres
        for config in configs.values():
            require_centre_sample_sizes(cohort.outcome, config.recipe, centres or {})
        folds = cross_validate_on_splits(
            {
                name: (
                    c.data.select_inputs(c.radiomic_features, c.data.clinical_covariates),
                    configs[name].recipe,
                )
                for name, c in cohorts.items()
            },
            create_splits(cohort.outcome, scheme, scheme.repeats, centres),
            progress,
        )
    columns = first_config.outcome_columns
    notes = [_describe_inputs(name, c, configs[name].recipe) for name, c in cohorts.items()]
    notes += [] if centres else _describe_overridden_schemes(configs)
    if unranked := [
        name
        for name, c in cohorts.items()
        if configs[name].recipe.has_stability_step and not c.data.repeats
    ]:
        notes.append(
            f"The stability step of {', '.join(unranked)} kept every feature, because there were "
            "no repeated measurements."
        )
    return build_comparison_result(
        replace(
            cohort, exclusions={k: v for c in cohorts.values() for k, v in c.exclusions.items()}
        ),
        [
            NamedPredictions(name, folds[name], _get_horizons(cohort, config.recipe, columns))
            for name, config in configs.items()
        ],
        reference,
        describe_scheme(scheme, centres),
        columns.time_unit,
        notes,
    )


def _load_inputs(
    patients: PatientSource,
    config: TrainingConfig,
    protocols: ProtocolSources,
    stack: ExitStack,
    progress: Progress,
) -> tuple[StudyTables, Mapping[str, Path] | None]:
    """Return a recipe's tables and, for an image network, its crops, which last as long as `stack`."""
    tables = load_training_tables(patients, config, load_optional_protocol(protocols))
    if not (crop := config.recipe.crop):
        return tables, None
    # Report an invalid outcome before the slow cropping.
    parse_training_outcome(tables, tables.ids, config.recipe, config.outcome_columns)
    directory = Path(stack.enter_context(TemporaryDirectory(prefix="radiomics-outcome-")))
    return crop_cohort(tables, patients.list_cases(), crop, directory, progress)[:2]


def _get_horizons(
    cohort: TrainingCohort, recipe: Recipe, columns: OutcomeColumns
) -> dict[str, float | None]:
    horizons: Sequence[float | None] = [columns.horizon]
    if recipe.is_survival:
        horizons = select_horizons(cohort.outcome, columns)
    return {format_probability_name(horizon, columns.time_unit): horizon for horizon in horizons}


def _describe_inputs(name: str, cohort: TrainingCohort, recipe: Recipe) -> str:
    features = format_count(len(cohort.radiomic_features), "feature")
    clinical = format_list(cohort.data.clinical_covariates) or "none"
    return f"Candidate inputs of {name}: {'images' if recipe.crop else features}; clinical: {clinical}."


def _describe_overridden_schemes(configs: Mapping[str, TrainingConfig]) -> list[str]:
    schemes = {
        name: [getattr(config.recipe, key) for key in _SCHEME_KEYS]
        for name, config in configs.items()
    }
    first_name = next(iter(schemes))
    names = [name for name, scheme in schemes.items() if scheme != schemes[first_name]]
    if not names:
        return []
    return [
        f"The folds are those of {first_name}, so the result of {', '.join(names)} can differ "
        "from that of training it alone."
    ]
