"""Reading a built-in model's definition, and training it with the package's own workflow."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radiomics_outcome.io.artifacts.presets import read_mapping
from radiomics_outcome.io.files import write_files
from radiomics_outcome.metrics.outcome import OutcomeColumns
from radiomics_outcome.model.model import ModelCard
from radiomics_outcome.model.recipe import Recipe
from radiomics_outcome.reporting.study_result import StudyResult
from radiomics_outcome.workflows.execution.patient_source import PatientSource
from radiomics_outcome.workflows.execution.runner import ExecutionOptions
from radiomics_outcome.workflows.extraction.features import run_extraction
from radiomics_outcome.workflows.study import train
from radiomics_outcome.workflows.study.columns import ClinicalColumns
from radiomics_outcome.workflows.study.tables import StudyTables, read_study_tables

SURVIVAL_COLUMNS = OutcomeColumns(time="days", event="died")
VOLUME_FEATURE = "original_shape_VoxelVolume"
PRIMARY_VOLUME = f"CT.GTVp.{VOLUME_FEATURE}"


@dataclass(frozen=True)
class Definition:
    """The content of a model's YAML file in this directory.

    Attributes:
        name: The model's name.
        card: The fields of `ModelCard`. A text may have fields in braces, for measured figures.
        recipe: The recipe.
        protocol: The name of a built-in protocol, or a protocol document.
    """

    name: str
    card: dict[str, Any]
    recipe: Recipe
    protocol: str | dict[str, Any]

    @classmethod
    def from_name(cls, name: str) -> "Definition":
        """Read the definition of the built-in model `name`."""
        document = read_mapping(Path(__file__).with_name(f"{name}.yaml"))
        recipe = Recipe.parse({"name": name} | document["recipe"], name)
        return cls(name, document["card"], recipe, document["protocol"])

    def format_card(self, **figures: object) -> ModelCard:
        """Return the card, with `figures` in the fields of its summary, population and limits."""
        texts = {key: self.card[key].format(**figures) for key in ("summary", "population")}
        limits = [text.format(**figures) for text in self.card["limits"]]
        return ModelCard.parse(self.card | texts | {"limits": limits}, self.name)

    def create_config(self, outcome: OutcomeColumns, **clinical: Any) -> train.TrainingConfig:
        """Return the training configuration; `clinical` holds the fields of `ClinicalColumns`."""
        card = ModelCard.parse(self.card, self.name)
        return train.TrainingConfig(
            self.name, self.recipe, outcome, ClinicalColumns(**clinical), card
        )


def train_from_definition(
    definition: Definition, tables: StudyTables, outcome: OutcomeColumns, **clinical: Any
) -> StudyResult:
    """Train as `radiomics-outcome train` does. See `Definition.create_config` for `clinical`."""
    config = definition.create_config(outcome, **clinical)
    return train.train_on_tables(tables, config, ExecutionOptions().progress)


def extract_tables(
    cohort_path: Path, protocol: str | dict[str, Any], cache_directory: Path
) -> StudyTables:
    """Extract the cohort's features, or reuse those of an earlier run, and join its other columns."""
    if not isinstance(protocol, str):
        protocol_path = cache_directory / "protocol.json"
        write_files({protocol_path: json.dumps(protocol)})
        protocol = str(protocol_path)
    features_path = cache_directory / "features.csv"
    run_extraction(PatientSource(cohort=cohort_path), [protocol], features_path, ExecutionOptions())
    return read_study_tables(features_path, cohort_path, None, None)
