"""Renders a self-contained HTML page, which has no scripts, loads nothing and escapes every value."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlrl.report import formatting
from mlrl.utils.files import write_text


def write_page(template: str, path: Path, **context: Any) -> None:
    """Render a file of the templates folder, which extends page.html."""
    write_text(path, _environment().get_template(template).render(context))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("mlrl.report.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number=formatting.format_number, setting=formatting.format_value, counted=formatting.pluralize
    )
    environment.globals.update(interval=formatting.format_interval, some=formatting.format_list)
    return environment
