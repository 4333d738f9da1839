"""The result of a box-error study, and its report files."""

from dataclasses import dataclass, field
from functools import partial
from math import isinf
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from ..core.arrays import Array, FloatArray
from ..model.recipe import Recipe
from .documents import Paragraph, ReportFigure, Section, render_report
from .figures import DOUBLE_COLUMN_WIDTH, GREY
from .plots import COLOURS
from .study_result import count_exclusion_reasons


@dataclass(frozen=True, eq=False)
class BoxErrorLevel:
    """The results at one maximum error of a box's sides.

    Attributes:
        error_mm: The maximum outward error; infinite if only the image's edge limits it.
        concordances: The held-out C-index or AUC of each refit.
        clipped_fraction: The fraction of boxes that were clipped at the image's edge.
    """

    error_mm: float
    concordances: FloatArray
    clipped_fraction: float

    @property
    def name(self) -> str:
        return "unlimited" if isinf(self.error_mm) else f"{self.error_mm:g} mm"

    @property
    def summary(self) -> dict[str, Any]:
        """This level's entry in `metrics.json`."""
        keys = ("low", "lower_quartile", "median", "upper_quartile", "high")
        quantiles = dict(
            zip(keys, np.percentile(self.concordances, [2.5, 25, 50, 75, 97.5]).tolist())
        )
        return quantiles | {"clipped": None if isinf(self.error_mm) else self.clipped_fraction}


@dataclass(frozen=True, eq=False)
class BoxCoverage:
    """The sampled boxes on one patient's slice.

    Attributes:
        plane: The slice's pixels.
        spacing: The pixel size in mm.
        tight_box: The two corners of the tight box, in pixels.
        boxes: Such corners, indexed by error level and box.
    """

    plane: Array
    spacing: FloatArray
    tight_box: FloatArray
    boxes: FloatArray

    def compute_fractions(self, level_index: int) -> FloatArray:
        """Return the fraction of one level's boxes that contain each pixel's centre."""
        rows, columns = (
            (low[:, None] <= np.arange(size) + 0.5) & (np.arange(size) + 0.5 < high[:, None])
            for size, (low, high) in zip(self.plane.shape, self.boxes[level_index].T)
        )
        return np.asarray(rows.T.astype(float) @ columns / len(rows))


@dataclass(frozen=True, eq=False)
class BoxErrorResult:
    """How a recipe's held-out performance depends on the error of a drawn box.

    Attributes:
        recipe: The recipe.
        protocol: The protocol's name.
        outcome_description: How the outcome columns were read.
        exclusions: The reason for each excluded patient, by id.
        patient_counts: The numbers of training and of held-out patients.
        box_count: The number of boxes per patient and level.
        tight_box_concordance: The held-out C-index or AUC with tight boxes.
        edge_distance_mm: The median distance from a tight box's side to the image's edge.
        levels: The results at each error level.
        coverage: The boxes of one example patient.
        table_warnings: Warnings from reading the tables. The report does not hold them.
    """

    recipe: Recipe
    protocol: str
    outcome_description: str
    exclusions: dict[str, str]
    patient_counts: tuple[int, int]
    box_count: int
    tight_box_concordance: float
    edge_distance_mm: float
    levels: list[BoxErrorLevel]
    coverage: BoxCoverage | None
    table_warnings: list[str] = field(default_factory=list)

    @property
    def metric(self) -> str:
        return "C-index" if self.recipe.is_survival else "AUC"

    @property
    def findings(self) -> list[str]:
        """The results as sentences."""
        lines = [
            f"Tight boxes: {self.metric} {self.tight_box_concordance:.3f} on "
            f"{self.patient_counts[1]} held-out patients."
        ]
        for level in self.levels:
            summary = level.summary
            text = (
                f"{level.name.capitalize()}: median {summary['median']:.3f} "
                f"(quartiles {summary['lower_quartile']:.3f} to {summary['upper_quartile']:.3f})"
            )
            if not isinf(level.error_mm):
                text += f"; {level.clipped_fraction:.1%} of boxes clipped by the image"
            lines.append(f"{text}.")
        lines.append(
            f"The image's edge is a median {self.edge_distance_mm:.0f} mm from a tight box's side."
        )
        return lines

    @property
    def metrics(self) -> dict[str, Any]:
        """The content of `metrics.json`."""
        return {
            "metric": self.metric,
            "tight_boxes": self.tight_box_concordance,
            "room_mm": self.edge_distance_mm,
            "levels": {level.name: level.summary for level in self.levels},
            "findings": self.findings,
            "training_patients": self.patient_counts[0],
            "held_out_patients": self.patient_counts[1],
            "boxes": self.box_count,
            "refits": len(self.levels[0].concordances),
            "outcome": self.outcome_description,
            "left_out": count_exclusion_reasons(self.exclusions),
        }


def render_box_error_report(result: BoxErrorResult) -> dict[str, str | bytes]:
    """Render `report.html`, its figures and `metrics.json`, as contents by file name."""
    box_plots = ReportFigure(
        "box-errors",
        "Performance at each error level",
        partial(_draw_box_plots, result),
        note=f"The spread reflects box placement only. The same {result.patient_counts[1]} "
        "patients are held out every time, so it is not a confidence interval.",
    )
    sections = [
        Section("Performance on held-out patients", [*map(Paragraph, result.findings), box_plots])
    ]
    if result.coverage:
        coverage = ReportFigure(
            "coverage",
            "The fraction of boxes that cover each pixel",
            partial(_draw_coverage, result.coverage, result.levels),
            note="One patient, with the tight box in white.",
            width=DOUBLE_COLUMN_WIDTH,
            height=2.2,
        )
        sections.append(Section("Box coverage", [coverage]))
    sections.append(Section("Methods", [*map(Paragraph, _describe_methods(result))]))
    return render_report("Box-error study", sections, result.metrics)


def _describe_methods(result: BoxErrorResult) -> list[str]:
    metrics, (training_count, test_count) = result.metrics, result.patient_counts
    exclusions = (f"Excluded, {reason}: {count}." for reason, count in metrics["left_out"].items())
    return [
        " ".join([result.outcome_description, *exclusions]),
        f"Each patient had {result.box_count} random boxes for each error level. Each side of the "
        "tight box was moved outward by an independent uniform fraction of that level or, at the "
        "unlimited level, of its distance to the image's edge. Boxes were clipped at the edge, so "
        "the effective error is below the nominal level where many were clipped. Features were "
        f"extracted with the protocol {result.protocol}. Then, {metrics['refits']} times for each "
        f"level, one box was sampled for each patient, and the recipe {result.recipe.name}, "
        f"selection included, was fitted to {training_count} patients and tested on the other "
        f"{test_count} (seed {result.recipe.seed}).",
    ]


def _draw_box_plots(result: BoxErrorResult, figure: Figure) -> None:
    axes = figure.subplots()
    axes.boxplot(
        [level.concordances for level in result.levels],
        tick_labels=[level.name for level in result.levels],
        medianprops={"color": COLOURS["high"]},
        flierprops={"markersize": 2},
    )
    axes.axhline(result.tight_box_concordance, color=COLOURS["low"], lw=1, label="Tight boxes")
    axes.axhline(0.5, color=GREY, ls=":", label="Chance")
    axes.set(xlabel="Maximum error of a side", ylabel=f"Held-out {result.metric}")
    axes.legend(frameon=False, loc="lower left")


def _draw_coverage(coverage: BoxCoverage, levels: list[BoxErrorLevel], figure: Figure) -> None:
    height, width = coverage.plane.shape * coverage.spacing
    darkest, brightest = np.nanpercentile(coverage.plane, [1, 99])
    corner, far_corner = coverage.tight_box[:, ::-1] * coverage.spacing[::-1]
    panels, extent = figure.subplots(1, len(levels)), (0, width, height, 0)
    for level_index, (axes, level) in enumerate(zip(panels, levels)):
        axes.imshow(coverage.plane, "gray", vmin=darkest, vmax=brightest, extent=extent)
        percentages = np.ma.masked_equal(100 * coverage.compute_fractions(level_index), 0)
        overlay = axes.imshow(percentages, "plasma", vmin=0, vmax=100, alpha=0.55, extent=extent)
        axes.add_patch(Rectangle(corner, *(far_corner - corner), fill=False, color="white", lw=0.8))
        axes.set_title(level.name)
        axes.set_axis_off()
    figure.colorbar(overlay, ax=panels, label="Boxes covering the pixel (%)", shrink=0.8)
