"""Comparing recipes on the same folds, or frozen models on the same patients."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack, cast

from ..core.errors import InputError, format_suggestion
from ..core.parameters import Parameter, format_parameter
from ..core.study_options import ComparisonOptions, FittingOptions, expand_options, list_options
from .arguments import TableArgument, parse_protocols
from .progress import show_progress
from .study_arguments import (
    parse_execution_options,
    parse_model,
    parse_outcome_columns,
    parse_outputs,
    parse_patients,
    parse_recipe,
    parse_training_config,
    parse_validation_outcome,
)

if TYPE_CHECKING:
    from ..core.progress import Progress
    from ..model.model import Model
    from ..model.recipe import Recipe
    from ..reporting.comparison import ComparisonResult
    from ..workflows.execution.patient_source import PatientSource

_MAX_CANDIDATE_COUNT = 20
_Candidate = TypeVar("_Candidate", "Model", "Recipe")


@expand_options(list_options(ComparisonOptions))
def compare_models(
    features: TableArgument | PatientSource | None = None,
    *,
    progress: bool | Progress = True,
    **options: Unpack[ComparisonOptions],
) -> ComparisonResult:
    """Compare recipes on the same folds, or frozen models on the same patients.

    Give either `recipes` or `models`. The other arguments are those of `train_model` for recipes,
    and of `validate_model` for models. No model file is written.

    Args:
        features: The feature table: a path, or a DataFrame indexed by patient id.
        cohort: A cohort or its file. Recipes that learn from images use it, and may be compared
            with recipes that use `features`.
        recipes: 2 to 20 built-in names, files, `Recipe`s or unfitted scikit-learn classifiers; or
            a mapping from names to those. The first gives the folds, repeats and seed.
        models: 2 to 20 built-in names, files or `Model`s; or a mapping from names to those.
        reference: The name with which all others are compared; by default, every pair is.
        horizon: For frozen models, the time at which their AUCs are compared.

    Returns:
        The result, with `metrics` (as in metrics.json), `concordances`, `differences` and
        `predictions`.

    Raises:
        InputError: An argument or a table is invalid.
    """
    from ..workflows.study.outputs import require_writable_study_outputs, write_study_outputs
    from ..workflows.study.recording import record_call

    if bool(options.get("recipes")) == bool(options.get("models")):
        raise InputError(
            f"Compare either recipes or frozen models; give {format_parameter('recipes')} or "
            f"{format_parameter('models')}, with at least two."
        )
    if options.get("recipes") and features is not None and options.get("cohort") is not None:
        sources = [
            parse_patients(features, {**options, "cohort": None}),
            parse_patients(None, options),
        ]
    else:
        sources = [parse_patients(features, options)]
    outputs = parse_outputs(options)
    recipes = _load_candidates(options.get("recipes"), _load_recipe, options.get("reference"))
    models = _load_candidates(
        options.get("models"), lambda source: parse_model(source)[0], options.get("reference")
    )
    call = record_call("compare", options, sources, recipes or models)
    for patients in sources:
        require_writable_study_outputs(outputs, patients, call.input_paths)
    with show_progress("Comparing", progress) as callback:
        if recipes:
            result = _compare_recipes(recipes, sources, options, callback)
        else:
            result = _compare_models(models, sources[0], options, callback)
    warnings = [*dict.fromkeys(text for patients in sources for text in patients.warnings)]
    result = replace(result, table_warnings=[*warnings, *outputs.warnings], call=call)
    write_study_outputs(outputs, result=result)
    return result


def _compare_recipes(
    recipes: Mapping[str, Recipe],
    sources: Sequence[PatientSource],
    options: ComparisonOptions,
    progress: Progress,
) -> ComparisonResult:
    from ..workflows.study.recipe_comparison import compare_recipes

    columns = parse_outcome_columns(options, options.get("horizon"))
    candidates = {
        name: (
            sources[-1 if recipe.crop else 0],
            parse_training_config(recipe, columns, options, options.get("id_column")),
        )
        for name, recipe in recipes.items()
    }
    protocols = parse_protocols(options.get("protocol"))
    return compare_recipes(candidates, protocols, options.get("reference"), progress)


def _compare_models(
    models: Mapping[str, Model],
    patients: PatientSource,
    options: ComparisonOptions,
    progress: Progress,
) -> ComparisonResult:
    from ..workflows.study.model_comparison import compare_frozen_models
    from ..workflows.study.validate import ValidationConfig

    for key in FittingOptions.__annotations__:
        if key != "horizon" and _is_given(options.get(key)):
            raise InputError(
                f"{format_parameter(cast(Parameter, key))} is for fitting recipes, and frozen models are not "
                "refitted; leave it out."
            )
    return compare_frozen_models(
        {
            name: (model, ValidationConfig(parse_validation_outcome(model, patients, options)))
            for name, model in models.items()
        },
        patients,
        parse_protocols(options.get("protocol")),
        horizon=options.get("horizon"),
        reference=options.get("reference"),
        options=parse_execution_options(options, progress),
        cache_anchor=parse_outputs(options).cache_anchor,
    )


def _is_given(value: object) -> bool:
    return value is not None and (not isinstance(value, Sized) or len(value) > 0)


def _load_recipe(source: Any) -> Recipe:
    if not hasattr(source, "fit"):
        return parse_recipe(source)
    return parse_recipe("logistic", source).model_copy(update={"name": type(source).__name__})


def _load_candidates(
    sources: Any, load: Callable[[Any], _Candidate], reference: str | None
) -> dict[str, _Candidate]:
    """Load recipes or models by name: a mapping's key, a file's stem, or else their own name."""
    if not sources:
        return {}
    if isinstance(sources, Mapping):
        candidates = {str(name): load(source) for name, source in sources.items()}
    else:
        sources = sources if isinstance(sources, list | tuple) else [sources]
        loaded = list(map(load, sources))
        paths = [fspath(source) if isinstance(source, str | PathLike) else "" for source in sources]
        names = [Path(path).stem or candidate.name for path, candidate in zip(paths, loaded)]
        # Files of the same name are told apart by their directories.
        names = [
            f"{Path(path).absolute().parent.name}/{name}"
            if names.count(name) > 1 and Path(path).suffix
            else name
            for name, path in zip(names, paths)
        ]
        candidates = dict(zip(names, loaded))
        if len(candidates) < len(names):
            raise InputError(
                f"'{max(names, key=names.count)}' is given twice; keep one, or rename the other."
            )
    if not 2 <= len(candidates) <= _MAX_CANDIDATE_COUNT:
        raise InputError(
            f"A comparison takes 2 to {_MAX_CANDIDATE_COUNT} recipes or models, got "
            f"{len(candidates)}; add or remove some."
        )
    if reference and reference not in candidates:
        raise InputError(
            f"The reference '{reference}' is not among those compared; "
            f"{format_suggestion(reference, candidates)}"
        )
    return candidates
