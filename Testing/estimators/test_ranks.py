"""Rank normalisation, in the preprocessor and in a model's stored terms."""

import numpy as np
import pytest
from scipy.stats import norm, rankdata, zscore

from radiomics_outcome.model.inputs import Input, Term, TermEncoder
from radiomics_outcome.model.rank_scale import RankScale
from radiomics_outcome.preprocessing import Preprocessor

RANDOM = np.random.default_rng(0)
X = np.column_stack(
    [RANDOM.lognormal(0, 2, 300), RANDOM.standard_t(2, 300), RANDOM.poisson(0.7, 300)]
)


def test_terms_approximate_normal_scores():
    expected = zscore(norm.ppf((rankdata(X, axis=0) - 0.5) / len(X)))
    actual = Preprocessor(ranks=True).fit_transform(X)
    # Between two knots, which are 0.3 apart, the rank is interpolated.
    assert np.abs(actual - expected).max() < 0.3
    assert np.abs(actual - expected).mean() < 0.03
    np.testing.assert_allclose(actual[:, 2], expected[:, 2], atol=1e-12)
    np.testing.assert_array_equal(rankdata(actual, axis=0), rankdata(X, axis=0))


def test_stored_terms_transform_one_new_patient():
    preprocessor = Preprocessor(clamp=False, ranks=True).fit(X)
    terms = [
        Term.model_validate(t.model_dump()) for t in preprocessor.build_terms(np.array([0, 2]))
    ]
    encoder = TermEncoder.from_terms(preprocessor.inputs_, terms)
    new_rows = np.array([[1e9, 0, 1 + 1e-12], [np.nan, 0, -5]])
    expected = preprocessor.transform([[X[:, 0].max(), 0, 1], [np.median(X[:, 0]), 0, 0]])
    for row, expected_row in zip(new_rows, expected):
        np.testing.assert_allclose(encoder(row[None])[0], expected_row[[0, 2]], atol=1e-9)


def test_clinical_covariates_and_categories_are_exempt():
    inputs = [Input(name="age"), Input(name="contrast"), Input(name="site", levels=["a", "b"])]
    raw = np.column_stack([X[:, :2], X[:, 2] > 0])
    ranked, unranked = (
        Preprocessor(inputs, is_preferred=[True, False, False], ranks=ranks).fit_transform(raw)
        for ranks in (True, False)
    )
    assert np.isclose(ranked, unranked).all(axis=0).tolist() == [True, False, True, True]


@pytest.mark.parametrize("normal_scores", [[1], [1, 1], [1, -1]])
def test_invalid_scale_is_refused(normal_scores):
    with pytest.raises(ValueError, match="quantiles and normal_scores"):
        RankScale(quantiles=[0, 1], normal_scores=normal_scores)
