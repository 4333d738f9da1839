"""A prediction as HTML: the headline, the summary under it, and the details. User text is escaped."""

from collections.abc import Mapping, Sequence
from html import escape

from radiomics_outcome.core.errors import format_count, format_list
from radiomics_outcome.ipc.replies import (
    ModelSummary,
    RiskReply,
    SerialisedBar,
    SerialisedGroup,
    SerialisedPlot,
    SerialisedRiskCard,
)

from .assessment import PatientResults
from .clinical_form import list_missing_inputs
from .formatting import format_paragraphs, format_warning
from .panel_state import PanelState

_MAIN_CAUSE_COUNT = 3
_MAX_COLUMN_COUNT = 4
_MAX_LISTED_LABELS = 3


def is_group_unstable(results: PatientResults) -> bool:
    """Return whether a small change of the contours changes the patient's risk group."""
    return bool(results.risk and results.stability and results.stability["group_changes"])


def remove_group_emphasis(plot: SerialisedPlot) -> SerialisedPlot:
    """Return a copy of `plot` in which no curve is marked as the patient's group."""
    return plot | {
        "series": [
            series | {"label": series["label"].removesuffix(" (this patient)"), "emphasised": False}
            for series in plot["series"]
        ]
    }


def _format_group_and_percentile(card: SerialisedRiskCard, group: SerialisedGroup) -> str:
    return escape(", ".join(filter(None, [group["label"], card["standing"]])))


def format_headline(results: PatientResults) -> tuple[str, str | None]:
    """Return the footer's HTML, and its background colour, which is None without a prediction."""
    if results.risk:
        card = results.risk["card"]
        is_unstable = is_group_unstable(results)
        group = card["unstable_group"] if is_unstable else card["group"]
        warning_count = len(_collect_warnings(results)) + is_unstable
        link_text = f"⚠ {format_count(warning_count, 'warning')}" if warning_count else "Details"
        link_text = link_text.replace(" ", "&nbsp;")
        html = (
            f"<big><b>{escape(card['headline'])}</b></big>"
            f"{_format_interval(card['headline_interval'])}<br>"
            f"{_format_group_and_percentile(card, group)}"
            f' &nbsp;·&nbsp; <a href="details" style="color: white">{link_text}</a>'
        )
        return html, group["colour"]
    if labels := results.missing_labels:
        link = f'<a href="values">Enter {format_count(len(labels), "clinical value")}</a>'
        return f"{link}: {escape(format_list(labels, _MAX_LISTED_LABELS))}.", None
    if results.notice:
        return escape(results.notice), None
    if results.features:
        feature_count = len(results.features["features"])
        return f"{feature_count} values. Choose a model for a risk score.", None
    return "Working…", None


def _collect_warnings(results: PatientResults) -> list[str]:
    # Without a prediction, the notice is the headline instead.
    warnings = [results.notice] if results.risk and results.notice else []
    for reply in (results.risk, results.features):
        if reply:
            warnings += reply["warnings"]
    return list(dict.fromkeys(warnings))


def _format_interval(interval: str) -> str:
    return f" <small>{escape(interval).replace(' ', '&nbsp;')}</small>" if interval else ""


def _format_columns(cells: Sequence[str]) -> str:
    """Return a table with the HTML `cells` side by side, in as few rows as fit the panel."""
    row_count = -(-len(cells) // _MAX_COLUMN_COUNT)
    column_count = -(-len(cells) // row_count)
    tagged_cells = [f"<td width={100 // column_count}% valign=top>{cell}</td>" for cell in cells]
    rows = "".join(
        f"<tr>{''.join(tagged_cells[start : start + column_count])}</tr>"
        for start in range(0, len(cells), column_count)
    )
    return f"<table width=100% cellspacing=0 cellpadding=1>{rows}</table>"


def _format_probabilities(card: SerialisedRiskCard) -> list[str]:
    is_narrow = len(card["probabilities"]) >= _MAX_COLUMN_COUNT
    separator = "<br>" if is_narrow and any(card["intervals"]) else ""
    return [
        f"<small>{escape(label)}</small><br><b>{probability}</b>{separator}"
        f"{_format_interval(interval)}"
        for (label, probability), interval in zip(card["probabilities"], card["intervals"])
    ]


def _format_comparison_cell(model: ModelSummary, risk: RiskReply | None, state: PanelState) -> str:
    title = f"<small><b>{escape(model['title'])}</b></small>"
    if not risk:
        if missing_count := len(list_missing_inputs(state, model)):
            return f'{title}<br><a href="values">Enter {format_count(missing_count, "value")}</a>'
        return f'{title}<br><a href="details">No result</a>'
    card = risk["card"]
    event, _, value = card["headline"].rpartition(": ")
    warning_sign = f" {format_warning('')}" if card["warnings"] else ""
    return (
        f"{title}<br><b>{escape(value)}</b>{warning_sign}"
        f"{_format_interval(card['headline_interval'])}<br><small>{escape(event)}</small>"
    )


def format_risk_summary(
    results: PatientResults, models: Mapping[str, ModelSummary], state: PanelState
) -> str:
    """Return the HTML under the headline, which is always visible.

    It has the compared models side by side, or else the probability at each horizon, and then the
    selected model's largest contributions.
    """
    blocks, card = [], results.risk["card"] if results.risk else None
    if results.compared_risks:
        cells = [
            _format_comparison_cell(models[name], None if isinstance(risk, str) else risk, state)
            for name, risk in {state.model: results.risk, **results.compared_risks}.items()
            if name in models
        ]
        blocks += [_format_columns(cells)] if cells else []
    elif card and len(card["probabilities"]) > 1:
        blocks.append(_format_columns(_format_probabilities(card)))
    if card:
        main_causes = [bar for bar in card["bars"][:_MAIN_CAUSE_COUNT] if bar["contribution"]]
        caption = f"Main causes: {card['model']}" if results.compared_risks else ""
        blocks += [_format_contributions(main_causes, caption)] if main_causes else []
    return "".join(blocks)


def format_risk_details(results: PatientResults, models: Mapping[str, ModelSummary]) -> str:
    """Return the Result section's HTML: the score, contributions, warnings and other models."""
    blocks = []
    if results.risk:
        card = results.risk["card"]
        # During a comparison, the summary has only each model's headline.
        if results.compared_risks and len(card["probabilities"]) > 1:
            blocks.append(_format_columns(_format_probabilities(card)))
        score = f"<small>{escape(card['score'])}</small>"
        blocks += [
            format_paragraphs([score, "<b>Contributions to the score</b>"]),
            _format_contributions(card["bars"]),
        ]
        if stability := results.stability:
            text = stability["text"]
            html = format_warning(text) if stability["group_changes"] else escape(text)
            blocks.append(format_paragraphs([html]))
    blocks.append(format_paragraphs(map(format_warning, _collect_warnings(results))))
    if results.compared_risks:
        comparisons = [
            _format_compared_risk(models[name], risk)
            for name, risk in results.compared_risks.items()
            if name in models
        ]
        blocks.append(format_paragraphs(["<b>Other models</b>", *comparisons]))
    return "".join(blocks)


def _format_half_bar(bar: SerialisedBar, sign: int) -> str:
    """Return the table cell left (`sign` -1) or right (1) of the zero line of a contribution."""
    width_percent = round(100 * max(sign * bar["length"], 0))
    cells = []
    if width_percent > 0:
        cells.append(f"<td width={width_percent}% bgcolor={bar['colour']}></td>")
    if width_percent < 100:
        cells.append(f"<td width={100 - width_percent}%></td>")
    row = "".join(cells if sign > 0 else reversed(cells))
    table_tag = '<table width=100% cellspacing=0 cellpadding=0 style="font-size: 6pt">'
    return f"<td width=10% valign=middle>{table_tag}<tr>{row}</tr></table></td>"


def _format_contributions(bars: list[SerialisedBar], caption: str = "") -> str:
    rows = f"<tr><td colspan=4><small><b>{escape(caption)}</b></small></td></tr>" if caption else ""
    rows += "".join(
        f"<tr><td width=70%>{escape(bar['label'])}</td>{_format_half_bar(bar, -1)}{_format_half_bar(bar, 1)}"
        f"<td width=10% align=right>{bar['contribution']:+.2f}</td></tr>"
        for bar in bars
    )
    return f"<table width=100% cellspacing=0 cellpadding=0>{rows}</table>"


def _format_compared_risk(model: ModelSummary, risk: RiskReply | str) -> str:
    """`risk` is the error message if the model could not score the patient."""
    if isinstance(risk, str):
        return f"{escape(model['title'])}:<br><i>{escape(risk)}</i>"
    card = risk["card"]
    warnings = "".join(f"<br>{format_warning(text)}" for text in card["warnings"])
    return (
        f"{escape(model['title'])}:<br><b>{escape(card['headline'])}</b>"
        f"{_format_interval(card['headline_interval'])}. "
        f'<span style="color: {card["group"]["colour"]}">■</span> '
        f"{_format_group_and_percentile(card, card['group'])}.{warnings}"
    )
