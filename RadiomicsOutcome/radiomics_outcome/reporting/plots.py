"""Plots of the reference cohort as plain data, shared by Slicer's plot view and by reports."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ..metrics.survival_curves import SurvivalCurve, compute_axis_times
from ..metrics.time_units import UNITS_PER_YEAR, TimeUnit
from ..model.model import Model
from ..model.prediction import Prediction
from ..model.risk_groups import format_group, is_borderline
from ..model.validation import Histogram, Validation
from .formatting import format_horizon_label, format_p_value, format_sample_size

# Blue and vermilion are from Okabe and Ito's palette for colour-blind readers. The intermediate
# groups' colours are dark enough for white text.
COLOURS = {
    "low": "#0072B2",
    "low-intermediate": "#882255",
    "intermediate": "#882255",
    "high-intermediate": "#8F7400",
    "high": "#D55E00",
    "patient": "#009E73",
    "ungrouped": "#4A5560",
}
Corner = Literal["upper left", "upper right", "lower left"]


@dataclass(frozen=True)
class Series:
    """One line. A `limit` or `marks` series belongs to the preceding `curve`, with no legend entry."""

    label: str
    style: Literal["curve", "limit", "marks", "patient"]
    colour: str
    x: list[float]
    y: list[float]
    emphasised: bool = False


@dataclass(frozen=True)
class Plot:
    """A plot that is independent of the drawing library.

    `at_risk` gives each group's number of patients at each of `ticks`, `group_labels` its
    displayed name, and `free_corner` the position of the legend.
    """

    title: str
    x_label: str
    y_label: str
    x_max: float
    y_max: float
    series: list[Series]
    ticks: list[float] = field(default_factory=list)
    at_risk: dict[str, list[int]] = field(default_factory=dict)
    free_corner: Corner = "upper right"
    group_labels: dict[str, str] = field(default_factory=dict)


def build_reference_plot(
    model: Model, validation: Validation | None = None, patient: Prediction | None = None
) -> Plot | None:
    """Plot a validation's risk groups as survival curves, or its probabilities as a histogram.

    Args:
        model: The model.
        validation: By default the model's latest that has curves or a histogram.
        patient: A prediction to mark on the plot.

    Returns:
        None if there is no validation, as for a typed signature.
    """
    plotted_validations = [v for v in model.validations if v.curves or v.histogram]
    if not (validation or plotted_validations):
        return None
    validation = validation or plotted_validations[-1]
    source = "external" if validation.external else "out-of-fold"
    if not validation.overlap_checked:
        source += " (training overlap cannot be checked)"
    title = f"{format_sample_size(validation, model.card.simulated)}, {source}"
    title = "; ".join(
        filter(None, [title, format_p_value(validation.p_method, validation.p_value)])
    )
    if validation.histogram:
        return _build_histogram_plot(model, validation.histogram, title, patient)
    axes = _SurvivalAxes.from_validation(model, validation)
    patient_group = patient.group if patient and not is_borderline(model, patient.score) else None
    plot = build_survival_plot(model, validation, validation.curves, title, patient_group)
    # A typed baseline has a few points, between which nothing is known.
    if not (patient and model.survival) or model.origin == "typed":
        return plot
    times = [0, *model.survival.times]
    patient_steps = axes.build_steps(
        times, model.survival.predict_survival(patient.score, times).tolist()
    )
    predicted = Series("This patient, predicted", "patient", COLOURS["patient"], *patient_steps)
    return replace(plot, series=[*plot.series, predicted])


@dataclass(frozen=True)
class _SurvivalAxes:
    """Conversion to plot coordinates. With a competing event the y axis is cumulative incidence."""

    unit: TimeUnit
    display_unit: TimeUnit
    is_incidence: bool

    @classmethod
    def from_validation(cls, model: Model, validation: Validation) -> "_SurvivalAxes":
        unit = validation.time_unit or model.time_unit or "days"
        max_time = max(curve.times[-1] for curve in validation.curves)
        return cls(
            unit, "years" if max_time >= 2 * UNITS_PER_YEAR[unit] else unit, validation.competing
        )

    def convert_times(self, times: ArrayLike) -> list[float]:
        ratio = UNITS_PER_YEAR[self.unit] / UNITS_PER_YEAR[self.display_unit]
        return list(map(float, np.divide(times, ratio)))

    def convert_probabilities(self, event_free: ArrayLike) -> list[float]:
        return list(map(float, 100 * np.abs(np.subtract(event_free, self.is_incidence))))

    def build_steps(
        self, times: list[float], probabilities: list[float]
    ) -> tuple[list[float], list[float]]:
        """Return the x and y coordinates of a step function's corners."""
        x = self.convert_times(np.repeat(times, 2)[1:])
        y = self.convert_probabilities(np.repeat(probabilities, 2)[:-1])
        return x, y


def build_survival_plot(
    model: Model,
    validation: Validation,
    curves: list[SurvivalCurve],
    title: str,
    patient_group: str | None = None,
    quantity: str = "risk",
) -> Plot:
    """Plot survival curves with their 95% CIs, censoring marks and numbers at risk.

    Args:
        model: The model, which names the groups and the time origin.
        validation: The validation whose patients `curves` describe.
        curves: One curve for each group.
        title: The plot's title.
        patient_group: The group to emphasise.
        quantity: What the groups are low and high in.
    """
    axes = _SurvivalAxes.from_validation(model, validation)
    max_time = max(curve.times[-1] for curve in curves)
    ticks = compute_axis_times(max_time, axes.unit)
    midpoint_survival = [np.interp(max_time / 2, curve.times, curve.survival) for curve in curves]
    origin = f" from {model.card.time_origin}" if model.card.time_origin else ""
    has_more_space_below = min(midpoint_survival) > 1 - max(midpoint_survival)
    survival_corner: Corner = "lower left" if has_more_space_below else "upper right"
    survival_label = "Alive (%)" if model.card.event == "death" else "Event-free (%)"
    labels = {
        curve.group: (
            format_group(model, curve.group) if quantity == "risk" else f"{curve.group} {quantity}"
        ).capitalize()
        for curve in curves
    }
    return Plot(
        title,
        f"{axes.display_unit.capitalize()}{origin}",
        "Cumulative incidence (%)" if axes.is_incidence else survival_label,
        axes.convert_times([max_time])[0],
        100,
        [
            series
            for curve in curves
            for series in _build_curve_series(
                curve, axes, labels[curve.group], curve.group == patient_group
            )
        ],
        axes.convert_times(ticks),
        {curve.group: curve.count_at_risk(ticks) for curve in curves},
        "upper left" if axes.is_incidence else survival_corner,
        labels,
    )


def _build_curve_series(
    curve: SurvivalCurve, axes: _SurvivalAxes, name: str, is_emphasised: bool
) -> list[Series]:
    colour = COLOURS[curve.group]
    label = f"{name} (this patient)" if is_emphasised else name
    low, high = (curve.high, curve.low) if axes.is_incidence else (curve.low, curve.high)
    line = axes.build_steps(curve.times, curve.survival)
    lower_line = axes.build_steps(curve.times, low)
    upper_line = axes.build_steps(curve.times, high)
    censored_indices = np.flatnonzero(curve.censored)
    marks_x = axes.convert_times(np.take(curve.times, censored_indices))
    marks_y = axes.convert_probabilities(np.take(curve.survival, censored_indices))
    return [
        Series(label, "curve", colour, *line, is_emphasised),
        Series(f"{name}, lower 95% confidence limit", "limit", colour, *lower_line),
        Series(f"{name}, upper 95% confidence limit", "limit", colour, *upper_line),
        Series(f"{name}, censored", "marks", colour, marks_x, marks_y),
    ]


def _build_histogram_plot(
    model: Model, histogram: Histogram, title: str, patient: Prediction | None
) -> Plot:
    x = (100 * np.repeat(histogram.edges, 2)).tolist()
    counts = {
        "No event": histogram.without_event,
        format_horizon_label(model, None): histogram.with_event,
    }
    series = [
        Series(label, "curve", COLOURS[group], x, [0, *np.repeat(bin_counts, 2).tolist(), 0])
        for (label, bin_counts), group in zip(counts.items(), ("low", "high"))
    ]
    y_max = 1.3 * max(*histogram.with_event, *histogram.without_event)
    patient_x = 100 * patient.probabilities[None] if patient else 0
    if patient:
        series.append(
            Series(
                "This patient",
                "patient",
                COLOURS["patient"],
                [patient_x, patient_x],
                [0, y_max / 1.15],
            )
        )
    corner: Corner = "upper left" if patient_x > 50 else "upper right"
    return Plot(
        title, "Predicted probability (%)", "Patients", 100, y_max, series, free_corner=corner
    )
