"""The files of a study's report directory: `report.html`, its tables and figures, `metrics.json`."""

import json

from . import methods
from .auto_sections import build_auto_section
from .checklist import build_checklist
from .documents import Block, Details, Paragraph, Section, render_report
from .effect_sections import build_ratio_section, build_sample_size_section, build_shapley_section
from .model_sections import build_equation_section, build_model_section
from .patient_sections import build_patient_section, build_univariate_section
from .performance_sections import (
    build_baseline_section,
    build_classification_section,
    build_discrimination_section,
    build_findings_section,
    build_subgroup_section,
)
from .probability_sections import build_probability_section
from .recalibration_sections import build_recalibration_section
from .risk_group_sections import build_risk_group_section
from .selection_sections import build_selection_section
from .study_result import StudyResult


def build_study_sections(study: StudyResult) -> list[Section]:
    """Declare the sections of a training or validation report, in their order on the page."""
    builders = (
        build_findings_section,
        build_patient_section,
        build_sample_size_section,
        build_discrimination_section,
        build_baseline_section,
        build_risk_group_section,
        build_probability_section,
        build_classification_section,
        build_subgroup_section,
        build_ratio_section,
        build_univariate_section,
        build_auto_section,
        build_selection_section,
        build_shapley_section,
        build_recalibration_section,
        build_model_section,
        build_equation_section,
        _build_methods_section,
        _build_settings_section,
    )
    return [build_section(study) for build_section in builders]


def render_study_report(study: StudyResult) -> dict[str, str | bytes]:
    """Render `report.html`, its tables and figures, and `metrics.json`, as contents by file name."""
    title = (
        f"{study.model.title}: {'validation' if study.validation.external else 'training'} report"
    )
    return render_report(title, build_study_sections(study), study.metrics)


def _build_methods_section(study: StudyResult) -> Section:
    return Section(
        "Methods",
        [
            Paragraph(methods.describe_methods(study)),
            Details("Items of CLEAR, TRIPOD+AI and METRICS", [build_checklist(study)]),
        ],
    )


def _build_settings_section(study: StudyResult) -> Section:
    model = study.model
    blocks: list[Block] = []
    if protocol := model.protocol:
        settings = Paragraph(json.dumps(protocol.model_dump(), indent=1), "code")
        summary = f"The protocol {protocol.name}, with every default written out"
        blocks.append(Details(summary, [settings]))
    else:
        text = "No protocol was recorded with the table, so the model scores tables only."
        blocks.append(Paragraph(text))
    if model.is_trained:
        settings = Paragraph(json.dumps(model.recipe.model_dump(), indent=1), "code")
        blocks.append(Details(f"The recipe {model.recipe.name}", [settings]))
    return Section("Protocol and recipe", blocks)
