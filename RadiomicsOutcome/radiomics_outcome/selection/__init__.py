"""Feature selectors with scikit-learn's interface."""

from typing import TYPE_CHECKING

from ..core.lazy_exports import create_lazy_getattr

if TYPE_CHECKING:
    from .selector import (
        BestOfGroupSelector,
        BorutaSelector,
        ClusterSelector,
        CorrelationSelector,
        LassoSelector,
        MannWhitneySelector,
        MrmrSelector,
        ReliefFSelector,
        RentSelector,
        StabilitySelector,
    )
    from .stability import RepeatedMeasurements

__all__ = [
    "BestOfGroupSelector",
    "BorutaSelector",
    "ClusterSelector",
    "CorrelationSelector",
    "LassoSelector",
    "MannWhitneySelector",
    "MrmrSelector",
    "ReliefFSelector",
    "RentSelector",
    "RepeatedMeasurements",
    "StabilitySelector",
]
__getattr__ = create_lazy_getattr(__name__, __all__, ["selector"])
