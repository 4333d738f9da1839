"""The shared figure style, the export of figures, and the drawing of a `Plot`."""

import io
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from PIL import Image

from .plots import COLOURS, Plot

# A dollar sign in a user's label must not start a formula.
STYLE: dict[Any, Any] = {"text.parse_math": False, "font.size": 9}
GREY = "#8A939C"
# 89 mm and 183 mm, in inches.
SINGLE_COLUMN_WIDTH, DOUBLE_COLUMN_WIDTH = 89 / 25.4, 183 / 25.4
PRINT_DPI = 300
_POINTS_PER_INCH = 72
_PRINT_STYLE: dict[Any, Any] = STYLE | {
    "font.size": 7,
    "axes.titlesize": 7,
    # A fixed position saves measuring every tick label on each draw.
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    # Text stays editable, and the same figure gives the same bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "radiomics-outcome",
}


def encode_png(figure: Figure) -> bytes:
    """Return `figure` as PNG bytes for the screen, without software metadata."""
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=150, metadata={"Software": None})
    return content.getvalue()


@matplotlib.rc_context(_PRINT_STYLE)
def export_figure(
    draw: Callable[[Figure], object], width: float, height: float
) -> tuple[bytes, bytes]:
    """Build and lay out a figure once, and return it as SVG and as PNG at `PRINT_DPI`.

    Args:
        draw: Draws on the empty figure. Subplots get a constrained layout.
        width: In inches.
        height: In inches.
    """
    figure = Figure(figsize=(width, height), dpi=PRINT_DPI, layout="constrained")
    FigureCanvasAgg(figure)
    draw(figure)
    return _encode_for_print(figure)


def _encode_for_print(figure: Figure) -> tuple[bytes, bytes]:
    layout_engine = figure.get_layout_engine()
    if layout_engine and any(axes.get_subplotspec() for axes in figure.axes):
        layout_engine.execute(figure)
    # With a layout engine, each export would lay out and draw the figure once more.
    figure.set_layout_engine(None)
    svg, png = io.BytesIO(), io.BytesIO()
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image = Image.frombuffer("RGBA", size, pixels).convert("RGB")
    image.save(png, "png", dpi=(PRINT_DPI, PRINT_DPI), compress_level=2)
    figure.savefig(svg, format="svg", dpi=PRINT_DPI, metadata={"Creator": None, "Date": None})
    return svg.getvalue(), png.getvalue()


def add_axes(
    figure: Figure, left: float = 0.5, bottom: float = 0.42, right: float = 0.12, top: float = 0.1
) -> Axes:
    """Add axes that fill `figure` up to the given margins, which are in inches."""
    width, height = figure.get_size_inches()
    inner_width, inner_height = width - left - right, height - bottom - top
    axes = figure.add_axes(
        (left / width, bottom / height, inner_width / width, inner_height / height)
    )
    position_axis_labels(axes)
    return axes


def position_axis_labels(axes: Axes) -> None:
    """Put the axis labels beyond the tick labels. Call it again after resizing `axes`."""
    # Fixed positions save measuring every tick label on each draw.
    box = axes.bbox.transformed(axes.figure.dpi_scale_trans.inverted())
    left, inner_width, inner_height = box.x0, box.width, box.height
    font_size = matplotlib.rcParams["font.size"] / _POINTS_PER_INCH
    axes.xaxis.set_label_coords(0.5, -2.5 * font_size / inner_height)
    axes.yaxis.set_label_coords(-min(left - 1.5 * font_size, 4.4 * font_size) / inner_width, 0.5)


def add_row_axes(figure: Figure, labels: Sequence[str], right: float = 0.15) -> Axes:
    """Add axes with a row at y = 0, 1, ... for each of `labels`, from the top.

    A long label is wrapped to two lines. `right` is the right margin in inches.
    """
    max_length = int(9 * figure.get_figwidth())
    wrapped = [textwrap.fill(label, max_length, max_lines=2) for label in labels]
    lines = [line for label in wrapped for line in label.splitlines()]
    axes = add_axes(figure, left=_measure_text_width(lines) + 0.15, right=right)
    axes.set(yticks=[], ylim=(len(labels) - 0.4, -0.6))
    for row, label in enumerate(wrapped):
        axes.text(-0.015, row, label, transform=axes.get_yaxis_transform(), ha="right", va="center")
    return axes


def _measure_text_width(lines: Sequence[str]) -> float:
    """Return the width in inches of the widest of the three longest `lines`."""
    widths = [
        text_to_path.get_text_width_height_descent(line, FontProperties(), ismath=False)[0]
        for line in sorted(lines, key=len)[-3:]
    ]
    return float(max(widths, default=0)) / _POINTS_PER_INCH


@matplotlib.rc_context(STYLE)
def render_plot(plot: Plot) -> bytes:
    """Render `plot` as a PNG for the screen."""
    figure = Figure(figsize=(6.4, 4.2))
    draw_plot(plot, figure)
    return encode_png(figure)


def draw_plot(plot: Plot, figure: Figure) -> None:
    """Draw `plot` on `figure`, with its confidence bands and its table of numbers at risk."""
    line_height = 1.5 * matplotlib.rcParams["font.size"] / _POINTS_PER_INCH
    width, height = figure.get_size_inches()
    title = textwrap.fill(plot.title, int(2.2 * width / line_height))
    row_labels = [plot.group_labels[group].partition("-risk ")[0] for group in plot.at_risk]
    bottom = line_height * (3 + len(row_labels) + bool(row_labels))
    left = max(3.7 * line_height, _measure_text_width(row_labels) + 1.8 * line_height)
    axes = add_axes(figure, left, bottom, top=line_height * (1.6 + title.count("\n")))
    lower_limits = None
    for series in plot.series:
        if series.style == "marks":
            size = 0.6 * matplotlib.rcParams["font.size"]
            axes.plot(series.x, series.y, "|", color=series.colour, markersize=size, mew=size / 8)
        elif series.style != "limit":
            line_style = "--" if series.style == "patient" else "-"
            line_width = matplotlib.rcParams["lines.linewidth"] * (1.7 if series.emphasised else 1)
            axes.plot(
                series.x,
                series.y,
                line_style,
                color=series.colour,
                lw=line_width,
                label=series.label,
            )
        elif lower_limits is None:
            lower_limits = series.y
        else:
            axes.fill_between(
                series.x, lower_limits, series.y, color=series.colour, alpha=0.14, lw=0
            )
            lower_limits = None
    axes.set(
        xlim=(0, plot.x_max), ylim=(0, 1.02 * plot.y_max), xlabel=plot.x_label, ylabel=plot.y_label
    )
    figure.text(0.5, 1 - 0.3 * line_height / height, title, ha="center", va="top")
    axes.spines[["top", "right"]].set_visible(False)
    # A longer legend would cover the curves, and the table at risk names the groups by colour.
    patient_labels = {s.label for s in plot.series if s.style == "patient" or s.emphasised}
    handles = [
        handle
        for handle, label in zip(*axes.get_legend_handles_labels())
        if len(plot.at_risk) <= 2 or label in patient_labels
    ]
    if handles:
        axes.legend(handles=handles, frameon=False, loc=plot.free_corner)
    if not plot.ticks:
        return
    axes.set_xticks(plot.ticks)
    figure.text(0.01, (bottom - 3.4 * line_height) / height, "At risk", weight="bold")
    for row, (group, counts) in enumerate(plot.at_risk.items()):
        y = (bottom - (4.4 + row) * line_height) / height
        figure.text(0.01, y, row_labels[row], color=COLOURS[group])
        for tick, count in zip(plot.ticks, counts):
            x = axes.get_position().x0 + axes.get_position().width * tick / plot.x_max
            figure.text(x, y, str(count), ha="center", color=COLOURS[group])
