"""Handlers of the requests about models, protocols and recipes, and the cache of loaded models."""

import json
from collections.abc import Iterable
from functools import lru_cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from ..core.errors import InputError
from ..core.schema import Schema
from ..io.artifacts.model_files import load_model
from ..io.artifacts.presets import (
    format_protocol,
    list_presets,
    load_protocol,
    load_recipe,
    resolve_preset_path,
)
from ..io.files import require_suffix, require_writable, write_files
from ..ipc.replies import (
    KaplanMeierReply,
    ModelSummary,
    PresetsReply,
    ProtocolDocument,
    ProtocolSummary,
)
from ..ipc.requests import (
    DescribeRecipesRequest,
    DigestsRequest,
    EnsembleRequest,
    KaplanMeierRequest,
    ListPresetsRequest,
    LoadModelRequest,
    LoadProtocolRequest,
    ProtocolDocumentRequest,
    SaveProtocolRequest,
)
from ..ipc.study_replies import RecipeSummary
from ..model.model import Model, ModelCard
from ..model.model_order import sort_models
from ..workflows.prediction.packing import pack_models
from .serialisation import serialise_curves, summarise_model, summarise_protocol, summarise_recipe


def get_cached_model(name: str) -> Model:
    """Return the built-in model or model file `name`, loading it only if its file has changed."""
    return _load_model_version(*_get_cache_key(name))


def describe_presets(request: ListPresetsRequest) -> PresetsReply:
    """Summarise the built-in models and protocols, and list the installed engines."""
    models = sort_models({name: get_cached_model(name) for name in list_presets("model")})
    return {
        "models": {name: summarise_model(model) for name, model in models.items()},
        "protocols": {
            name: summarise_protocol(load_protocol([name])) for name in list_presets("protocol")
        },
        "digests": _compute_model_digests(models),
        "engines": ["builtin", "pyradiomics"] if find_spec("radiomics") else ["builtin"],
    }


def describe_model(request: LoadModelRequest) -> ModelSummary:
    """Load and summarise a model."""
    return summarise_model(get_cached_model(request.model))


def compute_digests(request: DigestsRequest) -> dict[str, str]:
    """Return the content digests of the models and the protocol, by name."""
    digests = _compute_model_digests(request.models)
    if request.protocol:
        digests[request.protocol] = _compute_digest(load_protocol(request.protocol))
    return digests


def get_survival_curves(request: KaplanMeierRequest) -> KaplanMeierReply:
    """Return the curves of a model's latest validation, or raise `InputError` if it has none."""
    model = get_cached_model(request.model)
    if not (model.validations and model.validations[-1].curves):
        reason = "has not been validated" if model.takes_times else "predicts a binary outcome"
        raise InputError(f"{model.name} {reason}, so it has no survival curves.")
    return serialise_curves(model, model.validations[-1])


def write_ensemble(request: EnsembleRequest) -> ModelSummary:
    """Write an ensemble's model file, and summarise it."""
    card = ModelCard.parse(request.card, "The card")
    return summarise_model(pack_models(request.models, Path(request.model_path), card))


def describe_protocol(request: LoadProtocolRequest) -> ProtocolSummary:
    """Load and summarise a protocol."""
    return summarise_protocol(load_protocol(request.protocol))


def get_protocol_document(request: ProtocolDocumentRequest) -> ProtocolDocument:
    """Load a protocol, and return it with the keys of a protocol file."""
    return load_protocol(request.protocol).document


def save_protocol(request: SaveProtocolRequest) -> None:
    """Write a protocol as YAML, named after its file."""
    output_path = Path(request.output_path)
    require_suffix(output_path, [".yaml", ".yml"])
    require_writable(output_path)
    protocol = load_protocol(request.protocol).model_copy(update={"name": output_path.stem})
    write_files({output_path: format_protocol(protocol)})


def describe_recipes(request: DescribeRecipesRequest) -> dict[str, RecipeSummary]:
    """Load and summarise recipes, by name."""
    preset_names = list_presets("recipe")
    # Checking an estimator's settings imports scikit-learn, which built-in recipes need not wait for.
    return {
        name: summarise_recipe(load_recipe(name, check_settings=name not in preset_names))
        for name in request.recipes or preset_names
    }


def _get_cache_key(model_name: str) -> tuple[Path, object]:
    """Return a model's path and its file version, which is the modification time and the size."""
    path = resolve_preset_path("model", model_name).absolute()
    return path, path.is_file() and (path.stat().st_mtime_ns, path.stat().st_size)


@lru_cache(maxsize=16)
def _load_model_version(path: Path, file_version: object) -> Model:
    return load_model(str(path))


@lru_cache(maxsize=16)
def _compute_model_digest(path: Path, file_version: object) -> str:
    return _compute_digest(_load_model_version(path, file_version))


def _compute_model_digests(model_names: Iterable[str]) -> dict[str, str]:
    return {name: _compute_model_digest(*_get_cache_key(name)) for name in model_names}


def _compute_digest(content: Schema) -> str:
    """Hash `content` without its defaults, so that a field of a later release changes no digest."""
    text = json.dumps(
        content.model_dump(exclude_defaults=True),
        default=lambda graph: sha256(graph).hexdigest(),
        sort_keys=True,
    )
    return sha256(text.encode()).hexdigest()
