"""Rendering of self-contained HTML pages, with users' text escaped, and of `metrics.json`."""

import json
from base64 import b64encode
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from .. import __version__
from ..features.labels import format_input_label
from .formatting import RESEARCH_USE


def render_template(template_name: str, **values: object) -> str:
    """Render the file `template_name` of `templates` with `values`; an undefined name raises."""
    return (
        _create_environment()
        .get_template(template_name)
        .render(version=__version__, research_use=RESEARCH_USE, **values)
    )


@cache
def _create_environment() -> Environment:
    """The environment keeps its compiled templates."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["input_label"] = format_input_label
    environment.filters["png"] = lambda content: (
        f"data:image/png;base64,{b64encode(content).decode()}"
    )
    environment.filters["svg"] = lambda content: (
        f"data:image/svg+xml;base64,{b64encode(content).decode()}"
    )
    return environment


def format_json(metrics: object) -> str:
    """Format `metrics` as indented JSON. NaN raises `ValueError`."""
    return json.dumps(metrics, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
