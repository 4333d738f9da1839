"""The verdicts of an external validation: on incremental value, and on calibration."""

from ..core.errors import format_list
from ..metrics.concordance import Estimate
from ..model.calibration import HorizonCalibration
from ..model.validation import ReferenceBaseline, Validation


def format_gain(gain: Estimate) -> str:
    """Format a signed difference with its interval, such as `+0.020, 95% CI -0.010 to +0.050`."""
    return f"{gain.value:+.3f}, 95% CI {gain.low:+.3f} to {gain.high:+.3f}"


def describe_verdict(metric: str, validation: Validation, reference: ReferenceBaseline) -> str:
    """State whether radiomics adds to volume and the clinical inputs together.

    A frozen model can beat a frozen baseline merely by weighting the clinical inputs better for
    these patients. The verdict is therefore positive only if the score also adds to a baseline
    that was refitted to them.
    """
    name = reference.name.removesuffix(" alone")
    if not reference.has_radiomics:
        return (
            "The model has no radiomic input other than size, so no gain over a baseline model "
            "is evidence for radiomics."
        )
    if reference.missing:
        return (
            "The incremental value of radiomics cannot be tested, because the baseline models "
            f"lack {format_list(reference.missing)}."
        )
    addition = next((row for row in validation.additions if row.name == reference.name), None)
    if addition is None:
        return (
            f"The incremental value of radiomics over {name} cannot be tested, because there are "
            "too few patients or events to refit that baseline."
        )
    combined_value, adds_value = addition.concordance.value, addition.gain.low > 0
    refitted_text = (
        f"{metric} {combined_value:.3f} with the model's score, against "
        f"{combined_value - addition.gain.value:.3f} without it in the same folds "
        f"({format_gain(addition.gain)})"
    )
    verdict = "significant" if adds_value else "no significant"
    text = f"Radiomics has {verdict} incremental value over {name}"
    if reference.fit == "none":
        return f"{text}: {refitted_text}. No clinical input was available to compare with."
    if reference.fit == "refitted":
        return (
            f"{text}, by cross-validation on these patients only, because no frozen baseline "
            f"applies: {refitted_text}."
        )
    gain = next(row.gain for row in validation.comparisons if row.name == reference.name)
    details = (
        f"Against that baseline as frozen in training, the model's {metric} differs by "
        f"{format_gain(gain)}. Refitted to these patients: {refitted_text}."
    )
    if adds_value and gain.low <= 0:
        text += " once that baseline is refitted, but the frozen model is not shown to beat it"
    elif gain.low > 0 and not adds_value:
        text += (
            " once that baseline is refitted, so the frozen model's gain may come from its "
            "weights for those inputs"
        )
    return f"{text}. {details}"


def describe_calibration(calibration: HorizonCalibration, label: str) -> str:
    """State the calibration at the horizon `label`, and any significant departure from the ideal."""
    ratio, slope = calibration.observed_to_expected, calibration.slope
    text = (
        f"{label}: {calibration.observed.value:.0%} observed and {calibration.expected:.0%} "
        f"predicted, O/E {_format_ratio(ratio)}"
    )
    text += f"; calibration slope {_format_ratio(slope)}." if slope else "."
    if ratio.high < 1 or ratio.low > 1:
        text += f" The model {'over' if ratio.high < 1 else 'under'}estimates the risk."
    if slope and slope.high < 1:
        text += " Its predictions are too extreme."
    elif slope and slope.low > 1:
        text += " Its predictions vary too little."
    return text


def describe_null_comparison(calibration: HorizonCalibration, label: str) -> str:
    """Compare the Brier score at the horizon `label` with that of predicting the observed rate."""
    difference = calibration.brier_difference
    if difference.value > 0:
        verdict = "worse than the null model, which gives every patient the observed rate"
        verdict = (
            f"significantly {verdict}"
            if difference.low > 0
            else f"{verdict}, though not significantly"
        )
    else:
        verdict = f"{'' if difference.high < 0 else 'not '}significantly better than the null model"
    return (
        f"{label}, the model's probabilities are {verdict}: Brier score "
        f"{calibration.brier.value:.3f} against {calibration.null_brier:.3f} "
        f"({format_gain(difference)})."
    )


def _format_ratio(estimate: Estimate) -> str:
    return f"{estimate.value:.2f} (95% CI {estimate.low:.2f} to {estimate.high:.2f})"
