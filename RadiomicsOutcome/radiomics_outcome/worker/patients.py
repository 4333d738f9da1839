"""Handlers of the requests that measure or score one patient."""

from functools import partial
from pathlib import Path

import numpy as np

from ..core.errors import InputError
from ..core.image_names import split_region_key
from ..core.progress import Progress
from ..features.extraction import extract_case_features
from ..features.protocol import Protocol
from ..imaging.case import Case
from ..io.artifacts.presets import load_protocol
from ..io.files import require_suffix, require_writable, write_files
from ..io.image_usage import require_images_used, require_model_images_used
from ..io.tables.feature_tables import write_features
from ..ipc.cases import SerialisedCase
from ..ipc.replies import (
    AttentionReply,
    FeaturesReply,
    RiskReply,
    SerialisedFeatureMap,
    SerialisedOutline,
    SerialisedPlot,
    StabilityReply,
)
from ..ipc.requests import (
    AttentionRequest,
    DvhRequest,
    ExportFeaturesRequest,
    ExportReportRequest,
    ExtractRequest,
    FeatureMapRequest,
    OutlinesRequest,
    PerturbedScoreRequest,
    PredictRequest,
    StabilityRequest,
)
from ..model.case_scoring import attach_protocol, get_protocol, require_known_values, score_case
from ..model.contour_sensitivity import PERTURBATIONS, perturb_regions
from ..model.model import Model
from ..reporting.dvh_plot import build_dvh_plot, find_dvh_part
from ..reporting.risk_card import describe_contour_stability
from ..workflows.extraction.maps import resolve_feature_columns
from ..workflows.prediction.attention import compute_attention
from .artifacts import get_cached_model
from .cases import CaseBuilder
from .serialisation import serialise_features, serialise_outline, serialise_plot, serialise_risk


class PatientHandlers:
    """Serves the requests that carry a case.

    Args:
        case_builder: Holds the volumes that Slicer has sent.
        progress: Reports the progress of the current request.
    """

    def __init__(self, case_builder: CaseBuilder, progress: Progress) -> None:
        self._case_builder = case_builder
        self._progress = progress

    def extract_features(self, request: ExtractRequest) -> FeaturesReply:
        """Extract a patient's features."""
        case, protocol = self._build_case_and_protocol(request)
        return serialise_features(extract_case_features(case, protocol, None, request.engine))

    def export_features(self, request: ExportFeaturesRequest) -> None:
        """Write a patient's features as a table of one row, whose id is the file's stem."""
        output_path, engine = Path(request.output_path), request.extraction.engine
        require_writable(output_path)
        case, protocol = self._build_case_and_protocol(request.extraction)
        extraction = extract_case_features(case, protocol, None, engine)
        protocol = protocol.add_derived_regions(case.derived_regions)
        write_features(output_path, {output_path.stem: extraction}, {}, protocol, engine)

    def plot_dvh(self, request: DvhRequest) -> SerialisedPlot | None:
        """Plot the dose-volume histograms of a patient's regions."""
        extraction = request.extraction
        if extraction.model:
            protocol = get_cached_model(extraction.model).protocol
        else:
            protocol = load_protocol(extraction.protocol)
        part = (protocol and find_dvh_part(protocol)) or load_protocol("dose").parts[0]
        case = self._case_builder.build_case(extraction.case, protocol)
        return serialise_plot(build_dvh_plot(case, part))

    def compute_feature_map(self, request: FeatureMapRequest) -> SerialisedFeatureMap:
        """Compute one feature map; raise `InputError` if the feature's name matches several."""
        from ..features.maps import compute_feature_maps

        case, protocol = self._build_case_and_protocol(request)
        columns = resolve_feature_columns([request.feature], case)
        feature_map, *other_maps = compute_feature_maps(case, protocol, columns)
        if other_maps:
            raise InputError(
                f"{request.feature} matches several images or regions; name one, as in "
                f"{feature_map.column}."
            )
        # Slicer draws only half of a volume's outermost voxels, so pad by one.
        voxels = np.pad(feature_map.box, 1, constant_values=feature_map.fill_value)
        return {
            "name": feature_map.column,
            "voxels": voxels.astype(np.float32),
            "affine": feature_map.grid.get_subgrid(feature_map.start - 1, voxels.shape).affine,
        }

    def predict_risk(self, request: PredictRequest) -> RiskReply:
        """Score a patient, after checking that the model uses every image and clinical value."""
        model = _get_model(request)
        require_model_images_used(_list_required_images(request.case), model)
        require_known_values(model, request.case.get("values", {}))
        build_case = partial(self._build_model_case, request.case)
        return serialise_risk(model, *score_case(model, build_case, request.engine))

    def compute_perturbed_score(self, request: PerturbedScoreRequest) -> float | None:
        """Score a patient with perturbed contours; return None if those cannot be scored."""
        prediction = request.prediction

        def build_perturbed_case(model: Model) -> Case:
            case = self._build_model_case(prediction.case, model)
            return perturb_regions(case, request.perturbation)

        try:
            model = _get_model(prediction)
            return score_case(model, build_perturbed_case, prediction.engine)[0].score
        except InputError:
            return None

    def describe_stability(self, request: StabilityRequest) -> StabilityReply:
        """Summarise how the score and the risk group vary under contour perturbations."""
        model = get_cached_model(request.model)
        stability = describe_contour_stability(model, request.score, request.perturbed_scores)
        return {"text": stability.text, "group_changes": stability.group_changes}

    def export_report(self, request: ExportReportRequest) -> None:
        """Write a patient's HTML report, titled with the file's stem."""
        from ..reporting.patient import render_patient_report

        output_path, model = Path(request.output_path), _get_model(request.prediction)
        require_suffix(output_path, [".html", ".htm"])
        require_writable(output_path)
        build_case = partial(self._build_model_case, request.prediction.case)
        case = build_case(model)
        prediction, extraction = score_case(model, build_case, request.prediction.engine)
        stability = None
        if model.features and not model.network_models:
            perturbed_scores = {
                name: self.compute_perturbed_score(PerturbedScoreRequest(request.prediction, name))
                for name in PERTURBATIONS
            }
            stability = describe_contour_stability(model, prediction.score, perturbed_scores)
        page = render_patient_report(
            output_path.stem, case, model, prediction, extraction.regions, stability
        )
        write_files({output_path: page})

    def compute_attention_map(self, request: AttentionRequest) -> AttentionReply:
        """Compute a network's VarGrad map, with NaN where it is zero."""
        model = get_cached_model(request.model)
        case = self._build_model_case(request.case, model.explainable_model or model)
        attention = compute_attention(model, case, self._progress)
        overall_map = attention.maps["overall"]
        return {
            "map": {
                "name": "Attention (VarGrad)",
                "voxels": np.where(overall_map > 0, overall_map, np.float32("nan")),
                "affine": attention.grid.affine,
            },
            "shares": attention.fractions,
            "volume_shares": attention.volume_fractions,
            "text": str(attention),
        }

    def compute_outlines(self, request: OutlinesRequest) -> dict[str, SerialisedOutline]:
        """Return the masks of the named regions that are present."""
        regions = self._case_builder.build_case(request.case).regions
        return {
            key: serialise_outline(region)
            for key, region in regions.items()
            if region and split_region_key(key)[0] in request.region_names
        }

    def _build_model_case(self, serialised_case: SerialisedCase, model: Model) -> Case:
        columns = model.features.values()
        return self._case_builder.build_case(serialised_case, model.protocol, columns)

    def _build_case_and_protocol(
        self, request: ExtractRequest | FeatureMapRequest
    ) -> tuple[Case, Protocol]:
        if request.model:
            protocol = get_protocol(get_cached_model(request.model))
        else:
            protocol = load_protocol(request.protocol)
        require_images_used(_list_required_images(request.case), [protocol])
        return self._case_builder.build_case(request.case, protocol), protocol


def _list_required_images(case: SerialisedCase) -> list[str]:
    return [role for role in case["images"] if role not in case.get("optional_images", ())]


def _get_model(request: PredictRequest) -> Model:
    model = get_cached_model(request.model)
    return attach_protocol(model, load_protocol(request.protocol) if request.protocol else None)
