"""Protocols and recipes, built in or from a user's YAML or JSON file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from ...core import limits
from ...core.errors import InputError, format_suggestion
from ...features.protocol import Protocol, merge_documents
from ...features.settings import find_conflicting_keys
from ...model.recipe import Recipe
from ..files import read_json, read_text
from ..tables.feature_tables import NOTES_SUFFIX, read_notes

_PRESETS_DIRECTORY = Path(__file__).parents[2] / "presets"


def list_presets(kind: str) -> dict[str, Path]:
    """Return the built-in files by name, for the `kind` protocol, recipe or model."""
    paths = (_PRESETS_DIRECTORY / f"{kind}s").glob("[!.]*")
    return dict(sorted((path.stem, path) for path in paths))


def resolve_preset_path(kind: str, name_or_path: str) -> Path:
    """Return the file of the built-in `kind` of that name, or else `name_or_path` as a path."""
    presets = list_presets(kind)
    if name_or_path in presets:
        return presets[name_or_path]
    if Path(name_or_path).exists() or Path(name_or_path).suffix:
        return Path(name_or_path)
    raise InputError(
        f"'{name_or_path}' is neither a file nor a built-in {kind}; "
        f"{format_suggestion(name_or_path, presets)}"
    )


def load_protocol(sources: str | Sequence[str | dict[str, Any]]) -> Protocol:
    """Load a protocol.

    Args:
        sources: A built-in name or a path, or a sequence of those and of parsed documents. Several
            are combined, as `ct` and `pet` are for a PET/CT. A feature table's notes file gives the
            protocol that it records.
    """

    def load_source(source: str | dict[str, Any]) -> Protocol:
        if isinstance(source, dict):
            return Protocol.from_document(_apply_extends(source), "custom", "The protocol")
        path = resolve_preset_path("protocol", source)
        if path.name.lower().endswith(NOTES_SUFFIX):
            return read_notes(path).protocol
        return Protocol.from_document(_apply_extends(read_mapping(path)), path.stem, str(path))

    return Protocol.from_protocols(
        map(load_source, [sources] if isinstance(sources, str) else sources)
    )


def _apply_extends(document: dict[str, Any]) -> dict[str, Any]:
    """`extends: NAME` starts from a built-in protocol, and changes only what the document names."""
    if "extends" not in document:
        return document
    name, presets = str(document["extends"]), list_presets("protocol")
    if name not in presets:
        raise InputError(
            f"'extends' names no built-in protocol; {format_suggestion(name, presets)}"
        )
    base: dict[str, Any] = _apply_extends(read_mapping(presets[name])) | {"description": ""}
    overridden_keys = _get_determined_keys(document) if "parts" not in document else set()
    if conflicting_keys := overridden_keys & {
        key for part in base.get("parts") or [] for key in _get_determined_keys(part)
    }:
        raise InputError(
            f"The protocol {name} sets {min(conflicting_keys)} part by part, so 'extends' cannot change it; "
            f"print it with 'list {name}', and edit a copy."
        )
    return merge_documents(
        base, {key: value for key, value in document.items() if key != "extends"}
    )


def _get_determined_keys(block: dict[str, Any]) -> set[str]:
    """Return the keys that `block` sets, and the settings that conflict with those."""
    setting = block.get("setting")
    keys = set(setting) if isinstance(setting, dict) else set()
    return block.keys() - {"setting"} | keys | find_conflicting_keys(keys)


def format_protocol(protocol: Protocol) -> str:
    """Format a protocol as YAML. A single part is written flat, as in pyradiomics' files."""
    document = protocol.document
    if len(document["parts"]) == 1:
        document |= document.pop("parts")[0]
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, allow_unicode=True)


def load_recipe(name_or_path: str, *, check_settings: bool = True) -> Recipe:
    """Load a recipe. In its file, `extends: NAME` starts from a built-in recipe.

    Args:
        name_or_path: A built-in name, or a YAML or JSON file.
        check_settings: Whether to validate the estimator's settings, which imports scikit-learn.
    """
    path = resolve_preset_path("recipe", name_or_path)
    document = read_mapping(path)
    if "extends" in document:
        name, presets = str(document.pop("extends")), list_presets("recipe")
        if name not in presets:
            raise InputError(
                f"'extends' names no built-in recipe; {format_suggestion(name, presets)}"
            )
        base = read_mapping(presets[name])
        if isinstance(document.get("crop"), dict):
            document["crop"] = base.get("crop", {}) | document["crop"]
        document = base | {"description": ""} | document
    return Recipe.parse({"name": path.stem} | document, str(path), check_settings=check_settings)


class _StrictYamlLoader(yaml.SafeLoader):
    def construct_document(self, node: yaml.Node) -> Any:
        _compute_expanded_size(node, {})
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError, OverflowError):
            problem = "a value is not the date or number that it looks like, so put it in quotes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark) from None


def _compute_expanded_size(node: yaml.Node, sizes: dict[yaml.Node, int]) -> int:
    """Return the size of `node` with its aliases expanded, and raise if it exceeds the limit.

    Duplicate keys raise too, since YAML would silently keep the last.
    """
    if node not in sizes:
        members = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            members = [member for pair in node.value for member in pair]
            seen_keys = set()
            for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
                if key.value in seen_keys:
                    problem = f"'{key.value}' is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen_keys.add(key.value)
        text_length = len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        sizes[node] = (
            1 + text_length + sum(_compute_expanded_size(member, sizes) for member in members)
        )
        if sizes[node] > limits.MAX_SETTINGS_BYTES:
            problem = f"its aliases repeat it past the limit of {limits.MAX_SETTINGS_BYTES:,} bytes"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
    return sizes[node]


def read_mapping(path: Path) -> dict[str, Any]:
    """Read a YAML or JSON file whose top level is a mapping, or raise InputError."""
    try:
        if path.suffix.lower() == ".json":
            document = read_json(path, limits.MAX_SETTINGS_BYTES)
        else:
            document = yaml.load(read_text(path, limits.MAX_SETTINGS_BYTES), _StrictYamlLoader)
    except yaml.MarkedYAMLError as error:
        line = f"Line {error.problem_mark.line + 1} of " if error.problem_mark else ""
        raise InputError(
            f"{line}{path} is not valid YAML ({error.problem}); correct it, and indent with spaces only."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise InputError(f"{path} is not YAML; check that it is the right file.") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no 'key: value' settings; check that it is the right file.")
    return document
