"""The worker's replies, as typed dictionaries of JSON values and arrays.

The console returns many of them unchanged, so their keys are public (docs/console.md).
"""

from collections.abc import Sequence
from typing import Any, NotRequired, TypedDict

from ..core.arrays import Array, BoolArray, FloatArray
from .cases import AcquisitionRecordJson

# A protocol file's content. Users write its keys, and the worker validates them.
ProtocolDocument = dict[str, Any]


class RegionSummary(TypedDict):
    """The diagnostics of one region on one image."""

    kind: str
    voxels: int
    millilitres: float
    on_one_slice: bool
    fraction_outside: float
    non_finite_voxels: int
    warnings: list[str]
    grey_levels: int | None
    scanner: str
    voxel_mm: str
    conversion: str
    method: str
    speck_voxels: int


class FeaturesReply(TypedDict):
    """One patient's features. `undefined` gives the reason for each value that is None.

    The keys of `regions` are `IMAGE.REGION`.
    """

    features: dict[str, float | None]
    undefined: dict[str, str]
    warnings: list[str]
    regions: dict[str, RegionSummary]


class SerialisedSeries(TypedDict):
    """One line or set of markers. `style` is `curve`, `limit`, `marks` or `patient`."""

    label: str
    style: str
    colour: str
    x: list[float]
    y: list[float]
    emphasised: bool


class SerialisedPlot(TypedDict):
    """A plot of the reference cohort. `at_risk` has each group's count at each of `ticks`."""

    title: str
    x_label: str
    y_label: str
    x_max: float
    y_max: float
    series: list[SerialisedSeries]
    ticks: list[float]
    at_risk: dict[str, list[int]]
    free_corner: str
    group_labels: dict[str, str]


class SerialisedBar(TypedDict):
    """One input's contribution to the score. `length` is in [-1, 1]."""

    label: str
    contribution: float
    length: float
    colour: str


class SerialisedGroup(TypedDict):
    """The label and background colour of a risk group."""

    label: str
    colour: str


class SerialisedRiskCard(TypedDict):
    """A prediction formatted for display. `standing` is the percentile in words."""

    model: str
    headline: str
    group: SerialisedGroup
    unstable_group: SerialisedGroup
    standing: str
    score: str
    probabilities: Sequence[Sequence[str]]
    intervals: list[str]
    headline_interval: str
    bars: list[SerialisedBar]
    warnings: list[str]


class RiskReply(FeaturesReply):
    """A prediction, with the features that the model used.

    `intervals` has the 95% confidence interval of each of `probabilities`, or is empty.
    """

    model: str
    score: float
    group: str | None
    borderline: bool
    percentile: float | None
    probabilities: dict[str, float]
    intervals: dict[str, list[float]]
    contributions: dict[str, float]
    card: SerialisedRiskCard
    plot: SerialisedPlot | None


class StabilityReply(TypedDict):
    """The range of the score under contour perturbations, and whether the risk group changes."""

    text: str
    group_changes: bool


class ProtocolSummary(TypedDict):
    """What a protocol needs. `references` are the regions that it normalises by."""

    name: str
    description: str
    images: list[str]
    units: dict[str | None, str]
    references: list[str]


class ClinicalInputSummary(TypedDict):
    """A clinical input of a model. `range` is its training range, or its stated valid range."""

    name: str
    label: str
    unit: str
    levels: list[str] | None
    optional: bool
    range: list[float] | None


class SerialisedEstimate(TypedDict):
    """An estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


class BaselineSummary(TypedDict):
    """The keys that the panel reads of a comparison with a baseline model."""

    name: str
    concordance: SerialisedEstimate


class ValidationSummary(TypedDict):
    """The keys that the panel reads of a model's validation. The model file defines the rest."""

    external: bool
    overlap_checked: bool
    method: str
    concordance: SerialisedEstimate
    comparisons: list[BaselineSummary]


class ModelSummary(TypedDict):
    """A model's card, inputs and validations.

    Attributes:
        group_heading: The heading that it is listed under, from `site` and `question`.
        card: Each heading with its paragraphs.
        regions: The kinds of region (contour, box) that the model accepts under each name.
        optional_regions: The regions that a patient may be known not to have.
        takes_images: Whether it has a radiomic feature or an image network.
        has_times: Whether the estimator is a survival model.
        takes_times: Whether a validation needs a time column.
        contour_changes: The contour perturbations under which the score can be recomputed.
        explainable: Whether the model has a network that gives an attention map.
    """

    name: str
    title: str
    site: str
    question: str
    group_heading: str
    simulated: bool
    card: Sequence[tuple[str, list[str]]]
    protocol: ProtocolSummary | None
    images: list[str]
    regions: dict[str, Sequence[str]]
    optional_regions: list[str]
    takes_images: bool
    features: list[str]
    clinical_inputs: list[ClinicalInputSummary]
    has_times: bool
    takes_times: bool
    competing: bool
    harmonised: bool
    plot: SerialisedPlot | None
    calibration_plot: SerialisedPlot | None
    cut_off: float | None
    validations: list[ValidationSummary]
    contour_changes: list[str]
    explainable: bool


class PresetsReply(TypedDict):
    """The built-in models and protocols, each model's content digest, and the usable engines."""

    models: dict[str, ModelSummary]
    protocols: dict[str, ProtocolSummary]
    digests: dict[str, str]
    engines: list[str]


class SerialisedCurve(TypedDict):
    """The Kaplan-Meier curve of one risk group, with its 95% confidence band."""

    group: str
    patients: int
    events: int
    times: list[float]
    survival: list[float]
    low: list[float]
    high: list[float]
    at_risk: list[int]
    censored: list[int]


class KaplanMeierReply(TypedDict):
    """The curves of a model's latest validation."""

    external: bool
    overlap_checked: bool
    method: str
    curves: list[SerialisedCurve]
    p_value: float | None
    p_method: str | None
    competing: bool
    time_unit: str | None


class SerialisedVolume(TypedDict):
    """Voxels with their geometry."""

    voxels: Array
    affine: FloatArray


class SerialisedFeatureMap(SerialisedVolume):
    """A voxel-wise feature or attention map, NaN outside the region."""

    name: str


class SerialisedScan(SerialisedVolume):
    """An image that the worker read, with its unit and acquisition record."""

    unit: str | None
    record: AcquisitionRecordJson


class SerialisedOutline(TypedDict):
    """A region as a cropped mask."""

    mask: BoolArray
    affine: FloatArray


class AttentionReply(TypedDict):
    """An attention map, with each region's fraction of the attention and of the volume."""

    map: SerialisedFeatureMap
    shares: dict[str, float]
    volume_shares: dict[str, float]
    text: str


class SamplePatientReply(TypedDict):
    """The simulated patient's images by role and regions by name."""

    images: dict[str, SerialisedVolume]
    regions: dict[str, SerialisedOutline]


class CandidateImage(TypedDict):
    """An image of an imported patient. `label` distinguishes the volumes of one series.

    `dicom_source` is the `PATH[#CHOICE]` of its series, or empty if it is not DICOM.
    """

    role: str
    is_selected: bool
    label: str
    dicom_source: str
    volume: SerialisedScan


class CandidateStructure(TypedDict):
    """A structure of an imported patient. `region` is empty unless it is assigned to one."""

    name: str
    region: str
    is_box: bool
    outline: SerialisedOutline


class ImportedPatientReply(TypedDict):
    """A patient read from a directory or a cohort file. `no_nodes` is true for known N0."""

    images: list[CandidateImage]
    structures: list[CandidateStructure]
    no_nodes: bool
    warnings: list[str]


class DirectoryScanReply(TypedDict):
    """The result of a scan.

    Attributes:
        patients: The number of patients found.
        filled: The number of patients with a value, for each image and region column.
        review: What needs checking, by patient id.
        remarks: Warnings about the directory as a whole.
        summary: The counts as a sentence.
    """

    patients: int
    filled: dict[str, int]
    review: dict[str, str]
    remarks: list[str]
    summary: str


class SerialisedDecision(TypedDict):
    """A patient's latest review decision. `comment` joins the reason, the note and any warning."""

    status: str
    reason: str
    note: str
    comment: str
    has_corrections: bool


class CohortSummary(TypedDict):
    """A cohort file's `review` column and saved decisions by patient id, and its images' roles."""

    review: dict[str, str]
    decisions: dict[str, SerialisedDecision]
    images: list[str]


class CohortFeaturesReply(TypedDict):
    """The features of each patient, and the error message of each that failed.

    `review` says how a review was applied, and is absent if there is none.
    """

    patients: dict[str, FeaturesReply]
    failed: dict[str, str]
    review: NotRequired[str]


class CohortStatusReply(TypedDict):
    """The warnings of each patient that was written, and the error message of each that failed.

    `review` says how a review was applied, and `reused_count` how many results were cached.
    """

    warnings: dict[str, list[str]]
    failed: dict[str, str]
    review: str
    reused_count: int
