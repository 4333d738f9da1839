"""A model's equation on the scale of its inputs, from which a reader can compute a probability."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.arrays import FloatArray
from ..features.labels import format_input_label
from ..model.inputs import Term
from ..model.model import Model
from ..model.risk_groups import format_group
from ..model.typed_predictors import NestedPredictor, RulePredictor
from .documents import Block, Cell, CellContent, Column, Details, Paragraph, ReportTable
from .formatting import format_horizon_label

# Uncentred terms cancel against the intercept, so fewer digits would lose the probability.
_DIGITS = ".9g"
_MAX_WRITTEN_TERMS = 25


@dataclass(frozen=True)
class _LinearForm:
    """`intercept` plus each coefficient times its term before standardisation."""

    intercept: float
    coefficients: list[tuple[Term, float]]

    @classmethod
    def from_standardised(
        cls, terms: Sequence[Term], coefficients: FloatArray | list[float], intercept: float
    ) -> "_LinearForm":
        pairs = [(term, float(b) / term.scale) for term, b in zip(terms, coefficients) if b]
        # A term with a condition is 0 for the other patients, so it keeps its centre.
        offset = sum(b * term.centre for term, b in pairs if not term.condition)
        return cls(intercept - offset, pairs)


def build_equation_blocks(model: Model) -> list[Block]:
    """State how the inputs give the score, and how the score gives the probability and group."""
    return [
        *([Paragraph("This is the recalibrated model.")] if model.recalibration else []),
        *_build_score_blocks(model),
        *_build_harmonisation_blocks(model),
        *_build_rank_blocks(model),
        *_build_probability_blocks(model),
        *_describe_cut_offs(model),
    ]


def dump_equation(model: Model) -> dict[str, Any] | None:
    """Return the key `equation` of metrics.json; None unless the model is linear in table inputs."""
    if not (form := _get_linear_form(model)):
        return None
    return {
        "intercept": form.intercept,
        "terms": [
            {"name": term.name, "x": _describe_x(term), "coefficient": coefficient}
            for term, coefficient in form.coefficients
        ],
        "baseline_survival": [
            {"time": time, "value": value} for time, value in _get_baseline_survival(model).items()
        ],
    }


def _get_linear_form(model: Model) -> _LinearForm | None:
    if not model.linear_predictor or model.network:
        return None
    intercept = model.linear_predictor.intercept
    return _LinearForm.from_standardised(model.terms, model.coefficients, intercept)


def _get_baseline_survival(model: Model) -> dict[float, float]:
    if not (survival := model.survival):
        return {}
    return dict(zip(survival.horizons, survival.predict_survival(0, survival.horizons).tolist()))


def _build_score_blocks(model: Model) -> list[Block]:
    predictor = model.predictor
    blocks: list[Block]
    if form := _get_linear_form(model):
        blocks = _build_form_blocks(model, form, "score", "equation")
    elif isinstance(predictor, NestedPredictor):
        form = _LinearForm.from_standardised(
            model.terms, predictor.coefficients, predictor.intercept
        )
        added = (f"{part.weight:{_DIGITS}} / (1 + exp(-{part.name}))" for part in predictor.nested)
        blocks = [Paragraph(f"score = {' + '.join(['linear', *added])}", "code")]
        blocks += _build_form_blocks(model, form, "linear", "equation")
        for number, part in enumerate(predictor.nested, 2):
            form = _LinearForm.from_standardised(model.terms, part.coefficients, part.intercept)
            blocks += _build_form_blocks(model, form, part.name, f"equation-{number}")
    elif model.members:
        mean = "mean" if model.recipe.is_survival else "log odds of the mean probability"
        text = f"The score is the {mean} of {', '.join(member.name for member in model.members)}."
        blocks = [Paragraph(f"{text} Each member's own report has its equation.")]
    else:
        source = "decision rules" if isinstance(predictor, RulePredictor) else "a nonlinear model"
        text = f"The score comes from {source}, and has no equation; publish the model file."
        blocks = [Paragraph(text)]
    if transform := model.score_transform:
        text = f"{transform.intercept:{_DIGITS}} + {transform.slope:{_DIGITS}} × score"
        blocks.append(Paragraph(f"The recalibration then replaces the score by {text}."))
    return blocks


def _build_form_blocks(model: Model, form: _LinearForm, result: str, name: str) -> list[Block]:
    sources = {source.name: source for source in model.inputs}
    rows: list[list[CellContent]] = [["Intercept", "", "1", form.intercept, None, None, None]]
    for term, coefficient in form.coefficients:
        source, is_number = sources[term.input], term.level is None
        label = format_input_label(term.name)
        rows.append(
            [
                Cell(label, term.name, term.name if label != term.name else ""),
                source.unit,
                _describe_x(term),
                coefficient,
                term.fill if is_number and source.optional else None,
                *((term.low, term.high) if is_number and term.clamp else (None, None)),
            ]
        )
    notes = ["log is the natural logarithm."] if any(t.log for t, _ in form.coefficients) else []
    if any(row[5] is not None for row in rows):
        notes.append("A value outside its limits is first replaced by the nearer limit.")
    if model.is_trained and model.settings.get("penalty") != 0:
        notes.append("The coefficients are penalised, so they have no confidence intervals.")
    table = ReportTable(
        name,
        f"The equation: {result} is the sum of coefficient × x",
        [
            *map(Column, ("Term", "Unit", "x")),
            *(
                Column(heading, _DIGITS)
                for heading in ("Coefficient", "If missing", "Lower limit", "Upper limit")
            ),
        ],
        rows,
        note=" ".join(notes),
    )
    if len(form.coefficients) > _MAX_WRITTEN_TERMS:
        return [Details(f"The equation has {len(form.coefficients)} terms", [table])]
    return [table]


def _describe_x(term: Term) -> str:
    """Describe what the term's coefficient multiplies."""
    if term.level is not None:
        text = "1 at this level, else 0"
    elif term.transform:
        text = term.transform.format_expression("value")
    else:
        text = "log(value)" if term.log else "value"
        text = f"normal score of {text}" if term.ranks else text
    if condition := term.condition:
        text = f"({text}) - {term.centre:{_DIGITS}}" if term.centre else text
        return f"{text}; 0 unless {condition.input} is {condition.level}"
    return text


def _build_harmonisation_blocks(model: Model) -> list[Block]:
    if not (harmonisation := model.harmonisation):
        return []
    rows: list[list[CellContent]] = []
    for centre, effects in harmonisation.centres.items():
        for name, reference in harmonisation.references.items():
            shift, spread = effects[name]
            offset = reference.mean - (reference.mean + shift * reference.deviation) / spread
            formula = "exp(a + b × log(value))" if reference.log else "a + b × value"
            rows.append([Cell.from_input_name(name), centre, formula, offset, 1 / spread])
    columns = [Column("Feature"), Column(harmonisation.input), Column("Harmonised value")]
    table = ReportTable(
        "harmonisation",
        "ComBat harmonisation, which comes before every other step",
        [*columns, Column("a", _DIGITS), Column("b", _DIGITS)],
        rows,
    )
    return [Details(f"Features are first harmonised by {harmonisation.input}", [table])]


def _build_rank_blocks(model: Model) -> list[Block]:
    rows: list[list[CellContent]] = [
        [term.name, *knot]
        for term in (model.terms if _get_linear_form(model) else ())
        if term.ranks
        for knot in zip(term.ranks.quantiles, term.ranks.normal_scores)
    ]
    table = ReportTable(
        "normal-scores",
        "The normal score of each value",
        [Column("Term"), Column("Value", _DIGITS), Column("Normal score", _DIGITS)],
        rows,
        note="Interpolate linearly between the rows, and use the nearest row beyond them.",
        max_page_rows=2000,
    )
    return [Details("Normal scores of the rank-normalised terms", [table])] if rows else []


def _build_probability_blocks(model: Model) -> list[Block]:
    if not model.recipe.is_survival:
        label = format_horizon_label(model, model.horizons[0])
        return [Paragraph(f"{label}: probability = 1 / (1 + exp(-score))", "code")]
    if not (baseline := _get_baseline_survival(model)):
        return [Paragraph("The model has no baseline survival, so it gives no probability.")]
    table = ReportTable(
        "baseline-survival",
        "Baseline survival S0, at a score of 0",
        [Column("Outcome"), Column(f"Time ({model.time_unit})", "g"), Column("S0", _DIGITS)],
        [[format_horizon_label(model, time), time, value] for time, value in baseline.items()],
        note="S0 is 1 minus the cumulative incidence." if model.competing else "",
    )
    return [Paragraph("probability = 1 - S0 ^ exp(score)", "code"), table]


def _describe_cut_offs(model: Model) -> list[Block]:
    if not model.cut_offs or isinstance(model.predictor, RulePredictor):
        return []
    clauses = [
        f"the {format_group(model, group)} starts above {cut_off:{_DIGITS}}"
        for group, cut_off in zip(model.group_names[1:], model.cut_offs)
    ]
    return [Paragraph(f"A higher score means a higher risk: {', and '.join(clauses)}.")]
