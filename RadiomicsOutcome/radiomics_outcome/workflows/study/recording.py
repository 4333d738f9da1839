"""Recording a study's arguments and inputs, so that it can be rerun. replay.py is the inverse.

Options are stored as JSON values. What JSON lacks is an object with one of these keys:

- `$file`: an input file, relative to the configuration.
- `$table`, `$model`, `$filters`: the snapshot of a DataFrame, a `Model` or filters that name
  patients. It may identify patients, so it is written beside the report directory, never into it.
- `$recipe`: a recipe with every default written out, and the `source` file's `sha256`.
- `$estimator`: the class of a scikit-learn estimator, with its `parameters`.
"""

import os
import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...core.parallel import iter_parallel_results
from ...core.schema import Schema
from ...core.study_call import StudyCall
from ...io.artifacts.digests import (
    compute_case_digest,
    compute_code_digest,
    compute_digest,
    hash_file,
)
from ...io.artifacts.model_files import serialise_model
from ...io.artifacts.presets import list_presets
from ...io.artifacts.rerun_files import (
    RERUN_FILE,
    RecordedResults,
    RerunConfiguration,
    serialise_table,
)
from ...io.files import format_json, split_sheet
from ...io.tables.feature_tables import FeatureTable, get_library_versions, get_notes_path
from ...io.tables.row_filters import RowFilter
from ...io.tables.table import Table
from ...model.model import Model
from ...model.recipe import Recipe
from ...model.unexported import get_export_error
from ..execution.patient_source import PatientSource
from .patient_clusters import is_identifier_column

# The options whose strings are files, each with its kind of built-in names if it has one.
_FILE_OPTIONS = dict.fromkeys(
    ("features", "cohort", "clinical", "columns", "retest", "delineations", "contours", "card"), ""
) | {"protocol": "protocol", "model": "model", "models": "model"}
FILE_TAGS = ("$file", "$table", "$model", "$filters")
# They do not affect the numbers, and a shared configuration must not direct a rerun with them.
_EXECUTION_OPTIONS = ("jobs", "scheduler", "fresh", "progress")
_LIBRARIES = ("scikit-learn", "onnxruntime", "pydicom", "torch")


def is_recorded_option(key: str) -> bool:
    """Return whether the option `key` is stored. Outputs and execution settings are not."""
    return key not in _EXECUTION_OPTIONS and not key.endswith(("_path", "_directory"))


def record_call(
    command: str,
    options: Mapping[str, Any],
    sources: Sequence[PatientSource] = (),
    candidates: Mapping[str, Recipe | Model] | None = None,
) -> StudyCall:
    """Record a study before it runs. A missing or invalid input is left to the study to report.

    Args:
        command: The name of the study's command.
        options: The arguments of its function in the Python API.
        sources: Its patients, whose tables replace those in `options`.
        candidates: Its loaded recipes or models by name, in the order of `options`.
    """
    options, candidates = dict(options), candidates or {}
    for patients in sources:
        keys = [field.name for field in fields(patients)]
        options |= {key: None for key in keys if isinstance(options.get(key), PatientSource)}
        options |= {key: value for key in keys if (value := getattr(patients, key))}
    versions = _get_versions(options.get("engine") or "builtin")
    seeds = {
        name: (item.recipe if isinstance(item, Model) else item).seed
        for name, item in candidates.items()
    }
    output_names = {
        key: Path(value).name
        for key, value in options.items()
        if key.endswith("_path") and key != "predictions_path" and value
    }
    call = StudyCall(command, {}, [], output_names, seeds, {}, versions, {})
    if any(map(_has_patient_filter, sources)):
        content = format_json(list(options["filters"])).encode()
        call.options["filters"] = _add_snapshot(call, "filters", "$filters", ".json", content)
    if id_column := options.get("id_column"):
        call.options["id_column"] = id_column
    recipes = {name: item for name, item in candidates.items() if isinstance(item, Recipe)}
    if recipes:
        _record_recipes(call, options, recipes)
    elif command == "compare":
        options["models"] = dict(zip(candidates, _list_values(options["models"])))
    for key, value in options.items():
        if value is not None and is_recorded_option(key) and key not in call.options:
            call.options[key] = _encode_option(call, key, key, value)
    contours = options.get("contours")
    cohorts = [*sources, *([PatientSource(cohort=Path(contours))] if contours else [])]
    for index, patients in enumerate(cohorts):
        with suppress(InputError, OSError):
            if patients.review_summaries:
                states = [record.model_dump()["patients"] for record in patients.review_records]
                call.digests[f"review-{index + 1}" if index else "review"] = compute_digest(states)
        if patients.cohort:
            label = f"{'cohort' if index < len(sources) else 'contours'} images"
            with suppress(InputError, OSError):
                digests = iter_parallel_results(compute_case_digest, patients.list_cases())
                call.digests[label] = compute_digest(sorted(digests))
    return call


def build_rerun_files(
    call: StudyCall, results: RecordedResults, path: Path
) -> dict[Path, str | bytes]:
    """Return the contents of the configuration at `path` and of its snapshots, by path."""
    directory = path.parent.resolve()
    snapshot_directory = directory / f"{path.stem}-inputs"
    if path.name == RERUN_FILE:
        snapshot_directory = directory.parent / f"{directory.name}.rerun-inputs"

    def format_path(target: Path) -> str:
        # On Windows, there is no relative path to another drive.
        with suppress(ValueError):
            return Path(os.path.relpath(target, directory)).as_posix()
        return target.as_posix()

    def locate_files(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(locate_files, value))
        if not isinstance(value, dict):
            return value
        return {
            key: format_path(snapshot_directory / item) if key in FILE_TAGS else locate_files(item)
            for key, item in value.items()
        }

    configuration = RerunConfiguration.parse(
        {
            key: getattr(call, key)
            for key in ("command", "output_names", "seeds", "digests", "versions")
        }
        | {"options": locate_files(call.options), "results": results.model_dump()},
        "The study",
    )
    files: dict[Path, str | bytes] = {path: format_json(configuration.model_dump())}
    parent = next(filter(Path.exists, snapshot_directory.parents))
    if os.access(parent, os.W_OK):
        files |= {snapshot_directory / name: content for name, content in call.snapshots.items()}
    return files


def summarise_results(
    summary: Mapping[str, object], metrics: object, scores: Iterable[Any]
) -> RecordedResults:
    """Return the digests of a study's `metrics` and of its folds' `scores`, with `summary`."""
    return RecordedResults(
        summary={name: str(estimate) for name, estimate in summary.items()},
        digests={
            "predictions": compute_digest([values.tolist() for values in scores]),
            "metrics": compute_digest(list(_iter_numbers(metrics))),
        },
    )


def summarise_ensemble(model: Model) -> RecordedResults:
    """Return the digest of an ensemble, which does not depend on its name."""
    numbers = list(_iter_numbers(model.model_dump()))
    return RecordedResults(summary={}, digests={"model": compute_digest(numbers)})


def _iter_numbers(document: object) -> Iterator[float]:
    if isinstance(document, int | float):
        yield document
    elif isinstance(document, dict | list | tuple):
        for value in _list_values(document):
            yield from _iter_numbers(value)


def _list_values(values: Any) -> list[Any]:
    return list(values.values() if isinstance(values, Mapping) else values)


def _has_patient_filter(patients: PatientSource) -> bool:
    """Return whether a filter is on the id column or another identifier, as in `id != P017`."""
    if not patients.filters:
        return False
    try:
        tables = patients.load_tables()
    except InputError:
        return False
    return any(
        is_identifier_column(tables, RowFilter.from_text(text).column) for text in patients.filters
    )


def _get_versions(engine: str) -> dict[str, str]:
    versions = get_library_versions(engine)
    for library in _LIBRARIES:
        with suppress(PackageNotFoundError):
            versions[library] = version(library)
    return versions | {
        "python": platform.python_version(),
        "platform": f"{platform.system()} {platform.machine()}",
        "source code": compute_code_digest()[:12],
    }


def _record_recipes(
    call: StudyCall, options: dict[str, Any], recipes: Mapping[str, Recipe]
) -> None:
    """Store the recipes themselves, so that an edited file or a new default changes no rerun."""
    is_comparison = call.command == "compare"
    sources = _list_values(options["recipes"]) if is_comparison else [options.get("recipe")]
    documents: dict[str, dict[str, Any]] = {}
    for (name, recipe), source in zip(recipes.items(), sources):
        documents[name] = {"$recipe": recipe.model_dump(mode="json")}
        if recipe.classifier is not None:
            documents[name]["estimator"] = _encode_value(recipe.classifier)
        elif isinstance(source, str | os.PathLike):
            documents[name]["source"] = _encode_file(call, "recipe", "", source)
            documents[name]["sha256"] = hash_file(call.input_paths[-1])
    options.pop("estimator", None)
    call.options.update({"recipes": documents} if is_comparison else {"recipe": documents[name]})


def _encode_option(call: StudyCall, key: str, label: str, value: Any) -> Any:
    """Return `value` as JSON, and add its digests and snapshots to `call` under `label`."""
    if key not in _FILE_OPTIONS:
        return _encode_value(value)
    if isinstance(value, str | os.PathLike):
        return _encode_file(call, _FILE_OPTIONS[key], label, value) if value else None
    if key in ("retest", "delineations") and hasattr(value, "columns"):
        from ...io.tables.dataframes import feature_table_from_dataframe

        value = feature_table_from_dataframe(value, call.options.get("id_column"), False)
    if isinstance(value, Table | FeatureTable):
        return _add_snapshot(
            call, label, "$table", ".json", serialise_table(value, key == "cohort")
        )
    if isinstance(value, Model):
        content = b"" if get_export_error(value) else serialise_model(value)
        return _add_snapshot(call, label, "$model", ".romodel", content)
    if isinstance(value, list | tuple) or (key == "models" and isinstance(value, Mapping)):
        items = [
            _encode_option(call, key, f"{label}-{number}", item)
            for number, item in enumerate(_list_values(value), 1)
        ]
        return dict(zip(value, items)) if isinstance(value, Mapping) else items
    return _encode_value(value)


def _encode_file(call: StudyCall, kind: str, label: str, source: str | os.PathLike[str]) -> Any:
    """Return a built-in `kind`'s name, or a reference to the file. With a `label`, hash it."""
    preset_path = list_presets(kind).get(os.fspath(source)) if kind else None
    path = preset_path or Path(source).parent.resolve() / Path(source).name
    call.input_paths.append(path)
    file_path = split_sheet(path)[0]
    for name, input_path in ((label, file_path), (f"{label} notes", get_notes_path(file_path))):
        if label and input_path.is_file():
            with suppress(OSError):
                call.digests[name] = hash_file(input_path)
    return os.fspath(source) if preset_path else {"$file": str(path)}


def _add_snapshot(call: StudyCall, label: str, tag: str, suffix: str, content: bytes) -> Any:
    if content:
        call.snapshots[label + suffix] = content
        call.digests[label] = sha256(content).hexdigest()
    return {tag: label + suffix}


def _encode_value(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if isfinite(value) else str(value)
    if value is None or isinstance(value, int | str):
        return value
    if isinstance(value, Schema):
        return value.model_dump(mode="json", exclude_defaults=True)
    if hasattr(value, "get_params") and not isinstance(value, type):
        return {
            "$estimator": f"{type(value).__module__}.{type(value).__qualname__}",
            "parameters": _encode_parameter(value.get_params(deep=False)),
        }
    if isinstance(value, Mapping):
        return {str(key): _encode_value(item) for key, item in value.items()}
    return list(map(_encode_value, value)) if isinstance(value, Iterable) else str(value)


def _encode_parameter(value: Any) -> Any:
    """Encode an estimator's parameter exactly, or else mark it as an object that is not stored."""
    if isinstance(value, dict):
        return {"$dict": [list(map(_encode_parameter, item)) for item in value.items()]}
    if isinstance(value, tuple):
        return {"$tuple": list(map(_encode_parameter, value))}
    if isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 1):
        return list(map(_encode_parameter, value))
    if isinstance(value, float) and not isfinite(value):
        return {"$float": str(value)}
    if isinstance(value, int | float | str | np.generic | None) or hasattr(value, "get_params"):
        return _encode_value(value)
    return {"$object": type(value).__name__}
