"""Shows the runs of a multirun or sweep: a live table in a terminal, and plain lines elsewhere."""

from collections import Counter, deque
from typing import Self

from rich import box
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from mlrl.cli.display.console import SavingConsole
from mlrl.report.comparison.labels import short_labels
from mlrl.report.formatting import format_duration, format_number
from mlrl.search.runner import ProgressDisplay, RunProgress
from mlrl.utils.redaction import redact_config

_RECENT_ROWS = 8
_STYLES = {"running": "cyan", "complete": "green", "pruned": "dim", "failed": "red", "stopped": "yellow"}


class TrialTable(ProgressDisplay):
    """A context manager. Everything is `Text`, so that brackets in a value are never read as markup."""

    def __init__(self, maximize: bool = True) -> None:
        self._console = SavingConsole()
        self._sign = 1 if maximize else -1
        self._live = Live(console=self._console, refresh_per_second=4, transient=True)
        self._title = ""
        self._total: int | None = None
        self._counts: Counter[str] = Counter()
        self._running: dict[str, RunProgress] = {}
        self._recent: deque[RunProgress] = deque(maxlen=_RECENT_ROWS)
        self._best: RunProgress | None = None
        self._seconds_left: float | None = None

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        return self

    def __exit__(self, kind: type | None, *_error: object) -> None:
        if self._live.is_started:
            self._live.stop()
            self._print_stage()
        if kind is KeyboardInterrupt:
            self._print(Text("Interrupted. The same command with run.resume=true goes on from here."))

    def start_stage(self, title: str, done: int, total: int | None) -> None:
        if self._console.is_interactive:
            self._print_stage()
        self._title, self._total, self._best = title, total, None
        self._counts = Counter(earlier=done)
        self._recent.clear()
        if not self._console.is_interactive:
            self._print(self._heading())

    def update(self, row: RunProgress) -> None:
        if row.state == "running":
            self._running[row.name] = row
        else:
            self._running.pop(row.name, None)
            self._recent.append(row)
            self._counts[row.state] += 1
            if row.state == "complete" and self._signed_value(row) > self._signed_value(self._best):
                self._best = row
            if row.state == "failed" or not self._console.is_interactive:
                self._print(_line(row))
        if self._live.is_started:
            self._live.update(self._render())

    def set_time_left(self, seconds: float) -> None:
        if self._seconds_left is None and seconds:
            self._print(Text(f"Expected to take up to {format_duration(seconds)} more."))
        self._seconds_left = seconds

    def _signed_value(self, row: RunProgress | None) -> float:
        return float("-inf") if row is None or row.value is None else self._sign * row.value

    def _print_stage(self) -> None:
        if self._recent:
            self._console.print(self._render(), "")

    def _print(self, text: Text) -> None:
        self._console.print(text, soft_wrap=True)

    def _heading(self) -> Text:
        done = self._counts["earlier"] + self._counts["complete"] + self._counts["pruned"]
        parts = [f"{done:,} of {self._total:,} done" if self._total else f"{done:,} done"]
        states = ("earlier", "pruned", "failed")
        parts += [f"{self._counts[state]:,} {state}" for state in states if self._counts[state]]
        if self._seconds_left and self._running:
            parts.append(f"up to {format_duration(self._seconds_left)} left in all")
        return Text.assemble((f"{self._title}: ", "bold"), ", ".join(parts))

    def _render(self) -> RenderableType:
        rows = [*self._recent, *self._running.values()]
        if self._best and self._best not in rows:
            rows.insert(0, self._best)
        table = Table(
            Column("Run", no_wrap=True),
            Column("State", width=10),
            Column("Value", justify="right", no_wrap=True),
            Column("Settings", no_wrap=True, ratio=1),
            box=box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            expand=True,
        )
        for row in rows:
            state = Text("best" if row is self._best else row.state, _STYLES[row.state])
            table.add_row(
                Text(row.name),
                ProgressBar(1, row.fraction, width=10) if row.state == "running" else state,
                Text(_value(row)),
                Text(_settings(row)),
                style="bold" if row is self._best else None,
            )
        return Group(self._heading(), table)


def _value(row: RunProgress) -> str:
    return "" if row.value is None else format_number(row.value) + row.cut_note


def _settings(row: RunProgress) -> str:
    return short_labels([shown], limit=len(shown))[0] if (shown := redact_config(row.parameters)) else ""


def _line(row: RunProgress) -> Text:
    value = f" {_value(row)}" if row.value is not None and row.state != "failed" else ""
    note = f" ({row.note})" if row.note else ""
    return Text.assemble(
        f"{row.name}: ", (row.state, _STYLES[row.state]), f"{value}{note}  {_settings(row)}".rstrip()
    )
