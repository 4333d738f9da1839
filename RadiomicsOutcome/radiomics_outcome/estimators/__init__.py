"""Classifiers and survival models with scikit-learn's interface."""

from typing import TYPE_CHECKING

from ..core.lazy_exports import create_lazy_getattr

if TYPE_CHECKING:
    from .boosting import GradientBoosting, SurvivalBoosting
    from .forest import RandomForest
    from .icare import Icare, SurvivalIcare
    from .linear import CoxModel, LogisticModel
    from .perceptron import MultilayerPerceptron
    from .svm import SupportVectorMachine
    from .targets import create_survival_target
    from .tree_ensembles import ExtraTrees, SurvivalExtraTrees, SurvivalForest

__all__ = [
    "CoxModel",
    "ExtraTrees",
    "GradientBoosting",
    "Icare",
    "LogisticModel",
    "MultilayerPerceptron",
    "RandomForest",
    "SupportVectorMachine",
    "SurvivalBoosting",
    "SurvivalExtraTrees",
    "SurvivalForest",
    "SurvivalIcare",
    "create_survival_target",
]
__getattr__ = create_lazy_getattr(
    __name__,
    __all__,
    ["targets", "linear", "svm", "forest", "perceptron", "tree_ensembles", "boosting", "icare"],
)
