"""Restoring a study's arguments from its configuration, and saying what has changed since."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core import limits
from ...core.errors import InputError, format_suggestion
from ...core.parameters import format_parameter
from ...core.study_call import StudyCall
from ...io.artifacts.digests import hash_file
from ...io.artifacts.model_files import load_model
from ...io.artifacts.presets import resolve_preset_path
from ...io.artifacts.rerun_files import RecordedResults, RerunConfiguration, read_table_snapshot
from ...io.files import read_json, split_sheet
from ...model.recipe import Recipe
from .recording import FILE_TAGS, is_recorded_option


@dataclass
class OptionDecoder:
    """Converts a configuration's options back to the arguments of the Python API.

    Attributes:
        directory: The directory of the configuration.
        files: Paths that replace the recorded inputs, by label, such as `features` or `models-2`.
        estimator: The classifier of a recipe whose own could not be stored.
        changes: Filled with a sentence for each recipe whose source has changed.
    """

    directory: Path
    files: Mapping[str, Path]
    estimator: Any = None
    changes: list[str] = field(default_factory=list)
    _labels: list[str] = field(default_factory=list)

    def decode_options(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return the arguments. An output's path is never taken from the configuration."""
        arguments = {
            key: self._decode_value(key, value)
            for key, value in options.items()
            if is_recorded_option(key)
        }
        for label in self.files.keys() - {*self._labels}:
            raise InputError(
                f"The study has no input '{label}'; {format_suggestion(label, self._labels)}"
            )
        return arguments

    def _decode_value(self, label: str, value: Any) -> Any:
        if isinstance(value, list):
            return [self._decode_value(f"{label}-{n}", item) for n, item in enumerate(value, 1)]
        if not isinstance(value, dict):
            return value
        if "$recipe" in value:
            return self._decode_recipe(value)
        if tag := next((tag for tag in FILE_TAGS if tag in value), None):
            return self._decode_file(label, tag, str(value[tag]))
        return dict(zip(value, self._decode_value(label, list(value.values()))))

    def _decode_file(self, label: str, tag: str, recorded_path: str) -> Any:
        self._labels.append(label)
        path = self.files.get(label) or (self.directory / recorded_path).resolve()
        if not split_sheet(path)[0].is_file():
            raise InputError(
                f"The study's input '{label}' is not at {path}; give its path with "
                f"{format_parameter('files')}, as in {label}=PATH."
            )
        if tag == "$filters":
            return read_json(path, limits.MAX_TABLE_BYTES)
        if tag == "$table" and path.suffix == ".json":
            features = read_table_snapshot(path)
            return features.table if label == "clinical" else features
        return load_model(str(path)) if tag == "$model" else str(path)

    def _decode_recipe(self, document: Mapping[str, Any]) -> Recipe:
        recipe = Recipe.parse(document["$recipe"], "The recorded recipe", check_settings=False)
        if "estimator" in document:
            from ...estimators.sklearn_adapter import create_classifier_recipe

            try:
                classifier = _decode_parameter(document["estimator"])
            except InputError:
                if (classifier := self.estimator) is None:
                    raise
            return create_classifier_recipe(classifier, recipe)
        recipe = Recipe.parse(document["$recipe"], "The recorded recipe")
        if source := document.get("source"):
            if isinstance(source, dict):
                source = self.directory / str(source.get("$file"))
            with suppress(InputError, OSError):
                if hash_file(resolve_preset_path("recipe", str(source))) != document.get("sha256"):
                    self.changes.append(
                        f"The recipe {recipe.name} has changed; the recorded one was used."
                    )
        return recipe


def list_changes(configuration: RerunConfiguration, call: StudyCall) -> Iterator[str]:
    """Yield a sentence for each input and version of `call` that differs from `configuration`."""
    for label in {**configuration.digests, **call.digests}:
        if configuration.digests.get(label) != call.digests.get(label):
            yield f"The input '{label}' has changed."
    for name in {**configuration.versions, **call.versions}:
        before, now = (item.get(name, "absent") for item in (configuration.versions, call.versions))
        if before != now:
            yield f"The version of {name} was {before}, and is now {now}."


def describe_agreement(recorded: RecordedResults, results: RecordedResults) -> list[str]:
    """Return sentences on whether a rerun's numbers are those that were recorded."""
    if recorded.digests == results.digests:
        return ["The numbers are identical to those of the recorded study."]
    changed = [
        name for name in results.digests if results.digests[name] != recorded.digests.get(name)
    ]
    return [
        f"The numbers differ from those of the recorded study, in the {' and '.join(changed)}.",
        *(
            f"{name}: was {before}, and is now {results.summary.get(name)}."
            for name, before in recorded.summary.items()
            if before != results.summary.get(name)
        ),
    ]


def _decode_parameter(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_decode_parameter, value))
    if not isinstance(value, dict):
        return value
    if "$dict" in value:
        return dict(_decode_parameter(value["$dict"]))
    if "$tuple" in value:
        return tuple(_decode_parameter(value["$tuple"]))
    if "$float" in value:
        return float(value["$float"])
    return _create_estimator(value)


def _create_estimator(document: Mapping[str, Any]) -> Any:
    """Create one of scikit-learn's own estimators. A shared file must not import anything else."""
    from sklearn.utils import all_estimators

    name = str(document.get("$estimator") or document.get("$object"))
    estimator_class = dict(all_estimators()).get(name.rpartition(".")[2])
    if name.startswith("sklearn.") and estimator_class:
        parameters = _decode_parameter(document["parameters"])
        # A pipeline's `memory` is a directory of pickles.
        return estimator_class(**{key: parameters[key] for key in parameters if key != "memory"})
    raise InputError(
        f"The study's classifier uses {name}, which is not one of scikit-learn's estimators and "
        "so is not stored; rerun it in Python, with rerun_study(..., estimator=...)."
    )
