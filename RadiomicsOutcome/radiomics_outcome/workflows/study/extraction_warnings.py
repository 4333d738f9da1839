"""The warnings that feature extraction gave for a study's patients, counted by kind."""

from collections.abc import Sequence

from ...features.warning_kinds import UNDEFINED_FEATURES, count_warning_kinds
from ...model.prediction import Prediction
from .columns import has_image_columns
from .tables import StudyTables


def count_extraction_warnings(
    tables: StudyTables, predictions: Sequence[Prediction] = ()
) -> dict[str, int] | None:
    """Count the patients with each kind of warning.

    Args:
        tables: The analysed patients.
        predictions: Their predictions, which hold the warnings if the tables list images.

    Returns:
        None for a feature table without notes.
    """
    if notes := [tables.patient_notes[key] for key in tables.ids if key in tables.patient_notes]:
        return count_warning_kinds(
            [
                *(warning for region in patient.regions.values() for warning in region.warnings),
                *([UNDEFINED_FEATURES] if patient.undefined else []),
            ]
            for patient in notes
        )
    if predictions and has_image_columns(tables.features):
        return count_warning_kinds((row.warnings for row in predictions), includes_other=False)
    return None
