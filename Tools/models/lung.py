"""The two lung cancer survival models."""

import json
from pathlib import Path

import numpy as np

from radiomics_outcome.io.artifacts.presets import load_protocol
from radiomics_outcome.io.files import write_files
from radiomics_outcome.io.tables.table_files import format_csv
from radiomics_outcome.model.model import Model
from radiomics_outcome.workflows.execution.patient_source import PatientSource

from .common import SURVIVAL_COLUMNS, Definition, extract_tables, train_from_definition

_BOX_MARGIN_MM, _BOX_JITTER_MM = 2, 2


def train_contour_model(
    definition: Definition, data_directory: Path, cache_directory: Path
) -> Model:
    """Train on the lung tumours' contours."""
    cohort_path = data_directory / "lung" / "cohort.csv"
    tables = extract_tables(cohort_path, definition.protocol, cache_directory)
    return train_from_definition(definition, tables, SURVIVAL_COLUMNS).model


def train_box_model(definition: Definition, data_directory: Path, cache_directory: Path) -> Model:
    """Train on the lung tumours' bounding boxes, with random margins."""
    rng, protocol, rows = np.random.default_rng(0), load_protocol("ct"), []
    for files in PatientSource(cohort=data_directory / "lung" / "cohort.csv").list_cases():
        case = files.load_case(protocol)
        grid, tumour = case.images["CT"].grid, case.regions["GTVp"]
        if tumour is None or tumour.is_empty:
            continue
        resampled = tumour.resample_to_grid(grid)
        margins = rng.normal(_BOX_MARGIN_MM, _BOX_JITTER_MM, (2, 3)) / grid.spacing
        low = np.maximum(resampled.start - margins[0], 0)
        high = np.minimum(resampled.start + resampled.mask.shape + margins[1], grid.shape)
        box = {
            "type": "ROI",
            "coordinateSystem": "LPS",
            "center": (grid.affine[:3] @ [*((low + high) / 2 - 0.5), 1]).tolist(),
            "orientation": grid.directions.ravel().tolist(),
            "size": ((high - low) * grid.spacing).tolist(),
        }
        write_files({cache_directory / f"{files.id}.mrk.json": json.dumps({"markups": [box]})})
        outcome = [files.values[column] for column in SURVIVAL_COLUMNS.column_names]
        rows.append([files.id, str(files.paths[0].resolve()), f"{files.id}.mrk.json", *outcome])
    header = ["id", "image:CT", "region:GTVp", *SURVIVAL_COLUMNS.column_names]
    write_files({cache_directory / "cohort.csv": format_csv(header, rows)})
    tables = extract_tables(cache_directory / "cohort.csv", definition.protocol, cache_directory)
    return train_from_definition(definition, tables, SURVIVAL_COLUMNS).model
