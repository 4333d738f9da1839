"""The commands that show what the installation offers: `demo`, `list` and `doctor`."""

import platform
from collections.abc import Callable
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from ..core.errors import InputError
from ..core.limits import MAX_SETTINGS_BYTES
from ..io.files import read_text, require_suffix, require_writable, write_files
from .output import print_prediction, print_study

if TYPE_CHECKING:
    from ..model.inputs import Input

app = Typer()


@app.command("demo")
def run_demo_command(
    output_directory: Annotated[Path, Option("--out", help="The directory to write to.")] = Path(
        "radiomics-outcome-demo"
    ),
    patient_count: Annotated[int, Option("--patients", min=30, max=999)] = 80,
) -> None:
    """Simulate a PET/CT cohort, extract its features, train a model and score a new case."""
    from ..workflows.demo import run_demo

    study, model, prediction = run_demo(
        output_directory, patient_count, lambda step: print(step, flush=True)
    )
    print("\nAll patients and outcomes are simulated.")
    print_study(study)
    print_prediction(model, prediction)
    print(f"The report is {(output_directory / 'report' / 'report.html').absolute()}")


@app.command("list")
def run_list_command(
    name: Annotated[
        str | None,
        Argument(help="'features', a built-in protocol to print, or a model whose card to show."),
    ] = None,
    recipe: Annotated[str | None, Option(metavar="NAME", help="Print this recipe.")] = None,
    output_path: Annotated[
        Path | None,
        Option("--out", help="Write the model's card, with its calibration plot, as HTML."),
    ] = None,
) -> None:
    """Show the built-in protocols, recipes and models."""
    from ..io.artifacts.presets import list_presets, resolve_preset_path

    if output_path:
        if recipe or name in (None, "features", *list_presets("protocol")):
            raise InputError("--out writes a model's card; name a model, or leave --out out.")
        _write_model_card(str(name), output_path)
    elif recipe:
        print(read_text(resolve_preset_path("recipe", recipe), MAX_SETTINGS_BYTES), end="")
    elif name is None:
        _print_presets()
    elif name == "features":
        _print_features()
    elif name in list_presets("protocol"):
        print(list_presets("protocol")[name].read_text("utf-8"), end="")
    else:
        _print_model_card(name)


@app.command("doctor")
def run_doctor_command() -> None:
    """Check this installation: versions, engines, models and IBSI's reference values."""
    from ..core.parallel import CORE_COUNT
    from ..features.self_test import REFERENCE_VALUES, compute_phantom_values
    from ..io.artifacts.model_files import load_model
    from ..io.artifacts.presets import list_presets
    from ..io.tables.feature_tables import get_library_versions

    print(f"Python {platform.python_version()} on {platform.system()}, {CORE_COUNT} cores")
    versions = get_library_versions("builtin")
    print(", ".join(f"{library} {version}" for library, version in versions.items()))
    engine_status = "available" if find_spec("radiomics") else "not installed"
    print(f"The pyradiomics engine is {engine_status}.")
    for name in list_presets("model"):
        load_model(name)
    print("The built-in models reproduce their worked examples.")
    for name, value in compute_phantom_values().items():
        if value != REFERENCE_VALUES[name]:
            raise InputError(
                f"The engine gives {value:g} for {name} of IBSI's digital phantom, "
                f"not {REFERENCE_VALUES[name]:g}; reinstall it."
            )
    print(f"The engine gives {len(REFERENCE_VALUES)} reference values of IBSI's digital phantom.")


def _print_presets() -> None:
    from ..io.artifacts.model_files import load_model
    from ..io.artifacts.presets import list_presets, load_protocol, load_recipe
    from ..model.model_order import format_group_heading, sort_models

    describe_by_kind: dict[str, Callable[[str], str]] = {
        "protocol": lambda name: load_protocol(name).description,
        "recipe": lambda name: load_recipe(name, check_settings=False).description,
    }
    for kind, describe in describe_by_kind.items():
        print(f"{kind.capitalize()}s")
        for name in list_presets(kind):
            print(f"  {name:<22}{describe(name)}")
    print("Models")
    models = sort_models({name: load_model(name) for name in list_presets("model")})
    for heading, names in groupby(models, lambda name: format_group_heading(models[name])):
        print(f"  {heading}")
        for name in names:
            print(f"    {name:<24}{models[name].title}")


def _print_features() -> None:
    """Print the Markdown table that is also the body of docs/catalogue.md."""
    from ..features.catalogue import load_catalogue

    print("| Feature | IBSI | Unit | Meaning |\n|---|---|---|---|")
    for family, entries in load_catalogue().items():
        for name, entry in entries.items():
            meaning = entry.meaning if entry.default else f"{entry.meaning} Only when named."
            unit = entry.unit.format("intensity")
            print(f"| `{family}_{name}` | {entry.ibsi} | {unit} | {meaning} |")


def _write_model_card(name: str, output_path: Path) -> None:
    from ..io.artifacts.model_files import load_model
    from ..reporting.model_card import render_model_card

    require_suffix(output_path, [".html"])
    require_writable(output_path)
    write_files({output_path: render_model_card(load_model(name))})
    print(f"Wrote {output_path}.")


def _describe_input(source: "Input") -> str:
    text = source.name
    if source.clinical or source.valid_range:
        text += f": {' | '.join(source.levels or [source.unit or 'a number'])}"
    if bounds := source.valid_range:
        text += f", valid from {bounds.low:g} to {bounds.high:g}"
    return f"{text} ({source.label})" if source.label else text


def _print_model_card(name: str) -> None:
    from ..io.artifacts.model_files import load_model
    from ..reporting.formatting import build_card_sections
    from ..reporting.model_card import describe_calibration

    model = load_model(name)
    input_lines = list(map(_describe_input, model.inputs))
    print(model.title)
    sections = build_card_sections(model)
    if calibration_lines := describe_calibration(model):
        sections.append(("Calibration", calibration_lines))
    for heading, lines in [*sections, ("Inputs", input_lines)]:
        print(f"\n{heading}")
        for line in lines:
            print(fill(line, 100, initial_indent="  ", subsequent_indent="  "))
