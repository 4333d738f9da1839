"""The table that routes each request type to its handler."""

from collections.abc import Callable
from functools import partial
from typing import Any

from ..core.progress import Progress
from ..ipc import requests
from ..ipc.dicom_export import ExportDicomRequest
from ..ipc.messages import WorkerRequest
from ..ipc.registration import RegisterRequest
from ..ipc.review import OpenCohortPatientRequest, OverviewRequest, SaveDecisionRequest
from . import artifacts, patient_import, review
from .cases import CaseBuilder
from .cohorts import CohortHandlers
from .dicom_export import export_dicom
from .lesions import LesionHandlers
from .patients import PatientHandlers
from .precompilation import BackgroundCompiler
from .registration import register_image
from .studies import StudyHandlers


def build_routes(progress: Progress) -> dict[type[WorkerRequest[Any]], Callable[[Any], object]]:
    """Create the handlers, and return the one for each request type.

    Args:
        progress: Reports the progress of the current request to Slicer.
    """
    case_builder = CaseBuilder()
    patients = PatientHandlers(case_builder, progress)
    lesions = LesionHandlers(case_builder)
    cohorts = CohortHandlers(progress)
    studies = StudyHandlers(progress)
    routes = [
        requests.CompileKernelsRequest.route_to(BackgroundCompiler().start_compilation),
        requests.CacheVolumeRequest.route_to(case_builder.cache_voxels),
        requests.ListPresetsRequest.route_to(artifacts.describe_presets),
        requests.LoadModelRequest.route_to(artifacts.describe_model),
        requests.DigestsRequest.route_to(artifacts.compute_digests),
        requests.KaplanMeierRequest.route_to(artifacts.get_survival_curves),
        requests.EnsembleRequest.route_to(artifacts.write_ensemble),
        requests.LoadProtocolRequest.route_to(artifacts.describe_protocol),
        requests.ProtocolDocumentRequest.route_to(artifacts.get_protocol_document),
        requests.SaveProtocolRequest.route_to(artifacts.save_protocol),
        requests.DescribeRecipesRequest.route_to(artifacts.describe_recipes),
        requests.ExtractRequest.route_to(patients.extract_features),
        requests.ExportFeaturesRequest.route_to(patients.export_features),
        requests.DvhRequest.route_to(patients.plot_dvh),
        requests.FeatureMapRequest.route_to(patients.compute_feature_map),
        requests.PredictRequest.route_to(patients.predict_risk),
        requests.PerturbedScoreRequest.route_to(patients.compute_perturbed_score),
        requests.StabilityRequest.route_to(patients.describe_stability),
        requests.ExportReportRequest.route_to(patients.export_report),
        ExportDicomRequest.route_to(partial(export_dicom, case_builder)),
        requests.AttentionRequest.route_to(patients.compute_attention_map),
        RegisterRequest.route_to(partial(register_image, case_builder)),
        requests.OutlinesRequest.route_to(patients.compute_outlines),
        requests.PrepareSegmentationRequest.route_to(lesions.prepare_segmentation),
        requests.SegmentLesionRequest.route_to(lesions.segment_lesion),
        requests.MeasureNodesRequest.route_to(lesions.measure_nodes),
        requests.SamplePatientRequest.route_to(patient_import.simulate_sample_patient),
        requests.ImportDirectoryRequest.route_to(patient_import.import_directory),
        OpenCohortPatientRequest.route_to(review.open_patient),
        SaveDecisionRequest.route_to(review.record_decision),
        OverviewRequest.route_to(partial(review.describe_overview, progress)),
        requests.ConvertToSuvRequest.route_to(patient_import.convert_to_suv),
        requests.DescribeCohortRequest.route_to(cohorts.describe_cohort),
        requests.ScanDirectoryRequest.route_to(cohorts.scan_directory),
        requests.ExtractCohortRequest.route_to(cohorts.extract_features),
        requests.ExportCohortFeaturesRequest.route_to(cohorts.export_features),
        requests.DescribeTablesRequest.route_to(studies.describe_tables),
        requests.StackTablesRequest.route_to(studies.stack_tables),
        requests.DescribeStudyRequest.route_to(studies.describe_study),
        requests.TrainRequest.route_to(studies.train_model),
        requests.ValidateRequest.route_to(studies.validate_model),
        requests.CompareRequest.route_to(studies.compare_models),
        requests.RerunRequest.route_to(studies.rerun_study),
        requests.AddCentreRequest.route_to(studies.add_centres),
        requests.BoxErrorsRequest.route_to(studies.study_box_errors),
    ]
    return dict(routes)
