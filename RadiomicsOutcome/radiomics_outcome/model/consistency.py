"""Cross-checks of the redundant values in a model file that has no checksum (formats 1 and 2)."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import isclose, log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from ..core.arrays import FloatArray
from ..metrics.outcome import Outcome
from ..metrics.survival_curves import (
    MIN_PATIENTS_AT_RISK,
    SurvivalCurve,
    estimate_survival_curve,
    evaluate_hazard,
)
from .inputs import Term
from .model import GROUPS, BaselineSurvival, Model
from .validation import Validation

# The name of a key in `model.json`, and whether its value passed a check.
Checks = Iterator[tuple[str, bool]]
_TOLERANCE = 1e-6
# Bounds the memory that a damaged count can request.
_MAX_PATIENTS = 10**7


def find_inconsistency(model: Model) -> str | None:
    """Find a stored value that is impossible, or that contradicts another.

    Args:
        model: A parsed model. Its members and its clinical baseline are checked too.

    Returns:
        The key of the first such value in `model.json`, or None.
    """
    with np.errstate(all="ignore"):
        return next((key for key, is_valid in _check_model(model) if not is_valid), None)


def _check_model(model: Model) -> Checks:
    """Checks run lazily, so each may assume that the earlier ones passed."""
    for submodel in filter(None, [*model.members, model.clinical_rival]):
        yield from _check_model(submodel)
    for validation in model.validations:
        yield from _check_validation(validation)
    for percentiles in filter(None, [model.percentiles, model.refitted_percentiles]):
        yield "percentiles", _is_non_decreasing(percentiles)
    if survival := model.survival:
        yield "survival.times", _is_non_decreasing([0, *survival.times])
        yield "survival.horizons", _is_non_decreasing([0, *survival.horizons])
        yield "survival.cumulative_hazard", _is_non_decreasing([0, *survival.cumulative_hazard])
    if model.members:
        yield from _check_ensemble(model)
    if model.is_trained:
        yield from _check_trained_model(model)


def _check_trained_model(model: Model) -> Checks:
    assert model.percentiles
    assert model.cut_off is not None
    training = model.validations[0]
    expected_cut_off = {"median": model.percentiles[50], "half": 0}.get(
        model.recipe.cut_off, np.clip(model.cut_off, model.percentiles[0], model.percentiles[-1])
    )
    yield "cut_off", _is_close(model.cut_off, expected_cut_off)
    for term in model.terms:
        yield "terms", _has_consistent_range(term, training.patients)
    yield "competing", model.competing == training.competing
    if model.time_unit:
        sources = filter(None, [model.outcome, training])
        yield "time_unit", all(s.time_unit in (None, model.time_unit) for s in sources)
    if model.outcome and model.deadline:
        yield "deadline", model.deadline.time == model.outcome.horizon
    # A competing event weights the risk sets, which the curves do not record.
    if model.survival and not (training.external or model.competing):
        yield "validations.curves", bool(training.curves)
        yield from _check_breslow_hazard(model.survival, training.curves, model.percentiles)


def _has_consistent_range(term: Term, patient_count: int) -> bool:
    if term.low is None or term.high is None or term.level is not None:
        return True
    low, high = (log(term.low), log(term.high)) if term.log else (term.low, term.high)
    if term.ranks:
        if (term.ranks.quantiles[0], term.ranks.quantiles[-1]) != (term.low, term.high):
            return False
        low, high = term.ranks.normal_scores[0], term.ranks.normal_scores[-1]
    # Any sample's range lies between 2 and sqrt(2n) standard deviations.
    return (
        _is_non_decreasing([term.low, term.fill, term.high])
        and _is_non_decreasing([low, term.centre, high])
        and _is_non_decreasing([2, (high - low) / term.scale, sqrt(2 * patient_count)])
    )


def _check_breslow_hazard(
    survival: BaselineSurvival, curves: Sequence[SurvivalCurve], percentiles: Sequence[float]
) -> Checks:
    """Each step of Breslow's hazard is the event count over the risk set's sum of exp(score).

    The curves give the counts, so each step implies a sum. The first is that of all patients at
    risk, and each later one is lower by the exp(score) of the patients who left.
    """
    outcomes = [_reconstruct_outcome(curve) for curve in curves]
    times = np.concatenate([time for time, _ in outcomes])
    events = np.concatenate([event for _, event in outcomes])
    distinct_times, indices = np.unique(times, return_inverse=True)
    at_risk = np.bincount(indices)[::-1].cumsum()[::-1]
    supported = at_risk >= MIN_PATIENTS_AT_RISK
    yield "survival.times", _is_close(survival.times, distinct_times[supported])
    key = "survival.cumulative_hazard"
    event_counts = np.bincount(indices, events)[supported]
    steps, has_event = np.diff([0, *survival.cumulative_hazard]), event_counts > 0
    yield key, np.array_equal(steps > 0, has_event)
    sums = np.append((event_counts / steps)[has_event], 0)
    counts = np.append(at_risk[supported][has_event], 0)
    ratios = np.exp(percentiles)
    slack = _TOLERANCE * sums[0]
    departed_sums, departed_counts = -np.diff(sums), -np.diff(counts)
    yield key, bool((departed_sums >= departed_counts * ratios[0] - slack).all())
    yield key, bool((departed_sums <= departed_counts * ratios[-1] + slack).all())
    # The k-th lowest score lies between the two percentiles around its rank.
    ranks = np.linspace(0, 100, len(times))
    lowest = ratios[np.floor(ranks).astype(int)][: counts[0]].sum()
    highest = ratios[np.ceil(ranks).astype(int)][len(times) - counts[0] :].sum()
    yield key, _is_non_decreasing([lowest, sums[0], highest])


def _check_ensemble(model: Model) -> Checks:
    cut_offs = [member.cut_off for member in model.members if member.cut_off is not None]
    if not model.recipe.is_survival:
        yield "cut_off", model.cut_off == 0
    elif len(cut_offs) == len(model.members):
        yield "cut_off", model.cut_off is not None and _is_close(model.cut_off, np.mean(cut_offs))
    yield "deadline", all(member.deadline == model.deadline for member in model.members)
    if survival := model.survival:
        baselines = [member.survival for member in model.members if member.survival]
        yield "time_unit", {baseline.time_unit for baseline in baselines} == {survival.time_unit}
        hazards = [evaluate_hazard(b.times, b.cumulative_hazard, survival.times) for b in baselines]
        geometric_mean = np.exp(np.log(hazards).mean(axis=0))
        yield "survival.cumulative_hazard", _is_close(survival.cumulative_hazard, geometric_mean)


def _check_validation(validation: Validation) -> Checks:
    comparisons = [*validation.comparisons, *validation.additions]
    yield "validations.events", 0 <= validation.events <= validation.patients > 0
    for estimate in (validation.concordance, *(other.concordance for other in comparisons)):
        bounds = [0, estimate.low, estimate.value, estimate.high, 1]
        yield "validations.concordance", _is_non_decreasing(bounds)
    for gain in (other.gain for other in comparisons):
        yield "validations.comparisons", _is_non_decreasing([gain.low, gain.value, gain.high])
    for p_value in (validation.p_value, *(other.p_value for other in comparisons)):
        yield "validations.p_value", 0 <= (p_value or 0) <= 1
    if histogram := validation.histogram:
        key, counts = "validations.histogram", [*histogram.with_event, *histogram.without_event]
        yield key, _is_close(histogram.edges, np.linspace(0, 1, len(histogram.with_event) + 1))
        yield key, len(histogram.with_event) == len(histogram.without_event)
        yield key, min(counts, default=0) >= 0 and sum(counts) == validation.patients
        yield key, sum(histogram.with_event) == validation.events
    else:
        key, groups = "validations.curves", [curve.group for curve in validation.curves]
        yield key, groups == [group for group in GROUPS if group in groups]
        yield key, sum(curve.patients for curve in validation.curves) == validation.patients
        for curve in validation.curves:
            yield from ((key, is_valid) for is_valid in _check_curve(curve, validation.competing))


def _check_curve(curve: SurvivalCurve, competing: bool) -> Iterator[bool]:
    columns = (curve.survival, curve.low, curve.high, curve.at_risk, curve.censored)
    yield len(curve.times) > 1 and all(len(column) == len(curve.times) for column in columns)
    yield _is_non_decreasing([0, *curve.times]) and _is_non_decreasing(
        [0, *curve.survival[::-1], 1]
    )
    yield all(map(_is_non_decreasing, zip(curve.low, curve.survival, curve.high)))
    departed = -np.diff([*curve.at_risk, 0])
    yield 0 < curve.at_risk[0] == curve.at_risk[1] == curve.patients <= _MAX_PATIENTS
    yield all(0 <= censored <= count for censored, count in zip(curve.censored, departed))
    if not competing:
        times, events = _reconstruct_outcome(curve)
        expected = estimate_survival_curve(curve.group, Outcome(events > 0, times))
        # Cluster-robust limits cannot be recomputed from the counts.
        for name in ("events", "times", "survival", *(() if curve.clustered else ("low", "high"))):
            yield _is_close(getattr(curve, name), getattr(expected, name))


def _reconstruct_outcome(curve: SurvivalCurve) -> tuple[FloatArray, FloatArray]:
    """Return each patient's time, and 1 for an event or 0 for censoring."""
    event_counts = -np.diff([*curve.at_risk, 0]) - curve.censored
    counts = np.concatenate([event_counts, curve.censored])
    indicators = np.repeat([1.0, 0.0], len(curve.times))
    return np.repeat(np.tile(curve.times, 2), counts), np.repeat(indicators, counts)


def _is_close(actual: ArrayLike, expected: ArrayLike) -> bool:
    return np.shape(actual) == np.shape(expected) and np.allclose(
        actual, expected, _TOLERANCE, 1e-12
    )


def _is_non_decreasing(values: Sequence[float]) -> bool:
    return all(
        a <= b or isclose(a, b, rel_tol=_TOLERANCE, abs_tol=1e-12) for a, b in pairwise(values)
    )
