"""The table of `mlrl runs`. It is laid out by hand, since Rich takes seconds over a thousand rows."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from rich.cells import cell_len

from mlrl.report.formatting import format_list, format_number, format_value, one_line, pluralize
from mlrl.runs.listing import RunRow

COLUMNS = ("id", "status", "env", "trainer", "steps", "score", "started")
_MARKS = {
    "evaluation": ("*", "the latest evaluation in training, since the run has no final score"),
    "training": ("~", "the last mean return in training, since the run was never evaluated"),
}


def print_runs(rows: Sequence[RunRow], columns: Sequence[str] = COLUMNS) -> None:
    lines = [list(columns), *([one_line(_cell(row, key)) for key in columns] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = [
            " " * (width - cell_len(text)) + text
            if key in ("steps", "score")
            else text + " " * (width - cell_len(text))
            for key, text, width in zip(columns, line, widths, strict=True)
        ]
        print("  ".join(cells).rstrip())
    sources = {row.get("score_from") for row in rows}
    notes = [
        f"{mark} The score is {meaning}." for source, (mark, meaning) in _MARKS.items() if source in sources
    ]
    notes += [row.damage for row in rows if row.damage][:3]
    if notes:
        print("", *map(one_line, notes), sep="\n")


def _cell(row: RunRow, key: str) -> str:
    value: Any = row.get(key)
    if row.info.kind and key == "steps":
        return f"{row.info.kind} of {pluralize(len(row.children), 'run')}"
    if value is None:
        return "-"
    if row.info.kind and key in ("env", "trainer"):
        return format_list(value.split(", "), 2)
    if key == "started":
        return f"{datetime.fromisoformat(value):%Y-%m-%d %H:%M}"
    if key == "score":
        return format_number(value) + _MARKS.get(row.get("score_from"), ("",))[0]
    return f"{value:,}" if key == "steps" else format_value(value)
