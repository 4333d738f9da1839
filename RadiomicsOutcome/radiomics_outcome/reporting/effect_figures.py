"""The Shapley summary plot."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.stats import rankdata

from ..core.arrays import FloatArray
from ..features.labels import format_input_label
from ..training.shapley_summary import ShapleySummary
from .figures import GREY, add_row_axes
from .plots import COLOURS

# More points would only enlarge the SVG file.
_MAX_POINT_COUNT = 150
_THIRD_COLOURS = {
    "Lowest third": COLOURS["low"],
    "Middle third": "#B39DC8",
    "Highest third": COLOURS["high"],
    "Category or missing": GREY,
}
_BIN_COUNT = 60


def draw_shapley_summary(summary: ShapleySummary, score_name: str, figure: Figure) -> None:
    """Draw a row of points for each input, coloured by the tertile of the input's value."""
    labels = [format_input_label(name) for name in summary.names]
    values, input_values = summary.values, summary.input_values
    if summary.other_count:
        labels.append(f"The other {summary.other_count} together")
        values = np.column_stack([values, summary.other_values])
        input_values = np.column_stack([input_values, np.full(len(values), np.nan)])
    ranks = rankdata(input_values, axis=0, nan_policy="omit") - 0.5
    thirds = 3 * ranks / np.maximum(np.isfinite(input_values).sum(axis=0), 1)
    rows = np.random.default_rng(0).permutation(len(values))[:_MAX_POINT_COUNT]
    x, colour_indices = values[rows], np.nan_to_num(thirds[rows], nan=3).astype(int)
    bin_width = np.ptp(x) / _BIN_COUNT or 1
    y = np.transpose([row + _compute_offsets(column, bin_width) for row, column in enumerate(x.T)])
    axes = add_row_axes(figure, labels, right=1.3)
    axes.axvline(0, color=GREY, lw=0.6)
    handles: list[Line2D] = []
    for index, (label, colour) in enumerate(_THIRD_COLOURS.items()):
        if (mask := colour_indices == index).any():
            handles += axes.plot(x[mask], y[mask], "o", color=colour, ms=2, mew=0, label=label)
    axes.set_xlabel(f"Shapley value ({score_name})")
    axes.spines["left"].set_visible(False)
    figure.legend(handles=handles, title="Input's value", loc="center right", markerscale=2.5)


def _compute_offsets(values: FloatArray, bin_width: float) -> FloatArray:
    """Spread the points of each bin vertically, so that a row's height shows their density."""
    _, bins, counts = np.unique(values // bin_width, return_inverse=True, return_counts=True)
    positions = rankdata(bins, "ordinal") - (counts.cumsum() - counts)[bins]
    return np.asarray((positions - (counts[bins] + 1) / 2) * min(0.72 / counts.max(), 0.08))
