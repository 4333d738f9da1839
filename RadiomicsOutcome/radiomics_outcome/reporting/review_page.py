"""The page of a cohort's overview. Unlike a study's report, it names patients and shows images."""

from collections import Counter
from functools import partial

from .documents import (
    Block,
    CellContent,
    Column,
    Details,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
    render_report,
)
from .figures import DOUBLE_COLUMN_WIDTH
from .review_figures import draw_components, draw_heat_map
from .review_overview import PatientOverview, ReviewOverview

PATIENT_HEADINGS = (
    "id",
    "rank",
    "finding",
    "reasons",
    "status",
    "comment",
    "centre",
    "scanner",
    "PC1",
    "PC2",
)
_PRIVACY_NOTICE = (
    "This page lists patient ids and may show their images; share it as you would the data."
)


def list_patient_rows(overview: ReviewOverview) -> list[list[str | float]]:
    """Return the cells under `PATIENT_HEADINGS`, in the order of suspicion."""
    space = overview.feature_space
    scores = dict(zip(space.patient_ids, space.components.scores[:, :2].tolist())) if space else {}
    return [
        [
            patient.id,
            rank,
            patient.findings[0].kind if patient.findings else "",
            _join_findings(patient),
            patient.status,
            patient.comment,
            patient.centre,
            patient.scanner,
            *scores.get(patient.id, [float("nan")] * 2),
        ]
        for rank, patient in enumerate(overview.patients, 1)
    ]


def render_review_page(overview: ReviewOverview) -> dict[str, str | bytes]:
    """Render the page with its tables and figures, as contents by file name."""
    statuses = Counter(patient.status for patient in overview.patients)
    status_text = ", ".join(f"{count} {status}" for status, count in statuses.most_common())
    summary = [
        Paragraph(f"{overview.summary} Review status: {status_text}."),
        *(Paragraph(note, "notice") for note in overview.notes),
        Paragraph(_PRIVACY_NOTICE, "quiet"),
    ]
    montage_text = (
        "Each contour on the axial slice where it is largest, with the patient's right on the left, "
        "from most to least suspicious."
    )
    has_tiles = any(patient.tiles for patient in overview.patients)
    sections = [
        Section("Summary", summary),
        Section("Patients to check", _build_patient_tables(overview)),
        Section("Features", _build_figures(overview)),
        Section("Contours", [Paragraph(montage_text)] if has_tiles else []),
    ]
    metrics = {
        "patients": len(overview.patients),
        "statuses": statuses,
        "suspicious": {
            patient.id: [{"kind": item.kind, "text": item.text} for item in patient.findings]
            for patient in overview.suspicious_patients
        },
    }
    patients = overview.patients if has_tiles else []
    return render_report("Cohort review", sections, metrics, "review.html", patients=patients)


def _join_findings(patient: PatientOverview) -> str:
    return " ".join(finding.text for finding in patient.findings)


def _build_patient_tables(overview: ReviewOverview) -> list[Block]:
    rows: list[list[CellContent]] = [
        [patient.id, patient.findings[0].kind, _join_findings(patient), patient.status]
        for patient in overview.suspicious_patients
    ]
    suspicious = ReportTable(
        "outliers",
        "The most suspicious patients, and why",
        [Column("Patient"), Column("Finding"), Column("Why"), Column("Status")],
        rows,
        note="A finding is a reason to look, and not a reason to exclude.",
    )
    formats = {"rank": "d", "PC1": ".1f", "PC2": ".1f"}
    columns = [Column(heading, formats.get(heading, "")) for heading in PATIENT_HEADINGS]
    everyone = ReportTable("patients", "Every patient", columns, list_patient_rows(overview))
    return [
        *([suspicious] if rows else []),
        Details("Every patient, with the decisions", [everyone]),
    ]


def _build_figures(overview: ReviewOverview) -> list[Block]:
    if not (space := overview.feature_space):
        return [Paragraph("The figures need three measured patients and two features that vary.")]
    patient_by_id = {patient.id: patient for patient in overview.patients}
    patients = [patient_by_id[patient_id] for patient_id in space.patient_ids]
    groupings = {
        "Centre": [patient.centre for patient in patients],
        "Scanner": [patient.scanner for patient in patients],
    }
    known_groupings = {name: groups for name, groups in groupings.items() if any(groups)}
    suspicious_ids = [patient.id for patient in overview.suspicious_patients]
    blocks: list[Block] = [
        ReportFigure(
            f"pca-{name.lower()}" if name else "pca",
            f"Principal components{f', by {name.lower()}' if name else ''}",
            partial(draw_components, space, groups, suspicious_ids),
            note="Patients to check are ringed."
            + (" Groups that separate suggest a batch effect." if name else ""),
            height=3.3,
        )
        for name, groups in (known_groupings or {"": groupings["Centre"]}).items()
    ]
    if unknown_names := [name.lower() for name in groupings if name not in known_groupings]:
        blocks.append(Paragraph(f"No {' or '.join(unknown_names)} is recorded.", "quiet"))
    heat_map = ReportFigure(
        "heat-map",
        "Clustered heat map",
        partial(draw_heat_map, space, known_groupings),
        note="Patients and features are ordered by Ward's clustering. Positive features are in "
        "logarithms, and an undefined value is shown as the median.",
        width=DOUBLE_COLUMN_WIDTH,
        height=4.4,
    )
    return [*blocks, heat_map]
