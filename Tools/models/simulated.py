"""The model of simulated head and neck patients."""

from dataclasses import replace
from pathlib import Path

from radiomics_outcome.model.model import Model
from radiomics_outcome.workflows import demo

from .common import Definition, extract_tables, train_from_definition

_PATIENT_COUNT = 200


def train_model(definition: Definition, data_directory: Path, cache_directory: Path) -> Model:
    """Simulate the patients, and train on them. No real data is read."""
    cohort_path = cache_directory / "cohort.csv"
    demo.write_cohort(cohort_path, range(1, _PATIENT_COUNT + 1))
    tables = extract_tables(cohort_path, definition.protocol, cache_directory)
    definition = replace(definition, card=demo.CARD.model_dump() | definition.card)
    return train_from_definition(definition, tables, demo.OUTCOME).model
