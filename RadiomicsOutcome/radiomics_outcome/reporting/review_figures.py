"""The clustered heat map and the principal component plots of a cohort's overview."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy.cluster.hierarchy import leaves_list, linkage

from ..core.arrays import FloatArray
from ..core.review import assign_group_colours
from ..metrics.outliers import MAX_DISPLAYED_Z_SCORE
from .figures import add_axes
from .review_overview import FeatureSpace

# Clustering takes quadratic time, and the figure has no more pixels than this.
MAX_HEAT_MAP_SIZE = 1500
_MAX_LABEL_COUNT = 8
_MAX_LEGEND_LENGTH = 28


def draw_components(
    space: FeatureSpace, groups: Sequence[str], suspicious_ids: Sequence[str], figure: Figure
) -> None:
    """Plot the first two components.

    Args:
        space: The features.
        groups: The group of each of its patients, which selects the colour.
        suspicious_ids: These patients are ringed, and the first few are labelled.
        figure: The empty figure.
    """
    axes = add_axes(figure, top=0.4)
    x, y = space.components.scores[:, :2].T
    styles = assign_group_colours(groups)
    axes.scatter(x, y, 9, [styles[group][1] for group in groups], alpha=0.8, linewidths=0)
    row_by_id = {patient_id: row for row, patient_id in enumerate(space.patient_ids)}
    rows = [row_by_id[key] for key in suspicious_ids if key in row_by_id]
    axes.scatter(x[rows], y[rows], 26, facecolors="none", edgecolors="black", linewidths=0.5)
    labelled_rows: list[int] = []
    for row in rows[:_MAX_LABEL_COUNT]:
        x_gaps, y_gaps = (np.abs(v[labelled_rows] - v[row]) / (np.ptp(v) or 1) for v in (x, y))
        if not ((x_gaps < 0.25) & (y_gaps < 0.05)).any():
            labelled_rows.append(row)
            is_right = x[row] > (x.min() + x.max()) / 2
            axes.annotate(
                space.patient_ids[row],
                (x[row], y[row]),
                (-4 if is_right else 4, 2),
                textcoords="offset points",
                ha="right" if is_right else "left",
                fontsize=5.5,
            )
    first, second = space.components.variance_fractions[:2]
    axes.set(xlabel=f"PC1 ({first:.0%} of the variance)", ylabel=f"PC2 ({second:.0%})")
    if any(groups):
        figure.legend(handles=_create_legend(groups), loc="upper center", ncols=3, fontsize=5.5)


def draw_heat_map(
    space: FeatureSpace, groupings: Mapping[str, Sequence[str]], figure: Figure
) -> None:
    """Draw the z-scores in the order of Ward's clustering, under a colour bar for each grouping."""
    patients, features = (
        np.arange(0, size, -(-size // MAX_HEAT_MAP_SIZE)) for size in space.z_scores.shape
    )
    z_scores = space.z_scores[np.ix_(patients, features)]
    patient_tree = linkage(space.components.scores[patients], "ward")
    patient_order = leaves_list(patient_tree)
    feature_order = leaves_list(linkage(z_scores.T, "ward"))
    left, width, top = 0.07, 0.73, 0.86 - 0.03 * len(groupings)
    _draw_dendrogram(figure.add_axes((left, 0.87, width, 0.12)), patient_tree)
    handles = []
    for index, (name, groups) in enumerate(groupings.items()):
        styles = assign_group_colours(groups)
        colours = [to_rgb(styles[groups[row]][1]) for row in patients[patient_order]]
        bar = figure.add_axes((left, 0.835 - 0.03 * index, width, 0.025))
        bar.imshow([colours], aspect="auto", interpolation="none")
        bar.set_axis_off()
        bar.text(-0.005, 0.5, name, ha="right", va="center", transform=bar.transAxes)
        handles += [Patch(color="none", label=name), *_create_legend(groups)]
    axes = figure.add_axes((left, 0.05, width, top - 0.05))
    image = axes.imshow(
        z_scores[np.ix_(patient_order, feature_order)].T,
        cmap="RdBu_r",
        vmin=-MAX_DISPLAYED_Z_SCORE,
        vmax=MAX_DISPLAYED_Z_SCORE,
        aspect="auto",
        interpolation="none",
    )
    axes.set(
        xticks=[], yticks=[], xlabel=f"{len(patients)} patients", ylabel=f"{len(features)} features"
    )
    figure.colorbar(image, figure.add_axes((0.82, 0.05, 0.015, 0.22)), label="Robust z-score")
    if handles:
        figure.legend(handles=handles, loc="upper left", bbox_to_anchor=(0.805, 0.99), fontsize=5.5)


def _draw_dendrogram(axes: Axes, tree: FloatArray) -> None:
    """Draw without recursion, with leaf `i` of `leaves_list` at x = i."""
    leaf_count = len(tree) + 1
    x, y = np.zeros((2, 2 * leaf_count - 1))
    x[leaves_list(tree)] = np.arange(leaf_count)
    links = []
    for node, (first, second, height, _) in enumerate(tree, leaf_count):
        first, second = int(first), int(second)
        x[node], y[node] = (x[first] + x[second]) / 2, height
        links.append(
            [(x[first], y[first]), (x[first], height), (x[second], height), (x[second], y[second])]
        )
    axes.add_collection(LineCollection(links, colors="black", linewidths=0.4))
    axes.set(xlim=(-0.5, leaf_count - 0.5), ylim=(0, 1.02 * y.max() or 1))
    axes.set_axis_off()


def _create_legend(groups: Sequence[str]) -> list[Patch]:
    styles = assign_group_colours(groups)
    counts = Counter(styles[group] for group in groups)
    return [
        Patch(color=colour, label=f"{label[:_MAX_LEGEND_LENGTH]} ({count})")
        for (label, colour), count in counts.most_common()
    ]
