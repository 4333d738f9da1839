"""The flag of each study option in core/study_options.py."""

from collections.abc import Collection
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..core.study_options import list_options
from . import options

_INPUTS, _OUTCOME, _VALIDATION = "Inputs", "Outcome", "Validation and report"


def _declare(
    value_type: Any, flag: str, metavar: str | None, panel: str | None, help_text: str
) -> object:
    option = Option(flag, metavar=metavar, help=help_text, rich_help_panel=panel)
    return Annotated[value_type | None, option]


# A command overrides an entry by declaring a parameter of the same name.
_FLAGS: dict[str, object] = {
    "cohort": options.Cohort,
    "clinical": options.Clinical,
    "id_column": options.IdColumn,
    "columns": options.Columns,
    "rename": options.Rename,
    "filters": options.Filters,
    "protocol": options.TableProtocol,
    "patient_column": _declare(
        str,
        "--patient",
        "COLUMN",
        "Many patients",
        "Rows that share this column are one patient; by default it is detected.",
    ),
    "time": options.Time,
    "event": options.Event,
    "label": options.Label,
    "event_value": options.EventValues,
    "no_event_value": options.NoEventValues,
    "missing_value": options.MissingValues,
    "censoring_time": options.CensoringTime,
    "time_unit": options.TimeUnit,
    "horizon": options.Horizon,
    "competing": _declare(
        str,
        "--competing",
        "COLUMN[=VALUE]",
        _OUTCOME,
        "Marks the patients whose time ended in a competing event, such as death.",
    ),
    "recipe": _declare(
        str, "--recipe", "NAME|FILE", None, "By default, auto. See the command 'list'."
    ),
    "inputs": _declare(list[str], "--input", "COLUMN", _INPUTS, "A clinical column."),
    "categories": _declare(
        list[str],
        "--category",
        "COLUMN",
        _INPUTS,
        "A clinical column whose numbers are category codes.",
    ),
    "units": _declare(list[str], "--unit", "COLUMN=UNIT", _INPUTS, "Such as age=years."),
    "use": _declare(
        str,
        "--use",
        "both|radiomics|clinical",
        _INPUTS,
        "What the model learns from; by default, the recipe says.",
    ),
    "harmonise": _declare(
        str, "--harmonise", "COLUMN", _INPUTS, "Remove the effects of these centres by ComBat."
    ),
    "retest": _declare(
        list[Path], "--retest", "FILE", _INPUTS, "Features of repeated scans, for stability."
    ),
    "delineations": _declare(
        list[Path], "--delineation", "FILE", _INPUTS, "Features of one reader's contours."
    ),
    "contours": _declare(
        Path, "--contours", "FILE", _INPUTS, "A cohort file, to rank stability from."
    ),
    "compare": _declare(
        list[str], "--compare", "COLUMN", _INPUTS, "A clinical column for the baseline model."
    ),
    "card": _declare(Path, "--card", None, None, "A YAML file with the text of the model's card."),
    "centre": _declare(
        str, "--centre", "COLUMN", _VALIDATION, "Validate by leaving out each centre in turn."
    ),
    "subgroups": _declare(
        list[str], "--subgroup", "COLUMN", _VALIDATION, "Also report each level of this column."
    ),
    "splits": _declare(
        list[str],
        "--split",
        "COLUMN",
        _VALIDATION,
        "Also draw curves split at this column's median.",
    ),
    "risk_groups": _declare(
        str,
        "--risk-groups",
        "RULE",
        _VALIDATION,
        "2, 3 or 4 equal groups, quantiles=0.25,0.75, or probabilities=0.1,0.3[@HORIZON].",
    ),
    "recalibrate": _declare(
        bool,
        "--recalibrate",
        None,
        _VALIDATION,
        "Refit the baseline hazard or intercept to these patients; --out writes that model.",
    ),
    "recalibrate_slope": _declare(
        bool, "--recalibrate-slope", None, _VALIDATION, "Recalibrate, and refit the slope too."
    ),
    "report_directory": _declare(Path, "--report", None, None, "The directory for the report."),
    "predictions_path": _declare(
        Path, "--predictions", "FILE", None, "The table of each patient's predictions to write."
    ),
    "recipes": _declare(
        list[str], "--recipe", "NAME|FILE", None, "Repeat it for each recipe to cross-validate."
    ),
    "models": _declare(
        list[str], "--model", "NAME|FILE", None, "Or repeat this for each frozen model."
    ),
    "reference": _declare(
        str, "--reference", "NAME", None, "Compare the others with this one, and not every pair."
    ),
    "held_out": _declare(
        str,
        "--held-out",
        "COLUMN=VALUE",
        None,
        "The patients to test on; by default, a seeded third.",
    ),
    "engine": _declare(
        str, "--engine", None, None, "builtin (the default), or pyradiomics where it is installed."
    ),
    "jobs": options.Jobs,
    "scheduler": options.Scheduler,
    "fresh": options.Fresh,
}


def list_flags(schema: type, omitted: Collection[str] = ()) -> list[Parameter]:
    """Return a typer parameter for each key of `schema` that has a flag and is not `omitted`."""
    return [
        option.replace(annotation=_FLAGS[option.name])
        for option in list_options(schema)
        if option.name in _FLAGS and option.name not in omitted
    ]


def parse_flags(values: dict[str, Any]) -> dict[str, Any]:
    """Convert the values of flags to the Python API's options."""
    flags = {"units": "--unit", "rename": "--rename"}
    return values | {
        key: options.parse_pairs(flag, values[key]) for key, flag in flags.items() if key in values
    }
