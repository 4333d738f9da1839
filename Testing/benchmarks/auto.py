"""The recipe auto on simulated data: its time, a planted signal, and its error rates on noise."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.special import expit

from radiomics_outcome.metrics.concordance import compute_column_concordances
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.training.cross_validation import BaselineSpec
from studies import SURVIVAL, load_reduced_recipe, run_cross_validation, simulate_training_data
from support import write_table

from .timing import measure_seconds, print_table

_OUTCOME_KINDS = ("survival", "competing risks", "binary")


def benchmark_auto():
    """Time the train command, report included, on 300 patients by 1,000 correlated features."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(300, 20))
    features = factors @ rng.normal(size=(20, 999)) + 2 * rng.normal(size=(300, 999))
    days = 1000 * rng.exponential(np.exp(-0.5 * factors[:, :3].sum(axis=1) - np.abs(factors[:, 3])))
    columns = {"id": np.arange(300), "original_shape_VoxelVolume": np.exp(9 + factors[:, 0])}
    columns |= {f"original_glcm_F{index}": values for index, values in enumerate(features.T)}
    columns |= {
        "age": 60 + 8 * factors[:, 1],
        "days": np.minimum(days, 700),
        "died": 1 * (days < 700),
    }

    def build_row(label, arguments):
        command = [sys.executable, "-m", "radiomics_outcome", "train", "--features", "table.csv"]
        command += ["--out", "m.romodel", "--report", "report", *arguments]
        elapsed = measure_seconds(
            lambda: subprocess.run(command, cwd=directory, check=True, capture_output=True), 1
        )
        return label, f"{elapsed:.1f} s"

    studies = {
        "Binary": ["--label", "died"],
        "Survival": SURVIVAL,
        "Survival, with a clinical input": [*SURVIVAL, "--input", "age"],
    }
    with TemporaryDirectory() as directory:
        write_table(Path(directory, "table.csv"), columns)
        print_table(
            "The recipe auto, 300 patients by 1,000 features, report included",
            ["Outcome", "Time"],
            map(build_row, studies, studies.values()),
        )


def _simulate_study(kind, seed, patient_count, feature_count, feature_effect=0, volume_effect=0):
    """Return training data and its candidates. Only the first feature and the volume can matter."""
    data, names = simulate_training_data(seed, True, patient_count, feature_count)
    rng, raw = np.random.default_rng([seed, 1]), data.dataset.raw
    scores = feature_effect * raw[:, 0] + volume_effect * raw[:, -2]
    raw[:, -2] = np.exp(9 + raw[:, -2])
    event_times, end_times = rng.exponential(np.exp(-scores)), rng.uniform(0.3, 3, patient_count)
    event = event_times <= end_times
    competing = ~event & (rng.random(patient_count) < 0.4) if kind == "competing risks" else None
    outcome = Outcome(event, np.minimum(event_times, end_times), competing)
    if kind == "binary":
        outcome = Outcome(rng.random(patient_count) < expit(scores))
    return replace(data, outcome=outcome, repeats=(), volume_column="volume"), [*names, "volume"]


def measure_planted_signal(seed_count=5):
    """Cross-validate on one feature of log hazard ratio or log odds ratio 2, among 300 of noise."""

    def build_row(kind):
        has_times = kind != "binary"
        recipes = [
            load_reduced_recipe(name) for name in ("auto", "cox" if has_times else "logistic")
        ]
        values = []
        for seed in range(seed_count):
            data, names = _simulate_study(kind, seed, 160, 300, feature_effect=2)
            results = [
                run_cross_validation(r.adapt_to_outcome(has_times), data, names) for r in recipes
            ]
            true_value = compute_column_concordances(data.outcome, data.dataset.raw[:, :1])[0]
            values.append(
                [*(result.validation.concordance.value for result in results), true_value]
            )
        return kind, *(
            f"{value:.3f}" for value in (np.min(values, axis=0)[0], *np.mean(values, axis=0))
        )

    print_table(
        f"A planted signal, 160 patients, {seed_count} seeds",
        ["Outcome", "auto, lowest", "auto, mean", "Ridge", "The feature itself"],
        map(build_row, _OUTCOME_KINDS),
    )


def measure_auto_error_rates(seed_count=40):
    """Cross-validate on noise features, without and with an effect of volume."""
    baseline_spec = BaselineSpec({"volume": ["volume"]}, ["volume"])

    def build_row(kind, volume_effect):
        recipe, rows = load_reduced_recipe("auto").adapt_to_outcome(kind != "binary"), []
        for seed in range(seed_count):
            data, names = _simulate_study(kind, seed, 100, 300, volume_effect=volume_effect)
            result = run_cross_validation(recipe, data, names, baseline_spec)
            concordance, (addition,) = result.validation.concordance, result.validation.additions
            rows.append(
                [
                    concordance.value,
                    result.validation.comparisons[0].concordance.value,
                    concordance.low > 0.5,
                    addition.p_value < 0.05,
                    addition.bootstrap_p < 0.05,
                    not result.pipeline.estimator.choice_.increments,
                ]
            )
        means = np.mean(rows, axis=0)
        return (
            kind,
            volume_effect,
            *(f"{x:.3f}" for x in means[:2]),
            *(f"{x:.0%}" for x in means[2:]),
        )

    print_table(
        f"Noise features, 100 by 300, {seed_count} seeds",
        [
            "Outcome",
            "Volume's effect",
            "auto",
            "Volume alone",
            "Above chance",
            "Added to volume",
            "bootstrap",
            "Baseline alone",
        ],
        (build_row(kind, effect) for kind in ("survival", "binary") for effect in (0, 0.7)),
    )
