"""Figures of feature selection, feature stability and network size."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..core.arrays import FloatArray
from ..features.labels import format_input_label
from ..training.results import StabilityRanks
from .figures import GREY, add_row_axes
from .plots import COLOURS


def draw_selection_frequencies(
    frequencies: Mapping[str, float], final_inputs: Collection[str], figure: Figure
) -> None:
    """Draw each input's selection frequency as a bar, highlighting `final_inputs`."""
    axes = add_row_axes(figure, [format_input_label(name) for name in frequencies])
    axes.barh(
        range(len(frequencies)),
        [100 * frequency for frequency in frequencies.values()],
        color=[COLOURS["low"] if name in final_inputs else GREY for name in frequencies],
    )
    axes.set(xlim=(0, 100), xlabel="Selection frequency (% of folds)")


def draw_stability_ranks(rankings: Sequence[StabilityRanks], metric: str, figure: Figure) -> None:
    """Draw each feature's univariate `metric` against its stability rank."""
    for axes, ranking in zip(figure.subplots(1, len(rankings), squeeze=False)[0], rankings):
        axes.plot(ranking.ranks, ranking.concordances, ".", color=COLOURS["low"], markersize=2)
        if np.ptp(ranking.ranks):
            ends = [min(ranking.ranks), max(ranking.ranks)]
            line = np.polyval(np.polyfit(ranking.ranks, ranking.concordances, 1), ends)
            axes.plot(ends, line, color=COLOURS["high"])
        axes.set_title(f"{ranking.kind.capitalize()}, {ranking.patient_count} patients")
        axes.set(xlabel="Stability rank (1 is the most stable)", ylabel=f"{metric} of the feature")


def draw_network_sizes(auc: FloatArray, figure: Figure) -> None:
    """Draw `auc`, indexed by hidden unit count and feature count, as a heat map."""
    axes, end = figure.subplots(), len(auc) + 0.5
    heat_map = axes.imshow(auc, origin="lower", extent=(0.5, end, 0.5, end))
    figure.colorbar(heat_map, label="Cross-validated AUC")
    axes.set(xlabel="Features", ylabel="Hidden units")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
