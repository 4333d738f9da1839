"""Converts results to the reply types of `ipc`."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from math import isnan
from typing import cast

from ..core.cells import is_missing, parse_number
from ..core.region_definitions import list_required_regions
from ..features.column_names import is_feature_name
from ..features.deltas import list_measured_columns
from ..features.extraction import ExtractionResult
from ..features.protocol import Protocol
from ..features.region_diagnostics import RegionDiagnostics
from ..imaging.image import Image
from ..imaging.regions import Region
from ..io.tables.event_coding import find_default_event_value
from ..ipc.replies import (
    FeaturesReply,
    ImportedPatientReply,
    KaplanMeierReply,
    ModelSummary,
    ProtocolSummary,
    RegionSummary,
    RiskReply,
    SerialisedOutline,
    SerialisedPlot,
    SerialisedRiskCard,
    SerialisedScan,
    ValidationSummary,
)
from ..ipc.study_replies import ColumnSummary, RecipeSummary, TablesSummary
from ..metrics.outcome import normalise_status
from ..model.contour_sensitivity import PERTURBATIONS
from ..model.estimator_registry import AUTO
from ..model.model import Model
from ..model.model_order import format_group_heading
from ..model.prediction import Prediction, compute_contributions
from ..model.recipe import Recipe
from ..model.risk_groups import is_borderline
from ..model.validation import Validation
from ..reporting.formatting import build_card_sections
from ..reporting.model_card import build_calibration_plot
from ..reporting.plots import Plot, build_reference_plot
from ..reporting.risk_card import RiskCard, build_risk_card
from ..workflows.discovery.patient_import import ImportedPatient
from ..workflows.study.columns import has_image_columns
from ..workflows.study.tables import StudyTables

# A column with more distinct values is not offered as an outcome or a grouping.
_MAX_LEVEL_COUNT = 10
_NON_CLINICAL_PREFIXES = ("image:", "region:", "registration:", "diagnostics_")


def serialise_features(extraction: ExtractionResult) -> FeaturesReply:
    """Convert a patient's features, with None in place of NaN."""
    return {
        "features": {
            name: None if isnan(value) else value for name, value in extraction.values.items()
        },
        "undefined": extraction.reasons,
        "warnings": extraction.warnings,
        "regions": {
            region_key: _summarise_region(diagnostics)
            for region_key, diagnostics in extraction.regions.items()
        },
    }


def serialise_risk(model: Model, prediction: Prediction, extraction: ExtractionResult) -> RiskReply:
    """Convert the `prediction` of `model`, and the `extraction` that it was computed from."""
    features = serialise_features(extraction)
    return {
        "features": features["features"],
        "undefined": features["undefined"],
        "warnings": prediction.warnings,
        "regions": features["regions"],
        "model": model.name,
        "score": prediction.score,
        "group": prediction.group,
        "borderline": is_borderline(model, prediction.score),
        "percentile": prediction.percentile,
        "probabilities": dict(zip(model.probability_names, prediction.probabilities.values())),
        "intervals": {
            name: list(interval)
            for name, interval in zip(model.probability_names, prediction.intervals.values())
        },
        "contributions": compute_contributions(model, prediction),
        "card": _serialise_risk_card(build_risk_card(model, prediction)),
        "plot": serialise_plot(build_reference_plot(model, None, prediction)),
    }


def serialise_plot(plot: Plot | None) -> SerialisedPlot | None:
    """Convert a plot without copying its coordinates."""
    if plot is None:
        return None
    return {
        "title": plot.title,
        "x_label": plot.x_label,
        "y_label": plot.y_label,
        "x_max": plot.x_max,
        "y_max": plot.y_max,
        "series": [
            {
                "label": series.label,
                "style": series.style,
                "colour": series.colour,
                "x": series.x,
                "y": series.y,
                "emphasised": series.emphasised,
            }
            for series in plot.series
        ],
        "ticks": plot.ticks,
        "at_risk": plot.at_risk,
        "free_corner": plot.free_corner,
        "group_labels": plot.group_labels,
    }


def serialise_curves(model: Model, validation: Validation) -> KaplanMeierReply:
    """Convert the Kaplan-Meier curves of one `validation` of `model`."""
    return {
        "external": validation.external,
        "overlap_checked": validation.overlap_checked,
        "method": validation.method,
        "curves": [
            {
                "group": curve.group,
                "patients": curve.patients,
                "events": curve.events,
                "times": curve.times,
                "survival": curve.survival,
                "low": curve.low,
                "high": curve.high,
                "at_risk": curve.at_risk,
                "censored": curve.censored,
            }
            for curve in validation.curves
        ],
        "p_value": validation.p_value,
        "p_method": validation.p_method,
        "competing": validation.competing,
        "time_unit": validation.time_unit or model.time_unit,
    }


def serialise_outline(region: Region) -> SerialisedOutline:
    """Convert a region's mask and geometry."""
    return {"mask": region.mask, "affine": region.grid.affine}


def serialise_scan(image: Image) -> SerialisedScan:
    """Convert an image without its frame of reference, which a registration in Slicer would void."""
    record = asdict(image.metadata)
    del record["frame_of_reference"]
    return {
        "voxels": image.voxels,
        "affine": image.grid.affine,
        "unit": image.unit,
        "record": record,
    }


def serialise_imported_patient(patient: ImportedPatient) -> ImportedPatientReply:
    """Convert a patient's candidate images and structures. Structures' notes become warnings."""
    structure_warnings = [
        f"{structure.name}: {note}"
        for structure in patient.structures
        for note in structure.region.notes
    ]
    return {
        "images": [
            {
                "role": candidate.role,
                "is_selected": candidate.is_selected,
                "label": candidate.label,
                "dicom_source": candidate.dicom_source,
                "volume": serialise_scan(candidate.image),
            }
            for candidate in patient.images
        ],
        "structures": [
            {
                "name": structure.name,
                "region": structure.region_name,
                "is_box": structure.region.kind == "box",
                "outline": serialise_outline(structure.region),
            }
            for structure in patient.structures
        ],
        "no_nodes": patient.no_nodes,
        "warnings": patient.warnings + structure_warnings,
    }


def summarise_protocol(protocol: Protocol) -> ProtocolSummary:
    """List the images, units and reference regions that `protocol` needs."""
    return {
        "name": protocol.name,
        "description": protocol.description,
        "images": list(
            dict.fromkeys(
                role
                for part in protocol.parts
                if part.image
                for role in protocol.select_images(part, ())
            )
        ),
        "units": {part.image: part.unit for part in protocol.parts if part.unit},
        "references": [name for part in protocol.parts if (name := part.setting.normalize_region)],
    }


def summarise_model(model: Model) -> ModelSummary:
    """List the card, the inputs and the validations of `model`."""
    input_ranges = {
        term.input: [term.low, term.high]
        for member in (*model.members, model)
        for term in member.terms
        if term.low is not None and term.high is not None and term.level is None
    } | {
        source.name: [bounds.low, bounds.high]
        for source in model.entered_inputs
        if (bounds := source.valid_range)
    }
    columns = list_measured_columns(model.features.values())
    measured_names = {column.region for column in columns if column.region}
    # The user draws what a derived region is made of, and the model derives it.
    definitions = model.protocol.region_definitions if model.protocol else {}
    required_names = list_required_regions(measured_names, definitions)
    region_names = sorted(set(required_names) - definitions.keys(), reverse=True)
    return {
        "name": model.name,
        "title": model.title,
        "site": model.card.site,
        "question": model.card.question,
        "group_heading": format_group_heading(model),
        "simulated": model.card.simulated,
        "card": build_card_sections(model),
        "protocol": summarise_protocol(model.protocol) if model.protocol else None,
        "images": sorted({column.image for column in columns if column.image}),
        "regions": {name: model.region_kinds.get(name, ["contour"]) for name in region_names},
        "optional_regions": [
            name
            for name in region_names
            if name not in measured_names or _is_region_optional(model, name)
        ],
        "takes_images": bool(columns or model.network_models),
        "features": list(model.features),
        "clinical_inputs": [
            {
                "name": model_input.name,
                "label": model_input.label or model_input.name,
                "unit": model_input.unit,
                "levels": model_input.levels,
                "optional": model_input.optional,
                "range": input_ranges.get(model_input.name),
            }
            for model_input in model.entered_inputs
        ],
        "has_times": model.recipe.is_survival,
        "takes_times": model.takes_times,
        "competing": model.competing,
        "harmonised": model.harmonisation is not None,
        "plot": serialise_plot(build_reference_plot(model, None, None)),
        "calibration_plot": serialise_plot(build_calibration_plot(model)),
        "cut_off": model.cut_off,
        "validations": [
            cast(ValidationSummary, validation.model_dump(exclude={"curves", "histogram"}))
            for validation in model.validations
        ],
        "contour_changes": list(PERTURBATIONS) if columns and not model.network_models else [],
        "explainable": model.explainable_model is not None,
    }


def _is_region_optional(model: Model, name: str) -> bool:
    if model.members:
        members = [member for member in model.members if name in member.region_kinds]
        return all(_is_region_optional(member, name) for member in members)
    return name in model.optional_regions


def summarise_recipe(recipe: Recipe) -> RecipeSummary:
    """List the properties of `recipe` that the Study tab depends on."""
    return {
        "label": ": ".join(filter(None, [recipe.name, recipe.description])),
        "use": recipe.use,
        "has_times": recipe.is_survival,
        "adapts_to_outcome": recipe.learner == AUTO,
        "takes_images": recipe.crop is not None,
        "ranks_stability": recipe.has_stability_step,
    }


def summarise_tables(tables: StudyTables) -> TablesSummary:
    """Count the patients of `tables`, and the values of each clinical column."""
    columns = {
        name: _summarise_column(name, table.normalise_decimal_marks(name))
        for table in filter(None, (tables.clinical, tables.features))
        for name in table.columns
        if not (is_feature_name(name) or name.startswith(_NON_CLINICAL_PREFIXES))
    }
    return {
        "patient_count": len(tables.ids),
        "id_column": tables.features.id_column,
        "features": list(filter(is_feature_name, tables.features.columns)),
        "warnings": tables.warnings,
        "is_cohort": has_image_columns(tables.features),
        "excluded_counts": Counter(tables.exclusions.values()),
        "columns": columns,
    }


def _summarise_column(name: str, cells: Iterable[str]) -> ColumnSummary:
    counts = Counter(normalise_status(cell) for cell in cells if not is_missing(cell))
    return {
        "is_numeric": any(parse_number(value) is not None for value in counts),
        "values": dict(sorted(counts.items())) if len(counts) <= _MAX_LEVEL_COUNT else {},
        "default_event_value": find_default_event_value(name, counts),
    }


def _summarise_region(diagnostics: RegionDiagnostics) -> RegionSummary:
    return {
        "kind": diagnostics.kind,
        "voxels": diagnostics.voxels,
        "millilitres": diagnostics.millilitres,
        "on_one_slice": diagnostics.on_one_slice,
        "fraction_outside": diagnostics.fraction_outside,
        "non_finite_voxels": diagnostics.non_finite_voxels,
        "warnings": list(diagnostics.warnings),
        "grey_levels": diagnostics.grey_levels,
        "scanner": diagnostics.scanner,
        "voxel_mm": diagnostics.voxel_mm,
        "conversion": diagnostics.conversion,
        "method": diagnostics.method,
        "speck_voxels": diagnostics.speck_voxels,
    }


def _serialise_risk_card(card: RiskCard) -> SerialisedRiskCard:
    unstable_group = card.unstable_group
    return {
        "model": card.model,
        "headline": card.headline,
        "group": {"label": card.group.label, "colour": card.group.colour},
        "unstable_group": {"label": unstable_group.label, "colour": unstable_group.colour},
        "standing": card.standing,
        "score": card.score,
        "probabilities": card.probabilities,
        "intervals": card.intervals,
        "headline_interval": card.headline_interval,
        "bars": [
            {
                "label": bar.label,
                "contribution": bar.contribution,
                "length": bar.length,
                "colour": bar.colour,
            }
            for bar in card.bars
        ],
        "warnings": card.warnings,
    }
