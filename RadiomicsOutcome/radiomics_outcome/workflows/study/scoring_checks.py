"""Checks that a frozen model could score an external cohort well enough to be evaluated on it."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from ...core.arrays import BoolArray, FloatArray
from ...core.errors import InputError, format_count, format_list
from ...features.labels import format_input_label
from ...model.model import Model

_MAX_UNSCORED_FRACTION = 0.25
# An input that is out of range or missing in more patients is probably the wrong column or unit.
_MAX_AFFECTED_FRACTION = 0.9


def check_unscored_patients(ids: Sequence[str], failures: Mapping[str, str]) -> list[str]:
    """Return a note on the patients among `ids` who have no score, if there are any.

    Raises:
        InputError: So many have none that the others would be a biased sample.
    """
    reason_counts = Counter(failures[patient] for patient in ids if patient in failures)
    unscored_count = reason_counts.total()
    if unscored_count > _MAX_UNSCORED_FRACTION * len(ids):
        raise InputError(
            f"{unscored_count} of {len(ids)} patients cannot be scored, and the rest would be a "
            "biased sample; correct the cause, or remove them from the table. "
            f"{reason_counts.most_common(1)[0][0]}"
        )
    if not unscored_count:
        return []
    return [
        f"The model gave no score to {unscored_count} of {len(ids)} patients. All figures "
        "exclude them, and apply only to patients whom the model can score."
    ]


def check_input_ranges(model: Model, raw: FloatArray) -> list[str]:
    """Return notes on the inputs that are outside the training range, and on those that are missing.

    Args:
        model: A model that is no ensemble.
        raw: Its input values, with a row for each patient.

    Raises:
        InputError: A clinical input or a volume is out of range in nearly all patients, or a
            clinical input that may not be omitted is missing in nearly all.
    """
    columns = model.encoder.columns.astype(int)
    values = model.harmonise_inputs(raw)[:, columns]
    is_omitted = np.zeros(raw.shape, bool)
    for index, source in enumerate(model.inputs):
        if source.may_be_omitted:
            is_omitted[:, index] = list(map(source.is_omitted, raw[:, index]))
    clinical_names = {source.name for source in model.inputs if source.clinical}
    # Another scanner can move a texture feature that far, but not an age or a volume.
    volume_names = {term.input for term in model.terms if term.input.endswith("Volume")}
    return [
        *_check_affected_values(
            model,
            model.encoder.is_out_of_range(values),
            clinical_names | volume_names,
            predicate="lie outside the training range of",
            heading="Outside the training range",
        ),
        *_check_affected_values(
            model,
            np.isnan(values) & ~is_omitted[:, columns],
            clinical_names,
            predicate="lack",
            heading="Missing, and imputed with the training median",
        ),
        *_check_affected_values(
            model,
            is_omitted[:, columns],
            set(),
            predicate="lack",
            heading="Unknown, and averaged over its values",
        ),
    ]


def _check_affected_values(
    model: Model, is_affected: BoolArray, strict_names: set[str], predicate: str, heading: str
) -> list[str]:
    """`is_affected` is by patient and term. Only the inputs `strict_names` can raise an error."""
    fractions = {
        term.input: fraction
        for term, fraction in zip(model.terms, is_affected.mean(axis=0))
        if fraction
    }
    if not fractions:
        return []
    for name, fraction in fractions.items():
        if fraction > _MAX_AFFECTED_FRACTION and name in strict_names:
            raise InputError(
                f"{fraction:.0%} of these patients {predicate} {name}, so the model cannot be "
                "tested on them; check that column, and its unit."
            )
    names = sorted(fractions, key=lambda name: -fractions[name])
    details = format_list((f"{format_input_label(n)} ({fractions[n]:.0%})" for n in names), 3)
    patients = format_count(int(is_affected.any(axis=1).sum()), "patient")
    return [f"{heading}, in {patients}: {details}."]
