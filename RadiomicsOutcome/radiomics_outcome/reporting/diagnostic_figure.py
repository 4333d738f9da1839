"""ROC and decision curves at one horizon."""

import textwrap
from collections.abc import Sequence
from itertools import cycle
from typing import Any

from matplotlib.figure import Figure

from ..training.baseline_curves import BaselineCurves
from ..training.diagnostics import FALSE_POSITIVE_RATES, THRESHOLD_PROBABILITIES, HorizonMetrics
from .figures import GREY, add_axes
from .plots import COLOURS

_MODEL_STYLE: dict[str, Any] = {"color": COLOURS["low"], "lw": 1.5, "zorder": 3}
# The line styles tell the curves apart in greyscale.
_BASELINE_STYLES: list[dict[str, Any]] = [
    {"color": colour, "ls": line_style, "lw": 1}
    for colour, line_style in (("#E69F00", "--"), ("#009E73", "-."), ("#CC79A7", (0, (1, 0.7))))
]
_MAX_LABEL_LENGTH = 38


def draw_roc_curves(
    metrics: HorizonMetrics, baselines: Sequence[BaselineCurves], figure: Figure
) -> None:
    """Draw the ROC curves of the model and of its `baselines`."""
    axes = add_axes(figure)
    axes.plot([0, 1], [0, 1], ":", color=GREY, lw=0.8)
    axes.set(
        xlim=(0, 1), ylim=(0, 1.02), xlabel="1 \N{MINUS SIGN} specificity", ylabel="Sensitivity"
    )
    rates, label = [0, *FALSE_POSITIVE_RATES], f"Model, AUC {metrics.auc.value:.3f}"
    axes.plot(rates, [0, *metrics.sensitivities], label=label, **_MODEL_STYLE)
    for curves, style in zip(baselines, cycle(_BASELINE_STYLES)):
        label = _format_label(curves, f", {curves.auc.value:.3f}")
        axes.plot(rates, [0, *curves.sensitivities], label=label, **style)
    axes.legend(loc="lower right")


def _format_label(curves: BaselineCurves, suffix: str) -> str:
    return textwrap.fill(f"{curves.name[0].upper()}{curves.name[1:]}{suffix}", _MAX_LABEL_LENGTH)


def draw_decision_curves(
    metrics: HorizonMetrics, baselines: Sequence[BaselineCurves], figure: Figure
) -> None:
    """Draw the net benefit of the model, its `baselines`, treating all and treating none."""
    axes, thresholds = add_axes(figure, left=0.58), THRESHOLD_PROBABILITIES
    axes.plot(thresholds, metrics.net_benefit, label="Model", **_MODEL_STYLE)
    for curves, style in zip(baselines, cycle(_BASELINE_STYLES)):
        if curves.net_benefit is not None:
            label = _format_label(curves, ", refitted" if curves.is_refitted else "")
            axes.plot(thresholds, curves.net_benefit, label=label, **style)
    axes.plot(thresholds, metrics.treat_all_net_benefit, color=GREY, lw=0.8, label="Treat all")
    axes.axhline(0, color="black", lw=0.6, label="Treat none")
    axes.set(xlabel="Threshold probability", ylabel="Net benefit")
    # Beyond the last threshold with any net benefit there is nothing to see; the legend goes there.
    last_threshold = max(thresholds[metrics.net_benefit > 0], default=0)
    x_max = min(max(last_threshold, metrics.event_fraction) + 0.2, 1)
    axes.set(xlim=(0, x_max), ylim=(-0.2 * metrics.event_fraction, 1.4 * metrics.event_fraction))
    axes.legend(loc="upper right")
