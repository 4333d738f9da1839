"""Scoring a case, a cohort or a table with a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...core.errors import InputError
from ...features.protocol import Protocol
from ...imaging.case import Case
from ...io.artifacts.digests import compute_digest
from ...io.artifacts.model_files import load_model, serialise_model
from ...io.artifacts.presets import load_protocol
from ...io.cases import CaseFiles
from ...io.files import require_suffix, write_files
from ...io.image_usage import require_model_images_used
from ...io.tables.risk_tables import build_risk_table
from ...io.tables.table_files import format_csv
from ...model.case_scoring import (
    attach_protocol,
    get_protocol,
    require_known_values,
    resolve_feature_columns,
    score_case,
)
from ...model.input_ranges import require_cohort_in_range
from ...model.model import Model
from ...model.prediction import Prediction
from ..execution.batches import BatchResult
from ..execution.patient_source import PatientSource, require_writable_outputs
from ..execution.runner import ExecutionOptions, run_cases
from .scoring import predict_tables


def run_prediction(
    patients: PatientSource,
    model: Model | str,
    protocols: Sequence[str | dict[str, Any]],
    output_path: Path | None,
    options: ExecutionOptions,
) -> tuple[Model, BatchResult[Prediction]]:
    """Score every patient, and write the table of risks.

    Args:
        patients: A case, a cohort or a feature table.
        model: A model, a built-in name or a path.
        protocols: The protocol of a model or table that records none; otherwise empty.
        output_path: The CSV file to write, or None. A cohort's results are cached beside it.
        options: Where and how to run.

    Returns:
        The loaded model, and the predictions with the failure reasons.
    """
    if output_path:
        require_suffix(output_path, [".csv", ".txt"])
        require_writable_outputs([output_path], patients, model, *protocols)
    protocol = load_protocol(protocols) if protocols else None
    model = attach_protocol(load_model(model) if isinstance(model, str) else model, protocol)
    batch = predict_cohort(model, patients, protocol, options, output_path)
    if output_path:
        write_files({output_path: format_csv(*build_risk_table(model, batch.results))})
    return model, batch


def predict_cohort(
    model: Model,
    patients: PatientSource,
    protocol: Protocol | None,
    options: ExecutionOptions,
    cache_anchor: Path | None = None,
) -> BatchResult[Prediction]:
    """Score every patient.

    Args:
        model: The model.
        patients: A case, a cohort or a feature table.
        protocol: The protocol of a feature table that records none.
        options: Where and how to run.
        cache_anchor: A cohort's predictions are cached beside this path.

    Raises:
        InputError: If every patient fails, or nearly all are outside one input's training range.
    """
    if patients.features:
        return predict_tables(model, patients.load_tables(protocol))
    require_model_images_used(patients.list_cases()[0].images, model)
    if patients.case:
        require_known_values(model, patients.case.values)
    task = partial(_predict_case, model, options.engine)
    model_digest = compute_digest(serialise_model(model))
    batch = run_cases(
        task, patients, options, cache_anchor, Prediction, lambda case: (model_digest, case.values)
    )
    require_cohort_in_range(model, list(batch.results.values()), batch.failures.values())
    return batch


def _predict_case(model: Model, engine: str, case_files: CaseFiles, threaded: bool) -> Prediction:
    """Score one case, and record GTVp's volume (on CT if possible) for the volume baseline."""
    prediction, extraction = score_case(
        model, partial(load_case_for_model, case_files), engine, threaded
    )
    if region_keys := [key for key in extraction.regions if key.endswith(".GTVp")]:
        region_key = min(region_keys, key=lambda key: not key.startswith("CT"))
        return replace(prediction, volume=extraction.regions[region_key].millilitres)
    if extraction.regions and case_files.regions.get("GTVp"):
        return replace(prediction, volume=_measure_primary_volume(model, case_files))
    return prediction


def _measure_primary_volume(model: Model, case_files: CaseFiles) -> float | None:
    """Return the volume in mL of a GTVp that `model` does not use, or None if it is unreadable."""
    settings = get_protocol(model).parts[0].setting
    try:
        region = case_files.load_region("GTVp", settings, case_files.get_scans([]))
    except InputError:
        return None
    if region is None or region.is_empty:
        return None
    return float(np.count_nonzero(region.mask) * region.grid.spacing.prod()) / 1000


def load_case_for_model(case_files: CaseFiles, model: Model) -> Case:
    """Read only the images and regions that `model` measures."""
    columns = resolve_feature_columns(model, case_files.images, case_files.regions).values()
    if not columns:
        return Case({}, {}, case_files.values)
    return case_files.load_case(get_protocol(model), columns)
