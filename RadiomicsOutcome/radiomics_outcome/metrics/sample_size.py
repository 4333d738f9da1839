"""The minimum sample size for developing a prediction model (Riley et al., 2019 and 2020)."""

from dataclasses import dataclass
from math import ceil, exp, expm1, log, log1p

from .concordance import Z_95

# Riley et al. (2020) recommend this fraction of the largest possible Cox-Snell R² where no earlier
# model suggests a value.
DEFAULT_NAGELKERKE_R2 = 0.15
_MIN_SHRINKAGE = 0.9
_MAX_OPTIMISM = 0.05
_MAX_RISK_MARGIN = 0.05


@dataclass(frozen=True)
class SampleSizeCriteria:
    """The number of patients that each criterion requires.

    Attributes:
        shrinkage: For an expected uniform shrinkage factor of at least 0.9.
        optimism: For an optimism of at most 0.05 in Nagelkerke's R².
        overall_risk: For a margin of error of at most 0.05 in the overall risk.
    """

    shrinkage: int
    optimism: int
    overall_risk: int

    @property
    def minimum(self) -> int:
        """The number of patients that meets every criterion."""
        return max(self.shrinkage, self.optimism, self.overall_risk)


def compute_binary_sample_size(
    parameter_count: int, prevalence: float, cox_snell_r2: float | None = None
) -> SampleSizeCriteria:
    """Compute the criteria for a binary outcome.

    Args:
        parameter_count: The number of candidate parameters, before any selection.
        prevalence: The fraction of patients with the event.
        cox_snell_r2: The anticipated R²; by default `DEFAULT_NAGELKERKE_R2` of its maximum.
    """
    null_log_likelihood = prevalence * log(prevalence) + (1 - prevalence) * log1p(-prevalence)
    risk_size = (Z_95 / _MAX_RISK_MARGIN) ** 2 * prevalence * (1 - prevalence)
    return _compute_criteria(parameter_count, null_log_likelihood, cox_snell_r2, risk_size)


def compute_survival_sample_size(
    parameter_count: int,
    event_rate: float,
    mean_follow_up: float,
    horizon: float,
    cox_snell_r2: float | None = None,
) -> SampleSizeCriteria:
    """Compute the criteria for a survival outcome, under an exponential null model.

    Args:
        parameter_count: The number of candidate parameters, before any selection.
        event_rate: The number of events per unit of follow-up time.
        mean_follow_up: The mean time to the event or to censoring.
        horizon: The time at which the risk is predicted.
        cox_snell_r2: The anticipated R²; by default `DEFAULT_NAGELKERKE_R2` of its maximum.
    """
    event_fraction = event_rate * mean_follow_up
    null_log_likelihood = event_fraction * (log(event_fraction) - 1)
    # The risk is concave in the rate, so its lower confidence limit is the more distant one.
    rate_margin = log1p(_MAX_RISK_MARGIN * exp(min(event_rate * horizon, 700))) / horizon
    risk_size = (Z_95 / rate_margin) ** 2 * event_rate / mean_follow_up
    return _compute_criteria(parameter_count, null_log_likelihood, cox_snell_r2, risk_size)


def _compute_criteria(
    parameter_count: int, null_log_likelihood: float, r2: float | None, risk_size: float
) -> SampleSizeCriteria:
    """`null_log_likelihood` is per patient, and `r2` is Cox and Snell's."""
    max_r2 = -expm1(2 * null_log_likelihood)
    anticipated_r2 = DEFAULT_NAGELKERKE_R2 * max_r2 if r2 is None else r2

    def compute_size(shrinkage: float) -> int:
        return ceil(parameter_count / ((shrinkage - 1) * log1p(-anticipated_r2 / shrinkage)))

    return SampleSizeCriteria(
        shrinkage=compute_size(_MIN_SHRINKAGE),
        optimism=compute_size(anticipated_r2 / (anticipated_r2 + _MAX_OPTIMISM * max_r2)),
        overall_risk=ceil(risk_size),
    )
