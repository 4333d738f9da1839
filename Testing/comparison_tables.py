"""A small simulated survival table, for the tests of comparisons and reruns."""

import numpy as np
import pandas as pd

from radiomics_outcome.model.recipe import Recipe

OUTCOME = {"time": "days", "event": "died", "progress": False}
WEAK = Recipe(name="weak", learner="cox", features=["*F2"])


def simulate_table(seed, patient_count=120):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(patient_count, 3))
    times = rng.exponential(900 * np.exp(-1.2 * values[:, 0]))
    follow_up = rng.uniform(300, 3000, patient_count)
    ids = pd.Index([f"ZQ{seed}{index:03}" for index in range(patient_count)], name="id")
    table = pd.DataFrame(values, ids, [f"original_glcm_F{index}" for index in range(3)])
    return table.assign(days=np.minimum(times, follow_up), died=(times < follow_up).astype(int))
