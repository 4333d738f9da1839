"""Reading the inputs of an external validation's clinical baseline from its tables."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...core.arrays import FloatArray
from ...core.errors import InputError
from ...model.inputs import Dataset
from ...model.model import Model
from ...training.evaluation import FoldPrediction
from ...training.external_baselines import ClinicalBaselineInputs
from ..prediction.scoring import predict_tables
from .columns import (
    ClinicalColumns,
    filter_by_patterns,
    find_volume_column,
    get_size_name,
    parse_dataset,
)
from .tables import StudyTables

_CUBIC_MM_PER_ML = 1000
_PRIMARY_VOLUME = "GTVp.original_shape_VoxelVolume"


def parse_clinical_baseline(
    model: Model,
    member_inputs: Sequence[Dataset],
    tables: StudyTables,
    requested: ClinicalColumns,
    volumes: FloatArray,
) -> ClinicalBaselineInputs:
    """Collect the model's clinical inputs and the other columns of the clinical baseline.

    Args:
        model: The model. Features that match its recipe's `clinical_features`, or a member's,
            count as clinical inputs.
        member_inputs: The input values of the model, or of each of its members.
        tables: The validation tables.
        requested: Columns to compare with. If there are none, those of training are used,
            including any that selection or the penalty removed from the model.
        volumes: Each tumour's size, from the table's column or, measured on images, in mL.
    """
    clinical = other_inputs = Dataset([], np.empty((len(tables.ids), 0)))
    for member, values in zip(model.members or [model], member_inputs, strict=True):
        names = [source.name for source in values.inputs if not source.harmonises]
        clinical_names = {source.name for source in values.inputs if source.clinical}
        clinical_names.update(filter_by_patterns(names, member.recipe.clinical_features))
        clinical = clinical.concat_columns(
            values.select_columns(clinical_names.intersection(names))
        )
        other_inputs = other_inputs.concat_columns(values.select_columns({*names} - clinical_names))

    training_inputs = {
        source.name: source
        for member in (model, *model.members)
        for source in (
            *member.compared,
            *(member.clinical_rival.inputs if member.clinical_rival else ()),
        )
        # Requested columns replace training's clinical columns, but not the recipe's features.
        if not (requested.names and source.clinical)
    }
    for source in clinical.inputs:
        training_inputs.pop(source.name, None)
    column_names = tables.column_names
    available = [name for name in training_inputs if name in column_names]
    categories = [name for name in available if training_inputs[name].levels]
    for columns in (ClinicalColumns(available, categories), requested):
        clinical = clinical.concat_columns(parse_dataset(tables, [], columns))
    # The volume baseline already is a clinical baseline that has only the primary tumour's volume.
    if [source.name.partition(".")[2] for source in clinical.inputs] == [_PRIMARY_VOLUME]:
        clinical = clinical.select_columns([])
    return ClinicalBaselineInputs(
        dataset=clinical,
        missing_names=[name for name in training_inputs if name not in column_names],
        frozen={
            baseline.name: prediction
            for baseline in (model.clinical_rival, model.combined_baseline)
            if baseline and not requested.names
            if (prediction := _predict_frozen_baseline(baseline, tables, volumes))
        },
        other_inputs=other_inputs,
    )


def _predict_frozen_baseline(
    baseline: Model, tables: StudyTables, volumes: FloatArray
) -> FoldPrediction | None:
    """Return the scores of a baseline model from training, or None unless it scores every patient."""
    tables = _add_measured_volumes(baseline, replace(tables, patient_notes={}), volumes)
    try:
        batch = predict_tables(baseline, tables)
    except InputError:
        return None
    if len(batch.results) < len(tables.ids):
        return None
    scores = np.array([prediction.score for prediction in batch.results.values()])
    survival = baseline.survival
    hazard = (survival.times, survival.cumulative_hazard) if survival else None
    return FoldPrediction(np.arange(len(scores)), scores, 0, hazard)


def _add_measured_volumes(baseline: Model, tables: StudyTables, volumes: FloatArray) -> StudyTables:
    """Give a cohort file the baseline's volume column, in the cubic millimetres of feature tables."""
    features = tables.features
    cells = ["" if np.isnan(v) else f"{v * _CUBIC_MM_PER_ML:.0f}" for v in volumes]
    candidates = replace(features, columns=dict.fromkeys(baseline.features, cells))
    name = find_volume_column(replace(tables, features=candidates))
    if find_volume_column(tables) or not name or get_size_name(name) != "volume":
        return tables
    return replace(tables, features=replace(features, columns=features.columns | {name: cells}))
