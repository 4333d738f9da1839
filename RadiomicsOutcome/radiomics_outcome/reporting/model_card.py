"""The calibration plot of a model card, as plain data, as text and on a page of its own."""

from ..model.model import Model
from ..model.validation import CalibrationCurve, Validation
from .formatting import build_card_sections, format_horizon_label, format_sample_size
from .plots import COLOURS, Plot, Series


def _select_curve(model: Model) -> tuple[Validation, CalibrationCurve] | None:
    """Return the latest validation that has calibration curves, and its curve at two years."""
    for validation in reversed(model.validations):
        if validation.calibration_curves:
            # The second of the default horizons is two years, as in a result's headline.
            return validation, validation.calibration_curves[:2][-1]
    return None


def build_calibration_plot(model: Model) -> Plot | None:
    """Plot the observed event rate against the predicted probability, with 95% CIs.

    Returns:
        None if no validation of `model` stores a calibration curve.
    """
    if not (selected := _select_curve(model)):
        return None
    validation, curve = selected
    predicted = [100 * probability for probability in curve.predicted]
    observed, low, high = (
        [100 * getattr(estimate, key) for estimate in curve.observed]
        for key in ("value", "low", "high")
    )
    source = "external" if validation.external else "out-of-fold"
    colour = COLOURS["low"]
    return Plot(
        f"{format_horizon_label(model, curve.horizon)}: "
        f"{format_sample_size(validation, model.card.simulated)}, {source}",
        "Predicted probability (%)",
        "Observed event rate (%)",
        100,
        100,
        [
            Series("Observed, with 95% CI", "curve", colour, predicted, observed),
            Series("Lower 95% confidence limit", "limit", colour, predicted, low),
            Series("Upper 95% confidence limit", "limit", colour, predicted, high),
            Series("Quantile groups", "marks", colour, predicted, observed),
            Series("Perfect calibration", "patient", COLOURS["ungrouped"], [0, 100], [0, 100]),
        ],
        free_corner="upper left",
    )


def describe_calibration(model: Model) -> list[str]:
    """Return the points of `build_calibration_plot` as lines of text, after a title."""
    plot, selected = build_calibration_plot(model), _select_curve(model)
    if not (plot and selected):
        return []
    curve = selected[1]
    return [
        plot.title,
        *(
            f"Predicted {predicted:.0%}, observed {observed.value:.0%} "
            f"(95% CI {observed.low:.0%} to {observed.high:.0%})"
            for predicted, observed in zip(curve.predicted, curve.observed)
        ),
    ]


def render_calibration_figure(model: Model) -> bytes | None:
    """Render `build_calibration_plot` as a PNG."""
    from .figures import render_plot

    plot = build_calibration_plot(model)
    return render_plot(plot) if plot else None


def render_model_card(model: Model) -> str:
    """Render the card of `model`, with its calibration plot, as self-contained HTML."""
    from .pages import render_template

    return render_template(
        "model_card.html",
        title=model.title,
        card=build_card_sections(model),
        calibration_figure=render_calibration_figure(model),
    )
