"""Computes the Patient tab's results for one state of the scene, starting with the risk."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from radiomics_outcome.core.errors import InputError
from radiomics_outcome.core.image_names import get_modality, get_time_point, split_region_key
from radiomics_outcome.ipc.cases import SerialisedCase
from radiomics_outcome.ipc.lesions import SerialisedNodeMeasurement
from radiomics_outcome.ipc.replies import (
    FeaturesReply,
    ModelSummary,
    ProtocolDocument,
    RiskReply,
    SerialisedFeatureMap,
    SerialisedOutline,
    SerialisedPlot,
    StabilityReply,
)
from radiomics_outcome.ipc.requests import (
    DvhRequest,
    ExtractRequest,
    FeatureMapRequest,
    OutlinesRequest,
    PerturbedScoreRequest,
    PredictRequest,
    ProtocolSources,
    StabilityRequest,
)

from .clinical_form import get_clinical_value, list_missing_inputs
from .coroutines import WorkerCoroutine, send_request
from .panel_state import PanelState
from .protocol_versions import pin_version_1


@dataclass
class PatientResults:
    """What the Patient tab shows.

    Attributes:
        compared_risks: Each compared model's prediction, or its error message.
        dvh_plot: The dose-volume histograms, if there is a dose and it is shown.
        outlines: The masks of the rings, by name.
        nodes: The measurements of each GTVn segment's connected components, by segment ID.
        notice: Why there is no risk or there are no features.
        missing_labels: The labels of the selected model's required clinical inputs that are blank.
        stale: Which of `risk`, `compared`, `table` and `nodes` predate the latest edit.
    """

    risk: RiskReply | None = None
    compared_risks: dict[str, RiskReply | str] = field(default_factory=dict)
    features: FeaturesReply | None = None
    dvh_plot: SerialisedPlot | None = None
    outlines: dict[str, SerialisedOutline] = field(default_factory=dict)
    stability: StabilityReply | None = None
    feature_map: SerialisedFeatureMap | None = None
    nodes: dict[str, list[SerialisedNodeMeasurement]] = field(default_factory=dict)
    notice: str = ""
    missing_labels: list[str] = field(default_factory=list)
    stale: set[str] = field(default_factory=set)


def build_predict_request(
    case: SerialisedCase, state: PanelState, model_name: str, model: ModelSummary
) -> PredictRequest:
    """Build a request with only the regions and clinical values that `model` takes.

    A blank clinical value is sent as missing only if the model's input is optional.
    """
    values = {
        clinical_input["name"]: text
        for clinical_input in model["clinical_inputs"]
        if (text := get_clinical_value(state, clinical_input)) or clinical_input["optional"]
    }
    reference_regions = model["protocol"]["references"] if model["protocol"] else []
    required_regions = [*(model["regions"] or ["GTVp"]), *reference_regions]
    regions = {
        name: region
        for name, region in case["regions"].items()
        if split_region_key(name)[0] in required_regions or (region is None and model["regions"])
    }
    # A ring or a union needs the regions that it is built from.
    if any(region and "of" in region for region in regions.values()):
        regions = case["regions"]
    model_case = case | {"regions": regions, "values": values}
    return PredictRequest(model_case, model_name, state.engine)


def get_active_protocols(state: PanelState, roles: Iterable[str]) -> ProtocolSources:
    """Return the edited or selected protocol, or else the built-in one for each of `roles`.

    A built-in protocol gets a delta for each image that is a later time point of another.
    """
    selected_protocol = state.edited_protocol or state.protocol
    roles_by_protocol: dict[str, list[str]] = {}
    for role in roles:
        roles_by_protocol.setdefault((get_modality(role) or role).lower(), []).append(role)
    sources: list[str | ProtocolDocument] = (
        [selected_protocol] if selected_protocol else [*roles_by_protocol]
    )
    if state.protocol_version == 1:
        sources = list(map(pin_version_1, sources))
    if not selected_protocol:
        for index, (name, protocol_roles) in enumerate(roles_by_protocol.items()):
            if deltas := _list_deltas(protocol_roles):
                document = source if isinstance(source := sources[index], dict) else {}
                sources[index] = {"name": name, "extends": name, **document, "delta": deltas}
    return sources


def _list_deltas(roles: Iterable[str]) -> list[dict[str, str]]:
    """Pair each image with the first one whose name differs only in its time point."""
    baselines: dict[str, str] = {}
    deltas = []
    for role in roles:
        time_words = get_time_point(role).split("_")
        stem = "_".join(word for word in re.findall(r"[^\W_]+", role) if word not in time_words)
        baseline = baselines.setdefault(stem.casefold(), role)
        if get_time_point(baseline) != get_time_point(role):
            deltas.append({"baseline": baseline, "followUp": role})
    return deltas


def build_extract_request(
    case: SerialisedCase, state: PanelState, model: ModelSummary | None
) -> ExtractRequest:
    """Build the request for the feature table, with the protocol of the selected `model` if any."""
    protocols = get_active_protocols(state, case["images"])
    model_name = None if _is_clinical_only(model) else state.model or None
    return ExtractRequest(case, protocols, model_name, state.engine)


def _is_clinical_only(model: ModelSummary | None) -> bool:
    return bool(model and not model["takes_images"])


def describe_missing_input(case: SerialisedCase, model: ModelSummary | None = None) -> str:
    """Return what the user must provide before `case` can be measured, or an empty string.

    A `model` of clinical values alone needs no region. It still needs a scan, because replacing
    the scan is what clears one patient's values for the next.
    """
    if not case["images"]:
        return "Load a scan and choose it under Images."
    if not (any(case["regions"].values()) or _is_clinical_only(model)):
        return "Draw GTVp with a box, a click or the brush, or choose a segment under Regions."
    return ""


def assess_patient(
    case: SerialisedCase,
    state: PanelState,
    models: Mapping[str, ModelSummary],
    results: PatientResults,
    node_measurement: WorkerCoroutine[dict[str, list[SerialisedNodeMeasurement]]],
) -> WorkerCoroutine[None]:
    """Compute the risk, compared risks, DVH, features, nodes, feature map and stability, in order.

    Args:
        case: The patient.
        state: The panel's settings.
        models: The summaries of at least the selected and compared models.
        results: Updated in place. Each old value stays until it is replaced, to avoid flicker.
        node_measurement: Measures the lymph nodes.
    """
    predict_request = None
    if state.model:
        predict_request = build_predict_request(case, state, state.model, models[state.model])
        try:
            results.risk = yield from send_request(predict_request)
            results.notice = ""
        except InputError as error:
            results.risk = None
            results.notice = str(error)
        results.stability = None
        missing_inputs = list_missing_inputs(state, models[state.model])
        results.missing_labels = [clinical_input["label"] for clinical_input in missing_inputs]
    else:
        results.notice = ""
    results.stale.discard("risk")

    for model_name in state.compared:
        request = build_predict_request(case, state, model_name, models[model_name])
        try:
            results.compared_risks[model_name] = yield from send_request(request)
        except InputError as error:
            results.compared_risks[model_name] = str(error)
    results.stale.discard("compared")

    if not any(case["regions"].values()):
        results.features, results.outlines, results.nodes = None, {}, {}
        results.dvh_plot = None
        results.stale.clear()
        return
    extract_request = build_extract_request(case, state, models.get(state.model))
    if state.show_dose and "DOSE" in map(get_modality, case["images"]):
        yield from _update_dvh(extract_request, results)
    yield from _update_features(extract_request, results)
    # The risk or the features report whatever makes the nodes unmeasurable.
    with suppress(InputError):
        results.nodes = yield from node_measurement
        results.stale.discard("nodes")
    if state.feature_map and results.features:
        yield from _update_feature_map(extract_request, state.feature_map, results)

    if predict_request and results.risk and (names := models[state.model]["contour_changes"]):
        results.stability = yield from _assess_stability(
            predict_request, results.risk["score"], names
        )


def _update_dvh(extraction: ExtractRequest, results: PatientResults) -> WorkerCoroutine[None]:
    try:
        results.dvh_plot = yield from send_request(DvhRequest(extraction))
    except InputError as error:
        results.dvh_plot = None
        results.notice = results.notice or str(error)


def _update_features(request: ExtractRequest, results: PatientResults) -> WorkerCoroutine[None]:
    ring_names = [
        name
        for name, region in request.case["regions"].items()
        if region and ("ring_mm" in region or "rim_mm" in region)
    ]
    try:
        results.features = yield from send_request(request)
        results.stale.discard("table")
        if ring_names:
            results.outlines = yield from send_request(OutlinesRequest(request.case, ring_names))
        else:
            results.outlines = {}
    except InputError as error:
        results.features = None
        results.outlines = {}
        results.notice = results.notice or str(error)
        results.stale.discard("table")


def _update_feature_map(
    extraction: ExtractRequest, feature: str, results: PatientResults
) -> WorkerCoroutine[None]:
    request = FeatureMapRequest(extraction.case, feature, extraction.protocol, extraction.model)
    try:
        results.feature_map = yield from send_request(request)
    except InputError as error:
        results.notice = results.notice or str(error)


def _assess_stability(
    prediction: PredictRequest, score: float, perturbations: Iterable[str]
) -> WorkerCoroutine[StabilityReply]:
    """Send one request for each perturbation, so that a new edit can interrupt between them."""
    perturbed_scores = {}
    for name in perturbations:
        perturbed_scores[name] = yield from send_request(PerturbedScoreRequest(prediction, name))
    return (yield from send_request(StabilityRequest(prediction.model, score, perturbed_scores)))
