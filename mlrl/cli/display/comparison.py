"""Prints the table of a comparison."""

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mlrl.report.comparison import Comparison
from mlrl.report.formatting import format_interval, format_number, format_value
from mlrl.report.runs import describe_excluded


def print_comparison(comparison: Comparison, console: Console | None = None) -> None:
    """Everything is printed as `Text`, so that brackets in a label or path are never read as markup."""
    console = console or Console()
    console.print(Text(comparison.title, style="bold"))
    console.print(_table(comparison))
    lines = [
        Text(
            f"{group.label}: "
            + " ".join(f"{key}={format_value(value)}" for key, value in group.settings.items())
        )
        for group in comparison.groups
        if not all(
            f"{key.rpartition('.')[2]}={format_value(v)}" in group.label for key, v in group.settings.items()
        )
    ]
    legend = "IQM: the mean of the middle half of the seeds."
    if len(comparison.groups) > 1:
        legend += "\nTop beats it: the chance that a seed of the first group scores higher."
    lines.append(Text(legend, style="dim"))
    lines += [
        Text(f"{group.label}: {format_number(group.estimate.iqm)}{note}")
        for group in comparison.groups
        if (note := comparison.cut_note(group))
    ]
    lines += [Text(f"Left out {line}") for line in describe_excluded(comparison.left_out)]
    lines += [Text(warning, style="yellow") for warning in comparison.warnings]
    for line in lines:
        console.print(line, soft_wrap=True)


def _table(comparison: Comparison) -> Table:
    headers = ["Seeds", "IQM", "95% interval", *(["Top beats it"] if len(comparison.groups) > 1 else [])]
    table = Table(
        Column("Settings", overflow="fold"),
        *(Column(header, justify="right", no_wrap=True) for header in headers),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for rank, group in enumerate(comparison.groups):
        estimate = group.estimate
        cells = [
            group.label,
            str(len(group.runs)),
            format_number(estimate.iqm),
            format_interval(estimate.low, estimate.high),
        ]
        if rank:
            cells.append(f"{comparison.top_beats(group):.0%}")
        table.add_row(*map(Text, cells))
    return table
