"""Prints a comparison: its answer, a table for each game, and what the numbers mean."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mlrl.report.comparison import tables
from mlrl.report.comparison.compare import Comparison
from mlrl.report.comparison.groups import SeedGroup
from mlrl.report.comparison.runs import describe_excluded
from mlrl.report.formatting import format_list, format_number, format_value, one_line

_NAMES_IN_ROW = 4


def print_comparison(comparison: Comparison) -> None:
    """Everything is printed as `Text`, so that brackets in a label or path are never read as markup."""
    console, answer, several = Console(), comparison.answer, len(comparison.games) > 1

    def say(line: str, style: str = "") -> None:
        console.print(Text(one_line(line), style), soft_wrap=True)

    say(" | ".join(comparison.facts), "dim")
    say(f"{answer.sentence}.", "bold green" if answer.proven else "bold")
    if answer.reason:
        say(answer.reason)
    sections = tables.sections(comparison)
    for game, rows in zip(comparison.games, sections, strict=False):
        if several:
            console.print()
            say(f"{game.name}: {game.answer.sentence}.", "bold")
        console.print(_table(rows))
        for group in game.groups:
            say(f"{group.label}: {'; '.join(_details(group))}")
    if comparison.study:
        console.print()
        say(tables.ACROSS_GAMES, "bold")
        console.print(_table(sections[-1]))
    else:
        console.print()
    for line in tables.definitions(comparison):
        say(line, "dim")
    for line in describe_excluded(comparison.left_out):
        say(f"Left out {line}")
    for warning in comparison.warnings:
        say(warning, "yellow")


def _details(group: SeedGroup) -> Iterator[str]:
    """The group's runs, and whatever its label and its row do not say."""
    if group.cut_note:
        yield f"{format_number(group.estimate.iqm)}{group.cut_note}"
    runs = sorted(group.runs, key=lambda run: not run.stopped)
    yield format_list([run.marked_name for run in runs], max(_NAMES_IN_ROW, sum(run.stopped for run in runs)))
    values = {key: format_value(value) for key, value in group.settings.items()}
    if unsaid := [key for key in values if f"{key.rpartition('.')[2]}={values[key]}" not in group.label]:
        yield " ".join(f"{key}={values[key]}" for key in unsaid)


def _table(rows: Sequence[tables.Row]) -> Table:
    first, *headers = tables.HEADERS if len(rows) > 1 else tables.HEADERS[:-1]
    table = Table(
        Column(first, overflow="fold"),
        *(Column(header, justify="right", no_wrap=True) for header in headers),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for row in rows:
        table.add_row(*map(Text, row.cells[: len(table.columns)]))
    return table
