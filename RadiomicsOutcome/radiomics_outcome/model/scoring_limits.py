"""The interval of each input within which a model gives a score."""

import re
from math import asinh, inf, log, sinh

from ..core.image_names import parse_delta_name
from ..features.catalogue import parse_column
from .inputs import Input, Term

# Margins beyond the training range, in training ranges.
_CLINICAL_MARGIN, _FEATURE_MARGIN = 1, 3
# A margin grows with the ratio of its tail to the opposite tail, up to this factor.
_MAX_TAIL_RATIO = 5
# A size this many times under the training minimum or over the maximum is in another unit.
_MAX_SIZE_RATIO = 10
_SIZE = re.compile(r"(?i)volume|diameter|surface_?area|axis_?length")
_INTENSITY = re.compile(r"Mean|Median|\d+Percentile|RootMeanSquared|SUV(mean|peak|max)")
# Margin of the remaining features, in training ranges on the inverse hyperbolic sine scale. It is
# 5 training ranges for a symmetric feature, and at most a factor of 10,000 for a heavy tail.
_HEAVY_TAIL_MARGIN, _MAX_HEAVY_TAIL_RATIO = 1.25, 10_000
# These filters rescale by the image's maximum, so real values differ by more orders of magnitude.
_NONLINEAR_FILTERS = ("exponential", "logarithm", "square", "squareroot")
_NONLINEAR_FILTER_MARGIN = 2


def compute_scoring_limits(source: Input, term: Term) -> tuple[float, float]:
    """Compute the lowest and highest value of an input that the model scores.

    Clinical values, sizes and unfiltered intensities have physical units, and little room beyond
    the training range. Texture and filtered features are heavy-tailed and depend on the scanner,
    so their margin is measured on a scale that is logarithmic in the tails.

    Args:
        source: The input of `term`.
        term: Holds the training minimum (`low`), median (`fill`) and maximum (`high`).

    Returns:
        `(lower, upper)`, infinite for a category, a network's score or a term with no range.
    """
    low, median, high = term.low, term.fill, term.high
    if low is None or high is None or low == high or term.level is not None or source.from_network:
        return -inf, inf
    column = parse_column(source.name)
    # A change of size can have either sign, whatever the training patients had.
    is_delta = bool(column and parse_delta_name(column.image))
    may_be_size = column is None or (column.family.startswith("shape") and not is_delta)
    if may_be_size and _SIZE.search(column.name if column else source.name) and low >= 0:
        return low / _MAX_SIZE_RATIO, high * _MAX_SIZE_RATIO
    if source.clinical:
        lower, upper = _extend_linearly(low, median, high, _CLINICAL_MARGIN)
        if term.log:
            upper = max(upper, high * _MAX_SIZE_RATIO)
        # Zero or less is a code for a missing value in a quantity such as age, which is positive
        # by a wide margin. A negative value is one in a count or a skewed positive quantity.
        if low > (high - low) / 4:
            return max(lower, low / _MAX_SIZE_RATIO), upper
        return (max(lower, 0) if low == 0 or term.log else lower), upper
    if column and column.filter == "original" and _INTENSITY.fullmatch(column.name):
        return _extend_linearly(low, median, high, _FEATURE_MARGIN)
    scale = max(min(median - low, high - median), 1e-6 * (high - low))
    start, end = asinh((low - median) / scale), asinh((high - median) / scale)
    margin = min(_HEAVY_TAIL_MARGIN * (end - start), log(_MAX_HEAVY_TAIL_RATIO))
    if column and column.filter in _NONLINEAR_FILTERS:
        margin = _NONLINEAR_FILTER_MARGIN * (end - start)
    return median + scale * sinh(start - margin), median + scale * sinh(end + margin)


def _extend_linearly(low: float, median: float, high: float, margin: float) -> tuple[float, float]:
    def compute_extension(tail: float, opposite_tail: float) -> float:
        ratio = tail / opposite_tail if opposite_tail > 0 else inf
        return margin * (high - low) * min(max(ratio, 1), _MAX_TAIL_RATIO)

    return (
        low - compute_extension(median - low, high - median),
        high + compute_extension(high - median, median - low),
    )
