"""mRMR against a direct evaluation of its definition."""

import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from radiomics_outcome.estimators import create_survival_target
from radiomics_outcome.selection import MrmrSelector

RANDOM = np.random.default_rng(0)
FACTORS = RANDOM.normal(size=(200, 4))
# Column j is a noisy copy of factor j % 4. Only the first two factors affect the outcome.
X = np.tile(FACTORS, 3) + 0.3 * RANDOM.normal(size=(200, 12))
TIMES = RANDOM.exponential(np.exp(FACTORS[:, 1] - 2 * FACTORS[:, 0]))
EVENTS = TIMES < 2


@pytest.mark.parametrize("is_survival", [False, True])
def test_order_matches_definition(is_survival):
    if is_survival:
        y = create_survival_target(EVENTS, np.minimum(TIMES, 2))
        concordances = [concordance_index(y["time"], column, EVENTS) for column in X.T]
    else:
        y, concordances = EVENTS, [roc_auc_score(EVENTS, column) for column in X.T]
    relevance = -0.5 * np.log(1 - (2 * pd.Series(concordances) - 1) ** 2)
    correlations = pd.DataFrame(X).corr()
    expected = [relevance.idxmax()]
    while len(expected) < 6:
        redundancy = -0.5 * np.log(1 - correlations[expected].drop(expected) ** 2).mean(axis=1)
        expected.append((relevance - redundancy).idxmax())
    selector = MrmrSelector(keep=6).fit(X, y)
    assert np.argsort(-selector.scores_)[:6].tolist() == expected
    assert selector.get_support(indices=True).tolist() == sorted(expected)
    assert [column % 4 for column in expected[:2]] == [0, 1]


def test_constant_and_duplicate_columns_come_last():
    table = np.column_stack([np.ones(200), X[:, 0], X[:, 0], X[:, 2]])
    assert MrmrSelector(keep=2).fit(table, EVENTS).get_support(indices=True).tolist() == [1, 3]
    assert MrmrSelector(keep=9).fit(table, EVENTS).get_support().all()
