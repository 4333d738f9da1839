"""Writing one model file from a model description, or from an ensemble of models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ...core.study_call import StudyCall
from ...io.artifacts.model_files import load_model, require_model_suffix, serialise_model
from ...io.artifacts.presets import load_protocol
from ...io.artifacts.rerun_files import get_rerun_path
from ...io.files import require_writable, write_files
from ...model.case_scoring import attach_protocol
from ...model.model import Model, ModelCard
from ...training.ensembles import build_ensemble
from ..study.recording import build_rerun_files, record_call, summarise_ensemble


def pack_models(
    names: Sequence[str],
    output_path: Path,
    card: ModelCard | None = None,
    protocols: Sequence[str] = (),
) -> Model:
    """Write a model file, and return its model.

    Args:
        names: Built-in names or paths.
        output_path: The `.romodel` file.
        card: If given, the result is the mean of all the models; otherwise it is the first.
        protocols: The protocols or notes files that define the features, if a model records none.
    """
    require_model_suffix(output_path)
    require_writable(output_path, map(Path, [*names, *protocols]))
    protocol = load_protocol(protocols) if protocols else None
    members = [attach_protocol(load_model(name), protocol) for name in names]
    model = members[0] if card is None else build_ensemble(output_path.stem, members, card)
    # An external network is run once, so that a graph that cannot run is never packed.
    for member in model.network_models:
        if (network := member.network) and not member.is_trained:
            network.score_crop(
                np.zeros((network.crop.channel_count, *network.crop.size), np.float16)
            )
    files: dict[Path, str | bytes] = {output_path: serialise_model(model)}
    if card is not None:
        call, results = record_ensemble(names, output_path, card), summarise_ensemble(model)
        files |= build_rerun_files(call, results, get_rerun_path(output_path))
    write_files(files)
    return model


def record_ensemble(names: Sequence[str], output_path: Path, card: ModelCard) -> StudyCall:
    """Record the arguments of `pack_models` for an ensemble, which draws no random numbers."""
    return record_call("ensemble", {"models": list(names), "card": card, "model_path": output_path})
