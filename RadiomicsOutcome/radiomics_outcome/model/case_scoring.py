"""Scoring a case: extracting a model's features, and refusing inputs unlike its training data."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace

import numpy as np

from ..core.errors import InputError, format_list, format_suggestion
from ..core.image_names import split_region_key
from ..core.parameters import format_parameter
from ..core.region_definitions import list_required_regions
from ..features.catalogue import FeatureColumn
from ..features.deltas import list_measured_columns
from ..features.extraction import ExtractionResult, extract_case_features
from ..features.protocol import Protocol
from ..imaging.case import Case
from .model import NETWORK, Model
from .prediction import Prediction, predict, predict_ensemble


def attach_protocol(model: Model, protocol: Protocol | None) -> Model:
    """Give a protocol to a model that was trained on a table without one, so that it scores images.

    Args:
        model: The model. Each member of an ensemble is treated alike.
        protocol: None leaves the model unchanged.

    Raises:
        InputError: `protocol` lacks a feature of the model, or contradicts its recorded protocol.
    """
    if protocol is None:
        return model
    if model.members:
        members = [m if m.protocol else attach_protocol(m, protocol) for m in model.members]
        return model.model_copy(update={"members": members, "protocol": model.protocol or protocol})
    if model.protocol:
        require_same_features(model, protocol)
        return model
    for column in model.features.values():
        protocol.find_part(column)
    return model.model_copy(update={"protocol": protocol})


def require_same_features(model: Model, other: Protocol) -> None:
    """Raise `InputError` unless `other` defines each feature as the model's protocol does."""
    assert model.protocol
    region_names = [column.region or "" for column in model.features.values()]
    for name in list_required_regions(region_names, model.protocol.region_definitions):
        expected_text = model.protocol.derived_regions.get(name)
        if expected_text and other.derived_regions.get(name) != expected_text:
            raise InputError(
                f"The model's {name} is the {expected_text}, and that of these features is "
                f"{other.derived_regions.get(name, 'a mask')}; score the images instead, so that "
                "the model derives it."
            )
    columns = {(c.image, c.region, c.filter, c.family, c.tag): c for c in model.features.values()}
    for column in columns.values():
        expected = model.protocol.find_part(column).get_definition(column)
        actual = other.find_part(column).get_definition(column)
        if differing_keys := [key for key in expected if expected[key] != actual.get(key)]:
            key = differing_keys[0]
            raise InputError(
                f"These features come from another protocol ({other.name}, with {key} "
                f"{actual.get(key)}) than the model's ({model.protocol.name}, with "
                f"{expected[key]}); score the images instead, so that the model's protocol is used."
            )


def get_protocol(model: Model) -> Protocol:
    """Return the model's protocol, or raise `InputError` if none was recorded."""
    if model.protocol is None:
        raise InputError(
            f"The model {model.name} was trained on a table with no recorded protocol, so it scores "
            "tables only; supply the parameter file that made that table with "
            f"{format_parameter('protocol')}."
        )
    return model.protocol


def resolve_feature_columns(
    model: Model, roles: Collection[str], regions: Collection[str]
) -> dict[str, FeatureColumn]:
    """Return the model's features by input name, each with its image and region filled in.

    Args:
        model: The model.
        roles: The names of the case's images.
        regions: The names of the case's regions.

    Raises:
        InputError: A feature name has no image and region, and the case has several to choose from.
    """
    columns = {}
    for name, column in model.features.items():
        if column.image is None:
            protocol_part = get_protocol(model).find_part(column)
            images = [protocol_part.image] if protocol_part.image else list(roles)
            region_names = protocol_part.regions or list(
                dict.fromkeys(split_region_key(key)[0] for key in regions)
            )
            if len(images) != 1 or len(region_names) != 1:
                raise InputError(
                    f"The model {model.name} does not say which image and region it was trained "
                    "on; give exactly one of each."
                )
            column = column._replace(image=images[0], region=region_names[0])
        columns[name] = column
    return columns


def extract_model_features(
    model: Model, case: Case, engine: str = "builtin", threaded: bool = True
) -> ExtractionResult:
    """Extract only the model's features, and check the case's units, region kinds and slice counts.

    Args:
        model: A model with a protocol.
        case: The patient.
        engine: The name of the feature engine.
        threaded: Whether extraction may use several threads.
    """
    if not (columns := resolve_feature_columns(model, case.images, case.regions).values()):
        return ExtractionResult()
    measured_columns = list_measured_columns(columns)
    require_suv_units(get_protocol(model), case, measured_columns)
    for role, name in {(column.image or "", column.region or "") for column in measured_columns}:
        if case.find_region_key(name, role):
            region = case.get_region(name, role)
            require_region_kind(model, name, region.kind if region else None)
        # The kind of a derived region's source is known only if the training cohort measured it.
        for source_name in list_required_regions([name], case.derived_regions)[:-1]:
            if source_name in model.region_kinds and (region := case.get_region(source_name, role)):
                require_region_kind(model, source_name, region.kind)
    extraction = extract_case_features(case, get_protocol(model), columns, engine, threaded)
    for region_key, diagnostics in extraction.regions.items():
        # An image network accepts a node on a single slice.
        if not model.network or region_key.endswith(".GTVp"):
            require_3d_region(model, region_key, diagnostics.on_one_slice)
    return extraction


def score_case(
    model: Model, load_case: Callable[[Model], Case], engine: str, threaded: bool = True
) -> tuple[Prediction, ExtractionResult]:
    """Predict one patient's risk from their images and clinical values.

    Args:
        model: The model.
        load_case: Loads the patient for a model. A protocol also says how files are read, so it
            is called for each member of an ensemble.
        engine: The name of the feature engine.
        threaded: Whether extraction may use several threads.

    Returns:
        The prediction, and the features that it was made from.
    """
    if model.members:
        results = [score_case(member, load_case, engine, threaded) for member in model.members]
        merged = ExtractionResult()
        for _, extraction in results:
            merged.values.update(extraction.values)
            merged.reasons.update(extraction.reasons)
            merged.regions.update(extraction.regions)
        return predict_ensemble(model, [prediction for prediction, _ in results]), merged
    case = load_case(model)
    columns = resolve_feature_columns(model, case.images, case.regions)
    values = _parse_entered_values(model, case.clinical_values)
    extraction = extract_model_features(model, case, engine, threaded)
    warnings = extraction.warnings
    if network := model.network:
        values[NETWORK] = network(case)
        warnings += network.crop.collect_warnings(case)
    reasons = {}
    for name, column in columns.items():
        values[name] = extraction.values[column.full_name]
        if column.full_name in extraction.reasons:
            reasons[name] = extraction.reasons[column.full_name]
    raw = np.array([values[model_input.name] for model_input in model.inputs])
    prediction = predict(model, raw, reasons, warnings)
    region_keys = sorted(extraction.regions, key=lambda key: not key.endswith(".GTVp"))
    volume = extraction.regions[region_keys[0]].millilitres if region_keys else None
    return replace(prediction, volume=volume), extraction


def require_region_kind(model: Model, name: str, kind: str | None) -> None:
    """Raise `InputError` unless the model was trained on this kind of region.

    Args:
        model: The model.
        name: The region's name.
        kind: Such as `contour` or `box`; None if the patient does not have the region.
    """
    if kind is None:
        if name not in model.optional_regions:
            raise InputError(
                f"The model {model.name} needs {name}: every training patient had one."
            )
        return
    training_kinds = model.region_kinds.get(name, ["contour"])
    if kind not in training_kinds:
        raise InputError(
            f"The model {model.name} was trained on a {' or '.join(training_kinds)} for {name}, and this "
            f"is a {kind}; draw a {training_kinds[0]}, or choose a model for a {kind}."
        )


def require_3d_region(model: Model, region_key: str, on_one_slice: bool) -> None:
    """Raise `InputError` if the region `region_key`, such as `CT.GTVp`, must be 3D and is not."""
    is_2d_model = any(column.family == "shape2D" for column in model.features.values())
    is_2d_model |= {column.name for column in model.features.values()} == {"LongAxisDiameter"}
    if model.protocol:
        is_2d_model |= all(part.fills_undefined_values for part in model.protocol.parts)
    if on_one_slice and not (is_2d_model or region_key in model.one_slice_regions):
        role, name = region_key.split(".")
        raise InputError(
            f"{name} lies on one slice of {role}, and the model {model.name} needs it in 3D; "
            "draw it on every slice that it reaches."
        )


def require_known_values(model: Model, names: Iterable[str]) -> None:
    """Raise `InputError` if one of `names` is not a clinical input of the model."""
    input_names = [model_input.name for model_input in model.entered_inputs]
    for name in names:
        if name not in input_names:
            remedy = (
                format_suggestion(name, input_names)
                if input_names
                else "it takes none, so leave it out."
            )
            raise InputError(f"The model {model.name} has no clinical input '{name}'; {remedy}")


def _parse_entered_values(model: Model, texts: Mapping[str, str]) -> dict[str, float]:
    inputs = model.entered_inputs
    texts = {source.name: "" for source in inputs if source.may_be_omitted} | dict(texts)
    if missing_names := [
        model_input.name for model_input in inputs if model_input.name not in texts
    ]:
        raise InputError(
            f"The model {model.name} needs a value for {format_list(missing_names)}; enter it."
        )
    return {
        model_input.name: model_input.parse_value(texts[model_input.name].strip())
        for model_input in inputs
    }


def require_suv_units(protocol: Protocol, case: Case, columns: Iterable[FeatureColumn]) -> None:
    """Raise `InputError` if one of `columns` needs SUV and its image's unit is unknown."""
    for role, column in {column.image or "": column for column in columns}.items():
        needs_suv = protocol.find_part(column).unit == "SUV"
        if needs_suv and role in case.images and case.images[role].unit == "unknown":
            raise InputError(
                f"The model needs SUV, and the unit of the {role} image is not known; "
                "convert it to SUV, or state that it already is."
            )
