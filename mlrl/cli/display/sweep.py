"""Prints the result of a sweep: its confirmation table, its verdict and the best settings."""

from statistics import fmean

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from mlrl.report.formatting import format_interval, format_number, format_value, pluralize
from mlrl.report.sweep.record import SweepReport
from mlrl.report.sweep.verdict import BASELINE
from mlrl.search.group import REPORT
from mlrl.search.sweep.driver import SweepResult
from mlrl.search.sweep.results import BEST_MLAGENTS

_STYLES = {"better": "bold green", "no_better": "bold", "undecided": "bold yellow"}


def print_outcome(outcome: SweepResult) -> None:
    console, report = Console(), outcome.report
    confirmation = report.confirmation
    if any(confirmation.scores.values()):
        console.print(_table(report))
    verdict = f"Verdict: {confirmation.verdict}. ", _STYLES[confirmation.verdict]
    lines = [Text.assemble(verdict, confirmation.explanation)]
    if report.cut_warning:
        lines.append(Text(report.cut_warning, "yellow"))
    if report.trial_steps:
        lines.append(Text(f"This holds for runs of {pluralize(report.trial_steps, 'step')}."))
    if len(report.objectives) == 2:
        names = " and ".join(objective.name for objective in report.objectives)
        lines.append(Text(f"Pareto front of {names}, as the search measured them:"))
        lines += [
            Text(f"  {t.run}: {' and '.join(map(format_number, t.values))}{report.cut_note([t.run])}")
            for t in report.pareto_front()
        ]
    if confirmation.winner == BASELINE:
        lines.append(Text("best.yaml holds your own settings."))
    else:
        proven = "" if confirmation.verdict == "better" else ", which leads but is not proven"
        lines.append(Text(f"best.yaml holds {confirmation.winner}{proven}:"))
        yours = report.candidates[BASELINE].parameters
        for key, value in report.candidates[confirmation.winner].parameters.items():
            if key not in yours or yours[key] != value:
                note = f"  (yours: {format_value(yours[key])})" if key in yours else ""
                lines.append(Text.assemble(f"  {key}={format_value(value)}", (note, "dim")))
    if report.games:
        others = ", ".join(f"best-{number}.yaml on {game}" for number, game in enumerate(report.games[1:], 2))
        lines.append(Text(f"It trains on {report.games[0]}, and {others}."))
    if report.cost is not None:
        lines.append(Text(f"The sweep cost the steps of {report.cost:g} runs."))
    command = outcome.group.summary.get("learn_command") or report.command
    lines += [Text(f"\nTrain it: {command}"), Text(f"Report:   {outcome.group.folder.path / REPORT}")]
    if (converted := outcome.group.folder.path / BEST_MLAGENTS).exists():
        lines.append(Text(f"Config:   {converted}, your file with the winner's values"))
    if hint := outcome.group.uploader.hint:
        lines.append(Text(f"MLflow:   {hint}"))
    for line in lines:
        console.print(line, soft_wrap=True)


def _table(report: SweepReport) -> Table:
    confirmation, objective = report.confirmation, report.confirmed.name
    headers = ["Seeds", *(["Score"] if report.shows_finals else []), objective, "Gain", "Interval"]
    headers += report.games
    table = Table(
        Column("Unseen seeds"),
        *(Column(Text(header), justify="right") for header in headers),
        box=box.SIMPLE_HEAD,
        pad_edge=False,
    )
    for label, values in confirmation.scores.items():
        columns = [report.candidates[label].finals, values] if report.shows_finals else [values]
        cells = ["your settings" if label == BASELINE else label, str(len(values))]
        cells += [format_number(fmean(column)) if column else "" for column in columns]
        cells[2] += report.cut_note(report.candidates[label].runs)
        gain, by_game = confirmation.gains.get(label), report.candidates[label].by_game
        cells += [format_number(gain.mean), format_interval(gain.low, gain.high)] if gain else ["", ""]
        cells += [format_number(by_game[game]) if game in by_game else "" for game in report.games]
        table.add_row(*map(Text, cells))
    return table
