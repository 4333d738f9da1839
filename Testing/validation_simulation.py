"""Error rates of an external validation's tests in simulated studies. Run it to print them."""

import sys
from unittest.mock import patch

import numpy as np
import pandas as pd

import radiomics_outcome as ro
from radiomics_outcome.metrics.group_comparison import compute_log_rank_p
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.recipe import Recipe
from studies import load_reduced_recipe

OUTCOME = {"time": "days", "event": "died"}
VOLUME, TEXTURE = "CT.GTVp.original_shape_VoxelVolume", "CT.GTVp.original_glcm_Contrast"


def simulate_tables(seed, patient_count=250, texture_effect=0.0):
    """Return features and clinical data in which HPV, age and volume determine the hazard."""
    rng = np.random.default_rng(seed)
    size, texture, age = rng.normal(size=(3, patient_count))
    hpv = rng.random(patient_count) < 0.5
    hazard = np.exp(0.4 * size + 0.7 * age - 1.2 * hpv + texture_effect * texture)
    event_time, follow_up = rng.exponential(700 / hazard), rng.uniform(300, 2500, patient_count)
    ids = pd.Index([f"s{seed}x{index:03}" for index in range(patient_count)], name="id")
    clinical = {"age": 60 + 9 * age, "hpv": np.where(hpv, "positive", "negative")}
    clinical |= {"days": np.minimum(event_time, follow_up), "died": 1 * (event_time <= follow_up)}
    features = pd.DataFrame({VOLUME: 15_000 * np.exp(size), TEXTURE: texture}, ids)
    return features, pd.DataFrame(clinical, ids)


def fix_baseline_penalty():
    """Return a patch that stops the tuning of baseline models, which takes most of a study's time."""
    return patch.object(Recipe, "baseline_recipe", load_reduced_recipe("cox", penalty=1))


def measure_log_rank_rate(rows_per_patient, cohort_count, patient_count=120):
    """Return how often four equal groups differ at the 5% level, on noise."""
    rng = np.random.default_rng(0)
    patients = np.repeat(np.arange(patient_count), rows_per_patient)
    clusters = patients if rows_per_patient > 1 else None
    p_values = []
    for _ in range(cohort_count):
        event, time = rng.random(patient_count) < 0.6, rng.exponential(size=patient_count)
        outcome = Outcome(event[patients], time[patients], clusters=clusters)
        p_values.append(compute_log_rank_p(outcome, patients % 4))
    return float(np.mean(np.array(p_values) < 0.05))


def measure_verdict_rate(study_count):
    """Return how often a validation finds incremental value in a texture feature that is noise."""
    recipe, positive_count = load_reduced_recipe("cox", penalty=1, folds=2), 0
    options = OUTCOME | {"progress": False}
    for seed in range(study_count):
        features, clinical = simulate_tables(2 * seed)
        model = ro.train_model(
            features, clinical=clinical, inputs=["age", "hpv"], recipe=recipe, **options
        ).model
        features, clinical = simulate_tables(2 * seed + 1, 150)
        result = ro.validate_model(model, features, clinical=clinical, **options)
        positive_count += result.findings[1].startswith("Radiomics has significant")
    return positive_count / study_count


if __name__ == "__main__":
    for row_count in (1, 3):
        sys.stdout.write(f"Log-rank, {row_count} rows: {measure_log_rank_rate(row_count, 4000)}\n")
    with fix_baseline_penalty():
        sys.stdout.write(f"Verdict: {measure_verdict_rate(67)}\n")
