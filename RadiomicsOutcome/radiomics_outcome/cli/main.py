"""The command line's entry point."""

import sys
from collections import Counter
from io import TextIOWrapper
from typing import Annotated

from typer import Exit, Option, Typer
from typer.main import get_group

from .. import __version__
from ..core.child_process import COHORT_PROCESS
from ..core.errors import InputError
from ..core.parameters import PARAMETERS, Spellings, use_spellings
from ..io.files import format_os_error
from . import (
    dicom_export,
    extraction,
    listings,
    models,
    registration,
    review,
    scanning,
    segmentation,
    studies,
    tables,
)
from .interrupts import exit_on_interrupt

_OPTION_SPELLINGS: Spellings = {name: f"--{name.replace('_', '-')}" for name in PARAMETERS} | {
    "categories": "--category",
    "filters": "--filter",
    "delineations": "--delineation",
    "files": "--file",
    "id_column": "--id",
    "images": "--image",
    "inputs": "--input",
    "models": "--model",
    "output_path": "--out",
    "patient_column": "--patient",
    "predictions_path": "--predictions",
    "recipes": "--recipe",
    "regions": "--region",
    "units": "--unit",
    "values": "--value",
}

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for command_group in (
    segmentation,
    registration,
    extraction,
    review,
    models,
    dicom_export,
    studies,
    tables,
    scanning,
    listings,
):
    app.add_typer(command_group.app)


def main() -> None:
    """Run the command in `sys.argv`. Invalid input exits with one sentence and a non-zero status."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        _require_single_options(sys.argv[1:])
        if "--cohort" in sys.argv and "--scheduler" not in sys.argv:
            # The two processes then import their libraries in parallel.
            COHORT_PROCESS.start()
        with exit_on_interrupt(), use_spellings(_OPTION_SPELLINGS):
            app(prog_name="radiomics-outcome")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {format_os_error(error)}")


def _require_single_options(arguments: list[str]) -> None:
    """Refuse a repeated single-value option, of which typer would silently keep the last."""
    counts = Counter(text.partition("=")[0] for text in arguments if text.startswith("--"))
    repeated_names = {name for name, count in counts.items() if count > 1}
    if not repeated_names or not (command := get_group(app).commands.get(arguments[0])):
        return
    for option in command.params:
        if not option.multiple and (names := repeated_names.intersection(option.opts)):
            name = min(names)
            raise InputError(f"{name} takes one value, and is given {counts[name]}; keep one.")


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(__version__)
        raise Exit


@app.callback()
def _define_global_options(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Radiomic features, risk scores and validated outcome models. For research use only."""
