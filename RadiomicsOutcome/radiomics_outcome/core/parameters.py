"""The names of parameters in messages, spelt as the calling interface spells them.

Code below the interfaces names a parameter with `format_parameter("time_unit")`. The Python API shows
that name; the command line shows `--time-unit`, the console `timeUnit`, and the panel its control.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal, get_args

Parameter = Literal[
    "box",
    "categories",
    "censoring_time",
    "centre",
    "clinical",
    "cohort",
    "columns",
    "compare",
    "competing",
    "contours",
    "delineations",
    "estimator",
    "event",
    "event_value",
    "features",
    "files",
    "filters",
    "harmonise",
    "held_out",
    "horizon",
    "id_column",
    "images",
    "inputs",
    "jobs",
    "label",
    "missing_value",
    "model",
    "models",
    "no_event_value",
    "output_path",
    "overwrite",
    "patient_column",
    "point",
    "predictions_path",
    "prefix_ids",
    "protocol",
    "recalibrate",
    "recipe",
    "recipes",
    "regions",
    "rename",
    "risk_groups",
    "retest",
    "scheduler",
    "time",
    "time_unit",
    "units",
    "use",
    "values",
]
PARAMETERS: tuple[Parameter, ...] = get_args(Parameter)
Spellings = Mapping[Parameter, str]

# Not a context variable: the threads of a cohort's run must see it too.
_spellings: Spellings = {}


def format_parameter(name: Parameter) -> str:
    """Return the parameter `name` as the current interface spells it."""
    return _spellings.get(name, f"`{name}`")


def get_spellings() -> Spellings:
    """Return the current interface's spellings, to pass them to a child process."""
    return _spellings


@contextmanager
def use_spellings(spellings: Spellings) -> Iterator[None]:
    """Spell parameters as `spellings` does, in the whole process, for the duration of the block."""
    global _spellings
    previous_spellings, _spellings = _spellings, spellings
    try:
        yield
    finally:
        _spellings = previous_spellings
