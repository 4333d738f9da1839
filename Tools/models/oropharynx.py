"""The oropharynx cancer survival model."""

from pathlib import Path

from radiomics_outcome.features.protocol import Protocol
from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.files import write_files
from radiomics_outcome.io.tables.table_files import format_csv, read_table
from radiomics_outcome.model.model import Model
from radiomics_outcome.workflows.prediction.scoring import predict_tables
from radiomics_outcome.workflows.study import validate
from radiomics_outcome.workflows.study.tables import StudyTables, read_study_tables

from .common import (
    PRIMARY_VOLUME,
    SURVIVAL_COLUMNS,
    VOLUME_FEATURE,
    Definition,
    train_from_definition,
)

# Each clinical table's names for the site, HPV, age, days and death.
_COLUMNS = {
    "oropharynx": [
        *("Ds.Site", "HPV_p16_status", "Age.at.diagnosis"),
        *("Time.interval.from.the.date.of.diagnosis.to.the.date.of.last.FU...days.", "Status"),
    ],
    "hn1": [
        *("index_tumour_location", "overall_hpv_p16_status", "age_at_diagnosis"),
        *("overall_survival_in_days", "event_overall_survival"),
    ],
}


def _build_tables(directory: Path, cache_directory: Path, protocol: Protocol) -> StudyTables:
    features, clinical = (read_table(directory / f"{n}.csv") for n in ("features", "clinical"))
    volumes = dict(zip(features.ids, features.get_cells(VOLUME_FEATURE)))
    rows = []
    for patient, site, hpv, age, days, death in zip(
        clinical.ids, *map(clinical.get_cells, _COLUMNS[directory.name])
    ):
        if site.lower() == "oropharynx":
            status = next(
                (s for s in ("positive", "negative") if hpv.lower().startswith(s)), "unknown"
            )
            rows.append(
                [patient, volumes[patient], status, age, days, str(int(death in ("1", "Dead")))]
            )
    path = cache_directory / f"{directory.name}.csv"
    write_files({path: format_csv(["id", PRIMARY_VOLUME, "HPV", "age", "days", "died"], rows)})
    return read_study_tables(path, None, None, protocol)


def train_model(definition: Definition, data_directory: Path, cache_directory: Path) -> Model:
    """Train on the oropharynx table, and append the external validation on HN1."""
    protocol = load_protocol([definition.protocol])
    training, test = (
        _build_tables(data_directory / "tables" / cohort, cache_directory, protocol)
        for cohort in _COLUMNS
    )
    model = train_from_definition(
        definition, training, SURVIVAL_COLUMNS, inputs=["HPV", "age"], units={"age": "years"}
    ).model
    external = validate.validate_on_tables(
        model, predict_tables(model, test), test, validate.ValidationConfig(SURVIVAL_COLUMNS)
    )
    return validate.append_validation(model, external.validation, "HN1")
