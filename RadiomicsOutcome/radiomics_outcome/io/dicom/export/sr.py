"""Features and risk as a DICOM measurement report (TID 1500)."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from .... import __version__
from ....core.image_names import list_source_images
from ....features.catalogue import FeatureColumn, parse_column
from ....features.extraction import ExtractionResult
from ....features.protocol import Protocol
from ....imaging.case import Case
from ....model.model import Model, format_probability_name
from ....model.prediction import Prediction
from .codes import (
    NO_UNITS,
    PRIVATE_SCHEME,
    create_private_code,
    get_feature_code,
    get_feature_unit_code,
)
from .instances import (
    PRODUCT_NAME,
    copy_identity,
    create_instance_arguments,
    create_item,
    mask_identity,
)
from .sources import SourceSeries

_IMAGING_PROCEDURE = Code("363679005", "SCT", "Imaging procedure")
_PERCENT = Code("%", "UCUM", "percent")
_DEVICE_UID = generate_uid(entropy_srcs=[PRODUCT_NAME])
_RISK_TRACKING_ID = "Risk"
# An image without a unit has the one that the protocol states.
_UNKNOWN_UNITS = (None, "unknown")

_MeasurementGroup = hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations


@dataclass(frozen=True)
class Risk:
    """A model, its prediction, and the clinical values that it was given, as text."""

    model: Model
    prediction: Prediction
    clinical_values: Mapping[str, str]


@dataclass(frozen=True)
class ReportContent:
    """The `features` that `protocol` defines, and the `risk` if there is a model."""

    protocol: Protocol
    features: ExtractionResult
    risk: Risk | None = None

    def group_columns(self) -> dict[tuple[str, str], list[FeatureColumn]]:
        """Return the features by image and region. A delta belongs to its follow-up image.

        Features that more groups define come first. Slicer's DICOM module fills its table by
        position, so an omitted feature would otherwise shift the rest to the wrong headings.
        """
        groups = defaultdict(list)
        columns = list(filter(None, map(parse_column, self.features.values)))
        for column in columns:
            groups[list_source_images(column.image or "")[-1], column.region or ""].append(column)
        counts = Counter(
            column.feature for column in columns if column.full_name not in self.features.reasons
        )
        for group in groups.values():
            group.sort(key=lambda column: -counts[column.feature])
        return groups


def build_report(
    case: Case,
    content: ReportContent,
    sources: Sequence[SourceSeries],
    segs: Mapping[str, Dataset],
    seg_roles: Mapping[tuple[str, str], str],
) -> Dataset:
    """Return a Comprehensive SR with a measurement group for each region, and one for the risk.

    Args:
        case: The measured patient.
        content: The values to report.
        sources: Every series that they were computed from. The report joins the first one's study.
        segs: The SEG of each measured image, by role.
        seg_roles: For each image and region to report, the key in `segs` of its segment.
    """
    columns = content.group_columns()
    parameters = [json.dumps(content.protocol.document, ensure_ascii=False)]
    algorithm = hd.sr.AlgorithmIdentification(PRODUCT_NAME, __version__, parameters)
    sources_by_role, groups = {source.role: source for source in sources}, []
    references: dict[str, hd.sr.ReferencedSegment] = {}
    for (role, name), seg_role in seg_roles.items():
        seg, region_key = segs[seg_role], f"{role}.{name}"
        (segment,) = [item for item in seg.SegmentSequence if item.SegmentLabel == name]
        reference = _refer_to_segment(sources_by_role[seg_role], seg, segment)
        references.setdefault(name, reference)
        # A dose's group is not the one that the segment's own tracking UID identifies.
        tracking_uid = segment.TrackingUID if role == seg_role else hd.UID()
        group = _MeasurementGroup(
            hd.sr.TrackingIdentifier(tracking_uid, region_key),
            referenced_segment=reference,
            finding_type=hd.sr.CodedConcept.from_dataset(
                segment.SegmentedPropertyTypeCodeSequence[0]
            ),
            algorithm_id=algorithm,
            measurements=list(_iter_features(content, columns[role, name], case.images[role].unit)),
        )
        comments = _list_comments(content.features, region_key, columns[role, name])
        _append_texts(group, [(codes.DCM.Comment, comment) for comment in comments])
        groups.append(group)
    if content.risk:
        primary_reference = references.get("GTVp") or next(iter(references.values()))
        groups.append(_build_risk_group(content.risk, primary_reference))
    device = hd.sr.DeviceObserverIdentifyingAttributes(_DEVICE_UID, PRODUCT_NAME)
    context = hd.sr.ObservationContext(
        observer_device_context=hd.sr.ObserverContext(codes.DCM.Device, device)
    )
    first_header, *headers = (header for source in sources for header in source.headers.values())
    evidence = [mask_identity(first_header), *headers, *segs.values()]
    report = hd.sr.ComprehensiveSR(
        evidence,
        hd.sr.MeasurementReport(context, _IMAGING_PROCEDURE, groups)[0],
        is_complete=True,
        **create_instance_arguments("measurements"),
    )
    report.CodingSchemeIdentificationSequence = [
        create_item(
            CodingSchemeDesignator=PRIVATE_SCHEME,
            CodingSchemeName=f"{PRODUCT_NAME} column names",
            CodingSchemeResponsibleOrganization=PRODUCT_NAME,
        )
    ]
    copy_identity(report, sources[0])
    return report


def _refer_to_segment(
    source: SourceSeries, seg: Dataset, segment: Dataset
) -> hd.sr.ReferencedSegment:
    return hd.sr.ReferencedSegment(
        seg.SOPClassUID,
        seg.SOPInstanceUID,
        segment.SegmentNumber,
        source_series=hd.sr.SourceSeriesForSegmentation(source.series.uid),
    )


def _iter_features(
    content: ReportContent, columns: Iterable[FeatureColumn], image_unit: str | None
) -> Iterator[hd.sr.Measurement]:
    for column in columns:
        if column.full_name not in content.features.reasons:
            part = content.protocol.find_part(column)
            yield hd.sr.Measurement(
                get_feature_code(column, part),
                float(content.features.values[column.full_name]),
                get_feature_unit_code(
                    column, part, image_unit if image_unit not in _UNKNOWN_UNITS else part.unit
                ),
            )


def _list_comments(
    features: ExtractionResult, region_key: str, columns: Iterable[FeatureColumn]
) -> list[str]:
    """Return the region's warnings, and the undefined features, which have no measurement."""
    names_by_reason = defaultdict(list)
    for column in columns:
        if reason := features.reasons.get(column.full_name):
            names_by_reason[reason].append(column.full_name)
    diagnostics = features.regions.get(region_key)
    return [
        *(diagnostics.warnings if diagnostics else ()),
        *(
            f"Undefined ({reason}): {', '.join(names)}."
            for reason, names in names_by_reason.items()
        ),
    ]


def _build_risk_group(risk: Risk, segment: hd.sr.ReferencedSegment) -> _MeasurementGroup:
    """The private codes are the columns of `risk.csv`."""
    model, prediction = risk.model, risk.prediction
    scale = "log hazard ratio" if model.recipe.is_survival else "log odds"
    values = [("score", "Risk score", prediction.score, NO_UNITS)]
    if prediction.percentile is not None:
        meaning = "Percentile in the training cohort"
        values.append(("percentile", meaning, prediction.percentile, _PERCENT))
    for horizon, probability in prediction.probabilities.items():
        name = format_probability_name(horizon, model.time_unit)
        within = "" if horizon is None else f" within {horizon:g} {model.time_unit}"
        values.append((name, f"Event probability{within}", probability, NO_UNITS))
        bounds = zip(
            ("ci_low", "ci_high"), ("Lower", "Upper"), prediction.intervals.get(horizon, ())
        )
        values += [
            (
                name.replace("event_probability", prefix),
                f"{side} 95% confidence bound{within}",
                bound,
                NO_UNITS,
            )
            for prefix, side, bound in bounds
        ]
    group = _MeasurementGroup(
        hd.sr.TrackingIdentifier(hd.UID(), _RISK_TRACKING_ID),
        referenced_segment=segment,
        algorithm_id=hd.sr.AlgorithmIdentification(
            model.name,
            model.written_by or __version__,
            [f"{name}={value}" for name, value in risk.clinical_values.items()],
        ),
        measurements=[
            hd.sr.Measurement(create_private_code(name, meaning), float(value), unit)
            for name, meaning, value, unit in values
        ],
    )
    texts = [
        (create_private_code("event", "Predicted event"), model.card.event),
        (create_private_code("time_origin", "Time origin"), model.card.time_origin),
        (create_private_code("score_scale", "Scale of the risk score"), scale),
        (create_private_code("group", "Risk group"), prediction.group or ""),
        *((codes.DCM.Comment, text) for text in (*prediction.warnings, "For research use only.")),
    ]
    _append_texts(group, texts)
    return group


def _append_texts(group: _MeasurementGroup, texts: Iterable[tuple[Code, str]]) -> None:
    for name, text in texts:
        if text:
            group[0].ContentSequence.append(hd.sr.TextContentItem(name, text, "CONTAINS"))
