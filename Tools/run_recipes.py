"""Run every built-in recipe at its full settings on the public data. `make recipes` runs this."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable
from csv import DictReader
from pathlib import Path
from typing import Any

from radiomics_outcome.io.files import write_files
from radiomics_outcome.io.tables.table_files import format_csv
from radiomics_outcome.workflows.demo import write_cohort

ROOT = Path(__file__).parent.parent
DATA, OUTPUT_DIRECTORY = ROOT.parent / "shared" / "data", ROOT / "build" / "recipes"
TABLES = DATA / "tables"
LUNG, SARCOMA = DATA / "lung" / "cohort.csv", DATA / "sarcoma" / "cohort.csv"
LUNG_SURVIVAL = ["--time", "days", "--event", "died"]
LUNG_CLINICAL = ["--input", "age", "--input", "T", "--input", "N", "--input", "M"]
SARCOMA_CLINICAL = ["--input", "Age", "--input", "Sex", "--input", "Grade"]
PHANTOM_COUNT = 150


def run_command(*arguments: object) -> None:
    """Run a radiomics-outcome command in `OUTPUT_DIRECTORY`."""
    command = [sys.executable, "-m", "radiomics_outcome", *map(str, arguments)]
    subprocess.run(command, cwd=OUTPUT_DIRECTORY, check=True, stdout=subprocess.DEVNULL)


def read_metrics(name: str) -> Any:
    """Return metrics.json of the report `name`."""
    return json.loads((OUTPUT_DIRECTORY / name / "metrics.json").read_text("utf-8"))


def print_row(label: str, name: str) -> None:
    """Print the report `name` as a Markdown table row."""
    metrics = read_metrics(name)
    key = "c_index" if "c_index" in metrics else "auc"
    cells = [label, f"{metrics['patients']} ({metrics['events']})"]
    cells.append("{value:.3f} ({low:.3f} to {high:.3f})".format(**metrics[key]))
    size_baseline = "area alone" if "area alone" in metrics["comparisons"] else "volume alone"
    for baseline in (size_baseline, "clinical inputs alone"):
        comparison = metrics["comparisons"].get(baseline)
        cells.append(f"{comparison[key]['value']:.3f}" if comparison else "")
    incremental_value = metrics["additions"].get(size_baseline)
    cells.append(
        f"{incremental_value['gain']['value']:+.3f} (p = {incremental_value['p_value']:.2f})"
        if incremental_value
        else ""
    )
    print(f"| {' | '.join(cells)} |", flush=True)


def train_recipe(recipe: str, data_label: str, *options: object) -> str:
    """Train `recipe`, print its row, and return the name of its model and report."""
    name = f"{recipe}-{''.join(filter(str.isalnum, data_label))}"
    run_command("train", "--recipe", recipe, "--out", f"{name}.romodel", "--report", name, *options)
    print_row(f"`{recipe}` | {data_label}", name)
    return name


def validate_model(model: str, data_label: str, *options: object) -> None:
    """Validate `model` externally and print its row."""
    name = f"{model}-{''.join(filter(str.isalnum, data_label))}"
    run_command("validate", "--model", f"{model}.romodel", "--report", name, *options)
    print_row(f"| external: {data_label}", name)


def get_table_arguments(name: str) -> list[object]:
    """Return the options for the public feature and clinical tables `name`."""
    return [
        "--features",
        TABLES / name / "features.csv",
        "--clinical",
        TABLES / name / "clinical.csv",
    ]


def extract_cohort(cohort: Path, protocol: str) -> list[object]:
    """Extract the cohort's features, and return the options that read them."""
    table = f"{cohort.parent.name}-{protocol}.csv"
    run_command("extract", "--cohort", cohort, "--protocol", protocol, "--out", table)
    return ["--features", table, "--clinical", cohort]


def get_binary_arguments(name: str) -> list[object]:
    """Return the options for the public binary-outcome table `name`."""
    return ["--features", TABLES / "binary" / f"{name}.csv.gz", "--id", "ID", "--label", "Target"]


def write_centre_table(*names: str) -> list[object]:
    """Concatenate centres' tables and return its options. Ids repeat, so rows are numbered."""
    rows: list[dict[str, str]] = []
    for name in names:
        with (TABLES / "lung-three-centres" / f"{name}.csv").open(encoding="utf-8") as file:
            rows += [
                row | {"id": f"{name}-{n}", "centre": name}
                for n, row in enumerate(DictReader(file))
            ]
    path, columns = OUTPUT_DIRECTORY / f"{'-'.join(names)}.csv", list(rows[0])
    write_files({path: format_csv(columns, ([row[name] for name in columns] for row in rows))})
    return ["--features", path, "--label", "surv2yr", "--event-value", 0]


def run_general_recipes() -> None:
    """Train the general-purpose recipes."""
    outcome = ["--time", "Survival.time", "--event", "deadstatus.event"]
    clinical = ["--input", "age", "--input", "Overall.Stage"]
    for recipe in ("cox", "elastic-net-cox"):
        train_recipe(
            recipe,
            "Lung1",
            *get_table_arguments("lung1"),
            *outcome,
            *clinical,
            "--use",
            "radiomics",
        )
    for recipe in ("logistic", "forest", "svm", "mlp"):
        train_recipe(recipe, "LNDb", *get_binary_arguments("LNDb"))


def run_aerts_recipes() -> None:
    """Train aerts-2014, and validate it on HN1."""
    arguments = extract_cohort(LUNG, "aerts-2014")
    train_recipe("aerts-2014", "lung images", *arguments, *LUNG_SURVIVAL, *LUNG_CLINICAL)
    outcome = ["--time", "Survival.time", "--event", "deadstatus.event"]
    clinical = ["--input", "age", "--input", "Overall.Stage"]
    model = train_recipe(
        "aerts-2014", "Lung1, no stability step", *get_table_arguments("lung1"), *outcome, *clinical
    )
    outcome = ["--time", "overall_survival_in_days", "--event", "event_overall_survival"]
    validate_model(model, "HN1", *get_table_arguments("hn1"), *outcome, "--compare", "ajcc_stage")


def run_huynh_recipes() -> None:
    """Train huynh-m1 and huynh-m2."""
    arguments = [*extract_cohort(SARCOMA, "huynh-2023"), "--label", "LungMets"]
    for recipe in ("huynh-m1", "huynh-m2"):
        train_recipe(recipe, "Head-Neck-PET-CT", *get_binary_arguments("Head-Neck-PET-CT"))
        for name, use in (("D1", "clinical"), ("D2", "radiomics"), ("D1 and D2", "both")):
            train_recipe(
                recipe, f"sarcoma images, {name}", *arguments, *SARCOMA_CLINICAL, "--use", use
            )


def run_network_recipes() -> None:
    """Train huynh-m3 and huynh-m4."""
    arguments = [*extract_cohort(SARCOMA, "huynh-2023"), "--label", "LungMets", *SARCOMA_CLINICAL]
    for recipe in ("huynh-m4", "huynh-m3"):
        train_recipe(recipe, "sarcoma images, D1 and D2", *arguments)
        train_recipe(recipe, "Head-Neck-PET-CT", *get_binary_arguments("Head-Neck-PET-CT"))


def run_image_recipe() -> None:
    """Train huynh-m6 on a reduced crop."""
    small_crop_recipe = "extends: huynh-m6\ncrop: {masks: [GTVp], size: [32, 32, 32], spacing: 6}\n"
    write_files({OUTPUT_DIRECTORY / "huynh-m6.yaml": small_crop_recipe})
    outcome = ["--label", "LungMets", *SARCOMA_CLINICAL]
    train_recipe("huynh-m6.yaml", "sarcoma images, a small crop", "--cohort", SARCOMA, *outcome)


def run_garau_recipes() -> None:
    """Train garau-ann and garau-svm-lasso."""
    arguments = [
        *extract_cohort(LUNG, "garau-2020"),
        *LUNG_SURVIVAL,
        "--horizon",
        730,
        *LUNG_CLINICAL,
    ]
    for recipe in ("garau-ann", "garau-svm-lasso"):
        train_recipe(recipe, "LNDb", *get_binary_arguments("LNDb"))
        train_recipe(recipe, "lung images, 2 years", *arguments)


def run_combat_study() -> None:
    """Validate on a third centre, with and without ComBat."""
    training, external = write_centre_table("Maastro", "Radboud"), write_centre_table("MUMC")
    validate_model(
        train_recipe("garau-svm-lasso", "two centres, raw", *training), "MUMC, raw", *external
    )
    model = train_recipe(
        "garau-svm-lasso", "two centres, harmonised", *training, "--harmonise", "centre"
    )
    validate_model(model, "MUMC, harmonised", *external)
    validate_model(model, "MUMC, raw", *external, "--no-harmonise")


def run_liu_recipes() -> None:
    """Train liu-2021."""
    arguments = [
        *extract_cohort(LUNG, "liu-2021"),
        *LUNG_SURVIVAL,
        "--horizon",
        730,
        *LUNG_CLINICAL,
    ]
    train_recipe("liu-2021", "lung images, 2 years", *arguments)
    train_recipe("liu-2021", "WORC-Lipo", *get_binary_arguments("WORC-Lipo"))


def run_box_error_studies() -> None:
    """Run the box-error study on the sarcoma and simulated cohorts."""
    write_cohort(OUTPUT_DIRECTORY / "simulated" / "cohort.csv", range(1, PHANTOM_COUNT + 1))
    simulated = ["--time", "simulated_days", "--event", "simulated_death", "--horizon", 730]
    for name, cohort, outcome in (
        ("sarcoma", SARCOMA, ["--label", "LungMets"]),
        ("simulated", OUTPUT_DIRECTORY / "simulated" / "cohort.csv", simulated),
    ):
        run_command("box-errors", "--cohort", cohort, *outcome, "--report", f"boxes-{name}")
        print(f"\n{name}", *read_metrics(f"boxes-{name}")["findings"], sep="\n  ", flush=True)


PARTS: dict[str, Callable[[], None]] = {
    "general": run_general_recipes,
    "aerts": run_aerts_recipes,
    "huynh": run_huynh_recipes,
    "networks": run_network_recipes,
    "images": run_image_recipe,
    "garau": run_garau_recipes,
    "combat": run_combat_study,
    "liu": run_liu_recipes,
    "boxes": run_box_error_studies,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    for part_name in parser.parse_args().parts:
        PARTS[part_name]()
