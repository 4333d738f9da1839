"""The estimators that a recipe's `learner` can name.

An entry holds only what inference needs. The class, which owns the settings, the description and
the ONNX export, is imported on first use, so opening a model imports neither scikit-learn nor torch.
"""

from importlib import import_module
from typing import Any, NamedTuple

_ROOT_PACKAGE = __name__.rsplit(".", 2)[0]
# The `learner` of a model that was trained with a user's own scikit-learn classifier.
USER_CLASSIFIER = "scikit-learn"
# The `learner` that serves every kind of outcome.
AUTO = "auto"


class EstimatorEntry(NamedTuple):
    """The location of an `estimators.base.Estimator` subclass.

    Attributes:
        module: The module's name. A leading dot stands for `radiomics_outcome`.
        class_name: The class's name in that module.
        is_survival: Whether it is fitted to event times, and scores a log hazard ratio.
    """

    module: str
    class_name: str
    is_survival: bool = False

    def import_class(self) -> Any:
        """Import and return the estimator class."""
        return getattr(import_module(self.module, _ROOT_PACKAGE), self.class_name)


ESTIMATORS = {
    # `Recipe.adapt_to_outcome` replaces the first with one of the other two.
    AUTO: EstimatorEntry(".estimators.auto", "AutoClassifier"),
    "binary-auto": EstimatorEntry(".estimators.auto", "AutoClassifier"),
    "survival-auto": EstimatorEntry(".estimators.auto", "AutoSurvivalModel", is_survival=True),
    "cox": EstimatorEntry(".estimators.linear", "CoxModel", is_survival=True),
    "logistic": EstimatorEntry(".estimators.linear", "LogisticModel"),
    "forest": EstimatorEntry(".estimators.forest", "RandomForest"),
    "extra-trees": EstimatorEntry(".estimators.tree_ensembles", "ExtraTrees"),
    "boosting": EstimatorEntry(".estimators.boosting", "GradientBoosting"),
    "icare": EstimatorEntry(".estimators.icare", "Icare"),
    "survival-forest": EstimatorEntry(
        ".estimators.tree_ensembles", "SurvivalForest", is_survival=True
    ),
    "survival-extra-trees": EstimatorEntry(
        ".estimators.tree_ensembles", "SurvivalExtraTrees", is_survival=True
    ),
    "survival-boosting": EstimatorEntry(
        ".estimators.boosting", "SurvivalBoosting", is_survival=True
    ),
    "survival-icare": EstimatorEntry(".estimators.icare", "SurvivalIcare", is_survival=True),
    "svm": EstimatorEntry(".estimators.svm", "SupportVectorMachine"),
    "mlp": EstimatorEntry(".estimators.perceptron", "MultilayerPerceptron"),
    "network": EstimatorEntry(".deep.estimators", "DenseNetworkClassifier"),
    "interaction": EstimatorEntry(".deep.estimators", "InteractionNetworkClassifier"),
    "efficientnet": EstimatorEntry(".deep.estimators", "EfficientNetClassifier"),
    USER_CLASSIFIER: EstimatorEntry(".estimators.sklearn_adapter", "SklearnClassifierAdapter"),
}
