"""What a fit of the recipe `auto` chose. A model file stores it as the model's `settings`."""

from collections.abc import Mapping
from typing import Any, Self

from ..core.schema import Schema

INCREMENT_NAMES = ("sparse", "dense", "trees")


class AutoChoice(Schema):
    """The weights of the averaged models, which sum to 1.

    Attributes:
        baseline_terms: The baseline model's inputs: "volume and clinical", "volume", "clinical"
            or "none".
        baseline_weight: The weight of the baseline model alone.
        sparse_weight: That of the baseline model with an elastic net added.
        dense_weight: That of the baseline model with a ridge regression added.
        trees_weight: That of the baseline model with extra trees added.
        log_bayes_factor: The natural logarithm of the ratio of the inner folds' likelihoods: the
            mean over all weights, against the baseline model alone.
    """

    baseline_terms: str
    baseline_weight: float
    sparse_weight: float = 0
    dense_weight: float = 0
    trees_weight: float = 0
    log_bayes_factor: float

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self | None:
        """Return the choice in a model's `settings`, or None if another recipe fitted it."""
        if not cls.model_fields.keys() <= settings.keys():
            return None
        return cls(**{key: settings[key] for key in cls.model_fields})

    @property
    def weights(self) -> dict[str, float]:
        """The weight of "baseline" and of each of `INCREMENT_NAMES`."""
        return {name: getattr(self, f"{name}_weight") for name in ("baseline", *INCREMENT_NAMES)}

    @property
    def increments(self) -> list[str]:
        """The names of the models that were added to the baseline model."""
        return [name for name in INCREMENT_NAMES if self.weights[name]]
