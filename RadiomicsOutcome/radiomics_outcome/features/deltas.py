"""Delta features: the change of each feature from a baseline image to a follow-up image."""

from collections.abc import Iterable, Iterator, Mapping
from math import nan

from ..core.image_names import DeltaName, list_source_images, parse_delta_name
from .catalogue import FeatureColumn, parse_column
from .protocol import Protocol

ZERO_BASELINE_REASON = "the baseline value is zero, so there is no relative change"
# Below this fraction of the follow-up value, a baseline is the rounding error of a zero.
_ZERO_FRACTION = 1e-12


def list_measured_columns(columns: Iterable[FeatureColumn]) -> list[FeatureColumn]:
    """Replace each delta column by its baseline and follow-up columns, without duplicates."""
    measured_columns = (
        column._replace(image=role) if column.image else column
        for column in columns
        for role in list_source_images(column.image or "")
    )
    return list(dict.fromkeys(measured_columns))


def list_delta_columns(protocol: Protocol, column_names: Iterable[str]) -> list[FeatureColumn]:
    """Return the protocol's delta columns for the features that both of their images have."""
    if not protocol.deltas:
        return []
    columns = dict.fromkeys(filter(None, map(parse_column, column_names)))
    return [
        column._replace(image=str(name))
        for name in protocol.delta_names
        for column in columns
        if column.image == name.baseline and column._replace(image=name.follow_up) in columns
    ]


def compute_deltas(
    columns: Iterable[FeatureColumn], values: Mapping[str, float], reasons: Mapping[str, str]
) -> Iterator[tuple[str, float, str]]:
    """Yield the name, the value and any reason for NaN, of each delta among `columns`.

    Args:
        columns: Columns of single images are skipped.
        values: The measured values, by column name.
        reasons: Why a measured value is undefined, by column name.
    """
    for column in columns:
        if delta := parse_delta_name(column.image):
            yield column.full_name, *_compute_delta(delta, column, values, reasons)


def _compute_delta(
    delta: DeltaName, column: FeatureColumn, values: Mapping[str, float], reasons: Mapping[str, str]
) -> tuple[float, str]:
    roles = delta.baseline, delta.follow_up
    names = [column._replace(image=role).full_name for role in roles]
    for role, name in zip(roles, names):
        if name in reasons:
            return nan, f"on {role}, {reasons[name]}"
    baseline, follow_up = (values[name] for name in names)
    if delta.kind == "absolute":
        return follow_up - baseline, ""
    if abs(baseline) <= _ZERO_FRACTION * abs(follow_up):
        return nan, ZERO_BASELINE_REASON
    return (follow_up - baseline) / abs(baseline), ""
