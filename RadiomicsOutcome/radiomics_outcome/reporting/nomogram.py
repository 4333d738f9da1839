"""The nomogram of a linear model: a scale of points for each input and for each probability."""

import textwrap
from dataclasses import dataclass

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator

from ..core.arrays import FloatArray
from ..features.labels import format_input_label
from ..model.inputs import Term
from ..model.model import Model
from .formatting import format_horizon_label

MAX_NOMOGRAM_INPUTS = 20
_PROBABILITY_TICKS = np.array([0.01, 0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.99])
# As a fraction of a scale's full width.
_CHARACTER_WIDTH = 0.0115
_MAX_LABEL_LINE_LENGTH = 46


@dataclass(frozen=True)
class NomogramScale:
    """One axis. `ticks` maps each label to its points; the page spans `full_width_points`."""

    label: str
    ticks: dict[str, float]
    full_width_points: float = 100


def _choose_tick_values(term: Term) -> FloatArray:
    """Return the ends of the term's range, rounded inward, and round numbers between them."""
    low, high = term.low or 0, term.high or 0
    is_log_scale = term.log and high > 20 * low
    ticks = np.array(
        (LogLocator(subs=(1, 2, 5)) if is_log_scale else MaxNLocator(8)).tick_values(low, high)
    )
    if term.ranks:
        # The scale is linear in the normal score, so evenly spaced values would leave it bare.
        quantiles = np.array(term.ranks.quantiles)
        resolutions = 10 ** np.floor(np.log10(np.gradient(quantiles)))
        ticks = np.unique((np.round(quantiles / resolutions) * resolutions)[::2]) + 0.0
    steps = 10 ** (np.floor(np.log10([low if is_log_scale else high - low, high - low])) - 2)
    ends = np.ceil(low / steps[0]) * steps[0], np.floor(high / steps[1]) * steps[1]
    return np.array([*ends, *ticks[(low < ticks) & (ticks < high)]])


def _compute_tick_contributions(model: Model) -> dict[str, dict[str, float]]:
    """Return each tick's contribution to the score, by scale label and tick label."""
    input_indices = model.encoder.columns.astype(int)
    contributions = {}
    for input_index in np.unique(input_indices):
        model_input = model.inputs[input_index]
        term_indices = np.flatnonzero(input_indices == input_index)
        if model_input.levels:
            values = np.arange(len(model_input.levels), dtype=np.float64)
        else:
            values = _choose_tick_values(model.terms[term_indices[0]])
        raw = np.ones((len(values), len(model.inputs)))
        raw[:, input_index] = values
        label = format_input_label(model_input.name)
        if model.harmonisation and model_input.name in model.harmonisation.references:
            label += " (harmonised)"
        elif model_input.unit:
            label += f" ({model_input.unit})"
        tick_labels = model_input.levels or [f"{value:.8g}" for value in values]
        tick_scores = (model.encoder(raw) * model.coefficients)[:, term_indices].sum(axis=1)
        contributions[label] = dict(zip(tick_labels, tick_scores))
    return contributions


def _compute_tick_scores(model: Model, horizon: float | None) -> FloatArray:
    """Return the score that gives each of `_PROBABILITY_TICKS` at `horizon`."""
    if model.survival and horizon:
        baseline_hazard = -np.log(model.survival.predict_survival(0, [horizon])[0])
        return np.asarray(np.log(-np.log1p(-_PROBABILITY_TICKS) / max(baseline_hazard, 1e-300)))
    return np.asarray(np.log(_PROBABILITY_TICKS / (1 - _PROBABILITY_TICKS)))


def build_nomogram(model: Model) -> list[NomogramScale]:
    """Build the scales: points, each input, total points, and each horizon's probability.

    Returns:
        An empty list if the model is nonlinear or constant, has no training ranges, has a
        conditional term, or has more than `MAX_NOMOGRAM_INPUTS` inputs.
    """
    input_count = len(set(model.encoder.columns))
    predictor = model.linear_predictor
    if not predictor or model.terms[0].low is None or input_count > MAX_NOMOGRAM_INPUTS:
        return []
    if any(term.condition for term in model.terms):
        return []
    contributions = _compute_tick_contributions(model)
    minima = {label: min(ticks.values()) for label, ticks in contributions.items()}
    spans = [max(ticks.values()) - minima[label] for label, ticks in contributions.items()]
    if not max(spans):
        return []
    score_per_point = max(spans) / 100
    min_score = sum(minima.values()) + predictor.intercept
    max_points = sum(spans) / score_per_point
    scales = [NomogramScale("Points", {str(n): n for n in range(0, 101, 10)})]
    for label, tick_scores in contributions.items():
        ticks = {
            text: (score - minima[label]) / score_per_point for text, score in tick_scores.items()
        }
        scales.append(NomogramScale(label, ticks))
    totals = MaxNLocator(10).tick_values(0, max_points)
    ticks = {f"{total:g}": total for total in totals if total <= max_points}
    scales.append(NomogramScale("Total points", ticks, max_points))
    for horizon in model.horizons:
        tick_points = (_compute_tick_scores(model, horizon) - min_score) / score_per_point
        ticks = {
            f"{probability:.0%}": float(points)
            for probability, points in zip(_PROBABILITY_TICKS, tick_points)
            if 0 <= points <= max_points
        }
        scales.append(NomogramScale(format_horizon_label(model, horizon), ticks, max_points))
    return [scale for scale in scales if scale.ticks]


def draw_nomogram(scales: list[NomogramScale], figure: Figure) -> None:
    """Draw the `scales` of `build_nomogram`."""
    axes = figure.add_axes((0.37, 0, 0.59, 1), xlim=(0, 1), ylim=(len(scales) - 0.3, -0.7))
    axes.set_axis_off()
    segments = []
    for row, scale in enumerate(scales):
        label = textwrap.fill(scale.label, _MAX_LABEL_LINE_LENGTH)
        axes.text(-0.05, row, label, ha="right", va="center")
        positions = {text: points / scale.full_width_points for text, points in scale.ticks.items()}
        segments.append([(min(positions.values()), row), (max(positions.values()), float(row))])
        labels_by_side: dict[int, list[tuple[float, float]]] = {-1: [], 1: []}
        for text, position in positions.items():
            half_width = _CHARACTER_WIDTH * (len(text) + 1) / 1.6
            # A label goes above the line, or else below it; if both overlap it is omitted.
            for side, placed_labels in labels_by_side.items():
                if all(
                    abs(position - other_position) > half_width + other_half_width
                    for other_position, other_half_width in placed_labels
                ):
                    placed_labels.append((position, half_width))
                    segments.append([(position, row), (position, row + 0.1 * side)])
                    axes.text(
                        position, row + 0.27 * side, text, ha="center", va="center", fontsize=6
                    )
                    break
    axes.add_collection(LineCollection(segments, colors="black", linewidths=0.6, clip_on=False))
