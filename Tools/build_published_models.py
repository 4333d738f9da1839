"""Build the published models from their signature files, and measure them for their cards."""

import argparse
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import radiomics_outcome as ro
from radiomics_outcome.metrics.concordance import compute_concordance
from radiomics_outcome.metrics.outcome import Outcome
from radiomics_outcome.model.model import Model
from radiomics_outcome.reporting.formatting import build_card_sections
from radiomics_outcome.workflows.study.validate import append_validation

ROOT = Path(__file__).parent.parent
SIGNATURE_DIRECTORY = ROOT / "Tools" / "models"
OUTPUT_DIRECTORY = ROOT / "RadiomicsOutcome" / "radiomics_outcome" / "presets" / "models"
SIZE_BASELINES = {"volume": "VoxelVolume", "diameter": "LongAxisDiameter"}
REFERENCE_STANDARDS = {
    "malignant": "radiologists' ratings, which are opinions",
    "diagnosed_malignant": "the patients' diagnoses, each assigned to the largest nodule",
}
# LIDC-IDRI records none of these. A constant does not change the AUC of a linear model.
ASSUMED_VALUES = {
    "age": 62,
    "sex": "male",
    "nodule_count": 1,
    "smoking_status": "current",
    "smoking_years": 41,
    "cigarettes_per_day": 26,
    "BMI": 27,
    **dict.fromkeys(["family_history", "emphysema", "COPD_or_emphysema", "upper_lobe"], "no"),
    "ever_smoked": "yes",
    "previous_cancer": "no",
}
RATED_INPUTS = {
    "spiculation": "spiculation is a mean rating of at least 3 out of 5",
    "nodule_type": "the type is solid from a mean texture rating of 4, and non-solid under 2",
}


@cache
def read_nodules(data_directory: Path) -> pd.DataFrame:
    """Return the LIDC-IDRI nodules' labels, sizes, and assumed or rated clinical inputs."""
    cohort_path = data_directory / "nodules" / "cohort.csv"
    nodules = pd.read_csv(cohort_path, index_col="id").assign(**ASSUMED_VALUES)
    nodules["spiculation"] = np.where(nodules["spiculation"] >= 3, "yes", "no")
    nodules["nodule_type"] = np.select(
        [nodules["texture"] >= 4, nodules["texture"] < 2], ["solid", "non-solid"], "part-solid"
    )
    protocol = {"conventions": "ibsi", "featureClass": {"shape": list(SIZE_BASELINES.values())}}
    sizes = ro.extract_features(ro.load_cohort(cohort_path), protocol=protocol, progress=False)
    for name, feature in SIZE_BASELINES.items():
        nodules[name] = sizes[f"CT.GTVp.original_shape_{feature}"]
    return nodules


def describe_auc(nodules: pd.DataFrame, label: str) -> str:
    """State the AUC of the column `score` and of each size against `label`, with CIs by patient."""
    nodules = nodules.dropna(subset=[label])
    outcome = Outcome(nodules[label].to_numpy() == 1, clusters=pd.factorize(nodules["patient"])[0])
    model, *baselines = (
        compute_concordance(outcome, [(np.arange(len(nodules)), nodules[name].to_numpy())])
        for name in ("score", *SIZE_BASELINES)
    )
    comparisons = " ".join(
        f"{name.capitalize()} alone: {baseline.value:.3f}; the model's gain is "
        f"{model.compute_gain(baseline).estimate}."
        for name, baseline in zip(SIZE_BASELINES, baselines)
    )
    return (
        f"AUC {model.estimate} against {REFERENCE_STANDARDS[label]} ({len(nodules)} LIDC-IDRI "
        f"nodules, {outcome.event.sum()} malignant). {comparisons}"
    )


def measure_on_nodules(model: Model, data_directory: Path) -> Model:
    """Add the AUCs on LIDC-IDRI, and what they assume, to the card of `model`."""
    nodules = read_nodules(data_directory)
    names = [source.name for source in model.entered_inputs]
    scores = {}
    for nodule_id, row in nodules.dropna(subset=list(REFERENCE_STANDARDS), how="all").iterrows():
        case = ro.load_case(
            images={"CT": data_directory / "nodules" / row["image:CT"]},
            regions={"GTVp": data_directory / "nodules" / row["region:GTVp"]},
            clinical=row[names].to_dict(),
        )
        try:
            scores[nodule_id] = ro.predict_risk(model, case, progress=False)["score"].iloc[0]
        except ro.InputError as error:
            if "too small for this filter" not in str(error):
                raise
            scores[nodule_id] = np.nan
    scored = nodules.assign(score=pd.Series(scores)).dropna(subset=["score"])
    assumed = ", ".join(name for name in names if name in ASSUMED_VALUES)
    lines = [
        *(describe_auc(scored, label) for label in REFERENCE_STANDARDS),
        f"These inputs are not recorded, and were assumed equal for all nodules: {assumed}.",
    ]
    if rated := [RATED_INPUTS[name] for name in names if name in RATED_INPUTS]:
        lines.append(
            f"The radiologists who rated malignancy also supplied inputs: {'; '.join(rated)}."
        )
    if len(scored) < len(scores):
        lines.append(
            f"{len(scores) - len(scored)} of {len(scores)} nodules, mostly small, were left out "
            "because their crops have too few slices for the filters. The crops also lack the "
            "margin that the filters read."
        )
    lines.append(
        "There is no calibration plot: with assumed inputs and selected nodules, these data can "
        "test the ranking but not the probabilities."
    )
    return add_performance(model, lines)


def read_radcure_oropharynx(data_directory: Path) -> pd.DataFrame:
    """Return RADCURE's oropharynx patients whose HPV status and pack-years are known."""
    table = pd.read_csv(data_directory / "tables" / "radcure.csv", index_col="id")
    table = table[table["site"] == "Oropharynx"].dropna(subset=["hpv", "pack_years"])
    return table.assign(
        HPV=table["hpv"].map({0: "negative", 1: "positive"}),
        # "T3 (2)" marks two tumours. The rules only separate T4 from lower categories.
        T=table["T"].str.split().str[0].replace("Tis", "T1"),
    )[["HPV", "pack_years", "T", "N", "os_days", "died"]]


def validate_on_radcure(model: Model, data_directory: Path) -> Model:
    """Append the external validation on RADCURE, and each group's survival, to `model`."""
    patients = read_radcure_oropharynx(data_directory)
    result = ro.validate_model(
        model, patients, time="os_days", event="died", time_unit="days", progress=False
    )
    validation = result.validation
    assert model.survival
    assert model.rule_predictor
    (horizon,) = model.survival.horizons
    lines = []
    for group, curve in zip(model.rule_predictor.groups, validation.curves, strict=True):
        step = np.searchsorted(curve.times, horizon, side="right") - 1
        (published,) = model.survival.predict_survival(group.score, [horizon])
        lines.append(
            f"{group.name.capitalize()} risk: {horizon:g}-year survival {published:.1%} as "
            f"published, and {curve.survival[step]:.1%} (95% CI {curve.low[step]:.1%} to "
            f"{curve.high[step]:.1%}) in {curve.patients} RADCURE patients."
        )
    return add_performance(append_validation(model, validation, "RADCURE"), lines)


def add_performance(model: Model, lines: list[str]) -> Model:
    """Return a copy of `model` whose card also has the paragraphs `lines` under Performance."""
    card = model.card.model_copy(update={"performance": [*model.card.performance, *lines]})
    return model.model_copy(update={"card": card})


# Herder nests the built-in Mayo model, so it is built after it.
MEASUREMENTS: Mapping[str, Callable[[Model, Path], Model] | None] = {
    "brock": measure_on_nodules,
    "mayo": measure_on_nodules,
    "herder": None,
    "integral-radiomics": measure_on_nodules,
    "ang-oropharynx": validate_on_radcure,
}


def main() -> None:
    """Build the named models and overwrite their files in presets/models."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MEASUREMENTS))
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared" / "data")
    arguments = parser.parse_args()
    for name in arguments.names:
        model = ro.load_model(SIGNATURE_DIRECTORY / f"{name}.yaml")
        if measure := MEASUREMENTS[name]:
            # Most of the nodules touch the edge of their crop, which gives a warning each.
            with warnings.catch_warnings(action="ignore", category=UserWarning):
                model = measure(model, arguments.data)
        ro.save_model(model, OUTPUT_DIRECTORY / f"{name}.romodel")
        print(name, *dict(build_card_sections(model))["Performance"], sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
