"""The table of each patient's predictions, which a study writes apart from its report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import nan
from typing import Any

import numpy as np

from .evaluation import FoldPrediction, tabulate_predictions


@dataclass(frozen=True, eq=False)
class NamedPredictions:
    """The out-of-fold predictions of a recipe, or the external ones of a frozen model.

    Attributes:
        name: The recipe's or the model's name.
        folds: The folds of one repeat after another.
        horizons: The horizon of each probability, by column name; None for a binary outcome.
    """

    name: str
    folds: Sequence[FoldPrediction]
    horizons: Mapping[str, float | None]


def build_prediction_table(
    patient_ids: Sequence[str], predictions: Sequence[NamedPredictions]
) -> dict[str, list[Any]]:
    """Return the columns `id`, `recipe`, `repeat`, `fold`, `score` and the probabilities.

    There is a row for each recipe, repeat and patient, in that order. A probability is NaN if the
    recipe has no such horizon, or if the follow-up of the fold's training rows does not reach it.
    """
    probability_names = [*dict.fromkeys(name for item in predictions for name in item.horizons)]
    names = ["id", "recipe", "repeat", "fold", "score", *probability_names]
    table: dict[str, list[Any]] = {name: [] for name in names}
    for item in predictions:
        columns = tabulate_predictions(patient_ids, item.folds)
        row_count = len(columns["id"])
        columns["recipe"] = [item.name] * row_count
        row_indices = np.concatenate([fold.indices for fold in item.folds])
        order = np.lexsort((row_indices, np.arange(row_count) // len(patient_ids)))
        for name, horizon in item.horizons.items():
            probabilities = [
                fold.compute_probabilities(horizon)
                if horizon is None or fold.supports_horizon(horizon)
                else np.full(len(fold.indices), nan)
                for fold in item.folds
            ]
            columns[name] = np.concatenate(probabilities)[order].tolist()
        for name in names:
            table[name] += columns.get(name) or [nan] * row_count
    return table
