"""The items of CLEAR, TRIPOD+AI and METRICS that a study's report covers."""

from .documents import Column, ReportTable
from .study_result import StudyResult

_FOR_THE_AUTHOR = "Author to complete"


def build_checklist(study: StudyResult) -> ReportTable:
    """List each topic, its item numbers, and the section of the report that covers it."""
    model, diagnostics, validation = study.model, study.diagnostics, study.validation
    summary, statistics = study.fit_summary, study.statistics

    def get_section(is_covered: object, section: str) -> str:
        return section if is_covered else _FOR_THE_AUTHOR

    has_scanners = any(row.name.endswith(" scanner") for row in statistics.cohort.characteristics)
    is_external = validation.external and validation.overlap_checked
    settings = get_section(model.protocol, "Methods; Protocol and recipe")
    baselines = get_section(validation.comparisons, "Comparison with baseline models")
    curves = get_section(diagnostics.horizons, "Comparison with baseline models")
    calibration = get_section(diagnostics.horizons, "Probabilities")
    imputation = get_section(model.is_trained and not model.network, "Methods")
    sample_size = get_section(summary and summary.sample_size, "Sample size")
    stability = get_section(summary and summary.stability_ranks, "Selection")
    selection = get_section(summary, "Methods")
    subgroups = get_section(diagnostics.subgroups, "Subgroups")
    ratios = get_section(statistics.ratios.multivariable_patients, "Ratios, in part")
    shapley = get_section(statistics.shapley, "Contributions of the inputs")
    scanners = get_section(has_scanners, "Patients, in part")
    internal = "The training report" if validation.external else "Performance"
    network = _FOR_THE_AUTHOR if model.network_models else "Not applicable"
    rows = [
        ("Use of a reporting checklist", "", "", "1", "This table"),
        ("Patient flow, with reasons for exclusion", "45", "20a", "", "Patients"),
        ("Cohort table and follow-up", "44", "20b", "", "Patients"),
        ("Patients, events and candidate features", "9, 33", "10, 21", "", "Methods"),
        ("Number of features against the sample size", "9", "10", "16", sample_size),
        ("Preprocessing and extraction settings", "21-28, 55", "7, 9b", "11, 13", settings),
        ("Feature software that follows a standard", "", "", "12", settings),
        ("Missing data", "29", "11", "", imputation),
        ("Split by patient, with its seed", "14, 15", "12a", "18", "Methods"),
        ("Feature stability", "31, 46", "", "14", stability),
        ("Robustness of an image network", "", "", "17", network),
        ("Scaling, redundancy and selection", "32, 33", "9a, 12b", "15", selection),
        ("Confounders", "", "", "19", ratios),
        ("Algorithm and tuning", "34, 35, 37", "12c", "", "Methods"),
        ("Discrimination, with intervals", "39, 40, 47", "12e, 23a", "20, 21", "Performance"),
        ("Calibration", "39, 47", "12e", "22", calibration),
        ("Comparison with baseline models", "41, 42, 48", "12e", "24, 25", baselines),
        ("Decision curve", "42, 48", "12e", "24", curves),
        ("Risk groups and their cut-off", "", "15", "", "Model equation"),
        ("Internal validation", "38", "12a, 23a", "26", internal),
        ("External validation", "38", "12a, 23a", "27", get_section(is_external, "Performance")),
        ("Subgroups", "", "14, 23a", "", subgroups),
        ("Features' contributions", "43", "", "", shapley),
        (
            "The whole model, for new patients",
            "54-58",
            "12g, 22",
            "30",
            "Model equation; model file",
        ),
        ("Scanners and acquisition", "16", "6a, 9b", "6", scanners),
        ("Centres, and routine use of the imaging", "", "", "4, 5", _FOR_THE_AUTHOR),
        ("Need for more than one image type", "", "", "23", _FOR_THE_AUTHOR),
        ("Who segmented, how, and how well", "19, 20", "9c", "8, 9, 10", _FOR_THE_AUTHOR),
        ("Eligibility; outcome definition and timing", "", "", "2, 3, 7", _FOR_THE_AUTHOR),
        ("Sharing of data and code", "", "", "28, 29", _FOR_THE_AUTHOR),
        ("Ethics, blinding, registration and funding", "", "", "", _FOR_THE_AUTHOR),
    ]
    return ReportTable(
        "checklist",
        "Where the report covers each reporting item",
        [*map(Column, ("Topic", "CLEAR", "TRIPOD+AI", "METRICS", "Section"))],
        rows,
        note="The table locates the evidence. It is not a METRICS score, which needs a reader's "
        "judgement of each item.",
    )
