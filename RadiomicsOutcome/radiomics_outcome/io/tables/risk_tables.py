"""The columns of `risk.csv`."""

from collections.abc import Mapping
from itertools import chain
from math import nan

from ...model.model import Model
from ...model.prediction import Prediction


def build_risk_table(
    model: Model, predictions: Mapping[str, Prediction]
) -> tuple[list[str], list[list[str | float]]]:
    """Return the header, and a row for each patient id in `predictions`.

    A model with no reference cohort gives an empty group and a percentile of NaN. Only a model
    with confidence intervals has their columns, which are NaN for a patient who gets none.
    """
    interval_names = {
        horizon: [name.replace("event_probability", bound) for bound in ("ci_low", "ci_high")]
        for horizon, name in zip(model.horizons, model.probability_names)
        if model.intervals
    }
    header = ["id", "score", "group", "percentile", *model.probability_names]
    header += [*chain(*interval_names.values()), "warnings"]
    rows: list[list[str | float]] = [
        [
            patient_id,
            prediction.score,
            prediction.group or "",
            nan if prediction.percentile is None else prediction.percentile,
            *prediction.probabilities.values(),
            *chain(*(prediction.intervals.get(horizon, (nan, nan)) for horizon in interval_names)),
            " ".join(prediction.warnings),
        ]
        for patient_id, prediction in predictions.items()
    ]
    return header, rows
