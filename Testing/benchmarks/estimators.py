"""CPU time of our trees, small network, Boruta and ReliefF, compared with the libraries'."""

import time
import warnings
from functools import partial

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from radiomics_outcome.estimators.forest import RandomForest
from radiomics_outcome.estimators.perceptron import MultilayerPerceptron
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model import selection_steps
from radiomics_outcome.selection.boruta import run_boruta
from radiomics_outcome.selection.relieff import compute_relieff_scores

from .timing import print_table

PATIENT_COUNT = 150
WEIGHT_DECAY = 0.01
# A call is repeated until this much CPU time has passed.
MIN_TOTAL_SECONDS = 0.5


def simulate_data(feature_count):
    """Return standard normal features, and an outcome that depends on the first three."""
    random = np.random.default_rng(0)
    features = random.normal(size=(PATIENT_COUNT, feature_count))
    return features, random.logistic(size=PATIENT_COUNT) < features[:, :3].sum(axis=1)


def measure_cpu_seconds(function):
    durations = []
    while sum(durations) < MIN_TOTAL_SECONDS:
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def make_forest_fits(features, event, tree_count):
    """Our fit includes out-of-bag scores and importances; scikit-learn's is timed without them."""
    return (
        partial(RandomForest(tree_count).fit_validated, features, Outcome(event)),
        partial(RandomForestClassifier(tree_count, random_state=0).fit, features, event),
    )


def make_network_fits(features, event, unit_count):
    """Our fit has several starts if the network is narrow; scikit-learn's has one."""
    library_network = MLPClassifier(
        [unit_count], solver="lbfgs", alpha=WEIGHT_DECAY * PATIENT_COUNT, random_state=0
    )
    return (
        partial(
            MultilayerPerceptron(WEIGHT_DECAY, unit_count).fit_validated, features, Outcome(event)
        ),
        partial(library_network.fit, features, event),
    )


def make_boruta_fits(features, event):
    from boruta import BorutaPy

    step = selection_steps.BorutaStep()
    forest = RandomForestClassifier(max_depth=5)
    selector = BorutaPy(forest, step.trees, max_iter=step.rounds, random_state=0)
    return partial(run_boruta, features, Outcome(event), step, 0), partial(
        selector.fit, features, event
    )


def make_relieff_fits(features, event):
    from skrebate import ReliefF

    neighbour_count = selection_steps.ReliefFStep().neighbours
    return (
        partial(compute_relieff_scores, features, event, neighbour_count),
        partial(ReliefF(n_neighbors=neighbour_count).fit, features, event.astype(int)),
    )


# The label, the recipe that uses this size, the feature count, and the pair of fits.
CASES = [
    ("Forest, 50 trees", "huynh-m2", 20, partial(make_forest_fits, tree_count=50)),
    ("Forest, 500 trees", "forest", 850, partial(make_forest_fits, tree_count=500)),
    ("Network, 2 units", "garau-ann", 3, partial(make_network_fits, unit_count=2)),
    ("Network, 4 units", "mlp", 850, partial(make_network_fits, unit_count=4)),
    ("Boruta", "liu-2021", 30, make_boruta_fits),
    ("ReliefF", "garau-ann, within a cluster", 5, make_relieff_fits),
    ("ReliefF", "garau-ann", 100, make_relieff_fits),
]


def compare_with_libraries():
    def measure_case(label, recipe, feature_count, make_fits):
        project_fit, library_fit = make_fits(*simulate_data(feature_count))
        project_fit()  # Loads the compiled kernels.
        project_seconds, library_seconds = (
            measure_cpu_seconds(project_fit),
            measure_cpu_seconds(library_fit),
        )
        times = (
            f"{1000 * project_seconds:.1f}",
            f"{1000 * library_seconds:.1f}",
            f"{library_seconds / project_seconds:.1f}",
        )
        return label, recipe, feature_count, *times

    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(
            f"One fit on {PATIENT_COUNT} patients, against scikit-learn, Boruta and skrebate",
            ["Estimator", "Recipe", "Features", "Ours (CPU ms)", "Library (CPU ms)", "Speed-up"],
            (measure_case(*case) for case in CASES),
        )
