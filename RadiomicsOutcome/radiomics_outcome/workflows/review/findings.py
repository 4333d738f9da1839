"""The rules by which a patient is suspicious. Each returns pairs of a patient id and a finding."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...core.arrays import FloatArray, IntArray
from ...features.warning_kinds import get_warning_kind
from ...imaging.contour_fit import ContourFit
from ...metrics.outliers import MIN_REFERENCE_COUNT, compute_range_excess, compute_robust_z_scores
from ...reporting.review_overview import Finding

Findings = Iterator[tuple[str, Finding]]

# The gain in agreement from which a copy fits better. A shift needs more, being the best of 1,300.
_MIN_SHIFT_GAIN = 0.12
_MIN_FLIP_GAIN = 0.04
# Below this median, lesions are not brighter than their surroundings, and any nearby edge wins.
_MIN_MEDIAN_AGREEMENT = 0.2
_MIN_RANGE_EXCESS = 10
_MIN_FEATURE_Z_SCORE = 4
_MIN_OUTLYING_FRACTION = 0.1
_MIN_VOLUME_Z_SCORE = 3
_MIN_CENTRE_SIZE = 20
# A kind of warning is common if more than this fraction, and this number, of patients have it.
_MAX_UNUSUAL_FRACTION = 0.05
_MAX_UNUSUAL_COUNT = 3


def has_visible_edges(fits: Mapping[str, ContourFit]) -> bool:
    """Return whether a cohort's contours follow bright edges, in place or flipped."""
    agreements = [max(fit.agreement, fit.flipped_agreement) for fit in fits.values()]
    return bool(np.median(agreements) >= _MIN_MEDIAN_AGREEMENT)


def find_mismatches(subject: str, fits: Mapping[str, ContourFit]) -> Findings:
    """Find the contours `subject`, such as `GTVp on CT`, that fit better flipped or shifted."""
    for patient_id, fit in fits.items():
        alternatives = [
            (agreement - min_gain, agreement, change)
            for agreement, min_gain, change in (
                (fit.flipped_agreement, _MIN_FLIP_GAIN, f"flipped {fit.flip_name}"),
                (fit.shifted_agreement, _MIN_SHIFT_GAIN, f"shifted by {fit.shift_mm:.0f} mm"),
            )
            if agreement - fit.agreement > min_gain
        ]
        if alternatives:
            _, agreement, change = max(alternatives)
            text = (
                f"{subject} fits the image better when {change} (edge agreement {agreement:.2f}, "
                f"against {fit.agreement:.2f} in place)."
            )
            yield patient_id, Finding("mismatch", text, agreement - fit.agreement)


def classify_warnings(warnings: Mapping[str, Sequence[str]]) -> Findings:
    """Divide the `warnings` of all measured patients into unusual and common ones."""
    counts = Counter(
        kind for texts in warnings.values() for kind in {*map(get_warning_kind, texts)}
    )
    max_count = max(_MAX_UNUSUAL_COUNT, _MAX_UNUSUAL_FRACTION * len(warnings))
    for patient_id, texts in warnings.items():
        for text in texts:
            count = counts[get_warning_kind(text)]
            yield (
                patient_id,
                Finding("common warning" if count > max_count else "warning", text, 1 / count),
            )


def find_feature_outliers(
    ids: Sequence[str], names: Sequence[str], values: FloatArray, centres: Sequence[str]
) -> Findings:
    """Find patients with an extreme value or many outlying ones, within their centre if it is large.

    Args:
        ids: The patient of each row of `values`.
        names: The feature of each column.
        values: The features.
        centres: Each patient's centre, or "".
    """
    for rows, reference_rows, group_name in _iter_reference_groups(centres):
        excesses, (lows, highs) = compute_range_excess(values[rows], values[reference_rows])
        z_scores = np.abs(compute_robust_z_scores(values[rows], values[reference_rows]))
        for row, excess, z_score in zip(rows, excesses, z_scores):
            if excess[column := excess.argmax()] >= _MIN_RANGE_EXCESS:
                extreme_count = np.count_nonzero(excess >= _MIN_RANGE_EXCESS)
                text = (
                    f"{names[column]} is {values[row, column]:.3g}, where 95% of {group_name} lie "
                    f"from {lows[column]:.3g} to {highs[column]:.3g}"
                    f"{f'; {extreme_count} features are extreme' if extreme_count > 1 else ''}."
                )
                yield ids[row], Finding("outlier", text, float(np.log10(excess[column])))
            count = np.count_nonzero(z_score > _MIN_FEATURE_Z_SCORE)
            if count > _MIN_OUTLYING_FRACTION * len(names):
                text = (
                    f"{count} of {len(names)} features are over {_MIN_FEATURE_Z_SCORE} robust "
                    f"standard deviations from the median of {group_name}; the furthest is "
                    f"{names[z_score.argmax()]}."
                )
                yield (
                    ids[row],
                    Finding("outlier", text, count / len(names) / _MIN_OUTLYING_FRACTION),
                )


def find_volume_outliers(subject: str, unit: str, volumes: Mapping[str, float]) -> Findings:
    """Find the positive `volumes` whose logarithm is outlying. `subject` and `unit` are for the text."""
    if len(volumes) < MIN_REFERENCE_COUNT:
        return
    values = np.array([*volumes.values()])[:, None]
    for (patient_id, volume), (z_score,) in zip(
        volumes.items(), compute_robust_z_scores(values, values)
    ):
        if abs(z_score) > _MIN_VOLUME_Z_SCORE:
            text = (
                f"{subject} is unusually {'large' if z_score > 0 else 'small'}: {volume:.3g}{unit}, "
                f"where the median is {np.median(values):.3g}{unit}."
            )
            yield patient_id, Finding("volume", text, abs(z_score))


def _iter_reference_groups(centres: Sequence[str]) -> Iterator[tuple[IntArray, IntArray, str]]:
    """Yield the rows of each centre, the rows with which they are compared, and a name for those."""
    if len(centres) < MIN_REFERENCE_COUNT:
        return
    for centre in dict.fromkeys(centres):
        rows = np.flatnonzero(np.array(centres) == centre)
        if centre and len(rows) >= _MIN_CENTRE_SIZE:
            yield rows, rows, f"the patients of {centre}"
        else:
            yield rows, np.arange(len(centres)), "the patients"
