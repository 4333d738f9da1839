"""Univariable and multivariable hazard or odds ratios of variables that were fixed beforehand."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..core.arrays import BoolArray, FloatArray
from ..core.errors import format_count
from ..core.schema import Schema
from ..metrics.concordance import Estimate
from ..metrics.outcome import Outcome
from ..metrics.regression import fit_regression
from ..model.inputs import Dataset, Input
from .cohort_statistics import MIN_REPORTED_GROUP_SIZE
from .intervals import MIN_EVENTS_PER_COEFFICIENT
from .sample_size import count_informative_patients


class RatioTest(Schema):
    """A ratio with its Wald test, or else the `reason` why there is none."""

    ratio: Estimate | None = None
    p_value: float | None = None
    reason: str = ""


class EffectRatio(Schema):
    """The effect of a number, or of one level of a category. The fields are keys of metrics.json.

    Attributes:
        name: The variable's column name.
        comparison: What the ratio is for, such as `per doubling` or `male vs female`.
        patients: The number of rows that have the number, or that are at the level.
        events: Their number of events.
        univariable: From a model of this variable alone.
        multivariable: From the joint model; None if the variable is not in one.
    """

    name: str
    comparison: str
    patients: int
    events: int
    univariable: RatioTest
    multivariable: RatioTest | None = None


class EffectRatios(Schema):
    """The ratios of a study. The fields are keys of metrics.json.

    Attributes:
        kind: `hazard ratio`, `subdistribution hazard ratio` or `odds ratio`.
        rows: One for each number, and for each level of a category but its reference level.
        multivariable_patients: The number of rows in the joint model.
        notes: Sentences on what was not estimated, and why.
    """

    kind: str
    rows: list[EffectRatio]
    multivariable_patients: int | None = None
    notes: list[str] = []


@dataclass(frozen=True, eq=False)
class _Variable:
    """A variable's design columns, which are NaN for a row that no fit with it may use."""

    name: str
    comparisons: list[str]
    columns: FloatArray
    # For each column: its rows, and why it has no ratio or else "".
    masks: list[BoolArray]
    reasons: list[str]

    @property
    def estimable_columns(self) -> FloatArray:
        """The columns that have a ratio."""
        return self.columns[:, [not reason for reason in self.reasons]]


def estimate_effect_ratios(
    data: Dataset,
    outcome: Outcome,
    joint_candidates: Mapping[str, Collection[str]],
    logged_names: Collection[str],
    reference_levels: Mapping[str, str] | None = None,
) -> EffectRatios:
    """Fit an unpenalised model to each variable, and one to several jointly, on complete cases.

    Args:
        data: The variables. None may have been chosen by looking at `outcome`.
        outcome: A survival outcome, or a binary one with optional censoring weights.
        joint_candidates: Sets of variable names, by their description. The joint model is the
            first that can be fitted.
        logged_names: The positive variables whose effect is per doubling.
        reference_levels: A category's reference level, if not its most frequent one. It applies
            only if it has enough patients and events.
    """
    variables = [
        _encode_category(source, values, outcome, (reference_levels or {}).get(source.name))
        if source.levels
        else _encode_number(source, values, source.name in logged_names)
        for source, values in zip(data.inputs, data.raw.T)
    ]
    variables = [variable for variable in variables if variable.comparisons]
    joint_tests: dict[str, list[RatioTest]] = {}
    joint_count, notes = None, []
    for description, names in joint_candidates.items():
        members = [variable for variable in variables if variable.name in names]
        if len(members) < 2:
            continue
        tests, row_count, problem = _fit_variables(members, outcome)
        if not problem:
            joint_tests, joint_count = tests, row_count
            break
        notes.append(f"There is no multivariable model of {description}: {problem}.")
    rows = []
    for variable in variables:
        tests = _fit_variables([variable], outcome)[0]
        rows += [
            EffectRatio(
                name=variable.name,
                comparison=comparison,
                patients=int(mask.sum()),
                events=int(outcome.event[mask].sum()),
                univariable=tests[variable.name][index],
                multivariable=(
                    joint_tests[variable.name][index] if variable.name in joint_tests else None
                ),
            )
            for index, (comparison, mask) in enumerate(zip(variable.comparisons, variable.masks))
        ]
    kind = "odds" if outcome.time is None else "hazard"
    return EffectRatios(
        kind=f"{'' if outcome.competing is None else 'subdistribution '}{kind} ratio",
        rows=rows,
        multivariable_patients=joint_count,
        notes=notes,
    )


def _encode_number(source: Input, values: FloatArray, is_logged: bool) -> _Variable:
    is_present = ~np.isnan(values)
    deviation = float(np.nanstd(values)) if is_present.any() else 0
    if not deviation or not np.ptp(values[is_present]):
        return _Variable(source.name, ["per 1"], values[:, None], [is_present], ["constant"])
    # In a heavy-tailed variable, one standard deviation spans almost all patients.
    quartile_range = float(np.ptp(np.percentile(values[is_present], [25, 75])))
    spread_name = "IQR" if 0 < quartile_range < deviation else "SD"
    spread = quartile_range if spread_name == "IQR" else deviation
    if is_logged and np.nanmin(values) > 0:
        comparison, values = "per doubling", np.log2(values)
    elif source.clinical:
        # A power of ten near the spread; at least 1 for a score or a count.
        step = 10.0 ** round(np.log10(spread))
        step = step if (values[is_present] % 1).any() else max(step, 1)
        comparison, values = f"per {step:g} {source.unit}".strip(), values / step
    else:
        comparison, values = f"per {spread_name} ({spread:.3g})", values / spread
    return _Variable(source.name, [comparison], values[:, None], [is_present], [""])


def _encode_category(
    source: Input, codes: FloatArray, outcome: Outcome, preferred_reference: str | None
) -> _Variable:
    """A level with one outcome has an infinite coefficient, at which its rows leave the fit."""
    masks = {level: codes == code for code, level in enumerate(source.levels or ())}
    masks = {level: mask for level, mask in masks.items() if mask.any()}
    reasons = {level: _find_level_problem(outcome[mask]) for level, mask in masks.items()}
    reference = max(
        masks,
        key=lambda level: (not reasons[level], level == preferred_reference, masks[level].sum()),
    )
    levels = [level for level in masks if level != reference]
    columns = np.array([masks[level] for level in levels], np.float64).reshape(-1, len(codes)).T
    for level in levels:
        if reasons[level]:
            columns[masks[level]] = np.nan
    return _Variable(
        source.name,
        [f"{level} vs {reference}" for level in levels],
        columns,
        [masks[level] for level in levels],
        [reasons[level] for level in levels],
    )


def _find_level_problem(outcome: Outcome) -> str:
    if outcome.count_patients() < MIN_REPORTED_GROUP_SIZE:
        return f"under {MIN_REPORTED_GROUP_SIZE} patients"
    if not outcome.event.any():
        return "separation: no events"
    return "" if count_informative_patients(outcome) else "separation: only events"


def _fit_variables(
    variables: Sequence[_Variable], outcome: Outcome
) -> tuple[dict[str, list[RatioTest]], int, str]:
    """Return each variable's tests, the number of rows used, and why the fit failed or else ""."""
    design = np.column_stack([variable.estimable_columns for variable in variables])
    is_complete = np.asarray(~np.isnan(design).any(axis=1))
    design, outcome = design[is_complete], outcome[is_complete]
    event_count, parameter_count = count_informative_patients(outcome), design.shape[1]
    fit, problem = None, ""
    if event_count < MIN_EVENTS_PER_COEFFICIENT * parameter_count:
        reason = "too few events"
        problem = (
            f"{format_count(parameter_count, 'parameter')} would need "
            f"{MIN_EVENTS_PER_COEFFICIENT * parameter_count} patients "
            f"{'with the event' if outcome.time is not None else 'in the smaller class'}, and "
            f"there are {event_count}"
        )
    elif not (parameter_count and (fit := fit_regression(outcome, design))):
        reason = "separation"
        problem = "they are collinear or separate the outcomes, so no finite estimate exists"
    indices = iter(range(parameter_count))

    def build_test(column_reason: str) -> RatioTest:
        if column_reason or not fit:
            return RatioTest(reason=column_reason or reason)
        index = next(indices)
        return RatioTest(ratio=fit.estimate_ratio(index), p_value=fit.compute_p_value(index))

    tests = {variable.name: list(map(build_test, variable.reasons)) for variable in variables}
    return tests, int(is_complete.sum()), problem
