"""Fitting a harmonised model to new centres, from their patients' features alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.errors import InputError
from ...model.harmonisation import Harmonisation
from ...model.input_ranges import remove_ranges, require_cohort_in_range
from ...model.inputs import Dataset
from ...model.model import Model
from ...model.prediction import Prediction, predict
from ..execution.batches import BatchResult
from .columns import parse_centres
from .tables import StudyTables


def predict_with_new_centres(
    model: Model,
    tables: StudyTables,
    predict_with_model: Callable[[Model], BatchResult[Prediction]],
    harmonise: bool,
) -> tuple[Model, BatchResult[Prediction], list[str]]:
    """Score patients, some of whom may come from centres that a harmonised model lacks.

    Args:
        model: The frozen model, harmonised or not.
        tables: The patients' tables.
        predict_with_model: Scores the patients with a given model.
        harmonise: Whether to fit each new centre. Otherwise its features are left unchanged.

    Returns:
        The model with the new centres, its predictions, and the names of the new centres.
    """
    harmonisation = model.harmonisation
    if harmonisation is None:
        return model, predict_with_model(model), []
    centre_names = parse_centres(tables, harmonisation.input).get_level_names(0).tolist()
    new_centres = sorted(set(centre_names) - harmonisation.centres.keys())
    if not new_centres:
        return model, predict_with_model(model), []

    identity_effects = dict.fromkeys(harmonisation.references, (0.0, 1.0))
    centres = harmonisation.centres | dict.fromkeys(new_centres, identity_effects)
    model = replace_harmonisation(model, harmonisation.model_copy(update={"centres": centres}))
    if not harmonise:
        return model, predict_with_model(model), new_centres
    # Before harmonisation, a new centre's features may be far outside the training ranges.
    batch = predict_with_model(remove_ranges(model, harmonisation.references))
    model = replace_harmonisation(model, _fit_centres(model, harmonisation, batch, new_centres))
    return model, _rescore_batch(model, batch), new_centres


def replace_harmonisation(model: Model, harmonisation: Harmonisation) -> Model:
    """Return `model` with `harmonisation`, and with its centres as the centre input's levels."""
    levels = list(harmonisation.centres)
    inputs = [
        source.model_copy(update={"levels": levels})
        if source.name == harmonisation.input
        else source
        for source in model.inputs
    ]
    return model.model_copy(update={"inputs": inputs, "harmonisation": harmonisation})


def _fit_centres(
    model: Model,
    harmonisation: Harmonisation,
    batch: BatchResult[Prediction],
    new_centres: list[str],
) -> Harmonisation:
    """Return `harmonisation` extended by `new_centres`, from the input values in `batch`."""
    data = Dataset(
        model.inputs, np.array([prediction.raw for prediction in batch.results.values()])
    )
    centre_index, *feature_indices = data.get_column_indices(
        [harmonisation.input, *harmonisation.references]
    )
    centre_names = data.get_level_names(centre_index)
    if unscored_centres := set(new_centres) - set(centre_names.tolist()):
        patient, reason = next(iter(batch.failures.items()))
        raise InputError(
            f"No patient of the {harmonisation.input} '{min(unscored_centres)}' could be scored; "
            f"{patient}: {reason}"
        )
    return harmonisation.fit_new_centres(data.raw[:, feature_indices], centre_names)


def _rescore_batch(model: Model, batch: BatchResult[Prediction]) -> BatchResult[Prediction]:
    """Score the input values in `batch` again, now that their centre is fitted."""
    predictions, errors = {}, dict(batch.failures)
    for patient, previous in batch.results.items():
        try:
            prediction = predict(model, np.array(previous.raw))
            predictions[patient] = replace(prediction, volume=previous.volume)
        except InputError as error:
            errors[patient] = str(error)
    require_cohort_in_range(model, list(predictions.values()), errors.values())
    return BatchResult(predictions, errors)
