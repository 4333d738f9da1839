"""The result of comparing recipes or frozen models: its findings, `metrics.json` and report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..core.study_call import StudyCall
from ..metrics.concordance import Estimate
from ..training.comparison import CROSS_VALIDATION_INFLATION, PairedDifference
from ..training.prediction_tables import NamedPredictions, build_prediction_table
from .documents import (
    P_VALUE,
    CellContent,
    Column,
    Paragraph,
    ReportFigure,
    ReportTable,
    Section,
    render_report,
)
from .figures import DOUBLE_COLUMN_WIDTH, GREY, add_row_axes, position_axis_labels
from .study_result import count_exclusion_reasons

if TYPE_CHECKING:
    import pandas

_SIGNIFICANCE_LEVEL = 0.05
_COLOUR = "#1F5FA8"


@dataclass(frozen=True, repr=False)
class ComparisonResult:
    """The result of `compare_models`.

    Attributes:
        concordances: The C-index or AUC of each recipe or model, by name, in the given order.
        differences: The paired differences.
        reference: The recipe or model that the user named as the reference, or else the first.
        metric: "C-index", "AUC", or such as "AUC at 730 days".
        method: The validation scheme.
        is_external: Whether frozen models were compared.
        has_repeated_rows: Whether some patients have several rows.
        event_count: The number of events, by the horizon if there is one.
        outcome_description: How the outcome columns were read, with counts.
        exclusions: The reason for each excluded patient, by id.
        notes: Sentences about how the comparison was run.
        patient_ids: The ids of the analysed patients. Reports never hold them.
        named_predictions: The scores, with indices into `patient_ids`.
        table_warnings: Warnings from reading the tables. Reports never hold them.
        call: What reruns the comparison.
    """

    concordances: dict[str, Estimate]
    differences: list[PairedDifference]
    reference: str
    metric: str
    method: str
    is_external: bool
    has_repeated_rows: bool
    event_count: int
    outcome_description: str
    exclusions: dict[str, str]
    notes: list[str]
    patient_ids: list[str]
    named_predictions: list[NamedPredictions]
    table_warnings: list[str] = field(default_factory=list)
    call: StudyCall | None = None

    def __repr__(self) -> str:
        return f"<ComparisonResult: {self.metric} of {', '.join(self.concordances)}>"

    @property
    def kind(self) -> str:
        """What is compared: "model" or "recipe"."""
        return "model" if self.is_external else "recipe"

    @property
    def predictions(self) -> "pandas.DataFrame":
        """The predictions by id, with `recipe`, `repeat`, `fold`, `score` and the probabilities."""
        import pandas

        columns = build_prediction_table(self.patient_ids, self.named_predictions)
        return pandas.DataFrame(columns).set_index("id")

    @property
    def table(self) -> ReportTable:
        """A row for each recipe or model, and then one for each difference."""
        columns = [
            Column(self.kind.capitalize()),
            Column("Compared with"),
            Column(self.metric, ".3f"),
            Column("Difference", "+.3f"),
            Column("p", P_VALUE),
            Column("Holm p", P_VALUE),
        ]
        rows: list[list[CellContent]] = [
            [name, None, estimate, None, None, None] for name, estimate in self.concordances.items()
        ]
        rows += [
            [pair.name, pair.reference, None, pair.difference, pair.p_value, pair.adjusted_p_value]
            for pair in self.differences
        ]
        caption = f"{self.metric} of each {self.kind}, and paired differences"
        note = (
            f"A positive difference favours the {self.kind} in the first column. Holm p is adjusted "
            "for the number of differences; the confidence intervals are not."
        )
        return ReportTable("comparison", caption, columns, rows, note=note)

    @property
    def findings(self) -> list[str]:
        """The conclusions as sentences, then the notes."""
        unit = "rows" if self.has_repeated_rows else "patients"
        findings = [
            f"{len(self.concordances)} {self.kind}s were compared on the same "
            f"{len(self.patient_ids)} {unit} ({self.event_count} events), by {self.method}."
        ]
        significant = [d for d in self.differences if d.adjusted_p_value < _SIGNIFICANCE_LEVEL]
        for pair in significant:
            better, worse = (pair.name, pair.reference)[:: 1 if pair.difference.value > 0 else -1]
            findings.append(
                f"The {self.metric} of {better} is higher than that of {worse} by "
                f"{abs(pair.difference.value):.3f}, which is significant after Holm's correction."
            )
        if len(significant) < len(self.differences):
            findings.append(
                f"No {'other ' if significant else ''}difference is significant at the 5% level "
                "after Holm's correction. That does not show equivalence: the intervals give the "
                "differences that are compatible with these data."
            )
        findings.append(
            f"If a {self.kind} is chosen for its result here, that result is optimistic; report "
            "the whole table, or validate the choice on other patients."
        )
        return [*findings, *self.notes]

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`. Its top-level `c_index` or `auc` is that of `reference`."""
        metric_key = "c_index" if self.metric == "C-index" else "auc"
        return {
            metric_key: self.concordances[self.reference].model_dump(),
            "reference": self.reference,
            "metric": self.metric,
            "method": self.method,
            "patients": len(self.patient_ids),
            "events": self.event_count,
            "findings": self.findings,
            "results": {
                name: {metric_key: estimate.model_dump()}
                for name, estimate in self.concordances.items()
            },
            "differences": [
                vars(pair) | {"difference": pair.difference.model_dump()}
                for pair in self.differences
            ],
            "correction": "Holm",
            "outcome": self.outcome_description,
            "left_out": count_exclusion_reasons(self.exclusions),
        }


def render_comparison_report(result: ComparisonResult) -> dict[str, str | bytes]:
    """Render `report.html`, its table and figure, and `metrics.json`, as contents by file name."""
    figure = ReportFigure(
        "comparison",
        result.table.caption,
        lambda figure: _draw_comparison(result, figure),
        note="Lines are 95% confidence intervals. A filled difference is significant after "
        "Holm's correction.",
        width=DOUBLE_COLUMN_WIDTH,
        height=1.2 + 0.26 * (len(result.concordances) + len(result.differences)),
    )
    exclusions = [
        Paragraph(f"Left out: {count}, {reason}.")
        for reason, count in count_exclusion_reasons(result.exclusions).items()
    ]
    sections = [
        Section("Findings", list(map(Paragraph, result.findings))),
        Section("Comparison", [result.table, figure]),
        Section("Patients", [Paragraph(result.outcome_description), *exclusions]),
        Section("Methods", [Paragraph(_describe_methods(result))]),
    ]
    title = f"Comparison of {len(result.concordances)} {result.kind}s"
    return render_report(title, sections, result.metrics)


def _describe_methods(result: ComparisonResult) -> str:
    names = ", ".join(result.concordances)
    metric = "Harrell's C-index" if result.metric == "C-index" else f"the {result.metric}"
    if result.is_external:
        design = f"The frozen models {names} were applied to the same patients without refitting."
        inflation = ""
    else:
        design = (
            f"The recipes {names} were evaluated on the same folds, by {result.method}. "
            "Preprocessing, feature selection and tuning were fitted to each fold's training "
            "patients only, and patients were compared only within a fold."
        )
        inflation = (
            " Because the folds' training sets overlap, the variance of each estimate was doubled, "
            f"and that of each difference was multiplied by {CROSS_VALIDATION_INFLATION**2:g}."
        )
    weighting = ", with inverse probability of censoring weights" if " at " in result.metric else ""
    return (
        f"{design} Discrimination was measured by {metric}{weighting}. Confidence intervals and "
        "two-sided tests of the paired differences used the infinitesimal jackknife over patients, "
        f"which for an AUC is DeLong's method.{inflation} P-values were adjusted by Holm's method "
        f"for all {len(result.differences)} of the differences in the table. The file rerun.json "
        "holds the settings, seeds and software versions."
    )


def _draw_comparison(result: ComparisonResult, figure: Figure) -> None:
    """Draw the concordances above the differences, as two forest plots that share their margins."""
    count, differences = len(result.concordances), result.differences
    labels = [
        *result.concordances,
        *(f"{d.name} \N{MINUS SIGN} {d.reference}" for d in differences),
    ]
    upper = add_row_axes(figure, labels[:count], right=2.3)
    lower = add_row_axes(figure, labels[count:], right=2.3)
    left, right = max(axes.get_position().x0 for axes in (upper, lower)), upper.get_position().x1
    margin = 0.55 / figure.get_figheight()
    row_height = (1 - 2.2 * margin) / len(labels)
    lower_height = row_height * len(differences)
    lower.set_position((left, margin, right - left, lower_height))
    upper.set_position((left, 2 * margin + lower_height, right - left, row_height * count))

    estimates = list(result.concordances.values())
    _draw_intervals(upper, estimates, [True] * count, 0.5, result.metric)
    is_significant = [pair.adjusted_p_value < _SIGNIFICANCE_LEVEL for pair in differences]
    gains = [pair.difference for pair in differences]
    _draw_intervals(lower, gains, is_significant, 0, f"Difference in {result.metric}")
    texts = [
        [c.format_cell(cell).text for c, cell in zip(result.table.columns, row)]
        for row in result.table.rows
    ]
    for index, cells in enumerate(texts):
        axes, row = (upper, index) if index < count else (lower, index - count)
        text = cells[2] or f"{cells[3]}, Holm p {'' if '<' in cells[5] else '= '}{cells[5]}"
        axes.text(1.02, row, text, transform=axes.get_yaxis_transform(), va="center")


def _draw_intervals(
    axes: Axes, estimates: Sequence[Estimate], is_filled: Sequence[bool], null: float, label: str
) -> None:
    axes.axvline(null, color=GREY, linestyle="--", linewidth=0.8)
    for row, (estimate, filled) in enumerate(zip(estimates, is_filled)):
        axes.plot([estimate.low, estimate.high], [row, row], color=_COLOUR)
        axes.plot(estimate.value, row, "o", color=_COLOUR, mfc=_COLOUR if filled else "white", ms=4)
    axes.spines["left"].set_visible(False)
    axes.locator_params("x", nbins=6)
    axes.set_xlabel(label)
    position_axis_labels(axes)
