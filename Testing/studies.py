"""Simulated tables, and the built-in recipes with their grids reduced."""

import json
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from radiomics_outcome.imaging.grid import Grid
from radiomics_outcome.io.artifacts.presets import list_presets, load_recipe
from radiomics_outcome.io.images.volumes import write_volume
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.inputs import Dataset, Input
from radiomics_outcome.selection.stability import RepeatedMeasurements
from radiomics_outcome.training import cross_validation
from radiomics_outcome.training.pipeline import TrainingData
from support import make_ball, write_table

SURVIVAL = ("--time", "days", "--event", "died")
FEATURE_GROUPS = ("original_shape", "original_firstorder", "original_glcm", "wavelet-HLH_glrlm")
_RENT_SELECTION = [
    {"method": "rent", "runs": 3, "models": 10, "frequency": 0.01, "c": [0.1, 1], "l1_ratio": [0.5]}
]
_FAST_OPTIMISER = {"learning_rate": 0.01, "epsilon": 1e-7}
_FAST_ICARE = {"models": 8, "min_concordance": 0.6}
_FAST_BOOSTING = {"trees": 10, "learning_rate": 0.4, "max_features": 30, "inner_folds": 2}
TABLE_RECIPES = [name for name in list_presets("recipe") if not load_recipe(name).crop]
needs_torch = pytest.mark.skipif(not find_spec("torch"), reason="the extra 'deep' is not installed")
_REDUCED_SETTINGS = {
    "forest": {"trees": 100},
    "extra-trees": {"trees": 30},
    "survival-forest": {"trees": 50},
    "boosting": _FAST_BOOSTING,
    "survival-boosting": _FAST_BOOSTING,
    "icare": _FAST_ICARE,
    "survival-icare": _FAST_ICARE,
    "interaction-network": {
        "selection": [{"method": "mrmr", "keep": 4}],
        "epochs": 4,
        "first_epoch": 3,
        "batch": 64,
        "members": 1,
        "learning_rate": 0.03,
    },
    "svm": {"penalty": [1, 0.1], "gamma": 0.3},
    "mlp": {"decay": 0.1, "hidden": 6},
    "huynh-m1": {"selection": _RENT_SELECTION, "penalty": [10, 1]},
    "huynh-m2": {"selection": _RENT_SELECTION, "trees": [20, 50], "max_features": [1, 3]},
    "huynh-m3": {
        "selection": _RENT_SELECTION,
        "epochs": 8,
        "first_epoch": 3,
        "batch": 16,
        "members": 1,
    }
    | _FAST_OPTIMISER,
    "huynh-m4": {
        "selection": _RENT_SELECTION,
        "epochs": 8,
        "first_epoch": 3,
        "batch": 16,
        "members": 1,
    }
    | _FAST_OPTIMISER,
    "garau-ann": {"decay": [0.1, 0.01], "refine": 2, "network_sizes": 0, "folds": 5},
    "garau-svm-lasso": {"penalty": [1, 0.1], "gamma": 0.3, "folds": 5},
}


def load_reduced_recipe(name, **changes):
    recipe = load_recipe(name)
    return recipe.parse(
        recipe.model_dump() | {"repeats": 1} | _REDUCED_SETTINGS.get(name, {}) | changes, name
    )


def simulate_training_data(seed, is_survival, patient_count=100, feature_count=850, effect=0.0):
    """Return training data and feature names. Only the first three features affect the outcome."""
    rng = np.random.default_rng(seed)
    raw = rng.normal(size=(patient_count, feature_count + 2))
    signal = raw[:, :3].sum(axis=1) / np.sqrt(3)
    event_time, follow_up = (
        rng.exponential(np.exp(-effect * signal)),
        rng.uniform(0.3, 3, patient_count),
    )
    outcome = (
        Outcome(event_time <= follow_up, np.minimum(event_time, follow_up))
        if is_survival
        else Outcome(event_time < 0.6)
    )
    names = [f"{FEATURE_GROUPS[index % 4]}_F{index}" for index in range(feature_count)]
    repeated_values = rng.normal(size=(20, 1, feature_count)) + rng.normal(
        size=(20, 2, feature_count)
    ) * (np.arange(feature_count) / feature_count)
    repeats = RepeatedMeasurements("test-retest scans", names, repeated_values, np.full(20, -1))
    data = Dataset([Input(name=name) for name in [*names, "volume", "age"]], raw)
    return TrainingData(data, outcome, repeats=[repeats]), names


def run_cross_validation(recipe, data, names, baseline_spec=None):
    return cross_validation.cross_validate_recipe(
        data, names, recipe, baseline_spec or cross_validation.BaselineSpec(), lambda *_: None
    )


def read_metrics(directory="report"):
    return json.loads(Path(directory, "metrics.json").read_text("utf-8"))


def read_report_page(directory="report"):
    return Path(directory, "report.html").read_text("utf-8")


def write_discs(directory, patient_count):
    """Write a cohort of slices with a disc that is brighter if `ill`, on a random background."""
    rng, grid = np.random.default_rng(0), Grid.from_spacing((1, 80, 80))
    disc, rows = make_ball(grid.shape, 10), np.arange(patient_count)
    write_volume(directory / "disc.nrrd", disc.view(np.uint8), grid)
    for index in rows:
        background = np.where(make_ball(grid.shape, 16), 0, rng.normal(0, 150))
        voxels = np.where(disc, 40 * (index % 2), background) + rng.normal(0, 60, grid.shape)
        write_volume(directory / f"{index}.nrrd", voxels, grid)
    files = {
        "image:CT": [f"{index}.nrrd" for index in rows],
        "region:GTVp": ["disc.nrrd"] * patient_count,
    }
    subsets = np.where(rows < patient_count / 2, "train", "test")
    return write_table(
        directory / "cohort.csv", {"id": rows} | files | {"ill": rows % 2, "set": subsets}
    )
