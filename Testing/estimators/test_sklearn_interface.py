"""The estimators, selectors and transformers under scikit-learn's own checks and meta-estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from statsmodels.api import Logit, add_constant
from statsmodels.duration.hazard_regression import PHReg

from radiomics_outcome import estimators, preprocessing, selection
from radiomics_outcome.estimators import CoxModel, LogisticModel, create_survival_target
from radiomics_outcome.selection.selector import create_selector

RANDOM = np.random.default_rng(0)
Z_SCORES = RANDOM.normal(size=(150, 6))
# Uncentred, and on scales that differ as those of volumes and texture features do.
X = (Z_SCORES + 50) * [1e4, 1e-3, 1, 10, 1e5, 0.1]
EVENT_TIMES = RANDOM.exponential(np.exp(-1.5 * (Z_SCORES[:, 0] - Z_SCORES[:, 1])))
LABELS = np.where(EVENT_TIMES < 0.7, "relapse", "none")
SURVIVAL_TARGET = create_survival_target(EVENT_TIMES < 3, np.minimum(EVENT_TIMES, 3))
CENTRES = np.arange(150) % 3

CLASSIFIERS = [
    estimators.LogisticModel(),
    estimators.RandomForest(),
    estimators.SupportVectorMachine(),
    estimators.MultilayerPerceptron(),
    estimators.ExtraTrees(trees=100),
    estimators.GradientBoosting(trees=10, learning_rate=0.3, fold_count=3),
    estimators.Icare(models=10, min_concordance=0.6),
]
SELECTORS = [getattr(selection, name)() for name in selection.__all__ if name.endswith("Selector")]
# The defaults of these two take seconds for each of the checks' fits.
FAST_SELECTORS = {
    "BorutaSelector": selection.BorutaSelector(rounds=10, trees=10),
    "RentSelector": selection.RentSelector(runs=2, models=3, c=(1,), l1_ratio=(0.5,)),
}
# The checks that cannot pass, by class, with the reason for each.
EXPECTED_FAILURES = {
    "ComBat": {
        "check_positive_only_tag_during_fit": "its last column holds fractions, not centre codes",
        "check_estimators_pickle": "it puts NaN in the centre column; see test_combat_pickles",
    }
}


class NumericTargetMixin:
    """scikit-learn's checks pass a numeric y, which this converts to uncensored survival times."""

    @staticmethod
    def _convert_target(y):
        if y is None:
            return None
        times = np.asarray(y).real.astype(float).ravel()
        return create_survival_target(np.ones(len(times)), np.exp(-times))

    def fit(self, X, y):
        return super().fit(X, self._convert_target(y))

    def score(self, X, y):
        return super().score(X, self._convert_target(y))


class CoxModelOnNumericTarget(NumericTargetMixin, CoxModel):
    pass


class SurvivalForestOnNumericTarget(NumericTargetMixin, estimators.SurvivalForest):
    pass


class SurvivalBoostingOnNumericTarget(NumericTargetMixin, estimators.SurvivalBoosting):
    pass


class SurvivalIcareOnNumericTarget(NumericTargetMixin, estimators.SurvivalIcare):
    pass


def get_class_name(estimator):
    return type(estimator).__name__


@parametrize_with_checks(
    [
        *CLASSIFIERS,
        CoxModelOnNumericTarget(),
        SurvivalForestOnNumericTarget(trees=10),
        SurvivalBoostingOnNumericTarget(trees=3, fold_count=2),
        SurvivalIcareOnNumericTarget(models=5),
        *(FAST_SELECTORS.get(get_class_name(selector), selector) for selector in SELECTORS),
        preprocessing.Preprocessor(),
        preprocessing.Preprocessor(ranks=True),
        preprocessing.ComBat(),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES.get(get_class_name(estimator), {}),
    xfail_strict=True,
)
def test_sklearn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classifier", CLASSIFIERS, ids=get_class_name)
def test_classifier_on_uncentred_array(classifier):
    assert cross_val_score(classifier, X, LABELS, scoring="roc_auc").mean() > 0.8
    actual = clone(classifier).fit(X, LABELS)
    expected = clone(classifier).fit(Z_SCORES, LABELS)
    assert actual.classes_.tolist() == ["none", "relapse"]
    assert np.abs(actual.predict_proba(X) - expected.predict_proba(Z_SCORES)).mean() < 0.01


def test_coefficients_are_in_input_units():
    logistic = LogisticModel(penalty=0).fit(X, LABELS)
    expected = Logit(LABELS == "relapse", add_constant(X)).fit(disp=0).params
    np.testing.assert_allclose([logistic.intercept_, *logistic.coef_], expected, rtol=1e-4)
    cox = CoxModel(penalty=0).fit(X, SURVIVAL_TARGET)
    reference = PHReg(SURVIVAL_TARGET["time"], X, SURVIVAL_TARGET["event"], ties="efron").fit()
    np.testing.assert_allclose(cox.coef_, reference.params, rtol=1e-4)


def test_cox_score_is_c_index():
    cox = CoxModel().fit(X, SURVIVAL_TARGET)
    expected = concordance_index(SURVIVAL_TARGET["time"], -cox.predict(X), SURVIVAL_TARGET["event"])
    assert cox.score(X, SURVIVAL_TARGET) == pytest.approx(expected)


@pytest.mark.parametrize("selector", SELECTORS, ids=get_class_name)
def test_selector_in_pipeline(selector):
    if isinstance(selector, selection.RentSelector):
        selector = selection.RentSelector(runs=5, models=10)
    pipeline = make_pipeline(selector, LogisticModel())
    # Unnamed columns form one group, so that selector keeps only one of the two informative ones.
    min_auc = 0.6 if isinstance(selector, selection.BestOfGroupSelector) else 0.7
    assert cross_val_score(pipeline, X, LABELS, scoring="roc_auc", cv=3).mean() > min_auc


@pytest.mark.parametrize("selector", SELECTORS, ids=get_class_name)
def test_selector_defaults_equal_step_defaults(selector):
    step = selector.step_class()
    assert selector._build_step() == step
    assert type(create_selector(step)) is type(selector)


def test_survival_pipeline_with_combat():
    table = np.column_stack([X * (1 + CENTRES[:, None]), CENTRES])
    table[:5, 2] = np.nan
    pipeline = make_pipeline(
        preprocessing.ComBat(), preprocessing.Preprocessor(), selection.LassoSelector(), CoxModel()
    )
    assert cross_val_score(pipeline, table, SURVIVAL_TARGET).mean() > 0.78
    assert cross_val_score(pipeline[1:], table[:, :-1], SURVIVAL_TARGET).mean() < 0.78


def test_combat_pickles():
    table = np.column_stack([X, CENTRES])
    combat = preprocessing.ComBat().fit(table)
    restored = pickle.loads(pickle.dumps(combat))
    np.testing.assert_array_equal(restored.transform(table), combat.transform(table))


def test_grid_search_over_numpy_values():
    pipeline = make_pipeline(selection.ReliefFSelector(), LogisticModel())
    grid = {
        "relieffselector__keep": np.arange(1, 3),
        "logisticmodel__penalty": np.logspace(0, 1, 2),
    }
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", error_score="raise").fit(X, LABELS)
    assert search.best_params_["relieffselector__keep"] == 2


def test_dataframe_column_names_pass_through():
    names = ["a_shape_1", "a_glcm_1", "a_shape_2", "a_glcm_2", "a_shape_3", "a_glcm_3"]
    frame = pd.DataFrame(X, columns=names).assign(constant=1, site=CENTRES)
    pipeline = make_pipeline(
        preprocessing.ComBat(), preprocessing.Preprocessor(), selection.BestOfGroupSelector()
    ).set_output(transform="pandas")
    assert pipeline.fit_transform(frame, LABELS).columns.tolist() == names[:2]


@pytest.mark.parametrize(
    ("estimator", "y", "error_message"),
    [
        (CoxModel(), EVENT_TIMES, "must be a structured array"),
        (CoxModel(), SURVIVAL_TARGET[["time", "event"]], "event must be boolean or 0/1"),
        (CoxModel(), create_survival_target(np.zeros(150), EVENT_TIMES), "are censored"),
        (LogisticModel(), SURVIVAL_TARGET, "must hold binary class labels"),
        (LogisticModel(penalty=-1), LABELS, "at penalty"),
        (LogisticModel(penalty=[1, 2]), LABELS, "must be a single value"),
        (selection.BorutaSelector(), SURVIVAL_TARGET, "needs binary labels"),
        (selection.BestOfGroupSelector(names=["a"]), LABELS, "names has 1 entries"),
        (preprocessing.ComBat(), None, "last column of X must hold each row's centre"),
    ],
)
def test_invalid_input_message(estimator, y, error_message):
    with pytest.raises(ValueError, match=error_message):
        estimator.fit(X, y)
