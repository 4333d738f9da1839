"""The calibration plot of a study's report."""

from collections.abc import Mapping

from matplotlib.figure import Figure

from ..model.validation import CalibrationCurve
from .figures import GREY, add_axes
from .plots import COLOURS

_STYLES = ((COLOURS["low"], "o"), (COLOURS["high"], "s"))


def draw_calibration_curves(curves: Mapping[str, CalibrationCurve], figure: Figure) -> None:
    """Draw observed against predicted rates for one or two `curves`, which are keyed by label."""
    axes = add_axes(figure)
    axes.plot([0, 1], [0, 1], ":", color=GREY, lw=0.8)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.set(xlabel="Predicted probability", ylabel="Observed event rate")
    for (label, curve), (colour, marker) in zip(curves.items(), _STYLES):
        values, lows, highs = zip(*((rate.value, rate.low, rate.high) for rate in curve.observed))
        axes.vlines(curve.predicted, lows, highs, color=colour, lw=0.8)
        axes.plot(curve.predicted, values, marker, color=colour, markersize=3, label=label)
    if len(curves) > 1:
        axes.legend(loc="lower right")
