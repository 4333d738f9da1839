"""Training: RENT against saga, whole studies, and false positive rates on noise."""

import subprocess
import sys
import warnings
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.linear_model import LogisticRegression

from radiomics_outcome.core.parallel import limit_blas_threads
from radiomics_outcome.io.tables.table_files import read_table
from radiomics_outcome.metrics.concordance import compute_two_sided_p
from radiomics_outcome.metrics.hazard_ratio import compute_proportional_hazards_p
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.metrics.survival_curves import compute_log_rank_statistic
from radiomics_outcome.preprocessing.preprocessor import impute_medians, standardise_columns
from radiomics_outcome.selection import rent
from radiomics_outcome.training import cohort_statistics, cross_validation
from radiomics_outcome.training.evaluation import FoldPrediction, summarise_validation
from radiomics_outcome.training.external_baselines import orient_volumes
from studies import TABLE_RECIPES, load_reduced_recipe, run_cross_validation, simulate_training_data
from support import DATA

from .timing import measure_seconds, print_table

_FIT_COUNT = 20


def compare_rent_with_saga():
    """Time RENT's elastic net fits against scikit-learn's saga solver."""
    table = read_table(DATA / "tables" / "binary" / "WORC-Lipo.csv.gz", "ID")
    terms = standardise_columns(
        impute_medians(np.column_stack([*map(table.parse_numbers, [*table.columns][:374])]))[0]
    )
    outcome, rng = Outcome(table.parse_numbers("Target") == 1), np.random.default_rng(0)
    subsamples = [rent.draw_subsample(outcome.event, rng) for _ in range(_FIT_COUNT)]

    def build_row(c, l1_ratio):
        saga = LogisticRegression(C=c, l1_ratio=l1_ratio, solver="saga", max_iter=5000)
        with warnings.catch_warnings(action="ignore"), limit_blas_threads():
            peer_seconds = measure_seconds(
                lambda: [
                    saga.fit(standardise_columns(terms[s]), outcome.event[s]) for s in subsamples
                ],
                1,
            )
            builtin_seconds = measure_seconds(
                lambda: rent.fit_elastic_nets(terms, outcome, subsamples, c, l1_ratio)
            )
        times = (
            f"{1000 * elapsed / _FIT_COUNT:.1f} ms" for elapsed in (peer_seconds, builtin_seconds)
        )
        return c, l1_ratio, *times, f"{peer_seconds / builtin_seconds:.0f}"

    print_table(
        "One of RENT's fits, on one core: 86 patients by 374 features",
        ["C", "l1 ratio", "saga", "Ours", "Times faster"],
        (build_row(c, ratio) for c in (0.1, 1, 10) for ratio in (0.1, 0.9)),
    )


def benchmark_studies():
    """Time the train command on public tables, for each recipe that does not need torch."""
    lung1, binary = DATA / "tables" / "lung1", DATA / "tables" / "binary"
    survival_arguments = [lung1 / "features.csv", "--clinical", lung1 / "clinical.csv"]
    survival_arguments += ["--time", "Survival.time", "--event", "deadstatus.event"]
    binary_arguments = [binary / "LNDb.csv.gz", "--id", "ID", "--label", "Target"]

    def build_row(recipe):
        is_survival = load_reduced_recipe(recipe).is_survival
        command = [sys.executable, "-m", "radiomics_outcome", "train", "--recipe", recipe]
        command += ["--out", "m.romodel", "--report", "report", "--features"]
        command += survival_arguments if is_survival else binary_arguments
        elapsed = measure_seconds(
            lambda: subprocess.run(command, cwd=directory, check=True, capture_output=True), 1
        )
        return (
            recipe,
            "Lung1, 388 by 797" if is_survival else "LNDb, 173 by 105",
            f"{elapsed:.1f} s",
        )

    # The networks take many minutes.
    recipe_names = [
        name for name in TABLE_RECIPES if "epochs" not in load_reduced_recipe(name).grid
    ]
    with TemporaryDirectory() as directory:
        print_table(
            "Whole studies, report included",
            ["Recipe", "Table", "Time"],
            map(build_row, recipe_names),
        )


def measure_false_positive_rates():
    """Cross-validate on noise. Seeds 0 to 19 give the mean; all 40 give the false positive rate."""
    baseline_spec = cross_validation.BaselineSpec({"volume": ["volume"]}, ["volume"])

    def build_row(name):
        recipe, values, p_values = load_reduced_recipe(name), [], []
        for seed in range(40):
            training_data, names = simulate_training_data(seed, recipe.is_survival)
            validation = run_cross_validation(
                recipe, training_data, names, baseline_spec
            ).validation
            values.append(validation.concordance)
            p_values.append(
                [
                    [test.p_value, test.bootstrap_p]
                    for test in (*validation.comparisons, *validation.additions)
                ]
            )
        false_positive_rates.append(np.less(p_values, 0.05).mean(axis=0).ravel())
        above_chance_rate = np.mean([value.low > 0.5 for value in values])
        rates = (f"{rate:.0%}" for rate in (*false_positive_rates[-1], above_chance_rate))
        return name, f"{np.mean([value.value for value in values[:20]]):.3f}", *rates

    false_positive_rates = []
    headings = ["Recipe", "Mean", "Against volume", "bootstrap", "Added to volume", "bootstrap"]
    print_table("On noise, 100 by 850", [*headings, "Above chance"], map(build_row, TABLE_RECIPES))
    print("Over all recipes:", np.mean(false_positive_rates, axis=0).round(3))
    print_table("Other p-values on noise", ["Test", "Under 0.05"], _compute_other_rates())


def _compute_other_rates():
    p_values_by_test = {}
    for seed in range(300):
        (training_data, names), (external_data, _) = (
            simulate_training_data(n, True, feature_count=20) for n in (seed, 1000 + seed)
        )
        result = run_cross_validation(
            load_reduced_recipe("cox", penalty=50, permutations=39 * (seed < 100)),
            training_data,
            names,
        )
        scores = result.pipeline.predict_scores(external_data.select_inputs(names, ()))
        volume_scores = orient_volumes(external_data.dataset.raw[:, -2], external_data.outcome)
        model_predictions, volume_predictions = (
            [FoldPrediction(np.arange(100), s, 0)] for s in (scores, volume_scores)
        )
        external = summarise_validation(
            external_data.outcome, model_predictions, {"volume": volume_predictions}, {}, "", 0
        )
        binary_outcome = Outcome(external_data.outcome.event)
        for test, p_value in {
            "permutation": result.validation.p_value,
            "external log-rank": external.p_value,
            "external, against volume": external.comparisons[0].p_value,
            "proportional hazards": compute_proportional_hazards_p(
                training_data.outcome, result.pipeline.training_scores
            ),
            "one feature's split": compute_two_sided_p(
                compute_log_rank_statistic(
                    external_data.outcome, external_data.dataset.raw[:, 0] > 0
                )
            ),
            "one feature's Mann-Whitney": cohort_statistics.compute_feature_tests(
                external_data.dataset.select_columns(names[:1]), binary_outcome
            )[0].p_value,
        }.items():
            p_values_by_test.setdefault(test, []).extend([] if p_value is None else [p_value])
    return [
        (test, f"{np.less_equal(p_values, 0.05).mean():.1%} of {len(p_values)}")
        for test, p_values in p_values_by_test.items()
    ]
