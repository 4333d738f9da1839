"""The requests that the worker serves, each generic in the type of its reply.

To add one, define it here, and route it to a handler in worker/router.py. A `model` or `recipe` is
a built-in name or a path. Paths are strings, relative to Slicer's working directory.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..core.arrays import Array, BoolArray, FloatArray
from ..core.study_options import (
    BoxErrorOptions,
    CentreOptions,
    ComparisonOptions,
    RerunOptions,
    StackingOptions,
    TableOptions,
    TrainingOptions,
    ValidationOptions,
)
from .cases import SerialisedCase, SerialisedImage
from .lesions import LesionReply, SerialisedNodeMeasurement, SerialisedPrompt
from .messages import WorkerRequest
from .replies import (
    AttentionReply,
    CohortFeaturesReply,
    CohortStatusReply,
    CohortSummary,
    DirectoryScanReply,
    FeaturesReply,
    ImportedPatientReply,
    KaplanMeierReply,
    ModelSummary,
    PresetsReply,
    ProtocolDocument,
    ProtocolSummary,
    RiskReply,
    SamplePatientReply,
    SerialisedFeatureMap,
    SerialisedOutline,
    SerialisedPlot,
    SerialisedScan,
    StabilityReply,
)
from .study_replies import (
    AddCentreReply,
    RecipeSummary,
    RerunReply,
    StudyMetrics,
    TablesSummary,
    ValidationReply,
)

# Built-in names, paths or documents, which the worker combines into one protocol.
ProtocolSources = Sequence[str | ProtocolDocument]


@dataclass(frozen=True)
class CompileKernelsRequest(WorkerRequest[None]):
    """Start compiling the numba kernels; with `wait`, reply once the common ones are ready."""

    wait: bool


@dataclass(frozen=True)
class CacheVolumeRequest(WorkerRequest[None]):
    """Store `voxels` under `cache_key` for later cases, or evict the key if they are None."""

    cache_key: str
    voxels: Array | None


# Models and protocols


@dataclass(frozen=True)
class ListPresetsRequest(WorkerRequest[PresetsReply]):
    """Summarise the built-in models and protocols."""


@dataclass(frozen=True)
class LoadModelRequest(WorkerRequest[ModelSummary]):
    """Validate and summarise a model."""

    model: str


@dataclass(frozen=True)
class DigestsRequest(WorkerRequest[dict[str, str]]):
    """Compute the content digest of each of `models`, and of `protocol` unless it is empty."""

    models: Sequence[str]
    protocol: str


@dataclass(frozen=True)
class KaplanMeierRequest(WorkerRequest[KaplanMeierReply]):
    """Get the survival curves of a model's latest validation."""

    model: str


@dataclass(frozen=True)
class EnsembleRequest(WorkerRequest[ModelSummary]):
    """Write a model file that averages `models`, with the model card fields in `card`."""

    models: Sequence[str]
    model_path: str
    card: Mapping[str, object]


@dataclass(frozen=True)
class LoadProtocolRequest(WorkerRequest[ProtocolSummary]):
    """Validate and summarise a protocol."""

    protocol: ProtocolSources


@dataclass(frozen=True)
class ProtocolDocumentRequest(WorkerRequest[ProtocolDocument]):
    """Get a protocol as the content of a protocol file."""

    protocol: ProtocolSources


@dataclass(frozen=True)
class SaveProtocolRequest(WorkerRequest[None]):
    """Write a protocol as a YAML file."""

    protocol: ProtocolSources
    output_path: str


# One patient


@dataclass(frozen=True)
class ExtractRequest(WorkerRequest[FeaturesReply]):
    """Extract features with the protocol of `model`, or with `protocol` if `model` is None."""

    case: SerialisedCase
    protocol: ProtocolSources
    model: str | None = None
    engine: str = "builtin"


@dataclass(frozen=True)
class DvhRequest(WorkerRequest[SerialisedPlot | None]):
    """Plot the DVH of each region as the protocol of `extraction` defines it, or else as `dose` does."""

    extraction: ExtractRequest


@dataclass(frozen=True)
class ExportFeaturesRequest(WorkerRequest[None]):
    """Run `extraction`, and write its features as a table."""

    extraction: ExtractRequest
    output_path: str


@dataclass(frozen=True)
class FeatureMapRequest(WorkerRequest[SerialisedFeatureMap]):
    """Compute `feature` voxel by voxel, with the protocol that `ExtractRequest` would use."""

    case: SerialisedCase
    feature: str
    protocol: ProtocolSources
    model: str | None = None


@dataclass(frozen=True)
class PredictRequest(WorkerRequest[RiskReply]):
    """Score a patient. `protocol` is for a model that does not carry its own."""

    case: SerialisedCase
    model: str
    engine: str = "builtin"
    protocol: ProtocolSources = ()


@dataclass(frozen=True)
class PerturbedScoreRequest(WorkerRequest[float | None]):
    """Repeat `prediction` after a contour perturbation. The reply is None if it has no score."""

    prediction: PredictRequest
    perturbation: str


@dataclass(frozen=True)
class StabilityRequest(WorkerRequest[StabilityReply]):
    """Compare `score` with the score after each contour perturbation."""

    model: str
    score: float
    perturbed_scores: Mapping[str, float | None]


@dataclass(frozen=True)
class ExportReportRequest(WorkerRequest[None]):
    """Run `prediction`, and write the patient's HTML report."""

    prediction: PredictRequest
    output_path: str


@dataclass(frozen=True)
class AttentionRequest(WorkerRequest[AttentionReply]):
    """Compute the attention map of a model's network."""

    case: SerialisedCase
    model: str


@dataclass(frozen=True)
class PrepareSegmentationRequest(WorkerRequest[None]):
    """Load what `method` and `model`, unless empty, need, so that the first risk is not delayed."""

    method: str
    model: str = ""


@dataclass(frozen=True)
class SegmentLesionRequest(WorkerRequest[LesionReply]):
    """Segment one lesion.

    Attributes:
        method: A method's name, or None for the default for `images`.
        lattice: The affine of the voxels to return, or None for those of the segmented image.
    """

    images: Mapping[str, SerialisedImage]
    prompt: SerialisedPrompt
    method: str | None
    lattice: FloatArray | None = None


@dataclass(frozen=True)
class MeasureNodesRequest(WorkerRequest[list[list[SerialisedNodeMeasurement]]]):
    """Measure the connected components of each cropped mask, with their SUVmax if there is a `pet`."""

    masks: Sequence[tuple[BoolArray, FloatArray]]
    pet: SerialisedImage | None


@dataclass(frozen=True)
class OutlinesRequest(WorkerRequest[dict[str, SerialisedOutline]]):
    """Compute the masks of the named regions, omitting those that are absent."""

    case: SerialisedCase
    region_names: Sequence[str]


# Importing patients


@dataclass(frozen=True)
class SamplePatientRequest(WorkerRequest[SamplePatientReply]):
    """Simulate a sample patient: the chest CT if `is_chest`, or else the head and neck PET/CT."""

    is_chest: bool = False


@dataclass(frozen=True)
class SuvOverrides:
    """Inputs to the SUV that replace those in the PET header."""

    weight_kg: float | None = None
    dose_mbq: float | None = None


@dataclass(frozen=True)
class ImportDirectoryRequest(WorkerRequest[ImportedPatientReply]):
    """Read one patient's directory. `structure_names` holds name patterns by region."""

    directory: str
    structure_names: Mapping[str, str]
    suv_overrides: SuvOverrides = SuvOverrides()


@dataclass(frozen=True)
class ConvertToSuvRequest(WorkerRequest[SerialisedScan]):
    """Read the DICOM files of one PET series as body-weight SUV."""

    dicom_paths: Sequence[str]
    suv_overrides: SuvOverrides = SuvOverrides()


# Cohorts


@dataclass(frozen=True)
class ScanDirectoryRequest(WorkerRequest[DirectoryScanReply]):
    """Find the patients in `directory`, and write a cohort file with ids from `id_source`."""

    directory: str
    output_path: str
    id_source: str
    structure_names: Mapping[str, str]
    overwrite: bool


@dataclass(frozen=True)
class DescribeCohortRequest(WorkerRequest[CohortSummary]):
    """Summarise a cohort file."""

    cohort_path: str


@dataclass(frozen=True)
class ExtractCohortRequest(WorkerRequest[CohortFeaturesReply]):
    """Extract and return a cohort's features, and write them too if there is an `output_path`."""

    cohort_path: str
    protocol: ProtocolSources
    output_path: str | None
    engine: str
    job_count: int | None


@dataclass(frozen=True)
class ExportCohortFeaturesRequest(WorkerRequest[CohortStatusReply]):
    """Write a cohort's features without returning them, since they could fill Slicer's memory."""

    cohort_path: str
    protocol: ProtocolSources
    output_path: str


# Studies. `options` are the keyword arguments of the study's function in the Python API.


class PatientArguments(TableOptions, total=False):
    """A feature table or a cohort file, with its clinical data."""

    features: str | None
    cohort: str | None


@dataclass(frozen=True)
class DescribeRecipesRequest(WorkerRequest[dict[str, RecipeSummary]]):
    """Summarise `recipes`, or every built-in recipe if there are none."""

    recipes: Sequence[str] = ()


@dataclass(frozen=True)
class DescribeTablesRequest(WorkerRequest[TablesSummary]):
    """Read, join and summarise a study's tables."""

    patients: PatientArguments


@dataclass(frozen=True)
class TrainRequest(WorkerRequest[StudyMetrics]):
    """Cross-validate and fit `recipe`, and write the model file and the report."""

    features: str | None
    options: TrainingOptions


@dataclass(frozen=True)
class ValidateRequest(WorkerRequest[ValidationReply]):
    """Validate `model` externally. `model_path` receives a copy that records the validation."""

    model: str
    features: str | None
    options: ValidationOptions


@dataclass(frozen=True)
class CompareRequest(WorkerRequest[StudyMetrics]):
    """Compare the recipes or the frozen models in `options`."""

    features: str | None
    options: ComparisonOptions


@dataclass(frozen=True)
class RerunRequest(WorkerRequest[RerunReply]):
    """Run again the study whose report directory or configuration is at `study`."""

    study: str
    options: RerunOptions


@dataclass(frozen=True)
class DescribeStudyRequest(WorkerRequest[str]):
    """Return the command, such as `train`, of the study whose configuration is at `study`."""

    study: str


@dataclass(frozen=True)
class StackTablesRequest(WorkerRequest[list[str]]):
    """Write the `tables` of several centres as one, and return sentences on how they were read."""

    tables: Mapping[str, str]
    output_path: str
    options: StackingOptions


@dataclass(frozen=True)
class AddCentreRequest(WorkerRequest[AddCentreReply]):
    """Write to `model_path` a copy of a harmonised model that includes these patients' centres."""

    model: str
    features: str | None
    options: CentreOptions


@dataclass(frozen=True)
class BoxErrorsRequest(WorkerRequest[StudyMetrics]):
    """Run the box-error study."""

    cohort_path: str
    options: BoxErrorOptions
